"""index.html: one file, with the tables in its markup and each cell's details in a block of JSON."""

import base64
import hashlib
import shlex
from importlib.resources import files

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from harness.reports import phrases
from harness.reports.layout import Table
from harness.reports.marks import FILLERS, MEANINGS, SKIPPED
from harness.reports.notices import sections
from harness.reports.published.cell_details import CellDetails
from harness.reports.slots import caption, stretches

_FEW_ROWS = 12  # up to here, every case starts open


def _asset(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text(encoding="utf-8")


def page(table: Table, *, everything: bool) -> bytes:
    """The whole page. With `everything` it links to the CSV and the heat map."""
    details = CellDetails(table)
    script = _asset("page.js") + _asset("lookup.js")
    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    jinja.filters["line"] = phrases.one_line
    body = jinja.from_string(_asset("page.html")).render(
        table=table,
        SKIPPED=SKIPPED,
        fillers=FILLERS,
        stretches=stretches,
        caption=caption,
        sections=sections(table),
        packages=sorted({name for case in table.cases for name in case.packages}),
        starts_open=sum(len(case.variants) for case in table.cases) <= _FEW_ROWS,
        example=next(
            (
                f"{b.summary.subject} {b.summary.spans[0].versions[0]}"
                for b in table.blocks
                if b.summary.spans
            ),
            "name 1.0",
        ),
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
