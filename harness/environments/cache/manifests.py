"""The record of every file in a cache entry, against which damage is found."""

import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from isal.isal_zlib import crc32
from msgspec import Struct

# Bytecode records its source's time, so every copy of a wheel's file gets this one.
FILE_TIME = 946684800 * 10**9
_CHUNK = 1 << 18


class FileRecord(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """A file, link or folder as it was made. Of a folder only the mode counts."""

    mode: int
    size: int
    time: int  # of modification, in nanoseconds
    checksum: int  # CRC-32
    key: str = ""  # under which other entries may share the file


Manifest = dict[str, FileRecord]  # by path, relative to the entry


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


def open_mode(mode: int) -> int:
    """The mode that lets every user read a file. Containers run as another user, whatever the umask was."""
    return stat.S_IFMT(mode) | (0o755 if mode & stat.S_IXUSR else 0o644)


def seal(folder: Path, known: Mapping[str, FileRecord]) -> Manifest:
    """Opens a new entry to every user and records its files. Those in `known` are not looked at again."""
    folder.chmod(0o755)
    start = len(str(folder)) + 1
    return {child.path[start:]: known.get(child.path[start:]) or _record(child) for child in walk(folder)}


def is_intact(folder: Path, manifest: Manifest, *, fully: bool) -> bool:
    """Whether an entry is as it was sealed.

    Every write changes a file's time, so the quick check reads only the files whose time or mode differs.
    The full check reads them all, and also notices files that were added.
    """
    with ExitStack() as stack, suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        descriptor = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        for path, record in manifest.items():
            found = os.stat(path, dir_fd=descriptor, follow_symlinks=False)
            looks_the_same = (
                found.st_mtime_ns == record.time
                and found.st_size == record.size
                and found.st_mode == record.mode
            )
            if (fully or not looks_the_same) and not has_content(f"{folder}/{path}", record):
                return False
        return not fully or sum(1 for _ in walk(folder)) == len(manifest)
    return False


def _record(child: os.DirEntry[str]) -> FileRecord:
    found = child.stat(follow_symlinks=False)
    mode = found.st_mode if child.is_symlink() else open_mode(found.st_mode)
    if mode != found.st_mode:
        os.chmod(child.path, mode)
    if stat.S_ISDIR(mode):
        return FileRecord(mode, 0, 0, 0)
    return FileRecord(mode, found.st_size, found.st_mtime_ns, _checksum(child.path, mode))


def has_content(path: str, record: FileRecord) -> bool:
    """Compares a file with its record. A mode or time that copying the cache has lost is put back."""
    found, mode, time = os.lstat(path), record.mode, record.time
    if stat.S_IFMT(found.st_mode) != stat.S_IFMT(mode):
        return False
    if found.st_mode != mode:
        os.chmod(path, mode)
    if stat.S_ISDIR(mode):
        return True
    if found.st_size != record.size or _checksum(path, mode) != record.checksum:
        return False
    if found.st_mtime_ns != time:  # bytecode is valid only for a source of the time that it names
        os.utime(path, ns=(time, time), follow_symlinks=False)
    return True


def _checksum(path: str, mode: int) -> int:
    if stat.S_ISLNK(mode):
        return crc32(os.fsencode(os.readlink(path)))
    checksum = 0
    if stat.S_ISREG(mode):
        with open(path, "rb", buffering=0) as file:
            while chunk := file.read(_CHUNK):
                checksum = crc32(chunk, checksum)
    return checksum
