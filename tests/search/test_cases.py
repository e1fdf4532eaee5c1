"""Every kind of reproducer as a case: written by hand, saved from a question, or set up by `init`."""

import json

import pytest

from harness.search.cases import open_project
from harness.spec.project import load_project
from harness.verdicts.results import read_results
from tests.commands import crashmatrix

CRASH = "import os\nif open('data/flag.txt').read() == 'on':\n    os.abort()\n"
CELL = {"cell_type": "code", "source": f"%matplotlib inline\n{CRASH}"}
FILES = {
    "data/flag.txt": "on",
    "script.py": CRASH,
    "test_it.py": "def test_fine():\n    pass\n\n\ndef test_crash():\n    exec(open('script.py').read())\n",
    "book.ipynb": json.dumps({"cells": [CELL], "metadata": {}, "nbformat": 4}),
    "issue.md": f"It crashes:\n\n```python\n{CRASH}```\n",
    "steps.sh": "cat data/flag.txt\npython script.py\n",
}
MATRIX = "environments:\n  py: {python: '3.12', pypi: pytest}\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def cells(project, *options, status=0):
    """The outcomes that a run of the project measures, with their cases and variants."""
    run = ["run", "--all", "--engine", "sandbox", "--attempts", "1", "--json", *options]
    measured = crashmatrix(*run, cwd=project, status=status).json()["cells"]
    return {(one["case"], one["variant"], one["outcome"]) for one in measured if one["outcome"] != "skipped"}


def test_a_case_runs_each_kind_as_a_question_would(tmp_path):
    runs = {
        "tests": "test_it.py",
        "one-test": "test_it.py::test_fine",
        "notebook": "book.ipynb",
        "report": "issue.md",
        "shell": "steps.sh",
    }
    variants = {name: {"run": run} for name, run in runs.items()}
    variants["command"] = {"run": "python script.py", "copies-files": True}
    write(tmp_path, {"matrix.yaml": MATRIX})
    write(tmp_path / "cases/kinds", FILES | {"case.yaml": json.dumps({"variants": variants})})
    found = {variant: outcome for _, variant, outcome in cells(tmp_path)}
    assert found == dict.fromkeys(variants, "abort") | {"one-test": "pass"}
    assert "pytest" in open_project(tmp_path).cases[0].variants[0].needs


def test_each_kind_is_saved_so_that_it_runs_as_measured(tmp_path):
    write(tmp_path, FILES | {"matrix.yaml": "", "cases/first/case.yaml": f"run: 'true'\n{MATRIX}"})
    kinds = {
        "tests": ["test_it.py::test_crash", "--file", "data"],
        "notebook": ["book.ipynb"],
        "command": ["script.py", "--run", "MODE='a b' python script.py | cat"],
    }
    for name, target in kinds.items():
        crashmatrix(
            "try", *target, "--python", "3.12", "--attempts", "1", "--save", name, cwd=tmp_path, status=1
        )
    assert (tmp_path / "matrix.yaml").read_text() == ""
    assert load_project(tmp_path) == open_project(tmp_path)
    cases = [word for name in kinds for word in ("--case", name)]
    assert cells(tmp_path, *cases) == {(name, "default", "abort") for name in kinds}


def test_a_pass_on_another_cpu_is_neither_a_surprise_nor_a_fix(tmp_path):
    variants = {"here": {"cpu": "sse2", "expect": "pass"}, "elsewhere": {"cpu": "no_such_flag"}}
    case = json.dumps({"run": "python -c pass", "expect": "segfault", "variants": variants})
    write(tmp_path, {"matrix.yaml": MATRIX, "cases/cpu/case.yaml": case})
    assert cells(tmp_path) == {("cpu", name, "pass") for name in variants}
    measured = {cell.variant: cell for cell in read_results(tmp_path / "results").cells}
    assert "no_such_flag" in measured["elsewhere"].inconclusive
    assert (measured["here"].expected, measured["elsewhere"].expected) == (("pass",), None)


@pytest.fixture
def python_project(tmp_path):
    settings = '[project]\nname = "mine"\nversion = "1.0"\n[tool.setuptools]\npy-modules = ["mine"]\n'
    tests = "import mine\n\n\ndef test_go():\n    mine.go()\n"
    write(tmp_path, {"pyproject.toml": settings, "mine.py": "def go(): pass", "tests/test_mine.py": tests})
    return tmp_path


def test_init_makes_a_projects_tests_a_case_on_its_tree(python_project):
    crashmatrix("init", python_project, "--source", "git+https://example.org/crashmatrix", status=0)
    assert cells(python_project) == {("tests", "default", "pass")}
    write(python_project, {"mine.py": "import os\ndef go(): os.abort()"})
    assert cells(python_project, status=1) == {("tests", "default", "abort")}

    write(python_project, {"repro.py": "import mine\nmine.go()"})
    crashmatrix(
        "try", "repro.py", ".", "--attempts", "1", "--save", "tree-only", cwd=python_project, status=1
    )
    assert ("tree-only", "default", "abort") in cells(python_project, "--case", "tree-only")
    assert str(python_project) not in (python_project / "cases/tree-only/case.yaml").read_text()
