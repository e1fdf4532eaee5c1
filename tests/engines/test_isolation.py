"""What a case can see and change, asked from inside it."""

import json
import os
import socket
import subprocess
import sys

import msgspec
import pytest

from harness.engines.engine import VARIABLES, Mount, Root
from harness.spec.model import Limits
from harness.verdicts.observations import Attempt
from harness.verdicts.outcomes import outcome_of

WRITABLE_PLACES = """
import json, os
places = {line.split()[1] for line in open("/proc/mounts")} | {"/", "/env", "/env/bin", "/opt/crashmatrix"}
found = []
for place in places:
    try:
        open(place + "/probe", "x")
        found.append(place)
    except OSError:
        pass
print(json.dumps(sorted(found)))
"""
WRITES_TOO_MUCH = f"open('x', 'w').write('x' * {8 << 20})"
UNCHECKED_ALLOCATION = "ctypes.memset(ctypes.CDLL(None).calloc(1 << 20, 1 << 17), 0, 1)"
UNCHECKED_OPEN = "min(ctypes.CDLL(None).dup(0) for _ in range(2000)) > 0 or os.abort()"
UNDER_ULIMIT = """
import resource, sys
import msgspec
from harness.running.runner import Conditions, Runner
from harness.spec.model import Environment, Limits

with Runner(Conditions(engine="sandbox")) as runner:
    root = runner.prepared(Environment(name="python-3.12", python="3.12")).root()
    resource.setrlimit(getattr(resource, sys.argv[1]), (int(sys.argv[2]) // 4, int(sys.argv[2])))
    seen = runner.sessions.use(root, Limits(), lambda session: [
        session.attempt(b"", ["python", "-c", "import ctypes, os; " + source], {}, 10)[0]
        for source in sys.argv[3:]
    ])
print(msgspec.json.encode(seen).decode())
"""


def test_it_is_not_root_and_cannot_become_so(attempt):
    lines = attempt("", command=["cat", "/proc/self/status"]).stdout.splitlines()
    status = {name: value.split() for name, _, value in (line.partition(":") for line in lines)}
    assert status["Uid"] == status["Gid"] == ["1000"] * 4
    assert {status[f"Cap{kind}"][0] for kind in ("Inh", "Prm", "Eff", "Amb")} == {"0" * 16}
    assert status["NoNewPrivs"] == ["1"]


def test_only_its_own_scratch_space_is_writable(attempt):
    scratch = ["/build", "/case", "/dev/mqueue", "/dev/shm", "/home/user", "/tmp", "/var/tmp", "/work"]
    assert json.loads(attempt(WRITABLE_PLACES).stdout) == scratch


def test_it_has_only_the_variables_that_it_asked_for(attempt, monkeypatch):
    monkeypatch.setenv("ONLY_ON_THE_HOST", "1")
    # Limits of its own give it a new container, started after the variable was set.
    seen = attempt("", command=["env"], variables={"ASKED": "é ü"}, limits=Limits(output=8000))
    assert dict(line.split("=", 1) for line in seen.stdout.splitlines()) == VARIABLES | {"ASKED": "é ü"}


def test_it_sees_none_of_the_hosts_files(attempt, runner, tmp_path):
    paths = [str(path) for path in (tmp_path, runner.fetcher.store.root, __file__, "/etc/os-release")]
    assert attempt(f"import os; print(list(filter(os.path.exists, {paths})))").stdout == "[]\n"
    text = attempt("", command=["cat", "/etc/resolv.conf", "/etc/hosts"]).stdout
    assert text == "127.0.0.1 localhost crashmatrix\n::1 localhost\n"


def test_it_has_a_loopback_of_its_own_and_no_other_network(attempt):
    with socket.create_server(("127.0.0.1", 0)) as server:
        source = f"""
import socket
print(socket.socket().connect_ex({server.getsockname()}) != 0, len(open("/proc/net/route").readlines()) <= 1)
own = socket.create_server((socket.gethostname(), 0))
socket.create_connection(("localhost", own.getsockname()[1]))
"""
        seen = attempt(source)
    assert (seen.stdout, outcome_of(seen)) == ("True True\n", "pass"), seen


def test_a_case_can_ask_for_the_network(attempt, engine):
    seen = attempt("import os; print(os.readlink('/proc/self/ns/net'))", limits=Limits(network=True))
    if engine == "sandbox":
        assert seen.stdout.strip() == os.readlink("/proc/self/ns/net")
    else:
        routes = attempt("", command=["cat", "/proc/net/route"], limits=Limits(network=True)).stdout
        assert len(routes.splitlines()) > 1


def test_a_crash_dumps_no_core(attempt):
    source = """
import os, resource, sys
print(resource.getrlimit(resource.RLIMIT_CORE), int(open("/proc/self/coredump_filter").read(), 16))
sys.stdout.flush()
if not (child := os.fork()):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 1))
    os.abort()
os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
print(resource.prlimit(child, resource.RLIMIT_CORE), os.WCOREDUMP(os.wait()[1]), os.listdir())
"""
    # At any limit but 1, the kernel would start the machine's core handler and wait for it.
    assert attempt(source).stdout == "(1, 1) 0\n(1, 1) False []\n"


@pytest.mark.parametrize(
    ("kind", "ceiling", "option", "outcomes"),
    [
        (
            "FSIZE",
            4 << 20,
            "-f",
            {f"open('x', 'w').write('x' * {2 << 20})": "pass", WRITES_TOO_MUCH: "broken"},
        ),
        ("AS", 64 << 30, "-v", {"pass": "pass", UNCHECKED_ALLOCATION: "broken"}),
        ("NOFILE", 1024, "-n", {"os.abort()": "abort", UNCHECKED_OPEN: "broken"}),
    ],
    ids=["file size", "address space", "open files"],
)
def test_the_callers_ulimit_makes_no_verdict(kind, ceiling, option, outcomes):
    command = [sys.executable, "-c", UNDER_ULIMIT, f"RLIMIT_{kind}", str(ceiling), *outcomes]
    seen = msgspec.json.decode(subprocess.check_output(command), type=list[Attempt])
    assert [*map(outcome_of, seen)] == [*outcomes.values()]
    assert f"`ulimit -H {option}`" in seen[-1].spoiled


@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM", "SIGSTOP"])
def test_a_signal_to_the_supervisor_changes_nothing(attempt, name):
    seen = attempt(f"import os, signal; os.kill(1, signal.{name}); os.abort()")
    assert outcome_of(seen) == "abort"


def test_only_a_mount_that_is_meant_to_be_writable_is(runner):
    with runner.fetcher.store.scratch() as folder:
        folder.chmod(0o777)
        mounts = (Mount("/opt/read", folder), Mount("/opt/write", folder, writable=True))
        root = Root("2.28", mounts=mounts)
        command = ["sh", "-c", "touch /opt/read/a /opt/write/b /opt/c; ls /opt/read"]
        seen, _ = runner.sessions.use(root, Limits(), lambda session: session.attempt(b"", command, {}, 10))
        runner.sessions.release(root)
    assert (seen.stdout, seen.stderr.count("Read-only")) == ("b\n", 2)
