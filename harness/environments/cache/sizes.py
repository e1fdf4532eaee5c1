"""How much of the disk each cache entry takes, without walking millions of hard links each time."""

from array import array
from contextlib import suppress
from pathlib import Path

from harness.environments.cache.manifests import walk
from harness.environments.cache.store import Store
from harness.files import write_atomically


def entry_sizes(store: Store) -> dict[str, int]:
    """Bytes by entry. A file that several of them link is split among them, so that the sizes add up."""
    import numpy

    names = store.names()
    lists = [_remembered(store, name) + _files(store.entries / f"{name}.partial") for name in names]
    inodes, sizes = numpy.frombuffer(b"".join(lists), dtype=numpy.uint64).reshape(-1, 2).T
    owners = numpy.repeat(numpy.arange(len(names)), [len(files) // 16 for files in lists])
    _, which, links = numpy.unique(inodes, return_inverse=True, return_counts=True)
    shares = numpy.bincount(owners, weights=sizes / links[which], minlength=len(names))
    return dict(zip(names, map(round, shares.tolist()), strict=True))


def _files(folder: Path) -> bytes:
    """The inode and the size of each, as 64-bit numbers."""
    numbers = array("Q")
    for child in walk(folder):
        with suppress(FileNotFoundError):
            numbers.extend((child.inode(), child.stat(follow_symlinks=False).st_blocks * 512))
    return numbers.tobytes()


def _remembered(store: Store, name: str) -> bytes:
    """A whole entry never changes. The stamp tells it from a copy, or from a later one of its name."""
    entry, listing = store.entries / name, store.listing(name)
    try:
        stamp = entry.stat().st_ctime_ns.to_bytes(8)
    except FileNotFoundError:
        return b""
    with suppress(FileNotFoundError):
        if (known := listing.read_bytes()).startswith(stamp):
            return known[len(stamp) :]
    files = _files(entry)
    with suppress(OSError):  # the disk may be full, which is when sizes are needed most
        write_atomically(listing, stamp + files)
    return files
