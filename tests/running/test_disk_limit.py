"""The limit that holds without --max-disk, and the room that is left on the disk."""

import os
import shutil
from contextlib import ExitStack

import pytest

from harness.environments.cache.store import Store
from harness.running import disk

MB = 1_000_000


@pytest.fixture
def store(tmp_path, monkeypatch):
    """On a disk of 200 MB that holds nothing else, so that other programs' files do not count."""
    store, usage = Store(tmp_path), type(shutil.disk_usage(tmp_path))

    def disk_usage(path):
        used = sum(file.stat().st_size for file in tmp_path.rglob("*") if file.is_file())
        return usage(200 * MB, store.taken + used, 200 * MB - store.taken - used)

    store.taken = 0
    monkeypatch.setattr(shutil, "disk_usage", disk_usage)
    return store


def use(store, name, holds=None):
    """As one run does. An entry takes 2 MB."""
    disk.Disk(store, None, None)
    with ExitStack() as own:
        store.get(
            name, lambda folder: (folder / "file").write_bytes(os.urandom(2 * MB)) and None, holds or own
        )


def test_runs_evict_what_was_used_longest_ago_and_count_only_when_it_is_due(store, monkeypatch):
    monkeypatch.setenv("CRASHMATRIX_MAX_DISK", "7MB")
    counts, count = [], disk.entry_sizes
    monkeypatch.setattr(disk, "entry_sizes", lambda store: counts.append(1) or count(store))
    for name in "abca":
        use(store, name)
    assert (store.names(), len(counts)) == (["a", "b", "c"], 1)
    use(store, "d")
    assert store.names() == ["a", "c", "d"]


def test_the_usual_limit_refuses_nothing_that_a_run_needs(store, monkeypatch):
    monkeypatch.setenv("CRASHMATRIX_MAX_DISK", "3MB")
    with ExitStack() as holds:
        for name in "abc":
            use(store, name, holds)
    assert store.names() == ["a", "b", "c"]


def test_the_disk_keeps_room(store):
    store.taken = 185 * MB
    for name in "abcd":
        use(store, name)
    assert store.names() == ["c", "d"]
    store.taken = 197.5 * MB
    with pytest.raises(OSError, match="No space left"):
        use(store, "e")
    assert store.names() == []
