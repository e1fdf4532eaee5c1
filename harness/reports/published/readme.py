"""The table as GitHub shows it: README.md, and the summary of a job."""

from collections.abc import Iterator
from itertools import groupby

from harness.reports import phrases, text_bars
from harness.reports.layout import CaseBlock, Group, Table
from harness.reports.markdown import bullets, escape, fenced, grid
from harness.reports.marks import MEANINGS, SKIPPED, Mark
from harness.reports.notices import Section, sections
from harness.reports.published import MADE_BY
from harness.spec.versions import natural_key

_SQUARES = {"crash": "🟥", "stopped": "🟪", "error": "🟨", "pass": "🟩", "raises": "🟩"}
_BAR_WIDTH = 120  # what GitHub shows of a code block without scrolling
_MOST_NOTICES = 100
_MOST_COLUMNS = 6  # with more, neighbours that agree share one


def readme(table: Table, *, everything: bool) -> str:
    links = "[index.html](index.html) has the evidence for each cell"
    links += ", and [results.csv](results.csv) lists them." if everything else "."
    opening = [
        f"<!-- {MADE_BY} from results.json. Edits are lost with the next run. -->",
        "# Crash matrix",
        *(["![Status](badge.svg)"] if everything else []),
        f"{escape(phrases.extent(table))}\n{links}",
        *(["![Each case against the releases of its package](heatmap.svg)"] if everything else []),
    ]
    return "\n\n".join([*opening, *_parts(table)]) + "\n"


def job_summary(table: Table, room: int) -> str:
    """At most `room` bytes. The parts are in order of urgency, and none is cut in the middle."""
    cut = "The rest does not fit in a job summary. It is in index.html.\n\n"
    kept: list[str] = []
    room -= len(cut)
    for part in ("# Crash matrix", escape(phrases.extent(table)), *_parts(table)):
        room -= len(part.encode()) + 2
        if room < 0:
            return "".join(kept) + cut if kept else ""
        kept.append(f"{part}\n\n")
    return "".join(kept)


def _parts(table: Table) -> Iterator[str]:
    yield f"Cells: {escape(phrases.tally(table))}."
    found = sections(table)
    yield from (_section(section) for section in found if section.is_news)
    if len(table.cases) > 1:
        yield _overview(table)
    for group in table.groups:
        yield f"## {escape(group.title)}{' (featured)' * group.featured}"
        bars = [(block.case.name, block.bar) for block in group.blocks]
        yield fenced("\n".join(x.plain.rstrip() for x in text_bars.grid("", group.columns, bars, _BAR_WIDTH)))
        yield from (_case(group, block) for block in group.blocks)
    yield from (_section(section) for section in found if not section.is_news)
    yield _legend(table)
    if table.environments:
        yield _environments(table)


def _marked(mark: Mark) -> str:
    text = escape(str(mark)).replace(" ", "&nbsp;")
    text = f"**{text}**" if mark.is_bad else text
    return f"{_SQUARES.get(mark.tone, '⬜')}\N{NO-BREAK SPACE}{text}"


def _overview(table: Table) -> str:
    rows = (
        [
            f"**{escape(group.title)}**" if block is group.blocks[0] else "",
            escape(block.case.name),
            escape(phrases.full_headline(block)),
        ]
        for group in table.groups
        for block in group.blocks
    )
    return f"## At a glance\n\n{grid(['package', 'case', 'measured'], rows)}"


def _case(group: Group, block: CaseBlock) -> str:
    case = block.case
    links = [
        f"[{name}]({address})." if (address := phrases.web_address(text)) else f"{name}: {escape(text)}."
        for name, text in (("Report", case.source), ("Fix", case.fix))
        if text
    ]
    paragraphs = [
        f"### {escape(case.name)}: {escape(phrases.headline(block))}",
        " ".join([escape(case.title.rstrip(".") + ".") if case.title else "", *links]).strip(),
        bullets(phrases.sentences(block.summary)),
    ]
    paragraphs += [_variants(group, block), bullets(phrases.endings(block))]
    paragraphs += [
        f"{name}: {escape(text)}" for name, text in (("Cause", case.cause), ("Notes", case.notes)) if text
    ]
    return "\n\n".join(filter(None, paragraphs))


def _variants(group: Group, block: CaseBlock) -> str:
    """The variants against the releases that they were run in."""
    shown = [i for i in range(len(group.columns)) if any(row.slots[i].parts for row in block.rows)]
    looks = {i: [row.slots[i].look for row in block.rows] if len(shown) > _MOST_COLUMNS else i for i in shown}
    runs = [[*run] for _, run in groupby(shown, looks.get)]
    heading = ["<br>to ".join(escape(group.columns[i]) for i in sorted({run[0], run[-1]})) for run in runs]
    rows = (
        [
            escape(row.variant.name) + ("" if row.variant.role == "trigger" else f" ({row.variant.role})"),
            *(
                "<br>".join(f"{_marked(one.mark)} {escape(one.difference)}".rstrip() for one in slot.parts)
                for slot in (row.slots[run[0]] for run in runs)
            ),
        ]
        for row in block.rows
    )
    return grid([escape(group.subject or ""), *heading], rows) if runs else ""


def _section(section: Section) -> str:
    lines = [f"- {escape(n.where)}: {escape(n.text, 600)}" for n in section.notices[:_MOST_NOTICES]]
    if len(section.notices) > _MOST_NOTICES:
        lines.append(f"- and {len(section.notices) - _MOST_NOTICES:,} more, in index.html")
    return f"## {section.title}\n\n" + "\n".join(lines)


def _legend(table: Table) -> str:
    rows = [
        [_marked(mark), MEANINGS[mark.word]] for mark in table.tally if not mark.signs and mark != SKIPPED
    ]
    rows += [[escape(sign), meaning] for sign, meaning in table.signs.items()]
    rows.append(["4/10", "how many attempts failed, where they did not all end alike"])
    return f"## Legend\n\n{grid(['mark', 'meaning'], rows)}\n\n{escape(text_bars.KEY)} {phrases.CAVEAT}"


def _environments(table: Table) -> str:
    deciding = dict.fromkeys(name for case in table.cases for name in case.packages)
    rows = []
    for name in sorted(table.environments, key=natural_key):
        packages = table.packages.get(name, {})
        shown = dict.fromkeys(["python", *table.environments[name].named, *deciding])
        pins = ", ".join(f"{package} {packages[package]}" for package in shown if package in packages)
        rows.append([escape(name), escape(pins) if name in table.packages else "missing"])
    return "## Environments\n\n" + grid(["environment", "main packages"], rows)
