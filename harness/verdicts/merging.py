"""Putting shards together into the table that one whole run would have given."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from harness.errors import BadInput
from harness.text import listed
from harness.verdicts.rating import rated
from harness.verdicts.results import CaseInfo, Cell, CellKey, EnvironmentInfo, FailedRerun, Results


def merge(
    parts: Mapping[str, Results], *, allow_missing: bool = False, allow_mismatched: bool = False
) -> Results:
    """`parts` are named by where they came from. Their order matters only if they are mismatched."""
    if not allow_mismatched and (mismatch := next(_mismatches(parts), None)):
        raise BadInput(
            f"These results do not belong together: {mismatch}.",
            "Run every shard from the same files, with the same options, into an empty folder. "
            "Or add --allow-mismatched, which keeps each cell's newest measurement.",
        )
    oldest_first = sorted(parts.values(), key=lambda part: max((c.date for c in part.cells), default=""))
    cells: dict[CellKey, Cell] = {}
    for part in oldest_first:
        cells |= {cell.key: latest(cells.get(cell.key), cell) for cell in part.cells}
    planned = (name for part in oldest_first if part.shard for name in part.shard.cells)
    environments = {name: EnvironmentInfo(name=name) for name in planned}
    environments |= {one.name: one for part in oldest_first for one in part.environments}
    for _, _, name in cells:
        if name not in environments:
            environments[name] = EnvironmentInfo(name=name)
    cases = _all_cases(oldest_first)
    merged = Results(
        cases=cases,
        environments=tuple(environments.values()),
        cells=rated(in_table_order(cells.values(), cases, list(environments.values())), cases),
    )
    if not allow_missing and (lack := _lack(parts.values(), merged)):
        raise BadInput(lack, "Run what is lacking, or add --allow-missing to show its cells as missing.")
    if not merged.cells:
        raise BadInput("These results hold no cell.", "Name the folders that `crashmatrix run` wrote.")
    return merged


def latest(earlier: Cell | None, later: Cell, date: str = "") -> Cell:
    """The newer of two cells of one key. A rerun that gave no evidence is noted beside what was measured.

    `date` is that of the later cell's run, for a cell that failed before it had a date of its own.
    """
    if earlier is None:
        return later
    if later.outcome.is_evidence:
        return earlier if earlier.outcome.is_evidence and earlier.date > later.date else later
    if not earlier.outcome.is_evidence or later.lacks_needs:
        return later
    rerun = FailedRerun(
        date=later.date or date, outcome=later.outcome, reason=later.reason or "", obstacle=later.obstacle
    )
    return replace(earlier, failed_rerun=rerun)


def in_table_order(
    cells: Iterable[Cell], cases: Sequence[CaseInfo], environments: Sequence[EnvironmentInfo]
) -> list[Cell]:
    """Row by row. Cells of a variant that is not listed come last."""
    variants = ((case.name, variant.name) for case in cases for variant in case.variants)
    rows = {row: index for index, row in enumerate(variants)}
    columns = {environment.name: index for index, environment in enumerate(environments)}
    return sorted(cells, key=lambda c: (rows.get((c.case, c.variant), len(rows)), columns[c.environment]))


def _all_cases(oldest_first: Sequence[Results]) -> tuple[CaseInfo, ...]:
    cases: dict[str, CaseInfo] = {}
    for case in (case for part in oldest_first for case in part.cases):
        variants = {one.name: one for one in (*cases.get(case.name, case).variants, *case.variants)}
        cases[case.name] = replace(case, variants=tuple(variants.values()))
    return tuple(cases.values())


def _mismatches(parts: Mapping[str, Results]) -> Iterator[str]:
    """Results of filtered runs are no shards, but they may be joined while they agree and do not overlap."""
    first_name, first = next(iter(parts.items()))
    for name, part in parts.items():
        if first.shard and part.shard:
            if part.shard.count != first.shard.count:
                yield f"{first_name} is one of {first.shard.count} shards, and {name} of {part.shard.count}"
            if part.shard.plan != first.shard.plan:
                yield f"{first_name} and {name} were planned from different cases or environments"
        elif first.shard or part.shard:
            yield f"{name if first.shard else first_name} is not a shard, unlike the others"

    holders: dict[CellKey, str] = {}
    agreed: dict[str, tuple[str, object]] = {}
    for name, part in parts.items():
        for cell in part.cells:
            if (holder := holders.setdefault(cell.key, name)) != name:
                yield f"{holder} and {name} both hold {cell.case}/{cell.variant} in {cell.environment}"
        for subject, value in _premises(part).items():
            other, theirs = agreed.setdefault(subject, (name, value))
            if theirs != value:
                yield f"{other} and {name} differ in {subject}"


def _premises(part: Results) -> dict[str, object]:
    """What a plan's digest does not cover, and parts must still agree on."""
    described = {
        f"the definition of {case.name}/{variant.name}": variant
        for case in part.cases
        for variant in case.variants
    }
    measured: dict[str, set[object]] = defaultdict(set)
    for cell in part.cells:
        if cell.provenance and not cell.outdated:
            shared = cell.provenance.shared_parts(f"{cell.case}/{cell.variant}", cell.environment)
            for subject, value in shared.items():
                measured[subject].add(value)
    return {**described, **measured}


def _lack(parts: Iterable[Results], merged: Results) -> str | None:
    missing = Counter(environment for _, _, environment in merged.missing())
    shards = [part.shard for part in parts if part.shard]
    # Where there are more shards than environments, the last ones are empty and need not be run.
    count = max((min(shard.count, len(shard.cells)) for shard in shards), default=0)
    absent = sorted(set(range(1, count + 1)) - {shard.index for shard in shards})
    if not missing:
        return None
    where = f"{missing.total():,} cells are missing, in {listed(list(missing))}."
    if absent:
        return f"There is no shard {listed([f'{index}/{shards[0].count}' for index in absent])}. {where}"
    return where
