"""A run that is cut short loses nothing, leaves nothing, and can be finished."""

import os
import signal

import pytest

from tests.faults.servers import DaemonProxy
from tests.faults.sites import BOTH, CRASH, processes_with, wait_for


def start_and_get_stuck(site, engine, **variables):
    """Returns once one cell is finished and another is under way."""
    pause = f"600.{int.from_bytes(os.urandom(4))}"
    site.write({"bad": {"conda": "tiny==1"}}, crash=CRASH, slow={"run": ["sleep", pause], "timeout": 600})
    process = site.start("run", "--engine", engine, "--jobs=2", **variables)
    assert any("segfault, 1 of 1" in line for line in process.stderr)
    wait_for(lambda: processes_with(pause))
    return process, pause


def assert_resumes(site, engine):
    site.write(slow={"run": "true"})
    resumed = site.command("run", "--engine", engine, "--resume")
    assert resumed.outcomes == {"bad crash": "segfault", "bad slow": "pass"}
    assert "crash/default" not in resumed.said, "a finished cell was measured again"
    assert not (site.project / "results" / "journal.jsonl").exists()
    site.assert_tidy()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "SIGKILL"])
def test_a_signal_during_an_attempt(site, engine, number, request):
    process, pause = start_and_get_stuck(site, engine)
    os.killpg(process.pid, number)
    if number == signal.SIGINT:
        assert "--resume" in site.finish(process, 130).said
        assert not processes_with(pause)
    else:
        site.finish(process, -number)
    wait_for(lambda: not processes_with(pause))
    if engine == "docker":
        wait_for(lambda: not site.containers(request.getfixturevalue("docker_client")))
    assert_resumes(site, engine)


def test_a_daemon_that_stops(site, docker_client, tmp_path):
    if not (path := getattr(docker_client._custom_adapter, "socket_path", None)):
        pytest.skip("the daemon has no Unix socket")
    proxy = DaemonProxy(tmp_path / "socket", path)
    process, _ = start_and_get_stuck(site, "docker", DOCKER_HOST=proxy.url)
    proxy.close()
    said = site.finish(process, 3).said
    assert "daemon stopped answering" in said and "--resume" in said
    assert_resumes(site, "docker")
    assert not site.containers(docker_client)


def test_a_container_that_is_removed_is_no_crash(site, docker_client):
    process, pause = start_and_get_stuck(site, "docker")
    while process.poll() is None:
        for container in site.containers(docker_client):
            if processes_with(pause):
                docker_client.remove_container(container["Id"], force=True)
        wait_for(lambda: processes_with(pause) or process.poll() is not None)
    assert site.finish(process, 3).outcomes == {"bad crash": "segfault", "bad slow": "broken"}


def test_a_kill_during_a_download_leaves_no_half_made_environment(site, mirror):
    mirror.faults[mirror.add_conda("tiny", "1")] = ["stall"]
    process = site.start("run", "--engine=sandbox")
    mirror.stalled.wait()
    process.kill()
    site.finish(process, -signal.SIGKILL)
    assert list(site.store.entries.glob("*.partial"))
    assert site.command("run", "--engine=sandbox", "--resume").outcomes == BOTH
    site.assert_tidy()


def test_two_runs_share_a_cache(site, mirror, engine):
    runs = [site.start("run", "--engine", engine, "--out", out) for out in ("one", "two")]
    assert [site.finish(run).outcomes for run in runs] == [BOTH, BOTH]
    assert len([path for path in mirror.requests if path.endswith(".bz2")]) == 2
    site.assert_tidy()


def test_a_second_run_into_the_same_folder_is_refused(site):
    start_and_get_stuck(site, "sandbox")
    assert "Another run is writing" in site.command("run", "--engine=sandbox", status=2).said


def test_with_no_daemon_it_runs_in_the_sandbox_and_says_so(site, tmp_path):
    nowhere = f"unix://{tmp_path}/socket"
    run = site.command("run", DOCKER_HOST=nowhere)
    assert run.outcomes == BOTH and "no daemon answers. Using the sandbox engine" in run.said
    assert run.cells["bad crash"]["provenance"]["machine"]["engine"] == "sandbox"
    assert "no daemon answers" in site.command("run", "--engine=docker", DOCKER_HOST=nowhere, status=3).said
