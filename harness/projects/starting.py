"""A new project: the files of starter/, whose nightly.yml is a link to this repository's own."""

import os
from pathlib import Path

from harness.projects.folders import create_files
from harness.projects.origin import Origin, files_under

_STARTER = Path(__file__).with_name("starter")
# A repository may well have its own, and `crashmatrix run` needs none of them.
_DISPENSABLE = (".gitignore", "noxfile.py", ".github/workflows/nightly.yml")


def start_project(
    folder: Path, origin: Origin, own: dict[str, bytes] | None = None
) -> tuple[list[str], list[str]]:
    """Returns the files that were written, and those that were not because the folder already has them.

    `own` is a matrix.yaml with its cases, to take the place of the example.
    """
    note = "# Where nox and the nightly run get crashmatrix. It is not on PyPI: never put the bare name."
    starter = files_under(_STARTER)
    if own:
        starter = {
            name: text for name, text in starter.items() if not name.startswith(("cases/", "docker/"))
        } | own
    files = {"matrix.yaml": starter["matrix.yaml"], **starter, **origin.files}
    files[".github/crashmatrix.txt"] = f"{note}\n{origin.requirement}\n".encode()
    files[".gitignore"] = b"__pycache__/\n/.nox/\njournal.jsonl\n"
    kept = [name for name in _DISPENSABLE if os.path.lexists(folder / name)]
    new = {name: content for name, content in files.items() if name not in kept}
    create_files(folder, new)
    return sorted(new), kept
