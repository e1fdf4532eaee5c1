"""Recognizing one line of free text, and how surely it is about a package."""

import re
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from harness.inventory import entries, names
from harness.inventory.entries import NAME, VERSION
from harness.inventory.model import Item, Mention, TextLine, Trust

Table = Literal["pip", "conda", "labels"]

_FULL_VERSION = re.compile(r"\d+\.\d+\.\d")
_SURE_REQUIREMENT = re.compile(r"\d\.\d+\.\d|\w[=<>~!]=\d+\.\d| @ |#egg=|^-[rc-].*\.(txt|in)$")
_HEADINGS: dict[Table, re.Pattern[str]] = {
    "pip": re.compile(r"package\s+version(\s.*)?", re.I),
    "conda": re.compile(r"(#\s*)?name\s+version\s+build(\s.*)?", re.I),
    "labels": re.compile(r"packages:|installed versions|python dependencies:", re.I),
}
_FILLER = re.compile(
    r"[-=─:\s]+|@EXPLICIT|List of packages in environment.*|\[notice\].*|(WARNING|DEPRECATION):.*"
)
_COLUMNS = re.compile(rf"(?P<name>{NAME})\s+\(?v?(?P<version>{VERSION})\)?(?:\s+(?P<rest>\S.*))?")
_BUILD = re.compile(r"(<pip>|\d+|(?=\S*[\d_])(?![\d.]+\b)\w[\w.+]*)(\s+\S+)?")
# "numpy: 1.22.2", "PyTorch version (GPU?): 1.8.0 (True)", "Python version 3.8.5"
_LABELLED = re.compile(
    rf"(?P<name>{NAME}?)(?:(?P<word>[\s_]version)\s*(?:\([^)]*\))?\s*[:=]?|\s*:)\s*(?:python\s+)?"
    rf"v?(?P<version>{VERSION})(?P<rest>\s.*|,.*)?",
    re.I,
)
_ABSENT = re.compile(rf"{NAME}\s*:\s*(None|True|False|N/A|not installed)", re.I)
# What uv prints above its list, and sys.version with or without a label.
_INTERPRETER = re.compile(
    rf"Using Python ({VERSION}) environment at.*"
    r"|(?:[\w .]{0,30}:\s*)?(?:c?python\s+)?([23]\.\d+\.\d\w*)\+?\s+"
    r"(?:(?:experimental )?free-threading build|\|\s*(?:packaged by|Anaconda)"
    r"|\((?:main|default|tags/\S+),).*",
    re.I,
)


class ListRow(Struct, frozen=True):
    """A line that belongs in a list."""

    item: Item | None = None  # None: a heading, a rule or an option
    sure: bool = False  # False: code or prose could look the same, like `pass` or `loss: 0.25`
    table: Table | None = None  # the kind of table that this heading starts


def heading(text: str) -> ListRow | None:
    return next(
        (ListRow(sure=True, table=kind) for kind, form in _HEADINGS.items() if form.fullmatch(text)), None
    )


def is_about_system(text: str) -> bool:
    """Whether it is a labelled fact such as "CUDA runtime version: 11.1.105"."""
    label = re.match(r"[\s*-]*([a-z]+)(-release *| [\w ]{0,40})?:", text.lower())
    return bool(label and names.SYSTEM_FACT.fullmatch(label[1]))


def recognize(line: TextLine, text: str, table: Table | None) -> ListRow | None:
    """Reads a line, whose `text` has lost its comment and markup. Returns None for prose."""
    if _FILLER.fullmatch(text) or _ABSENT.fullmatch(text) or entries.is_pip_option(text):
        return ListRow()
    if interpreter := _INTERPRETER.fullmatch(text):
        return ListRow(entries.exact(line, "python", interpreter[1] or interpreter[2]), sure=True)
    # A piece that is quoted from a lock of pixi or conda-lock has a key before each address.
    address = re.sub(r"^(conda|pypi|url):\s+(?=\S*/)", "", text)
    if item := entries.conda_file(line, address):
        return ListRow(item, sure=True)
    return _columns(line, text, table) or _requirement(line, address) or _labelled(line, text, table)


def collect_env_row(line: TextLine, tool: str, text: str) -> ListRow:
    """Reads what follows `[pip3]` or `[conda]` in the output of a collect_env script."""
    if tool == "conda":
        row = _columns(line, text, "conda")
        if row and isinstance(row.item, Mention):
            row = ListRow(replace(row.item, trust=Trust.SHADOWED))
    else:
        row = _columns(line, text, "pip") or _requirement(line, text)
    if row is None and re.search(r"\d", text):
        row = ListRow(line.unusable("not a package and its version"))
    return ListRow(row.item if row else None, sure=True)


def _requirement(line: TextLine, text: str) -> ListRow | None:
    item = entries.pip_entry(line, text)
    if item is None and "=" in text:
        item = entries.conda_entry(line, text)
        if isinstance(item, Mention) and names.SYSTEM_FACT.fullmatch(item.name) and text.count("=") == 1:
            return ListRow()
    if item is None:
        return None
    return ListRow(item, sure=bool(_SURE_REQUIREMENT.search(text)))


def _columns(line: TextLine, text: str, table: Table | None) -> ListRow | None:
    match = _COLUMNS.fullmatch(text)
    if not match:
        return None
    name, version, rest = match["name"], match["version"], match["rest"]
    if rest and re.fullmatch(r"\S+[/\\](site|dist)-packages(\s+\w+)?", rest):  # `pip list --verbose`
        rest = None
    if rest and re.match(r"(\d\S*\s+)?(/|[A-Za-z]:\\)", rest):  # pip's "Editable project location"
        return ListRow(entries.from_address(line, name, ""), sure=table is not None)
    if rest and table != "pip" and (_BUILD.fullmatch(rest) or (table == "conda" and len(rest.split()) <= 2)):
        sure = table is not None or bool(_FULL_VERSION.match(version)) or "_" in rest
        if sure or "." in version:
            return ListRow(entries.conda_package(line, name, version, rest.split()[0]), sure)
    if table == "conda" and not rest:
        return ListRow(entries.conda_package(line, name, version, None), sure=True)
    # `pip list --outdated` adds the latest version, and pip shows a wheel's build tag.
    if table == "pip" and (not rest or rest[0].isdigit()):
        return ListRow(entries.exact(line, name, version), sure=True)
    return None if rest else _loose(line, name, version, from_tool="  " in text, sure=False)


def _labelled(line: TextLine, text: str, table: Table | None) -> ListRow | None:
    match = _LABELLED.fullmatch(text)
    if not match:
        return None
    rest = (match["rest"] or "").strip()
    # Build details may follow. "1.8.0 and 1.8.1" or "1.7.1 works" is a sentence.
    if rest and (rest[0] not in "(|[" or re.match(r"\([^)]*\b(works?|ok|fine|also|and)\b", rest, re.I)):
        return None
    from_tool = table is not None or "  " in text
    row = _loose(line, match["name"], match["version"], from_tool, sure=bool(match["word"] or table))
    if row and isinstance(row.item, Mention) and text.partition(":")[0] in names.SELF_REPORTED:
        return replace(row, item=replace(row.item, trust=Trust.IMPORTED))
    return row


def _loose(line: TextLine, label: str, version: str, from_tool: bool, sure: bool) -> ListRow | None:
    """A name beside a version. A tool prints the whole version; a person may write 1.8 for 1.8.1."""
    name = names.pypi_name(label)
    name = names.OF_MODULES.get(name, name)
    if names.SYSTEM_FACT.fullmatch(name) or names.NATIVE_LIBRARY.fullmatch(name):
        return ListRow()
    if "." not in version or version.endswith("."):
        return None
    version = re.sub(r"\.(final\.0|x)$", "", version)
    read = entries.exact if from_tool else entries.series
    return ListRow(
        read(line, name, version),
        sure or name in names.OFTEN_ABBREVIATED or bool(_FULL_VERSION.match(version)),
    )
