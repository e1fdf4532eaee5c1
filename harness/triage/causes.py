"""What the observations show about the cause of a failure, and no more. Nothing here runs anything."""

import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from harness.reports.evidence import deciding_attempt, is_packaged, worth_showing
from harness.spec.outcomes import Outcome
from harness.triage.source_lines import SourceLine
from harness.verdicts import symbols
from harness.verdicts.memory_errors import FaultKind, InvalidAccess, invalid_accesses, is_near_null
from harness.verdicts.observations import Attempt, Frame, Stack
from harness.verdicts.outcomes import deciding_stack
from harness.verdicts.results import Cell
from harness.verdicts.signatures import heap_damage

Method = Literal["plain", "memcheck", "asan"]  # how the reproducer was run

# What Python and Rust print when they find the stack exhausted, before they abort.
_STACK_EXHAUSTED = re.compile(r"Fatal Python error: .*stack overflow|has overflowed its stack")
_STACK_SMASHED = "*** stack smashing detected ***"
_WAITS_FOR_A_THREAD = re.compile(
    r"futex|lll_lock|mutex_|cond_(timed)?wait|sem_\w*wait|rwlock|join|barrier|acquire_(lock|timed)|take_gil"
    r"|_PyParkingLot|_PySemaphore"
)
_WAKES_BY_ITSELF = re.compile(r"sleep")
_FRAMES_OF_A_WAIT = 6


class Cause(Struct, frozen=True, kw_only=True):
    """What went wrong. Its stacks are innermost first, without the interpreter's machinery."""

    kind: FaultKind
    summary: str  # what was observed
    doubt: str | None = None  # why this may not be the cause of the failure
    found_by: Method = "plain"
    frames: tuple[Frame, ...] = ()
    allocated: tuple[Frame, ...] = ()
    freed: tuple[Frame, ...] = ()
    source: SourceLine | None = None

    @property
    def site(self) -> Frame | None:
        """The innermost frame in a package's code, or else the innermost one."""
        return next(filter(is_packaged, self.frames), self.frames[0] if self.frames else None)


def cause_in_plain_run(cell: Cell) -> Cause:
    """What the signal, its address and the stacks show. Mostly that is a victim, and so `unknown`."""
    attempt = deciding_attempt(cell)
    if attempt is None or not cell.outcome.is_bad:
        return Cause(kind=FaultKind.UNKNOWN, summary="no crash was seen")
    if attempt.hang and cell.outcome is Outcome.HANG and attempt.hang.state == "busy":
        # Its innermost frames are wherever the loop happened to be, so they name no place.
        summary = f"it was still computing at the time limit ({cell.signature or 'no stack tells where'})"
        return Cause(kind=FaultKind.UNKNOWN, summary=summary)
    kind, summary, doubt = (
        _blocked(attempt) if cell.outcome is Outcome.HANG else (*_death(cell, attempt), None)
    )
    return Cause(kind=kind, summary=summary, doubt=doubt, frames=_telling(cell.frames))


def _death(cell: Cell, attempt: Attempt) -> tuple[FaultKind, str]:
    death = next((death for death in attempt.deaths if death.stack is deciding_stack(attempt)), None)
    if death is None:
        return FaultKind.UNKNOWN, "it reached the memory limit"
    if death.at_stack_end or _STACK_EXHAUSTED.search(attempt.stderr):
        return FaultKind.STACK_OVERFLOW, "the thread's stack ran out"
    if _STACK_SMASHED in attempt.stderr:
        return FaultKind.OVERFLOW, "a function found its stack frame overwritten as it returned"
    if complaint := heap_damage(cell):
        return FaultKind.UNKNOWN, f"the heap was damaged earlier, and the allocator said: {complaint}"
    if death.address is None:
        return FaultKind.UNKNOWN, f"it died of {death.signal}"
    if cell.outcome is Outcome.FPE:
        return FaultKind.DIVISION, "the processor refused to divide by zero, or the lowest integer by -1"
    if cell.outcome is Outcome.BUS:
        return (
            FaultKind.UNKNOWN,
            "an access to mapped memory that nothing backs, as after a file is cut short",
        )
    if cell.outcome is Outcome.SEGFAULT and is_near_null(death.address):
        return FaultKind.NULL_DEREFERENCE, f"an access to address {death.address:#x}"
    return FaultKind.UNKNOWN, f"it died of {death.signal} at address {death.address:#x}"


def _blocked(attempt: Attempt) -> tuple[FaultKind, str, str | None]:
    assert attempt.hang is not None
    stacks = attempt.hang.stacks
    # Only the most telling thread counts, since the workers of an idle pool always wait for a lock.
    if not any(map(_waits_for_a_thread, stacks[:1])) or any(
        _is_in(_WAKES_BY_ITSELF, each) for each in stacks
    ):
        return FaultKind.UNKNOWN, "it was asleep, or waited for input, at the time limit", None
    doubt = "A very long wait with a time limit of its own looks the same."
    return FaultKind.DEADLOCK, "no thread could run, and one waited for a lock or another thread", doubt


def _waits_for_a_thread(stack: Stack) -> bool:
    # OpenMP runtimes and Rust make the futex call themselves, mostly from a function without a name.
    top = stack.frames[0] if stack.frames else Frame()
    return _is_in(_WAITS_FOR_A_THREAD, stack) or "omp" in symbols.plain_module(top.module)


def _is_in(functions: re.Pattern[str], stack: Stack) -> bool:
    return any(functions.search(frame.function or "") for frame in stack.frames[:_FRAMES_OF_A_WAIT])


def cause_in_checked_run(checked: Cell, plain: Cell, method: Method) -> Cause | None:
    """The first of a checker's findings that can have led to the plain run's crash, if there is one."""
    accesses = [access for attempt in checked.attempts for access in invalid_accesses(attempt)]
    if not (related := [access for access in accesses if _may_lead_to(access, plain)]):
        return None
    if any(each.kind is FaultKind.OVERFLOW and not (each.is_read or each.starts_inside) for each in related):
        related = [each for each in related if not each.starts_inside]
    first, *later = related
    kind, summary = first.kind, first.summary
    doubt = "Harmless vector code that masks its last lanes looks the same." if first.starts_inside else None
    allocated, freed = first.allocated, first.freed
    if kind is FaultKind.UNKNOWN:
        allocated = freed = ()  # the block lies near the address only by chance
        site = _telling(first.frames)[:1]
        if overflow := next(
            (a for a in later if a.kind is FaultKind.OVERFLOW and _telling(a.frames)[:1] == site), None
        ):
            kind, summary = FaultKind.OVERFLOW, f"{summary}; then {overflow.summary}"
            doubt = "The accesses stray over unrelated blocks, as from a bad index."
    return Cause(
        kind=kind,
        summary=summary,
        doubt=doubt,
        found_by=method,
        frames=_telling(first.frames),
        allocated=_telling(allocated),
        freed=_telling(freed),
    )


def _may_lead_to(access: InvalidAccess, plain: Cell) -> bool:
    """A bad write or free can bring down any code, and a read only the code that uses what was read."""
    if not (plain.outcome.is_bad and access.is_read):
        return True
    if heap_damage(plain):  # which no read does, but a dangling pointer is often read first
        return access.kind is FaultKind.USE_AFTER_FREE
    if access.starts_inside:
        return False
    ours, theirs = (
        {symbols.plain_module(frame.module) for frame in _telling(frames)}
        for frames in (access.frames, plain.frames)
    )
    return not theirs or bool(ours & theirs)


def _telling(frames: Sequence[Frame]) -> tuple[Frame, ...]:
    chosen = set(worth_showing(frames))
    return tuple(dict.fromkeys(frame for frame in frames if frame in chosen))
