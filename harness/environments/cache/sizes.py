"""How much of the disk each cache entry takes."""

from harness.environments.cache.store import Store


def entry_sizes(store: Store) -> dict[str, int]:
    """Bytes by entry. A file that several of them link is split among them, so that the sizes add up."""
    import numpy

    names = store.names()
    lists = [store.listing(name) for name in names]
    inodes, sizes = numpy.frombuffer(b"".join(lists), dtype=numpy.uint64).reshape(-1, 2).T
    owners = numpy.repeat(numpy.arange(len(names)), [len(files) // 16 for files in lists])
    _, which, links = numpy.unique(inodes, return_inverse=True, return_counts=True)
    shares = numpy.bincount(owners, weights=sizes / links[which], minlength=len(names))
    return dict(zip(names, map(round, shares.tolist()), strict=True))
