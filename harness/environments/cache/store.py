"""The content-addressed cache.

An entry is whole or absent, and is never removed while a run holds it. It is checked against its manifest
before a run first uses it, and made again if it is damaged.
"""

import errno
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

from harness.environments.cache.holds import Holds
from harness.environments.cache.listings import kept_listing, list_files
from harness.environments.cache.manifests import Manifest, is_intact, open_mode, seal, walk
from harness.environments.cache.shared_files import SharedFiles
from harness.environments.faults import FULL_DISK, full_disk
from harness.errors import BadInput
from harness.files import digest_of, write_atomically

MOVE_THE_CACHE = "Name another folder in CRASHMATRIX_CACHE."
_NO_ROOM = 1 << 20
_PARTIAL, _DAMAGED = ".partial", ".damaged"  # endings of the folders beside an entry


class Store:
    def __init__(self, root: Path | None = None) -> None:
        default = os.environ.get("CRASHMATRIX_CACHE") or platformdirs.user_cache_path("crashmatrix")
        self.root = Path(root or default).expanduser().resolve()
        # Subfolders with telling names, so that pruning is safe even in a folder that holds other things.
        self.entries = self.root / "crashmatrix-entries"
        self.records = self.root / "crashmatrix-records"
        self._locks = self.root / "crashmatrix-locks"
        self.shared = SharedFiles(self.root / "crashmatrix-files")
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
        self._holds = Holds(self._locks / "holds")
        self.unless_held = self._holds.unless_held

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
            with self._holds.holding(name):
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
        holds.callback(self._listing_file(name).unlink, missing_ok=True)
        self.hold(name, holds)
        (self.entries / name).mkdir(exist_ok=True)
        (self.entries / name).chmod(0o755)
        return self.entries / name

    def records_below(self, folder: Path) -> Manifest:
        """The records of the files below a folder of an entry, by their paths from that folder."""
        name, *inner = folder.relative_to(self.entries).parts
        start = "".join(f"{part}/" for part in inner)
        if (manifest := self._read_manifest(name)) is None:  # another run has just found the entry damaged
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self.manifest_file(name)))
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
            try:
                self.admit(partial)
            except Exception:
                _remove_tree(partial)
                self.shared.drop_unused(record.key for record in known.values() if record.key)
                raise
            manifest = seal(partial, known)
            self.shared.add(partial, manifest)
            if os.path.lexists(entry):
                # Containers may have the damaged copy mounted, so it stays until no run holds its name.
                (damaged := self.entries / f"{name}{_DAMAGED}").mkdir(exist_ok=True)
                entry.rename(damaged / os.urandom(4).hex())
            write_atomically(self.manifest_file(name), msgspec.msgpack.encode(manifest))
            partial.rename(entry)
        self._checked.add(name)
        kept_listing(entry, self._listing_file(name), manifest)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary folder on the cache's disk. If the process is killed, a later sweep removes it."""
        with ExitStack() as holds:
            yield holds.enter_context(self._partial(self.token("scratch", holds)))

    def token(self, kind: str, holds: ExitStack) -> str:
        """A new name, of which `is_held` is true until `holds` closes or the process dies."""
        name = f"{kind}-{os.urandom(8).hex()}"
        holds.callback(self._marker(name).unlink, missing_ok=True)
        self.hold(name, holds)
        holds.enter_context(_flock(self._marker(name), fcntl.LOCK_SH))
        return name

    def is_held(self, name: str) -> bool:
        """Whether a live run has this token, or is making this entry."""
        try:
            with self._marker(name).open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (FileNotFoundError, BlockingIOError) as error:
            return isinstance(error, BlockingIOError)
        return False

    def hold(self, name: str, holds: ExitStack) -> None:
        """Keeps an entry from being removed until `holds` closes, and marks it as just used."""
        holds.enter_context(self._holds.holding(name))
        self._marker(name).touch()

    def last_used(self, name: str) -> float:
        marker = self._marker(name)
        return marker.stat().st_mtime if marker.exists() else 0

    def _marker(self, name: str) -> Path:
        return self._locks / f"{name}.use"

    @contextmanager
    def making(self, name: str) -> Iterator[None]:
        """Makes other threads and runs wait, instead of making the same thing."""
        with _flock(self._locks / f"{name}.make", fcntl.LOCK_EX):
            yield

    def remove(self, name: str) -> bool:
        """Removes an entry and any half-made copy, unless a run holds it. It works on a full disk."""

        def remove() -> None:
            manifest = self._read_manifest(name) or {}
            self._remove_remains(name)
            if self.has(name):
                _remove_tree((self.entries / name).replace(self.entries / f"{name}{_PARTIAL}"))
            self.shared.drop_unused({record.key for record in manifest.values() if record.key})
            for file in (self._listing_file(name), self.manifest_file(name)):
                file.unlink(missing_ok=True)

        return not self.is_held(name) and self.unless_held(name, remove)

    def names(self) -> list[str]:
        return sorted(
            {name.removesuffix(_PARTIAL).removesuffix(_DAMAGED) for name in os.listdir(self.entries)}
        )

    def sweep(self) -> None:
        """Removes what killed runs left half made, and the damaged copies of entries that were made again."""
        for name in {entry.stem for entry in self.entries.iterdir() if entry.suffix in (_PARTIAL, _DAMAGED)}:
            if not self.is_held(name):
                self.unless_held(name, functools.partial(self._remove_remains, name))

    def _remove_remains(self, name: str) -> None:
        remains = [
            folder for end in (_PARTIAL, _DAMAGED) if (folder := self.entries / f"{name}{end}").exists()
        ]
        for folder in remains:
            _remove_tree(folder)
        if remains and not name.startswith("scratch-"):  # no manifest says which files they shared
            self.shared.drop_unused()

    def listing(self, name: str) -> bytes:
        """The inode and size of each file of an entry, and of its half-made or damaged copies."""
        remains = (list_files(self.entries / f"{name}{end}", {}) for end in (_PARTIAL, _DAMAGED))
        return kept_listing(self.entries / name, self._listing_file(name), {}) + b"".join(remains)

    def _listing_file(self, name: str) -> Path:
        return self._locks / f"{name}.files"

    @contextmanager
    def _partial(self, name: str) -> Iterator[Path]:
        partial = self.entries / f"{name}{_PARTIAL}"
        with _flock(self._marker(name), fcntl.LOCK_SH):
            _remove_tree(partial)
            partial.mkdir()
            try:
                yield partial
            except Exception as error:
                # Tools report a full disk in many ways, and none may be taken for the environment's fault.
                if shutil.disk_usage(self.root).free < _NO_ROOM:
                    raise full_disk() from error
                raise
            finally:
                _remove_tree(partial)


@contextmanager
def _flock(path: Path, mode: int) -> Iterator[None]:
    with path.open("ab") as file:
        fcntl.flock(file, mode)
        yield


def _remove_tree(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # a build may have left folders that their owner cannot write to
        with suppress(OSError):
            for child in walk(folder):
                if child.is_dir(follow_symlinks=False):
                    os.chmod(child.path, 0o700)
        shutil.rmtree(folder, ignore_errors=True)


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
