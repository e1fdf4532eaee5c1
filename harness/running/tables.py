"""Putting cells together with what reports need to know of their cases and environments."""

from collections.abc import Iterable, Sequence

import msgspec

from harness.environments.locking import declared_packages
from harness.environments.locks import Lock
from harness.spec.model import Case, Environment
from harness.verdicts.merging import in_table_order
from harness.verdicts.rating import rated
from harness.verdicts.results import CaseInfo, Cell, EnvironmentInfo, Results, case_without_secrets


def case_info(case: Case) -> CaseInfo:
    return case_without_secrets(msgspec.convert(case, CaseInfo, from_attributes=True))


def environment_info(environment: Environment, lock: Lock | None) -> EnvironmentInfo:
    return EnvironmentInfo(
        name=environment.name,
        named=lock.named if lock else tuple(declared_packages(environment)),
        extended=environment.extended,
        optional=environment.optional,
        notes=lock.notes if lock else (),
    )


def results_of(
    cells: Iterable[Cell], cases: Sequence[CaseInfo], environments: Sequence[EnvironmentInfo]
) -> Results:
    """Rated, and in the order of the cases and environments. Those without a cell are left out."""
    rows = {(case.name, variant.name) for case in cases for variant in case.variants}
    columns = {environment.name for environment in environments}
    known = [cell for cell in cells if (cell.case, cell.variant) in rows and cell.environment in columns]
    known = in_table_order(known, cases, environments)
    used_rows = {(cell.case, cell.variant) for cell in known}
    used_columns = {cell.environment for cell in known}
    narrowed = (
        msgspec.structs.replace(
            case, variants=tuple(v for v in case.variants if (case.name, v.name) in used_rows)
        )
        for case in cases
    )
    return Results(
        cases=tuple(case for case in narrowed if case.variants),
        environments=tuple(environment for environment in environments if environment.name in used_columns),
        cells=rated(known, cases),
    )
