"""Real builds, with a real compiler."""

import pytest
from msgspec.structs import replace

from harness.environments.building.flavours import run_variables
from harness.errors import Obstacle
from harness.spec.model import BuildOptions, Case, DirectWheel, Environment, Variant
from tests.building.repositories import NATIVE, SEGFAULT, Repo, snapshot
from tests.commands import crashmatrix

RUN = Variant(name="default", command=("python", "-c", "import tiny; tiny.run()"))


def measure(runner, repo, **fields):
    environment = Environment(name="tree", python="3.12", wheels=(DirectWheel(str(repo.path)),))
    case = Case(name="run", files={}, variants=(RUN,))
    return runner.measure(case, RUN, replace(environment, **fields))


def test_a_library_that_an_error_names_is_added_and_reaches_the_environment(runner, repo):
    # The engine's name makes it a new build for each.
    source = f"#include <yaml.h>\nvoid run(void) {{ yaml_get_version_string(); }} // {runner.engine.name}"
    repo.commit("Use libyaml", NATIVE | {"core.c": source, "FLAGS": "-lyaml"})
    cell = measure(runner, repo)
    assert cell.outcome == "pass", cell.reason
    assert "yaml" not in cell.packages


def test_a_failed_build_is_no_evidence_and_shows_its_telling_lines(runners, repo):
    repo.commit("Slip", NATIVE | {"core.c": "void run(void) { return nothing; }"})
    cell = measure(runners("sandbox"), repo)
    assert (cell.outcome, cell.obstacle) == ("broken", Obstacle.BUILD_FAILS)
    assert "core.c:1:25: error:" in cell.reason


@pytest.mark.parametrize(
    ("flavour", "files", "outcome"),
    [
        ("symbols", SEGFAULT, "segfault"),
        (
            "asan",
            {"core.c": "#include <stdlib.h>\nvoid run(void) { ((volatile char *)malloc(9))[9] = 1; }"},
            "abort",
        ),
    ],
)
def test_a_flavour_shows_the_line_or_the_hidden_overflow(runners, repo, flavour, files, outcome):
    repo.commit("Go wrong", NATIVE | files)
    cell = measure(
        runners("sandbox"), repo, build=BuildOptions(flavour=flavour), variables=run_variables(flavour)
    )
    assert cell.outcome == outcome, cell.reason
    assert any(frame.line == 2 and frame.file.endswith("core.c") for frame in cell.frames)


def test_a_projects_tests_run_against_its_uncommitted_tree_as_built(tmp_path):
    module = (
        '#include <Python.h>\nstatic struct PyModuleDef core = {PyModuleDef_HEAD_INIT, "core"};\n'
        "PyMODINIT_FUNC PyInit_core(void) { return PyModule_Create(&core); }\n"
    )
    setup = (
        "from setuptools import Extension, setup\n"
        "core = Extension('tiny.core', ['core.c'])\n"
        "setup(name='tiny', version='1.0', packages=['tiny'], ext_modules=[core])"
    )
    files = {"setup.py": setup, "core.c": module, "tiny/__init__.py": "def run(): pass"}
    test = "import tiny.core\ndef test_it():\n    tiny.run()\n"
    repo = Repo(tmp_path / "tiny", files | {"tests/test_tiny.py": test})
    repo.write({"tiny/__init__.py": "from os import abort as run"})
    before = snapshot(repo.path)
    [cell] = crashmatrix("try", "tests", ".", "--python=3.12", "--json", status=1, cwd=repo.path).json()[
        "cells"
    ]
    assert (cell["outcome"], cell["packages"]["tiny"]) == ("abort", "1.0")
    assert snapshot(repo.path) == before
