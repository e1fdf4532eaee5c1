"""A folder with matrix.yaml and cases/ -> a Project."""

from collections.abc import Iterator
from pathlib import Path

from harness.errors import BadInput
from harness.spec.cases import load_case
from harness.spec.folders import CASE_FILE, entries, inside
from harness.spec.matrix import read_environments
from harness.spec.model import Project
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
        cases = tuple(load_case(root, folder) for folder in _case_folders(root))
        environments = read_environments(tree, root, sum(len(case.variants) for case in cases))
    except OSError as error:
        raise BadInput(
            f"Cannot read {shown_path(Path(error.filename or root))}: {error.strerror}",
            "Check that it exists, and its permissions.",
        ) from error
    return Project(root=root, environments=environments, cases=cases)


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
