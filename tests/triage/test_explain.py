"""`explain` on real faults, which ctypes makes in a plain Python."""

import pytest
from msgspec.structs import replace

from harness.running.native_sources import best_match
from harness.running.runner import Conditions, Runner
from harness.spec.model import CASE_FOLDER, Case, Environment, Variant
from harness.triage import explaining
from harness.triage.causes import cause_in_checked_run
from harness.triage.explaining import explain
from harness.triage.explanation_text import explanation_lines
from harness.triage.source_lines import SourceLine, source_line
from harness.verdicts.memory_errors import FOUND
from harness.verdicts.observations import Attempt
from tests.commands import crashmatrix
from tests.reports.samples import ATTEMPTS, cell

SILENT_FAULT = """
import ctypes
libc = ctypes.CDLL(None)
libc.strdup.restype = ctypes.c_void_p
block = ctypes.c_void_p(libc.strdup(b"x" * 40))
libc.free(block)
ctypes.string_at(block.value + 20, 1)
"""
TWO_LOCKS = """
import threading
a, b, both = threading.Lock(), threading.Lock(), threading.Barrier(2)
def cross(first, second):
    with first:
        both.wait()
        second.acquire()
threading.Thread(target=cross, args=(a, b)).start()
cross(b, a)
"""
IDLE_POOL = """
import os, threading
threading.Thread(target=threading.Event().wait, daemon=True).start()
os.read(os.pipe()[0], 1)
"""
RECURSION = "import sys\nsys.setrecursionlimit(10**8)\ndef down(_): list(map(down, [0]))\ndown(0)"


def explained(source, budget=0):
    variant = Variant(name="default", command=("python", f"{CASE_FOLDER}/r.py"), timeout=1)
    case = Case(name="r", files={"r.py": source.encode()}, variants=(variant,))
    with Runner(Conditions(attempts=1)) as runner:
        return explain(runner, case, Environment(name="python-3.11", python="3.11"), budget=budget)


def test_memcheck_finds_a_use_after_free_that_does_not_crash(tmp_path):
    (tmp_path / "r.py").write_text(SILENT_FAULT)
    answer = crashmatrix("explain", "r.py", "--python", "3.11", "--json", status=0, cwd=tmp_path).json()
    cause = answer["cause"]
    assert (answer["cells"][0]["outcome"], cause["kind"], cause["doubt"]) == ("pass", "use-after-free", None)
    assert "20 bytes inside a block of size 41" in cause["summary"]
    assert [cause[stack][0]["function"] for stack in ("allocated", "freed")] == ["malloc", "free"]
    assert not [frame for frame in cause["frames"] if "EvalFrame" in (frame["function"] or "")]


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("import ctypes; ctypes.string_at(8)", "null-dereference"),
        # The kernel reports address 0 for a pointer that is not canonical.
        ("import ctypes; ctypes.string_at(0x4141414141414141)", "unknown"),
        ("import ctypes; ctypes.CDLL(None).div(1, 0)", "division"),
        ("import os; os.kill(os.getpid(), 8)", "unknown"),
        (RECURSION, "stack-overflow"),
        ("import time; time.sleep(99)", "unknown"),
        (IDLE_POOL, "unknown"),
    ],
)
def test_a_plain_run_names_only_what_it_shows(source, kind):
    assert explained(source).cause.kind == kind


def test_a_deadlock_says_who_waits_where():
    found = explained(TWO_LOCKS)
    lines = explanation_lines(found)
    assert lines[0].startswith("Probably deadlock")
    assert lines.count("    cross  r.py:7") == 2


def test_a_busy_loop_is_not_blamed_on_where_it_was_sampled():
    cause = explained("def spin():\n    while True: sorted([2, 1])\nspin()").cause
    assert (cause.kind, cause.frames, "spin()" in cause.summary) == ("unknown", (), True)


def test_a_checker_that_cannot_be_had_is_a_note(monkeypatch):
    monkeypatch.setattr(explaining, "checked_environment", lambda one: replace(one, conda=("valgrind>=99",)))
    found = explained("import ctypes; ctypes.string_at(-8, 1)", budget=200)
    assert found.cause.kind == "null-dereference"
    assert found.notes[0].startswith("Under memcheck, there was no result")


def test_a_step_past_the_budget_is_named_and_a_pass_is_no_answer():
    found = explained("")
    assert (found.is_answer, found.notes) == (
        False,
        ["The budget of 0 s ran out during the run under memcheck."],
    )


def reported(*errors):
    """A cell in which memcheck made these reports, each of a kind, a module and a place."""
    stderr = "".join(
        f"<error><unique>0</unique><kind>{kind}</kind><what>{kind}</what><stack><frame><obj>/{module}</obj></frame>"
        f"</stack><auxwhat>Address 0x99999 is {place}'d</auxwhat></error>\n"
        for kind, module, place in errors
    )
    return cell("error", attempts=(Attempt(seconds=1, traced=True, exit_status=FOUND, stderr=stderr),))


AFTER, FREED = "0 bytes after a block of size 8 alloc", "0 bytes inside a block of size 1,008 free"


@pytest.mark.parametrize(
    ("errors", "kind"),
    [
        ([("InvalidRead", "other.so", AFTER)], None),
        ([("InvalidRead", "liblib.so", "36 bytes inside a block of size 40 alloc")], None),
        ([("InvalidWrite", "other.so", AFTER)], "overflow"),
        ([("InvalidRead", "other.so", AFTER), ("InvalidRead", "liblib.so", FREED)], "use-after-free"),
        ([("InvalidFree", "other.so", FREED)], "double-free"),
        ([("InvalidFree", "other.so", "4" + FREED)], "invalid-free"),
        ([("InvalidRead", "liblib.so", FREED.replace("inside", "after"))], "unknown"),
    ],
)
def test_only_an_access_that_can_lead_to_the_crash_is_its_cause(errors, kind):
    cause = cause_in_checked_run(reported(*errors), cell("segfault"), "memcheck")
    assert (cause and cause.kind) == kind


def test_a_damaged_heap_is_blamed_on_a_write_and_not_on_an_earlier_read_or_masked_store():
    complaint = replace(ATTEMPTS["segfault"], stderr="free(): invalid next size (fast)")
    checked = reported(
        ("InvalidRead", "liblib.so", AFTER),
        ("InvalidWrite", "liblib.so", "36 bytes inside a block of size 40 alloc"),
        ("InvalidWrite", "other.so", AFTER),
    )
    cause = cause_in_checked_run(checked, cell("segfault", attempts=(complaint,)), "memcheck")
    assert cause.site.module == "other.so"


CYTHON = b"""static int f(void) {
  /* "lib/sum.pyx":12
 *     for i in range(n):
 *         total += values[i]             # <<<<<<<<<<<<<<
 *     return total
 */
  total += values[i];
}
static void helper(void) { crash(); }
"""


def test_a_line_that_cython_wrote_is_shown_as_the_line_that_it_came_from():
    context = {11: "    for i in range(n):", 12: "        total += values[i]", 13: "    return total"}
    assert source_line("sum.c", CYTHON, 7) == SourceLine("lib/sum.pyx", 12, context)
    assert (source_line("sum.c", CYTHON, 9).file, source_line("sum.c", CYTHON, 99)) == ("sum.c", None)


@pytest.mark.parametrize(
    ("recorded", "path"),
    [
        ("/project/src/io/util.c", "src/io/util.c"),
        ("../src/util.c", "src/util.c"),
        ("io/util.c", "src/io/util.c"),
        ("util.c", None),
        ("/usr/include/util.c", None),
    ],
)
def test_a_source_file_is_found_by_its_path_and_never_guessed(recorded, path):
    assert best_match(recorded, ["src/util.c", "src/io/util.c"]) == path
