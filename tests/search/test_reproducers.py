import subprocess
import sys
from pathlib import Path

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


def test_an_import_by_a_computed_name_brings_every_module_beside_it(tmp_path):
    (tmp_path / "helper.py").touch()
    assert "helper.py" in read(tmp_path, "__import__('hel' + 'per')").files


def test_a_line_that_does_more_than_import_is_no_failed_import(tmp_path):
    script = read(tmp_path, "import a\nimport x; x.go()\n")
    inner = PythonFrame("go", "/env/x.py", 1)
    stopped = [
        script.stopped_at_import([inner, PythonFrame("<module>", script.variant.command[1], line)])
        for line in (1, 2)
    ]
    assert stopped == [True, False]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes files into the current folder."""

    def write(**files):
        for name, text in files.items():
            (tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "project" / name).write_text(text)
        monkeypatch.chdir(tmp_path / "project")

    return write


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("open('data/a1.csv')", {"data/a1.csv"}),
        ("os.path.join(os.path.dirname(__file__), 'near.txt')", {"sub/near.txt"}),
        ("Path(__file__).parent.parent / 'data' / 'a1.csv'", {"data/a1.csv"}),
        ("open(f'data/a{n}.csv')", {"data/a1.csv", "data/a2.csv"}),
        ("glob.glob('data/*.bin')", {"data/b.bin"}),
        ("os.path.join('data', name)", {"data/a1.csv", "data/a2.csv", "data/b.bin"}),
        ("sys.path.insert(0, 'lib'); import tool", {"lib/tool.py", "data/b.bin"}),
        ("run([python, '-m', 'other']); row['data'] = {'lib': 1}", {"sub/other.py"}),
        ("print(name + 'a', f'{name}.txt', '*', '.', '', '/etc/passwd', '.env', 'sub')", set()),
    ],
)
def test_what_it_names_comes_along_at_its_own_path(project, source, expected):
    others = ("data/a1.csv", "data/a2.csv", "data/b.bin", "sub/near.txt", "sub/other.py", "notes.txt", ".env")
    project(**dict.fromkeys(others, ""), **{"sub/r.py": source, "lib/tool.py": "open('data/b.bin')"})
    script = read_reproducer("sub/r.py")
    assert set(script.files) == {"sub/r.py", *expected}
    assert (script.variant.command, script.modules) == (("python", "/work/sub/r.py"), set())
    assert all(name in " ".join(script.notes) for name in expected)


def test_it_starts_in_its_own_folder_if_its_paths_only_hold_there(project):
    project(**{"sub/r.py": "open('../data/a.csv')", "data/a.csv": ""})
    assert read_reproducer("sub/r.py").variant.command == ("env", "-C", "sub", "python", "/work/sub/r.py")


def test_given_files_are_beside_it_and_at_their_own_paths_and_arguments_name_files(project):
    project(**{"sub/r.py": "", "data/a.csv": "", "b.csv": ""})
    script = read_reproducer("sub/r.py", files=[Path("data/a.csv")], arguments=["--in=b.csv"])
    assert set(script.files) == {"sub/r.py", "sub/a.csv", "data/a.csv", "b.csv"}


def test_a_folder_brings_nothing_ignored_outside_or_too_large(project, tmp_path):
    test = "def test_a(): open('tests/token.key')"
    project(**{".gitignore": "*.key", "tests/test_a.py": test, "tests/token.key": "", "tests/x/y.txt": "y"})
    (tmp_path / "outside").touch()
    links = {
        "out": tmp_path / "outside",
        "key": "token.key",
        "in": "x/y.txt",
        "loop": "..",
        "gone": "no",
        "z": "x",
    }
    for name, target in links.items():
        Path("tests", name).symlink_to(target)
    with open("tests/large.bin", "wb") as file:
        file.truncate(17 << 20)
    tests = read_reproducer("tests")
    assert set(tests.files) == {"tests/test_a.py", "tests/x/y.txt", "tests/in", "tests/z/y.txt"}
    assert all(f"tests/{name} (" in tests.notes[-1] for name in ("out", "large.bin", "token.key"))


def test_a_folder_past_the_limit_is_refused(project):
    project(**{"test_a.py": ""})
    for number in range(5):
        with open(f"{number}.bin", "wb") as file:
            file.truncate(15 << 20)
    with pytest.raises(BadInput, match="limit of 64 MiB"):
        read_reproducer(".")


def test_a_node_id_brings_what_pytest_reads_and_the_plugins_it_needs(project):
    files = {
        "pyproject.toml": '[tool.pytest.ini_options]\naddopts = "--cov"\n[tool.other]\ntimeout = 1',
        "conftest.py": "import yaml",
        "tests/unit/test_a.py": "import mine.used\ndef test_a(mocker): open('tests/a.csv')",
        "tests/a.csv": "",
        "src/mine/__init__.py": "",
        "src/mine/used.py": "from . import inner",
        "src/mine/inner.py": "import numpy",
        "src/mine/unused.py": "import tensorflow",
    }
    project(**files, **{"tests/unit/test_b.py": "", "setup.cfg": "[metadata]"})
    tests = read_reproducer("tests/unit/test_a.py::test_a[x::y]")
    assert (tests.kind, set(tests.files), tests.modules) == ("tests", set(files), {"yaml", "numpy"})
    assert set(tests.dependencies) == {"pytest", "pytest-cov", "pytest-mock"}
    assert tests.variant.command[-1] == "tests/unit/test_a.py::test_a[x::y]"
    assert tests.variant.variables == {"PYTHONPATH": "/work/src"}


def test_the_sources_of_a_package_under_test_do_not_shadow_it(project):
    project(**{"pkg/__init__.py": "", "pkg/tests/test_a.py": "import pkg", "src/PIL/Image.py": ""})
    tests = read_reproducer(".", packages={"pkg", "pillow"})
    assert (set(tests.files), tests.modules) == ({"pkg/tests/test_a.py"}, {"pkg"})


def test_relative_imports_of_its_tests_reach_the_installed_package(project, tmp_path):
    markers = dict.fromkeys(("pkg/__init__.py", "pkg/sub/__init__.py", "pkg/sub/tests/__init__.py"), "")
    project(**markers, **{"pkg/sub/tests/test_a.py": "from ..core import WHOSE", "pkg/sub/core.py": ""})
    installed = {"pkg/__init__.py": b"", "pkg/sub/__init__.py": b"", "pkg/sub/core.py": b"WHOSE = 'wheel'"}
    for folder, files in {"work": read_reproducer(".", packages={"pkg"}).files, "site": installed}.items():
        for name, content in files.items():
            (tmp_path / folder / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / folder / name).write_bytes(content)
    command = [sys.executable, "-Sc", "import pkg.sub.tests.test_a as test; print(test.WHOSE)"]
    assert (
        subprocess.check_output(command, cwd=tmp_path / "work", env={"PYTHONPATH": "../site"}) == b"wheel\n"
    )


@pytest.mark.parametrize(
    ("source", "kind", "uncalled"),
    [
        ("import a\ndef crash(): a.go()", "script", ("crash",)),
        ("import a\ndef crash(): a.go()\ncrash()", "script", ()),
        ("import a\n@a.compile\ndef crash(): pass", "script", ()),
        ("def make(): pass\nX = make()\ndef test_a(): X.go()", "tests", ()),
        ("def test_a(): pass\ntest_a()", "script", ()),
        ("def test_a(): pass\nif __name__ == '__main__': print(1)", "script", ()),
        ("import unittest\nclass A(unittest.TestCase): pass", "tests", ()),
    ],
)
def test_definitions_alone_are_never_a_silent_pass(tmp_path, source, kind, uncalled):
    script = read(tmp_path, source)
    assert (script.kind, script.uncalled) == (kind, uncalled)


def test_a_shell_script_gives_its_files_and_packages_and_installs_nothing(project):
    script = """set -e  # it's strict
python3 -m venv v && . v/bin/activate
pip install -q --index-url URL 'numpy<2' \\
    Pillow ./local > log
python "$(dirname "$0")/r.py" <in.txt
python - <<'END'
import yaml; open("b.txt")
END
"""
    project(**{"go.sh": script, "r.py": "import cv2", "in.txt": "", "b.txt": "", "other.txt": ""})
    shell = read_reproducer("go.sh")
    assert set(shell.files) == {"go.sh", "r.py", "in.txt", "b.txt"}
    assert (shell.dependencies, shell.modules) == (("numpy<2", "pillow"), {"cv2", "yaml"})
    assert shell.files["go.sh"].decode().split("\n")[1:4] == ["true && true", "true \\", ""]
    assert "Not installed: './local'" in " ".join(shell.notes)


@pytest.mark.parametrize(
    ("run", "command"),
    [
        ("python -m app.main 'a b'", ("python", "-m", "app.main", "a b", "-x")),
        ("A=1 python app/main.py", ("bash", "-c", "A=1 python app/main.py -x")),
        ("cd app && python main.py", ("bash", "-c", "cd app && python main.py -x")),
        ("python main.py", ("env", "-C", "app", "python", "main.py", "-x")),
    ],
)
def test_run_gives_the_command(project, run, command):
    project(**{"app/main.py": "import numpy"})
    folder = read_reproducer("app", run=run, arguments=["-x"])
    assert (folder.variant.command, folder.modules) == (command, {"numpy"})
