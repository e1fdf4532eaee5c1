"""Every combination of the releases that a question names, and the environment of each."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import product

from msgspec.structs import replace

from harness.errors import BadInput, Broken, Obstacle, Unavailable
from harness.progress import Progress, size_text
from harness.search.questions import Question
from harness.search.request import Search
from harness.search.setups import Pins, Setups
from harness.search.trials import Trial, TrialRunner
from harness.spec.model import Environment, Variant

MOST_ENVIRONMENTS = 2000
_MANY_ENVIRONMENTS = 12
_MANY_BYTES = 500_000_000


def points_of(question: Question) -> list[Pins]:
    if (count := math.prod(len(line.releases) for line in question.axes)) > MOST_ENVIRONMENTS:
        sizes = " x ".join(f"{len(line.releases)} of {line.name}" for line in question.axes)
        raise BadInput(
            f"That makes {count:,} environments ({sizes}), over the limit of {MOST_ENVIRONMENTS:,}.",
            "Narrow the ranges, name with --with the packages that are no axis, or use `crashmatrix bisect`.",
        )
    return list(product(*(line.releases for line in question.axes)))


def announce(progress: Progress, points: Sequence[Pins]) -> None:
    """Says what running these will cost, if that is much."""
    releases = {(one.name, one.label): one.size for point in points for one in point}
    size = sum(releases.values())
    if len(points) >= _MANY_ENVIRONMENTS or (len(points) > 1 and size > _MANY_BYTES):
        sizes = " x ".join(f"{n} of {name}" for name, n in Counter(name for name, _ in releases).items())
        progress.say(
            f"{len(points)} environments ({sizes}). Unless they are cached, these releases are about "
            f"{size_text(size)} to download, and their dependencies come on top. --max-disk bounds the cache."
        )


def run_point(
    trials: TrialRunner,
    setups: Setups,
    point: Pins,
    variant: Variant,
    name: str = "",
    one_hang: bool = False,
) -> Trial:
    name = name or setups.name_for(point)
    if candidates := setups.candidates(point):
        environments = (replace(setups.environment(point, setup), name=name) for setup in candidates)
        return trials.run(environments, variant, one_hang)
    pins = {release.name: release.version for release in point}
    return trials.without_environment(name, pins, variant, setups.why_not(point))


def only_point(question: Question) -> Pins:
    """For the commands that work in one environment."""
    if wide := next((line for line in question.axes if len(line.releases) > 1), None):
        raise BadInput(
            f"{wide.requirement} matches {len(wide.releases)} releases, and this command takes one.",
            f"Pin it, as in {wide.name}=={wide.releases[-1].version}, or name it with --with.",
        )
    return tuple(line.releases[-1] for line in question.axes)


def run_only_point(search: Search, question: Question, trials: TrialRunner) -> Trial:
    point = only_point(question)
    setups = Setups(question, search.releases, [point])
    return run_point(trials, setups, point, trials.reproducer.variant, one_hang=True)


def only_environment(search: Search, question: Question) -> Environment:
    """The one that `try` would start in. If its packages do not import, they are installed all the same."""
    point = only_point(question)
    setups = Setups(question, search.releases, [point])
    failures: list[tuple[Environment, Broken | Unavailable]] = []
    for environment in (setups.environment(point, setup) for setup in setups.candidates(point)):
        try:
            search.runner.prepared(environment).lock()
            return environment
        except (Broken, Unavailable) as error:
            failures.append((environment, error))
    for environment, failure in failures:
        if failure.obstacle is Obstacle.IMPORT_FAILS:
            search.runner.fetcher.progress.say(failure.message)
            return replace(environment, checks_imports=False)
    raise failures[0][1] if failures else Unavailable(setups.why_not(point))
