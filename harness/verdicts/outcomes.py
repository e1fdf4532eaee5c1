"""From observations to outcomes: of one attempt, and of a cell."""

from collections import Counter

from msgspec.structs import replace

from harness.spec.outcomes import Outcome, gravest
from harness.verdicts.exceptions import raised
from harness.verdicts.observations import Attempt, Death, Stack
from harness.verdicts.results import Cell
from harness.verdicts.signatures import signature

_CRASHES = {
    "SIGSEGV": Outcome.SEGFAULT,
    "SIGBUS": Outcome.BUS,
    "SIGILL": Outcome.ILLEGAL,
    "SIGFPE": Outcome.FPE,
    "SIGABRT": Outcome.ABORT,
}


def _outcome_of_death(death: Death) -> Outcome:
    # Parents end their workers with signals all the time.
    return _CRASHES.get(death.signal, Outcome.KILLED if death.stack.first else Outcome.PASS)


def outcome_of(attempt: Attempt) -> Outcome:
    if attempt.spoiled:
        return Outcome.BROKEN
    seen = [_outcome_of_death(death) for death in attempt.deaths]
    if attempt.oom:
        seen.append(Outcome.OOM)
    if attempt.hang:
        seen.append(Outcome.HANG)
    if attempt.exit_status is not None:
        seen.append(Outcome.ERROR if attempt.exit_status else Outcome.PASS)
    if attempt.exit_status is None and gravest([*seen, Outcome.PASS]) is Outcome.PASS:
        return Outcome.BROKEN  # nobody saw the first process end
    return gravest(seen)


def deciding_stack(attempt: Attempt) -> Stack | None:
    """Of the first death that had the attempt's outcome, or the most telling one of its hang."""
    outcome = outcome_of(attempt)
    if outcome is Outcome.HANG and attempt.hang:
        return next(iter(attempt.hang.stacks), None)
    deaths = (death for death in attempt.deaths if outcome.is_bad and _outcome_of_death(death) is outcome)
    return next((death.stack for death in deaths), None)


def _signature_of(attempt: Attempt) -> str | None:
    return signature(
        outcome_of(attempt), deciding_stack(attempt), attempt.hang.state if attempt.hang else None
    )


def summed_up(cell: Cell) -> Cell:
    """The cell with all that follows from its attempts."""
    if not cell.attempts:
        return cell
    counts = Counter(outcome for outcome in map(outcome_of, cell.attempts) if outcome.is_evidence)
    if not counts:
        return replace(
            cell, outcome=Outcome.BROKEN, reason=cell.attempts[-1].spoiled or "No end was observed."
        )
    outcome = gravest(counts)
    deciding = [attempt for attempt in cell.attempts if outcome_of(attempt) is outcome]
    signatures = [_signature_of(attempt) if outcome.is_bad else None for attempt in deciding]
    commonest = next((text for text, _ in Counter(signatures).most_common() if text), None)
    stack = deciding_stack(deciding[signatures.index(commonest)])
    errors = (raised(attempt.stderr) for attempt in cell.attempts if outcome_of(attempt) is Outcome.ERROR)
    return replace(
        cell,
        outcome=outcome,
        counts={each: counts[each] for each in Outcome if each in counts},
        signature=commonest,
        frames=stack.frames if stack else (),
        exception=next(filter(None, errors), None),
        reason=None,
    )
