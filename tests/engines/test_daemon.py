"""Which daemon is chosen, and what is said when there is none."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from harness.engines.containers import Docker
from harness.engines.daemon import connect
from harness.engines.engine import Root
from harness.environments.fetcher import Fetcher
from harness.errors import BadInput, MachineFault
from harness.spec.model import Limits


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"DOCKER_HOST": "unix://{folder}/socket"}, "no daemon answers"),
        ({"DOCKER_HOST": "ssh://elsewhere.invalid"}, "not supported"),
        ({"DOCKER_CONTEXT": "absent"}, "context does not exist"),
        ({"DOCKER_TLS_VERIFY": "1", "DOCKER_CERT_PATH": "{folder}"}, "certificate"),
    ],
)
def test_a_chosen_daemon_is_never_replaced_by_another(monkeypatch, tmp_path, variables, cause):
    monkeypatch.delenv("DOCKER_HOST", raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(folder=tmp_path))
    with pytest.raises(MachineFault, match=cause):
        connect()


def test_only_the_containers_of_dead_runs_are_swept(docker_client):
    with ExitStack() as alive, ExitStack() as dead:
        engines = [Docker(Fetcher(), holds) for holds in (alive, dead)]
        # As after a kill between creating a container and starting it.
        kept, swept = (engine._create(Root("2.28"), Limits(), ["true"], {}) for engine in engines)
        alive.callback(docker_client.remove_container, kept)
        dead.close()
        Docker(Fetcher(), alive)
        left = json.dumps(docker_client.containers(all=True))
        assert kept in left and swept not in left


@pytest.mark.parametrize(
    "name", ["http://127.0.0.1:1/a", "127.0.0.1:1/a:tag", "127.0.0.1:1/A", "127.0.0.1:1"]
)
def test_a_registry_that_is_no_repository_is_bad_input(docker_client, name):
    with ExitStack() as holds, pytest.raises(BadInput, match="HOST/NAME"):
        Docker(Fetcher(), holds).images.pull(name, "crashmatrix/a:0")


def test_a_shell_has_a_terminal_where_the_user_has_one(engine):
    source = f"""
from harness.engines.engine import Root
from harness.running.runner import Conditions, Runner
from harness.spec.model import Limits
with Runner(Conditions(engine="{engine}")) as runner:
    command = ["/bin/sh", "-c", "test -t 0 && echo ready && read status && exit $status"]
    status = runner.engine.interact(Root("2.28"), Limits(), command, {{}}, {{}})
raise SystemExit(status)
"""
    controller, terminal = os.openpty()
    with subprocess.Popen([sys.executable, "-c", source], stdin=terminal, stdout=subprocess.PIPE) as shell:
        assert shell.stdout.readline() == b"ready\r\n"
        os.write(controller, b"7\r")
        assert shell.wait(60) == 7


def test_a_shell_gives_its_output_and_status(runner, capfd):
    command = ["/bin/sh", "-c", "echo out $A; echo err >&2; test $$ != 1 && exit 7"]
    assert runner.engine.interact(Root("2.28"), Limits(), command, {"A": "1"}, {}) == 7
    assert capfd.readouterr() == ("out 1\n", "err\n")
