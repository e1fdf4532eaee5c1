"""Rating cells in the light of the whole table: what was expected, and which passes prove too little."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from msgspec.structs import replace
from packaging.version import Version

from harness.errors import Obstacle
from harness.spec.outcomes import Outcome
from harness.spec.versions import parse_version
from harness.text import listed
from harness.verdicts.confidence import BLIND_NEED, Need, at_edge, doubt_about, need_beside
from harness.verdicts.evidence import CrashSites, Reach
from harness.verdicts.expectations import expectation_for, surprise_in, unrelated_crashes
from harness.verdicts.results import CaseInfo, Cell, CellKey, VariantInfo
from harness.verdicts.symptoms import CRASH, Symptom

_Row = list[Cell]  # one variant's cells that gave evidence


def need_against(failing: Iterable[Cell], symptom: Symptom = CRASH) -> Need:
    """What rules out the rarest of these failures."""
    return max(need_beside(symptom.rate_in(cell), cell.environment) for cell in failing)


def needs(cells: Iterable[Cell], cases: Sequence[CaseInfo], symptom: Symptom = CRASH) -> dict[CellKey, Need]:
    """For each cell whose lack of a crash matters, the attempts that it takes to believe it."""
    rows = _rows(cells)
    found: dict[CellKey, Need] = {}
    for case in cases:
        triggers = (rows[case.name, one.name] for one in case.variants if one.role == "trigger")
        triggered: dict[str, list[Cell]] = defaultdict(list)
        for cell in (cell for row in triggers for cell in row if symptom.rate_in(cell).failed):
            triggered[cell.environment].append(cell)
        for variant in case.variants:
            avoided = triggered if variant.role == "workaround" else {}
            found |= _needs_in(rows[case.name, variant.name], case, variant, avoided, symptom)
    return found


def _needs_in(
    row: _Row, case: CaseInfo, variant: VariantInfo, avoided: Mapping[str, list[Cell]], symptom: Symptom
) -> Iterator[tuple[CellKey, Need]]:
    """A pass must be told apart from the failures in its own release and the two next to it."""

    def release(cell: Cell) -> Version:
        return parse_version(cell.packages.get(case.packages[0], "0") if case.packages else "0")

    def rarest(cells: Iterable[Cell]) -> list[Cell]:
        failing = (cell for cell in cells if symptom.rate_in(cell).failed)
        return sorted(failing, key=lambda cell: symptom.rate_in(cell).share)[:1]

    releases = [list(group) for _, group in groupby(sorted(row, key=release), key=release)]
    failures = [rarest(group) for group in releases]
    anywhere = rarest(cell for some in failures for cell in some)
    for index, group in enumerate(releases):
        beside = [cell for near in failures[max(index - 1, 0) : index + 2] for cell in near]
        for cell in (cell for cell in group if not (symptom.rate_in(cell).failed or _cpu_lacks(cell))):
            expectation = expectation_for(variant.expect, cell.packages)
            should_fail = expectation is not None and all(one.is_bad for one in expectation.outcomes)
            if rivals := [*(anywhere if should_fail else beside), *avoided.get(cell.environment, ())]:
                yield cell.key, at_edge(need_against(rivals, symptom), cell)
            elif should_fail:
                yield cell.key, BLIND_NEED


def rated(
    cells: Sequence[Cell],
    cases: Sequence[CaseInfo],
    symptom: Symptom = CRASH,
    files: Mapping[str, bytes] | None = None,
) -> tuple[Cell, ...]:
    """The cells with what they were expected to be, and with any doubt about those that did not fail."""
    variants = {(case.name, variant.name): variant for case in cases for variant in case.variants}
    needed = needs(cells, cases, symptom)

    def with_expectation(cell: Cell) -> Cell:
        variant = variants.get((cell.case, cell.variant))
        if variant is None:
            return cell
        if cell.outcome is Outcome.SKIPPED:
            return replace(cell, inconclusive=doubt_about(cell, None))
        if lacks := _cpu_lacks(cell):
            doubt = None if cell.outcome.is_bad else f"the crash needs a CPU with {listed(lacks)}"
            return replace(cell, expected=None, surprise=None, inconclusive=doubt_about(cell, None) or doubt)
        expectation = None if cell.outdated else expectation_for(variant.expect, cell.packages)
        return replace(
            cell,
            expected=expectation.outcomes if expectation else None,
            surprise=surprise_in(cell, expectation),
            inconclusive=doubt_about(cell, needed.get(cell.key)),
            obstacle=None if cell.outcome.is_evidence else cell.obstacle,
        )

    found = {cell.key: with_expectation(cell) for cell in cells}
    for name, row in _rows(found.values()).items():
        if name in variants and variants[name].role == "trigger":
            found |= {cell.key: cell for cell in _unreached(row, variants[name], symptom, files)}
    return tuple(found[cell.key] for cell in cells)


def _unreached(
    row: _Row, variant: VariantInfo, symptom: Symptom, files: Mapping[str, bytes] | None
) -> Iterator[Cell]:
    """The cells without a failure that do not show that they got as far as it, marked so."""
    others = [cell for cell in row if not (symptom.rate_in(cell).failed or cell.outdated)]
    if not any(cell.outcome is Outcome.ERROR or cell.attempts for cell in others):
        return
    unrelated = unrelated_crashes(row, [variant])
    failing = (cell for cell in row if symptom.rate_in(cell).failed and cell.key not in unrelated)
    sites = CrashSites(failing, symptom, files)
    for cell in others:
        reach = sites.reach_of(cell)
        # Where the stacks cannot tell, a case that expects this very error vouches for it.
        if reach is not Reach.REACHED and not (
            reach is Reach.UNKNOWN and cell.expected and not cell.surprise
        ):
            yield replace(cell, inconclusive=reach.value, obstacle=Obstacle.NOT_REACHED)


def _cpu_lacks(cell: Cell) -> tuple[str, ...]:
    return cell.provenance.cpu_lacks if cell.provenance else ()


def _rows(cells: Iterable[Cell]) -> dict[tuple[str, str], _Row]:
    rows: dict[tuple[str, str], _Row] = defaultdict(list)
    for cell in cells:
        if cell.outcome.is_evidence:
            rows[cell.case, cell.variant].append(cell)
    return rows
