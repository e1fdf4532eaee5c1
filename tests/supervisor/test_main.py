"""What an attempt starts with, and the conversation with the harness."""

import io
import json
import subprocess
import sys
import tarfile
from pathlib import Path

import msgspec
import pytest

from harness import supervisor
from harness.engines.session import pack_files
from harness.spec.model import Environment, Limits
from harness.verdicts.observations import Attempt
from harness.verdicts.outcomes import outcome_of

LITTER = """
import ctypes, mmap, os, time
for folder in "/work", "/tmp", "/var/tmp", "/dev/shm", "/build", "/case", os.environ["HOME"]:
    os.makedirs(folder + "/a/b")
    os.symlink("/env", folder + "/a/b/link")
    os.chmod(folder + "/a/b", 0)
    os.chmod(folder + "/a", 0)
for _ in range(1200):
    os.mkdir("deep")
    os.chdir("deep")
os.chmod("/work", 0)
libc = ctypes.CDLL(None)
assert min(libc.shmget(1, 4096, 0o1600), libc.semget(1, 1, 0o1600), libc.msgget(1, 0o1600)) >= 0
assert ctypes.CDLL("librt.so.1").mq_open(b"/queue", os.O_CREAT, 0o600, None) >= 0
"""
LOOK_AROUND = """
from pathlib import Path
for root in map(Path, ["/work", "/tmp", "/var/tmp", "/dev/shm", "/build", "/case", Path.home()]):
    for path in sorted([root, *root.rglob("*")]):
        print(path, oct(path.lstat().st_mode), path.is_file() and path.read_bytes())
print([path.read_text() for path in Path("/proc/sysvipc").iterdir()])
import ctypes, os, resource, socket
print(ctypes.CDLL("librt.so.1").mq_open(b"/queue", 0), os.listxattr("/tmp"))
print(os.nice(0), os.sched_getaffinity(0), resource.getrlimit(resource.RLIMIT_NOFILE))
print(len([name for name in os.listdir("/proc") if name.isdigit()]))
print(socket.socket().bind(("127.0.0.1", 29500)))
"""
CLOSED_CONNECTION = """
import socket
server = socket.socket()
server.bind(("127.0.0.1", 29500))
server.listen()
client = socket.create_connection(server.getsockname())
server.accept()[0].close()
"""
ATTRIBUTE = """
import contextlib, os
with contextlib.suppress(OSError):  # tmpfs has them since Linux 6.6
    os.setxattr("/tmp", "user.note", b"x")
"""
MESSES = {
    "litter": LITTER,
    "write through a mapping": "import mmap; f = open('/case/data', 'r+b'); mmap.mmap(f.fileno(), 0)[0] = 1",
    "daemon": "import os, time; os.fork() or (os.setsid(), time.sleep(600))",
    "closed connection": CLOSED_CONNECTION,
    "extended attribute": ATTRIBUTE,
    "priority of the supervisor": "import os; os.setpriority(os.PRIO_PROCESS, 1, 19)",
}
CONDITIONS = """
import json, os, resource
limits = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_STACK, resource.RLIMIT_CORE)]
assert resource.getrlimit(resource.RLIMIT_NOFILE)[1] <= 4096
print(json.dumps([
    os.getcwd(), os.readlink("/proc/self/fd/0"), os.listdir("/proc/self/fd"), os.getsid(0) == os.getpid(),
    os.umask(0), limits, open("/proc/self/oom_score_adj").read(),
]))
"""
# Installs a seccomp filter that every descendant inherits, the sandbox included.
WITHOUT_PTRACE = """
import ctypes, struct, sys
import msgspec
from harness.engines.session import pack_files
from harness.running.runner import Conditions, Runner
from harness.spec.model import Environment, Limits

rules = [(0x20, 0, 0, 0), (0x15, 0, 1, 101), (6, 0, 0, int(sys.argv[1])), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == 0
assert libc.prctl(22, 2, struct.pack("HP", len(rules), ctypes.addressof(code)), 0, 0) == 0
with Runner(Conditions(engine="sandbox")) as runner:
    root = runner.prepared(Environment(name="python-3.12", python="3.12")).root()
    seen = runner.sessions.use(root, Limits(), lambda session: [
        session.attempt(pack_files({}), ["sh", "-c", script], {}, 10)[0]
        for script in ("true", "kill -SEGV $$")
    ])
print(msgspec.json.encode(seen).decode())
"""


@pytest.fixture
def in_session(runner):
    root = runner.prepared(Environment(name="python-3.12", python="3.12")).root()
    return lambda work: runner.sessions.use(root, Limits(), work)


def test_an_attempt_starts_in_fixed_conditions(attempt):
    expected = ["/work", "/dev/null", ["0", "1", "2", "3"], True, 0o022, [Limits().stack, 1], "1000\n"]
    assert json.loads(attempt(CONDITIONS).stdout) == expected


def test_no_signal_is_blocked_or_ignored(attempt):
    seen = attempt("", command=["grep", "-E", "Sig(Blk|Ign)", "/proc/self/status"])
    assert seen.stdout.split() == ["SigBlk:", "0" * 16, "SigIgn:", "0" * 16]


def test_a_missing_command_is_no_evidence(attempt):
    assert attempt("", command=["nonesuch"]).spoiled == "cannot execute 'nonesuch': No such file or directory"


@pytest.mark.parametrize("mess", MESSES.values(), ids=MESSES)
def test_an_attempt_leaves_nothing_for_the_next(in_session, mess):
    files = pack_files({"data": b"original\n", "tool": b""}, executables={"tool"})

    def run(source):
        return in_session(lambda session: session.attempt(files, ["python", "-c", source], {}, 10)[0])

    before, messy, after = map(run, (LOOK_AROUND, mess, LOOK_AROUND))
    assert outcome_of(before) == "pass", before
    assert outcome_of(messy) == "pass", messy
    assert "/case/tool 0o100755" in before.stdout and "original" in before.stdout
    assert after.stdout == before.stdout


def test_the_working_folder_can_start_as_a_fresh_copy_of_the_case(in_session):
    files = pack_files({"data/x": b"first\n", "run": b"#!/bin/sh\ncat data/x; echo more >> data/x"}, {"run"})

    def run(session):
        copied = [session.attempt(files, ["./run"], {}, 10, copies_files=True)[0] for _ in range(2)]
        return [*copied, session.attempt(files, ["ls"], {}, 10)[0]]

    endings = [(seen.exit_status, seen.stdout) for seen in in_session(run)]
    assert endings == [(0, "first\n"), (0, "first\n"), (0, "")]


def test_a_build_is_collected_and_handed_back(in_session):
    def build_and_run(session):
        script = "mkdir /build/bin; echo 'echo built' > /build/bin/tool; chmod +x /build/bin/tool"
        _, built = session.attempt(pack_files({}), ["sh", "-c", script], {}, 10, collect=True)
        seen, _ = session.attempt(pack_files({}, built=built), ["sh", "-c", "/build/bin/tool"], {}, 10)
        return built, seen

    built, seen = in_session(build_and_run)
    with tarfile.open(fileobj=io.BytesIO(built)) as archive:
        assert archive.getnames() == ["bin", "bin/tool"]
    assert seen.stdout == "built\n"


def test_the_harness_hears_when_the_tree_sleeps_and_wakes(in_session):
    heard = []
    command = ["python", "-c", "import time\ntime.sleep(0.8)\nwhile time.process_time() < 0.2: pass"]
    in_session(lambda session: session.attempt(pack_files({}), command, {}, 10, on_idle=heard.append))
    assert heard == [True, False]


@pytest.mark.parametrize("action", [0x50001, 0x80000000], ids=["refused", "fatal"])
def test_forbidden_tracing_is_admitted(action):
    run = subprocess.run([sys.executable, "-c", WITHOUT_PTRACE, str(action)], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    quiet, crashed = msgspec.json.decode(run.stdout, type=list[Attempt])
    assert (quiet.traced, quiet.exit_status) == (False, 0)
    assert "crashes of child processes" in quiet.unseen and "ptrace is forbidden" in quiet.unseen
    assert (outcome_of(crashed), crashed.deaths[0].stack.frames) == ("segfault", ())


def test_only_pid_1_may_serve(in_session):
    sources = Path(supervisor.__file__).parent.glob("*.py")
    files = pack_files({f"supervisor/{source.name}": source.read_bytes() for source in sources})
    command = ["python", "-c", "from supervisor.main import serve; serve()"]
    seen, _ = in_session(lambda session: session.attempt(files, command, {"PYTHONPATH": "/case"}, 10))
    assert (seen.exit_status, seen.stdout) == (1, "")
    assert "only as PID 1" in seen.stderr
