"""How many attempts it takes to believe that a release is free of a crash that comes and goes."""

import math
from collections.abc import Sequence
from fractions import Fraction

from harness.search.trials import Trial
from harness.verdicts.rates import MISS_CHANCE, Need, attempts_to_see

# A race gets rarer from one release to the next without being fixed. Where attempts are quick, an edge
# gets enough of them to see a crash of one in a hundred.
_RARE = Fraction(1, 100)
_SECONDS_FOR_RARE = 60


def attempts_to_tell(bad: int, total: int) -> int:
    """The fewest passes that differ from `bad` of `total` at 95% confidence, by Fisher's exact test.

    Unlike the rate alone, it allows for the few attempts that the rate was taken from.
    """
    passes = attempts_to_see(Fraction(bad, total))
    while math.comb(total, bad) > MISS_CHANCE * math.comb(total + passes, bad):
        passes += 1 + passes // 50
    return passes


def need_against(crashing: Sequence[Trial], good: Trial, *, is_edge: bool, is_exact: bool) -> Need:
    """What a pass needs beside these crashes. With `is_exact` the user has fixed the number of attempts."""
    rarest = min(crashing, key=lambda trial: trial.bad / trial.cell.total)
    bad, total = rarest.bad, rarest.cell.total
    because = f"it failed {bad} of {total} in {rarest.environment.name}"
    attempts = attempts_to_see(Fraction(bad, total))
    if bad == total or is_exact:
        return Need(attempts, 0, because)
    if is_edge:
        affordable = min(attempts_to_see(_RARE), int(_SECONDS_FOR_RARE / max(good.seconds, 0.01)))
        # Half of them are untraced, since tracing can make a race rarer.
        attempts = max(attempts, math.ceil(max(attempts_to_tell(bad, total), affordable) / 2))
    return Need(attempts, attempts, because)
