"""The table in a terminal. Everything is printed as `Text`, so that nothing is taken for markup."""

from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.text import Text

from harness.reports import wording
from harness.reports.layout import Block, Group, Table
from harness.reports.marks import SIGNS, Mark, Tone
from harness.reports.notices import sections
from harness.reports.wording import one_line
from harness.spec.outcomes import Outcome
from harness.verdicts.results import Cell, Results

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


def print_table(results: Results, console: Console) -> None:
    """Prints the table, then the surprises, the doubts and the reasons for no evidence."""
    table = Table(results)
    lines = [*_tables(table, console), *_notices(table, console), *_totals(table, console)]
    for line in lines:
        line.rstrip()
    console.print(Text("\n").join(lines), soft_wrap=True)


def _tables(table: Table, console: Console) -> Iterator[Text]:
    blocks = list(table.blocks)
    if len(blocks) == 1 and len(blocks[0].rows) == 1:
        yield from _releases(table, table.groups[0], console)
        return
    idle = [block for block in blocks if _is_idle(block)]
    for group in table.groups:
        for block in group.blocks:
            if not _is_idle(block):
                yield from _title(block, console)
                yield from _grid(group, block, console.width)
                yield Text()
    if idle:
        names = wording.listed([block.case.name for block in idle], 40)
        yield from _wrapped(Text(one_line(f"Not run in any environment: {names}.", 2000), "dim"), console)
        yield Text()


def _is_idle(block: Block) -> bool:
    return all(cell is None or cell.outcome is Outcome.SKIPPED for row in block.rows for cell in row.cells)


def _title(block: Block, console: Console) -> Iterator[Text]:
    title = Text.assemble(
        (one_line(block.case.name), "bold"), ": ", one_line(wording.headline(block.summary))
    )
    return _wrapped(title, console, hanging=2)


def _marked(mark: Mark) -> Text:
    text = "-" if mark.word == "skipped" and not mark.signs else str(mark)
    return Text(text, _STYLES[mark.tone] + (" reverse" if "!" in mark.signs else ""))


def _grid(group: Group, block: Block, width: int) -> Iterator[Text]:
    """Variants against releases, continued below where the terminal is too narrow."""
    folds = group.folds([row.marks for row in block.rows], room=4)
    depth = max(len(fold.heading) for fold in folds)
    names = [Text(f"  {one_line(group.subject or '')}", "dim"), *[Text()] * (depth - 1)]
    for row in block.rows:
        role = "" if row.variant.role == "trigger" else f" ({row.variant.role})"
        names.append(Text.assemble("  ", one_line(row.variant.name), (role, "dim")))
    parts: list[list[list[Text]]] = [[]]
    for fold in folds:
        heading = [Text(one_line(line), "dim" if line == fold.note else "bold") for line in fold.heading]
        column = [*heading, *[Text()] * (depth - len(heading))]
        column += [_marked(row.marks[fold.first]) for row in block.rows]
        if parts[-1] and sum(_width(each) + _GAP for each in (names, *parts[-1])) + _width(column) > width:
            parts.append([])
        parts[-1].append(column)
    for index, part in enumerate(parts):
        if index:
            yield Text()
        yield from (line for line in _aligned([names, *part]) if line.plain.strip())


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
    return f"{cell.counts.get(cell.outcome, 0)}/{cell.total}" if cell and cell.total else ""


def _detail(cell: Cell | None) -> str:
    if cell is None or not cell.outcome.is_evidence:
        return ""
    rest = [f"{n} {outcome}" for outcome, n in cell.counts.items() if n and outcome is not cell.outcome]
    said = (cell.signature, cell.exception and str(cell.exception), rest and f"also {', '.join(rest)}")
    return "; ".join(one_line(part, 200) for part in said if part)


def _notices(table: Table, console: Console) -> Iterator[Text]:
    for section in sections(table):
        style = "bold red" if section.name == "surprises" else "bold"
        yield Text(f"{section.title} ({wording.counted(section.cells, 'cell')})", style)
        for notice in section.notices[:_MOST_NOTICES]:
            yield from _wrapped(Text(one_line(notice.where)), console, indent=2)
            yield from _wrapped(Text(one_line(notice.text), "dim"), console, indent=4)
        if len(section.notices) > _MOST_NOTICES:
            yield Text(f"  and {len(section.notices) - _MOST_NOTICES:,} more, which --json lists")
        yield Text()


def _totals(table: Table, console: Console) -> Iterator[Text]:
    legend = [f"{sign} {meaning}" for sign, meaning in SIGNS.items() if sign in table.signs]
    if any(mark.word == "skipped" for block in table.blocks for row in block.rows for mark in row.marks):
        legend.append("- skipped: the environment lacks what the variant needs")
    for line in legend:
        yield from _wrapped(Text(line, "dim"), console, hanging=2)
    yield from _wrapped(Text(f"Cells: {wording.tally(table)}."), console, hanging=2)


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
