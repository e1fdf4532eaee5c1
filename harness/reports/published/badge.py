"""A badge that says whether the last run went as expected. A known crash is as expected."""

from harness.reports.layout import Table
from harness.reports.published import MADE_BY
from harness.text import counted
from harness.verdicts.status import lacking_evidence

_LABEL = "crash matrix"


def message_and_colour(table: Table) -> tuple[str, str]:
    cells = table.cells.values()
    if surprises := sum(bool(cell.surprise) for cell in cells):
        return counted(surprises, "surprise"), "#c1272d"
    if gaps := len(table.missing) + len(lacking_evidence(table.results)):
        return f"{counted(gaps, 'cell')} without evidence", "#9a6700"
    if not any(cell.outcome.is_evidence for cell in cells):
        return "no evidence", "#59616c"
    failing = sum(block.summary.ever_failed for block in table.blocks)
    return f"no surprises, {failing:,} of {counted(len(table.cases), 'case')} reproduced", "#1a7f37"


def badge(table: Table) -> bytes:
    message, colour = message_and_colour(table)
    left, right = (round(6.3 * len(text)) + 12 for text in (_LABEL, message))
    # textLength makes the text fit whatever font the reader has.
    return f"""\
<svg xmlns="http://www.w3.org/2000/svg" width="{left + right}" height="20" role="img">
<!-- {MADE_BY} -->
<title>{_LABEL}: {message}</title>
<clipPath id="round"><rect width="{left + right}" height="20" rx="3"/></clipPath>
<g clip-path="url(#round)">
<rect width="{left}" height="20" fill="#444b54"/>
<rect x="{left}" width="{right}" height="20" fill="{colour}"/>
</g>
<g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">
<text x="6" y="14" textLength="{left - 12}">{_LABEL}</text>
<text x="{left + 6}" y="14" textLength="{right - 12}">{message}</text>
</g>
</svg>
""".encode()
