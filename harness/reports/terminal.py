"""The table in a terminal. Everything is printed as `Text`, so that nothing is taken for rich's markup."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

import rich.table
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from harness.reports import phrases, text_bars
from harness.reports.layout import CaseBlock, Group, Table
from harness.reports.notices import SURPRISES, Section, change_sections, sections
from harness.reports.phrases import one_line
from harness.spec.model import Role
from harness.text import counted, listed, without_commands
from harness.verdicts.results import Cell, Change, Results

_GAP = 2
_MOST_NOTICES = 30
_MOST_GRIDS = 10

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
    is_long = len(table.blocks) - len(idle) > _MOST_GRIDS
    parts: list[RenderableType] = []
    for group in table.groups:
        if blocks := [block for block in group.blocks if block.was_run]:
            parts += _package(group, blocks, width) if is_long else _cases(group, blocks, width)
    yield from parts
    if any(isinstance(part, Text) and text_bars.needs_key(part) for part in parts):
        yield from (_text(text_bars.KEY, "dim"), "")
    if is_long:
        yield from (_text("index.html has the variants, rates and stacks.", "dim"), "")
    if idle:
        yield from (_text(f"Not run in any environment: {listed(idle, 40)}.", "dim"), "")


def _title(block: CaseBlock) -> Text:
    return Text.assemble((one_line(block.case.name), "bold"), ": ", one_line(phrases.headline(block)))


def _cases(group: Group, blocks: Sequence[CaseBlock], width: int) -> _Parts:
    """A grid for each case, with a row for each variant."""
    for block in blocks:
        rows: list[text_bars.NamedSlots] = []
        for role in get_args(Role):
            found = [row for row in block.rows if row.variant.role == role]
            if found and role != "trigger":
                rows.append((f"{role}s:", ()))
            rows += [("  " * (role != "trigger") + row.variant.name, row.slots) for row in found]
        yield _title(block)
        yield from (
            Text("  ") + line for line in text_bars.grid(group.subject or "", group.columns, rows, width - 2)
        )
        yield from (*(_text(line, "dim", 2) for line in phrases.splits(block) + phrases.endings(block)), "")


def _package(group: Group, blocks: Sequence[CaseBlock], width: int) -> _Parts:
    """One grid with a row for each case, and then what each row comes to."""
    yield from text_bars.grid(
        group.title, group.columns, [(f"  {b.case.name}", b.bar) for b in blocks], width
    )
    for block in blocks:
        yield _text(f"{block.case.name}: {phrases.full_headline(block)}", "dim", 2)
        yield from (_text(line, "dim", 4) for line in phrases.splits(block))
    yield ""


def _list_of_environments(table: Table, group: Group) -> _Parts:
    """One line for each environment: the shape of `try` and `bisect`, which have a single variant."""
    (block,) = group.blocks
    (row,) = block.rows
    if not row.entries:
        return
    held = [entry.packages for entry in row.entries]
    asked = [name for entry in row.entries for name in table.environments[entry.environment].named]
    # The subject, and the packages whose versions vary.
    names = [
        name
        for name in dict.fromkeys([*block.case.packages, *asked, "python"])
        if len({packages[name] for packages in held if name in packages}) > (name != group.subject)
    ][:3]
    versions = [tuple(packages.get(name, "") for name in names) for packages in held]
    if len(set(versions)) < len(versions) or not all(map(any, versions)):
        names = [*names[:1], "environment"]
        versions = [(*v[:1], entry.environment) for v, entry in zip(versions, row.entries, strict=True)]
    heading = [Text(one_line(name), "bold") for name in (*names, "outcome", "k/n", "")]
    lines = (
        [*map(Text, map(one_line, found)), text_bars.styled(mark, mark.word + mark.signs), *_details(cell)]
        for found, (_, cell, mark, *_) in zip(versions, row.entries, strict=True)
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
    # Wrapped here, so that no number is parted from its word.
    tally = re.sub(r"(?<=\d) ", "_", f"Cells: {phrases.tally(table)}.")
    yield Text(textwrap.fill(tally, width, subsequent_indent="  ").replace("_", " "))
