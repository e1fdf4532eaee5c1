"""Rows against releases in plain characters, for a terminal and for a code block in Markdown."""

import re
from collections.abc import Iterator, Sequence

from rich.text import Text

from harness.reports.marks import Filler, Mark, Tone
from harness.reports.phrases import one_line
from harness.reports.slots import Slot

STYLES: dict[Tone, str] = {"crash": "bold red", "stopped": "bold magenta", "error": "yellow"}
STYLES |= {"raises": "green", "pass": "green", "unsure": "yellow", "none": "cyan", "skipped": "dim"}
KEY = (
    "In bars, a capital is an outcome's initial (S segfault, H hang, E error), = no crash, _ no evidence, "
    "/ environments disagree. Not run: x inferred affected, - inferred free, . unknown, blank does not apply."
)
_FILLERS: dict[Filler, tuple[str, str]] = {"likely": ("x", "red"), "unlikely": ("-", "green")}
_FILLERS |= {"unknown": (".", "dim"), "blank": (" ", "")}
_LETTERS: dict[Tone, str] = {"pass": "=", "raises": "=", "unsure": "?", "none": "_"}

# A row's name and its slots. A heading between rows has none.
NamedSlots = tuple[str, Sequence[Slot]]


def styled(mark: Mark, text: str) -> Text:
    return Text(text, STYLES[mark.tone] + (" reverse" if mark.is_surprise else ""))


def needs_key(line: Text) -> bool:
    """Whether the line has a bar or a filler, which `KEY` explains."""
    return bool(re.search(r"([=_A-Z])\1|(^| )([-x.])\3\3", line.plain))


def grid(corner: str, columns: Sequence[str], rows: Sequence[NamedSlots], width: int) -> Iterator[Text]:
    """The lines of a table in words if that fits the width, and else in bars, continued below if need be."""
    names = [Text(name[: len(name) - len(name.lstrip())] + one_line(name, width // 2)) for name, _ in rows]
    title = Text(one_line(corner, width // 2), "bold")
    margin = max(name.cell_len for name in (title, *names)) + 2
    room = max(width - margin, 10)
    shown = [i for i in range(len(columns)) if any(row and row[i].look != "blank" for _, row in rows)]
    labels = {index: one_line(columns[index], 24) for index in shown}
    words = [{index: _words(row[index]) for index in shown if row} for _, row in rows]
    sizes = {i: max(len(labels[i]), *(len(row[i]) for row in words if row)) + 2 for i in shown}
    parts = [shown]
    if sum(sizes.values()) - 2 > room:
        size = min(max((room - 5) // len(shown), 2), 4)
        sizes = dict.fromkeys(shown, size)
        words = [{index: _bar(row[index], size) for index in shown if row} for _, row in rows]
        step = (room - 5) // size  # the last label overhangs its column
        parts = [shown[start : start + step] for start in range(0, len(shown), step)]
    for part in parts:
        *above, last = _ruler([(labels[index], sizes[index]) for index in part])
        yield from (Text(" " * margin + line, "bold") for line in above)
        yield _padded(title, margin) + Text(last, "bold")
        for name, row in zip(names, words, strict=True):
            yield Text().join([_padded(name, margin), *(_padded(row[i], sizes[i]) for i in part if row)])


def _padded(text: Text, width: int) -> Text:
    return Text.assemble(text, " " * (width - text.cell_len))


def _words(slot: Slot) -> Text:
    letter, style = _FILLERS[slot.filler]
    return Text("/").join(styled(part.mark, str(part.mark)) for part in slot.parts) or Text(letter * 3, style)


def _bar(slot: Slot, size: int) -> Text:
    if not slot.parts:
        letter, style = _FILLERS[slot.filler]
        return Text(letter * size, style)
    mark = slot.parts[0].mark
    letter = _LETTERS.get(mark.tone, mark.word[0].upper())
    signs = "".join(part.mark.signs for part in slot.parts).replace("+", "") + "/" * (len(slot.parts) > 1)
    return styled(mark, signs[: size - 1].rjust(size, letter))


def _ruler(labels: Sequence[tuple[str, int]]) -> list[str]:
    """Each label starts above its column. Labels that are wider than their columns step down in turn."""
    depth = max((-(-(min(len(label), 11) + 1) // size) for label, size in labels), default=1)
    lines, start = [""] * depth, 0
    for number, (label, size) in enumerate(labels):
        order = [(number + step) % depth for step in range(depth)] + [*range(depth, len(lines))]
        free = next((i for i in order if not lines[i] or len(lines[i]) < start), len(lines))
        lines[free : free + 1] = ["".join(lines[free : free + 1]).ljust(start) + label]
        start += size
    return [line for line in lines if line] or [""]
