"""Two trials side by side, for the questions that need no axis."""

from harness.search.findings import Findings
from harness.search.trials import Trial, TrialRunner
from harness.verdicts.confidence import at_edge


def pair_of(trials: TrialRunner, one: Trial, other: Trial) -> Findings:
    """Findings in which they are the points 0 and 1."""
    return Findings(trials.reproducer, trials.symptom, tried={0: (one,), 1: (other,)})


def compared(trials: TrialRunner, one: Trial, other: Trial, *, is_edge: bool = False) -> Findings:
    """The pair, after a pass beside a failure has had the attempts that it takes to believe it."""
    pair = pair_of(trials, one, other)
    if not (pair.need and pair.good()):
        return pair
    (index,) = pair.good()
    need = at_edge(pair.need, pair.trials[index].cell) if is_edge else pair.need
    return pair.with_trial(index, trials.confirmed(pair.trials[index], need))
