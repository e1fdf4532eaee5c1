"""A case's files, read without ever leaving the project."""

import os
import posixpath
import re
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.errors import BadInput
from harness.spec import bounds
from harness.spec.model import MIB
from harness.spec.nodes import shown_path
from harness.text import quoted

CASE_FILE = "case.yaml"

# These come and go by themselves; counting them would make stored cells look stale.
_LITTER = re.compile(
    r"__pycache__|__MACOSX|\.(git|idea|vscode|ipynb_checkpoints|DS_Store)|Thumbs\.db|desktop\.ini"
    r"|.*(~|\.sw[a-p]|\.orig|\.bak|:Zone\.Identifier)|\._.*|\.#.*|#.*#"
)


def inside(root: Path, path: Path) -> Path:
    """Where a path really leads, which must be in the project. `root` has no links in it."""
    real = Path(os.path.realpath(path))
    if not real.is_relative_to(root):
        raise BadInput(f"{shown_path(path)} leads out of the project", "Copy it into the project instead.")
    return real


def project_path(text: str, root: Path, required: bool = True) -> str:
    """A path that YAML gives from the project's root, normalized. It must not lead out."""
    if posixpath.isabs(text):
        raise BadInput(
            f"{quoted(text)} is an absolute path", "Give a path inside the project, from its root."
        )
    path = posixpath.normpath(text)
    if path.split("/")[0] == "..":
        raise BadInput(f"{quoted(path)} leads out of the project", "Copy it into the project.")
    if not inside(root, root / path).exists() and required:
        raise BadInput(f"there is no file {quoted(path)}", "Give its path from the folder of matrix.yaml.")
    return path


def entries(folder: Path) -> list[Path]:
    """What a folder holds, in order, without the files that editors and systems leave about."""
    return sorted(path for path in folder.iterdir() if not _LITTER.fullmatch(path.name))


def read_case_files(
    root: Path, folder: Path, borrowed: Sequence[str] = ()
) -> tuple[dict[str, bytes], frozenset[str]]:
    """The contents of a case's files by their relative paths, and which of them are executable.

    The `borrowed` files and folders of the project come along, at their paths from its root.
    """
    places = [*((root, root / path) for path in borrowed), *((folder, path) for path in entries(folder))]
    walk = ((base, *found) for base, start in places for found in _walk(root, start, (inside(root, folder),)))
    files, executables, total = {}, set(), 0
    for count, (base, path, status) in enumerate(walk, start=1):
        is_file = stat.S_ISREG(status.st_mode) and path != folder / CASE_FILE
        total += status.st_size * is_file
        if total > bounds.CASE_BYTES or count > bounds.CASE_ENTRIES:
            raise BadInput(
                f"{shown_path(folder)} passes the limit of {bounds.CASE_BYTES // MIB} MiB or "
                f"{bounds.CASE_ENTRIES:,} files, at {shown_path(path)}",
                "Keep only the reproducer there, and let it generate large data.",
            )
        if is_file:
            files[name := path.relative_to(base).as_posix()] = path.read_bytes()
            executables |= {name} if status.st_mode & stat.S_IXUSR else set()
    return files, frozenset(executables)


def _walk(root: Path, path: Path, above: tuple[Path, ...]) -> Iterator[tuple[Path, os.stat_result]]:
    """The path itself and all that is under it. `above` are the real folders that lead to it."""
    status = (real := inside(root, path)).stat()
    if not path.name.isprintable() or not (stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode)):
        raise BadInput(f"{shown_path(path)} is not an ordinary file with a printable name", "Remove it.")
    if real in above or len(above) > bounds.NESTING:
        raise BadInput(
            f"{shown_path(path)} links back to a folder above it, or is over {bounds.NESTING} folders deep",
            "Remove or move it.",
        )
    yield path, status
    # cargo, pytest, mypy, ruff and uv tag the folders that they leave behind.
    if stat.S_ISDIR(status.st_mode) and not (path / "CACHEDIR.TAG").exists():
        for child in entries(path):
            yield from _walk(root, child, (*above, real))
