"""The inodes and sizes of an entry's files, so that sizing the cache need not walk millions of links."""

from array import array
from contextlib import suppress
from pathlib import Path

from harness.environments.cache.manifests import Manifest, walk
from harness.files import write_atomically

_BLOCK = 4096


def list_files(folder: Path, manifest: Manifest) -> bytes:
    """The inode and the bytes on disk of each file, as 64-bit numbers. A manifest may give the sizes."""
    numbers, start = array("Q"), len(str(folder)) + 1
    for child in walk(folder):
        if (record := manifest.get(child.path[start:])) and child.is_file(follow_symlinks=False):
            numbers.extend((child.inode(), -(-record.size // _BLOCK) * _BLOCK))
        else:
            with suppress(FileNotFoundError):
                numbers.extend((child.inode(), child.stat(follow_symlinks=False).st_blocks * 512))
    return numbers.tobytes()


def kept_listing(entry: Path, file: Path, manifest: Manifest) -> bytes:
    """An entry's listing from `file`, which is written if it is absent or belongs to another copy."""
    try:
        stamp = entry.stat().st_ctime_ns.to_bytes(8)
    except FileNotFoundError:
        return b""
    with suppress(FileNotFoundError):
        if (known := file.read_bytes()).startswith(stamp) and len(known) % 16 == len(stamp):
            return known[len(stamp) :]
    listing = list_files(entry, manifest)
    with suppress(OSError):  # the disk may be full, which is when sizes are needed most
        write_atomically(file, stamp + listing)
    return listing
