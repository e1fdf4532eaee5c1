"""Earlier cells that no longer speak for the project, because their case or environment has changed."""

from collections.abc import Callable, Mapping
from functools import partial

from msgspec.structs import replace

from harness.errors import BadInput
from harness.running.image_building import base_hash
from harness.running.preparation import StaleLock, stored_lock
from harness.running.runner import Runner
from harness.spec.model import Project, Variant
from harness.spec.versions import unmet
from harness.verdicts.identity import Fingerprint, end_alike, fingerprint
from harness.verdicts.results import Cell, CellKey, cell_without_secrets


def revised(cells: Mapping[CellKey, Cell], project: Project, runner: Runner) -> dict[CellKey, Cell]:
    """The cells that the project still has, each marked as outdated or current, and without secrets."""
    rows = [(case, variant) for case in project.cases for variant in case.variants]
    measured_in = {environment for _, _, environment in cells}
    found: dict[CellKey, Cell] = {}
    for environment in (one for one in project.environments if one.name in measured_in):
        lock, is_stale = None, False
        try:
            lock = stored_lock(environment, project.locks, project.root)
        except BadInput as error:  # a damaged lock says nothing against the cells
            is_stale = isinstance(error, StaleLock)
        packages = lock and lock.packages
        lock_hash, base = lock.digest if lock else "", base_hash(environment, runner.images)
        for case, variant in rows:
            if cell := cells.get((case.name, variant.name, environment.name)):
                today = partial(fingerprint, case, variant, environment, lock_hash=lock_hash, base_hash=base)
                is_current = not is_stale and packages in (None, cell.packages)
                is_current = is_current and _still_holds(cell, variant, today, runner.conditions.timeout)
                found[cell.key] = _marked(cell, is_current, today)
    return found


def _still_holds(
    cell: Cell, variant: Variant, today: Callable[..., Fingerprint], timeout: float | None
) -> bool:
    """--set-env is part of what a cell shows. Another time limit matters if it would change an attempt."""
    lacks_needs = bool(unmet(variant.needs, cell.packages))
    if not (then := cell.provenance):
        return lacks_needs or not cell.lacks_needs
    return (
        not lacks_needs
        and not then.differences(today(timeout=then.timeout, variables=then.variables))
        and (timeout == then.timeout or end_alike(cell.attempts, then.timeout, variant.timeout))
    )


def _marked(cell: Cell, is_current: bool, today: Callable[..., Fingerprint]) -> Cell:
    """A hash that covered a secret is replaced. That of an outdated cell must go on matching nothing."""
    cell = replace(cell_without_secrets(cell), outdated=not is_current)
    if (then := cell.provenance) and not then.case_hash:
        case_hash = today(timeout=then.timeout, variables=then.variables).case_hash if is_current else "-"
        cell = replace(cell, provenance=replace(then, case_hash=case_hash))
    return cell
