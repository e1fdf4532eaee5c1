"""A case's files, read without ever leaving the project."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from harness.errors import BadInput
from harness.spec import bounds
from harness.spec.model import MIB
from harness.spec.nodes import shown_path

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


def entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not _LITTER.fullmatch(path.name))


def read_case_files(root: Path, folder: Path) -> tuple[dict[str, bytes], frozenset[str]]:
    """The contents by relative path, and which of them are executable."""
    found: dict[str, os.stat_result] = {}
    total = 0
    for count, (path, status) in enumerate(_walk(root, folder, ()), start=1):
        if stat.S_ISREG(status.st_mode) and path != folder / CASE_FILE:
            found[path.relative_to(folder).as_posix()] = status
            total += status.st_size
        if total > bounds.CASE_BYTES or count > bounds.CASE_ENTRIES:
            raise BadInput(
                f"{shown_path(folder)} passes the limit of {bounds.CASE_BYTES // MIB} MiB or "
                f"{bounds.CASE_ENTRIES:,} files, at {shown_path(path)}",
                "Keep only the reproducer there, and let it generate large data.",
            )
    executables = frozenset(name for name, status in found.items() if status.st_mode & stat.S_IXUSR)
    return {name: (folder / name).read_bytes() for name in found}, executables


def _walk(root: Path, folder: Path, above: tuple[Path, ...]) -> Iterator[tuple[Path, os.stat_result]]:
    real = inside(root, folder)
    if real in above or len(above) > bounds.NESTING:
        raise BadInput(
            f"{shown_path(folder)} links back to a folder above it, or is over {bounds.NESTING} folders deep",
            "Remove or move it.",
        )
    for path in entries(folder):
        status = (inside(root, path) if path.is_symlink() else path).stat()
        if not path.name.isprintable() or not (stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode)):
            raise BadInput(f"{shown_path(path)} is not an ordinary file with a printable name", "Remove it.")
        yield path, status
        # cargo, pytest, mypy, ruff and uv tag the folders that they leave behind.
        if stat.S_ISDIR(status.st_mode) and not (path / "CACHEDIR.TAG").exists():
            yield from _walk(root, path, (*above, real))
