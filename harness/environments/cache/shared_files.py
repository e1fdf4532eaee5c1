"""Storing a file once for all the entries that have it. Neighbouring releases share most of their files."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from harness.environments.cache.manifests import FileRecord, Manifest, has_content


def content_key(chunks: Iterable[bytes]) -> str:
    """Names a shared file by all that decides its content."""
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()[:32]


class SharedFiles:
    """A folder with one more hard link to each file that has a key, named by that key.

    It is only an index: an entry never needs it. A file is read and checked each time it is taken from it.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def status(self, key: str) -> os.stat_result | None:
        try:
            return os.lstat(f"{self.folder}/{key}")
        except FileNotFoundError:
            return None

    def link(self, record: FileRecord, target: str) -> bool:
        """Links the file of that record's key to `target`, if there is one and it is undamaged."""
        try:
            os.link(f"{self.folder}/{record.key}", target, follow_symlinks=False)
        except OSError:  # usually there is none; it may also have as many links as the disk allows
            return False
        with suppress(OSError):
            if has_content(target, record):
                return True
        os.unlink(target)
        return False

    def add(self, entry: Path, manifest: Manifest) -> None:
        """Offers a new entry's files to later ones. One that was added meanwhile replaces its own."""
        self.folder.mkdir(exist_ok=True)
        for path, record in manifest.items():
            if not record.key:
                continue
            own, shared = f"{entry}/{path}", self.status(record.key)
            if shared and shared.st_ino == os.lstat(own).st_ino:
                continue
            if shared and self.link(record, twin := f"{entry}/twin"):
                os.replace(twin, own)
                continue
            # Another run may do the same at this moment, and either copy will do.
            with suppress(FileExistsError, FileNotFoundError):
                if shared:
                    os.unlink(f"{self.folder}/{record.key}")
                os.link(own, f"{self.folder}/{record.key}")

    def drop_unused(self, keys: Iterable[str] | None = None) -> None:
        """Removes those of the files, or of all, that no entry links any more."""
        if keys is None:
            keys = os.listdir(self.folder) if self.folder.is_dir() else ()
        for key in keys:
            if (found := self.status(key)) and found.st_nlink == 1:
                with suppress(FileNotFoundError):
                    os.unlink(f"{self.folder}/{key}")
