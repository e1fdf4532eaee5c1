"""Reads how an attempt ended from its output: what it raised, and what became of its tests."""

import re

from harness.spec.model import CASE_FOLDER, WORKING_FOLDER
from harness.verdicts.exceptions import Traceback, plain, tracebacks_in
from harness.verdicts.observations import Attempt, PythonFrame, Raised

# pytest's last line: "=== 1 failed, 2 passed in 0.12s ===", which has no bars under -q.
_COUNT = r"\d+ (?:(?:subtests )?x?(?:passed|failed)|skipped|deselected|rerun|errors?|(?:pytest-)?warnings?)"
_SUMMARY = re.compile(rf"^=* ?(no tests ran|{_COUNT}(?:, {_COUNT})*) in [\d.]+ ?s.*$", re.MULTILINE)
_UNITTEST_SUMMARY = re.compile(
    r"^Ran (\d+) tests? in .*\n\n(?:OK|NO TESTS RAN)(?: \(skipped=(\d+))?", re.MULTILINE
)
# What pytest says, with exit status 4, when it cannot start.
_REFUSAL = re.compile(
    r"^(?:ImportError while loading conftest .*|.*: error: .*|ERROR: (?!usage).*)", re.MULTILINE
)

# With -v, each test's line is begun before it runs, and gets its status afterwards.
_NODE_ID = r"[^\s\[][^\n:]{0,300}\.py::[^\s\[]+(?:\[(?:[^\[\]\n]|\[[^\[\]\n]*\])*\]|\[.{0,2000}?\])?(?=\s|$)"
_STATUS = r"\b(PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS)\b"
_STARTED = re.compile(rf"^({_NODE_ID})", re.MULTILINE)
_FINISHED_IN_WORKER = re.compile(rf"^\[gw\d+\].{{0,9}} {_STATUS} ({_NODE_ID})", re.MULTILINE)
_WORKER_DIED = re.compile(r"crashed while running '(.+)'$", re.MULTILINE)
_REPORT_START = re.compile(
    r"^=+ (?:ERRORS|FAILURES|warnings summary|short test summary info) =", re.MULTILINE
)

_SECTION = re.compile(r"^_+ (?!_ )(.+?) _+$", re.MULTILINE)
_SECTION_END = re.compile(r"^(?:-+ Captured |=+ .* =+$|!!!+ )", re.MULTILINE)
# pytest's own styles of traceback.
_PLACE = re.compile(r"^(\S+\.pyx?):(\d{1,9}):(?: in (\S+)| [\w.]*)?$", re.MULTILINE)
_MARKED = re.compile(r"^E +(?:(?P<type>[\w.]+)(?:: |$)|(?=assert ))(?P<message>.*)", re.MULTILINE)
_CHAIN = re.compile(r"^(?:During handling of the above|The above exception was) .*", re.MULTILINE)


def tracebacks_of(attempt: Attempt) -> list[Traceback]:
    """Those of failed tests, then of threads and child processes, then the one that ended the program."""
    output, errors = plain(attempt.stdout), plain(attempt.stderr)
    parts = _SECTION.split(output)[1:] if _SUMMARY.search(output) else []
    found = [
        traceback._replace(is_aside=True, test=re.sub(r"^ERROR (?:at \w+ of|collecting) ", "", title))
        for title, section in zip(parts[::2], parts[1::2], strict=True)
        for traceback in _pytest_traceback(section)
    ]
    return found + (_pytest_traceback(errors) if _refusal(attempt) else tracebacks_in(errors))


def failures_of(attempt: Attempt) -> list[Traceback]:
    """What made the exit status non-zero: each failed test's exception, or the one that ended the program."""
    return [one for one in tracebacks_of(attempt) if one.test or not one.is_aside]


def no_test_ran(attempt: Attempt) -> str | None:
    """Why a run of tests proves nothing. None if some test ran, or if this was no run of tests."""
    output = plain(attempt.stdout).rstrip()
    summaries = _SUMMARY.findall(output) if _SUMMARY.match(output.rpartition("\n")[2]) else []
    refusal = _refusal(attempt)
    if refusal or (summaries and re.search(r"^_+ ERROR collecting ", output, re.MULTILINE)):
        causes = [str(one.exception).partition("\n")[0] for one in failures_of(attempt)]
        return f"pytest could not collect the tests: {next(iter(causes), refusal or 'see its output')}"
    if summaries and not re.search("passed|failed|error", " ".join(summaries)):
        return "Every test was skipped." if "skipped" in summaries[-1] else "pytest found no test to run."
    unittest = _UNITTEST_SUMMARY.search(plain(attempt.stderr))
    if unittest and int(unittest[1]) <= int(unittest[2] or 0):
        return "Every test was skipped." if unittest[2] else "unittest found no test to run."
    return None


def has_passed(attempt: Attempt, test: str) -> bool | None:
    """Whether the test with this node id or function name is seen to pass. None if pytest did not run."""
    output = plain(attempt.stdout)
    if not (summaries := _SUMMARY.findall(output)):
        return None
    listed = _statuses(output)
    own = [status for node, status in listed.items() if test in (node, _function_of(node))]
    if own or (listed and " bytes cut ...]" not in output):
        return bool(own) and all(status in ("PASSED", "XPASS") for status in own)
    return set(re.findall("[a-z]+", summaries[-1])) - {"warning", "warnings"} == {"passed"}


def crashed_test(attempt: Attempt) -> str | None:
    """The node id of the test that was running when the attempt crashed or hung."""
    output = plain(attempt.stdout)
    stacks = [death.stack for death in attempt.deaths] + list(attempt.hang.stacks if attempt.hang else ())
    if died := _WORKER_DIED.search(output):
        return died[1]
    listed = _statuses(output)
    if listed and not _SUMMARY.search(output) and (not stacks or any(stack.first for stack in stacks)):
        return list(listed)[-1]
    # Without -v, or where only a child died, the stack or the failure of one test may still tell.
    failed = [node for node, status in listed.items() if status == "FAILED"]
    for frames in (stack.python for stack in stacks):
        tests = [
            one for one in frames if one.function.startswith("test") and "/site-packages/" not in one.file
        ]
        if tests and any("/_pytest/" in frame.file for frame in frames):
            file = tests[-1].file.removeprefix(f"{WORKING_FOLDER}/").removeprefix(f"{CASE_FOLDER}/")
            failed = [node for node in failed if _function_of(node) == tests[-1].function]
            return failed[0] if len(failed) == 1 else f"{file}::{tests[-1].function}"
    return failed[0] if len(failed) == 1 and any(not stack.first for stack in stacks) else None


def listed_tests(attempt: Attempt) -> list[str]:
    """The node ids of the tests that `pytest -v` started, in their order."""
    return list(_statuses(plain(attempt.stdout)))


def _statuses(output: str) -> dict[str, str | None]:
    """By node id, the last status that it was given: one that passes can still fail in its teardown."""
    progress = _REPORT_START.split(output)[0]
    parts = _STARTED.split(progress)[1:]
    statuses = {
        node: next(iter(re.findall(_STATUS, rest)), None)
        for node, rest in zip(parts[::2], parts[1::2], strict=True)
    }
    return statuses | {node: status for status, node in _FINISHED_IN_WORKER.findall(progress)}


def _function_of(node: str) -> str:
    return node.partition("[")[0].rpartition("::")[2]


def _refusal(attempt: Attempt) -> str | None:
    is_pytest = attempt.exit_status == 4 and re.search(
        "^(ERROR:|ImportError while) ", plain(attempt.stderr), re.M
    )
    refusal = _REFUSAL.search(plain(attempt.stderr)) if is_pytest else None
    return refusal[0] if refusal else None


def _pytest_traceback(section: str) -> list[Traceback]:
    text = _CHAIN.split(_SECTION_END.split(section)[0])[-1]
    if not (marked := _MARKED.search(text)):
        return tracebacks_in(text)[-1:]
    frames = [PythonFrame(function, file, int(line)) for file, line, function in _PLACE.findall(text)]
    return [Traceback(Raised(marked["type"] or "AssertionError", marked["message"]), tuple(frames[::-1]))]
