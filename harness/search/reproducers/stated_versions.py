"""The versions that a bug report states."""

import ast
import re
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from harness.environments.import_names import projects_for
from harness.errors import BadInput
from harness.inventory import VersionList, read_version_list
from harness.search.reproducers import sources

# A line that is only a version, or one with that of Python after it, below blank lines and fences.
_VERSION = r"\d+\.\d+(?:\.\d+)?(?:(?:a|b|rc|\.post)\d+)?"
_ANSWER = rf".{{0,200}}\n(?:\s|```\w*|Out\[\d+\]:)*['\"`]?v?({_VERSION})['\"`]?(?: 3\.\d.*| *)$"


def versions_in(path: Path, text: str, code: ast.Module) -> VersionList | None:
    """Its version list. Where that lacks a package that the code imports, a bare answer may tell.

    Forms ask under a heading such as "DuckDB version", and people print `np.__version__`.
    """
    versions = VersionList(source=str(path))
    with suppress(BadInput):  # it has no list
        versions = read_version_list(path)
    pins = dict(versions.pins)
    modules = {sources.top_level(name) for node in ast.walk(code) for name in sources.imported_by(node)}
    aliases = {one.name: one.asname for one in ast.walk(code) if isinstance(one, ast.alias)}
    for module in filter(sources.is_third_party, sorted(modules)):
        for project in projects_for(module)[:1]:
            names = "|".join(map(re.escape, filter(None, (module, project, aliases.get(module)))))
            asked = rf"\b(?:{names})(?:\.__version__|\b[\w /]{{0,20}} versions?\b)"
            answer = re.search(asked + _ANSWER, text.replace("\r", ""), re.IGNORECASE | re.MULTILINE)
            if answer and project not in (*pins, *versions.unpinned):
                pins[project] = answer[1]
    # In a report, a line that is no entry of a list is prose or markup, and no fault.
    entries = (one for one in versions.unusable if re.fullmatch(r"(\S+\s+){0,3}\S*\d\S*", one.text))
    return replace(versions, pins=pins, unusable=tuple(entries)) if pins or versions.unpinned else None
