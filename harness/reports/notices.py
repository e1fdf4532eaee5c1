"""The lists beside a table: remarks and reasons in full, with the cells that share one named together."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from harness.reports.layout import Table
from harness.reports.marks import Remark
from harness.spec.outcomes import Outcome
from harness.text import counted, listed
from harness.verdicts.results import CellKey, Change

SURPRISES = "Surprises"
# The most urgent first. The other remarks say enough with their sign.
_TITLES = {
    Remark.SURPRISE: SURPRISES,
    Remark.CHANGE: "Changes since the run before",
    Remark.UNRELATED: "No evidence on the case's own crash",
    Remark.INCONCLUSIVE: "Inconclusive",
    Remark.KEPT: "Kept from an earlier run",
    Remark.UNWATCHED: "Not fully watched",
    Remark.LEFT_OVER: "Processes left over",
}


class Notice(NamedTuple):
    """One text, and the cells of which it is true."""

    text: str
    cells: list[CellKey]

    @property
    def where(self) -> str:
        """The cells by name, or by number where the names would be many."""
        variants = list(dict.fromkeys(f"{case}/{variant}" for case, variant, _ in self.cells))
        environments = list(dict.fromkeys(environment for _, _, environment in self.cells))
        if len(variants) * len(environments) == len(self.cells) and len(variants) <= 3:
            return f"{listed(variants)} in {listed(environments)}"
        cases = list(dict.fromkeys(case for case, _, _ in self.cells))
        return f"{counted(len(self.cells), 'cell')} of {listed(cases, 3)} in {listed(environments)}"


class Section(NamedTuple):
    """Notices of one kind."""

    title: str
    notices: list[Notice]

    @property
    def size(self) -> str:
        return counted(len({key for notice in self.notices for key in notice.cells}), "cell")

    @property
    def is_news(self) -> bool:
        """Whether it belongs above the table."""
        return self.title in (SURPRISES, _TITLES[Remark.CHANGE])


def sections(table: Table) -> list[Section]:
    """A table's notices. The thousands of cells skipped for their needs show only if nothing ran."""
    ran = any(cell.outcome is not Outcome.SKIPPED for cell in table.cells.values())
    no_evidence = [
        (key, f"{cell.outcome}: {cell.reason or 'no reason was recorded'}")
        for key, cell in table.cells.items()
        if not cell.outcome.is_evidence and (cell.outcome is not Outcome.SKIPPED or cell.attempts or not ran)
    ]
    no_evidence += [(key, "missing: not run yet, or its job failed") for key in table.missing]
    found = [
        Section(title, _by_text((key, said[remark]) for key, said in table.remarks.items() if remark in said))
        for remark, title in _TITLES.items()
    ]
    return [section for section in (*found, Section("No evidence", _by_text(no_evidence))) if section.notices]


def change_sections(changes: Iterable[Change]) -> list[Section]:
    """One section for each kind of change. A crash or a fix gets a notice of its own."""
    by_kind = defaultdict(list)
    for change in changes:
        by_kind[change.kind].append((change.key, change.detail))
    return [
        Section(
            kind.capitalize(),
            _by_text(found) if kind.endswith("evidence") else [Notice(text, [key]) for key, text in found],
        )
        for kind, found in by_kind.items()
    ]


def _by_text(texts: Iterable[tuple[CellKey, str]]) -> list[Notice]:
    cells = defaultdict(list)
    for key, text in texts:
        cells[text].append(key)
    return [Notice(text, keys) for text, keys in cells.items()]
