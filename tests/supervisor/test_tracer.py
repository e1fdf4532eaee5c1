"""Every way to end, each shown by a tiny real program."""

import pytest

from harness.verdicts.outcomes import outcome_of

PRELUDE = """\
import atexit, ctypes, mmap, os, signal, subprocess, sys, threading, time
def crash():
    ctypes.string_at(8)
def run_code(code):
    page = mmap.mmap(-1, 4096, prot=7)
    page.write(code)
    ctypes.CFUNCTYPE(None)(ctypes.addressof(ctypes.c_char.from_buffer(page)))()
"""
TRUNCATED_MAPPING = """
file = open("data", "w+b")
file.truncate(4096)
view = mmap.mmap(file.fileno(), 4096)
file.truncate(0)
view[0]
"""
TERMINATED_WORKERS = """
for ending in signal.SIGTERM, signal.SIGKILL:
    worker = subprocess.Popen(["sleep", "60"])
    worker.send_signal(ending)
    worker.wait()
"""
STOPPED_CHILD = """
child = os.fork()
if not child:
    os.kill(os.getpid(), signal.SIGSTOP)
    os._exit(7)
assert os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1])
time.sleep(0.05)
assert os.waitpid(child, os.WNOHANG) == (0, 0)
os.kill(child, signal.SIGCONT)
assert os.WEXITSTATUS(os.wait()[1]) == 7
"""

PROGRAMS = {
    "nothing": ("pass", "pass", []),
    "exception": ("1 / 0", "error", []),
    "exit 139": ("sys.exit(139)", "error", []),
    "talk of a crash": ("print('Segmentation fault (core dumped)', file=sys.stderr)", "pass", []),
    "segfault": ("crash()", "segfault", ["SIGSEGV"]),
    "bus": (TRUNCATED_MAPPING, "bus", ["SIGBUS"]),
    "illegal": (r"run_code(b'\x0f\x0b')", "illegal", ["SIGILL"]),
    "fpe": ("ctypes.CDLL(None).div(1, 0)", "fpe", ["SIGFPE"]),
    "abort": ("os.abort()", "abort", ["SIGABRT"]),
    "trap in a worker": (r"os.wait() if os.fork() else run_code(b'\xcc\xc3')", "trap", ["SIGTRAP"]),
    "skips itself": ("sys.exit(77)", "skipped", []),
    "self-sent segfault": ("os.kill(os.getpid(), signal.SIGSEGV)", "segfault", ["SIGSEGV"]),
    "self-sent kill": ("os.kill(os.getpid(), signal.SIGKILL)", "killed", ["SIGKILL"]),
    "whole group terminated": ("os.kill(0, signal.SIGTERM)", "killed", ["SIGTERM"]),
    "real-time signal": ("signal.raise_signal(signal.SIGRTMIN + 2)", "killed", ["SIGRTMIN+2"]),
    "in a thread": ("threading.Thread(target=crash).start()", "segfault", ["SIGSEGV"]),
    "in many threads": (
        "for _ in range(8): threading.Thread(target=ctypes.memset, args=(8, 0, 1)).start()",
        "segfault",
        ["SIGSEGV"],
    ),
    "in a grandchild": ("os.fork() or (os.fork() or crash()); os.wait()", "segfault", ["SIGSEGV"]),
    "in a child never waited for": ("os.fork() or crash(); time.sleep(0.1)", "segfault", ["SIGSEGV"]),
    "in a child of a careless parent": (
        "signal.signal(signal.SIGCHLD, signal.SIG_IGN); os.fork() or crash()",
        "segfault",
        ["SIGSEGV"],
    ),
    "after the parent": ("os.fork() or (time.sleep(0.2), crash())", "segfault", ["SIGSEGV"]),
    "at exit": ("atexit.register(crash)", "segfault", ["SIGSEGV"]),
    "after the interpreter": ("ctypes.CDLL(None).on_exit(8, 0)", "segfault", ["SIGSEGV"]),
    "handled": ("signal.signal(11, lambda *_: None); signal.raise_signal(11)", "pass", []),
    "ignored": ("signal.signal(6, signal.SIG_IGN); signal.raise_signal(6)", "pass", []),
    "workers terminated": (TERMINATED_WORKERS, "pass", ["SIGTERM", "SIGKILL"]),
    "child stopped and continued": (STOPPED_CHILD, "pass", []),
}


@pytest.mark.parametrize(("source", "outcome", "signals"), PROGRAMS.values(), ids=PROGRAMS)
def test_outcome(attempt, source, outcome, signals):
    seen = attempt(PRELUDE + source)
    assert (outcome_of(seen), [death.signal for death in seen.deaths]) == (outcome, signals), seen
    assert seen.traced and not seen.unseen and not seen.left_over


@pytest.mark.parametrize("trace", [True, False])
def test_processes_that_we_had_to_end_are_named(attempt, trace):
    seen = attempt(PRELUDE + "subprocess.Popen(['sleep', '600'], start_new_session=True)", trace=trace)
    assert (outcome_of(seen), seen.deaths, seen.left_over) == ("pass", (), ("sleep 600",))


def test_children_that_exit_with_an_error_are_named(attempt):
    children = "for status in 0, 3, 3: subprocess.run(['sh', '-c', f'exit {status}'])\n"
    seen = attempt(PRELUDE + children + "os.fork() or os._exit(1); os.wait(); sys.exit(2)")
    assert seen.failed_children == ("sh -c exit 3", "python /case/program.py")


def test_a_parent_sees_the_signal_that_killed_its_child(attempt):
    seen = attempt(PRELUDE + "os.fork() or threading.Thread(target=crash).run(); print(os.wait()[1] & 127)")
    assert (seen.stdout, seen.exit_status, seen.deaths[0].stack.first) == ("11\n", 0, False)


def test_a_crash_followed_by_a_hang_keeps_both(attempt):
    seen = attempt(PRELUDE + "os.fork() or crash(); time.sleep(600)", timeout=0.4)
    assert outcome_of(seen) == "segfault"
    assert seen.hang.stacks[0].first and seen.exit_status is None


def test_a_flood_of_deaths_hides_no_graver_one(attempt):
    seen = attempt(PRELUDE + "for _ in range(70): os.fork() or os.abort(); os.wait()\nos.fork() or crash()")
    assert len(seen.deaths) < 70
    assert (seen.deaths[-1].signal, seen.deaths[-1].stack.python[1].function) == ("SIGSEGV", "crash")


def test_untraced_attempts_see_the_first_process_and_orphans(attempt):
    source = "print(open('/proc/self/status').read(), flush=True); os.fork() or crash(); os.abort()"
    seen = attempt(PRELUDE + source, trace=False)
    assert "TracerPid:\t0\n" in seen.stdout
    assert {(death.signal, death.stack.first) for death in seen.deaths} == {
        ("SIGABRT", True),
        ("SIGSEGV", False),
    }
    assert not seen.traced and not seen.unseen
