"""Lists in JSON or YAML: installers' listings, Pipfile.lock, environment.yml, pixi.lock and conda-lock."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile
from typing import Any

import msgspec
import yaml
from msgspec import Struct

from harness.inventory import entries, toml_lists
from harness.inventory.model import Item, TextLine
from harness.spec.nodes import LOADER, check_nesting

DEPENDENCIES_KEY = re.compile(r"""\s*["']?dependencies["']?\s*:(\s+[\[#].*|\s*)""")

_PREAMBLE = re.compile(r"\s*([$#].*)?")  # a comment, or the command that printed the list
_JSON_START = re.compile(r'\s*(\{\s*"|\[\s*\{)')
# A lock of pixi or conda-lock has a line like each of these.
_CONDA_LOCK = (r"^version: ", r"^(environments|package):", r"(conda|url): +\S+\.(conda|bz2)\b")
_OUR_PLATFORM = "linux-64"


class _Listed(Struct):
    """A package of `pip list --format json` or `conda list --json`."""

    name: str
    version: str
    build_string: str | None = None
    editable_project_location: str | None = None


def read_document(lines: Sequence[TextLine]) -> list[Item] | None:
    """None if the lines are no JSON, TOML or lock in YAML. Raises ValueError if they are, but malformed."""
    lines = list(dropwhile(lambda line: _PREAMBLE.fullmatch(line.text), lines))
    text = "\n".join(line.text for line in lines)
    is_conda_lock = all(re.search(sign, text, re.MULTILINE) for sign in _CONDA_LOCK)
    try:
        if _JSON_START.match(text):
            # pip may print notices after the document.
            return list(_json_items(json.JSONDecoder().raw_decode(text.lstrip())[0], lines[0]))
        if is_conda_lock:
            check_nesting(text)
            return list(_conda_lock_items(yaml.load(text, LOADER), lines))
        return toml_lists.read_toml(lines)
    except (TypeError, AttributeError, KeyError, RecursionError, yaml.YAMLError) as error:
        if is_conda_lock:  # read as free text, its packages' needs would pass for pins
            return [
                lines[0].unusable(f"a lock that is cut short or malformed: {' '.join(str(error).split())}")
            ]
        raise ValueError(error) from error


def _json_items(document: Any, start: TextLine) -> Iterator[Item]:
    if isinstance(document, dict) and "_meta" in document:  # Pipfile.lock, whose other keys are its groups
        for name, locked in (p for key, group in document.items() if key != "_meta" for p in group.items()):
            if "version" in locked:
                marker = f" ; {locked['markers']}" if "markers" in locked else ""
                yield entries.requirement(start, name + locked["version"] + marker)
            else:
                yield entries.from_address(start.saying(name), name, locked.get("file", ""))
        if python := document["_meta"].get("requires", {}).get("python_version"):
            yield entries.series(start, "python", python)
        return
    listed = document.get("packages") if isinstance(document, dict) else document
    for package in msgspec.convert(listed, list[_Listed]):
        line = start.saying(f"{package.name} {package.version} {package.build_string or ''}")
        if package.editable_project_location:
            yield entries.from_address(line, package.name, "")
        else:
            yield entries.conda_package(line, package.name, package.version, package.build_string or "pypi_0")


def _conda_lock_items(document: dict[str, Any], lines: Sequence[TextLine]) -> Iterator[Item]:
    """What pixi or conda-lock installs on Linux. A lock without Linux is read for its first platform."""
    records = document.get("packages") or document.get("package") or []
    described = {record.get("url") or record.get("pypi"): record for record in records}
    # conda-lock, and pixi before format 4, have one environment and name the platform in each record.
    places = [(record["platform"], "default", record["url"]) for record in records if "platform" in record]
    for name, environment in document.get("environments", {}).items():
        for platform, packages in environment["packages"].items():
            places += [(platform, name, next(iter(package.values()), "")) for package in packages]
    ours = {platform for platform, _, url in places if _OUR_PLATFORM in (platform, *url.split("/")[-2:])}
    line_of = {line.text.rpartition(": ")[2].strip(): line for line in reversed(lines)}
    for platform, name, url in places:
        if platform in (ours or [places[0][0]]):
            line, record = line_of.get(url, lines[0]), described.get(url, {})
            if url.startswith("http") and "version" in record and not entries.conda_file(line, url):
                entry = entries.exact(line, record["name"], record["version"])
            else:
                entry = entries.conda_file(line, url) or entries.from_address(line, record.get("name"), url)
            yield entries.in_group(entry, name)


def read_dependencies(lines: Sequence[TextLine]) -> list[Item]:
    """The `dependencies:` block of an environment.yml."""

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
