"""Lists in TOML: pyproject.toml, pixi.toml, and the locks of uv, Poetry, PDM, pip and cargo."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from harness.inventory import entries
from harness.inventory.model import Include, Item, Mention, TextLine
from harness.inventory.names import pypi_name

_PACKAGE_TABLE = re.compile(r"\s*\[\[\s*packages?\s*\]\]")
_MANIFEST = re.compile(
    r"\s*(\[(project|dependency-groups|tool\.poetry)[\w.-]*\]\s*(#.*)?$|channels\s*=\s*\[)"
)
# Nine tenths of a lock are its files, and tomllib is slow.
_FILE_ROW = re.compile(r"\s*\{\s*(url|file)\s*=.*\},\s*")
_CHECKOUT_SOURCES = {"git", "directory", "editable", "path", "url", "file"}
# The tables of a manifest that declare packages, by their dotted keys. Those of other platforms are left out.
_DECLARING = re.compile(
    r"(?!.*\.?target\.(?!linux|unix))(?:project\.|tool\.(?:poetry|uv|pdm|pixi|hatch|setuptools)\.)?"
    r"(?:(?:group|feature|target|envs)\.[^.]+\.|dynamic\.)*"
    r"(?:(?:optional|dev|extra|pypi|constraint|override)-)?dependenc(?:ies|y-groups)"
)


class _LockEntry(Struct):
    """A package of uv.lock, poetry.lock, pylock.toml, pdm.lock or Cargo.lock."""

    name: str
    version: str | None = None
    source: dict[str, Any] | str = {}
    marker: str | None = None
    markers: str | dict[str, str] = {}
    forks: list[str] = msgspec.field(default=[], name="resolution-markers")
    vcs: Any = None
    directory: Any = None
    checksum: str | None = None


def read_toml(lines: Sequence[TextLine]) -> list[Item] | None:
    """None if the lines are neither a lock nor a manifest."""
    headers = [line for line in lines if _PACKAGE_TABLE.match(line.text)]
    if not (headers or any(_MANIFEST.match(line.text) for line in lines)):
        return None
    document = tomllib.loads("\n".join("" if _FILE_ROW.fullmatch(one.text) else one.text for one in lines))
    python = (document | document.get("project", {})).get("requires-python")
    python = python or document.get("metadata", {}).get("python-versions")
    items = [_table_entry(lines[0], "python", python, "")] if python else []
    return [*items, *(_locked(document, headers) if headers else _declared(document, "", lines))]


def _declared(table: dict[str, Any], above: str, lines: Sequence[TextLine]) -> Iterator[Item]:
    """Every dependency of a manifest. Those of extras and groups count, since they may be installed."""
    for key, value in table.items():
        if _DECLARING.fullmatch(place := above + key):
            for group, item in _dependencies(value, place, lines):
                if isinstance(item, Mention) and re.search("constraint|override", key):
                    yield replace(item, constraint=True)
                else:
                    is_main = group in ("project.dependencies", "tool.poetry.dependencies", "dependencies")
                    yield item if is_main else entries.in_group(item, group)
        elif isinstance(value, dict):
            yield from _declared(value, f"{place}.", lines)


def _dependencies(value: Any, place: str, lines: Sequence[TextLine]) -> Iterator[tuple[str, Item]]:
    """The entries of a list of requirements, a table of such lists, or a table of names and versions."""

    def line_with(text: str) -> TextLine:
        return next((line for line in lines if text in line.text), lines[0])

    if isinstance(value, list):
        texts = (text for text in value if isinstance(text, str))  # the others include another group
        yield from ((place, entries.requirement(line_with(text), text)) for text in texts)
        return
    for name, child in value.items():
        several = child if isinstance(child, list) else [child]
        if "setuptools.dynamic" in place and name == "file":
            yield from ((place, Include(line_with(file), file, False)) for file in several)
        elif "setuptools" in place or (several is child and not place.endswith(".dependencies")):
            yield from _dependencies(child, f"{place}.{name}", lines)
        else:
            yield from ((place, _table_entry(line_with(name), name, one, place)) for one in several)


def _table_entry(line: TextLine, name: str, details: Any, place: str) -> Item:
    """`name = "^1.2"` or `name = {version = "1.2.*"}`, as Poetry and pixi write it."""
    details = {"version": details} if isinstance(details, str) else details
    if details.keys() & _CHECKOUT_SOURCES:
        return entries.from_address(line, name, details.get("url") or details.get("path", ""))
    wanted = details.get("version", "*").strip()
    if place and "poetry" not in place and "pypi" not in place:
        text = f"{name} {wanted} {details.get('build', '')}".strip()
        return entries.conda_entry(line, text) or line.unusable("not a requirement")
    if match := re.fullmatch(r"([\^~])\s*(\d+(?:\.\d+)*)", wanted):
        # A tilde holds the first two numbers, and a caret those up to the first that is not 0.
        held = re.match(r"\d+(\.\d+)?" if match[1] == "~" else r"(0\.)*\d+", match[2])
        wanted = f">={match[2]},=={held and held[0]}.*"
    wanted = "" if wanted == "*" or "|" in wanted else re.sub(r"^=?(?=\d)", "==", wanted)
    return entries.requirement(line, name + wanted)


def _locked(document: dict[str, Any], headers: Sequence[TextLine]) -> Iterator[Item]:
    packages = msgspec.convert(document.get("package") or document.get("packages", []), list[_LockEntry])
    is_cargo = any(package.checksum or isinstance(package.source, str) for package in packages)
    for package, header in zip(packages, headers, strict=True):
        line, source = header.saying(f"{package.name} {package.version or ''}"), package.source
        if isinstance(source, str):
            if not source.startswith("git+"):
                yield Mention(
                    name=pypi_name(package.name), line=line, version=package.version, origin="crate"
                )
        elif not is_cargo and "." not in (source.get("virtual"), source.get("editable")):
            # Poetry names the kind of source under "type"; uv uses it as the key.
            kinds = {source["type"]} if "type" in source else set(source)
            if package.version is None or package.vcs or package.directory or kinds & _CHECKOUT_SOURCES:
                entry = entries.from_address(line, package.name, source.get("url") or source.get("path", ""))
            else:
                entry = entries.exact(line, package.name, package.version)
            by_group = package.markers.values() if isinstance(package.markers, dict) else [package.markers]
            markers = filter(None, (package.marker, *by_group, *package.forks))
            yield entries.with_marker(entry, " or ".join(f"({marker})" for marker in markers) or None)
