import os
import subprocess
import sys

import pytest

from harness.verdicts.endings import crashed_test, failures_of, has_passed, no_test_ran, tracebacks_of
from harness.verdicts.observations import Attempt

FAILING = """
def inner():
    try: {}["first"]
    except KeyError: raise TypeError("no such keyword")
def test_raises(): inner()
def test_passes(): pass
def test_asserts(): assert 1 == 2
"""


def attempt_of(folder, source, *words):
    (folder / "test_it.py").write_text(source)
    variables = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    ended = subprocess.run(
        [sys.executable, *words], cwd=folder, capture_output=True, text=True, env=variables
    )
    status = ended.returncode if ended.returncode >= 0 else None
    return Attempt(seconds=1, traced=False, exit_status=status, stdout=ended.stdout, stderr=ended.stderr)


def test_a_script_has_the_traceback_of_its_last_exception(tmp_path):
    [failure] = failures_of(attempt_of(tmp_path, FAILING + "test_raises()", "test_it.py"))
    assert str(failure.exception) == "TypeError: no such keyword"
    assert [(f.function, f.line) for f in failure.frames] == [
        ("inner", 4),
        ("test_raises", 5),
        ("<module>", 8),
    ]


@pytest.mark.parametrize("style", ["--tb=native", "--tb=short", "-q"])
def test_each_failed_test_has_its_own(tmp_path, style):
    failures = failures_of(attempt_of(tmp_path, FAILING, "-m", "pytest", style))
    assert [(one.test, str(one.exception), one.frames[0].line) for one in failures] == [
        ("test_raises", "TypeError: no such keyword", 4),
        ("test_asserts", "AssertionError: assert 1 == 2", 7),
    ]


def test_a_thread_that_dies_is_an_aside_and_a_destructor_is_nothing(tmp_path):
    source = FAILING + "import threading\nclass A:\n def __del__(self): 1 / 0\nA()\n"
    source += "threading.Thread(target=inner).start()"
    attempt = attempt_of(tmp_path, source, "test_it.py")
    assert [(one.exception.type, one.is_aside) for one in tracebacks_of(attempt)] == [("TypeError", True)]
    assert failures_of(attempt) == []


@pytest.mark.parametrize(
    ("source", "option", "reason"),
    [
        ("x = 1", "-q", "found no test"),
        ("import pytest\ndef test_a(): pytest.skip()", "-v", "was skipped"),
        ("import absent", "--tb=native", "collect the tests: ModuleNotFoundError: No module named 'absent'"),
        ("def test_a(): pass", "test_it.py::test_b", "not found"),
        ("def test_a(): pass", "--no-such", "unrecognized arguments: --no-such"),
    ],
)
def test_runs_that_prove_nothing(tmp_path, source, option, reason):
    assert reason in no_test_ran(attempt_of(tmp_path, source, "-m", "pytest", option))


def test_a_conftest_that_does_not_import(tmp_path):
    (tmp_path / "conftest.py").write_text("import absent")
    assert "No module named 'absent'" in no_test_ran(attempt_of(tmp_path, FAILING, "-m", "pytest"))


def test_only_a_test_that_is_seen_to_pass_has_passed(tmp_path):
    attempt = attempt_of(
        tmp_path, FAILING + "def test_skips(): __import__('pytest').skip()", "-m", "pytest", "-v"
    )
    names = ("test_passes", "test_it.py::test_passes", "test_raises", "test_skips", "test_absent")
    assert [has_passed(attempt, name) for name in names] == [True, True, False, False, False]
    assert no_test_ran(attempt) is None
    plain = Attempt(seconds=1, traced=False, exit_status=0, stdout="3 rows in 0.1s")
    assert (has_passed(plain, "test_passes"), no_test_ran(plain)) == (None, None)


def test_the_test_that_crashed_is_named_with_its_parameters(tmp_path):
    source = """
import os, pytest
class TestIt:
    @pytest.mark.parametrize("text", ["a", "b [c] d", "e"])
    def test_text(self, text):
        if " " in text: os.abort()
"""
    attempt = attempt_of(tmp_path, source, "-m", "pytest", "-vv")
    assert crashed_test(attempt) == "test_it.py::TestIt::test_text[b [c] d]"
