"""Files and bytecode that releases have in common are stored once, and never in place of different ones."""

import os
import resource
import zlib
from contextlib import ExitStack

import pytest

from harness.environments.cache.store import Store
from harness.environments.wheels import unpack_wheel
from harness.errors import Broken
from tests.faults.packages import wheel
from tests.faults.test_damage import replace_unseen

SAME_CRC = (b"plumless", b"buckeroo")


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "cache")


@pytest.fixture
def unpack(store, tmp_path):
    def unpack(version, meanwhile=lambda: None, **details):
        name, content = wheel("tiny", version, **details)
        (tmp_path / name).write_bytes(content)

        def make(folder):
            records = unpack_wheel(tmp_path / name, folder, store.shared)
            meanwhile()
            return records

        with ExitStack() as holds:
            return store.get(f"wheel-{version}", make, holds) / "site/tiny"

    return unpack


def test_only_the_same_content_at_the_same_path_is_shared(unpack):
    assert len({zlib.crc32(content) for content in SAME_CRC}) == 1
    one, two = (
        unpack(version, data=b"same", files={"tiny/copy": b"same", "tiny/other": content})
        for version, content in zip("12", SAME_CRC, strict=True)
    )
    assert (one / "data").samefile(two / "data") and not (one / "data").samefile(one / "copy")
    assert ((one / "other").read_bytes(), (two / "other").read_bytes()) == SAME_CRC


def test_wheels_that_are_unpacked_at_the_same_time_share_too(unpack, store):
    one = unpack("1", data=b"same", meanwhile=lambda: unpack("2", data=b"same"))
    assert (one / "data").samefile(store.entries / "wheel-2/site/tiny/data")
    assert not store.find_damage(["wheel-1", "wheel-2"])


def test_a_damaged_file_is_not_passed_on(unpack):
    replace_unseen(unpack("1", data=b"right") / "data", b"right", b"wrong")
    two, three = (unpack(version, data=b"right") / "data" for version in "23")
    assert two.read_bytes() == b"right" and two.samefile(three)


def test_a_shared_file_goes_with_the_last_entry_that_has_it(unpack, store):
    one, _ = (unpack(version, data=b"same") for version in "12")
    store.remove("wheel-2")
    assert (one / "data").stat().st_nlink == 2
    # As if a run had been killed just before it kept this entry.
    (store.entries / "wheel-1").rename(store.entries / "wheel-1.partial")
    store.sweep()
    assert os.listdir(store.shared.folder) == store.names() == []


def test_scripts_are_made_for_the_prefix_and_paths_stay_inside(unpack):
    files = {
        "tiny-1.data/scripts/plain": "#!python\nprint()",
        "tiny-1.dist-info/entry_points.txt": "[console_scripts]\ntool = tiny.cli:App.main [extra]",
    }
    scripts = unpack("1", files=files).parents[1] / "root/bin"
    assert (scripts / "plain").read_text() == "#!/env/bin/python\nprint()"
    assert "from tiny.cli import App\n" in (scripts / "tool").read_text()
    assert all(os.access(script, os.X_OK) for script in scripts.iterdir())
    with pytest.raises(Broken, match="leaves its folder"):
        unpack("2", files={"../outside": ""})


def test_thousands_of_holds_take_no_open_files(store):
    other, limits = Store(store.root), resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as holds:
        holds.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, limits[1]))
        for number in range(1800):
            store.hold(f"wheel-{number}", holds)
        with ExitStack() as again:
            store.hold("wheel-7", again)
        assert [one.remove(name) for one in (store, other) for name in ("wheel-7", "free")] == [
            False,
            True,
        ] * 2
    assert other.remove("wheel-7")


OWN_LOADER = """
import importlib.machinery
class Loader(importlib.machinery.SourceFileLoader):
    def source_to_code(self, data, path):
        return compile(data.replace(b"plain", b"moved"), path, "exec")
Loader("kept", __path__[0] + "/kept.py").get_code("kept")
"""


def test_a_prefix_has_the_bytecode_that_it_would_have_alone(python_site, mirror):
    site, files = python_site, {"tiny/kept.py": "value = 'plain'", "tiny/extra.py": ""}
    sources = {"1": OWN_LOADER, "2": "from . import kept, extra", "3": "from . import kept", "4": OWN_LOADER}
    bytecode = {}
    for version, source in sources.items():
        mirror.add_wheel("tiny", version, source=source, files=files)
    for version in sources:
        site.write({"one": {"python": "3.12", "pypi": f"tiny=={version}"}}, true={"run": "true"})
        site.command("lock", "--engine=sandbox")
        (about,) = site.store.entries.glob(f"prefix-*/root/lib/python3.12/site-packages/tiny-{version}.*")
        bytecode[version] = {file.name.partition(".")[0]: file for file in about.parent.glob("tiny/*/*.pyc")}
        assert not (about.parents[3] / ".bytecode").exists()
    assert bytecode["3"].keys() == {"__init__", "kept"}
    assert bytecode["3"]["kept"].samefile(bytecode["2"]["kept"])
    assert [b"moved" in files["kept"].read_bytes() for files in bytecode.values()] == [
        True,
        False,
        False,
        True,
    ]
