"""The table in a terminal. Everything is printed as `Text`, so that nothing is taken for markup."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse
from typing import NamedTuple, get_args

from rich.console import Console
from rich.text import Text

from harness.reports import phrases
from harness.reports.layout import Block, Fold, Group, Table
from harness.reports.marks import SIGNS, SKIPPED, Mark, Tone
from harness.reports.notices import Section, change_sections, endings, sections
from harness.reports.phrases import one_line
from harness.spec.model import Role
from harness.spec.outcomes import Outcome
from harness.text import counted, listed, without_commands
from harness.verdicts.results import Cell, Change, Results

_STYLES: dict[Tone, str] = {
    "crash": "bold red",
    "stopped": "bold magenta",
    "error": "yellow",
    "pass": "green",
    "unsure": "yellow",
    "none": "cyan",
    "skipped": "dim",
}
_GAP = 2
_MOST_NOTICES = 30
_MOST_GRIDS = 10

# A row's name and its marks; a heading has none.
_Line = tuple[Text, list[Mark] | None]


def print_table(results: Results, console: Console) -> None:
    """Prints the table, then the surprises, the doubts and the reasons for no evidence."""
    table = Table(results)
    _print([*_tables(table, console), *_notices(table, console), *_totals(table, console)], console)


def print_changes(changes: Sequence[Change], gone: int, console: Console) -> None:
    """`gone` counts the measured cells that the newer table no longer plans."""
    lines = [line for section in change_sections(changes) for line in _section(section, console, None)]
    if all(change.kind == "noise" for change in changes):
        lines.append(Text("Nothing changed but noise." if changes else "Nothing changed."))
    if gone:
        lines.append(Text(f"Not compared: {counted(gone, 'cell')} that only the older table has."))
    _print(lines, console)


def _print(lines: Iterable[Text], console: Console) -> None:
    console.print(Text("\n").join(map(_finished, lines)), soft_wrap=True)


def _finished(line: Text) -> Text:
    line.rstrip()
    return line if (safe := without_commands(line.plain)) == line.plain else Text(safe)


def _tables(table: Table, console: Console) -> Iterator[Text]:
    blocks = list(table.blocks)
    if len(blocks) == 1 and len(blocks[0].rows) == 1:
        yield from _releases(table, table.groups[0], console)
        return
    idle = [block for block in blocks if _is_idle(block)]
    if len(blocks) - len(idle) > _MOST_GRIDS:
        yield from _overview(table, console)
    else:
        for group in table.groups:
            for block in filterfalse(_is_idle, group.blocks):
                yield from _title(block, console)
                subject = Text(f"  {one_line(group.subject or '')}", "dim")
                yield from _grid(group, subject, list(_all_rows(block)), console)
                for line in endings(block):
                    yield from _wrapped(Text(one_line(line), "dim"), console, indent=2, hanging=2)
                yield Text()
    if idle:
        names = listed([block.case.name for block in idle], 40)
        yield from _wrapped(Text(one_line(f"Not run in any environment: {names}.", 2000), "dim"), console)
        yield Text()


def _overview(table: Table, console: Console) -> Iterator[Text]:
    """A grid for each package, where one for each case would fill many screens."""
    for group in table.groups:
        if rows := [row for block in filterfalse(_is_idle, group.blocks) for row in _telling_rows(block)]:
            yield from _grid(group, Text(one_line(group.title), "bold"), rows, console, unfolded=3)
            yield Text()
    yield from _wrapped(Text("index.html has the controls, workarounds and stacks.", "dim"), console)
    yield Text()


def _telling_rows(block: Block) -> list[_Line]:
    """The triggers, and any other variant that failed or surprised."""
    name = Text(f"  {one_line(block.case.name)}")
    rows = [
        row
        for row in block.rows
        if row.variant.role == "trigger" or any(mark.is_bad or "!" in mark.signs for mark in row.marks)
    ] or block.rows
    if len(rows) == 1:
        return [(name, rows[0].marks)]
    return [(name, None), *((Text(f"    {one_line(row.variant.name)}"), row.marks) for row in rows)]


def _all_rows(block: Block) -> Iterator[_Line]:
    for role in get_args(Role):
        found = [row for row in block.rows if row.variant.role == role]
        if found and role != "trigger":
            yield Text(f"  {role}s:", "dim"), None
        for row in found:
            yield Text(("  " if role == "trigger" else "    ") + one_line(row.variant.name)), row.marks


def _is_idle(block: Block) -> bool:
    return all(cell is None or cell.outcome is Outcome.SKIPPED for row in block.rows for cell in row.cells)


def _title(block: Block, console: Console) -> Iterator[Text]:
    title = Text.assemble((one_line(block.case.name), "bold"), ": ", one_line(phrases.headline(block)))
    return _wrapped(title, console, hanging=2)


def _marked(mark: Mark) -> Text:
    text = "-" if mark.word == "skipped" and not mark.signs else str(mark)
    return Text(text, _STYLES[mark.tone] + (" reverse" if "!" in mark.signs else ""))


def _grid(
    group: Group, subject: Text, rows: Sequence[_Line], console: Console, unfolded: int = 5
) -> Iterator[Text]:
    """Rows against releases, continued below where the terminal is too narrow."""
    names, marked = [name for name, _ in rows], [marks for _, marks in rows if marks]
    room = console.width - _width([subject, *names])
    folds = group.folds(marked, room=unfolded)
    columns = {
        fold: _Column(_heading(fold), [_marked(marks[fold.first]) if marks else Text() for _, marks in rows])
        for fold in folds
    }
    # Columns without evidence give way first: a line below the table says the same.
    aside = defaultdict(list)
    if sum(column.width for column in columns.values()) > room:
        for fold in folds:
            marks = {row[fold.first] for row in marked} - {SKIPPED}
            if len(marks) == 1 and (mark := marks.pop()).tone == "none":
                aside[mark].append(fold)
                del columns[fold]
    for index, part in enumerate(_parts(columns.values(), room)):
        if index:
            yield Text()
        depth = max(len(column.heading) for column in part)
        part = [_Column([subject], names), *part]
        yield from _aligned([[*top, *[Text()] * (depth - len(top)), *rest] for top, rest in part])
    for mark, gaps in aside.items():
        where = listed([_inline(fold) for fold in gaps], 12)
        yield from _wrapped(Text.assemble(_marked(mark), ": ", one_line(where)), console, indent=2, hanging=2)


class _Column(NamedTuple):
    heading: list[Text]
    body: list[Text]

    @property
    def width(self) -> int:
        return _width(self.heading + self.body) + _GAP


def _parts(columns: Iterable[_Column], room: int) -> Iterator[list[_Column]]:
    part: list[_Column] = []
    used = 0
    for column in columns:
        width = column.width
        if part and used + width > room:
            yield part
            part, used = [], 0
        part.append(column)
        used += width
    if part:
        yield part


def _heading(fold: Fold) -> list[Text]:
    releases = [*_narrow(fold.label), *([f"to {one_line(fold.until)}"] if fold.until else [])]
    return [*(Text(line, "bold") for line in releases), *(Text(line, "dim") for line in _narrow(fold.note))]


def _inline(fold: Fold) -> str:
    return fold.label + (f" to {fold.until}" if fold.until else "") + (f" ({fold.note})" if fold.note else "")


def _narrow(name: str) -> list[str]:
    """A name on as many lines as it takes not to widen its column much."""
    lines: list[str] = []
    for piece in re.split(r"(?<=-)", one_line(name)):
        if lines and len(lines[-1] + piece) <= 12:
            lines[-1] += piece
        elif piece:
            lines.append(piece)
    return lines


def _releases(table: Table, group: Group, console: Console) -> Iterator[Text]:
    """One line for each environment: the shape of `try` and `bisect`, which have a single variant."""
    (block,) = group.blocks
    (row,) = block.rows
    if not group.columns:
        return
    held = [cell.packages if cell else {} for cell in row.cells]
    asked = [name for column in group.columns for name in table.environments[column.environment].named]
    names = [
        name
        for name in dict.fromkeys([*block.case.packages, *asked, "python"])
        if len({packages[name] for packages in held if name in packages}) > (name != group.subject)
    ][:3]
    versions = [tuple(packages.get(name, "") for name in names) for packages in held]
    if len(set(versions)) < len(versions) or not all(map(any, versions)):
        names = [*names[:1], "environment"]
        versions = [(*v[:1], column.environment) for v, column in zip(versions, group.columns, strict=True)]
    columns = [
        [Text(one_line(name), "bold"), *(Text(one_line(version)) for version in found)]
        for name, found in zip(names, zip(*versions, strict=True), strict=True)
    ]
    columns.append([Text("outcome", "bold"), *(_marked(mark._replace(rate="")) for mark in row.marks)])
    columns.append([Text("k/n", "bold"), *(Text(_rate(cell)) for cell in row.cells)])
    indent = sum(_width(column) + _GAP for column in columns)
    yield from _title(block, console)
    for line, detail in zip(_aligned(columns), ["", *map(_detail, row.cells)], strict=True):
        if console.width - indent >= 30:
            first, *rest = _wrapped(Text(detail), console, indent=indent)
            yield from (line + first[indent:], *rest)
        else:
            yield line
            yield from _wrapped(Text(detail), console, indent=4) if detail else ()
    yield Text()


def _rate(cell: Cell | None) -> str:
    return f"{cell.failed or cell.total}/{cell.total}" if cell and cell.total else ""


def _detail(cell: Cell | None) -> str:
    if cell is None or not cell.outcome.is_evidence:
        return ""
    mixed = len(cell.counts) > 1 and phrases.counts(cell.counts)
    said = (cell.signature, cell.exception and str(cell.exception), mixed)
    return "; ".join(one_line(part, 200) for part in said if part)


def _notices(table: Table, console: Console) -> Iterator[Text]:
    for section in sections(table):
        yield from _section(section, console, _MOST_NOTICES)


def _section(section: Section, console: Console, most: int | None) -> Iterator[Text]:
    style = "bold red" if section.name in ("surprises", "new crash") else "bold"
    yield Text(f"{section.title} ({counted(section.cells, 'cell')})", style)
    for notice in section.notices[:most]:
        yield from _wrapped(Text(one_line(notice.where)), console, indent=2)
        yield from _wrapped(Text(one_line(notice.text), "dim"), console, indent=4)
    if most and len(section.notices) > most:
        yield Text(f"  and {len(section.notices) - most:,} more, which results.json and --json list")
    yield Text()


def _totals(table: Table, console: Console) -> Iterator[Text]:
    legend = [f"{sign} {meaning}" for sign, meaning in SIGNS.items() if sign in table.signs]
    if any(mark.word == "skipped" for block in table.blocks for row in block.rows for mark in row.marks):
        legend.append("- skipped: the environment lacks what the variant needs")
    for line in legend:
        yield from _wrapped(Text(line, "dim"), console, hanging=2)
    totals = phrases.tally(table)
    # Joined while wrapping, so that no number is parted from its word.
    for text in _wrapped(Text(f"Cells: {re.sub(r'(?<=[0-9]) ', '_', totals)}."), console, hanging=2):
        yield Text(text.plain.replace("_", " "))


def _width(column: Sequence[Text]) -> int:
    return max(text.cell_len for text in column)


def _aligned(columns: Sequence[Sequence[Text]]) -> Iterator[Text]:
    widths = [_width(column) + _GAP for column in columns]
    for texts in zip(*columns, strict=True):
        line = Text()
        for text, width in zip(texts, widths, strict=True):
            line.append_text(text).append(" " * (width - text.cell_len))
        yield line


def _wrapped(text: Text, console: Console, *, indent: int = 0, hanging: int = 0) -> Iterator[Text]:
    for index, line in enumerate(text.wrap(console, max(console.width - indent - hanging, 20))):
        yield Text(" " * (indent + (hanging if index else 0))) + line
