"""Each finished cell is written down at once, so that nothing is lost when a run is cut short."""

import fcntl
import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec

from harness.errors import BadInput
from harness.verdicts.results import Cell, CellKey

JOURNAL_FILE = "journal.jsonl"


class Journal:
    def __init__(self, folder: Path) -> None:
        self._path = folder / JOURNAL_FILE
        self._guard = threading.Lock()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._file = self._path.open("a+b", buffering=0)
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            message = f"Another run is writing to {folder}."
            raise BadInput(message, "Wait for it, or name another folder with --out.") from error
        except (PermissionError, FileExistsError, NotADirectoryError) as error:
            message = f"Cannot write to {folder}: {error.strerror}."
            raise BadInput(message, "Name another folder with --out.") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        with self._guard:
            if not os.fstat(self._file.fileno()).st_size:
                self._path.unlink(missing_ok=True)
            self._file.close()

    def read(self) -> dict[CellKey, Cell]:
        cells: dict[CellKey, Cell] = {}
        for line in self._path.read_bytes().split(b"\n"):
            with suppress(ValueError):  # a line that a kill or a full disk cut short
                cell = msgspec.json.decode(line, type=Cell)
                cells[cell.key] = cell
        return cells

    def add(self, cell: Cell) -> None:
        # The line break comes first, so that a cut line never spoils the next.
        line = b"\n" + msgspec.json.encode(cell)
        with self._guard:
            while line:
                line = line[self._file.write(line) :]

    def clear(self) -> None:
        self._file.truncate(0)
