"""What a bisection found, as data. Its fields are those that `bisect --json` adds to the results."""

from msgspec import Struct

from harness.search.bisection import Bisection
from harness.search.ranges import Extent, exclusion, extents, inferred
from harness.search.trials import Changes, Trial, Verdict
from harness.spec.outcomes import Outcome


class Edge(Struct, frozen=True, kw_only=True):
    """Between a range's outermost bad release and the good one beyond it, or the end of the line."""

    unknown: tuple[str, ...] = ()  # releases in between that gave no evidence: the edge is a span
    changed: Changes = {}  # what else differs across it, older side first
    raises: str | None = None  # how the good release ends, if with an error
    attempts: int = 0  # of the good release
    confounded: bool = False  # the bad release passes too among the good one's packages


class Range(Struct, frozen=True, kw_only=True):
    last_good: str | None
    first_bad: str
    last_bad: str
    first_fixed: str | None
    outcomes: tuple[Outcome, ...]
    signature: str | None
    flaky: bool
    before: Edge
    after: Edge


class Standing(Struct, frozen=True, kw_only=True):
    version: str
    verdict: Verdict
    run: bool  # otherwise the verdict is inferred, or the index shows that it cannot be installed
    yanked: bool
    local: bool
    doubt: str | None = None  # why its passes prove too little
    passes_with: Changes | None = None  # it is bad, but good after these changes


class Answer(Struct, frozen=True, kw_only=True):
    package: str
    ranges: tuple[Range, ...]
    releases: tuple[Standing, ...]
    specifier: str | None  # excludes the bad releases
    conclusive: bool


def answer_of(bisection: Bisection) -> Answer:
    verdicts, found = bisection.verdicts, bisection.found
    everything = inferred(verdicts) | verdicts
    standings = tuple(
        Standing(
            version=release.version,
            verdict=everything.get(index, "no evidence"),
            run=index in found and found[index].environment.python is not None,
            yanked=release.yanked,
            local=release.wheel is not None,
            doubt=bisection.doubts.get(index),
            passes_with=_passes_with(bisection, index),
        )
        for index, release in enumerate(bisection.releases)
    )
    ranges = tuple(_range(bisection, extent) for extent in extents(verdicts, bisection.differ))
    blurred = {version for one in ranges for version in (*one.before.unknown, *one.after.unknown)}
    is_in_doubt = any(one.doubt and one.version in blurred for one in standings)
    return Answer(
        package=bisection.releases[0].name,
        ranges=ranges,
        releases=standings,
        specifier=exclusion(bisection.releases, verdicts),
        conclusive=not is_in_doubt if ranges else "good" in verdicts.values() and bisection.start is None,
    )


def _passes_with(bisection: Bisection, index: int) -> Changes | None:
    passing = bisection.passes_alone.get(index)
    return bisection.changes(bisection.found[index], passing) if passing else None


def _range(bisection: Bisection, extent: Extent) -> Range:
    inside = range(extent.first_bad, extent.last_bad + 1)
    bad = [trial for index in inside if (trial := bisection.found.get(index)) and trial.bad]
    outcomes = {o for trial in bad for o in trial.cell.counts if o.is_bad or o is trial.cell.outcome}
    versions = [release.version for release in bisection.releases]
    return Range(
        last_good=None if extent.last_good is None else versions[extent.last_good],
        first_bad=versions[extent.first_bad],
        last_bad=versions[extent.last_bad],
        first_fixed=None if extent.first_fixed is None else versions[extent.first_fixed],
        outcomes=tuple(outcome for outcome in Outcome if outcome in outcomes),
        signature=next((trial.cell.signature for trial in reversed(bad) if trial.cell.signature), None),
        flaky=any(trial.is_flaky for trial in bad),
        before=_edge(bisection, extent.first_bad, -1),
        after=_edge(bisection, extent.last_bad, 1),
    )


def _edge(bisection: Bisection, bad: int, step: int) -> Edge:
    verdicts, index = bisection.verdicts, bad + step
    unknown = []
    while 0 <= index < len(bisection.releases) and verdicts.get(index) not in ("bad", "good"):
        unknown.append(bisection.releases[index].version)
        index += step
    if verdicts.get(index) != "good":
        return Edge(unknown=tuple(unknown[::step]))
    good = bisection.found[index]
    changed = bisection.changes(*(bisection.found[one] for one in sorted((bad, index))))
    passing = bisection.passes_alone.get(bad)
    return Edge(
        unknown=tuple(unknown[::step]),
        changed=changed,
        raises=error_of(good),
        attempts=good.cell.total,
        confounded=bool(changed and passing and len(bisection.changes(passing, good)) < len(changed)),
    )


def error_of(trial: Trial) -> str | None:
    if Outcome.ERROR not in trial.cell.counts:
        return None
    return str(trial.cell.exception or "an exit status other than 0")
