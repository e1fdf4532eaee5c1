"""A line of native code, with the lines around it."""

import re

from msgspec import Struct

_CONTEXT = 2  # lines on each side
# Cython quotes each statement, with its neighbours, in a comment above the C that it makes of it.
_CYTHON_COMMENT = re.compile(r'/\* "(?P<file>[^"\n]+)":(?P<line>\d+)\n(?P<quoted>(?: \* .*\n)+)')
_CYTHON_MARK = "# <<<<<<<<<<<<<<"


class SourceLine(Struct, frozen=True):
    file: str
    line: int
    context: dict[int, str]  # the text of this line and its neighbours, by their numbers


def source_line(path: str, content: bytes, line: int) -> SourceLine | None:
    """That line of the file, or the line of Cython that it was made of. None if the file is too short."""
    lines = content.decode(errors="replace").split("\n")
    if not 0 < line <= len(lines):
        return None
    function_so_far = "\n".join(lines[:line]).rpartition("\n}\n")[2]
    for comment in list(_CYTHON_COMMENT.finditer(function_so_far))[-1:]:
        quoted = [text[3:] for text in comment["quoted"].split("\n")[:-1]]
        for marked in (index for index, text in enumerate(quoted) if text.endswith(_CYTHON_MARK)):
            texts = (text.removesuffix(_CYTHON_MARK).rstrip() for text in quoted)
            original = int(comment["line"])
            return SourceLine(comment["file"], original, dict(enumerate(texts, start=original - marked)))
    context = {n: text.rstrip() for n, text in enumerate(lines, start=1) if abs(n - line) <= _CONTEXT}
    return SourceLine(path, line, context)
