"""One release in one row of a table: its environments fold into it, and it splits where they disagree."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from harness.reports.marks import RANK, SIGNS, Filler, Mark
from harness.spec.versions import natural_key
from harness.text import listed
from harness.verdicts.results import Cell, CellKey

_SHORT_WORDS = {"segfault": "segv", "illegal": "ill", "abort": "abrt", "killed": "kill", "error": "err"}
_SHORT_WORDS |= {
    "raises": "exc",
    "broken": "brk",
    "unavailable": "unav",
    "missing": "miss",
    "skipped": "skip",
}


class Entry(NamedTuple):
    """A variant in one environment."""

    key: CellKey
    cell: Cell | None  # None if it is missing
    mark: Mark
    packages: Mapping[str, str]
    column: str
    is_excused: bool  # unavailable in an optional environment

    @property
    def environment(self) -> str:
        return self.key[2]


class Part(NamedTuple):
    """The environments of one release that agree."""

    mark: Mark
    entries: Sequence[Entry]  # those with remarks first
    difference: str = ""  # what sets them apart from the release's other parts: "with numpy 2.3.5"

    def __str__(self) -> str:
        return f"{self.mark} {self.difference}".rstrip()


class Slot(NamedTuple):
    parts: Sequence[Part]  # gravest first
    filler: Filler  # what is shown where there are no parts

    @property
    def look(self) -> list[str] | Filler:
        return [*map(str, self.parts)] or self.filler


def folded(entries: Sequence[Entry], packages: Sequence[str]) -> list[Part]:
    """One release's entries as parts. `packages` are named first among what tells the parts apart."""
    if len(entries) <= 1:
        return [Part(entry.mark, entries) for entry in entries]
    alike = defaultdict(list)
    for entry in [entry for entry in entries if not entry.is_excused] or entries:
        alike[RANK[entry.mark.word], entry.mark.tone].append(entry)
    sides = [sorted(alike[key], key=lambda entry: -len(entry.mark.signs)) for key in sorted(alike)]
    differences = _differences(sides, packages) if len(sides) > 1 else [""]
    return [Part(_joint_mark(side), side, said) for side, said in zip(sides, differences, strict=True)]


def _joint_mark(entries: Sequence[Entry]) -> Mark:
    cells = [entry.cell for entry in entries if entry.cell]
    rate = f"{sum(cell.failed for cell in cells)}/{sum(cell.total for cell in cells)}"
    signs = "".join(sign for sign in SIGNS if any(sign in entry.mark.signs for entry in entries))
    return entries[0].mark._replace(rate=rate if any(one.mark.rate for one in entries) else "", signs=signs)


def _differences(sides: Sequence[Sequence[Entry]], packages: Sequence[str]) -> list[str]:
    """Names the packages of which no two sides share a version, or else the environments."""
    found: list[list[str]] = []
    for name in dict.fromkeys([*packages, *sides[0][0].packages]):
        versions = [{entry.packages.get(name, "") for entry in side} for side in sides]
        if all(map(all, versions)) and sum(map(len, versions)) == len(set().union(*versions)):
            found.append([f"{name} {'/'.join(sorted(some, key=natural_key)[:4])}" for some in versions])
    return [f"with {listed(names, 3)}" for names in zip(*found, strict=True)] or [
        f"in {listed([entry.environment for entry in side], 3)}" for side in sides
    ]


def stretches(slots: Sequence[Slot]) -> Iterator[tuple[int, int]]:
    """The start and the length of each stretch of slots that look alike."""
    for _, run in groupby(range(len(slots)), lambda index: slots[index].look):
        start, *rest = run
        yield start, len(rest) + 1


def caption(mark: Mark, letters: float) -> str:
    """The mark's word, abbreviated if there is room for fewer letters than it has."""
    return mark.word if len(mark.word + mark.signs) <= letters else _SHORT_WORDS.get(mark.word, mark.word)
