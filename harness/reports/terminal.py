"""The table in a terminal. Everything is printed as `Text`, so that nothing is taken for rich's markup."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

import rich.table
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from harness.reports import phrases
from harness.reports.layout import CaseBlock, Fold, Group, Table
from harness.reports.marks import SKIPPED, Mark, Tone
from harness.reports.notices import SURPRISES, Section, change_sections, sections
from harness.reports.phrases import one_line
from harness.spec.model import Role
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

# A row's name and its marks. A heading between rows has no marks.
_NamedMarks = tuple[Text, Sequence[Mark]]
_Parts = Iterator[RenderableType]


def print_table(results: Results, console: Console) -> None:
    """Prints the table, then the surprises, the doubts and the reasons for no evidence."""
    table = Table(results)
    notices = (part for section in sections(table) for part in _section(section, _MOST_NOTICES))
    _print([*_tables(table, console.width), *notices, *_legend(table, console.width)], console)


def print_changes(changes: Sequence[Change], gone: int, console: Console) -> None:
    """Prints how two tables differ. `gone` counts the measured cells that the newer one no longer plans."""
    parts = [part for section in change_sections(changes) for part in _section(section, None)]
    if all(change.kind == "noise" for change in changes):
        parts.append(_text("Nothing changed but noise." if changes else "Nothing changed."))
    if gone:
        parts.append(_text(f"Not compared: {counted(gone, 'cell')} that only the older table has."))
    _print(parts, console)


def _print(parts: Iterable[RenderableType], console: Console) -> None:
    """Wrapping can move a command for GitHub Actions to a line's start, so the finished lines are checked."""
    lines = []
    for segments in (line for part in parts for line in console.render_lines(part, pad=False)):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        lines.append(line if (safe := without_commands(line.plain)) == line.plain else Text(safe))
    console.print(Text("\n").join(lines), soft_wrap=True)


def _text(text: str, style: str = "", indent: int = 0) -> RenderableType:
    return Padding.indent(Text(one_line(text, 2000), style), indent)


def _mark(mark: Mark) -> Text:
    text = "-" if mark == SKIPPED else str(mark)
    return Text(text, _STYLES[mark.tone] + (" reverse" if mark.is_surprise else ""))


def _aligned(heading: Sequence[Text], rows: Iterable[Sequence[Text]]) -> rich.table.Table:
    columns = (rich.table.Column(overflow="fold") for _ in heading)
    aligned = rich.table.Table.grid(*columns, padding=(0, _GAP, 0, 0))
    for row in (heading, *rows):
        aligned.add_row(*row)
    return aligned


def _tables(table: Table, width: int) -> _Parts:
    if len(table.blocks) == 1 and len(table.blocks[0].rows) == 1:
        yield from _list_of_environments(table, table.groups[0])
        return
    idle = [block.case.name for block in table.blocks if not block.was_run]
    if len(table.blocks) - len(idle) > _MOST_GRIDS:
        yield from _grid_for_each_package(table, width)
    else:
        yield from _grid_for_each_case(table, width)
    if idle:
        yield from (_text(f"Not run in any environment: {listed(idle, 40)}.", "dim"), "")


def _title(block: CaseBlock) -> Text:
    return Text.assemble((one_line(block.case.name), "bold"), ": ", one_line(phrases.headline(block)))


def _grid_for_each_case(table: Table, width: int) -> _Parts:
    for group, block in ((each, block) for each in table.groups for block in each.blocks if block.was_run):
        rows: list[_NamedMarks] = []
        for role in get_args(Role):
            found = [row for row in block.rows if row.variant.role == role]
            if found and role != "trigger":
                rows.append((Text(f"  {role}s:", "dim"), ()))
            indent = "  " if role == "trigger" else "    "
            rows += [(Text(indent + one_line(row.variant.name)), row.marks) for row in found]
        yield _title(block)
        yield from _grid(group, Text(f"  {one_line(group.subject or '')}", "dim"), rows, width, unfolded=5)
        yield from (*(_text(line, "dim", 2) for line in phrases.endings(block)), "")


def _grid_for_each_package(table: Table, width: int) -> _Parts:
    """Shows the triggers, and other variants only where they failed or surprised."""
    for group in table.groups:
        rows: list[_NamedMarks] = []
        for block in (block for block in group.blocks if block.was_run):
            shown = [
                row
                for row in block.rows
                if row.variant.role == "trigger" or any(mark.is_bad or mark.is_surprise for mark in row.marks)
            ] or block.rows
            rows.append((Text(f"  {one_line(block.case.name)}"), shown[0].marks if len(shown) == 1 else ()))
            if len(shown) > 1:
                rows += [(Text(f"    {one_line(row.variant.name)}"), row.marks) for row in shown]
        if rows:
            yield from (*_grid(group, Text(one_line(group.title), "bold"), rows, width, unfolded=3), "")
    yield from (_text("index.html has the controls, workarounds and stacks.", "dim"), "")


def _grid(group: Group, corner: Text, rows: Sequence[_NamedMarks], width: int, unfolded: int) -> _Parts:
    """Rows against releases, continued below where the terminal is too narrow."""
    names, marked = [corner, *(name for name, _ in rows)], [marks for _, marks in rows if marks]
    room = width - _width(names)
    columns = {
        fold: [_heading(fold), *(_mark(marks[fold.first]) if marks else Text() for _, marks in rows)]
        for fold in group.folds(marked, room=unfolded)
    }
    # Columns without evidence give way first: a line below the grid says the same.
    left_out = defaultdict(list)
    if sum(_width(column) + _GAP for column in columns.values()) > room:
        for fold in list(columns):
            marks = {row[fold.first] for row in marked} - {SKIPPED}
            if len(marks) == 1 and (mark := marks.pop()).tone == "none":
                left_out[mark].append(str(fold))
                del columns[fold]
    parts: list[list[list[Text]]] = []
    for column in columns.values():
        if not parts or sum(_width(each) + _GAP for each in (*parts[-1], column)) > room:
            parts.append([])
        parts[-1].append(column)
    for part in parts:
        heading, *body = zip(names, *part, strict=True)
        yield Padding(_aligned(heading, body), (int(part is not parts[0]), 0, 0, 0))
    yield from (_text(f"{mark}: {listed(folds, 12)}", _STYLES["none"], 2) for mark, folds in left_out.items())


def _width(column: Iterable[Text]) -> int:
    return max(cell_len(line) for text in column for line in text.plain.split("\n"))


def _heading(fold: Fold) -> Text:
    """Long names are broken after hyphens, so that they do not widen their column much."""
    lines = [
        Text(piece, "dim" if line == fold.note else "bold")
        for line in fold.heading
        for piece in textwrap.wrap(one_line(line), 12, break_long_words=False)
    ]
    return Text("\n").join(lines)


def _list_of_environments(table: Table, group: Group) -> _Parts:
    """One line for each environment: the shape of `try` and `bisect`, which have a single variant."""
    (block,) = group.blocks
    (row,) = block.rows
    if not group.columns:
        return
    held = [cell.packages if cell else {} for cell in row.cells]
    asked = [name for column in group.columns for name in table.environments[column.environment].named]
    # The subject, and the packages whose versions vary.
    names = [
        name
        for name in dict.fromkeys([*block.case.packages, *asked, "python"])
        if len({packages[name] for packages in held if name in packages}) > (name != group.subject)
    ][:3]
    versions = [tuple(packages.get(name, "") for name in names) for packages in held]
    if len(set(versions)) < len(versions) or not all(map(any, versions)):
        names = [*names[:1], "environment"]
        versions = [(*v[:1], column.environment) for v, column in zip(versions, group.columns, strict=True)]
    heading = [Text(one_line(name), "bold") for name in (*names, "outcome", "k/n", "")]
    lines = (
        [*(Text(one_line(version)) for version in found), _mark(mark._replace(rate="")), *_details(cell)]
        for found, mark, cell in zip(versions, row.marks, row.cells, strict=True)
    )
    yield from (_title(block), _aligned(heading, lines), "")


def _details(cell: Cell | None) -> tuple[Text, Text]:
    """The cell's k of n, and how it failed."""
    if cell is None or not cell.total:
        return Text(), Text()
    said = (phrases.failure(cell), cell.exception, len(cell.counts) > 1 and phrases.counts(cell.counts))
    details = "; ".join(one_line(str(part), 200) for part in said if part)
    return Text(f"{cell.failed or cell.total}/{cell.total}"), Text(details)


def _section(section: Section, most: int | None) -> _Parts:
    yield _text(
        f"{section.title} ({section.size})",
        "bold red" if section.title in (SURPRISES, "New crash") else "bold",
    )
    for notice in section.notices[:most]:
        yield from (_text(notice.where, indent=2), _text(one_line(notice.text), "dim", 4))
    if most and len(section.notices) > most:
        yield _text(f"and {len(section.notices) - most:,} more, which results.json and --json list", indent=2)
    yield ""


def _legend(table: Table, width: int) -> _Parts:
    yield from (_text(f"{sign} {meaning}", "dim") for sign, meaning in table.signs.items())
    if any(SKIPPED in row.marks for block in table.blocks for row in block.rows):
        yield _text("- skipped: the environment lacks what the variant needs", "dim")
    # Wrapped here, so that no number is parted from its word.
    tally = re.sub(r"(?<=\d) ", "_", f"Cells: {phrases.tally(table)}.")
    yield Text(textwrap.fill(tally, width, subsequent_indent="  ").replace("_", " "))
