"""Earlier cells that no longer speak for the project, because their case or environment has changed."""

from collections.abc import Iterable
from functools import cache

from harness.errors import BadInput
from harness.running.lab import Conditions
from harness.running.workbench import StaleLock, stored_lock
from harness.spec.model import Case, Environment, Project, Variant
from harness.spec.outcomes import Outcome
from harness.spec.versions import unmet
from harness.verdicts.results import Cell, CellKey


def outdated_cells(cells: Iterable[Cell], project: Project) -> set[CellKey]:
    rows = {(case.name, one.name): (case, one) for case in project.cases for one in case.variants}
    environments = {environment.name: environment for environment in project.environments}

    @cache
    def locked(name: str) -> tuple[str, dict[str, str]] | None:
        lock = stored_lock(environments[name], project.locks, project.root)
        return (lock.digest, lock.packages) if lock else None

    def holds(cell: Cell) -> bool:
        try:
            lock = locked(cell.environment)
        except StaleLock:
            return False
        except BadInput:  # a damaged lock says nothing against the cells
            lock = None
        if lock and cell.provenance and lock[0] != cell.provenance.lock_hash:
            return False
        if lock and lock[1] != cell.packages:
            return False
        return _is_of(cell, *rows[cell.case, cell.variant], environments[cell.environment])

    known = (cell for cell in cells if (cell.case, cell.variant) in rows and cell.environment in environments)
    return {cell.key for cell in known if not holds(cell)}


def _is_of(cell: Cell, case: Case, variant: Variant, environment: Environment) -> bool:
    lacks = bool(unmet(variant.needs, cell.packages))
    if not (then := cell.provenance):
        return lacks or cell.outcome is not Outcome.SKIPPED
    # The options of that run are no change to the case.
    as_run = Conditions(timeout=then.timeout, variables=then.variables).applied_to(variant, environment)
    return not lacks and case.digest(as_run) == then.case_hash
