"""Ordering and matching versions, including those of conda and cargo that PEP 440 rejects."""

import re
from collections.abc import Mapping
from functools import cache

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version


@cache
def parse_version(text: str) -> Version:
    """`1.1.1w` and the like count as their leading numbers."""
    try:
        return Version(text)
    except InvalidVersion:
        numbers = re.match(r"\d+(\.\d+)*", text)
        return Version(numbers[0] if numbers else "0")


def natural_key(name: str) -> tuple[str | int, ...]:
    """Sorts torch-1.9 before torch-1.10."""
    return tuple(int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name)))


@cache
def satisfies(version: str, specifier: str) -> bool:
    return SpecifierSet(specifier).contains(parse_version(version), prereleases=True)


def unmet(needs: Mapping[str, str], packages: Mapping[str, str]) -> list[str]:
    """The needs that these packages do not meet, as requirements."""
    return [
        name + specifier
        for name, specifier in needs.items()
        if name not in packages or not satisfies(packages[name], specifier)
    ]


def exact_version(requirement: Requirement) -> str | None:
    """The one version that it pins, if it does."""
    pins = (clause.version for clause in requirement.specifier if clause.operator in ("==", "==="))
    return next((version for version in pins if "*" not in version), None)
