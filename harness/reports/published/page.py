"""index.html: one file, with the tables in its markup and each cell's details in a block of JSON."""

import base64
import hashlib
import shlex
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from harness.reports import phrases
from harness.reports.layout import Block, Fold, Group, Row, Table
from harness.reports.marks import MEANINGS, MISSING, Mark
from harness.reports.notices import sections
from harness.reports.published.cell_details import CellDetails

_ROOM = 16  # columns that fit a desktop screen; a group with more starts folded
_NARROW = 5  # a group with no more columns than this takes half the page
_DENSE = 12  # and one with more than this has smaller cells
_FEW_ROWS = 12  # up to here, every case starts open


def _asset(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text(encoding="utf-8")


def page(table: Table, *, everything: bool) -> bytes:
    """The whole page. With `everything` it links to the CSV and the heat map."""
    details = CellDetails(table)
    script = _asset("page.js")
    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    jinja.filters["line"] = phrases.one_line
    body = jinja.from_string(_asset("page.html")).render(
        table=table,
        grids=[_Grid(table, group, details) for group in table.groups],
        sections=sections(table),
        packages=sorted({name for case in table.cases for name in case.packages}),
        starts_open=sum(len(case.variants) for case in table.cases) <= _FEW_ROWS,
        everything=everything,
        link=details.link,
        phrases=phrases,
        join_command=shlex.join,
        meanings=MEANINGS,
        style=Markup(_asset("page.css")),
        script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
    )
    # A cell's details are collected when the markup links to it, so they come last.
    data = b'\n<script type="application/json" id="evidence">%b</script>\n' % details.json()
    return b"".join((body.encode(), data, f"<script>{script}</script>\n</body>\n</html>\n".encode()))


class _Grid:
    """A group's table. Every column is in the markup; a fold hides all but its first."""

    def __init__(self, table: Table, group: Group, details: CellDetails) -> None:
        self._table = table
        self._details = details
        self.group = group
        self.folds: list[Fold] = group.folds(
            [row.marks for block in group.blocks for row in block.rows], room=_ROOM
        )
        self.size = sum(len(fold.indexes) for fold in self.folds)
        self.shape = "narrow" if len(self.folds) <= _NARROW else "dense" if len(self.folds) > _DENSE else ""

    def case_cells(self, block: Block) -> Markup:
        return self._cells(block, [(block.rows[row], mark) for row, mark in block.overall])

    def variant_cells(self, block: Block, row: Row) -> Markup:
        return self._cells(block, [(row, mark) for mark in row.marks])

    def _cells(self, block: Block, places: Sequence[tuple[Row, Mark]]) -> Markup:
        # Joined here, since a template's loop would take most of the time for a large table. No user's text
        # is among these pieces but the address, which is percent-encoded.
        def cells() -> Iterator[str]:
            for fold in self.folds:
                for index in fold.indexes:
                    row, mark = places[index]
                    key = (block.case.name, row.variant.name, self.group.columns[index].environment)
                    # The environment was measured, but while it held another release than this column's.
                    elsewhere = mark == MISSING and key in self._table.cells
                    link = "" if elsewhere else f' href="{self._details.link(key)}"'
                    folded = "" if index == fold.first else " folded"
                    surprise = " surprise" if mark.is_surprise else ""
                    yield f'<td class="{mark.tone}{surprise}{folded}"><a{link}>{_label(mark)}</a></td>'

        return Markup("".join(cells()))


@cache
def _label(mark: Mark) -> str:
    return (
        mark.word
        + (f"<b>{mark.signs}</b>" if mark.signs else "")
        + (f" <i>{mark.rate}</i>" if mark.rate else "")
    )
