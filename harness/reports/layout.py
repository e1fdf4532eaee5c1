"""Results arranged as tables: one for each subject package, its releases in order from left to right."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from harness.reports.marks import MISSING, SIGNS, SKIPPED, Mark, mark_of, overall, remarks_on, tallied
from harness.spec.outcomes import Outcome, gravest
from harness.spec.versions import natural_key, parse_version
from harness.verdicts.expectations import unrelated_crashes
from harness.verdicts.results import CaseInfo, Cell, CellKey, EnvironmentInfo, Results, VariantInfo
from harness.verdicts.summaries import CaseSummary, summarize


class Column(NamedTuple):
    """An environment, under the release of the subject that it holds."""

    environment: str
    version: str | None  # of the subject; None where it is absent or unknown
    note: str  # what the environment's name says beyond that

    @property
    def label(self) -> str:
        return self.version or self.environment


class Fold(NamedTuple):
    """Neighbouring columns with the same marks, shown as one."""

    indexes: tuple[int, ...]
    label: str
    until: str = ""  # the last release, if it is another than the first
    note: str = ""

    @property
    def first(self) -> int:
        return self.indexes[0]

    @property
    def heading(self) -> list[str]:
        return [line for line in (self.label, self.until and f"to {self.until}", self.note) if line]

    def __str__(self) -> str:
        return " ".join(f"({line})" if line == self.note else line for line in self.heading)


class Row(NamedTuple):
    """A variant's cells and their marks, one for each column."""

    variant: VariantInfo
    cells: list[Cell | None]  # None is missing
    marks: list[Mark]


@dataclass(frozen=True)
class CaseBlock:
    """A case's rows, and what they add up to."""

    case: CaseInfo
    summary: CaseSummary
    rows: list[Row]
    without_evidence: list[str]  # environments in which a trigger gave none, though it was not skipped

    @property
    def was_run(self) -> bool:
        return any(
            cell and (cell.attempts or cell.outcome is not Outcome.SKIPPED)
            for row in self.rows
            for cell in row.cells
        )

    @cached_property
    def overall(self) -> list[tuple[int, Mark]]:
        """For each column, the row that speaks for the case and the case's mark."""
        if len(self.rows) == 1:
            return [(0, mark) for mark in self.rows[0].marks]
        is_trigger = [row.variant.role == "trigger" for row in self.rows]
        return [overall(marks, is_trigger) for marks in zip(*(row.marks for row in self.rows), strict=True)]


class Group(NamedTuple):
    """The cases whose subject, the first of their packages, is the same. They share their columns."""

    subject: str | None
    columns: list[Column]
    blocks: list[CaseBlock]

    @property
    def title(self) -> str:
        return self.subject or "Other cases"

    def folds(self, rows: Sequence[Sequence[Mark]], *, room: int) -> list[Fold]:
        """The columns in which these rows have anything to show, folded if there are more than `room`.

        Environments with no result at all are always folded: there may be dozens, and they say one thing.
        """
        marks = list(zip(*rows, strict=True))
        shown = [index for index, found in enumerate(marks) if set(found) != {SKIPPED}]
        absent = {index for index in shown if set(marks[index]) == {MISSING}}
        crowded = len(shown) - len(absent) > room

        # A release that fails in only some of its environments must not be the end of two ranges.
        verdicts = defaultdict(set)
        for index in shown:
            verdicts[self.columns[index].version].add(tuple(mark.is_bad for mark in marks[index]))

        def likeness(index: int) -> object:
            version = self.columns[index].version
            if crowded or index in absent:
                return (marks[index], not version, version if len(verdicts[version]) > 1 else None)
            return index

        return [self._fold(tuple(run)) for _, run in groupby(shown, likeness)]

    def _fold(self, indexes: tuple[int, ...]) -> Fold:
        first, last = self.columns[indexes[0]], self.columns[indexes[-1]]
        if len(indexes) == 1:
            return Fold(indexes, first.label, note=first.note)
        note = f"{len(indexes)} envs"
        if first.version and last.version:
            return Fold(indexes, first.version, last.version if last.version != first.version else "", note)
        return Fold(indexes, "others", note=note)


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
        unrelated: set[CellKey] = set()
        for case in self.cases:
            current = [cell for cell in self._by_case.get(case.name, ()) if not cell.outdated]
            unrelated |= unrelated_crashes(current, case.variants)
        self.remarks = {
            key: remarks_on(cell, self.changes.get(key), is_another_crash=key in unrelated)
            for key, cell in self.cells.items()
        }
        self.marks = {key: mark_of(cell, self.remarks[key]) for key, cell in self.cells.items()}
        self.tally = tallied([*self.marks.values(), *[MISSING] * len(self.missing)])
        used = {remark.sign for remarks in self.remarks.values() for remark in remarks}
        self.signs = {sign: meaning for sign, meaning in SIGNS.items() if sign in used}

        by_subject = defaultdict(list)
        for case in self.cases:
            if case.variants:
                by_subject[case.packages[0] if case.packages else None].append(case)
        subjects = sorted(by_subject, key=lambda name: (name is None, -len(by_subject[name]), name))
        self.groups = [self._group(subject, by_subject[subject]) for subject in subjects]
        self.blocks = [block for group in self.groups for block in group.blocks]

    def _complete(self, case: CaseInfo) -> CaseInfo:
        """The case, also with the variants that only its cells name."""
        listed = {variant.name: variant for variant in case.variants}
        names = listed | dict.fromkeys(cell.variant for cell in self._by_case.get(case.name, ()))
        return replace(case, variants=tuple(listed.get(name, VariantInfo(name=name)) for name in names))

    def _group(self, subject: str | None, cases: list[CaseInfo]) -> Group:
        columns = self._columns(subject, cases)
        return Group(subject, columns, [self._block(case, columns) for case in cases])

    def _block(self, case: CaseInfo, columns: list[Column]) -> CaseBlock:
        rows = [self._row(case, variant, columns) for variant in case.variants]
        triggers = (zip(columns, row.marks, strict=True) for row in rows if row.variant.role == "trigger")
        silent = (column.environment for row in triggers for column, mark in row if mark.tone == "none")
        return CaseBlock(
            case, summarize(case, self._by_case.get(case.name, ())), rows, [*dict.fromkeys(silent)]
        )

    def _columns(self, subject: str | None, cases: list[CaseInfo]) -> list[Column]:
        """In the subject's order. An environment that was locked anew has a column for each release."""
        found: dict[tuple[str, str | None], dict[str, str]] = {}
        present: Counter[str] = Counter()
        for case in cases:
            for cell in self._by_case.get(case.name, ()):
                present[cell.environment] += 1
                if (
                    cell.surprise
                    or cell.attempts
                    or not (cell.outcome is Outcome.SKIPPED or self._is_aside(cell, subject))
                ):
                    found[cell.environment, _subject_version(case, cell.packages)] = cell.packages
        planned = sum(len(case.variants) for case in cases)
        for name in self.environments.keys() - {name for name, _ in found}:
            held = self.environments[name].last_packages
            if present[name] < planned and (subject in held or not (subject and held)):
                found[name, held.get(subject or "")] = held
        deciding = list(dict.fromkeys(name for case in cases for name in case.packages[1:]))

        def order(key: tuple[str, str | None]) -> tuple[object, ...]:
            name, version = key
            others = [parse_version(found[key].get(package, "0")) for package in deciding]
            place = (not version, not found[key], parse_version(version or "0"), version or "")
            return (*place, others, natural_key(name), name)

        return [
            Column(name, version, _note(name, subject, version)) for name, version in sorted(found, key=order)
        ]

    def _is_aside(self, cell: Cell, subject: str | None) -> bool:
        """An optional environment that could not be locked gets no column under packages it never named."""
        environment = self.environments[cell.environment]
        is_unrelated = subject is not None and subject not in (*environment.named, *cell.packages)
        return cell.outcome is Outcome.UNAVAILABLE and environment.optional and is_unrelated

    def _row(self, case: CaseInfo, variant: VariantInfo, columns: list[Column]) -> Row:
        def cell_in(column: Column) -> Cell | None:
            cell = self.cells.get((case.name, variant.name, column.environment))
            if cell is None or cell.outcome is Outcome.SKIPPED:
                return cell
            return cell if _subject_version(case, cell.packages) == column.version else None

        cells = [cell_in(column) for column in columns]
        return Row(variant, cells, [self.marks[cell.key] if cell else MISSING for cell in cells])


def _subject_version(case: CaseInfo, packages: dict[str, str]) -> str | None:
    return packages.get(case.packages[0]) or None if case.packages else None


def _note(environment: str, subject: str | None, version: str | None) -> str:
    """`torch-1.8.0-conda` under torch 1.8.0 is "conda", and `torch-1.8` needs no note."""
    if version is None:
        return ""
    prefix = f"{subject}-"
    release, _, rest = environment.removeprefix(prefix).partition("-")
    if environment.startswith(prefix) and f"{version.partition('+')[0]}.".startswith(f"{release}."):
        return rest
    return environment.removeprefix(prefix)
