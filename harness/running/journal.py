"""Each measured cell is written down at once, so that nothing is lost when a run is cut short."""

import threading
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Self

import msgspec

from harness.files import write_atomically
from harness.verdicts.results import Cell, CellKey

# Each entry begins with a line break, so that one that was cut short never spoils the next.
_START = b'\n{"case":"'


class Journal:
    """journal.jsonl in a claimed folder. If that is the user's own file, journal-2.jsonl, and so on."""

    def __init__(self, folder: Path) -> None:
        paths = (folder / f"journal{f'-{number}' if number > 1 else ''}.jsonl" for number in count(1))
        self._path = next(filter(_is_free_or_ours, paths))
        self._guard = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error and (kept := len(self.read())):
            error.add_note(f"{kept} finished cells are kept: the same command with --resume does the rest.")

    def read(self) -> dict[CellKey, Cell]:
        lines = self._path.read_bytes().split(b"\n") if self._path.exists() else []
        return {cell.key: cell for cell in map(_decoded, lines) if cell}

    def add(self, cell: Cell) -> None:
        line = b"\n" + msgspec.json.encode(cell)
        with self._guard:
            if self._path.exists():
                with self._path.open("ab") as file:
                    file.write(line)
            else:  # the first entry is what marks the file as ours, so it must be whole
                write_atomically(self._path, line)

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)


def _decoded(line: bytes) -> Cell | None:
    with suppress(ValueError):
        return msgspec.json.decode(line, type=Cell)
    return None


def _is_free_or_ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return not (path.is_symlink() or path.exists())
    with suppress(PermissionError), path.open("rb") as file:
        return file.read(len(_START)) == _START and _decoded(_START + file.readline()) is not None
    return False
