"""Whether a reproducer that did not crash got as far as the code in question.

The Python stack of the crash says which line that is, and a traceback says where another run stopped.
"""

import ast
import re
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from itertools import takewhile
from typing import NamedTuple

from harness.spec.model import CASE_FOLDER, WORKING_FOLDER
from harness.spec.outcomes import Outcome
from harness.verdicts.endings import crashed_test, has_passed, tracebacks_of
from harness.verdicts.exceptions import Traceback
from harness.verdicts.observations import Attempt, PythonFrame, Raised
from harness.verdicts.outcomes import crashed_child, deciding_stack, outcome_of
from harness.verdicts.results import Cell
from harness.verdicts.signatures import is_reproducer_file
from harness.verdicts.source_lines import calls_in, covers, is_over_inputs, nodes_of, swallows
from harness.verdicts.symptoms import CRASH, Symptom

PythonStack = tuple[PythonFrame, ...]  # innermost frame first

_LACKING_TYPES = re.compile(r"(Import|ModuleNotFound|Syntax|Name|UnboundLocal|Attribute|FileNotFound)Error")
# How Python, Cython, pybind11 and torch refuse a call by its form, and how libraries miss a file or a module.
_LACKING = re.compile(
    r"TypeError: .*(keyword|positional|argument.* given|missing .*argument|[Rr]equired argument"
    r"|not callable|expected .*arguments?, got|(incompatible|invalid combination of) .*arguments)"
    r"|^(\S+\.)?(Permission|URL|Connection\w*|gai)[Ee]rror|Read-only file system"
    r"|pip install|not (installed|available|compiled|built) ?(with|$|[.,;])|(no|cannot open) display"
    r"|No such file|[Ff]ile .*(not found|does not exist)|No module named"
)
_ABSENT_NAME = re.compile(r"(?:has no attribute|unexpected keyword argument|cannot import name) '(\w+)'")


class Reach(Enum):
    """How far a run without the crash got. Each value completes "no crash, but ..."."""

    REACHED = ""
    UNKNOWN = "it ended in an error, and nothing shows that it got as far as the crash"
    TOO_EARLY = "it stopped before the line that crashes"
    IN_A_LOOP = "it raised inside a loop, perhaps before the input that crashes"
    CHILD_FAILED = "the child process that crashes ended in an error, which was not shown"
    NOTHING_CALLED = "it only defines functions, and nothing calls them"
    TEST_NOT_RUN = "the test that crashes was skipped, or never began"
    LACKING = "it stopped at a missing name, keyword, file or the like"


class _Site(NamedTuple):
    """Where the reproducer was when it failed."""

    stack: PythonStack
    test: str | None


def is_lacking(exception: Raised) -> bool:
    """Whether it says that something is not there, as opposed to refusing the input."""
    return bool(
        _LACKING_TYPES.fullmatch(exception.type) or _LACKING.search(str(exception).partition("\n")[0])
    )


class CrashSites:
    """The lines of the reproducer at which some cells fail. Without `files`, a line is a whole statement."""

    def __init__(
        self, failing: Iterable[Cell], symptom: Symptom = CRASH, files: Mapping[str, bytes] | None = None
    ) -> None:
        self._files = files or {}
        failing = list(failing)
        self._children = {stack.command for cell in failing if (stack := crashed_child(cell))}
        # One set for each cell, since damage to memory surfaces at another line in each attempt.
        sites = {frozenset(filter(None, (_site(a, symptom) for a in cell.attempts))) for cell in failing}
        self._sites = sites - {frozenset()}
        self._own = {
            *self._files,
            *(f.file for some in self._sites for site in some for f in _own(site.stack)),
        }

    def reach_of(self, cell: Cell) -> Reach:
        """Of a cell that gave evidence and did not fail: how far the best of its attempts got."""
        passes = [one for one in cell.attempts if outcome_of(one) is Outcome.PASS][:1]  # only it keeps a log
        errors = [one for one in cell.attempts if outcome_of(one) is Outcome.ERROR][:3]
        reaches = {self._reach(attempt) for attempt in (*passes, *errors)}
        usual = Reach.REACHED if cell.outcome is Outcome.PASS else Reach.UNKNOWN
        return next((reach for reach in Reach if reach in reaches), usual)

    def _reach(self, attempt: Attempt) -> Reach:
        tracebacks = tracebacks_of(attempt)
        if self._children.intersection(attempt.failed_children) and not tracebacks:
            return Reach.CHILD_FAILED
        if not self._sites:
            ours = [one for one in tracebacks if not one.is_aside or _own(one.frames, self._own)]
            if any(is_lacking(one.exception) for one in ours):
                return Reach.LACKING
            return Reach.UNKNOWN if attempt.exit_status else Reach.REACHED
        best = ({self._reach_at(site, attempt, tracebacks) for site in some} for some in self._sites)
        reaches = {next(reach for reach in Reach if reach in some) for some in best}
        return next(reach for reach in reversed(Reach) if reach in reaches)

    def _reach_at(self, site: _Site, attempt: Attempt, tracebacks: Sequence[Traceback]) -> Reach:
        crash = _own(site.stack)
        if passed := site.test and has_passed(attempt, site.test):
            return Reach.REACHED
        # A thread, a child or a test can stop short while the program goes on, and even ends with status 0.
        for traceback in sorted(tracebacks, key=lambda one: not one.is_aside):
            error = _own(traceback.frames, self._own)
            shared = [index for index, frame in enumerate(crash) if error and _is_same_call(frame, error[0])]
            if shared:
                return self._compare(traceback, site.stack, error, crash[shared[0] :])
        if passed is False:
            return Reach.TEST_NOT_RUN
        if any(not one.is_aside for one in tracebacks):
            return Reach.TOO_EARLY if any(one.frames for one in tracebacks) else Reach.UNKNOWN
        if attempt.exit_status:
            return Reach.UNKNOWN
        # The reproducer may catch the exception and print it.
        absent = set(_ABSENT_NAME.findall(attempt.stdout + attempt.stderr))
        statement = self._statement(crash[-1]) if absent else None
        is_caught = statement and absent & set(re.findall(r"\w+", ast.unparse(statement)))
        return Reach.LACKING if is_caught else Reach.REACHED

    def _compare(
        self, traceback: Traceback, site: PythonStack, error: PythonStack, crash: PythonStack
    ) -> Reach:
        """`error` and `crash` are the reproducer's own frames, outermost first, from one function on."""
        stopped = Reach.LACKING if is_lacking(traceback.exception) else Reach.TOO_EARLY
        for depth, (ours, theirs) in enumerate(zip(error, crash, strict=False)):
            if not _is_same_call(ours, theirs):
                return stopped
            if (line := self._first_line(ours)) < self._first_line(theirs):
                return stopped
            if line > self._first_line(theirs):
                return self._unless_looping(error[: depth + 1], crash)
        if len(error) != len(crash) or stopped is Reach.LACKING:
            return stopped
        entered, crashed = (_entries(frames, self._own) for frames in (traceback.frames, site))
        outer, inner = calls_in(self._around(crash[-1]))
        # In `load(path).crash()` and `crash(load(path))`, an exception from `load` comes too early.
        is_same_call = entered & (crashed | outer) or not (entered or crashed)
        return self._unless_looping(error, crash) if is_same_call or not inner else stopped

    def _unless_looping(self, error: PythonStack, crash: PythonStack) -> Reach:
        """The crashing line was run. In a loop over inputs, that may have been for an earlier one."""
        for ours, theirs in zip(error, crash, strict=False):
            if any(is_over_inputs(node) and covers(node, ours.line) for node in self._around(theirs)):
                return Reach.IN_A_LOOP
        return Reach.REACHED

    def may_hide_exceptions(self) -> bool:
        """Whether a call that raised in place of the crash could leave no trace at all."""
        for site in (site for some in self._sites for site in some):
            in_future = any(re.search("concurrent/futures|multiprocessing/pool", f.file) for f in site.stack)
            if in_future and not any(
                re.search(rb"\.(result|get|apply|\w*map\w*)\(", code) for code in self._files.values()
            ):
                return True
            if any(swallows(node) for frame in _own(site.stack) for node in self._around(frame)):
                return True
        return False

    def _around(self, frame: PythonFrame) -> list[ast.AST]:
        """The pieces of the reproducer's code that cover a frame's line, outermost first."""
        return [
            node for node in nodes_of(self._files.get(_relative(frame.file), b"")) if covers(node, frame.line)
        ]

    def _statement(self, frame: PythonFrame) -> ast.stmt | None:
        return next((node for node in reversed(self._around(frame)) if isinstance(node, ast.stmt)), None)

    def _first_line(self, frame: PythonFrame) -> int:
        """Pythons differ in which line of a long statement they name."""
        statement = self._statement(frame)
        return statement.lineno if statement else frame.line


def _site(attempt: Attempt, symptom: Symptom) -> _Site | None:
    """None if the attempt did not fail, or only after the reproducer's last line."""
    if not symptom.shows_in(attempt):
        return None
    stacks = [deciding_stack(attempt), *(attempt.hang.stacks if attempt.hang else ())]
    # A child that is no Python has no such stack, but its parent's traceback says who started it.
    named = symptom.named_tracebacks(attempt)
    tracebacks = [*named, *(one for one in tracebacks_of(attempt) if not one.test)]
    candidates = [*(stack.python for stack in stacks if stack), *(one.frames for one in tracebacks)]
    test = named[0].test if named else crashed_test(attempt)
    return next((_Site(frames, test) for frames in candidates if _own(frames)), None)


def _own(frames: PythonStack, files: Iterable[str] | None = None) -> PythonStack:
    """The reproducer's own frames, outermost first."""
    names = None if files is None else {_relative(name) for name in files}
    return tuple(frame for frame in reversed(frames) if is_reproducer_file(frame.file, names))


def _beneath(frames: PythonStack, files: Iterable[str]) -> PythonStack:
    """The frames of what the reproducer had called."""
    own = _own(frames, files)
    return tuple(takewhile(lambda frame: frame not in own, frames)) if own else ()


def _relative(file: str) -> str:
    return file.removeprefix(f"{CASE_FOLDER}/").removeprefix(f"{WORKING_FOLDER}/").removeprefix("./")


def _is_same_call(one: PythonFrame, other: PythonFrame) -> bool:
    return (_relative(one.file), one.function) == (_relative(other.file), other.function)


def _entries(frames: PythonStack, files: Iterable[str]) -> set[str]:
    """The functions by which the reproducer entered a package: the first, and those under its decorators."""
    return {frame.function.rpartition(".")[2] for frame in _beneath(frames, files)[-3:]}
