"""Machines unlike the one that runs these tests."""

import gzip
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import docker
import pytest

from harness.engines import containers, images, sandbox
from harness.engines.bootstrap import supervisor_code
from harness.engines.choice import open_engine
from harness.engines.engine import Root, most_threads
from harness.engines.remedies import remedy
from harness.engines.session import Session
from harness.environments.fetcher import Fetcher
from harness.environments.tools import host_tool
from harness.errors import MachineFault
from harness.spec.model import Limits
from harness.supervisor import procfs
from tests.faults.sites import wait_for

WITH_A_HIDDEN_CACHE = """
from harness.engines.engine import Mount, Root
from harness.running.runner import Conditions, Runner
from harness.spec.model import Limits

with Runner(Conditions(engine="docker")) as runner:
    command = ["sh", "-c", "grep -c crashmatrix /etc/hosts; touch /opt/crashmatrix/x || kill -SEGV $$"]
    seen, _ = runner.sessions.use(Root("2.28"), Limits(), lambda one: one.attempt(b"", command, {}, 10))
    with runner.fetcher.store.scratch() as out:
        root = Root("2.28", mounts=(Mount("/opt/out", out, writable=True),))
        runner.engine.interact(root, Limits(), ["/bin/sh", "-c", "printf kept > /opt/out/file"], {}, {})
        print(int(seen.stdout) > 0, seen.deaths[0].stack.frames[0].function, (out / "file").read_text())
"""
APPARMOR = {"proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1\n"}


@pytest.fixture
def holds():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def refused_bubblewrap(monkeypatch, tmp_path, holds):
    """Makes our own fail, and gives a working one."""
    working = host_tool(Fetcher(), "bubblewrap", holds) / "bin/bwrap"
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/bwrap").write_text("#!/bin/sh\necho 'no uid map' >&2; exit 1")
    (tmp_path / "bin/bwrap").chmod(0o755)
    monkeypatch.setattr(sandbox, "host_tool", lambda *_: tmp_path)
    return working


def test_the_systems_bubblewrap_stands_in_for_ours(refused_bubblewrap, monkeypatch, holds):
    monkeypatch.setenv("PATH", str(refused_bubblewrap.parent))
    assert "the system's" in open_engine("sandbox", Fetcher(), holds).version


def test_without_any_engine_both_causes_and_a_remedy_are_given(
    refused_bubblewrap, monkeypatch, tmp_path, holds
):
    monkeypatch.setattr(sandbox.shutil, "which", lambda *_, **__: None)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/socket")
    with pytest.raises(MachineFault, match=r"no uid map\n.*no daemon answers") as raised:
        open_engine(None, Fetcher(), holds)
    assert raised.value.hint.startswith(remedy())


def test_a_daemon_that_answers_but_starts_nothing_is_not_chosen(docker_client, monkeypatch, holds):
    create = docker.APIClient.create_container

    def without_a_runtime(client, image, **settings):
        return create(client, image, **settings | {"entrypoint": ["/absent"]})

    monkeypatch.setattr(docker.APIClient, "create_container", without_a_runtime)
    assert open_engine(None, Fetcher(), holds, prefer="docker").name == "sandbox"


def test_privileges_stay_forbidden_where_docker_cannot_do_that(docker_client, monkeypatch, holds):
    create = docker.APIClient.create_container

    def as_under_snap(client, image, **settings):
        fails = "no-new-privileges" in settings["host_config"]["SecurityOpt"]
        return create(client, image, **settings | ({"entrypoint": ["/absent"]} if fails else {}))

    monkeypatch.setattr(docker.APIClient, "create_container", as_under_snap)
    session = Session(
        containers.working_docker(Fetcher(), holds), Root("2.28"), Limits(), supervisor_code(Fetcher())
    )
    holds.callback(session.close)
    seen, _ = session.attempt(b"", ["grep", "NoNewPrivs", "/proc/self/status"], {}, 10)
    assert seen.stdout.split() == ["NoNewPrivs:", "1"]


def test_a_docker_daemon_need_not_see_our_files(docker_client, tmp_path):
    private = ["unshare", "--user", "--map-current-user", "--keep-caps", "--mount"]
    if subprocess.run([*private, "mount", "--bind", tmp_path, tmp_path]).returncode:
        pytest.skip("no mount namespace can be made here")
    script = 'mount --bind "$1" "$2" && CRASHMATRIX_CACHE=$2 exec "$3" -c "$4"'
    arguments = [Fetcher().store.root, tmp_path, sys.executable, WITH_A_HIDDEN_CACHE]
    assert (
        subprocess.check_output([*private, "sh", "-c", script, "-", *arguments], text=True)
        == "True kill kept\n"
    )


def test_podmans_service_ends_with_the_command_that_started_it(tmp_path):
    (tmp_path / "podman").write_text('#!/bin/sh\necho $$ > "$0.pid"; touch "${4#unix://}"; exec sleep 600')
    (tmp_path / "podman").chmod(0o755)
    source = "import os, harness.engines.daemon as d; print(d._own_podman()[0]); os.kill(os.getpid(), 9)"
    variables = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    killed = subprocess.run([sys.executable, "-uc", source], env=variables, capture_output=True)
    socket, service = Path(killed.stdout.decode().strip()), (tmp_path / "podman.pid").read_text().strip()
    assert socket.name == "podman.sock"
    wait_for(lambda: not socket.parent.exists() and not procfs.read(f"/proc/{service}/cmdline"))


def test_a_compressed_layer_is_whole_and_has_no_empty_chunk():
    chunks = list(images._gzipped([b"a", b"", b"b" * 100_000]))
    assert all(chunks) and gzip.decompress(b"".join(chunks)) == b"a" + b"b" * 100_000


def test_the_processor_is_that_of_the_attempts(runner, attempt):
    flags = attempt("", command=["grep", "-m1", "^flags", "/proc/cpuinfo"]).stdout.partition(":")[2].split()
    assert "sse2" in flags and runner.engine.cpu_features - {"intel", "amd"} == set(flags)


def test_the_limit_on_threads_grows_with_the_cores_unless_it_was_lowered():
    assert [most_threads(Limits(), cores) for cores in (2, 16, 200)] == [1024, 1024, 12800]
    assert most_threads(Limits(processes=24), 200) == 24


@pytest.mark.parametrize(
    ("files", "ending"),
    [
        (APPARMOR, "sudo systemctl reload apparmor"),
        (APPARMOR | {"etc/apparmor.d/bwrap-userns-restrict": ""}, "sudo apt install bubblewrap"),
        ({"proc/sys/user/max_user_namespaces": "0\n"}, "sudo sysctl user.max_user_namespaces=15000"),
        (APPARMOR | {".dockerenv": ""}, "docker.sock`."),
        ({}, "sudo dnf install podman"),
    ],
    ids=["Ubuntu 24.04", "Ubuntu 25.04", "hardened", "in a container", "Rocky"],
)
def test_the_remedy_fits_the_system(tmp_path, monkeypatch, files, ending):
    monkeypatch.setattr("platform.freedesktop_os_release", lambda: {"ID": "rocky", "ID_LIKE": "rhel fedora"})
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert remedy(tmp_path).endswith(ending)
