"""Earlier cells that no longer speak for the project, because their case or environment has changed."""

from collections import defaultdict
from collections.abc import Iterable

from harness.errors import BadInput
from harness.running.preparation import StaleLock, stored_lock
from harness.running.runner import Conditions
from harness.spec.model import Case, Environment, Project, Variant
from harness.spec.outcomes import Outcome
from harness.spec.versions import unmet
from harness.verdicts.results import Cell, CellKey


def outdated_cells(cells: Iterable[Cell], project: Project) -> set[CellKey]:
    rows = {(case.name, one.name): (case, one) for case in project.cases for one in case.variants}
    by_environment: dict[str, list[Cell]] = defaultdict(list)
    for cell in cells:
        if (cell.case, cell.variant) in rows:
            by_environment[cell.environment].append(cell)
    outdated: set[CellKey] = set()
    for environment in project.environments:
        if found := by_environment[environment.name]:
            outdated |= _of_another_lock(found, environment, project)
            outdated |= {c.key for c in found if not _is_of(c, *rows[c.case, c.variant], environment)}
    return outdated


def _of_another_lock(cells: list[Cell], environment: Environment, project: Project) -> set[CellKey]:
    try:
        lock = stored_lock(environment, project.locks, project.root)
    except StaleLock:
        return {cell.key for cell in cells}
    except BadInput:  # a damaged lock says nothing against the cells
        return set()
    if lock is None:
        return set()
    digest, packages = lock.digest, lock.packages
    return {
        cell.key
        for cell in cells
        if cell.packages != packages or (cell.provenance and cell.provenance.lock_hash != digest)
    }


def _is_of(cell: Cell, case: Case, variant: Variant, environment: Environment) -> bool:
    lacks = bool(unmet(variant.needs, cell.packages))
    if not (then := cell.provenance):
        return lacks or cell.outcome is not Outcome.SKIPPED
    # The options of that run are no change to the case.
    as_run = Conditions(timeout=then.timeout, variables=then.variables).applied_to(variant, environment)
    return not lacks and case.digest(as_run) == then.case_hash
