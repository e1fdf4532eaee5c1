"""--vary: the conditions that hide a crash, or bring it out."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from harness.reports.phrases import counts
from harness.search.confidence import need_against
from harness.search.trials import Trial, Trials
from harness.spec.model import MIB, Limits, Variant
from harness.text import listed
from harness.verdicts.rates import doubt_about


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


def to_search(trials: Trials, varies: bool) -> Iterator[Variant]:
    """The script as it is, and then under each condition that could bring a crash out."""
    yield trials.script.variant
    if varies:
        for variant in _conditions(trials.script.variant, trials.runner.conditions.variables, revealing=True):
            trials.progress.say(f"Nothing crashed so far. Searching with {variant.description}.")
            yield variant


def vary(trials: Trials, found: Sequence[Trial]) -> tuple[list[Trial], list[Effect]]:
    """Runs each of these environments under the conditions that it has not had."""
    plain = trials.script.variant

    def under_each(base: Trial) -> Iterator[tuple[Trial, Trial]]:
        others = [plain, *_conditions(plain, trials.runner.conditions.variables)]
        run = trials.side_by_side(
            lambda variant: (
                base if variant.name == base.variant.name else trials.run(base.environment, variant, True)
            ),
            others,
        )
        trials.release(base.environment)
        return ((run[0], other) for other in run[1:])

    varied: dict[object, Trial] = {}
    effects = []
    for base in found:
        for pair in under_each(base) if base.verdict != "no evidence" else ():
            without, under = (varied.get(trial.cell.key, trial) for trial in pair)
            matters: bool | None = (
                without.cell.outcome != under.cell.outcome or without.verdict != under.verdict
            )
            if {without.verdict, under.verdict} == {"bad", "good"}:
                bad, good = (without, under) if without.bad else (under, without)
                need = need_against(
                    [bad], good, is_edge=False, is_exact=bool(trials.runner.conditions.attempts)
                )
                good = trials.confirm(good, need)
                without, under = (bad, good) if without.bad else (good, bad)
                matters = None if doubt_about(good.cell, need) and not good.bad else not good.bad
            varied |= {trial.cell.key: trial for trial in (without, under)}
            effects.append(
                Effect(
                    environment=base.environment.name,
                    condition=under.variant.name,
                    description=under.variant.description,
                    matters=None if "no evidence" in (without.verdict, under.verdict) else matters,
                    without=counts(without.cell.counts) or without.cell.outcome,
                    under=counts(under.cell.counts) or under.cell.outcome,
                )
            )
    return list(({trial.cell.key: trial for trial in found} | varied).values()), effects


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
