"""Lists with a syntax of their own: lock files, JSON listings and environment.yml."""

import json
import re
import tomllib
from collections.abc import Iterator, Sequence
from itertools import dropwhile
from typing import Any

import msgspec
from msgspec import Struct

from harness.inventory import entries
from harness.inventory.model import Item, Line, Mention

_PACKAGE_TABLE = re.compile(r"\s*\[\[\s*packages?\s*\]\]")
_PREAMBLE = re.compile(r"\s*([$#].*)?")  # a comment, or the command that printed it
_JSON_START = re.compile(r'\s*(\{\s*"|\[\s*\{)')
# Nine tenths of a lock are its files, and tomllib is slow.
_FILE_ROW = re.compile(r"\s*\{\s*(url|file)\s*=.*\},\s*")
_CHECKOUT_SOURCES = {"git", "directory", "editable", "path", "url", "file"}

DEPENDENCIES_KEY = re.compile(r"""\s*["']?dependencies["']?\s*:(\s+[\[#].*|\s*)""")


class _Locked(Struct):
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


class _Listed(Struct):
    """A package of `pip list --format json` or `conda list --json`."""

    name: str
    version: str
    build_string: str | None = None
    editable_project_location: str | None = None


def read_document(lines: Sequence[Line]) -> list[Item] | None:
    """None if the lines are neither TOML nor JSON. Raises ValueError if they are, but malformed."""
    lines = list(dropwhile(lambda line: _PREAMBLE.fullmatch(line.text), lines))
    filled = [line for line in lines if line.text.strip()]
    if not filled:
        return None
    try:
        if _JSON_START.match("".join(line.text for line in filled[:2])):
            # pip may print notices after the document.
            document, _ = json.JSONDecoder().raw_decode("\n".join(line.text for line in filled).lstrip())
            return list(_json_items(document, filled[0]))
        if any(_PACKAGE_TABLE.match(line.text) or line.text.strip() == "[project]" for line in filled):
            text = "\n".join("" if _FILE_ROW.fullmatch(line.text) else line.text for line in lines)
            return list(_toml_items(tomllib.loads(text), filled))
    except (TypeError, AttributeError, RecursionError, msgspec.ValidationError) as error:
        raise ValueError(error) from error
    return None


def _requirement(at: Line, text: str) -> Item:
    line = Line(at.number, text, at.file)
    return entries.pip_entry(line, text) or line.unusable("not a requirement")


def _json_items(document: Any, start: Line) -> Iterator[Item]:
    if isinstance(document, dict) and "_meta" in document:  # Pipfile.lock
        for name, locked in (document.get("develop", {}) | document.get("default", {})).items():
            marker = f" ; {locked['markers']}" if "markers" in locked else ""
            if "version" in locked:
                yield _requirement(start, name + locked["version"] + marker)
            else:
                yield entries.from_address(Line(start.number, name, start.file), name, locked.get("file", ""))
        if python := document["_meta"].get("requires", {}).get("python_version"):
            yield entries.series(start, "python", python)
        return
    listed = document.get("packages") if isinstance(document, dict) else document
    for package in msgspec.convert(listed, list[_Listed]):
        line = Line(start.number, f"{package.name} {package.version}", start.file)
        if package.editable_project_location:
            yield entries.from_address(line, package.name, "")
        elif package.build_string:
            yield entries.conda_package(line, package.name, package.version, package.build_string)
        else:
            yield entries.exact(line, package.name, package.version)


def _toml_items(document: dict[str, Any], lines: Sequence[Line]) -> Iterator[Item]:
    project = document.get("project", {})
    python = (document | project).get("requires-python") or document.get("metadata", {}).get(
        "python-versions"
    )
    # Poetry's own notation (^3.8) is no requirement, and says little.
    if python and (entry := entries.pip_entry(lines[0], f"python{python}")):
        yield entry
    for text in project.get("dependencies", ()):
        yield _requirement(next((line for line in lines if text in line.text), lines[0]), text)

    packages = msgspec.convert(document.get("package") or document.get("packages", []), list[_Locked])
    headers = [line for line in lines if _PACKAGE_TABLE.match(line.text)]
    is_cargo = any(package.checksum or isinstance(package.source, str) for package in packages)
    for package, header in zip(packages, headers, strict=True):
        line = Line(header.number, f"{package.name} {package.version or ''}", header.file)
        if isinstance(package.source, str):
            if not package.source.startswith("git+"):
                name = entries.pypi_name(package.name)
                yield Mention(name=name, line=line, version=package.version, origin="crate")
        elif not is_cargo and "." not in (package.source.get("virtual"), package.source.get("editable")):
            yield _locked_item(package, package.source, line)


def _locked_item(package: _Locked, source: dict[str, Any], line: Line) -> Item:
    # Poetry names the kind of source under "type"; uv uses it as the key.
    kinds = {source["type"]} if "type" in source else set(source)
    if package.version is None or package.vcs or package.directory or kinds & _CHECKOUT_SOURCES:
        entry = entries.from_address(line, package.name, source.get("url") or source.get("path", ""))
    else:
        entry = entries.exact(line, package.name, package.version)
    by_group = package.markers.values() if isinstance(package.markers, dict) else [package.markers]
    markers = [marker for marker in (package.marker, *by_group, *package.forks) if marker]
    return entries.with_marker(entry, " or ".join(f"({marker})" for marker in markers) or None)


def read_dependencies(lines: Sequence[Line]) -> list[Item]:
    """The `dependencies:` block of an environment.yml."""
    import yaml

    def items(node: yaml.Node, for_pip: bool) -> Iterator[Item]:
        for child in node.value if isinstance(node, yaml.SequenceNode) else ():
            line = lines[child.start_mark.line]
            if isinstance(child, yaml.MappingNode) and child.value and child.value[0][0].value == "pip":
                nested = child.value[0][1]
                yield from items(nested, for_pip=True)
                # A paste that lost its indentation has pip's entries after `pip:`, not below it.
                for_pip = not nested.value
            elif not isinstance(child, yaml.ScalarNode):
                yield line.unusable("not a package")
            elif not (for_pip and entries.is_pip_option(child.value)):
                read = entries.pip_entry if for_pip else entries.conda_entry
                yield read(line, child.value.strip()) or line.unusable("not a requirement")

    try:
        root = yaml.compose("\n".join(line.text.expandtabs(2) for line in lines), yaml.SafeLoader)
        return list(items(root.value[0][1], for_pip=False)) if root else []
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        line = lines[min(mark.line, len(lines) - 1) if mark else 0]
        return [line.unusable("not valid YAML, so no package under `dependencies:` was read")]
