"""`try`: every combination of the releases that were named."""

import math
from collections.abc import Sequence
from itertools import product

from harness.errors import BadInput
from harness.progress import size_text
from harness.search.questions import Question
from harness.search.releases import Releases
from harness.search.settings import Point, Settings, name_of
from harness.search.trials import Trial, Trials
from harness.spec.model import Variant
from harness.spec.outcomes import Outcome
from harness.verdicts.rates import shortfall
from harness.verdicts.rating import needs

MOST_ENVIRONMENTS = 2000
_MANY_ENVIRONMENTS = 12
_MANY_BYTES = 500_000_000


def points_of(question: Question) -> list[Point]:
    if (count := math.prod(len(line.releases) for line in question.axes)) > MOST_ENVIRONMENTS:
        sizes = " x ".join(f"{len(line.releases)} of {line.name}" for line in question.axes)
        raise BadInput(
            f"That makes {count:,} environments ({sizes}), over the limit of {MOST_ENVIRONMENTS:,}.",
            "Narrow the ranges, name with --with the packages that are no axis, or use `crashmatrix bisect`.",
        )
    return list(product(*(line.releases for line in question.axes)))


def sweep(trials: Trials, question: Question, releases: Releases, variant: Variant) -> list[Trial]:
    points = points_of(question)
    settings = Settings(question, releases, points)
    size = sum(release.size for line in question.axes for release in line.releases)
    if len(points) >= _MANY_ENVIRONMENTS or size > _MANY_BYTES:
        sizes = " x ".join(f"{len(line.releases)} of {line.name}" for line in question.axes)
        trials.progress.say(
            f"{len(points)} environments ({sizes}). Unless they are cached, these releases are about "
            f"{size_text(size)} to download, and their dependencies come on top."
        )
    hung = False

    def measure(point: Point) -> Trial:
        nonlocal hung
        environments = [
            settings.environment(point, one, trials.imports) for one in settings.candidates(point)
        ]
        if environments:
            trial = trials.first_with_evidence(environments, variant, one_hang=hung)
        else:
            pins = {release.name: release.version for release in point}
            trial = trials.without_environment(name_of(point), pins, variant, settings.why_not(point))
        hung = hung or (trial.cell.outcome is Outcome.HANG and not trial.is_flaky)
        advance(1)
        return trial

    with trials.progress.task("running", len(points), "environments") as advance:
        return confirmed(trials, trials.side_by_side(measure, points))


def confirmed(trials: Trials, found: Sequence[Trial]) -> list[Trial]:
    """With the attempts that a pass beside a flaky crash needs, as in the matrix."""
    by_key = {trial.cell.key: trial for trial in found}
    tried = set()
    while not trials.lab.conditions.attempts and any(trial.is_flaky for trial in by_key.values()):
        results = trials.results(list(by_key.values()))
        short = [
            (by_key[key], need)
            for key, need in needs(results.cells, results.cases).items()
            if any(shortfall(by_key[key].cell, need)) and (key, need[:2]) not in tried
        ]
        if not short:
            break
        tried |= {(trial.cell.key, need[:2]) for trial, need in short}
        by_key |= {one.cell.key: one for one in trials.side_by_side(lambda job: trials.confirm(*job), short)}
    return list(by_key.values())
