"""Rating cells in the light of the whole table: what was expected, and which passes need more attempts."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby

from msgspec.structs import replace
from packaging.version import Version

from harness.spec.outcomes import Outcome
from harness.spec.versions import parse_version
from harness.verdicts.expectations import expectation_for, surprise_in
from harness.verdicts.rates import BLIND_ATTEMPTS, Need, doubt_about, need_beside
from harness.verdicts.results import CaseInfo, Cell, CellKey, VariantInfo


def needs(cells: Iterable[Cell], cases: Sequence[CaseInfo]) -> dict[CellKey, Need]:
    """For each cell whose lack of a crash matters, the attempts that it takes to believe it."""
    rows: dict[tuple[str, str], list[Cell]] = defaultdict(list)
    for cell in cells:
        if cell.outcome.is_evidence:
            rows[cell.case, cell.variant].append(cell)
    found: dict[CellKey, Need] = {}
    for case in cases:
        triggered: dict[str, list[Cell]] = defaultdict(list)
        for variant in case.variants:
            for cell in rows[case.name, variant.name]:
                if variant.role == "trigger" and cell.outcome.is_bad:
                    triggered[cell.environment].append(cell)
        for variant in case.variants:
            for cell, crashing in _rivals(case, variant, rows[case.name, variant.name], triggered):
                if crashing:
                    found[cell.key] = max(map(need_beside, crashing))
                elif _against_expectation(cell, variant):
                    found[cell.key] = Need(BLIND_ATTEMPTS, 0, "a crash is expected")
    return found


def _rivals(
    case: CaseInfo, variant: VariantInfo, row: list[Cell], triggered: dict[str, list[Cell]]
) -> Iterable[tuple[Cell, list[Cell]]]:
    """Each cell without a crash, with the crashing cells that it is to be told apart from."""

    def release(cell: Cell) -> Version:
        return parse_version(cell.packages.get(case.packages[0], "0") if case.packages else "0")

    releases = [list(group) for _, group in groupby(sorted(row, key=release), key=release)]
    rarest = [
        sorted((cell for cell in group if cell.outcome.is_bad), key=need_beside)[-1:] for group in releases
    ]
    anywhere = sorted((cell for group in rarest for cell in group), key=need_beside)[-1:]
    for index, group in enumerate(releases):
        neighbours = [cell for near in rarest[max(index - 1, 0) : index + 2] for cell in near]
        for cell in group:
            if not cell.outcome.is_bad:
                avoided = triggered.get(cell.environment, []) if variant.role == "workaround" else []
                yield cell, [*(anywhere if _against_expectation(cell, variant) else neighbours), *avoided]


def _against_expectation(cell: Cell, variant: VariantInfo) -> bool:
    expectation = expectation_for(variant.expect, cell.packages)
    return expectation is not None and all(outcome.is_bad for outcome in expectation.outcomes)


def rated(cells: Sequence[Cell], cases: Sequence[CaseInfo]) -> tuple[Cell, ...]:
    variants = {(case.name, variant.name): variant for case in cases for variant in case.variants}
    needed = needs(cells, cases)

    def rate(cell: Cell) -> Cell:
        variant = variants.get((cell.case, cell.variant))
        if variant is None:
            return cell
        if cell.outcome is Outcome.SKIPPED:
            return replace(cell, inconclusive=doubt_about(cell, None))
        expectation = None if cell.outdated else expectation_for(variant.expect, cell.packages)
        return replace(
            cell,
            expected=expectation.outcomes if expectation else None,
            surprise=surprise_in(cell, expectation),
            inconclusive=doubt_about(cell, needed.get(cell.key)),
        )

    return tuple(map(rate, cells))
