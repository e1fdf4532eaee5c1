"""Whether a run without the crash reached it. The tracebacks are those of real runs of each program."""

import subprocess
import sys

import pytest
from msgspec.structs import replace

from harness.errors import Obstacle
from harness.verdicts.evidence import CrashSites, Reach
from harness.verdicts.observations import Attempt, PythonFrame
from harness.verdicts.rating import rated
from harness.verdicts.summaries import summarize
from tests.verdicts.samples import PASS, case, cell, crash, death, expecting

SCRIPT = """\
import lib
data = lib.load()
def work():
    lib.go(
        lib.prepare(data),
        size=3,
    )
work()
lib.check()
"""
THREADED = (
    "import lib, threading\ndef work():\n    lib.go(1, size=3)\nthreading.Thread(target=work).start()\n"
)
CAUGHT = "import lib\ntry:\n    lib.go(1, size=3)\nexcept Exception as error:\n    print(error)\n"
HEALTHY = "def load(): pass\ndef prepare(data): pass\ndef go(data, size): pass\ndef check(): pass\n"


def crashing_at(*places):
    frames = tuple(PythonFrame(function, "/case/r.py", line) for function, line in places)
    return replace(crash(), deaths=(replace(death(), stack=replace(death().stack, python=frames)),))


@pytest.fixture
def run(tmp_path):
    def attempt(script, change):
        (tmp_path / "r.py").write_text(script)
        (tmp_path / "lib.py").write_text(HEALTHY + change)
        done = subprocess.run([sys.executable, "-B", tmp_path / "r.py"], capture_output=True, text=True)
        stderr = done.stderr.replace(f"{tmp_path}/r.py", "/case/r.py")
        return Attempt(
            seconds=0.1, traced=True, exit_status=done.returncode, stdout=done.stdout, stderr=stderr
        )

    return attempt


@pytest.mark.parametrize(
    ("change", "reach"),
    [
        ("", Reach.REACHED),
        ("def go(data, size): raise ValueError('too large')", Reach.REACHED),
        ("def go(data, size): raise TypeError('data must be an array')", Reach.REACHED),
        ("del check", Reach.REACHED),
        ("def load(): raise ValueError", Reach.TOO_EARLY),
        ("def prepare(data): raise ValueError", Reach.TOO_EARLY),
        ("del go", Reach.LACKING),
        ("def go(data, size): raise PermissionError(13, 'denied')", Reach.LACKING),
        ("def go(data): pass", Reach.LACKING),
        ("def go(data, size, mode): pass", Reach.LACKING),
        ("def go(data, size): open('input.csv')", Reach.LACKING),
        ("def go(data, size): import absent", Reach.LACKING),
        ("def load(): raise SystemExit(3)", Reach.UNKNOWN),
    ],
)
@pytest.mark.parametrize("line", [4, 6])  # old Pythons name a statement's last line
def test_an_error_counts_only_from_the_crashing_call_on(run, change, reach, line):
    crashed = cell("1", [crashing_at(("work", line), ("<module>", 8))])
    sites = CrashSites([crashed], files={"r.py": SCRIPT.encode()})
    assert sites.reach_of(cell("2", [run(SCRIPT, change)])) is reach


@pytest.mark.parametrize(("script", "place"), [(THREADED, ("work", 3)), (CAUGHT, ("<module>", 3))])
def test_status_0_is_no_evidence_if_the_call_was_never_made(run, script, place):
    sites = CrashSites([cell("1", [crashing_at(place)])], files={"r.py": script.encode()})
    assert sites.reach_of(cell("2", [run(script, "del go")])) is Reach.LACKING
    assert sites.reach_of(cell("2", [run(script, "def go(data, size): raise ValueError")])) is Reach.REACHED


def test_no_error_rules_out_a_crash_at_exit(run):
    sites = CrashSites([cell("1", [crash()])])
    assert sites.reach_of(cell("2", [run(SCRIPT, "def check(): raise ValueError")])) is Reach.UNKNOWN


@pytest.mark.parametrize("expect", [(), (expecting("segfault", "==1"), expecting("error", "==2"))])
def test_the_table_calls_no_release_fixed_that_lacks_the_function(run, expect):
    attempts = [crashing_at(("work", 4), ("<module>", 8)), run(SCRIPT, "del go"), PASS]
    cells = rated([cell(str(n), [one] * 3) for n, one in enumerate(attempts, 1)], [case(*expect)])
    assert [one.obstacle for one in cells] == [None, Obstacle.NOT_REACHED, None]
    assert summarize(case(*expect), cells).spans[0].first_fixed.version == "3"


CHAINED = "class T:\n    def __init__(self): {}\n    def go(self): {}\n"
REFUSES = "def go(data, size): raise ValueError"


@pytest.mark.parametrize(
    ("script", "change", "reach"),
    [
        ("import lib\n\nlib.T().go()", CHAINED.format("raise ValueError", "pass"), Reach.TOO_EARLY),
        ("import lib\n\nlib.T().go()", CHAINED.format("pass", "raise ValueError"), Reach.REACHED),
        ("import lib\nfor n in range(5):\n    lib.go(n, 1)", REFUSES, Reach.IN_A_LOOP),
        ("import lib\nfor n in range(5):\n    lib.go(0, 1)", REFUSES, Reach.REACHED),
        ("import lib\n\nlib.go([n for n in range(3)], 1)", REFUSES, Reach.REACHED),
        ("import lib\n\nt = lib.T(); t.go()", CHAINED.format("raise ValueError", "pass"), Reach.TOO_EARLY),
        ("import lib\n\nlib.go(0, 1)", "def go(a, b): raise OSError('try pip install x')", Reach.LACKING),
    ],
)
def test_an_exception_at_the_line_may_still_come_before_the_call(run, script, change, reach):
    sites = CrashSites([cell("1", [crashing_at(("<module>", 3))])], files={"r.py": script.encode()})
    assert sites.reach_of(cell("2", [run(script, change)])) is reach


@pytest.mark.parametrize(
    ("handler", "hides"),
    [("Exception: pass", True), ("ValueError: pass", False), ("Exception as e: print(e)", False)],
)
def test_a_handler_that_leaves_no_trace_is_noticed(handler, hides):
    files = {"r.py": f"import lib\ntry:\n    lib.go()\nexcept {handler}".encode()}
    assert CrashSites([cell("1", [crashing_at(("<module>", 3))])], files=files).may_hide_exceptions() is hides
