"""Names a crash by its stack, and tells whether two cells show the same one.

A signature names only the innermost telling function, since its callers change from release to
release. `same_crash` weighs the callers as well.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from enum import Enum, auto
from itertools import groupby, takewhile
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from harness.spec.model import CASE_FOLDER, WORKING_FOLDER
from harness.spec.outcomes import Outcome
from harness.verdicts import symbols
from harness.verdicts.observations import Frame, PythonFrame, Stack
from harness.verdicts.results import Cell

Likeness = Literal["same", "different", "unknown"]

_FULL_STACK = 64  # the supervisor keeps no more frames
_NEAR_THE_TOP = 6
_MOST_INLINED = 2
_REPEATS_OF_RECURSION = 4
# One bad pointer can end in any of these.
_MEMORY_FAULTS = {Outcome.SEGFAULT, Outcome.BUS, Outcome.ILLEGAL, Outcome.ABORT, Outcome.TRAP}
_STANDARD_LIBRARY = re.compile(r"<frozen |.*/lib/python[\d.t]+/(?!(site|dist)-packages/)")
_ALLOCATOR_COMPLAINT = re.compile(
    r"(?:double free or corruption|corrupted (?:size|double-linked)|Debug memory block at"
    r"|\b(?:free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\): ).*"
)
_CYTHON_SOURCES = (".pyx", ".pxd", ".pxi")


class Basis(Enum):
    """What part of a stack names the crash, which decides how far the name can be trusted."""

    FUNCTION = auto()  # the innermost native function that tells
    MODULE = auto()  # native frames too poor to tell, and no Python
    CALLER = auto()  # such frames, and the Python function that called them
    RECURSION = auto()  # the functions that overflowed the stack together
    ENTRANCE = auto()  # the call in which a busy loop turns


class Signature(NamedTuple):
    """The name of a crash. A cell stores it as text, such as "segfault in pthreadpool_destroy"."""

    outcome: Outcome
    hang_state: str | None
    basis: Basis
    place: str

    def __str__(self) -> str:
        return " ".join(filter(None, (self.hang_state, self.outcome, "in", self.place)))


class _Place(NamedTuple):
    """What stays of a frame from one build to the next."""

    function: str | None
    module: str

    def __str__(self) -> str:
        return self.function or self.module

    def may_be(self, other: "_Place") -> bool:
        if self.function and other.function:
            return self.function == other.function
        return self.module == other.module


def telling_frames(frames: Sequence[Frame]) -> tuple[Frame, ...]:
    """The stack from the code that failed, without the machinery that reported the failure."""
    start = 0
    for index, frame in enumerate(frames):
        if symbols.is_plumbing(frame) or (start and symbols.gives_up(frame)):
            start = index + 1
        elif frame.module and not symbols.is_system(frame):
            break
    return tuple(frames[start:])


def signature(outcome: Outcome, stack: Stack | None, hang_state: str | None = None) -> Signature | None:
    """The name of a bad outcome with this stack. None when the stack tells nothing."""
    if stack is None or not outcome.is_bad:
        return None
    state = hang_state if outcome is Outcome.HANG else None
    if state == "busy":
        basis, place = Basis.ENTRANCE, _entrance(stack)
    elif outcome is Outcome.SEGFAULT and (cycle := _cycle(stack)):
        basis, place = Basis.RECURSION, f"recursion of {', '.join(sorted(cycle)[:3])}"
    else:
        basis, place = _site(stack, waiting=outcome is Outcome.HANG)
    return Signature(outcome, state, basis, place) if place else None


def heap_damage(cell: Cell) -> str | None:
    """What an allocator said on finding its heap damaged. The stack is then of whoever came next."""
    found = (_ALLOCATOR_COMPLAINT.search(attempt.stderr) for attempt in cell.attempts if attempt.deaths)
    return next((match[0] for match in found if match), None)


def same_crash(a: Cell, b: Cell) -> Likeness:
    """Says "different" only when two failures have clearly nothing to do with each other."""
    if not (a.outcome.is_bad and b.outcome.is_bad):
        return "unknown"
    ours, theirs = _places(a.frames), _places(b.frames)
    if a.outcome != b.outcome and not {a.outcome, b.outcome} <= _MEMORY_FAULTS:
        return "unknown" if _share_a_function(ours, theirs) else "different"
    if not (a.signature and b.signature) or heap_damage(a) or heap_damage(b):
        return "unknown"
    bases = [_basis(a), _basis(b)]
    # The top of a busy loop or of an overflowed stack is chance, and poor frames only blur a caller.
    if a.signature == b.signature and {Basis.ENTRANCE, Basis.RECURSION, Basis.CALLER} & {*bases}:
        return "same"
    if Basis.ENTRANCE in bases or bases == [Basis.RECURSION] * 2 or not (ours and theirs):
        return "unknown"
    if Basis.RECURSION not in bases and (_aligned(ours, theirs) or _aligned(theirs, ours)):
        # Where the native frames are too few or too common to tell, the Python callers must agree.
        return "unknown" if Basis.CALLER in bases and Basis.FUNCTION not in bases else "same"
    late = _surfaced_late(a.frames) or _surfaced_late(b.frames)
    # Code without a name may be any function, and its module may only have been renamed.
    stripped = not (ours[0].function and theirs[0].function)
    # A thread pool that is stuck stops whichever function uses it first.
    same_pool = a.outcome is Outcome.HANG and _waits_in(a.frames) == _waits_in(b.frames) != "python"
    return "unknown" if late or stripped or same_pool or _related(ours, theirs) else "different"


def _basis(cell: Cell) -> Basis:
    """What the cell's signature rests on. The catalogue keeps no attempts, so there the frames must tell."""
    for attempt in cell.attempts:
        state, hung = (attempt.hang.state, attempt.hang.stacks[:1]) if attempt.hang else (None, ())
        for stack in (*(death.stack for death in attempt.deaths), *hung):
            if (found := signature(cell.outcome, stack, state)) and str(found) == cell.signature:
                return found.basis
    found = signature(cell.outcome, Stack(pid=0, frames=cell.frames))
    return found.basis if found else Basis.MODULE


def _surfaced_late(frames: Sequence[Frame]) -> bool:
    """Whether the stack is of code that only came upon damage, and so says nothing of its cause."""
    only_interpreter = all(place.module == "python" for place in _places(frames))
    in_sweep = only_interpreter and any(map(symbols.sweeps_objects, frames))
    return in_sweep or any(map(symbols.walks_the_heap, frames[:_NEAR_THE_TOP]))


def _waits_in(frames: Sequence[Frame]) -> str:
    """The module that asked the C or C++ runtime to wait."""
    modules = (symbols.plain_module(frame.module) for frame in frames)
    return next((module for module in modules if module not in ("", "libc", "libpthread", "libstdc++")), "")


def _places(frames: Sequence[Frame]) -> list[_Place]:
    """The telling frames, down to the Python code or the collection that led to them."""
    telling = telling_frames(frames)
    inner = list(takewhile(lambda f: not (symbols.is_evaluator(f) or symbols.is_collector(f)), telling))
    kept = [f for f in inner if f.module and not symbols.is_system(f) and not symbols.is_routine(f)]
    # When an extension calls the interpreter and that fails, the extension is the place to look.
    own = [frame for frame in kept if not symbols.is_interpreter(frame)]
    # A library's copy of a standard template still tells which library it was.
    copies = [Frame(module=frame.module) for frame in inner if symbols.is_copied_template(frame)]
    return _merged(own or copies or kept)


def _merged(frames: Sequence[Frame]) -> list[_Place]:
    places = (_Place(symbols.plain_function(f.function), symbols.plain_module(f.module)) for f in frames)
    return [place for place, _ in groupby(places)]


def _names(places: Sequence[_Place]) -> list[str]:
    return [place.function for place in places if place.function]


def _site(stack: Stack, waiting: bool) -> tuple[Basis, str | None]:
    """The innermost named function. Where that says little, the Python caller is added."""
    places = _places(stack.frames)
    names = _names(places[:2])
    if names and not (waiting and places[0].module == "python"):
        return Basis.FUNCTION, names[0] if places[0].function else f"{places[0]} < {names[0]}"
    # Failing all else: the runtime's function that was called, or the evaluator itself.
    top = [frame for frame in telling_frames(stack.frames) if frame.module]
    runtime = takewhile(lambda frame: frame.module == top[0].module and symbols.is_system(frame), top)
    native = places or _merged(list(runtime))[::-1] or _merged(top)
    callers = [frame for frame in stack.python if not _STANDARD_LIBRARY.match(frame.file)] or stack.python
    if native and callers:
        return Basis.CALLER, f"{native[0]}, from {_label(callers[0])}"
    return Basis.MODULE, str(places[0]) if places else None


def _entrance(stack: Stack) -> str | None:
    """The call that the script made and that never returned: all samples of a busy loop share it."""
    called = list(takewhile(lambda frame: not is_reproducer_file(frame.file), stack.python))
    packaged = [frame for frame in called if not _STANDARD_LIBRARY.match(frame.file)]
    if called:
        return _label((packaged or called)[-1])
    native = [place for place in _places(stack.frames) if place.module != "python"]
    if native:
        return str(native[-1])
    return _label(stack.python[0]) if stack.python else None


def is_reproducer_file(file: str, case_files: Collection[str] | None = None) -> bool:
    """Whether the file of a Python frame is the reproducer's, and not a package's or the interpreter's.

    A relative path starts in the working folder. Tracebacks also show relative paths for code that Cython
    compiled, so a caller that reads one should name the case's files.
    """
    path = PurePosixPath(file)
    if path.is_absolute():
        return path.is_relative_to(CASE_FOLDER) or path.is_relative_to(WORKING_FOLDER)
    if file.startswith("<"):
        return file in ("<string>", "<stdin>")
    return path.suffix not in _CYTHON_SOURCES if case_files is None else str(path) in case_files


def _label(frame: PythonFrame) -> str:
    if frame.function != "<module>":
        return f"{frame.function}()"
    path = PurePosixPath(frame.file)
    return path.parent.name if path.stem == "__init__" else path.name


def _cycle(stack: Stack) -> set[str]:
    """The members of a runaway recursion, which overflows the stack in whichever of them comes last."""
    if len(stack.frames) < _FULL_STACK:
        return set()
    counts = Counter(stack.frames)
    repeated = [frame for frame in stack.frames if counts[frame] >= _REPEATS_OF_RECURSION]
    if len(repeated) < _FULL_STACK - 2 * _NEAR_THE_TOP:
        return set()
    if not any(map(symbols.is_evaluator, repeated)):
        return set(map(str, _places(repeated) or _merged(repeated)))
    # Nested imports repeat the interpreter's frames too, but in ever new modules.
    calls = Counter(stack.python)
    cycle = [frame for frame in stack.python if calls[frame] >= _REPEATS_OF_RECURSION]
    endless = len(cycle) >= _FULL_STACK - _NEAR_THE_TOP
    return set(map(_label, cycle)) if endless else set()


def _aligned(ours: list[_Place], theirs: list[_Place]) -> bool:
    """Whether they fail at one place, allowing for stripped names and for functions inlined in `theirs`."""
    for inlined, place in enumerate(ours[: _MOST_INLINED + 1]):
        if not place.may_be(theirs[0]):
            continue
        callers = _names(ours[inlined + 1 :]), _names(theirs[1:])
        shared = len(set(callers[0][:_NEAR_THE_TOP]) & set(callers[1][:_NEAR_THE_TOP]))
        if not (place.function and theirs[0].function):
            if shared >= 2 or (shared and callers[0][0] == callers[1][0]):
                return True
        elif shared or (not inlined and min(map(len, callers)) < _NEAR_THE_TOP):
            return True
    return False


def _share_a_function(ours: list[_Place], theirs: list[_Place]) -> bool:
    return any(
        set(_names(one[:_NEAR_THE_TOP])) & set(_names(other))
        for one, other in ((ours, theirs), (theirs, ours))
    )


def _related(ours: list[_Place], theirs: list[_Place]) -> bool:
    """Whether they have code in common, or stripping could be hiding that they do."""
    return _share_a_function(ours, theirs) or any(
        one[0].may_be(place)
        for one, other in ((ours, theirs), (theirs, ours))
        for place in other[:_NEAR_THE_TOP]
    )
