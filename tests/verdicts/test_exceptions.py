import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.verdicts.exceptions import raised
from harness.verdicts.observations import Raised

NOISY_EXIT = """
import atexit
class Noisy:
    def __del__(self): {}["in del"]
kept = Noisy()
atexit.register(lambda: 1 / 0)
"""
IN_A_THREAD = """
import threading
def work():
    try: {}["first"]
    except KeyError: 1 / 0
threading.Timer(0.05, work).start()
"""
QUOTING = """
import traceback
try: 1 / 0
except Exception: quoted = traceback.format_exc()
"""


def stderr_of(source):
    return subprocess.run([sys.executable, "-c", source], capture_output=True, text=True).stderr


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("raise ValueError('bad: very')", Raised("ValueError", "bad: very")),
        ("raise KeyboardInterrupt", Raised("KeyboardInterrupt")),
        ("import struct; raise struct.error('x')", Raised("struct.error", "x")),
        ("def f():\n class E(Exception): pass\n raise E('x')\nf()", Raised("f.<locals>.E", "x")),
        ("raise OSError('one\\n\\nHint: two')", Raised("OSError", "one\n\nHint: two")),
        ("try: 1 / 0\nexcept Exception as e: raise TypeError('last') from e", Raised("TypeError", "last")),
        ("try: 1 / 0\nfinally: raise TypeError('last')", Raised("TypeError", "last")),
        (
            "try: 1 / 0\nexcept Exception as e: raise ExceptionGroup('all', [e, OSError()])",
            Raised("ExceptionGroup", "all (2 sub-exceptions)"),
        ),
        ("a b", Raised("SyntaxError", "invalid syntax")),
        ("import sys; sys.stderr.write('50%'); raise OSError('x')", Raised("OSError", "x")),
        (NOISY_EXIT + "raise OSError('real')", Raised("OSError", "real")),
        (IN_A_THREAD + "raise OSError('real')", Raised("OSError", "real")),
        (QUOTING + "import sys; sys.stderr.write(quoted); raise OSError('real')", Raised("OSError", "real")),
        (NOISY_EXIT + IN_A_THREAD + "raise SystemExit(1)", None),
        ("raise SystemExit('ValueError: only words')", None),
    ],
)
def test_real_tracebacks(source, expected):
    assert raised(stderr_of(source)) == expected


@pytest.mark.parametrize("introduction", ["Caught in a worker.\\nOriginal ", "A worker failed:\\n"])
def test_a_quoted_traceback_is_not_the_exception(introduction):
    assert raised(stderr_of(f"{QUOTING}raise RuntimeError('{introduction}' + quoted)")).type == "RuntimeError"


def test_a_traceback_whose_head_was_cut():
    text = stderr_of("def a(): b()\ndef b(): 1 / 0\na()")
    assert raised(f"log\n[... 9000 bytes cut ...]\n{text[45:]}").type == "ZeroDivisionError"


def test_colours_are_dropped():
    text = "Traceback (most recent call last):\n\x1b[1;35mOSError\x1b[0m: \x1b[35mx\x1b[0m\n"
    assert raised(text) == Raised("OSError", "x")


@pytest.mark.parametrize(
    "text",
    [
        "thread 'main' panicked at 'it's\nover', src/main.rs:2:5\nnote: run with `RUST_BACKTRACE=1`\n",
        "thread 'main' panicked at src/main.rs:2:5:\nit's\nover\nnote: run with `RUST_BACKTRACE=1`\n",
        "\nthread 'main' (7) panicked at src/main.rs:2:5:\nit's\nover\nstack backtrace:\n   0: main\n",
        "thread 'w' panicked at a.rs:1:1:\nfirst\n\nthread 'main' panicked at a.rs:2:5:\nit's\nover\n",
    ],
)
def test_rust_panics(text):
    assert raised(text) == Raised("panic", "it's\nover")


@settings(derandomize=True, max_examples=50)
@given(st.text())
def test_earlier_output_changes_nothing(noise):
    text = f'{noise}\n.\nTraceback (most recent call last):\n  File "a", line 1, in f\nOSError: x\n'
    assert raised(text) == Raised("OSError", "x")
