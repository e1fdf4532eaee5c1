"""Shared libraries that wheels expect of the system: which ones, and which conda package holds each."""

import re
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from harness.environments import conda, conda_channel
from harness.environments.fetcher import Fetcher
from harness.environments.locks import CondaPackage, Lock
from harness.errors import Unavailable

_DATA = Path(__file__).with_name("data") / "libraries.toml"
_MISSING = re.compile(r"([\w.+-]+): cannot open shared object file")
_SONAME = re.compile(r"lib([\w.+-]+?)\.so((?:\.\d+)*)")
_MOST_SERIES = 6


class ProjectNeeds(Struct, frozen=True):
    """What some projects need although no import shows it."""

    names: str  # a regular expression
    libraries: tuple[str, ...] = ()
    conda: tuple[str, ...] = ()
    variables: dict[str, str] = {}


class _Data(Struct):
    packages: dict[str, str]
    complaints: dict[str, str]
    projects: list[ProjectNeeds]


@cache
def _data() -> _Data:
    return msgspec.toml.decode(_DATA.read_bytes(), type=_Data)


def needs_of(projects: Collection[str]) -> list[ProjectNeeds]:
    return [needs for needs in _data().projects if any(re.fullmatch(needs.names, name) for name in projects)]


def missing_soname(message: str) -> str | None:
    """The library that an error says is missing, in the loader's words or in a package's own."""
    known = (soname for words, soname in _data().complaints.items() if words in message)
    return next(known, None) or next(iter(_MISSING.findall(message)), None)


def spec_for(fetcher: Fetcher, lock: Lock, soname: str) -> str:
    """A spec for the conda package that is seen to hold a library. Empty if the lock has that package."""

    def is_in(packages: Sequence[CondaPackage]) -> bool:
        with ExitStack() as holds:
            return (conda.installed(fetcher, packages, holds) / "root/lib" / soname).exists()

    if lock.conda and is_in(lock.conda):
        return ""
    if parts := _SONAME.fullmatch(soname):
        name, number = parts[1], parts[2].lstrip(".")
        listed = [text for pattern, text in _data().packages.items() if re.fullmatch(pattern, name)]
        for template in listed[:1] or ["lib{name}", "{name}"]:
            series = conda_channel.newest_of_each_series(fetcher, template.format(name=name).lower())
            for package in _likeliest(series, number)[:_MOST_SERIES]:
                if is_in([package]):
                    return package.name if package is series[0] else f"{package.name}<={package.version}"
    raise Unavailable(
        f"No package of conda-forge was found to hold {soname}.", "In matrix.yaml, name one under `conda`."
    )


def _likeliest(series: Sequence[CondaPackage], number: str) -> list[CondaPackage]:
    """Many sonames end in their release's number. Others change with the major version, so each is tried."""
    majors = [package.version.partition(".")[0] for package in series]
    rank = {package.version: majors[:index].count(majors[index]) for index, package in enumerate(series)}
    return sorted(series, key=lambda one: (not f"{one.version}.".startswith(f"{number}."), rank[one.version]))
