"""Names a crash by its stack, and tells whether two cells show the same one."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from harness.spec.outcomes import Outcome
from harness.verdicts.observations import Frame, Stack
from harness.verdicts.results import Cell
from harness.verdicts.symbols import is_interpreter, is_plumbing, is_system, plain_function, plain_module

Likeness = Literal["same", "different", "unknown"]

_PLACES_IN_SIGNATURE = 3
_PLACES_COMPARED = 6
_REPEATS_OF_RECURSION = 5
_STACK_CAP = 64  # the supervisor keeps no more frames


class _Place(NamedTuple):
    """What stays of a frame from one build to the next."""

    function: str | None
    module: str

    def __str__(self) -> str:
        return self.function or self.module


def telling_frames(frames: Sequence[Frame]) -> tuple[Frame, ...]:
    """The stack from the code that failed, without the machinery that reported the failure."""
    start = 0
    for index, frame in enumerate(frames):
        if is_plumbing(frame):
            start = index + 1
        elif frame.function and not is_system(frame):
            break
    return tuple(frames[start:])


def signature(outcome: Outcome, stack: Stack | None, hang_state: str | None = None) -> str | None:
    """Such as "segfault in inner < outer". None when the stack tells nothing."""
    if stack is None or not outcome.is_bad:
        return None
    if hang_state == "busy":
        where = _busy_place(stack)
    elif cycle := _cycle(stack.frames):
        where = "recursion of " + ", ".join(sorted(map(str, cycle))[:_PLACES_IN_SIGNATURE])
    else:
        where = " < ".join(map(str, _places(stack.frames)[:_PLACES_IN_SIGNATURE]))
    kind = f"{hang_state} {outcome}" if hang_state else outcome
    return f"{kind} in {where}" if where else None


def same_crash(a: Cell, b: Cell) -> Likeness:
    if not (a.signature and b.signature):
        return "unknown"
    return "same" if a.signature == b.signature else "unknown"


def _places(frames: Iterable[Frame]) -> list[_Place]:
    return [
        _Place(plain_function(f.function), plain_module(f.module))
        for f in telling_frames(tuple(frames))
        if f.module
    ]


def _cycle(frames):
    return None


def _busy_place(stack):
    return None
