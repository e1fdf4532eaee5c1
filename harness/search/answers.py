"""What a bisection found, as data. Its fields are those that `bisect --json` adds to the results."""

from itertools import takewhile

from msgspec import Struct

from harness.search.axes import Axis
from harness.search.findings import Findings
from harness.search.trials import Changes
from harness.spec.outcomes import Outcome
from harness.verdicts.confidence import rarest_seen_by
from harness.verdicts.outcomes import crashed_child
from harness.verdicts.ranges import Extent, Verdict, inferred


class Edge(Struct, frozen=True, kw_only=True):
    """Between a range's outermost bad release and the good one beyond it, or the end of the line."""

    unknown: tuple[str, ...] = ()  # releases in between that are neither good nor bad: the edge is a span
    unsure: tuple[str, ...] = ()  # those of them that did not crash, but in too few attempts
    changed: Changes = {}  # what else differs across it, older side first
    raises: str | None = None  # how the good release ends, if with an error
    attempts: int = 0  # of the good release
    commit: str | None = None  # the one that makes the change, as a sentence cites it
    rules_out: float | None = None  # the lowest rate that so many attempts see 19 times in 20
    unproven: bool = False  # the reproducer hides exceptions, so the good release may lack the call
    confounded: bool = False  # the bad release passes too among the good one's packages


class Range(Struct, frozen=True, kw_only=True):
    last_good: str | None
    first_bad: str
    last_bad: str
    first_fixed: str | None
    outcomes: tuple[Outcome, ...]
    signature: str | None
    raises: str | None  # the exception or exit status, where that is what was searched for
    flaky: bool
    in_child: bool  # it was never the first process that crashed
    before: Edge
    after: Edge


class PointVerdict(Struct, frozen=True, kw_only=True):
    version: str
    verdict: Verdict
    run: bool  # otherwise the verdict is inferred, or there is none
    yanked: bool
    local: bool
    reason: str | None = None  # why it could not be run, or gave no evidence
    doubt: str | None = None  # why its attempts without a crash prove less than they seem to
    passes_with: Changes | None = None  # it is bad, but good after these changes


class Answer(Struct, frozen=True, kw_only=True):
    package: str
    ranges: tuple[Range, ...]
    releases: tuple[PointVerdict, ...]
    not_run: int  # releases that could have been run
    specifier: str | None  # excludes the releases that may be bad
    conclusive: bool
    interrupted: bool


def answer_of(
    axis: Axis,
    findings: Findings,
    *,
    start: int | None = None,
    specifier: str | None = None,
    interrupted: bool = False,
) -> Answer:
    """`start` was said to be bad."""
    unusable = {index: Verdict.NO_EVIDENCE for index, point in enumerate(axis.points) if point.why_not}
    verdicts = inferred(findings.verdicts) | unusable | findings.verdicts
    ranges = tuple(_range(axis, findings, extent) for extent in findings.extents())
    if ranges:
        conclusive = not any(one.before.unsure or one.after.unsure for one in ranges)
    else:
        ran = [index for index, trial in findings.trials.items() if trial.cell.outcome.is_evidence]
        conclusive = bool(ran) and start is None and all(verdicts[index] == Verdict.GOOD for index in ran)
    return Answer(
        package=axis.name,
        ranges=ranges,
        releases=tuple(
            _point(axis, findings, index, verdicts.get(index, Verdict.NO_EVIDENCE))
            for index in range(len(axis.points))
        ),
        not_run=len(axis.points) - len(unusable.keys() | findings.trials.keys()),
        specifier=None if interrupted else specifier,
        conclusive=conclusive and not interrupted,
        interrupted=interrupted,
    )


def _point(axis: Axis, findings: Findings, index: int, verdict: Verdict) -> PointVerdict:
    point, trial, passing = axis.points[index], findings.trials.get(index), findings.passing_elsewhere(index)
    return PointVerdict(
        version=point.label,
        verdict=verdict,
        run=trial is not None,
        yanked=point.yanked,
        local=point.local,
        reason=trial.cell.reason if trial else point.why_not,
        doubt=findings.doubt(index),
        passes_with=findings.changes(trial, passing) if trial and passing else None,
    )


def _range(axis: Axis, findings: Findings, extent: Extent) -> Range:
    bad = [trial for index, trial in findings.bad.items() if extent.first_bad <= index <= extent.last_bad]
    outcomes = {o for trial in bad for o in trial.cell.counts if o.is_bad or o is trial.cell.outcome}
    labels = [point.label for point in axis.points]
    return Range(
        last_good=None if extent.last_good is None else labels[extent.last_good],
        first_bad=labels[extent.first_bad],
        last_bad=labels[extent.last_bad],
        first_fixed=None if extent.first_fixed is None else labels[extent.first_fixed],
        outcomes=tuple(outcome for outcome in Outcome if outcome in outcomes),
        signature=next((trial.cell.signature for trial in reversed(bad) if trial.cell.signature), None),
        raises=next((trial.raises for trial in bad if not trial.cell.bad), None),
        flaky=any(trial.rate.is_flaky for trial in bad),
        in_child=all(crashed_child(trial.cell) for trial in bad),
        before=_edge(axis, findings, extent.first_bad, -1),
        after=_edge(axis, findings, extent.last_bad, 1),
    )


def _edge(axis: Axis, findings: Findings, bad: int, step: int) -> Edge:
    verdicts, outwards = findings.verdicts, range(bad + step, len(axis.points) if step > 0 else -1, step)
    between = list(takewhile(lambda i: verdicts.get(i) not in (Verdict.BAD, Verdict.GOOD), outwards))
    unknown = tuple(axis.points[index].label for index in sorted(between))
    unsure = tuple(axis.points[i].label for i in sorted(between) if verdicts.get(i) == Verdict.UNSURE)
    beyond = bad + step * (len(between) + 1)
    if verdicts.get(beyond) != Verdict.GOOD:
        return Edge(unknown=unknown, unsure=unsure)
    good, changed, passing = (
        findings.trials[beyond],
        findings.across(bad, beyond),
        findings.passing_elsewhere(bad),
    )
    return Edge(
        unknown=unknown,
        unsure=unsure,
        changed=changed,
        raises=good.raises,
        attempts=good.cell.total,
        unproven=not good.raises and findings.sites.may_hide_exceptions(),
        rules_out=round(rarest_seen_by(good.cell.total), 4),
        confounded=bool(changed and passing and len(findings.changes(passing, good)) < len(changed)),
    )
