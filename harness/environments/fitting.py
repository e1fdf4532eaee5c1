"""On which Pythons, and with which glibc, the files of one release can be installed.

A Python is named by its series: "3.8", or "3.14t" for the free-threaded build.
"""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier

from harness.environments.base import DEFAULT_GLIBC
from harness.environments.conda_channel import CondaBuild
from harness.environments.index import IndexFile, wheel_rank
from harness.environments.tools import tool_lock
from harness.errors import BadInput
from harness.spec.versions import parse_version, satisfies

# Code is not expected to work on a Python that came out this long after it.
FORESIGHT = timedelta(days=365)


class Fit(NamedTuple):
    """Where a release can be installed. Its fields are those of a Release."""

    pythons: dict[str, date | None]
    glibcs: dict[str, str]


@cache
def offered_glibcs() -> list[str]:
    """The versions of glibc that a search may choose, from the usual one upwards."""
    versions = [package.version for package in tool_lock("glibc").conda]
    return versions[versions.index(DEFAULT_GLIBC) :]


def fit_of_wheels(wheels: Sequence[IndexFile], pythons: Iterable[str], least_glibc: int = 0) -> Fit:
    def uploads(python: str, glibc: str) -> list[datetime | None]:
        fitting = (wheel for wheel in wheels if wheel_rank(wheel.filename, python, glibc) is not None)
        is_enough = parse_version(glibc).minor >= least_glibc
        return [
            wheel.upload_time for wheel in fitting if is_enough and _allows(wheel.requires_python, python)
        ]

    return _fit(pythons, uploads)


def pythons_for_source(
    requires_python: str | None, day: date | None, born: Mapping[str, date | None]
) -> list[str]:
    """The Pythons that source code allows. Given its day, only those that were out by about then."""
    timely = (python for python, since in born.items() if not (day and since) or since <= day + FORESIGHT)
    return [python for python in timely if _allows(requires_python, python)]


def fit_of_builds(builds: Sequence[CondaBuild], pythons: Iterable[str]) -> Fit:
    def uploads(python: str, glibc: str) -> list[datetime | None]:
        return [build.date for build in builds if build.runs_on(python) and build.runs_with_glibc(glibc)]

    return _fit(pythons, uploads)


def _fit(pythons: Iterable[str], uploads: Callable[[str, str], list[datetime | None]]) -> Fit:
    """`uploads` gives the times at which the files for a series and a glibc were published."""
    fit = Fit({}, {})
    for python in pythons:
        if uploads(python, offered_glibcs()[-1]):
            glibc, times = next((one, times) for one in offered_glibcs() if (times := uploads(python, one)))
            fit.pythons[python] = earliest_day(times)
            if glibc != DEFAULT_GLIBC:
                fit.glibcs[python] = glibc
    return fit


def _allows(requires_python: str | None, python: str) -> bool:
    """Whether a Requires-Python admits some release of a series. One that cannot be read admits all."""
    try:
        return any(
            satisfies(f"{python.removesuffix('t')}.{micro}", requires_python or "") for micro in (0, 99)
        )
    except InvalidSpecifier:
        return True


def glibc_used_by(wheel: Path) -> int:
    """The 34 of glibc 2.34, if a wheel's libraries ask for that. A local build's name does not tell."""
    try:
        with zipfile.ZipFile(wheel) as archive:
            libraries = (archive.read(name) for name in archive.namelist() if re.search(r"\.so[.\d]*$", name))
            asked = (minor for content in libraries for minor in re.findall(rb"\0GLIBC_2\.(\d+)", content))
            return max(map(int, asked), default=0)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise BadInput(f"{wheel} is not a valid wheel: {error}.", "Build it again.") from error


def earliest_day(moments: Iterable[datetime | None]) -> date | None:
    return min((moment.astimezone(UTC).date() for moment in moments if moment), default=None)
