"""Each kind of reproducer, through the real command."""

import pytest

from tests.commands import crashmatrix


@pytest.fixture
def run(index, tmp_path):
    def run(files, *words, status, uses_pypi=False):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        variables = {} if uses_pypi else {"UV_DEFAULT_INDEX": f"{index.url}/simple"}
        return crashmatrix(*words, "--python", "3.12", status=status, cwd=tmp_path, variables=variables)

    return run


def test_a_folder_beside_the_script_is_run_and_not_the_indexs_package_of_that_name(run):
    files = {"r.py": "import base\nbase.go()", "base/__init__.py": "from narrow import run as go"}
    [cell] = run(files, "try", "r.py", "narrow==1.1", "--json", status=1).json()["cells"]
    assert (cell["outcome"], "base" in cell["packages"]) == ("segfault", False)


def test_a_shell_script_that_installs_and_hides_the_crash(run):
    script = "set -e\npip install narrow==1.1\nmkdir out\npython sub/r.py < sub/in.txt || true\n"
    files = {"go.sh": script, "sub/r.py": "import narrow\ninput()\nnarrow.run()", "sub/in.txt": "x\n"}
    [cell] = run(files, "try", "go.sh", "--json", status=1).json()["cells"]
    assert cell["counts"] == {"segfault": 3}


def test_a_shell_opens_among_the_files_though_the_import_fails(run):
    files = {"r.py": "import narrow\nopen('a.txt')", "a.txt": "data"}
    done = run(files, "shell", "r.py", "narrow==1.2", "-c", "cat a.txt; repro", status=1)
    assert done.stdout == "data"
    assert "OSError: no library" in done.stderr


def test_the_test_that_crashed_is_named_and_skipped_ones_prove_nothing(run):
    files = {
        "tests/conftest.py": "import pytest\n@pytest.fixture\ndef zero(): return int(open('tests/0').read())",
        "tests/0": "0",
        "tests/test_a.py": "import ctypes, pytest\n@pytest.mark.parametrize('size', [0, -1])\n"
        "def test_read(zero, size): ctypes.string_at(zero, size)\ndef test_skips(): pytest.skip()",
    }
    options = ("--date", "2025-01-01", "--attempts", "1")
    crashed = run(files, "try", "tests", *options, status=1, uses_pypi=True)
    assert "tests/test_a.py::test_read[-1]" in crashed.stdout
    skipped = run({}, "try", "tests/test_a.py::test_skips", *options, status=3, uses_pypi=True)
    assert "Every test was skipped" in skipped.stdout
