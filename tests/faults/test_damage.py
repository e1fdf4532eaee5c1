"""Cached files that were overwritten, cut or deleted never become the package's fault."""

import os
import subprocess

from harness.spec.model import Environment
from tests.faults.sites import BOTH

CHECKS = {"run": ["python", "-c", "import direct; assert direct.value == 'right'"], "expect": "pass"}


def replace_unseen(file, old, new):
    """Changes a file but neither its size nor its time, as a failing disk does."""
    before = file.stat()
    file.write_bytes(file.read_bytes().replace(old, new))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_conda_packages(site):
    assert site.command("run", "--engine=sandbox").outcomes == BOTH
    # Through its hard links this reaches the conda entry and the unpacked package too, and hides the crash.
    for file in site.store.entries.glob("prefix-*/root/share/tiny"):
        file.write_text("2")
    assert site.command("run", "--engine=sandbox").outcomes == BOTH


def test_a_part_that_loses_a_file_during_a_run_is_not_linked_without_it(runners, mirror, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"{mirror.url}/simple")
    for name in ("first", "second"):
        mirror.add_wheel(name, "1.0", data=os.urandom(8))  # so that no other test has these wheels
    runner = runners("sandbox")

    def prepared(*names):
        return runner.prepared(Environment(name="one", python="3.12", pypi=names))

    (wheel,) = prepared("first").lock().pypi
    (runner.fetcher.store.entries / f"wheel-{wheel.sha256[:24]}/site/first/data").unlink()
    assert (prepared("first", "second").root().prefix / "lib/python3.12/site-packages/first/data").exists()


def test_wheels_prefixes_and_bytecode(python_site, mirror):
    site = python_site
    mirror.add_wheel("direct", "1.0", source="value = 'right'")
    site.write({"one": {"python": "3.12", "pypi": "direct"}}, checks=CHECKS)

    def cached(pattern):
        (name,) = (name for name in site.store.names() if name.startswith("prefix-"))
        return next((site.store.entries / name).glob(f"root/lib/python3.12/site-packages/direct/{pattern}"))

    def assert_passes():
        assert site.command("run", "--engine=sandbox").outcomes == {"one checks": "pass"}

    assert_passes()
    cached("__init__.py").write_text("while True: pass")
    assert_passes()
    os.truncate(cached("__pycache__/*.pyc"), 40)
    assert_passes()

    # Only the import check meets this one, since the prefix is gone.
    replace_unseen(cached("__init__.py"), b"value =", b"raise =")
    subprocess.run(["rm", "-r", cached("data").parents[5]], check=True)
    assert_passes()
