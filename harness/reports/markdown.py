"""Pieces of GitHub's Markdown, in which text from a user or a program stays text."""

import re
from collections.abc import Iterable, Sequence

from harness.reports.phrases import one_line
from harness.text import printable

# Whatever starts markup, a link, a mention, an emoji or a formula on GitHub, and a list at a line's start.
_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~$#@]|:(?=\S)|(?<=www)\.|^[-+=]")
_NUMBERED = re.compile(r"^(\d+)(?=[.)]( |$))")


def escape(text: str, limit: int = 2000) -> str:
    """The text on one line, with everything escaped that Markdown would act on."""
    return _NUMBERED.sub(r"\1\\", _SPECIAL.sub(r"\\\g<0>", one_line(text, limit)))


def code(text: str, limit: int = 2000) -> str:
    """The text as inline code. In a table, the caller must also escape each `|`."""
    text = one_line(text, limit)
    ticks, gap = _ticks(text, 1), " " if "`" in text else ""
    return f"{ticks}{gap}{text}{gap}{ticks}"


def fenced(text: str, language: str = "") -> str:
    """The text as a block of code, which nothing in it can end."""
    return f"{_ticks(text, 3)}{language}\n{printable(text.expandtabs())}\n{_ticks(text, 3)}"


def bullets(lines: Iterable[str]) -> str:
    """A list with one item for each line of plain text."""
    return "\n".join(f"- {escape(line)}" for line in lines)


def grid(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table of fields that are Markdown already."""
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows))


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
