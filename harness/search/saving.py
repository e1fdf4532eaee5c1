"""--save for a search's trials."""

from collections.abc import Sequence

from msgspec.structs import replace

from harness.projects.saving import Destination, Kept, save_case
from harness.projects.saving import destination_for as wish_for
from harness.search.trials import Trial, Trials

__all__ = ["save", "wish_for"]


def save(destination: Destination, trials: Trials, kept: Sequence[Trial], notes: str = "") -> str:
    case = replace(trials.case, variants=(kept[0].variant,)) if kept else trials.case
    case = replace(case, variants=(replace(case.variants[0], timeout=trials.script.variant.timeout),))
    measured = [Kept(one.environment, one.cell, one.bad) for one in kept]
    modules = trials.script.imported_names
    return save_case(destination, trials.runner, case, measured, modules=modules, notes=notes)
