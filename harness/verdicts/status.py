"""What a table comes to, as an exit status."""

from harness.spec.outcomes import Outcome
from harness.verdicts.results import Cell, Results


def lacking_evidence(results: Results, *, reruns: bool = False) -> list[Cell]:
    """An optional environment may be unavailable, but not broken. `reruns` counts failed reruns too."""
    optional = {environment.name for environment in results.environments if environment.optional}
    return [
        cell
        for cell in results.cells
        for outcome in [cell.failed_rerun.outcome if reruns and cell.failed_rerun else cell.outcome]
        if outcome is Outcome.BROKEN or (outcome is Outcome.UNAVAILABLE and cell.environment not in optional)
    ]


def exit_status(results: Results) -> int:
    if any(cell.surprise for cell in results.cells):
        return 1
    return 3 if lacking_evidence(results, reruns=True) or results.missing() else 0
