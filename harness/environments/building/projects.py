"""What a project says of itself in its files. Nothing of it is run."""

import ast
import configparser
import email
import re
import warnings
from contextlib import suppress
from datetime import date
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from harness.environments.building.sources import PROJECT_FILES, Source, is_aside, is_source, source_at
from harness.errors import BadInput
from harness.spec.requirements import parse_requirement
from harness.text import quoted, suggest

_NOT_MODULES = {"setup", "conftest", "noxfile", "versioneer", "tools", "scripts"}


class ProjectFacts(Struct, frozen=True, kw_only=True):
    """As far as the files tell. The built wheel has the last word on the version and the dependencies."""

    name: str
    version: str
    requires_python: str
    modules: tuple[str, ...]  # the top-level names that it installs
    dependencies: tuple[str, ...]
    extras: dict[str, tuple[str, ...]]
    day: date


class BuildSystem(Struct, frozen=True, rename="kebab"):
    requires: tuple[str, ...] = ()
    build_backend: str = "setuptools.build_meta:__legacy__"
    backend_path: tuple[str, ...] = ()


class _ProjectTable(Struct, frozen=True, rename="kebab"):
    name: str = ""
    version: object = None  # cargo also allows a table here
    requires_python: str = ""
    dependencies: object = None  # a list, but for Poetry a table
    optional_dependencies: dict[str, list[str]] = {}


class _Tools(Struct, frozen=True):
    poetry: _ProjectTable | None = None


class _Manifest(Struct, frozen=True, rename="kebab"):
    """What is read of pyproject.toml, and of Cargo.toml."""

    build_system: BuildSystem = BuildSystem()
    project: _ProjectTable = _ProjectTable()
    tool: _Tools = _Tools()
    package: _ProjectTable = _ProjectTable()


def describe(path: Path) -> ProjectFacts:
    """The facts of the project in a folder or a source archive."""
    return facts_of(source_at(path))


def split_extras(spec: str) -> tuple[str, list[str]]:
    """A SPEC such as `.[test]` as its path and the requirements of its extras. Any other stays as it is."""
    path, _, extras = spec.removesuffix("]").rpartition("[")
    if not (spec.endswith("]") and is_source(path)):
        return spec, []
    facts, needed = describe(Path(path)), []
    wanted = list(map(str.strip, extras.split(",")))
    for extra in wanted:
        if extra not in facts.extras:
            raise BadInput(
                f"The files of {path} declare no extra {quoted(extra)}.", suggest(extra, facts.extras)
            )
        for requirement in map(parse_requirement, facts.extras[extra]):
            if requirement.name == facts.name:  # one extra may include others
                wanted += sorted(requirement.extras.difference(wanted))
            else:
                needed.append(str(requirement))
    return path, needed


def facts_of(source: Source) -> ProjectFacts:
    if not any(source.text(name) for name in PROJECT_FILES):
        raise BadInput(f"{source.label} is not a Python project: it has no pyproject.toml or setup.py.")
    settings = _manifest(source, "pyproject.toml")
    project = settings.project
    # Poetry and maturin take the name and the version from tables of their own.
    other = settings.tool.poetry or _manifest(source, "Cargo.toml").package
    published, legacy = email.message_from_string(source.text("PKG-INFO")), _setup_arguments(source)

    def first(*values: object) -> str:
        return next((value for value in values if value and isinstance(value, str)), "")

    fallback = _modules(source, re.sub(r"(-\d.*|/)$", "", source.label))[0]
    name = first(published["Name"], project.name, legacy.get("name"), other.name, fallback)
    versions = (published["Version"], project.version, legacy.get("version"), other.version)
    python = (published["Requires-Python"], project.requires_python, legacy.get("python_requires"))
    extras = project.optional_dependencies or legacy.get("extras_require") or {}
    return ProjectFacts(
        name=canonicalize_name("-".join(re.findall(r"[A-Za-z0-9]+", name)) or "project"),
        version=next(filter(None, map(version_in, (*versions, source.tag))), "0"),
        requires_python=first(*python),
        modules=_modules(source, name),
        dependencies=_strings(project.dependencies or legacy.get("install_requires")),
        extras={extra: _strings(needs) for extra, needs in extras.items()},
        day=source.day,
    )


def version_in(text: object) -> str | None:
    """The version that a text ends in, normalized: 1.2 of `v1.2`, `release-1.2` or `REL_1_2`."""
    found = re.search(r"(?:^|[-_/@ ])[vV]?\.?(\d.*)$", text) if isinstance(text, str) else None
    try:
        return str(Version(re.sub(r"(?<=\d)[-_](?=\d)", ".", found[1]))) if found else None
    except InvalidVersion:
        return None


def build_system(source: Source) -> BuildSystem:
    system = _manifest(source, "pyproject.toml").build_system
    if not system.build_backend.startswith("setuptools."):
        return system
    more = _strings(_setup_arguments(source).get("setup_requires"))
    return replace(system, requires=(*system.requires, *more, "setuptools", "wheel"))


def _manifest(source: Source, name: str) -> _Manifest:
    try:
        return msgspec.toml.decode(source.text(name), type=_Manifest)
    except msgspec.DecodeError as error:
        raise BadInput(f"{name} of {source.label} is not valid: {error}") from error


def _strings(value: object) -> tuple[str, ...]:
    items = value.splitlines() if isinstance(value, str) else value if isinstance(value, list | tuple) else ()
    stripped = (item.strip() for item in items if isinstance(item, str))
    return tuple(item for item in stripped if item[:1].isalnum())


def _setup_arguments(source: Source) -> dict[str, Any]:
    """What setup.cfg gives, and those keywords of setup.py's call that are literals or named constants."""
    found: dict[str, Any] = {}
    with suppress(configparser.Error):
        settings = configparser.ConfigParser(interpolation=None)
        settings.read_string(source.text("setup.cfg"))
        for section in filter(settings.has_section, ("metadata", "options")):
            found |= settings[section]
        if settings.has_section("options.extras_require"):
            found["extras_require"] = dict(settings["options.extras_require"])
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(source.text("setup.py"))))
    except (SyntaxError, ValueError):
        return found
    assignments = (node for node in nodes if isinstance(node, ast.Assign))
    constants = {ast.unparse(node.targets[0]): node.value for node in assignments}
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        keywords = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
        # Some scripts gather the keywords in a dict first.
        if ast.unparse(call.func).endswith("setup") or {"name", "author"} <= keywords.keys():
            for key, value in keywords.items():
                with suppress(ValueError, TypeError):
                    found[key] = ast.literal_eval(constants.get(ast.unparse(value), value))
    return found


def _modules(source: Source, name: str) -> tuple[str, ...]:
    """Packages at the top or in a usual folder. Failing those, the module named like the project."""
    own = name.replace("-", "_").lower()
    layout = re.compile(r"(?:(?:src|lib|python|pysrc)/)?(\w+)(/__init__\.pyi?|\.pyx?)")
    start = len(f"{PurePosixPath(source.folder)}/") if source.folder else 0
    paths = (path[start:] for path in source.files if path.startswith(source.folder))
    matches = [found for path in paths if (found := layout.fullmatch(path)) and not is_aside(path)]
    modules = {found[1] for found in matches if "/" in found[2] or found[1].lower() == own}
    return tuple(sorted(modules - _NOT_MODULES - {"src", "lib"})) or (own,)
