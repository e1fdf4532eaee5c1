"""Recognizing one line of free text, and how surely it is about a package."""

import re
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from harness.inventory import entries
from harness.inventory.entries import NAME, VERSION
from harness.inventory.model import Item, Line, Mention, Trust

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
_UV_INTERPRETER = re.compile(rf"Using Python ({VERSION}) environment at.*")
# Reports list these beside packages. PyPI has unrelated projects under many of the names.
_NOT_PACKAGES = re.compile(
    r"version|release|build|commit|os(-.*)?|system|platform|machine|kernel|linux|ubuntu|debian|centos|rhel|fedora"
    r"|windows|mac(os)?|osx|darwin|wsl2?|g?libc|gcc|clang|llvm|cmake|bazel|rustc?|cargo|cuda|cudnn|nccl|nvcc|rocm"
    r"|hip|miopen|nvidia|driver|gpu|cpu|docker|(ana|mini)?conda|python-bits|bogomips|host|ip|address|date|[\d-]+"
)
# Libraries' show_versions() print the names that they import.
_PYPI_NAMES_OF_MODULES = {
    "bs4": "beautifulsoup4",
    "cpython": "python",
    "dateutil": "python-dateutil",
    "lxml-etree": "lxml",
    "pil": "pillow",
    "python3": "python",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}


class Row(Struct, frozen=True):
    """A line that belongs in a list."""

    item: Item | None = None  # None: a heading, a rule or an option
    sure: bool = False  # False: code or prose could look the same, like `pass` or `loss: 0.25`
    table: Table | None = None  # the kind of table that this heading starts


def heading(text: str) -> Row | None:
    return next(
        (Row(sure=True, table=kind) for kind, form in _HEADINGS.items() if form.fullmatch(text)), None
    )


def is_about_system(text: str) -> bool:
    """Whether it is a labelled fact such as "CUDA runtime version: 11.1.105"."""
    label = re.match(r"[\s*-]*([a-z]+)(-release *| [\w ]{0,40})?:", text.lower())
    return bool(label and _NOT_PACKAGES.fullmatch(label[1]))


def recognize(line: Line, text: str, table: Table | None) -> Row | None:
    """`text` is the line without its comment and markup. None means prose."""
    if _FILLER.fullmatch(text) or _ABSENT.fullmatch(text) or entries.is_pip_option(text):
        return Row()
    if interpreter := _UV_INTERPRETER.fullmatch(text):
        return Row(entries.exact(line, "python", interpreter[1]), sure=True)
    # conda-lock and pixi put a key before each address.
    address = re.sub(r"^(conda|pypi|url):\s+", "", text)
    if item := entries.conda_file(line, address):
        return Row(item, sure=True)
    return _columns(line, text, table) or _requirement(line, address) or _labelled(line, text, table)


def collect_env_row(line: Line, tool: str, text: str) -> Row:
    """What follows `[pip3]` or `[conda]`."""
    if tool == "conda":
        row = _columns(line, text, "conda")
        if row and isinstance(row.item, Mention):
            row = Row(replace(row.item, trust=Trust.SHADOWED))
    else:
        row = _columns(line, text, "pip") or _requirement(line, text)
    if row is None and re.search(r"\d", text):
        row = Row(line.unusable("not a package and its version"))
    return Row(row.item if row else None, sure=True)


def _requirement(line: Line, text: str) -> Row | None:
    item = entries.pip_entry(line, text)
    if item is None and "=" in text:
        item = entries.conda_entry(line, text)
        if isinstance(item, Mention) and _NOT_PACKAGES.fullmatch(item.name) and text.count("=") == 1:
            return Row()
    if item is None:
        return None
    return Row(item, sure=bool(_SURE_REQUIREMENT.search(text)))


def _columns(line: Line, text: str, table: Table | None) -> Row | None:
    match = _COLUMNS.fullmatch(text)
    if not match:
        return None
    name, version, rest = match["name"], match["version"], match["rest"]
    if rest and re.fullmatch(r"\S+[/\\](site|dist)-packages(\s+\w+)?", rest):  # `pip list --verbose`
        rest = None
    if rest and re.match(r"(\d\S*\s+)?(/|[A-Za-z]:\\)", rest):  # pip's "Editable project location"
        return Row(entries.from_address(line, name, ""), sure=table is not None)
    if rest and table != "pip" and (_BUILD.fullmatch(rest) or (table == "conda" and len(rest.split()) <= 2)):
        sure = table is not None or bool(_FULL_VERSION.match(version)) or "_" in rest
        if sure or "." in version:
            return Row(entries.conda_package(line, name, version, rest.split()[0]), sure)
    if table == "conda" and not rest:
        return Row(entries.conda_package(line, name, version, None), sure=True)
    # `pip list --outdated` adds the latest version, and pip shows a wheel's build tag.
    if table == "pip" and (not rest or rest[0].isdigit()):
        return Row(entries.exact(line, name, version), sure=True)
    return None if rest else _loose(line, name, version, from_tool="  " in text, sure=False)


def _labelled(line: Line, text: str, table: Table | None) -> Row | None:
    match = _LABELLED.fullmatch(text)
    if not match:
        return None
    rest = (match["rest"] or "").strip()
    # Build details may follow. "1.8.0 and 1.8.1" or "1.7.1 works" is a sentence.
    if rest and (rest[0] not in "(|[" or re.match(r"\([^)]*\b(works?|ok|fine|also|and)\b", rest, re.I)):
        return None
    from_tool = table is not None or "  " in text
    row = _loose(line, match["name"], match["version"], from_tool, sure=bool(match["word"] or table))
    if row and isinstance(row.item, Mention) and re.match(r"(PyTorch version|pyTorch_version):", text):
        return replace(row, item=replace(row.item, trust=Trust.IMPORTED))
    return row


def _loose(line: Line, label: str, version: str, from_tool: bool, sure: bool) -> Row | None:
    """A name beside a version. A tool prints the whole version; a person may write 1.8 for 1.8.1."""
    name = entries.pypi_name(label)
    name = _PYPI_NAMES_OF_MODULES.get(name, name)
    if _NOT_PACKAGES.fullmatch(name):
        return Row()
    if "." not in version or version.endswith("."):
        return None
    version = re.sub(r"\.(final\.0|x)$", "", version)
    read = entries.exact if from_tool else entries.series
    return Row(
        read(line, name, version), sure or name in ("python", "torch") or bool(_FULL_VERSION.match(version))
    )
