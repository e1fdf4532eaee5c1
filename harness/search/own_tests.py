"""What `init` writes in a Python project: an environment with its working tree, and its tests as a case."""

import re
import sys
from contextlib import chdir
from pathlib import Path

from harness.environments.building.projects import ProjectFacts, describe
from harness.errors import BadInput
from harness.projects.case_files import inline
from harness.search.reproducers import read_reproducer
from harness.search.reproducers.pytest_runs import is_test_file
from harness.search.reproducers.sources import first_imports, parse, top_level
from harness.spec.model import OLDEST_MINOR
from harness.spec.requirements import package_name
from harness.spec.versions import satisfies

_MATRIX = """\
# Every case in cases/ runs in every environment that has what it needs.
environments:
  # The working tree as it is, committed or not, with the newest releases of what it needs.
  # For more columns, name it tree-{{numpy}}, add `axes: {{numpy: [1.26.4, 2.2.0]}}`,
  # and put "numpy=={{numpy}}" under `pypi`.
  tree:
    python: "{python}"
    sources: .
    pypi: {pypi}
    imports: {imports}
"""
_CASE = """\
title: The tests of {name}
needs: [{name}]
files: {files}  # from the project's root, read anew by each run
run: {run}
timeout: 20m
expect: pass
"""
_TEST_FOLDERS = ("tests", "test", "testing", "*/tests", "src/*/tests")


def files_for_own_tests(folder: Path) -> dict[str, bytes] | None:
    """matrix.yaml and a case, by their paths. None if the folder is no Python project with tests."""
    places = (path for pattern in _TEST_FOLDERS for path in sorted(folder.glob(pattern)))
    tests = next((path for path in places if any(is_test_file(one.name) for one in path.rglob("*.py"))), None)
    try:
        project = describe(folder) if tests else None
    except BadInput:
        return None
    if not (project and tests):
        return None
    run = f"{tests.relative_to(folder).as_posix()}/"
    with chdir(folder):
        suite = read_reproducer(run, packages=[project.name, *project.modules])
    extras = (needs for name, needs in project.extras.items() if re.fullmatch("tests?|testing", name))
    wanted = [*suite.dependencies, *(need for needs in extras for need in needs)]
    pypi = {package_name(one): one for one in wanted if package_name(one) != project.name and "@" not in one}
    # Imports further down a file are often guarded, and their packages optional.
    imported = (first_imports(parse(code)) for name, code in suite.files.items() if name.endswith(".py"))
    imports = {top_level(name) for names in imported for name in names} & suite.modules - {*project.modules}
    matrix = _MATRIX.format(
        python=_python_for(project), pypi=inline([*pypi.values()]), imports=inline(sorted(imports - {*pypi}))
    )
    files = [run.rstrip("/"), *(name for name in suite.files if not name.startswith(run))]
    case = _CASE.format(name=project.name, files=inline(files), run=inline([run]))
    return {"matrix.yaml": matrix.encode(), "cases/tests/case.yaml": case.encode()}


def _python_for(project: ProjectFacts) -> str:
    """The Python that is running, or the nearest one that the project allows."""
    own = sys.version_info.minor
    minors = sorted(range(OLDEST_MINOR, own + 10), key=lambda minor: abs(minor - own))
    return f"3.{next((one for one in minors if satisfies(f'3.{one}.99', project.requires_python)), own)}"
