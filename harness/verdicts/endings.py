"""Reads how an attempt ended from its output: what it raised, and what became of its tests."""

import re

from harness.verdicts.exceptions import Failure, failure_in, plain
from harness.verdicts.observations import Attempt, PythonFrame, Raised

# pytest's last line: "=== 1 failed, 2 passed in 0.12s ===", which has no bars under -q.
_SUMMARY = re.compile(r"^=* ?(no tests ran|\d+ \w[\w ,-]*) in [\d.]+ ?s(?:econds)?\b.*$", re.MULTILINE)
_SECTION = re.compile(r"^_+ (?!_ )(.+?) _+$", re.MULTILINE)
_SECTION_END = re.compile(r"^(?:-+ Captured |=+ .* =+$|!!!+ )", re.MULTILINE)
# pytest's own styles of traceback.
_PLACE = re.compile(r"^(\S+\.pyx?):(\d{1,9}):(?: in (\S+)| [\w.]*)?$", re.MULTILINE)
_MARKED = re.compile(r"^E +(?:(?P<type>[\w.]+)(?:: |$)|(?=assert ))(?P<message>.*)", re.MULTILINE)
_CHAIN = re.compile(r"^(?:During handling of the above|The above exception was) .*", re.MULTILINE)


def failures_of(attempt: Attempt) -> tuple[Failure, ...]:
    """The exception that ended the program or, for a run of pytest, that of each test that failed."""
    output = plain(attempt.stdout)
    parts = _SECTION.split(output)[1:] if _SUMMARY.search(output) else []
    of_tests = [_test_failure(title, text) for title, text in zip(parts[::2], parts[1::2], strict=True)]
    return tuple(filter(None, of_tests)) or tuple(filter(None, [failure_in(attempt.stderr)]))


def _test_failure(title: str, section: str) -> Failure | None:
    text = _CHAIN.split(_SECTION_END.split(section)[0])[-1]
    test = re.sub(r"^ERROR (?:at \w+ of|collecting) ", "", title)
    if marked := _MARKED.search(text):
        frames = [PythonFrame(function, file, int(line)) for file, line, function in _PLACE.findall(text)]
        return Failure(Raised(marked["type"] or "AssertionError", marked["message"]), (*frames[::-1],), test)
    failure = failure_in(text)
    return failure._replace(test=test) if failure else None
