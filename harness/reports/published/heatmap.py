"""The table as a picture: one row for each case, in one panel for each subject package."""

import io
import math
import warnings
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import matplotlib.style
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from harness.reports import phrases
from harness.reports.layout import CaseBlock, Fold, Group, Table
from harness.reports.marks import SIGNS, Mark, Tone
from harness.reports.published import MADE_BY

# Lengths are in points, measured from the top left corner.
_MARGIN = 18
_NAMES = 178
_CELL = 47
_ROOM = 15  # columns at full width; more are folded, and then narrowed
_ROW = 19
_LINE = 9.5
_GAP = 16
_WIDTH = 2 * _MARGIN + _NAMES + _ROOM * _CELL
_MOST_CASES = 60
_INK = "#1b1f24"
_SOFT = "#59616c"

# The name in the legend, then the colours of fill, edge and text. Later tones are painted over earlier ones.
# Failures are dark and the rest light, so that the picture also reads in grey.
_TONES: dict[Tone, tuple[str, str, str, str]] = {
    "skipped": ("skipped", "#f5f6f8", "none", _SOFT),
    "none": ("no evidence", "#ffffff", "#aab1bb", _SOFT),
    "unsure": ("inconclusive", "#ffffff", "#17603a", _INK),
    "pass": ("pass", "#cdebd8", "none", "#17603a"),
    "error": ("error", "#fbe3a1", "none", "#5a4100"),
    "stopped": ("hang, oom or killed", "#6f3cb4", "#6f3cb4", "#ffffff"),
    "crash": ("crash", "#c1272d", "#c1272d", "#ffffff"),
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


class _Panel(NamedTuple):
    """The part of the picture for one package."""

    group: Group
    blocks: list[CaseBlock]
    folds: list[Fold]

    @property
    def cell_width(self) -> float:
        return _CELL * min(1, _ROOM / max(len(self.folds), 1))

    @property
    def width(self) -> float:
        return _NAMES + self.cell_width * len(self.folds)

    @property
    def heading_height(self) -> float:
        return _LINE * max((len(fold.heading) for fold in self.folds), default=1) + 7


class _Sheet:
    """A figure on which things are placed in points. Its boxes are drawn together, which is far quicker."""

    def __init__(self) -> None:
        self.figure = Figure()
        self.axes = self.figure.add_axes((0, 0, 1, 1))
        self.axes.set_axis_off()
        self.boxes: dict[Tone, list[list[tuple[float, float]]]] = defaultdict(list)

    def box(self, x: float, y: float, width: float, height: float, tone: Tone) -> None:
        self.boxes[tone].append([(x, y), (x + width, y), (x + width, y + height), (x, y + height)])

    def text(self, x: float, y: float, text: str, size: float, colour: str = _INK, **style: str) -> None:
        """Draws text whose middle is at height y. `style` is matplotlib's."""
        self.axes.text(x, y + size * 0.36, text, {"fontsize": size, "color": colour, **style})

    def fitted(self, x: float, y: float, text: str, room: float, colour: str, *, bold: bool = False) -> None:
        """Centred, and shrunk and then shortened to fit."""
        em = 0.66 if bold else 0.58
        text = phrases.one_line(text, max(int(room / (5 * em)), 4))
        self.text(
            x,
            y,
            text,
            min(7.5, room / (em * max(len(text), 1))),
            colour,
            weight="bold" if bold else "normal",
            ha="center",
        )

    def finish(self, width: float, height: float) -> Figure:
        for tone, (_, fill, edge, _) in _TONES.items():
            self.axes.add_artist(
                PolyCollection(self.boxes[tone], facecolor=fill, edgecolor=edge, linewidth=0.5)
            )
        self.axes.set(xlim=(0, width), ylim=(height, 0))
        self.figure.set_size_inches(width / 72, height / 72)
        return self.figure


def _draw(table: Table) -> Figure:
    blocks = sorted(table.blocks, key=lambda block: not block.summary.ever_failed)
    kept = {block.case.name for block in blocks[:_MOST_CASES]}
    panels = [
        _Panel(group, shown, group.folds([[mark for _, mark in b.overall] for b in shown], room=_ROOM))
        for group in table.groups
        if (shown := [block for block in group.blocks if block.case.name in kept])
    ]
    sheet = _Sheet()
    sheet.text(_MARGIN, _MARGIN + 4, "Crash matrix", 15, weight="bold")
    undrawn = len(blocks) - len(kept)
    rest = f" index.html has {undrawn:,} more cases than are drawn here." if undrawn else ""
    sheet.text(_MARGIN, _MARGIN + 22, phrases.one_line(phrases.extent(table) + rest), 8.5, _SOFT)
    top, right = _MARGIN + 40.0, 640.0
    for shelf in _shelves(panels):
        left: float = _MARGIN
        heading = max(panel.heading_height for panel in shelf)
        for panel in shelf:
            _panel(sheet, panel, left, top + heading)
            right = max(right, left + panel.width + _MARGIN)
            left = max(left + panel.width + _GAP, _WIDTH / 2)
        top += heading + _ROW * max(len(panel.blocks) for panel in shelf) + _GAP
    marks = {mark for panel in panels for block in panel.blocks for _, mark in block.overall}
    return sheet.finish(right, _legend(sheet, marks, top + 4) + _MARGIN)


def _shelves(panels: Sequence[_Panel]) -> list[list[_Panel]]:
    """The panels in rows. Narrow ones stand two abreast."""
    narrow = [panel for panel in panels if _MARGIN + panel.width + _GAP <= _WIDTH / 2]
    wide = [[panel] for panel in panels if not any(panel is other for other in narrow)]
    return wide + [narrow[index : index + 2] for index in range(0, len(narrow), 2)]


def _panel(sheet: _Sheet, panel: _Panel, left: float, top: float) -> None:
    sheet.text(left, top - 9, phrases.one_line(panel.group.title, 26), 10.5, weight="bold")
    step = math.ceil(_CELL * 0.7 / panel.cell_width)  # narrowed columns leave room for only some labels
    for index in range(0, len(panel.folds), step):
        fold = panel.folds[index]
        middle = left + _NAMES + (index + 0.5) * panel.cell_width
        for line, text in enumerate(reversed(fold.heading)):
            colour = _SOFT if text == fold.note else _INK
            sheet.fitted(middle, top - 7 - line * _LINE, text, panel.cell_width * step - 2, colour)
    gap = min(2.0, panel.cell_width / 8)
    for number, block in enumerate(panel.blocks):
        y = top + number * _ROW
        failed = block.summary.ever_failed
        name = phrases.one_line(block.case.name, 36)
        sheet.text(left, y + (8.5 if failed else 5), name, 8.5)
        if not failed:
            sheet.text(left, y + 13.5, "has not failed where it ran", 6, _SOFT)
        for index, fold in enumerate(panel.folds):
            _, mark = block.overall[fold.first]
            x = left + _NAMES + index * panel.cell_width
            sheet.box(x + gap / 2, y, panel.cell_width - gap, _ROW - 2, mark.tone)
            if step == 1 and mark.tone != "skipped":
                colour = _TONES[mark.tone][-1]
                middle, height = x + panel.cell_width / 2, y + (5.5 if mark.rate else 8.5)
                sheet.fitted(
                    middle, height, mark.word + mark.signs, panel.cell_width - 5, colour, bold=mark.is_bad
                )
                if mark.rate:
                    sheet.text(middle, y + 13, mark.rate, 5.5, colour, ha="center")


def _legend(sheet: _Sheet, marks: set[Mark], y: float) -> float:
    x: float = _MARGIN
    for tone, (name, *_) in reversed(_TONES.items()):
        if tone in sheet.boxes:
            sheet.box(x, y - 5, 14, 10, tone)
            sheet.text(x + 18, y, name, 7.5, _SOFT)
            x += 32 + 4.2 * len(name)
    lines = ["Each row shows the case's gravest variant.", phrases.CAVEAT]
    lines += [f"{sign}  {meaning}" for sign, meaning in SIGNS.items() if any(sign in m.signs for m in marks)]
    for line in lines:
        y += 13
        sheet.text(_MARGIN, y + 2, line, 7.5, _SOFT)
    return y
