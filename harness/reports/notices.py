"""What a table's marks leave unsaid, with cells that share a reason named together."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from harness.reports.layout import Block, Table
from harness.reports.phrases import one_line
from harness.spec.outcomes import Outcome
from harness.text import counted, listed
from harness.verdicts.results import CellKey, Change

_MOST_ENDINGS = 5


@dataclass(frozen=True)
class Notice:
    text: str
    keys: list[CellKey]

    @property
    def where(self) -> str:
        variants = list(dict.fromkeys(f"{case}/{variant}" for case, variant, _ in self.keys))
        environments = list(dict.fromkeys(environment for _, _, environment in self.keys))
        if len(variants) * len(environments) == len(self.keys) and len(variants) <= 3:
            return f"{listed(variants)} in {listed(environments)}"
        cases = list(dict.fromkeys(case for case, _, _ in self.keys))
        return f"{counted(len(self.keys), 'cell')} of {listed(cases, 3)} in {listed(environments)}"


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    notices: list[Notice]

    @property
    def cells(self) -> int:
        return len({key for notice in self.notices for key in notice.keys})


def sections(table: Table) -> list[Section]:
    """The most urgent first. Skips are left out unless nothing else happened: there are thousands."""
    cells = table.cells.items()
    ran = any(cell.outcome is not Outcome.SKIPPED for _, cell in cells)
    no_evidence = [
        (key, f"{cell.outcome}: {cell.reason or 'no reason was recorded'}")
        for key, cell in cells
        if not cell.outcome.is_evidence and not (ran and cell.outcome is Outcome.SKIPPED)
    ]
    missing = [(key, "missing: not run yet, or its job failed") for key in table.missing]
    unseen = [(key, attempt.unseen) for key, cell in cells for attempt in cell.attempts if attempt.unseen]
    changes = [(c.key, f"{c.kind}: {c.detail}") for c in table.results.changes if c.kind != "noise"]
    found = [
        _section("surprises", "Surprises", [(key, cell.surprise) for key, cell in cells if cell.surprise]),
        _section("changes", "Changes since the run before", changes),
        _section("unsure", "Inconclusive", [(key, c.inconclusive) for key, c in cells if c.inconclusive]),
        _section("unseen", "Not fully watched", unseen),
        _section("none", "No evidence", no_evidence + missing),
    ]
    return [section for section in found if section.notices]


def change_sections(changes: Iterable[Change]) -> list[Section]:
    """One for each kind. A crash or a fix is never counted in with others."""
    by_kind = defaultdict(list)
    for change in changes:
        by_kind[change.kind].append((change.key, change.detail))
    found = []
    for kind, remarks in by_kind.items():
        section = _section(kind, kind.capitalize(), remarks)
        if not kind.endswith("evidence"):
            section = Section(kind, section.title, [Notice(text, [key]) for key, text in remarks])
        found.append(section)
    return found


def endings(block: Block) -> list[str]:
    """A line for each signature and then each exception, so that two crashes look like two."""
    crashes, errors = defaultdict(list), defaultdict(list)
    for cell in (cell for row in block.rows for cell in row.cells if cell):
        if cell.outcome.is_bad:
            crashes[cell.signature or f"{cell.outcome} with no telling stack"].append(cell.environment)
        elif cell.exception:
            errors[f"error: {cell.exception.type}"].append(cell.environment)
    lines = [
        f"{one_line(text, 160)} ({listed(list(dict.fromkeys(environments)), 3)})"
        for text, environments in (*crashes.items(), *errors.items())
    ]
    if len(lines) > _MOST_ENDINGS:
        return [*lines[: _MOST_ENDINGS - 1], f"and {len(lines) - _MOST_ENDINGS + 1:,} more"]
    return lines


def _section(name: str, title: str, remarks: Iterable[tuple[CellKey, str]]) -> Section:
    by_text = defaultdict(list)
    for key, text in dict.fromkeys(remarks):
        by_text[text].append(key)
    return Section(name, title, [Notice(text, keys) for text, keys in by_text.items()])
