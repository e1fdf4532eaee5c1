"""From observations to outcomes: of one attempt, and of a cell."""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from harness.errors import Obstacle
from harness.spec.outcomes import Outcome, gravest
from harness.verdicts.endings import failures_of, no_test_ran
from harness.verdicts.observations import Attempt, Death, Raised, Stack
from harness.verdicts.results import Cell
from harness.verdicts.signatures import signature

_CRASHES = {
    "SIGSEGV": Outcome.SEGFAULT,
    "SIGBUS": Outcome.BUS,
    "SIGILL": Outcome.ILLEGAL,
    "SIGFPE": Outcome.FPE,
    "SIGABRT": Outcome.ABORT,
    "SIGTRAP": Outcome.TRAP,
}
# How a test tells Automake, and how one tells `git bisect run`, that it could not be carried out.
_SKIP_STATUSES = (77, 125)
_QT_WITHOUT_DISPLAY = ("could not connect to display", "no Qt platform plugin could be initialized")


def _outcome_of_death(death: Death) -> Outcome:
    # Parents end their workers with signals all the time.
    return _CRASHES.get(death.signal, Outcome.KILLED if death.stack.first else Outcome.PASS)


def _why_spoiled(attempt: Attempt) -> str | None:
    """Why the attempt proves nothing. Qt aborts where it finds no display, and no engine offers one."""
    aborted_in_qt = attempt.deaths and all(
        death.signal == "SIGABRT"
        and (not death.stack.frames or any("Qt" in (frame.module or "") for frame in death.stack.frames))
        for death in attempt.deaths
    )
    if aborted_in_qt and any(words in attempt.stderr for words in _QT_WITHOUT_DISPLAY):
        return (
            "It needs a display, and there is none. Where Qt has that plugin, set QT_QPA_PLATFORM=offscreen."
        )
    return attempt.spoiled


def _why_skipped(attempt: Attempt) -> str | None:
    if attempt.exit_status in _SKIP_STATUSES:
        return f"The reproducer skipped itself, with exit status {attempt.exit_status}."
    return no_test_ran(attempt)


def outcome_of(attempt: Attempt) -> Outcome:
    """The gravest thing that happened to any process of the attempt."""
    if _why_spoiled(attempt):
        return Outcome.BROKEN
    seen = [_outcome_of_death(death) for death in attempt.deaths]
    if attempt.oom:
        seen.append(Outcome.OOM)
    if attempt.hang:
        seen.append(Outcome.HANG)
    if (worst := gravest([*seen, Outcome.PASS])).is_bad:
        return worst
    if attempt.exit_status is None:
        return Outcome.BROKEN  # nobody saw the first process end
    if _why_skipped(attempt):
        return Outcome.SKIPPED
    return Outcome.ERROR if attempt.exit_status else Outcome.PASS


def deciding_stack(attempt: Attempt) -> Stack | None:
    """Of the first death that had the attempt's outcome, or the most telling one of its hang."""
    outcome = outcome_of(attempt)
    if outcome is Outcome.HANG and attempt.hang:
        return next(iter(attempt.hang.stacks), None)
    deaths = (death for death in attempt.deaths if outcome.is_bad and _outcome_of_death(death) is outcome)
    return next((death.stack for death in deaths), None)


def crashed_child(cell: Cell) -> Stack | None:
    """The stack of the child that crashed, if the cell's outcome never came from the first process."""
    stacks = [
        death.stack
        for attempt in cell.attempts
        if cell.outcome.is_bad and outcome_of(attempt) is cell.outcome
        for death in attempt.deaths
        if _outcome_of_death(death) is cell.outcome
    ]
    return stacks[0] if stacks and not any(stack.first for stack in stacks) else None


def left_over(cell: Cell) -> tuple[str, ...]:
    """Commands of the processes that were still alive after the reproducer, and that we ended.

    Had they run on, they might have crashed.
    """
    return tuple(dict.fromkeys(command for attempt in cell.attempts for command in attempt.left_over))


def _without_evidence(cell: Cell) -> Cell:
    """The cell, none of whose attempts counts, with the reason."""
    skipped = [attempt for attempt in cell.attempts if outcome_of(attempt) is Outcome.SKIPPED]
    if not skipped:
        reason = _why_spoiled(cell.attempts[-1]) or "No end was observed."
        return replace(cell, outcome=Outcome.BROKEN, reason=reason)
    return replace(
        cell,
        outcome=Outcome.SKIPPED,
        reason=_why_skipped(skipped[0]),
        obstacle=Obstacle.SKIPPED_ITSELF,
        exception=_first_exception(skipped),
    )


def _first_exception(attempts: Iterable[Attempt]) -> Raised | None:
    return next((failure.exception for attempt in attempts for failure in failures_of(attempt)), None)


def _signature_of(attempt: Attempt) -> str | None:
    state = attempt.hang.state if attempt.hang else None
    found = signature(outcome_of(attempt), deciding_stack(attempt), state)
    return str(found) if found else None


def summed_up(cell: Cell) -> Cell:
    """The cell with all that follows from its attempts."""
    if not cell.attempts:
        return cell
    counts = Counter(outcome for outcome in map(outcome_of, cell.attempts) if outcome.is_evidence)
    if not counts:
        return _without_evidence(cell)
    outcome = gravest(counts)
    deciding = [attempt for attempt in cell.attempts if outcome_of(attempt) is outcome]
    signatures = [_signature_of(attempt) if outcome.is_bad else None for attempt in deciding]
    commonest = next((text for text, _ in Counter(signatures).most_common() if text), None)
    stack = deciding_stack(deciding[signatures.index(commonest)])
    errors = (attempt for attempt in cell.attempts if outcome_of(attempt) is Outcome.ERROR)
    return replace(
        cell,
        outcome=outcome,
        counts={each: counts[each] for each in Outcome if each in counts},
        signature=commonest,
        frames=stack.frames if stack else (),
        exception=_first_exception(errors),
        reason=None,
        obstacle=None,
    )
