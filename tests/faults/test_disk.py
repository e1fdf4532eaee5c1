"""A full disk, --max-disk, clean and doctor."""

import os
import re
import subprocess
import time
from contextlib import ExitStack

import pytest

from harness.environments.cache.sizes import entry_sizes
from harness.environments.cache.store import Store, disk_share
from tests.faults.sites import BOTH, with_tiny_project

MB = 1_000_000


@pytest.fixture
def small_disk(site):
    """A tmpfs in a mount namespace of its own. Gives the prefix that runs a command there, and its folder."""
    folder = site.folder / "small"
    folder.mkdir()
    script = 'mount -t tmpfs -o size=250m tmpfs "$0" && echo ready && exec cat'
    pipe = subprocess.PIPE
    with subprocess.Popen(["unshare", "-Urm", "sh", "-c", script, folder], stdin=pipe, stdout=pipe) as keeper:
        if not keeper.stdout.readline():
            pytest.skip("this user may not make a mount namespace")
        yield (
            [
                "nsenter",
                f"--target={keeper.pid}",
                "-U",
                "-m",
                "--preserve-credentials",
                "env",
                "-C",
                site.project,
            ],
            folder,
        )


def fill(under, file, leaving):
    subprocess.run([*under, "sh", "-c", 'cat /dev/zero > "$0"; truncate -s -$1 "$0"', file, str(leaving)])


def test_a_full_disk_under_the_cache_is_never_the_environments_fault(site, mirror, small_disk):
    under, folder = small_disk
    mirror.add_conda("tiny", "2", bytes(5 * MB))
    subprocess.run([*under, "cp", "-r", site.cache, folder / "cache"], check=True)
    site.variables["CRASHMATRIX_CACHE"] = folder / "cache"
    for leaving in (2 * MB, 0):
        fill(under, folder / "filler", leaving)
        assert "disk is full" in site.command("run", "--engine=sandbox", under=under, status=3).said
    subprocess.run([*under, "rm", folder / "filler"], check=True)
    assert site.command("run", "--engine=sandbox", "--resume", under=under).outcomes == BOTH
    fill(under, folder / "filler", 0)
    assert "0 MB  in all" in site.command("clean", "--all", under=under).said


def test_a_full_disk_under_the_results_keeps_the_earlier_ones(site, small_disk):
    under, folder = small_disk
    run, read = (
        ("run", "--engine=sandbox", "--out", folder / "out"),
        [*under, "cat", folder / "out/results.json"],
    )
    site.command(*run, "--env=good", under=under)
    earlier = subprocess.check_output(read)
    fill(under, folder / "filler", 0)
    assert "disk is full" in site.command(*run, under=under, status=3).said
    assert subprocess.check_output(read) == earlier
    subprocess.run([*under, "rm", folder / "filler"], check=True)
    assert site.command(*run, "--resume", under=under).outcomes == BOTH


@pytest.mark.parametrize("locked", [False, True], ids=["first use", "locked"])
def test_max_disk_holds_at_every_moment(sites, mirror, locked):
    site = with_tiny_project(sites(how="--reflink=auto"), mirror)
    for version in range(2, 8):
        mirror.add_conda("tiny", str(version), bytes([version]) * 10 * MB)
    site.write({f"v{version}": {"conda": f"tiny=={version}"} for version in range(2, 8)})
    seeded, budget = site.store.names(), disk_share(site.cache) + 25 * MB
    if locked:
        site.command("lock", "--engine=sandbox")
        for name in set(site.store.names()) - set(seeded):
            site.store.remove(name)
    process, peak = site.start("run", "--engine=sandbox", f"--max-disk={budget}B"), 0
    fixed = sum(disk_share(site.store.entries / name) for name in seeded)
    while process.poll() is None:
        changing = [entry for entry in site.store.entries.iterdir() if entry.name not in seeded]
        usage = subprocess.run(["du", "-scB1", site.store.records, *changing], capture_output=True).stdout
        peak = max(peak, fixed + int(usage.split()[-2]))
        time.sleep(0.02)
    assert list(site.finish(process).outcomes.values()) == ["pass"] * 6
    assert fixed + 10 * MB < peak <= budget


def test_sizes_follow_links_removals_and_workspaces(tmp_path):
    store = Store(tmp_path)

    def megabytes():
        return {name: round(size / MB) for name, size in entry_sizes(store).items()}

    def write_4_mb(folder):
        (folder / "file").write_bytes(os.urandom(4 * MB))

    assert megabytes() == {}
    with ExitStack() as holds:
        wheel = store.get("wheel", write_4_mb, holds)
        assert megabytes() == {"wheel": 4}
        store.get("prefix", lambda folder: (folder / "file").hardlink_to(wheel / "file"), holds)
        (inner := store.workspace("tool", holds) / "inner").mkdir()
        assert megabytes() == {"wheel": 2, "prefix": 2, "tool": 0}
        (inner / "file").write_bytes(os.urandom(MB))
    store.remove("wheel")
    assert megabytes() == {"prefix": 4, "tool": 1}


def test_an_environment_that_cannot_fit_says_so(sites, mirror):
    site = with_tiny_project(sites(how="--reflink=auto"), mirror)
    limit = f"--max-disk={disk_share(site.cache) + 10 * MB}B"
    mirror.add_conda("tiny", "2", bytes(20 * MB))
    run = site.command("run", "--engine=sandbox", limit, status=3)
    assert run.outcomes == {"bad crash": "segfault", "good crash": "unavailable"}
    assert "--max-disk" in run.cells["good crash"]["reason"]


def test_clean_takes_only_what_is_its_own(sites, mirror, docker_client):
    first, second = (with_tiny_project(sites(), mirror) for _ in range(2))
    mirror.add_conda("tiny", "2", os.urandom(16))  # so that no other cache has this image
    (first.cache / "notes.txt").write_text("mine")
    tag = first.command("run", "--engine=docker", "--env=good").cells["good crash"]["provenance"]["image"]
    built = docker_client.inspect_image(tag)["Id"]
    second.command("run", "--engine=docker", "--env=good")
    assert docker_client.inspect_image(tag)["Id"] == built, "the second cache built its own"

    [counted] = re.findall(rf"(\d+) MB  image {tag}", first.command("clean").said)
    assert int(counted) * 1e6 > 1.05 * docker_client.inspect_image(tag)["Size"], "files fill whole blocks"
    assert "0 MB  in all" in first.command("clean", "--all").said
    assert (first.store.names(), (first.cache / "notes.txt").read_text()) == ([], "mine")
    assert docker_client.inspect_image(tag)["Id"] == built, "the second cache still uses it"
    second.command("clean", "--all")
    assert built not in [image["Id"] for image in docker_client.images()]


def test_doctor_says_why_an_engine_does_not_work(site, tmp_path):
    said = site.command("doctor", DOCKER_HOST=f"unix://{tmp_path}/socket").said
    assert "docker: does not work. Docker cannot be used: no daemon answers." in said
    assert "sandbox: works" in said and "took its stack" in said


def test_with_no_engine_nothing_runs(site, small_disk, tmp_path):
    # In the namespace of the small disk, and only there, bubblewrap can make no namespace of its own.
    under = small_disk[0]
    subprocess.run([*under, "sh", "-c", "echo 0 > /proc/sys/user/max_user_namespaces"], check=True)
    said = site.command("run", under=under, DOCKER_HOST=f"unix://{tmp_path}/socket", status=3).said
    assert "no daemon answers" in said and "bubblewrap cannot isolate" in said


def test_a_cache_that_cannot_be_written_is_named(site):
    (site.folder / "file").touch()
    said = site.command("run", CRASHMATRIX_CACHE=site.folder / "file" / "cache", status=2).said
    assert "Cannot write to the cache" in said and "CRASHMATRIX_CACHE" in said
