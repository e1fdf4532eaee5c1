"""How many attempts are enough."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from harness.spec.outcomes import Outcome
from harness.verdicts.outcomes import outcome_of
from harness.verdicts.results import Cell

MISS_CHANCE = 0.05
STEADY_ATTEMPTS = 3
STEADY_HANGS = 2  # each costs a whole time limit
FLAKY_ATTEMPTS = 10
# For a pass where a crash is expected, but no rate has been seen. It finds a crash of one attempt in seven.
BLIND_ATTEMPTS = 20


class Need(NamedTuple):
    """The attempts without a crash that it takes to believe a pass."""

    traced: int
    untraced: int
    because: str


def wants_another(outcomes: Sequence[Outcome]) -> bool:
    """A cell's first round: few attempts while they agree, and enough for a rate once they do not."""
    if len(set(outcomes)) > 1:
        return len(outcomes) < FLAKY_ATTEMPTS
    return len(outcomes) < (STEADY_HANGS if Outcome.HANG in outcomes else STEADY_ATTEMPTS)


def attempts_to_see(rate: Fraction) -> int:
    """The fewest with which a crash at this rate is missed less than 5% of the time."""
    return 1 if rate == 1 else math.floor(math.log(MISS_CHANCE) / math.log(1 - rate)) + 1


def need_beside(crashing: Cell) -> Need:
    """Tracing can lower a race's rate, so the fix of a flaky crash is confirmed untraced as well."""
    rate = Fraction(crashing.bad, crashing.total)
    attempts = attempts_to_see(rate)
    because = f"{crashing.variant} failed {crashing.bad} of {crashing.total} in {crashing.environment}"
    return Need(attempts, attempts if rate < 1 else 0, because)


def shortfall(cell: Cell, need: Need) -> tuple[int, int]:
    """How many more attempts it takes, traced and untraced."""
    if cell.outcome.is_bad or not cell.outcome.is_evidence:
        return 0, 0
    counted = [attempt for attempt in cell.attempts if outcome_of(attempt).is_evidence]
    # Where tracing is forbidden, one attempt is the most that can be had of both kinds.
    traced = sum(attempt.traced or attempt.unseen is not None for attempt in counted)
    untraced = sum(not attempt.traced for attempt in counted)
    return max(need.traced - traced, 0), max(need.untraced - untraced, 0)


def doubt_about(cell: Cell, need: Need | None) -> str | None:
    """Why a cell cannot be believed; mostly, why one without a crash could have missed it."""
    if cell.outdated:
        return "its case or environment has changed since; measure it again"
    if cell.outcome.is_bad or not cell.outcome.is_evidence:
        return None
    if reason := next(filter(None, (attempt.unseen or attempt.spoiled for attempt in cell.attempts)), None):
        return reason
    if need and any(shortfall(cell, need)):
        untraced = f", and {need.untraced} untraced" if need.untraced else ""
        return f"{need.because}; ruling that out here takes {need.traced} attempts{untraced}"
    return None
