"""What a failed cell shows of its failure: who died, at which line, the stacks, and the last output.

The terminal, the Markdown for a bug report and the page all show these same excerpts.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import PurePosixPath
from typing import NamedTuple

from harness.redaction import scrubbed
from harness.reports.markdown import escape, fenced
from harness.reports.phrases import one_line
from harness.spec.model import CASE_FOLDER, WORKING_FOLDER
from harness.spec.outcomes import Outcome
from harness.text import printable
from harness.verdicts import symbols
from harness.verdicts.endings import crashed_test, failures_of
from harness.verdicts.memory_errors import InvalidAccess, first_invalid_access
from harness.verdicts.observations import Attempt, Frame, PythonFrame, Stack
from harness.verdicts.outcomes import deciding_stack, outcome_of
from harness.verdicts.results import Cell
from harness.verdicts.signatures import heap_damage, is_reproducer_file, telling_frames

_MOST_FRAMES = 8
_MOST_OUTPUT_LINES = 12
_LONGEST_LINE = 200
_OWN_FOLDER = re.compile(rf"^({CASE_FOLDER}/|{WORKING_FOLDER}/|\./)")
_LIBRARY_FOLDER = re.compile(r".*/lib/python[\d.t]+/((site|dist)-packages/)?")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# How runtimes and libraries say why they give up. A dump of every thread often follows.
_LAST_WORDS = re.compile(r"Fatal Python error|Assertion|Check failed|terminate called|what\(\):|panicked at")


class Excerpt(NamedTuple):
    """A sentence, and the lines of code, stack or output that it introduces. Both are plain text."""

    title: str
    lines: Sequence[str] = ()


def most_telling(cells: Iterable[Cell]) -> Cell | None:
    """The cell whose evidence is best shown: the last crash that has a stack, or else the last error."""
    failed = [cell for cell in cells if cell.outcome.is_bad or cell.outcome is Outcome.ERROR]
    return max(reversed(failed), key=lambda cell: (cell.outcome.is_bad, bool(cell.frames)), default=None)


def evidence_lines(cell: Cell, files: Mapping[str, bytes]) -> list[str]:
    """The evidence for a terminal. `files` are the reproducer's, by their relative paths."""
    return as_lines(excerpts(cell, files))


def evidence_markdown(cell: Cell, files: Mapping[str, bytes]) -> str:
    """The evidence for a bug report."""
    return as_markdown(excerpts(cell, files))


def as_lines(parts: Iterable[Excerpt]) -> list[str]:
    return [printable(line) for title, lines in parts for line in (title, *(f"    {each}" for each in lines))]


def as_markdown(parts: Iterable[Excerpt]) -> str:
    return "\n\n".join(
        escape(title) + ("\n\n" + fenced("\n".join(lines)) if lines else "") for title, lines in parts
    )


def excerpts(cell: Cell, files: Mapping[str, bytes], *, native: bool = True) -> list[Excerpt]:
    """The evidence of the attempt that decided the cell. Empty unless it crashed, hung or was an error."""
    attempt = deciding_attempt(cell)
    if attempt is None:
        return []
    if access := first_invalid_access(cell):
        return [
            Excerpt(f"In {cell.environment}, the checker found: {access.summary}."),
            *access_excerpts(access),
        ]
    parts = [Excerpt(f"In {cell.environment}, {ending(attempt)}.")]
    stack = deciding_stack(attempt)
    if test := crashed_test(attempt) if cell.outcome.is_bad else None:
        parts.append(Excerpt("The test that was running:", [test]))
    if stack:
        if main := next((death.main_python for death in attempt.deaths if death.stack is stack), ()):
            parts.append(Excerpt("That thread runs no Python, so the Python lines are the main thread's."))
        parts += python_excerpts(stack.python or main, files)
        parts += native_excerpt("Native stack, innermost first:", stack.frames if native else ())
    for failure in failures_of(attempt)[:1] if cell.outcome is Outcome.ERROR else ():
        parts += [Excerpt("The first test that failed:", [failure.test])] if failure.test else []
        parts += _own_line(
            [frame for frame in failure.frames if is_reproducer_file(frame.file, files)], files
        )
    if complaint := heap_damage(cell):
        parts.append(
            Excerpt("The heap was damaged before this stack was taken. The allocator said:", [complaint])
        )
    elif output := _last_output(attempt, whole=not (stack and stack.frames)):
        parts.append(Excerpt("Last output:", output))
    return parts


def deciding_attempt(cell: Cell) -> Attempt | None:
    """The failed attempt from which the cell has its outcome and its frames."""
    if cell.outcome is Outcome.PASS or not cell.outcome.is_evidence:
        return None
    alike = [attempt for attempt in cell.attempts if outcome_of(attempt) is cell.outcome]
    same_frames = (each for each in alike if (stack := deciding_stack(each)) and stack.frames == cell.frames)
    return next(same_frames, alike[0] if alike else None)


def ending(attempt: Attempt) -> str:
    """How the attempt ended, such as "a child process (python) died of SIGSEGV at address 0x8"."""
    stack = deciding_stack(attempt)
    for death in attempt.deaths:
        if death.stack is stack:
            address = "" if death.address is None else f" at address {death.address:#x}"
            return f"{thread_name(death.stack)} died of {death.signal}{address}"
    if attempt.oom:
        return f"the reproducer ran out of memory ({attempt.oom})"
    if attempt.hang:
        return (
            f"{thread_name(stack) if stack else 'the reproducer'} was {attempt.hang.state} at the time limit"
        )
    return f"the reproducer ended with exit status {attempt.exit_status}"


def thread_name(stack: Stack) -> str:
    """Such as "the process", or "a thread of a child process (python)"."""
    process = "the process" if stack.first else "a child process"
    command = f" ({one_line(stack.command, 60)})" if stack.command and not stack.first else ""
    return f"{'' if stack.main_thread else 'a thread of '}{process}{command}"


def python_excerpts(frames: Sequence[PythonFrame], files: Mapping[str, bytes]) -> Iterator[Excerpt]:
    """The reproducer's line, and the Python calls that it led to."""
    own = [frame for frame in frames if is_reproducer_file(frame.file)]
    yield from _own_line(own, files)
    # What called the reproducer is a test runner or the like.
    last = max((index for index, frame in enumerate(frames) if frame in own), default=len(frames))
    calls = [frame for frame in frames[: last + 1] if not frame.file.startswith("<frozen importlib")]
    if calls and calls != own[:1]:
        yield Excerpt("Python stack, innermost first:", _abridged([*map(python_frame_text, calls)]))


def native_excerpt(title: str, frames: Sequence[Frame]) -> list[Excerpt]:
    """The telling frames under this title, or nothing if there are none."""
    return [Excerpt(title, lines)] if (lines := native_lines(frames)) else []


def access_excerpts(access: InvalidAccess) -> list[Excerpt]:
    return [
        *native_excerpt("The access, innermost frame first:", access.frames),
        *native_excerpt("The block was freed by:", access.freed),
        *native_excerpt("The block was allocated by:", access.allocated),
    ]


def _own_line(own: Sequence[PythonFrame], files: Mapping[str, bytes]) -> Iterator[Excerpt]:
    """The innermost of the reproducer's own frames, with its text if its file is at hand."""
    for frame in own[:1]:
        name = _OWN_FOLDER.sub("", frame.file)
        text = files.get(name, b"").splitlines()[frame.line - 1 : frame.line]
        lines = [scrubbed(line.decode(errors="replace").strip(), {})[:_LONGEST_LINE] for line in text]
        yield Excerpt(f"At line {frame.line} of {name}{':' if lines else '.'}", lines)


def native_lines(frames: Sequence[Frame]) -> list[str]:
    """The telling frames, each with its number in the whole stack, so that gaps show."""
    chosen = set(worth_showing(frames))
    numbers = {frame: number for number, frame in reversed(list(enumerate(frames)))}
    # A checker gives no offsets, so its frames in stripped code are equal without being a recursion.
    shown = (f for n, f in enumerate(frames) if f in chosen and (f.function or f.offset or numbers[f] == n))
    return _abridged([f"#{numbers[frame]:<2} {frame_text(frame)}" for frame in shown])


def is_packaged(frame: Frame) -> bool:
    """Whether the frame is in a package's code or the reproducer's, not the interpreter's or a runtime's."""
    return bool(frame.module) and not (symbols.is_interpreter(frame) or symbols.is_system(frame))


def worth_showing(frames: Sequence[Frame]) -> list[Frame]:
    """The frame that failed and those of the packages' code, without the interpreter's machinery."""
    telling = telling_frames(frames)
    inner = list(takewhile(lambda frame: not symbols.is_evaluator(frame), telling))
    leading = list(takewhile(lambda frame: not is_packaged(frame), inner))
    if len(leading) < len(inner):
        leading = leading[-1:]  # the function of the interpreter or the runtime that a package called
    else:
        leading = [frame for frame in leading if not symbols.is_routine(frame)]
    return [*telling[:1], *leading, *filter(is_packaged, telling)]


def frame_text(frame: Frame, *, whole: bool = False) -> str:
    """The function, its source line if that is known, and its module, with the offset if it has no name."""
    name = frame.function if whole else symbols.plain_function(frame.function) or frame.function
    offset = f"+{frame.offset:#x}" if frame.offset is not None and (whole or not name) else ""
    source = frame.file and f"{frame.file if whole else PurePosixPath(frame.file).name}:{frame.line}"
    parts = (name, source, frame.module and frame.module + offset)
    return "  ".join(filter(None, parts)) or "an address outside every module"


def python_frame_text(frame: PythonFrame) -> str:
    return f"{frame.function}  {_LIBRARY_FOLDER.sub('', _OWN_FOLDER.sub('', frame.file))}:{frame.line}"


def _abridged(lines: Sequence[str]) -> list[str]:
    """A stack's first lines, with the members of a recursion shown once."""
    distinct = list(dict.fromkeys(lines))
    shown = [
        line[:_LONGEST_LINE] + (f"  ({times} times)" if (times := lines.count(line)) > 1 else "")
        for line in distinct[:_MOST_FRAMES]
    ]
    return shown + [f"and {len(distinct) - len(shown)} more"] * (len(distinct) > len(shown))


def _last_output(attempt: Attempt, *, whole: bool) -> list[str]:
    """The end of what was printed. Beside a stack, only a line that says why the program gave up."""
    lines = [line for line in _COLOUR.sub("", attempt.stderr or attempt.stdout).splitlines() if line.strip()]
    if not whole:
        said = [
            line for line in lines if _LAST_WORDS.search(line) and not line.endswith("Segmentation fault")
        ]
        lines = said[-3:] or (lines[-3:] if outcome_of(attempt) is Outcome.ABORT else [])
    return [line[:_LONGEST_LINE] for line in lines[-_MOST_OUTPUT_LINES:]]
