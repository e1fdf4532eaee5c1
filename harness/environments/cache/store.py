"""The content-addressed cache. An entry is whole or absent, and is never removed while a run holds it."""

import fcntl
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import platformdirs

from harness.environments.faults import FULL_DISK, full_disk
from harness.errors import BadInput
from harness.files import digest_of

MOVE_THE_CACHE = "Name another folder in CRASHMATRIX_CACHE."
_NO_ROOM = 1 << 20


class Store:
    def __init__(self, root: Path | None = None) -> None:
        default = os.environ.get("CRASHMATRIX_CACHE") or platformdirs.user_cache_path("crashmatrix")
        self.root = Path(root or default).expanduser().resolve()
        # Subfolders with telling names, so that pruning is safe even in a folder that holds other things.
        self.entries = self.root / "crashmatrix-entries"
        self.records = self.root / "crashmatrix-records"
        self._locks = self.root / "crashmatrix-locks"
        # Sees each new entry before it is kept, and may refuse it by raising.
        self.admit: Callable[[Path], None] = lambda folder: None
        for folder in (self.entries, self.records, self._locks):
            try:
                folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                if error.errno in FULL_DISK:
                    raise
            if not (folder.is_dir() and os.access(folder, os.W_OK)):
                raise BadInput(f"Cannot write to the cache, {self.root}.", MOVE_THE_CACHE)

    @property
    def identity(self) -> str:
        """Marks the images and containers that belong to this cache."""
        return digest_of(str(self.root))[:16]

    def has(self, name: str) -> bool:
        return (self.entries / name).is_dir()

    def get(
        self, name: str, make: Callable[[Path], None], holds: ExitStack, *, is_open: bool = False
    ) -> Path:
        """The entry's folder, filled by `make` if it is absent, and kept until `holds` closes.

        With `is_open`, `make` sees to it that every user can read the files, which saves walking them.
        """
        self.hold(name, holds)
        entry = self.entries / name
        if not entry.is_dir():
            with self.making(name):
                if not entry.is_dir():
                    with self._partial(name) as partial:
                        make(partial)
                        self.admit(partial)
                        if not is_open:
                            open_to_all(partial)
                        partial.rename(entry)
        return entry

    def workspace(self, name: str, holds: ExitStack) -> Path:
        """An entry that a library manages as a cache of its own."""
        holds.callback(self.listing(name).unlink, missing_ok=True)
        return self.get(name, lambda folder: None, holds)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary folder on the cache's disk. If the process is killed, a later sweep removes it."""
        with ExitStack() as holds:
            yield holds.enter_context(self._partial(self.token("scratch", holds)))

    def token(self, kind: str, holds: ExitStack) -> str:
        """A new name, which is held until `holds` closes or the process dies."""
        name = f"{kind}-{os.urandom(8).hex()}"
        holds.callback((self._locks / f"{name}.use").unlink, missing_ok=True)
        self.hold(name, holds)
        return name

    def is_held(self, name: str) -> bool:
        return (self._locks / f"{name}.use").exists() and not self.unless_held(name, lambda: None)

    def hold(self, name: str, holds: ExitStack) -> None:
        holds.enter_context(self._flock(f"{name}.use", fcntl.LOCK_SH))
        os.utime(self._locks / f"{name}.use")

    def last_used(self, name: str) -> float:
        marker = self._locks / f"{name}.use"
        return marker.stat().st_mtime if marker.exists() else 0

    @contextmanager
    def making(self, name: str) -> Iterator[None]:
        """Makes other threads and runs wait, instead of making the same thing."""
        with self._flock(f"{name}.make", fcntl.LOCK_EX):
            yield

    def unless_held(self, name: str, remove: Callable[[], object]) -> bool:
        try:
            with self._flock(f"{name}.use", fcntl.LOCK_EX | fcntl.LOCK_NB):
                remove()
        except BlockingIOError:
            return False
        return True

    def remove(self, name: str) -> bool:
        """Removes an entry and any half-made copy, unless a run holds it."""

        def remove() -> None:
            # It creates nothing, so that it works on a full disk.
            self.listing(name).unlink(missing_ok=True)
            partial = self.entries / f"{name}.partial"
            shutil.rmtree(partial, ignore_errors=True)
            if self.has(name):
                (self.entries / name).replace(partial)
                shutil.rmtree(partial, ignore_errors=True)

        return self.unless_held(name, remove)

    def names(self) -> list[str]:
        return sorted({entry.name.removesuffix(".partial") for entry in self.entries.iterdir()})

    def sweep(self) -> None:
        """Removes what killed runs left half made."""
        for partial in self.entries.glob("*.partial"):
            self.unless_held(partial.stem, lambda: shutil.rmtree(partial, ignore_errors=True))  # noqa: B023

    def listing(self, name: str) -> Path:
        """Where the list of an entry's files is kept, once its size has been asked for."""
        return self._locks / f"{name}.files"

    @contextmanager
    def _partial(self, name: str) -> Iterator[Path]:
        partial = self.entries / f"{name}.partial"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        try:
            yield partial
        except Exception as error:
            # Tools report a full disk in many ways, and none may be taken for the environment's fault.
            if shutil.disk_usage(self.root).free < _NO_ROOM:
                raise full_disk() from error
            raise
        finally:
            shutil.rmtree(partial, ignore_errors=True)

    @contextmanager
    def _flock(self, name: str, mode: int) -> Iterator[None]:
        # The kernel releases these when a run dies, and has the shared mode that holding needs.
        with (self._locks / name).open("ab") as file:
            fcntl.flock(file, mode)
            yield


def walk(folder: Path | str) -> Iterator[os.DirEntry[str]]:
    """Everything below a folder in a fixed order, parents first, without following links."""
    try:
        with os.scandir(folder) as listing:
            children = sorted(listing, key=lambda child: child.name)
    except FileNotFoundError:
        return
    for child in children:
        yield child
        if child.is_dir(follow_symlinks=False):
            yield from walk(child.path)


def disk_share(folder: Path) -> int:
    """Bytes on disk, with each hard-linked file split among its names, so that shares add up."""
    total = 0.0
    for child in walk(folder):
        try:
            status = child.stat(follow_symlinks=False)
        except FileNotFoundError:
            continue
        total += status.st_blocks * 512 / (1 if stat.S_ISDIR(status.st_mode) else status.st_nlink or 1)
    return int(total)


def open_to_all(folder: Path) -> None:
    """Containers run as another user, whatever the umask was."""
    folder.chmod(0o755)
    for child in walk(folder):
        mode = child.stat(follow_symlinks=False).st_mode
        wanted = 0o755 if mode & stat.S_IXUSR or stat.S_ISDIR(mode) else 0o644
        if not stat.S_ISLNK(mode) and stat.S_IMODE(mode) != wanted:
            os.chmod(child.path, wanted)
