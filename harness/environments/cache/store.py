"""The content-addressed cache.

An entry is whole or absent, and is never removed while a run holds it. It is checked against its manifest
before a run first uses it, and made again if it is damaged.
"""

import fcntl
import functools
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec
import platformdirs

from harness.environments.cache.manifests import Manifest, is_intact, open_mode, seal, walk
from harness.environments.faults import FULL_DISK, full_disk
from harness.errors import BadInput
from harness.files import digest_of, write_atomically

__all__ = ["MOVE_THE_CACHE", "Store", "disk_share", "open_to_all", "walk"]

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
        self._checked: set[str] = set()
        # Entries share files through hard links, so once one is damaged all others are checked fully.
        self._has_met_damage = False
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
        """Whether the entry is there. It may still prove damaged."""
        return (self.entries / name).is_dir()

    def is_whole(self, name: str) -> bool:
        """Whether the entry is there and undamaged. A run checks each entry once."""
        return self.has(name) and (name in self._checked or self._check(name, fully=self._has_met_damage))

    def find_damage(self, names: Iterable[str]) -> bool:
        """Reads every file of those entries that are there. `get` makes the damaged ones again."""
        is_damaged = False
        for name in names:
            with self._flock(f"{name}.use", fcntl.LOCK_SH):
                is_damaged |= self.has(name) and not self._check(name, fully=True)
        return is_damaged

    def get(self, name: str, make: Callable[[Path], Manifest | None], holds: ExitStack) -> Path:
        """The entry's folder, filled by `make` unless it is whole, and kept until `holds` closes.

        `make` may give the records of files that it wrote, which saves reading them back.
        """
        self.hold(name, holds)
        with self.making(name):
            if not self.is_whole(name):
                self._make(name, make)
        return self.entries / name

    def workspace(self, name: str, holds: ExitStack) -> Path:
        """An entry that another program manages as a cache of its own. Its files are never checked."""
        holds.callback(self.listing(name).unlink, missing_ok=True)
        self.hold(name, holds)
        (self.entries / name).mkdir(exist_ok=True)
        (self.entries / name).chmod(0o755)
        return self.entries / name

    def records_below(self, folder: Path) -> Manifest:
        """The records of the files below a folder of an entry, by their paths from that folder."""
        name, *inner = folder.relative_to(self.entries).parts
        start = "".join(f"{part}/" for part in inner)
        manifest = self._read_manifest(name) or {}
        return {path[len(start) :]: record for path, record in manifest.items() if path.startswith(start)}

    def manifest_file(self, name: str) -> Path:
        return self._locks / f"{name}.manifest"

    def _read_manifest(self, name: str) -> Manifest | None:
        with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeError):
            return msgspec.msgpack.decode(self.manifest_file(name).read_bytes(), type=Manifest)
        return None

    def _check(self, name: str, fully: bool) -> bool:
        manifest = self._read_manifest(name)
        if manifest is not None and is_intact(self.entries / name, manifest, fully=fully):
            self._checked.add(name)
            return True
        self._checked.discard(name)
        if manifest is not None:
            self.manifest_file(name).unlink(missing_ok=True)  # so that no other run trusts it either
            self._checked.clear()
            self._has_met_damage = True
        return False

    def _make(self, name: str, make: Callable[[Path], Manifest | None]) -> None:
        entry = self.entries / name
        with self._partial(name) as partial:
            known = make(partial) or {}
            self.admit(partial)
            manifest = msgspec.msgpack.encode(seal(partial, known))
            if os.path.lexists(entry):
                # Containers may have the damaged copy mounted, so it stays until no run holds its name.
                entry.rename(self.entries / f"{name}~{os.urandom(4).hex()}.partial")
            write_atomically(self.manifest_file(name), manifest)
            partial.rename(entry)
        self._checked.add(name)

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
            self._remove_partials(name)
            if self.has(name):
                (self.entries / name).replace(self.entries / f"{name}.partial")
                self._remove_partials(name)
            for file in (self.listing(name), self.manifest_file(name)):
                file.unlink(missing_ok=True)

        return self.unless_held(name, remove)

    def names(self) -> list[str]:
        return sorted({_owner(entry) for entry in self.entries.iterdir()})

    def sweep(self) -> None:
        """Removes what killed runs left half made, and the damaged copies of entries that were made again."""
        for name in {_owner(partial) for partial in self.entries.glob("*.partial")}:
            self.unless_held(name, functools.partial(self._remove_partials, name))

    def _remove_partials(self, name: str) -> None:
        for partial in (self.entries / f"{name}.partial", *self.entries.glob(f"{name}~*.partial")):
            shutil.rmtree(partial, ignore_errors=True)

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


def _owner(folder: Path) -> str:
    """The name of the entry of which this is the whole, a half-made or a damaged copy."""
    return folder.name.removesuffix(".partial").partition("~")[0]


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
    """Lets the user that containers run as read everything below a folder."""
    folder.chmod(0o755)
    for child in walk(folder):
        if not child.is_symlink():
            os.chmod(child.path, open_mode(child.stat().st_mode))
