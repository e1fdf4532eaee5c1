import pytest

from harness.errors import BadInput
from harness.search.reproducers import read_reproducer
from harness.verdicts.observations import PythonFrame

HEADER = '# /// script\n# requires-python = "<3.13"\n# dependencies = [\n#   "Scikit_Learn>=1",\n# ]\n# ///\n'


def read(folder, content, **options):
    (folder / "my repro (1).py").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_reproducer(folder / "my repro (1).py", **options)


@pytest.mark.parametrize(
    "saved",
    [HEADER, "\ufeff" + HEADER, HEADER.replace("\n", "\r\n"), HEADER.rstrip(), HEADER.replace("\n", " \n")],
)
def test_the_header_counts_however_it_was_saved(tmp_path, saved):
    script = read(tmp_path, saved)
    assert (script.dependencies, script.requires_python) == (("scikit-learn>=1",), "<3.13")
    assert script.files == {"my repro (1).py": saved.encode()}
    assert script.name == "my-repro-1"


@pytest.mark.parametrize("line", ['dependencies = "numpy"', "dependencies = [", 'dependencies = ["-e ."]'])
def test_a_bad_header_is_bad_input(tmp_path, line):
    with pytest.raises(BadInput, match="header"):
        read(tmp_path, f"# /// script\n# {line}\n# ///\n")


def test_new_syntax_rules_out_old_pythons(tmp_path):
    assert read(tmp_path, "print(x := 1)").requires_python == ">=3.8"


def test_only_the_imports_before_anything_else_are_checked_beforehand(tmp_path):
    script = read(tmp_path, '"""Doc."""\nimport os, a.b\nfrom c import d\nos.sync()\nimport e\n')
    assert (script.first_imports, script.modules) == (("a.b", "c"), {"a", "c", "e"})


def test_modules_beside_it_come_along_unless_they_would_shadow_a_package(tmp_path):
    for name, source in {"helper": "import deeper", "deeper": "", "unused": "", "numpy": ""}.items():
        (tmp_path / f"{name}.py").write_text(source)
    script = read(tmp_path, "import helper, numpy", packages={"numpy"})
    assert set(script.files) == {"my repro (1).py", "helper.py", "deeper.py"}
    assert script.first_imports == ("numpy",)


@pytest.mark.parametrize(
    "source",
    [
        "import helpers.inner",
        "def late():\n    from helpers import inner\nlate()",
        "import importlib\nimportlib.import_module('helpers.inner')",
        "__import__('hel' + 'pers.inner')",
        "exec('import helpers.inner')",
    ],
)
@pytest.mark.parametrize("marker", ["__init__.py", "other.py"])
def test_a_folder_beside_it_is_the_users(tmp_path, source, marker):
    (tmp_path / "helpers").mkdir()
    (tmp_path / "helpers" / marker).touch()
    (tmp_path / "helpers" / "inner.py").write_text("import alwaysbad")
    script = read(tmp_path, source)
    assert "helpers/inner.py" in script.files
    assert (script.modules, script.first_imports) == ({"alwaysbad"}, ())
    assert "helpers" in script.local_modules


def test_a_line_that_does_more_than_import_is_no_failed_import(tmp_path):
    script = read(tmp_path, "import a\nimport x; x.go()\n")
    inner = PythonFrame("go", "/env/x.py", 1)
    stopped = [
        script.stopped_at_import([inner, PythonFrame("<module>", script.variant.command[1], line)])
        for line in (1, 2)
    ]
    assert stopped == [True, False]
