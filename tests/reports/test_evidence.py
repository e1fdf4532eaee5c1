from markdown_it import MarkdownIt
from msgspec.structs import replace

from harness.reports.evidence import evidence_lines, evidence_markdown, most_telling, native_lines
from harness.verdicts.observations import Attempt, Death, Frame, PythonFrame, Stack
from tests.reports.samples import ATTEMPTS, cell, series

FILES = {"tests/test_a.py": b"import lib\ndef test_it():\n    lib.go(-1)\n"}
PYTHON = (
    PythonFrame("go", "/env/lib/python3.11/site-packages/lib/api.py", 40),
    PythonFrame("test_it", "/work/tests/test_a.py", 3),
    PythonFrame("pytest_pyfunc_call", "/env/lib/python3.11/site-packages/_pytest/python.py", 9),
)


def interpreter(*names):
    return [Frame(name, "python3.11", 1) for name in names]


def crashed(frames, **fields):
    stack = Stack(pid=2, command="python worker", frames=tuple(frames), python=PYTHON)
    death = Death(signal="SIGSEGV", stack=stack, address=0)
    return cell(
        "segfault",
        frames=stack.frames,
        attempts=(Attempt(seconds=1, traced=True, deaths=(death,), **fields),),
    )


def test_a_crash_shows_who_died_the_line_and_both_stacks():
    frames = [
        Frame("step(int*)", "lib.so", 16, "src/walk.c", 7),
        Frame(None, "lib.so", 255),
        *interpreter("_PyObject_MakeTpCall", "_PyEval_EvalFrameDefault", "Py_RunMain"),
    ]
    assert evidence_lines(crashed(frames), FILES) == [
        "In lib-1.0, a child process (python worker) died of SIGSEGV at address 0x0.",
        "The test that was running:",
        "    tests/test_a.py::test_it",
        "At line 3 of tests/test_a.py:",
        "    lib.go(-1)",
        "Python stack, innermost first:",
        "    go  lib/api.py:40",
        "    test_it  tests/test_a.py:3",
        "Native stack, innermost first:",
        "    #0  step  walk.c:7  lib.so",
        "    #1  lib.so+0xff",
    ]


def test_a_recursion_shows_through_the_interpreters_fatal_error():
    giving_up = interpreter(
        "fatal_error", "_Py_CheckRecursiveCall", "flush_std_files", "fatal_error", "PyObject_GetAttr"
    )
    frames = [
        Frame("abort", "libc.so.6", 1),
        *giving_up,
        *[Frame(None, "core.so", 1), Frame(None, "core.so", 2)] * 9,
    ]
    assert native_lines(frames) == [
        "#2  _Py_CheckRecursiveCall  python3.11",
        "#5  PyObject_GetAttr  python3.11",
        "#6  core.so+0x1  (9 times)",
        "#7  core.so+0x2  (9 times)",
    ]


def test_a_crash_of_the_interpreter_itself_shows_its_frames():
    frames = interpreter("tee_clear", "_Py_Dealloc", "tupledealloc", "_PyEval_EvalFrameDefault", "run_mod")
    assert native_lines(frames) == ["#0  tee_clear  python3.11", "#2  tupledealloc  python3.11"]


def test_an_error_shows_its_status_and_last_output():
    attempt = replace(ATTEMPTS["error"], exit_status=4, stderr="".join(f"line {n}\n" for n in range(99)))
    shown = evidence_lines(cell("error", attempts=(attempt,)), {})
    assert (shown[0], shown[-1]) == ("In lib-1.0, the reproducer ended with exit status 4.", "    line 98")
    assert len(shown) < 20


def test_only_failures_have_evidence_and_a_crash_comes_first():
    cells = series("segfault", "segfault", "error", "pass", "broken")
    assert [bool(evidence_lines(each, {})) for each in cells] == [True, True, True, False, False]
    assert (most_telling(cells), most_telling(cells[2:]), most_telling(cells[3:])) == (
        cells[1],
        cells[2],
        None,
    )


def test_output_cannot_leave_its_block_or_steer_a_terminal():
    failed = cell("error", attempts=(replace(ATTEMPTS["error"], stderr="```\n# <b>\n\x1b[2J\n::error::x"),))
    blocks = [token.type for token in MarkdownIt().parse(evidence_markdown(failed, {})) if token.nesting >= 0]
    assert blocks == ["paragraph_open", "inline", "paragraph_open", "inline", "fence"]
    assert not [
        line for line in evidence_lines(failed, {}) if "\x1b" in line or line.strip().startswith("::")
    ]
