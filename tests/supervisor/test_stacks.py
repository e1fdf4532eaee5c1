"""The stacks of deaths and of hangs."""

import pytest

from harness.spec.outcomes import Outcome
from harness.verdicts.outcomes import deciding_stack, outcome_of
from harness.verdicts.signatures import signature, telling_frames

PRELUDE = """\
import ctypes, faulthandler, mmap, os, signal, sys, threading, time
libc = ctypes.CDLL(None)
def crash():
    ctypes.string_at(8)
def handle(number, function):
    global handler
    handler = ctypes.CFUNCTYPE(None, ctypes.c_int)(function)
    libc.signal(number, handler)
"""
SURVIVED_FAULTS = """
page = mmap.mmap(-1, 4096)
address = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(page)))
handle(11, lambda _: libc.mprotect(address, 4096, 3))
for _ in range(3000):
    libc.mprotect(address, 4096, 0)
    ctypes.memset(address, 0, 1)
"""


def native(stack):
    return [frame.function for frame in stack.frames]


def python(stack):
    return [frame.function for frame in stack.python]


@pytest.mark.parametrize("version", ["3.6", "3.15"])
def test_stacks_are_those_of_the_faulting_thread_of_a_child(attempt, version):
    seen = attempt(
        PRELUDE + "os.wait() if os.fork() else threading.Thread(target=crash).start()", python=version
    )
    (death,) = seen.deaths
    stack = death.stack
    assert (death.address, death.at_stack_end, stack.first, stack.main_thread) == (8, False, False, False)
    assert stack.command == "python /case/program.py"
    assert python(stack)[:3] == ["string_at", "crash", "run"]
    assert (stack.python[1].file, stack.python[1].line) == ("/case/program.py", 4)
    assert any("string_at" in frame.function and "_ctypes" in frame.module for frame in stack.frames[:2])


@pytest.mark.parametrize(
    ("handler", "in_handler"),
    [
        ("faulthandler.enable()", False),
        ("handle(11, lambda n: libc.signal(n, 0))", False),
        ("handle(11, lambda n: (libc.signal(n, 0), signal.raise_signal(n)))", False),
        ("handle(11, lambda n: (libc.signal(n, 0), os.kill(os.getpid(), n), time.sleep(9)))", False),
        ("handle(11, lambda n: os.abort())", True),
        ("handle(11, lambda n: os._exit(0))", True),
        ("handle(11, lambda n: os.kill(os.getpid(), 9))", True),
    ],
    ids=["faulthandler", "returns", "raises", "kills the process", "aborts", "exits", "sends SIGKILL"],
)
def test_the_real_fault_is_kept_when_a_handler_passes_it_on(attempt, handler, in_handler):
    (death,) = attempt(f"{PRELUDE}{handler}\nthreading.Thread(target=crash).start()").deaths
    assert (death.signal, death.address, death.stack.main_thread) == ("SIGSEGV", 8, False)
    assert death.in_handler == in_handler
    assert native(death.stack)[1] == "string_at"
    assert "crash" in python(death.stack)


def test_survived_faults_are_neither_deaths_nor_blamed_for_a_later_one(attempt):
    (death,) = attempt(PRELUDE + SURVIVED_FAULTS + "libc.signal(11, 0); os.kill(os.getpid(), 11)").deaths
    assert death.address is None
    assert "os_kill" in native(death.stack)[:3]


def test_a_native_threads_crash_shows_where_the_main_thread_was(attempt):
    start = "libc.pthread_create(ctypes.byref(ctypes.c_long()), None, libc.strlen, 8); time.sleep(9)"
    (death,) = attempt(PRELUDE + start).deaths
    assert (death.stack.python, [frame.line for frame in death.main_python]) == ((), [9])


def test_a_call_through_a_bad_pointer_keeps_its_callers(attempt):
    (death,) = attempt(PRELUDE + "ctypes.CFUNCTYPE(None)(16)()").deaths
    assert death.stack.frames[0].module is None
    assert "PyCFuncPtr_call" in native(death.stack)


def test_an_impossible_address_is_not_taken_for_null(attempt):
    (death,) = attempt(PRELUDE + "ctypes.string_at(1 << 62)").deaths
    assert (death.signal, death.address) == ("SIGSEGV", None)


def test_a_division_is_not_taken_for_a_bad_call(attempt):
    (death,) = attempt(PRELUDE + "libc.div(1, 0)").deaths
    assert native(death.stack)[0] == "div"
    assert "ffi_call" in native(death.stack)[1]


def test_an_overflow_keeps_the_top_of_both_stacks(attempt):
    source = "sys.setrecursionlimit(10**8)\ndef down(_): list(map(down, [0]))\ndown(0)"
    (death,) = attempt(PRELUDE + source, python="3.6").deaths
    assert death.at_stack_end and len(death.stack.frames) == 64
    assert python(death.stack) == ["down"] * 64
    assert str(signature(Outcome.SEGFAULT, death.stack)) == "segfault in recursion of down()"


def test_an_uncaught_cpp_exception_is_demangled(attempt):
    (death,) = attempt(PRELUDE + "ctypes.CDLL('libstdc++.so.6')._ZSt19__throw_logic_errorPKc(b'no')").deaths
    assert "std::__throw_logic_error(char const*)" in native(death.stack)
    assert "ffi_call" in telling_frames(death.stack.frames)[0].function


def test_a_program_that_is_not_python_has_a_native_stack(attempt):
    (death,) = attempt("", command=["bash", "-c", "kill -SEGV $$"]).deaths
    assert "kill" in native(death.stack)[0]
    assert death.stack.python == ()


def test_the_death_of_the_python_reader_loses_nothing_else(attempt):
    (death,) = attempt(PRELUDE + "os.kill(os.getppid(), 9); crash()").deaths
    assert (death.signal, native(death.stack)[1], death.stack.python) == ("SIGSEGV", "string_at", ())


def test_signatures_hold_across_pythons_and_tell_crashes_apart(attempt):
    def signed(source, version):
        seen = attempt(PRELUDE + source, python=version)
        return str(signature(outcome_of(seen), deciding_stack(seen)))

    assert {signed("crash()", version) for version in ("3.6", "3.12", "3.15")} == {"segfault in string_at"}
    assert signed("ctypes.memset(8, 0, 1)", "3.12") == "segfault in memset, from program.py"


def test_a_blocked_hang_leads_with_the_deepest_process(attempt):
    source = """
def deadlock():
    lock = threading.Lock()
    lock.acquire()
    lock.acquire()
os.fork() or os.read(os.pipe()[0], 1)
os.fork() or deadlock()
os.wait()
"""
    hang = attempt(PRELUDE + source, timeout=0.5).hang
    assert hang.state == "blocked"
    assert [(python(stack)[0], stack.first) for stack in hang.stacks] == [
        ("deadlock", False),
        ("<module>", False),
        ("<module>", True),
    ]
    assert "PyThread_acquire_lock_timed" in native(hang.stacks[0])


def test_a_busy_hang_leads_with_the_busy_thread(attempt):
    source = """
def spin():
    while True: pass
os.fork() or time.sleep(600)
threading.Thread(target=spin).start()
"""
    hang = attempt(PRELUDE + source, timeout=0.4).hang
    assert (hang.state, python(hang.stacks[0])[0], hang.stacks[0].main_thread) == ("busy", "spin", False)


def test_a_stopped_process_hangs_with_a_stack(attempt):
    hang = attempt(PRELUDE + "os.kill(os.getpid(), signal.SIGSTOP)", timeout=0.3).hang
    assert (hang.state, python(hang.stacks[0])) == ("blocked", ["<module>"])
