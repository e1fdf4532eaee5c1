"""Whether a crash that was just measured is one that the catalogue knows."""

from harness.catalogue.model import Catalogue, KnownCrash
from harness.verdicts.results import Cell
from harness.verdicts.signatures import same_crash


def known_crashes(cell: Cell, catalogue: Catalogue) -> list[KnownCrash]:
    """The cases with the same crash. Stacks too poor to compare match nothing."""
    if not cell.outcome.is_bad:
        return []
    return [
        entry
        for entry in catalogue.entries
        # Unrelated crashes can share a stack in stripped or common code, so the subject must be there too.
        if all(subject in cell.packages for subject in entry.packages[:1])
        and any(same_crash(cell, crash) == "same" for crash in entry.crashes)
    ]
