"""Entries that are damaged after they were made."""

import os
import shutil
from contextlib import ExitStack

import pytest

from harness.environments.cache.store import Store


def fill(folder):
    (folder / "inner/empty").mkdir(parents=True)
    (folder / "inner/file").write_text("content")
    (folder / "link").symlink_to("inner/file")


def get(store, make=fill):
    with ExitStack() as holds:
        return store.get("entry", make, holds)


def contents(entry):
    return sorted(str(path.relative_to(entry)) for path in entry.rglob("*")), (entry / "link").read_text()


def overwrite_unseen(entry):
    file = entry / "inner/file"
    before = file.stat()
    file.write_text("CONTENT")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def overwrite(entry):
    (entry / "inner/file").write_text("CONTENT")
    os.utime(entry / "inner/file", (1, 1))  # within one tick of the clock, a write keeps the time


def redirect(entry):
    (entry / "link").unlink()
    (entry / "link").symlink_to("inner/else/where")


@pytest.mark.parametrize(
    "damage",
    [
        overwrite,
        redirect,
        lambda entry: os.truncate(entry / "inner/file", 3),
        lambda entry: (entry / "inner/file").unlink(),
        lambda entry: (entry / "inner/empty").rmdir(),
        lambda entry: shutil.rmtree(entry / "inner"),
        lambda entry: os.truncate(Store(entry.parents[1]).manifest_file("entry"), 9),
        lambda entry: Store(entry.parents[1]).manifest_file("entry").unlink(),
    ],
)
def test_the_next_run_makes_a_damaged_entry_again(tmp_path, damage):
    entry = get(Store(tmp_path))
    whole = contents(entry)
    damage(entry)
    assert not Store(tmp_path).is_whole("entry")
    assert contents(get(Store(tmp_path))) == whole
    assert not Store(tmp_path).find_damage(["entry", "absent"])


@pytest.mark.parametrize("damage", [overwrite_unseen, lambda entry: (entry / "added").touch()])
def test_the_full_check_finds_what_the_quick_one_cannot(tmp_path, damage):
    store = Store(tmp_path)
    entry = get(store)
    whole = contents(entry)
    damage(entry)
    assert Store(tmp_path).is_whole("entry")
    assert store.find_damage(["entry"])
    assert not Store(tmp_path).is_whole("entry"), "other runs learn of it"
    assert contents(get(store)) == whole


def test_a_copy_that_lost_its_times_and_modes_gets_them_back(tmp_path):
    before = (get(Store(tmp_path / "cache")) / "link").stat()
    shutil.copytree(tmp_path / "cache", tmp_path / "copy", symlinks=True, copy_function=shutil.copyfile)
    file = tmp_path / "copy/crashmatrix-entries/entry/inner/file"
    file.chmod(0o600)
    os.utime(file, (1, 1))
    get(Store(tmp_path / "copy"), make=pytest.fail)
    assert (file.stat().st_mtime_ns, file.stat().st_mode) == (before.st_mtime_ns, before.st_mode)


def test_a_damaged_copy_stays_for_as_long_as_another_run_uses_it(tmp_path):
    store = Store(tmp_path)
    with ExitStack() as holds:
        entry = Store(tmp_path).get("entry", fill, holds)
        mounted = os.open(entry, os.O_RDONLY)
        holds.callback(os.close, mounted)
        overwrite(entry)
        get(store)
        store.sweep()
        assert sorted(os.listdir(mounted)) == ["inner", "link"] and store.names() == ["entry"]
    store.sweep()
    assert os.listdir(store.entries) == ["entry"]
