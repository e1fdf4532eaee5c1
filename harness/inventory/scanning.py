"""Finding the lists in a text, which may be one list or a whole bug report."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby

from harness.inventory import documents, rows
from harness.inventory.entries import NAME, VERSION
from harness.inventory.model import Include, Item, Mention, TextLine
from harness.inventory.rows import ListRow, Table

_LONGEST_ENTRY = 2000  # characters, hashes aside; anything longer is prose or data

_QUOTE = re.compile(r"^\s*(>( |$|(?=[>\[A-Za-z])))+")
_FENCE = re.compile(r"\s*(```+|~~~+)[\w\s-]*")
_MARKUP = re.compile(
    r"^([-*+•]|\d+\.)\s+|`|\*\*|[\u200b\ufeff]"
    r"|<summary>.{0,200}</summary>|</?(details|pre|code|br|p|b)\s*/?>"
)
# Keys in conda's files whose lists name nothing that is installed.
_OTHER_LIST = re.compile(r"\s*(channels|depends|constrains|requires_dist):\s*")
_TOOL_TAG = re.compile(r"\[(pip3?|conda)\]", re.I)
_SPOKEN_VERSION = re.compile(r"[A-Za-z]`?(==\d+\.\d|( version| is|:)? `?v?\d+\.\d+\.\d)")


def scan(text: str, file: str | None = None) -> list[Item]:
    """The entries of every list in the text. Each fenced block, and the text between them, is read apart."""
    text = unicodedata.normalize("NFKC", text)  # web pages turn spaces into no-break spaces
    lines = [TextLine(n, _QUOTE.sub("", raw), file) for n, raw in enumerate(re.split(r"\r\n?|\n", text), 1)]
    items: list[Item] = []
    for is_fence, group in groupby(lines, lambda line: bool(_FENCE.fullmatch(line.text))):
        if not is_fence:
            block = list(group)
            is_whole = len(block) == len(lines)
            for item in _block(block, is_whole):
                if isinstance(item, Include) and not is_whole:
                    item = item.line.unusable("a file that the report names, but does not hold")
                items.append(item)
    return items


def _block(lines: Sequence[TextLine], is_whole: bool) -> list[Item]:
    try:
        document = documents.read_document(lines)
    except ValueError as error:
        start = next(line for line in lines if line.text.strip())
        # It may be a report that only quotes a piece of one, and has a list further on.
        found = [item for item in _free_text(lines, is_whole=False) if isinstance(item, Mention)]
        return [start.unusable(f"a document that is cut short or malformed: {error}"), *found]
    return list(_free_text(lines, is_whole)) if document is None else document


def _free_text(lines: Sequence[TextLine], is_whole: bool) -> Iterator[Item]:
    """A doubtful line counts if it stands among sure ones, or if most of the text is a list."""
    recognized = list(_rows(lines))
    filled = [row for line, row in recognized if line.text.strip()]
    prose = filled.count(None)
    is_list = 2 * prose <= len(filled) if any(row and row.sure for row in filled) else is_whole and not prose
    for _, group in groupby(recognized, lambda pair: pair[1] is None):
        run = list(group)
        among_sure = any(row and row.sure for _, row in run)
        for line, row in run:
            if row is None:
                if is_list and _could_be_entry(line.text) and not rows.is_about_system(line.text):
                    yield line.unusable("not a package and its version")
                elif _mentions_version(line.text[:_LONGEST_ENTRY]):
                    yield line.unusable("a version within other text, which need not be the installed one")
            elif row.item and (row.sure or is_list or (among_sure and not _is_title(row.item))):
                yield row.item


def _mentions_version(text: str) -> bool:
    return bool(_SPOKEN_VERSION.search(text)) and not rows.is_about_system(text)


def _is_title(item: Item) -> bool:
    """A capitalized word alone beside a list, such as "Environment"."""
    return isinstance(item, Mention) and not (item.version or item.specifier or item.line.text.islower())


def _could_be_entry(text: str) -> bool:
    """In a list, all but sentences, titles and the labels of other facts ("OS: Linux")."""
    if re.fullmatch(r"\s*[A-Z][^\d=<>]* [^\d=<>]*[.!?A-Z]\s*", text[:_LONGEST_ENTRY]):
        return False
    return bool(text.strip()) and not re.search(r":(\s+(?![\sv]*\d+\.\d)|$)", text.strip())


def _rows(lines: Sequence[TextLine]) -> Iterator[tuple[TextLine, ListRow | None]]:
    """Each line with its reading. Prose and empty lines have none, and comments are left out."""
    table: Table | None = None
    position = 0
    while position < len(lines):
        line = lines[position]
        if documents.DEPENDENCIES_KEY.fullmatch(line.text) and (end := _end_of_yaml_list(lines, position)):
            for item in documents.read_dependencies(lines[position:end]):
                yield line, ListRow(item, sure=True)
            position = end
            continue
        if _OTHER_LIST.fullmatch(line.text) and (end := _end_of_yaml_list(lines, position)):
            position = end
            continue
        line, position = _with_continuations(lines, position)
        text = _without_markup(line.text)
        if len(text) > _LONGEST_ENTRY:
            yield line, None
        elif start := rows.heading(text):
            table = start.table
            yield line, start
        elif len(tagged := _TOOL_TAG.split(text)) > 1:
            # Rendered Markdown joins collect_env's lines into one.
            for tool, entry in zip(tagged[1::2], tagged[2::2], strict=True):
                yield line, rows.collect_env_row(line, tool.lower(), entry.strip())
        elif not text.startswith("#"):
            text = re.split(r"\s#", text)[0].strip()
            row = rows.recognize(line, text, table) if text else None
            # pandas leaves an empty line in its table, and prints facts that are no versions.
            if row is None and text and not (table == "labels" and re.match(rf"{NAME}\s*:\s*\S", text)):
                table = None
            yield line, row


def _with_continuations(lines: Sequence[TextLine], position: int) -> tuple[TextLine, int]:
    """Joins lines that end in a backslash, and the first two lines of `pip show`."""
    first = lines[position]
    following = lines[position + 1].text if position + 1 < len(lines) else ""
    name = re.fullmatch(rf"\s*Name: ({NAME})\s*", first.text)
    if name and (version := re.fullmatch(rf"\s*Version: ({VERSION})\s*", following)):
        return first.saying(f"{name[1]}=={version[1]}"), position + 2
    parts = []
    for index in range(position, len(lines)):
        text = lines[index].text.rstrip()
        if not text.lstrip().startswith("--hash"):
            parts.append(text.removesuffix("\\"))
        if not text.endswith("\\") or re.search(r"(^|\s)#", text):
            break
    return first.saying("".join(parts) if parts else "--hash"), index + 1


def _without_markup(text: str) -> str:
    text = _MARKUP.sub("", text.strip()).strip()
    return text.replace("|", " ").strip() if text.startswith("|") else text


def _end_of_yaml_list(lines: Sequence[TextLine], key: int) -> int | None:
    """Where the list under the key on that line ends; None if there is no list."""
    in_brackets = "[" in lines[key].text.split("#")[0]
    end, depth = None, 0
    for index in range(key, len(lines)):
        text = lines[index].text.split("#")[0].strip()
        if in_brackets:
            depth += text.count("[") - text.count("]")
            if depth <= 0:
                return index + 1
            if index > key and text.endswith(("[", ":")) and "pip" not in text:
                break  # the next key: this list was never closed
        elif index > key and text:
            # "- numpy: 1.22.2" is a report's bullet, not a match spec.
            if not re.match(r"-(\s|$)", text) or (end is None and re.match(r"-\s+\S+:\s+\d", text)):
                break
            end = index + 1
    return end
