"""How many attempts are enough. The matrix and the searches share these rules."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from harness.spec.outcomes import Outcome
from harness.verdicts.outcomes import outcome_of
from harness.verdicts.results import Cell

MISS_CHANCE = 0.05
STEADY_ATTEMPTS = 3
STEADY_HANGS = 2  # each costs a whole time limit
FLAKY_ATTEMPTS = 10
# A crash can get rarer from one release to the next without being fixed, so the release beside it gets
# more attempts while they are cheap: enough to see one crash in 20, or in 100 where it comes and goes.
SPARE_SECONDS = 1
_EDGE_ATTEMPTS = 60
_FLAKY_EDGE_ATTEMPTS = 300
_FLAKY_EDGE_SECONDS = 60


class Rate(NamedTuple):
    """How many of some attempts failed."""

    failed: int
    total: int

    @property
    def share(self) -> float:
        return self.failed / self.total

    @property
    def is_flaky(self) -> bool:
        return 0 < self.failed < self.total

    def plus(self, other: "Rate") -> "Rate":
        return Rate(self.failed + other.failed, self.total + other.total)


class Need(NamedTuple):
    """The attempts without a crash that it takes to believe a pass."""

    traced: int
    untraced: int = 0
    rate: Rate | None = None  # of the crash that is to be ruled out, if one was seen
    seen_in: str = ""  # the environment that has this rate
    wanted: int = 0  # attempts in all that are worth making, though a pass is believed with fewer


# For a pass where a crash is expected, but no rate has been seen. It finds a crash of one attempt in seven.
BLIND_NEED = Need(20)


def wants_another(counts: Mapping[Outcome, int]) -> bool:
    """A cell's first round: few attempts while they agree, and enough for a rate once they do not."""
    if len(counts) > 1:
        return sum(counts.values()) < FLAKY_ATTEMPTS
    return sum(counts.values()) < (STEADY_HANGS if Outcome.HANG in counts else STEADY_ATTEMPTS)


def attempts_to_see(share: float) -> int:
    """The fewest attempts that miss a crash at this rate less than 5% of the time."""
    return 1 if share == 1 else math.floor(math.log(MISS_CHANCE) / math.log(1 - share)) + 1


def rarest_seen_by(attempts: int) -> float:
    """The lowest rate of crashes that so many attempts would miss only 5% of the time."""
    return 1 - math.pow(MISS_CHANCE, 1 / attempts)


def luck(one: Rate, other: Rate) -> float:
    """Fisher's exact test, one-sided: how often one common rate gives two samples this far apart."""
    high, low = sorted((one, other), key=lambda rate: -rate.share)
    both = high.plus(low)

    def ways(n: int, k: int) -> float:
        return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)

    return sum(
        math.exp(ways(high.total, k) + ways(low.total, both.failed - k) - ways(both.total, both.failed))
        for k in range(high.failed, min(high.total, both.failed) + 1)
    )


def need_beside(rate: Rate, seen_in: str) -> Need:
    """What rules out a crash at this rate. Tracing can make a race rarer, so it is tried untraced too."""
    attempts = attempts_to_see(rate.share)
    return Need(attempts, attempts if rate.is_flaky else 0, rate, seen_in)


def at_edge(need: Need, passing: Cell, spare_seconds: float = SPARE_SECONDS) -> Need:
    """The need of a release that lies next to a crashing one, on which "fixed" or "last good" will rest."""
    seconds = max(min((attempt.seconds for attempt in passing.attempts), default=math.inf), 0.001)
    if not (need.rate and need.rate.is_flaky):
        return need._replace(wanted=min(_EDGE_ATTEMPTS, int(spare_seconds / seconds)))
    # The rate itself was taken from few attempts, which Fisher's test allows for.
    passes = need.traced
    while luck(need.rate, Rate(0, passes)) > MISS_CHANCE:
        passes += 1 + passes // 50
    return need._replace(wanted=max(passes, min(_FLAKY_EDGE_ATTEMPTS, int(_FLAKY_EDGE_SECONDS / seconds))))


def shortfall(cell: Cell, need: Need) -> tuple[int, int]:
    """How many more attempts it takes to believe the cell, traced and untraced."""
    if cell.outcome.is_bad or not cell.outcome.is_evidence:
        return 0, 0
    counted = [attempt for attempt in cell.attempts if outcome_of(attempt).is_evidence]
    # Where tracing is forbidden, one attempt is the most that can be had of both kinds.
    traced = sum(attempt.traced or attempt.unseen is not None for attempt in counted)
    untraced = sum(not attempt.traced for attempt in counted)
    return max(need.traced - traced, 0), max(need.untraced - untraced, 0)


def rules_out(cell: Cell, need: Need) -> bool:
    """Whether its attempts, traced or not, would miss the crash less than 5% of the time."""
    return cell.total >= need.traced and not any(attempt.unseen for attempt in cell.attempts)


def doubt_about(cell: Cell, need: Need | None) -> str | None:
    """The sentence stored as `inconclusive`: mostly, why a cell without a crash could have missed it."""
    if cell.outdated:
        return "its case or environment has changed since; measure it again"
    if cell.outcome.is_bad or not cell.outcome.is_evidence:
        return None
    if reason := next(filter(None, (attempt.unseen or attempt.spoiled for attempt in cell.attempts)), None):
        return reason
    if need and any(shortfall(cell, need)):
        seen = need.rate and f"it failed {need.rate.failed} of {need.rate.total} in {need.seen_in}"
        untraced = f", and {need.untraced} untraced" if need.untraced else ""
        return f"{seen or 'a crash is expected'}; ruling that out here takes {need.traced} attempts{untraced}"
    return None
