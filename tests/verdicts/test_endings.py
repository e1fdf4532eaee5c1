import os
import subprocess
import sys

import pytest

from harness.verdicts.endings import failures_of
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
    assert [(f.function, f.line) for f in failure.traceback] == [
        ("inner", 4),
        ("test_raises", 5),
        ("<module>", 8),
    ]


@pytest.mark.parametrize("style", ["--tb=native", "--tb=short", "-q"])
def test_each_failed_test_has_its_own(tmp_path, style):
    failures = failures_of(attempt_of(tmp_path, FAILING, "-m", "pytest", style))
    assert [(one.test, str(one.exception), one.traceback[0].line) for one in failures] == [
        ("test_raises", "TypeError: no such keyword", 4),
        ("test_asserts", "AssertionError: assert 1 == 2", 7),
    ]
