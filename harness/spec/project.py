"""Reads a project: a folder with matrix.yaml and cases/."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from harness.errors import BadInput
from harness.spec.cases import load_case
from harness.spec.combinations import Budget
from harness.spec.documents import MATRIX
from harness.spec.folders import CASE_FILE, entries, inside
from harness.spec.matrix import read_environments
from harness.spec.model import Case, Environment, Project
from harness.spec.nodes import read_tree, shown_path
from harness.spec.values import claim_name

MATRIX_FILE = "matrix.yaml"
CASES_FOLDER = "cases"


def load_project(root: Path) -> Project:
    """Reads and checks everything. The project's root is absolute, and its cases are sorted by name."""
    try:
        root = root.resolve()
        _require(root, root / MATRIX_FILE, "Work in the project's folder, or make one: crashmatrix init DIR")
        tree = read_tree(root / MATRIX_FILE)
        budget = Budget()
        cases = tuple(load_case(root, folder, budget) for folder in _case_folders(root))
        budget.variants = sum(len(case.variants) for case in cases)
        budget.spend(tree)
        environments = _joined(
            read_environments(MATRIX.read(tree).nodes.get("environments"), root, budget), cases
        )
    except OSError as error:
        raise BadInput(
            f"Cannot read {shown_path(Path(error.filename or root))}: {error.strerror}",
            "Check that it exists, and its permissions.",
        ) from error
    if not environments:
        raise tree.mistake(
            "the matrix has no environments",
            "Add one, as in `environments: {torch-1.8: {python: 3.8, pypi: torch==1.8.0}}`.",
        )
    return Project(root=root, environments=environments, cases=cases)


def _joined(of_matrix: Sequence[Environment], cases: Sequence[Case]) -> tuple[Environment, ...]:
    """Several files may define one environment, if they agree on it. They then share its lock and cells."""
    found = {one.name.lower(): (MATRIX_FILE, one) for one in of_matrix}
    for case in cases:
        file = f"{CASES_FOLDER}/{case.name}/{CASE_FILE}"
        for environment in case.environments:
            other, first = found.setdefault(environment.name.lower(), (file, environment))
            if replace(environment, extended=first.extended) != first:
                raise BadInput(
                    f"{file} and {other} define the environment {environment.name} differently.",
                    "Make them agree, or rename one.",
                )
    return tuple(environment for _, environment in found.values())


def _case_folders(root: Path) -> Iterator[Path]:
    if not inside(root, root / CASES_FOLDER).exists():
        return
    taken: dict[str, str] = {}
    for folder in entries(root / CASES_FOLDER):
        if folder.name.startswith(".") or inside(root, folder).is_file():
            continue
        # Switching branches leaves folders behind that hold only __pycache__.
        if not entries(folder):
            continue
        _require(
            root, folder / CASE_FILE, f"Add one (it may be empty), or move the folder out of {CASES_FOLDER}/."
        )
        try:
            claim_name(folder.name, taken, "cases")
        except BadInput as error:
            raise BadInput(f"{shown_path(folder)}: {error.message}", error.hint) from None
        yield folder


def _require(root: Path, file: Path, hint: str) -> None:
    if inside(root, file).is_file():
        return
    above = (folder for folder in root.resolve().parents if (folder / MATRIX_FILE).is_file())
    if file.name == MATRIX_FILE and (project := next(above, None)):
        hint = f"The project is in {project}: run it there, or name it with --project."
    for other in entries(file.parent):
        if other != file and other.name.lower() in (file.name, f"{file.stem}.yml", f"{file.name}.txt"):
            hint = f"Rename {other.name} to {file.name}."
    raise BadInput(f"There is no file {shown_path(file)}.", hint)
