"""Digesting results into a catalogue."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from harness.catalogue.model import (
    Catalogue,
    KnownCrash,
    KnownWorkaround,
    Measurement,
    Trigger,
    shipped_catalogue,
)
from harness.errors import BadInput
from harness.spec.outcomes import Outcome
from harness.spec.versions import natural_key, parse_version
from harness.verdicts.expectations import unrelated_crashes
from harness.verdicts.observations import Frame
from harness.verdicts.rating import rated
from harness.verdicts.results import CaseInfo, Cell, Results, VariantInfo, read_results
from harness.verdicts.summaries import CaseSummary, is_free, summarize


def load_catalogue(path: Path | None = None) -> Catalogue:
    """The shipped catalogue, or that of a results.json. One with no trigger would call everything clear."""
    if path is None:
        return shipped_catalogue()
    hint = "Give --results a results.json that `crashmatrix run` wrote."
    try:
        catalogue = replace(catalogue_from(read_results(path)), releases=shipped_catalogue().releases)
        for trigger in catalogue.triggers:
            for conditions in (trigger.needs, *(expectation.when for expectation in trigger.expect)):
                SpecifierSet(",".join(conditions.values()))
    except InvalidSpecifier as error:
        raise BadInput(f"{path} is damaged: {error}", hint) from error
    if not catalogue.triggers:
        raise BadInput(f"{path} describes no case with a trigger and its deciding packages.", hint)
    return catalogue


def catalogue_from(results: Results) -> Catalogue:
    """Leaves out dates and timings, so that the catalogue changes only when a measurement does."""
    by_case = defaultdict(list)
    # Results that an older version wrote were rated by its rules.
    for cell in sorted(
        rated(results.cells, results.cases), key=lambda cell: (natural_key(cell.environment), cell.key)
    ):
        if cell.outcome.is_evidence and not cell.outdated:
            by_case[cell.case].append(cell)
    cases = sorted(results.cases, key=lambda case: case.name)
    return Catalogue(entries=tuple(_entry(case, by_case[case.name]) for case in cases))


def _entry(case: CaseInfo, cells: Sequence[Cell]) -> KnownCrash:
    summary = summarize(case, cells)
    helpful = {workaround.variant for workaround in summary.workarounds if workaround.passed}
    triggers = [variant for variant in case.variants if variant.role == "trigger"]
    names = {variant.name for variant in triggers}
    unrelated = unrelated_crashes(cells, case.variants)
    cells = [cell for cell in cells if cell.key not in unrelated]
    return KnownCrash(
        name=case.name,
        title=case.title,
        source=case.source,
        fix=case.fix,
        packages=case.packages,
        triggers=tuple(_trigger(case, variant, cells, summary) for variant in triggers if case.packages),
        workarounds=tuple(
            KnownWorkaround(
                name=variant.name,
                description=variant.description,
                variables=variant.variables,
                needs={name: wanted for name, wanted in variant.needs.items() if name in case.packages},
            )
            for variant in case.variants
            if variant.name in helpful
        ),
        crashes=_distinct_crashes([cell for cell in cells if cell.variant in names]),
    )


def _trigger(case: CaseInfo, variant: VariantInfo, cells: Sequence[Cell], summary: CaseSummary) -> Trigger:
    own = [cell for cell in cells if cell.variant == variant.name]
    packages = _deciding_packages(case, variant, own)
    return Trigger(
        name=variant.name,
        description=variant.description,
        variables=variant.variables,
        packages=packages,
        crates="rust" in variant.needs and "python" not in variant.needs,
        needs=variant.needs,
        expect=variant.expect,
        measurements=tuple(
            _measurement(cell, packages, summary) for cell in own if set(packages) <= set(cell.packages)
        ),
    )


def _deciding_packages(case: CaseInfo, variant: VariantInfo, cells: Sequence[Cell]) -> tuple[str, ...]:
    """The subject, and the case's other packages, but for those that only other variants need."""
    subject, *others = case.packages
    needed_by_some = {name for other in case.variants if other.role == "trigger" for name in other.needs}
    return subject, *(
        name
        for name in others
        if (name in variant.needs or name not in needed_by_some)
        and all(name in cell.packages for cell in cells if cell.outcome.is_bad)
    )


def _measurement(cell: Cell, packages: Sequence[str], summary: CaseSummary) -> Measurement:
    workarounds = summary.workarounds if cell.outcome.is_bad else ()
    return Measurement(
        versions={name: parse_version(cell.packages[name]).public for name in packages},
        environment=cell.environment,
        verdict="bad" if cell.outcome.is_bad else "clear" if is_free(cell) else "unsure",
        outcome=cell.outcome,
        bad=cell.bad,
        total=cell.total,
        signature=cell.signature if cell.outcome.is_bad else None,
        raises=cell.exception.type if cell.exception and cell.outcome is Outcome.ERROR else None,
        helped=tuple(w.variant for w in workarounds if cell.environment in w.passed),
        did_not_help=tuple(w.variant for w in workarounds if cell.environment in w.failed),
    )


def _distinct_crashes(cells: Sequence[Cell]) -> tuple[Cell, ...]:
    crashes: dict[object, Cell] = {}
    for cell in cells:
        if cell.outcome.is_bad and cell.signature:
            frames = tuple(Frame(frame.function, frame.module) for frame in cell.frames)
            crash = Cell(
                case=cell.case,
                variant=cell.variant,
                environment=cell.environment,
                packages={},
                outcome=cell.outcome,
                signature=cell.signature,
                frames=frames,
            )
            crashes.setdefault((cell.outcome, cell.signature, frames), crash)
    return tuple(crashes.values())
