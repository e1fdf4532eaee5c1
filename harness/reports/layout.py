"""Results arranged as tables: one for each subject package, with its releases once each and in order."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace
from packaging.specifiers import InvalidSpecifier

from harness.errors import BadInput
from harness.reports.marks import FILLER_OF, MISSING, SIGNS, SKIPPED, mark_of, overall, remarks_on, tallied
from harness.reports.slots import Entry, Slot, folded
from harness.spec.outcomes import gravest
from harness.spec.versions import natural_key, parse_version
from harness.text import quoted
from harness.verdicts.expectations import unrelated_crashes
from harness.verdicts.inference import Status, VersionLine, version_line
from harness.verdicts.results import CaseInfo, Cell, CellKey, EnvironmentInfo, Results, VariantInfo
from harness.verdicts.summaries import CaseSummary, release_of, summarize

NO_RELEASE = "unknown"  # the last column, for environments that were never locked


class Row(NamedTuple):
    variant: VariantInfo
    entries: list[Entry]  # one for each environment that the variant applies to, in the columns' order
    slots: list[Slot]  # one for each column


@dataclass(frozen=True)
class CaseBlock:
    """A case's rows, and what they add up to."""

    case: CaseInfo
    summary: CaseSummary
    rows: Sequence[Row] = ()
    bar: Sequence[Slot] = ()  # the variants taken together
    line: VersionLine | None = None  # None if the case names no package

    @property
    def was_run(self) -> bool:
        return any(entry.cell for row in self.rows for entry in row.entries)

    @property
    def trigger_entries(self) -> list[Entry]:
        return [entry for row in self.rows if row.variant.role == "trigger" for entry in row.entries]


class Group(NamedTuple):
    """Cases whose subject, the first of their packages, is the same. They share their columns."""

    subject: str | None
    featured: bool
    columns: list[str]  # the subject's releases; without a subject, environments
    blocks: list[CaseBlock]

    @property
    def title(self) -> str:
        return self.subject or "Other cases"


class Table:
    """Everything in the results, also the cases, variants and environments that only its cells name."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.cells: dict[CellKey, Cell] = {}
        for cell in results.cells:
            earlier = self.cells.get(cell.key)
            if earlier is None or gravest((earlier.outcome, cell.outcome)) is cell.outcome:
                self.cells[cell.key] = cell

        self.environments = {environment.name: environment for environment in results.environments}
        self.packages: dict[str, dict[str, str]] = {}
        self._by_case: dict[str, list[Cell]] = defaultdict(list)
        for cell in self.cells.values():
            self._by_case[cell.case].append(cell)
            self.packages[cell.environment] = cell.packages
            if cell.environment not in self.environments:
                self.environments[cell.environment] = EnvironmentInfo(name=cell.environment)

        listed = {case.name: case for case in results.cases}
        self.cases = [
            self._complete(listed.get(name, CaseInfo(name=name))) for name in listed | self._by_case
        ]
        self.missing = replace(
            results, cases=tuple(self.cases), environments=(*self.environments.values(),)
        ).missing()
        self.dates = sorted({cell.date[:10] for cell in self.cells.values() if cell.date})

        self.changes = {change.key: change for change in results.changes}
        self._unrelated: set[CellKey] = set()
        for case in self.cases:
            current = [cell for cell in self._by_case.get(case.name, ()) if not cell.outdated]
            self._unrelated |= unrelated_crashes(current, case.variants)
        self.remarks = {
            key: remarks_on(cell, self.changes.get(key), is_another_crash=key in self._unrelated)
            for key, cell in self.cells.items()
        }
        self.marks = {key: mark_of(cell, self.remarks[key]) for key, cell in self.cells.items()}
        self.tally = tallied([*self.marks.values(), *[MISSING] * len(self.missing)])
        used = {remark.sign for remarks in self.remarks.values() for remark in remarks}
        self.signs = {sign: meaning for sign, meaning in SIGNS.items() if sign in used}

        grouped = defaultdict(list)
        for case in self.cases:
            if case.variants:
                grouped[case.featured, next(iter(case.packages), None)].append(case)
        order = sorted(grouped, key=lambda key: (not key[0], key[1] is None, -len(grouped[key]), key[1]))
        self.groups = [self._group(subject, first, grouped[first, subject]) for first, subject in order]
        self.blocks = [block for group in self.groups for block in group.blocks]

    def _complete(self, case: CaseInfo) -> CaseInfo:
        """The case, also with the variants that only its cells name."""
        listed = {variant.name: variant for variant in case.variants}
        names = listed | dict.fromkeys(cell.variant for cell in self._by_case.get(case.name, ()))
        return replace(case, variants=tuple(listed.get(name, VariantInfo(name=name)) for name in names))

    def _group(self, subject: str | None, featured: bool, cases: list[CaseInfo]) -> Group:
        entries = [[self._entries(case, variant, subject) for variant in case.variants] for case in cases]
        found = {entry.column for rows in entries for row in rows for entry in row}
        columns = sorted(found, key=lambda column: _place(column, subject))
        blocks = [self._block(case, rows, columns) for case, rows in zip(cases, entries, strict=True)]
        return Group(subject, featured, columns, blocks)

    def _entries(self, case: CaseInfo, variant: VariantInfo, subject: str | None) -> list[Entry]:
        """Each cell goes under the release that it ran on, even if its environment now holds another."""
        entries = []
        for name, environment in self.environments.items():
            key = (case.name, variant.name, name)
            cell, mark = self.cells.get(key), self.marks.get(key, MISSING)
            if mark == SKIPPED:
                continue
            packages = cell.packages if cell else self.packages.get(name, environment.last_packages)
            column = release_of(packages.get(subject) or NO_RELEASE) if subject else name
            is_excused = environment.optional and mark.word == "unavailable"
            would_be_skipped = cell is None and packages
            if column != NO_RELEASE or not (is_excused or would_be_skipped):
                entries.append(Entry(key, cell, mark, packages, column, is_excused))
        return sorted(
            entries,
            key=lambda entry: (
                _place(entry.column, subject),
                [parse_version(entry.packages.get(name, "0")) for name in case.packages],
                natural_key(entry.environment),
            ),
        )

    def _block(self, case: CaseInfo, entries: list[list[Entry]], columns: list[str]) -> CaseBlock:
        cells = self._by_case.get(case.name, [])
        counting = [cell for cell in cells if not cell.outdated and cell.key not in self._unrelated]
        releases = [column for column in columns if column != NO_RELEASE]
        try:
            line = version_line(case, counting, releases) if case.packages else None
        except InvalidSpecifier as error:
            raise BadInput(f"The results of {quoted(case.name)} are damaged: {error}") from error
        needed = [name for variant in case.variants for name in variant.needs]

        def slots(found: Sequence[Entry], variant: str | None = None) -> list[Slot]:
            statuses = line.statuses(variant) if line else {}
            by_column = defaultdict(list)
            for entry in found:
                by_column[entry.column].append(entry)
            return [
                Slot(
                    folded(by_column[column], [*case.packages, *needed, "python"]),
                    FILLER_OF.get(statuses.get(column, Status.NOT_APPLICABLE), "unknown"),
                )
                for column in columns
            ]

        rows = [Row(one, own, slots(own, one.name)) for one, own in zip(case.variants, entries, strict=True)]
        return CaseBlock(case, summarize(case, cells), rows, slots(_together(rows)), line)


def _together(rows: Sequence[Row]) -> list[Entry]:
    """For each environment, the entry that speaks for the case. Controls that passed alone say nothing."""
    by_environment = defaultdict(list)
    for row in rows:
        for entry in row.entries:
            by_environment[entry.environment, entry.column].append((entry, row.variant.role == "trigger"))
    entries = []
    for found in by_environment.values():
        is_trigger = tuple(trigger for _, trigger in found)
        index, mark = overall(tuple(entry.mark for entry, _ in found), is_trigger)
        if any(is_trigger) or mark.is_bad or mark.is_surprise:
            entries.append(found[index][0]._replace(mark=mark))
    return entries


def _place(column: str, subject: str | None) -> tuple[object, ...]:
    return (column == NO_RELEASE, parse_version(column) if subject else natural_key(column), column)
