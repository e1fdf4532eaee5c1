"""Runaways are stopped, and what our own limits cause is not blamed on the software."""

import pytest
from msgspec.structs import replace

from harness.spec.model import MIB, Limits
from harness.verdicts.outcomes import outcome_of

SMALL = Limits(memory=100 * MIB, processes=24, scratch=16 * MIB, shared_memory=16 * MIB, output=200)
PRELUDE = "import ctypes, mmap, os, subprocess, sys, tempfile, threading, time\nMIB = 1 << 20\n"
MAPPED_PAST_THE_END = """
file = tempfile.TemporaryFile(dir="/dev/shm")
file.truncate(64 * MIB)
mmap.mmap(file.fileno(), 0).write(b"x" * 32 * MIB)
"""
DEEP_IN_THE_STACK = """
nested = ()
for _ in range(400_000): nested = (nested,)
hash(nested)
"""
SPREAD_OUT = """
for folder in "/work", "/tmp", "/var/tmp", os.environ["HOME"]:
    open(folder + "/part", "wb").write(b"x" * 5 * MIB)
"""


@pytest.mark.parametrize("trace", [True, False])
def test_memory_of_children_adds_up(attempt, trace):
    source = "os.fork(); os.fork(); kept = b'x' * 40 * MIB; time.sleep(600)"
    seen = attempt(PRELUDE + source, limits=SMALL, trace=trace)
    assert (outcome_of(seen), seen.deaths) == ("oom", ())
    assert "100 MiB" in seen.oom


def test_endless_allocation_is_stopped(attempt):
    seen = attempt(PRELUDE + "kept = []\nwhile True: kept.append(b'x' * MIB)", limits=SMALL)
    assert outcome_of(seen) == "oom"


def test_shared_and_untouched_pages_are_not_counted_twice(attempt):
    source = "kept = b'x' * 60 * MIB; spare = mmap.mmap(-1, 900 * MIB); os.fork(); os.fork(); time.sleep(0.2)"
    assert outcome_of(attempt(PRELUDE + source, limits=SMALL)) == "pass"


def test_a_child_about_to_execute_does_not_double_its_parent(attempt):
    source = "kept = b'x' * 70 * MIB\nfor _ in range(400): subprocess.run('true')"
    assert outcome_of(attempt(PRELUDE + source, limits=SMALL)) == "pass"


@pytest.mark.parametrize(
    ("source", "limit"),
    [
        ("for _ in range(200): os.fork() or time.sleep(600)", "processes"),
        ("for _ in range(200): threading.Thread(target=time.sleep, args=[600]).start()", "processes"),
        ("with tempfile.TemporaryFile() as file:\n while True: file.write(b'x' * MIB)", "scratch"),
        (SPREAD_OUT, "scratch"),
        (MAPPED_PAST_THE_END, "shared_memory"),
    ],
    ids=["forks", "threads", "temporary file", "all folders together", "bus error"],
)
def test_other_limits_spoil_the_attempt(attempt, source, limit):
    seen = attempt(PRELUDE + source, limits=SMALL)
    assert f"`{limit}`" in seen.spoiled
    assert outcome_of(attempt("pass", limits=SMALL)) == "pass"


@pytest.mark.parametrize(
    ("ending", "outcome"), [("ctypes.string_at(0)", "segfault"), ("1 / 0", "error"), ("exit(1)", "broken")]
)
def test_what_was_observed_outranks_talk_of_a_full_disk(attempt, ending, outcome):
    seen = attempt(f"{PRELUDE}os.write(2, b'No space left on device\\n'); {ending}", limits=SMALL)
    assert outcome_of(seen) == outcome


def test_many_short_processes_are_within_the_limit(attempt):
    seen = attempt(PRELUDE + "for _ in range(60): os.fork() or os._exit(0); os.wait()", limits=SMALL)
    assert outcome_of(seen) == "pass"


def test_binary_output_is_escaped(attempt):
    seen = attempt(PRELUDE + r"os.write(1, b'\xff\0\xc3\xa9'); os.write(2, b'\x80')", limits=SMALL)
    assert (seen.stdout, seen.stderr) == ("\\xff\0é", "\\x80")


def test_long_output_keeps_its_head_and_tail(attempt):
    seen = attempt(PRELUDE + "sys.stdout.write('a' * 100 + 'b' * 5_000_000 + 'c' * 100)", limits=SMALL)
    assert seen.stdout == "a" * 100 + "\n[... 5000000 bytes cut ...]\n" + "c" * 100


def test_endless_output_is_a_hang(attempt):
    seen = attempt(PRELUDE + "while True: os.write(2, b'x' * MIB)", limits=SMALL, timeout=0.3)
    assert (outcome_of(seen), seen.hang.state) == ("hang", "busy")
    assert len(seen.stderr) < 300


def test_a_file_in_memory_counts(attempt):
    source = "file = ctypes.CDLL(None).memfd_create(b'x', 0)\nfor _ in range(500): os.write(file, b'x' * MIB)"
    assert outcome_of(attempt(PRELUDE + source + "\ntime.sleep(600)", limits=SMALL)) == "oom"


def test_memory_that_no_process_shows_meets_the_kernels_backstop(attempt, engine, request):
    about = request.getfixturevalue("docker_client").info() if engine == "docker" else {}
    if not about.get("MemoryLimit") or about.get("Rootless") or "name=rootless" in about["SecurityOptions"]:
        pytest.skip("this engine may have no cgroup")
    source = """
kept = []
for _ in range(100):
    file = ctypes.CDLL(None).memfd_create(b"x", 0)
    os.write(file, b"x" * 8 * MIB)
    kept.append(ctypes.CDLL(None).mmap(None, 4096, 1, 1, file, 0))
    os.close(file)
"""
    seen = attempt(PRELUDE + source, limits=SMALL)
    assert outcome_of(seen) == "oom"
    assert "oom_kill" in seen.oom


@pytest.mark.parametrize(
    ("source", "raised"),
    [
        ("kept = b'x' * 120 * MIB; time.sleep(0.2)", {"memory": 200 * MIB}),
        ("for _ in range(30): threading.Timer(0.2, int).start()", {"processes": 40}),
        ("open('data', 'wb').write(b'x' * 20 * MIB)", {"scratch": 32 * MIB}),
        ("open('/dev/shm/data', 'wb').write(b'x' * 20 * MIB)", {"shared_memory": 32 * MIB}),
        (DEEP_IN_THE_STACK, {"stack": 64 * MIB}),
    ],
    ids=lambda value: "".join(value) if isinstance(value, dict) else "",
)
def test_a_case_can_ask_for_more(attempt, source, raised):
    assert outcome_of(attempt(PRELUDE + source, limits=SMALL)) != "pass"
    assert outcome_of(attempt(PRELUDE + source, limits=replace(SMALL, **raised))) == "pass"
