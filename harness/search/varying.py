"""--vary: the conditions that hide a crash, or bring it out."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from harness.reports.phrases import counts
from harness.search.comparing import compared
from harness.search.trials import Trial, TrialRunner
from harness.spec.model import MIB, Limits, Variant
from harness.text import listed
from harness.verdicts.ranges import Verdict


class _Condition(NamedTuple):
    name: str
    variables: dict[str, str]
    stack: int = Limits().stack
    reveals: bool = True  # whether it is worth a search of its own when nothing crashes without it


def _threads(count: int) -> dict[str, str]:
    return dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), str(count))


_CONDITIONS = (
    _Condition("debug-allocator", {"PYTHONMALLOC": "debug"}),
    _Condition("poisoned-malloc", {"PYTHONMALLOC": "malloc", "MALLOC_PERTURB_": "165", "MALLOC_CHECK_": "3"}),
    _Condition("one-thread", _threads(1), reveals=False),
    # Otherwise MKL uses no more threads than there are cores.
    _Condition("eight-threads", _threads(8) | {"MKL_DYNAMIC": "FALSE"}),
    _Condition("small-stack", {}, 1 * MIB),
    _Condition("large-stack", {}, 256 * MIB, reveals=False),
)


class Effect(Struct, frozen=True, kw_only=True):
    """What one condition does in one environment."""

    environment: str
    condition: str
    description: str
    matters: bool | None  # None: too little evidence
    without: str
    under: str


def _conditions(plain: Variant, fixed: Mapping[str, str], *, revealing: bool = False) -> list[Variant]:
    """The variant under each condition, except those that the user's own variables would overrule."""
    return [
        replace(
            plain,
            name=one.name,
            description=" ".join(f"{key}={value}" for key, value in one.variables.items())
            or f"a stack of {one.stack // MIB} MiB",
            variables=plain.variables | one.variables,
            limits=replace(plain.limits, stack=one.stack) if not one.variables else plain.limits,
        )
        for one in _CONDITIONS
        if not one.variables.keys() & fixed.keys() and (one.reveals or not revealing)
    ]


def revealing(trials: TrialRunner) -> list[Variant]:
    """The reproducer under each condition that could bring a crash out."""
    return _conditions(trials.reproducer.variant, trials.runner.conditions.variables, revealing=True)


def to_search(trials: TrialRunner, varies: bool) -> Iterator[Variant]:
    yield trials.reproducer.variant
    for variant in revealing(trials) if varies else ():
        trials.progress.say(f"Nothing crashed so far. Searching with {variant.description}.")
        yield variant


def vary(trials: TrialRunner, found: Sequence[Trial]) -> tuple[list[Trial], list[Effect]]:
    """Runs each of these environments under the conditions that it has not had. Gives all the trials."""
    plain = trials.reproducer.variant
    variants = [plain, *_conditions(plain, trials.runner.conditions.variables)]
    every, effects = {trial.cell.key: trial for trial in found}, []
    for base in (trial for trial in found if trial.cell.outcome.is_evidence):
        jobs = [
            ([base.environment], variant, True) for variant in variants if variant.name != base.variant.name
        ]
        run = {
            one.variant.name: one for one in (base, *trials.each("varying", lambda j: trials.run(*j), jobs))
        }
        for variant in variants[1:]:
            run[plain.name], run[variant.name], matters = _compared(
                trials, run[plain.name], run[variant.name]
            )
            without, under = (run[name].cell for name in (plain.name, variant.name))
            effects.append(
                Effect(
                    environment=base.environment.name,
                    condition=variant.name,
                    description=variant.description,
                    matters=matters,
                    without=counts(without.counts) or without.outcome,
                    under=counts(under.counts) or under.outcome,
                )
            )
        every |= {trial.cell.key: trial for trial in run.values()}
    return list(every.values()), effects


def _compared(trials: TrialRunner, *pair: Trial) -> tuple[Trial, Trial, bool | None]:
    """Two trials, with a pass beside a failure confirmed, and whether they differ, if that can be told."""
    findings = compared(trials, *pair)
    one, other = findings.trials.values()
    if not (one.cell.outcome.is_evidence and other.cell.outcome.is_evidence):
        return one, other, None
    if len(findings.bad) == 1:
        return one, other, True if Verdict.GOOD in findings.verdicts.values() else None
    return one, other, one.cell.outcome != other.cell.outcome


def describe(effects: Sequence[Effect]) -> Iterator[str]:
    for one in effects:
        if one.matters is not False:
            yield (
                f"{one.condition} ({one.description}) {'matters' if one.matters else 'may matter'} in "
                f"{one.environment}: {one.under} with it, {one.without} without."
            )
    names = dict.fromkeys(one.condition for one in effects)
    if idle := [name for name in names if all(e.matters is False for e in effects if e.condition == name)]:
        yield f"No effect: {listed(idle, 10)}."
