"""`try`: every combination of the releases that were named."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import product

from msgspec.structs import replace

from harness.environments.releases import Releases
from harness.errors import BadInput, Broken, Unavailable
from harness.progress import size_text
from harness.running.runner import Runner
from harness.search.questions import Question
from harness.search.setups import Point, Setups, name_of
from harness.search.trials import Trial, Trials
from harness.spec.model import Case, Environment, Variant
from harness.spec.outcomes import Outcome
from harness.verdicts.confidence import shortfall
from harness.verdicts.rating import needs
from harness.verdicts.results import Results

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


def run_point(
    trials: Trials, settings: Setups, point: Point, variant: Variant, name: str = "", one_hang: bool = False
) -> Trial:
    name = name or name_of(point)
    environments = [settings.environment(point, one, trials.imports) for one in settings.candidates(point)]
    if environments:
        return trials.first_with_evidence([replace(e, name=name) for e in environments], variant, one_hang)
    pins = {release.name: release.version for release in point}
    return trials.without_environment(name, pins, variant, settings.why_not(point))


def only_cell(runner: Runner, question: Question, releases: Releases) -> tuple[Case, Environment]:
    """The environment that `try` would run in, for a question that leaves no axis open."""
    script, point = question.script, tuple(line.releases[-1] for line in question.axes)
    if wide := next((line for line in question.axes if len(line.releases) > 1), None):
        raise BadInput(
            f"{wide.requirement} matches {len(wide.releases)} releases, and a shell opens one.",
            f"Pin it, as in {wide.name}=={wide.releases[-1].version}, or name it with --with.",
        )
    settings = Setups(question, releases, [point])
    failures: list[Broken | Unavailable] = []
    for setting in settings.candidates(point):
        environment = settings.environment(point, setting, script.first_imports)
        try:
            runner.prepared(environment).lock()
            return script.case(question.packages, [script.variant]), environment
        except (Broken, Unavailable) as error:
            failures.append(error)
    raise failures[0] if failures else Unavailable(settings.why_not(point))


def announce(trials: Trials, points: Sequence[Point]) -> None:
    """Says what they will cost, if that is much."""
    releases = {(one.name, one.version): one.size for point in points for one in point}
    size = sum(releases.values())
    if len(points) >= _MANY_ENVIRONMENTS or (len(points) > 1 and size > _MANY_BYTES):
        sizes = " x ".join(f"{n} of {name}" for name, n in Counter(name for name, _ in releases).items())
        trials.progress.say(
            f"{len(points)} environments ({sizes}). Unless they are cached, these releases are about "
            f"{size_text(size)} to download, and their dependencies come on top. --max-disk bounds the cache."
        )


def sweep(trials: Trials, question: Question, releases: Releases, variant: Variant) -> list[Trial]:
    points = points_of(question)
    settings = Setups(question, releases, points)
    announce(trials, points)
    hung = False

    def measure(point: Point) -> Trial:
        nonlocal hung
        trial = run_point(trials, settings, point, variant, one_hang=hung)
        hung = hung or (trial.cell.outcome is Outcome.HANG and not trial.is_flaky)
        advance(1)
        return trial

    with trials.progress.task(
        "running", len(points), "environments" if points[1:] else "environment"
    ) as advance:
        return confirmed(trials, trials.side_by_side(measure, points))


def confirmed(trials: Trials, found: Sequence[Trial]) -> list[Trial]:
    """With the attempts that a pass beside a flaky crash needs, as in the matrix."""
    by_key = {trial.cell.key: trial for trial in found}
    tried = set()
    while not trials.runner.conditions.attempts and any(trial.is_flaky for trial in by_key.values()):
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


def turning_points(found: Sequence[Trial], results: Results) -> list[Trial]:
    """What is worth saving of a sweep: the first variant that crashed, on both sides of each change."""
    doubted = {cell.key for cell in results.cells if cell.inconclusive}
    variant = next((trial.variant.name for trial in found if trial.bad), None)
    row = [
        t
        for t in found
        if t.variant.name == variant and t.verdict != "no evidence" and t.cell.key not in doubted
    ]
    states = ["good", *(trial.verdict for trial in row), "good"]
    return [trial for index, trial in enumerate(row) if len(set(states[index : index + 3])) > 1]
