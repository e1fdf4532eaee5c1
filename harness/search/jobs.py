"""What a bisection runs besides the points that its strategy names. Each function is pure."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from harness.search.axes import Axis
from harness.search.findings import Findings
from harness.search.trials import Trial
from harness.spec.model import Environment
from harness.spec.outcomes import Outcome
from harness.verdicts.confidence import BLIND_NEED, SPARE_SECONDS, STEADY_ATTEMPTS, Need, at_edge
from harness.verdicts.ranges import Verdict, inferred

# Probes get a short time limit, and only the hangs at a range's edges are given the whole one.
SHORT_LIMIT = 10
_USUAL_LIMIT = 60  # a checker stretches both limits alike
_SLACK = 5
# Points that could be inferred are run all the same if that takes no more than this many seconds.
CHEAP_SECONDS = 10
# What preparing an environment costs one core: locking and checking it, and each new byte of its wheels.
_SECONDS_AN_ENVIRONMENT, _BYTES_A_SECOND = 0.3, 8_000_000


class Probe(NamedTuple):
    """One point to run, in the first of some environments that gives evidence."""

    point: int
    environments: tuple[Environment, ...] = ()
    then_own: bool = True  # whether the axis's own environments for it come after those
    model: int | None = None  # the neighbour whose packages it borrows
    timeout: float | None = None  # None: the short limit


def short_limit(findings: Findings, whole: float) -> float:
    longest = max((trial.longest for trial in findings.trials.values()), default=0)
    return min(max(SHORT_LIMIT * max(whole / _USUAL_LIMIT, 1), round(_SLACK * longest)), whole)


def probes(
    axis: Axis, findings: Findings, indexes: Sequence[int], start: int | None = None
) -> Iterator[Probe]:
    """A bad point's neighbour starts out among that one's packages, which saves running it twice."""
    models = {index: _asked(trial) for index, trial in findings.bad.items()}
    if start is not None and start in indexes:
        models[start] = next(iter(axis.environments(start)))
    for index in indexes:
        beside = [models[other] for other in (index - 1, index + 1) if other in models]
        yield Probe(index, tuple(axis.like(index, beside[0]) if beside else ()))


def among_own_packages(axis: Axis, findings: Findings) -> Iterator[Probe]:
    """Points that raise among a neighbour's packages, which may be what they raise over."""
    for index, trial in findings.trials.items():
        can_borrow = trial.raises and not trial.bad and axis.like(index, _asked(trial))
        if can_borrow and (own := next(iter(axis.environments(index)))) != trial.asked:
            yield Probe(index, (own,), then_own=False)


def on_other_pythons(axis: Axis, findings: Findings, suspects: Iterable[int]) -> Iterator[Probe]:
    """A crash can need one Python's layout of the heap, so until one is seen the likeliest get the others."""
    for index in () if findings.bad else set(suspects).intersection(findings.good()):
        best = next(iter(axis.environments(index)))
        yield from (Probe(index, tuple(some), False) for some in axis.on_other_pythons(index, best))


def held_alike(axis: Axis, findings: Findings, *, moving_bad: bool) -> Iterator[Probe]:
    """One side of each edge among the other side's packages, so that only the point itself differs."""
    for bad, good in findings.edges():
        moved, model = (bad, good) if moving_bad else (good, bad)
        environments = findings.across(bad, good) and axis.like(moved, _asked(findings.trials[model]))
        if environments and environments[0] != findings.trials[moved].asked:
            yield Probe(moved, tuple(environments), False, model)


def hangs_to_await(findings: Findings, whole: float, is_exact: bool) -> Iterator[Probe]:
    """Hangs at an edge get the whole time limit. If one was only slow, the limit of the others grows too."""
    limit, boundaries = short_limit(findings, whole), findings.boundaries()
    for index, trial in findings.bad.items():
        if trial.cell.outcome is Outcome.HANG:
            is_single = trial.cell.total == 1 and not is_exact
            if index in boundaries and (trial.variant.timeout < whole or is_single):
                yield Probe(index, (_asked(trial),), False, timeout=whole)
            elif trial.variant.timeout < limit / 2:
                yield Probe(index, (_asked(trial),), False, timeout=limit)


def unrun(axis: Axis, findings: Findings) -> list[int]:
    return [i for i, point in enumerate(axis.points) if i not in findings.trials and not point.why_not]


def cheap_rest(axis: Axis, findings: Findings, cores: int) -> list[int]:
    """All the points that were not run, if they are likely to take only a few seconds, or else none."""
    rest, likely = unrun(axis, findings), inferred(findings.leads)
    ran = [trial for trial in findings.trials.values() if trial.cell.attempts]
    if not (rest and findings.bad):
        return []

    def quickest(trial: Trial) -> float:
        return min(attempt.seconds for attempt in trial.cell.attempts)

    passes = max(STEADY_ATTEMPTS, sum((findings.need or BLIND_NEED)[:2]))
    passing = passes * median_low([quickest(trial) for trial in ran if not trial.bad] or [0])
    failing = median_low(trial.cell.total * quickest(trial) for trial in findings.bad.values())
    attempting = sum(failing if likely.get(index) == Verdict.BAD else passing for index in rest)
    return rest if (len(rest) * _seconds_to_prepare(ran) + attempting) / cores <= CHEAP_SECONDS else []


def _seconds_to_prepare(ran: Sequence[Trial]) -> float:
    """For one more point. It goes by sizes where it can, which a busy machine or a warm cache do not skew."""
    locks = [trial.lock for trial in ran if trial.lock]
    files = [{one.sha256: one.size for one in (*lock.conda, *lock.pypi)} for lock in locks]
    if len(locks) < 2 or any(not one.file.endswith(".whl") for lock in locks for one in lock.pypi):
        return max(trial.preparing for trial in ran)
    new = (sum(own[key] for key in own.keys() - other.keys()) for own, other in pairwise(files))
    return _SECONDS_AN_ENVIRONMENT + median_low(new) / _BYTES_A_SECOND


def passes_to_confirm(
    findings: Findings, start: int | None, cores: int, *, is_final: bool
) -> dict[int, tuple[Trial, Need]]:
    """Each good point with its need. Only an edge that is final is worth more attempts than it needs."""
    good, need = findings.good(), findings.need
    if need is None:
        sample = [start] if start in good else [*good[:1], *good[len(good) // 2 :][:1], *good[-1:]]
        return {i: (findings.trials[i], BLIND_NEED) for i in sample if i is not None}
    at_edges = {index for _, index in findings.edges() if is_final}
    spare = max(SPARE_SECONDS, sum(trial.preparing for trial in findings.trials.values()) / cores / 10)
    trials = {index: findings.trials[index] for index in good}
    return {i: (one, at_edge(need, one.cell, spare) if i in at_edges else need) for i, one in trials.items()}


def _asked(trial: Trial) -> Environment:
    return trial.asked or trial.environment
