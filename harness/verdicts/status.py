"""What a table comes to, as an exit status."""

from harness.spec.outcomes import Outcome
from harness.verdicts.results import Cell, Results


def lacking_evidence(results: Results) -> list[Cell]:
    """An optional environment may be unavailable, but not broken."""
    optional = {environment.name for environment in results.environments if environment.optional}
    return [
        cell
        for cell in results.cells
        if cell.outcome is Outcome.BROKEN
        or (cell.outcome is Outcome.UNAVAILABLE and cell.environment not in optional)
    ]


def exit_status(results: Results) -> int:
    if any(cell.surprise for cell in results.cells):
        return 1
    return 3 if lacking_evidence(results) else 0
