"""The table as a picture: a bar for each case, in one panel for each subject package."""

import io
import warnings
from collections import defaultdict

import matplotlib.style
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from harness.reports import phrases
from harness.reports.layout import Group, Table
from harness.reports.marks import FILLERS, Filler, Tone
from harness.reports.published import MADE_BY
from harness.reports.slots import Slot, caption, stretches

# Lengths are in points, measured from the top left corner.
_MARGIN = 18
_NAMES = 235
_BARS = 660
_CELL = 44  # narrower where a package has more releases than fit
_ROW = 23
_GAP = 12
_WIDTH = 2 * _MARGIN + _NAMES + _BARS
_MOST_CASES = 60
_INK = "#1b1f24"
_SOFT = "#59616c"

# The name in the legend, the colours of fill, edge and text, and the share of a bar's height.
# Later ones are painted over earlier ones. Failures are dark and the rest light, so that it reads in grey.
_LOOKS: dict[Tone | Filler, tuple[str, str, str, str, float]] = {
    "unknown": (FILLERS["unknown"], "#aab1bb", "none", _SOFT, 0.05),
    "unlikely": (FILLERS["unlikely"], "#b5e0c5", "none", _SOFT, 0.3),
    "likely": (FILLERS["likely"], "#e58b8e", "none", _SOFT, 0.3),
    "none": ("no evidence", "#ffffff", "#aab1bb", _SOFT, 1),
    "unsure": ("inconclusive", "#ffffff", "#17603a", _INK, 1),
    "pass": ("no crash", "#b5e0c5", "none", "#17603a", 1),
    "error": ("error", "#fbe3a1", "none", "#5a4100", 1),
    "stopped": ("hang, oom or killed", "#6f3cb4", "#6f3cb4", "#ffffff", 1),
    "crash": ("crash", "#c1272d", "#c1272d", "#ffffff", 1),
}
_STYLE = {"svg.hashsalt": "crashmatrix", "text.parse_math": False, "text.hinting": "none"}


def pictures(table: Table) -> tuple[bytes, bytes]:
    """The SVG and the PNG. Neither depends on the date or on the user's matplotlib settings."""
    svg, png = io.BytesIO(), io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = _draw(table)
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": MADE_BY})
        figure.savefig(png, format="png", dpi=132, metadata={"Software": MADE_BY})
    return svg.getvalue(), png.getvalue()


class _Sheet:
    """A figure on which things are placed in points. Its boxes are drawn together, which is far quicker."""

    def __init__(self) -> None:
        self.figure = Figure()
        self.axes = self.figure.add_axes((0, 0, 1, 1))
        self.axes.set_axis_off()
        self.boxes: dict[Tone | Filler, list[list[tuple[float, float]]]] = defaultdict(list)

    def box(self, x: float, middle: float, width: float, height: float, look: Tone | Filler) -> None:
        half = height * _LOOKS[look][-1] / 2
        top, bottom = middle - half, middle + half
        self.boxes[look].append([(x, top), (x + width, top), (x + width, bottom), (x, bottom)])

    def text(self, x: float, y: float, text: str, size: float, colour: str = _INK, **style: object) -> None:
        """Draws text whose middle is at height y. `style` is matplotlib's."""
        self.axes.text(x, y + size * 0.36, text, {"fontsize": size, "color": colour, **style})

    def finish(self, width: float, height: float) -> Figure:
        for tone, (_, fill, edge, *_) in _LOOKS.items():
            self.axes.add_artist(
                PolyCollection(self.boxes[tone], facecolor=fill, edgecolor=edge, linewidth=0.5)
            )
        self.axes.set(xlim=(0, width), ylim=(height, 0))
        self.figure.set_size_inches(width / 72, height / 72)
        return self.figure


def _draw(table: Table) -> Figure:
    blocks = sorted(table.blocks, key=lambda b: not (b.case.featured or b.summary.ever_failed))
    kept = {block.case.name for block in blocks[:_MOST_CASES]}
    sheet = _Sheet()
    sheet.text(_MARGIN, _MARGIN + 4, "Crash matrix", 15, weight="bold")
    undrawn = len(blocks) - len(kept)
    rest = f" index.html has {undrawn:,} more cases than are drawn here." if undrawn else ""
    sheet.text(_MARGIN, _MARGIN + 22, phrases.one_line(phrases.extent(table) + rest), 8.5, _SOFT)
    top = _MARGIN + 36.0
    for group in table.groups:
        if shown := [block for block in group.blocks if block.case.name in kept]:
            top = _panel(sheet, group._replace(blocks=shown), top) + _GAP
    return sheet.finish(_WIDTH, _legend(sheet, table, top + 6) + _MARGIN)


def _panel(sheet: _Sheet, group: Group, top: float) -> float:
    """Draws one package, and returns the height at which it ends."""
    width = min(_CELL, _BARS / max(len(group.columns), 1))
    labels = [phrases.one_line(column, 15) for column in group.columns]
    longest = 4.1 * max(map(len, labels), default=0)
    is_slanted = longest > width
    top += 14 + is_slanted * longest * 0.55
    title = phrases.one_line(group.title, 26) + " (featured)" * group.featured
    sheet.text(_MARGIN, top - 7, title, 10.5, weight="bold")
    style = {"rotation": 45, "rotation_mode": "anchor"} if is_slanted else {"ha": "center"}
    for index in range(0, len(labels), int(9 // width) + 1):  # the narrowest columns cannot all have a label
        sheet.text(_MARGIN + _NAMES + (index + 0.5) * width, top - 6, labels[index], 7, **style)
    for block in group.blocks:
        sheet.text(_MARGIN, top + 6, phrases.one_line(block.case.name, 46), 8.5)
        sheet.text(_MARGIN, top + 15.5, phrases.one_line(phrases.full_headline(block), 74), 6, _SOFT)
        for start, length in stretches(block.bar):
            _stretch(sheet, block.bar[start], _MARGIN + _NAMES + start * width, top + 2, width, length)
        top += _ROW
        for line in phrases.splits(block):
            sheet.text(_MARGIN + _NAMES, top + 1, phrases.one_line(line, 190), 6.2, _SOFT)
            top += 9
    return top


def _stretch(sheet: _Sheet, slot: Slot, left: float, top: float, width: float, length: int) -> None:
    """Draws `length` releases that look like the slot: a box for each, and one caption across them."""
    height = (_ROW - 6) / max(len(slot.parts), 1)
    if not slot.parts and slot.filler != "blank":
        sheet.box(left, top + height / 2, width * length, height, slot.filler)
    gap, room = min(1, width / 8), width * length
    for number, (mark, *_) in enumerate(slot.parts):
        middle = top + (number + 0.5) * height
        look = "pass" if mark.tone == "raises" else mark.tone
        for index in range(length):
            sheet.box(left + index * width + gap / 2, middle, width - gap, height, look)
        text = str(mark) if 3.6 * len(str(mark)) < room else caption(mark, room / 4.4) + mark.signs
        if (size := min(7, height, (room - 1) / (0.66 * len(text)))) >= 4:
            weight = "bold" if mark.is_bad else "normal"
            _, fill, _, ink, _ = _LOOKS[look]
            behind = {"facecolor": fill, "linewidth": 0, "pad": 0.5} if length > 1 else None
            sheet.text(left + room / 2, middle, text, size, ink, weight=weight, ha="center", bbox=behind)


def _legend(sheet: _Sheet, table: Table, y: float) -> float:
    x: float = _MARGIN
    for look, (name, *_) in reversed(_LOOKS.items()):
        if look in sheet.boxes:
            sheet.box(x, y, 14, 11, look)
            sheet.text(x + 18, y, name, 7, _SOFT)
            x += 30 + 3.7 * len(name)
    lines = [
        f"A full box was measured, and shows the gravest variant. Blank does not apply. {phrases.CAVEAT}"
    ]
    for line in lines + [f"{sign}  {meaning}" for sign, meaning in table.signs.items()]:
        y += 13
        sheet.text(_MARGIN, y + 2, line, 7, _SOFT)
    return y
