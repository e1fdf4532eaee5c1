"""Which cache entries are in use, by any run. The kernel forgets a run's holds when it dies."""

import fcntl
import hashlib
import os
import struct
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


class Holds:
    """Each name is one byte of a single lock file, so that thousands of holds take one open file."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._descriptor = _open(file)
        weakref.finalize(self, os.close, self._descriptor)
        self._counts: Counter[str] = Counter()  # the kernel does not count repeated locks
        self._guard = threading.Lock()

    @contextmanager
    def holding(self, name: str) -> Iterator[None]:
        """Keeps `unless_held` from removing the name. If a removal is under way, it waits for its end."""
        with self._guard:
            self._counts[name] += 1
        try:
            _lock(self._descriptor, fcntl.F_OFD_SETLKW, fcntl.F_RDLCK, name)
            yield
        finally:
            with self._guard:
                self._counts[name] -= 1
                if not self._counts[name]:
                    del self._counts[name]
                    _lock(self._descriptor, fcntl.F_OFD_SETLK, fcntl.F_UNLCK, name)

    def unless_held(self, name: str, remove: Callable[[], object]) -> bool:
        """Calls `remove` if no run, this one included, holds the name. Gives whether it did."""
        with open(_open(self._file), "rb", buffering=0) as file:
            try:
                _lock(file.fileno(), fcntl.F_OFD_SETLK, fcntl.F_WRLCK, name)
            except BlockingIOError:
                return False
            remove()
        return True


def _open(file: Path) -> int:
    return os.open(file, os.O_RDWR | os.O_CREAT, 0o666)


def _lock(descriptor: int, command: int, kind: int, name: str) -> None:
    # Unlike those of fcntl.lockf, these locks belong to the open file and not to the process.
    offset = int.from_bytes(hashlib.sha256(name.encode()).digest()[:7])
    fcntl.fcntl(descriptor, command, struct.pack("hhqqi4x", kind, os.SEEK_SET, offset, 1, 0))
