"""Working out what a build needs, from the project's files and from its errors. needs.toml has the rules."""

import re
from collections.abc import Iterable
from functools import cache, reduce
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from harness.environments.building.sources import PROJECT_FILES, Source, is_aside

_BUILD_FILES = (*PROJECT_FILES, "meson.build", "CMakeLists.txt")
_ERROR = re.compile(
    r"\berror\b[:\[]|\bERROR\b|^\S*(Error|Exception)\b|^CMake Error|undefined reference|multiple definition"
    r"|cannot find -l|: (command )?not found|^\S+\.p(yx|xd|xi):\d+:\d+: "
)
_MOST_LINES = 8
_LOG_END = 80  # lines. Before these, a build's probes fail on purpose


class Needs(Struct, frozen=True, kw_only=True):
    compilers: frozenset[Literal["c", "fortran", "rust"]] = frozenset()  # C++ comes with C
    conda: frozenset[str] = frozenset()
    pypi: frozenset[str] = frozenset()
    flags: frozenset[str] = frozenset()
    variables: dict[str, str] = {}
    settings: dict[str, str] = {}
    versioned_by_git: bool = False

    def __or__(self, other: "Needs") -> "Needs":
        fields = Needs.__struct_fields__
        return Needs(**{field: getattr(self, field) | getattr(other, field) for field in fields})


class _Rule(Needs, frozen=True, kw_only=True, forbid_unknown_fields=True):
    project: str | None = None
    files: str | None = None
    says: str | None = None
    error: str | None = None


class _Rules(Struct, frozen=True):
    lacks: list[str]
    conda: dict[str, list[str]]
    pypi: dict[str, list[str]]
    rules: list[_Rule]


@cache
def _rules() -> _Rules:
    return msgspec.toml.decode(Path(__file__).with_name("needs.toml").read_bytes(), type=_Rules)


def _together(needs: Iterable[Needs]) -> Needs:
    return reduce(Needs.__or__, needs, Needs())


def needs_in_files(source: Source, project: str) -> Needs:
    paths = [path for path in source.files if not is_aside(path)]
    text = "\n".join(map(source.text, _BUILD_FILES))
    return _together(
        rule
        for rule in _rules().rules
        if rule.project == project
        or (rule.files and any(map(re.compile(rule.files).search, paths)))
        or (rule.says and re.search(rule.says, text))
    )


def needs_in_log(log: str) -> Needs:
    """What would mend the failure that a log ends in."""
    rules, end = _rules(), "\n".join([*telling_lines(log), *log.splitlines()[-_LOG_END:]])
    lacking = {name.lower().rstrip(".") for pattern in rules.lacks for name in re.findall(pattern, end)}
    conda, pypi = (
        frozenset(package for package, names in table.items() if lacking.intersection(names))
        for table in (rules.conda, rules.pypi)
    )
    matching = (rule for rule in rules.rules if rule.error and re.search(rule.error, end))
    return Needs(conda=conda, pypi=pypi) | _together(matching)


def telling_lines(log: str) -> list[str]:
    """The last few errors of a failed build's log, or failing those its last lines."""
    lines = [line.strip()[:240] for line in log.splitlines() if line.strip()]
    errors = list(dict.fromkeys(line for line in lines if _ERROR.search(line)))
    return (errors or lines)[-_MOST_LINES:]
