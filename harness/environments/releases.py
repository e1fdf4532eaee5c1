"""A package's releases, each with the Pythons that it can be installed on.

A Python is named here by its series, which is what decides whether a wheel fits: "3.8", or "3.14t" for the
free-threaded build.
"""

import re
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from harness.environments import conda_channel
from harness.environments.building.projects import describe
from harness.environments.cache.records import MINUTE, remembered
from harness.environments.downloads import NotFound
from harness.environments.fetcher import Fetcher
from harness.environments.fitting import (
    earliest_day,
    fit_of_builds,
    fit_of_wheels,
    glibc_used_by,
    offered_glibcs,
    pythons_for_source,
)
from harness.environments.index import IndexFile
from harness.environments.settings import index_url
from harness.errors import BadInput, Unavailable
from harness.spec.model import OLDEST_MINOR, BuildOptions
from harness.spec.versions import parse_version, satisfies
from harness.verdicts.ranges import branch_of

_OUR_PLATFORM = re.compile(r"(linux\w*_x86_64|-any)\.whl$")


class Release(Struct, frozen=True, kw_only=True):
    """One version of a package or of Python: a published one, or a local file that stands for one."""

    name: str
    version: str
    day: date | None = None
    yanked: bool = False
    # By series, the day from which it could be installed there. Wheels can come years after the release.
    pythons: dict[str, date | None] = {}
    glibcs: dict[str, str] = {}  # by series, the glibc that it needs, where the usual one is too old
    size: int = 0  # of its largest wheel for Linux
    wheel: str | None = None  # the local wheel, source archive or project's folder that stands for it
    is_built: bool = False  # from its source archive, for want of a wheel
    number: int = 0  # counts from 1 among local files of one version; 0 if it is the only one
    free_threaded: bool = False  # only of Python itself
    on_offer: bool = True  # False for a release that exists, but that the registry lacks

    @property
    def branch(self) -> tuple[int, ...]:
        """The first two numbers of its version."""
        return branch_of(self.version)

    @property
    def label(self) -> str:
        """Its version, with whatever tells it from other releases of that version."""
        if self.wheel and self.number:
            return f"{self.version} ({Path(*Path(self.wheel).parts[-2:])})"
        return self.version + "t" * self.free_threaded

    @property
    def order(self) -> tuple[Version, bool, bool]:
        """Sorts by version, with a local file after the published release."""
        return parse_version(self.version), bool(self.wheel), self.free_threaded


class Line(Struct, frozen=True):
    """The releases that one SPEC matches, oldest first."""

    requirement: Requirement
    releases: tuple[Release, ...]
    unbuilt: tuple[Release, ...] = ()  # older ones that it matches too, but that have no wheel

    @property
    def name(self) -> str:
        return self.requirement.name

    @property
    def lacks_prereleases(self) -> bool:
        """Whether the SPEC asks for pre-releases, and the registry has none that match."""
        has_one = any(parse_version(release.version).is_prerelease for release in self.releases)
        asked = (clause for clause in self.requirement.specifier if clause.operator not in ("<", "!="))
        return any(clause.prereleases for clause in asked) and not has_one

    def without_gaps(self, known: "Releases") -> tuple[list[Release], set[int]]:
        """Every release from its first to its last, and the indexes of those that the SPEC leaves out.

        A local wheel takes the place of the published release of its version. Releases that the registry
        lacks are included, because a range that spans them says nothing about them.
        """
        local = {one.order[0] for one in self.releases if one.wheel}
        own = [one for one in self.releases if one.wheel or one.order[0] not in local]
        versions = {one.order[0] for one in own}
        first, last = min(versions), max(versions)
        between = [
            one
            for one in (known.with_holes(self.name, own[0].free_threaded) if first < last else ())
            if first < (version := one.order[0]) < last
            and version not in versions
            and not version.is_prerelease
        ]
        specifier = str(self.requirement.specifier)
        left_out = {one.version for one in between if one.on_offer or not satisfies(one.version, specifier)}
        every = sorted([*own, *between], key=lambda one: one.order)
        return every, {index for index, one in enumerate(every) if one.version in left_out}

    def on(self, python: str) -> list[Release]:
        """Its releases that can be installed on a series of Python."""
        return [release for release in self.releases if python in release.pythons]


def today() -> date:
    return datetime.now(UTC).date()


def minor_of(python: str) -> int:
    """The 8 of Python 3.8.10."""
    return parse_version(python.removesuffix("t")).minor


def series_of(python: str) -> str:
    """3.8 for Python 3.8.10, and 3.14t for 3.14.2t."""
    return f"3.{minor_of(python)}{'t' * python.endswith('t')}"


class Releases:
    """What PyPI, or else conda-forge, has of each package. Python itself always comes from conda-forge."""

    def __init__(self, fetcher: Fetcher, from_conda: bool = False, build: BuildOptions | None = None) -> None:
        self._fetcher, self.from_conda, self.build = fetcher, from_conda, build or BuildOptions()
        self._listed = cache(self._list)

    def of(self, name: str, free_threaded: bool = False) -> list[Release]:
        """The releases of a package, oldest first. A name that the registry does not know has none."""
        return [release for release in self._listed(name) if release.free_threaded == free_threaded]

    @cached_property
    def pythons(self) -> dict[str, date | None]:
        """By series, the day of its first final release, or of its first pre-release if it has no other."""
        builds = sorted(self._listed("python"), key=lambda one: (one.order[0].is_prerelease, one.order))
        return {series_of(one.label): one.day for one in reversed(builds)}

    def with_holes(self, name: str, free_threaded: bool = False) -> list[Release]:
        """The releases of a package, and those that are known to exist although conda-forge lacks them."""
        offered = self.of(name, free_threaded)
        versions = [release.order[0] for release in offered]
        existing: list[Version] = []
        if name == "python":
            # Python skips no number within a series.
            for older, newer in pairwise(versions):
                start = older.micro if older.minor == newer.minor else 0
                existing += [Version(f"3.{newer.minor}.{micro}") for micro in range(start, newer.micro)]
        elif self.from_conda:
            with suppress(Unavailable):
                existing = [release.order[0] for release in self._from_pypi(name)]
            if 2 * len({*versions} & {*existing}) <= len(versions):
                existing = []  # PyPI has another project under that name
        holes = [
            Release(name=name, version=str(version), free_threaded=free_threaded, on_offer=False)
            for version in {*existing} - {*versions}
        ]
        return sorted([*offered, *holes], key=lambda release: release.order)

    def local(self, path: Path) -> Release:
        """The release that a local wheel, source archive or project's folder stands for."""
        if path.suffix != ".whl":
            facts = describe(path)
            # A tree may have been edited since its last commit, so no Python is too new for it.
            allowed = pythons_for_source(facts.requires_python, None, self.pythons)
            release = Release(
                name=facts.name, version=facts.version, day=facts.day, wheel=str(path.resolve())
            )
            return replace(release, pythons=dict.fromkeys(allowed, facts.day))
        try:
            name, version, _, _ = parse_wheel_filename(path.name)
        except (InvalidWheelFilename, InvalidVersion):
            hint = "Keep the name that it was built with, as in demo-1.0-py3-none-any.whl."
            raise BadInput(f"{path.name} is not the name of a wheel.", hint) from None
        if not path.is_file():
            raise BadInput(f"There is no file {path}.", "Check the wheel's path.")
        fit = fit_of_wheels([IndexFile(path.name, "")], self.pythons, glibc_used_by(path))
        if not fit.pythons:
            hint = f"Build it for Linux on x86-64, with glibc {offered_glibcs()[-1]} or older."
            raise BadInput(f"{path.name} fits no Python from 3.{OLDEST_MINOR} on.", hint)
        return Release(name=name, version=str(version), wheel=str(path.resolve()), **fit._asdict())

    def _list(self, name: str) -> list[Release]:
        if name == "python" or self.from_conda:
            found = self._from_conda(name)
        else:
            key = (
                "releases with their fit",
                index_url(),
                name,
                list(self.pythons),
                name in self.build.packages,
            )
            store = self._fetcher.store
            found = remembered(store, key, list[Release], 10 * MINUTE, lambda: self._from_pypi(name))
        return sorted(found, key=lambda release: release.order)

    def _from_pypi(self, name: str) -> list[Release]:
        try:
            files = self._fetcher.index.files(name)
        except NotFound:
            return []
        by_version = defaultdict(list)
        for file in files:
            if version := file.version:
                by_version[version].append(file)
        is_compiled = any(f.filename.endswith(".whl") and not f.filename.endswith("-any.whl") for f in files)
        releases = []
        for version, own in by_version.items():
            wheels = [file for file in own if _OUR_PLATFORM.search(file.filename)]
            release = Release(
                name=name,
                version=str(version),
                day=earliest_day(file.upload_time for file in own),
                yanked=all(file.yanked for file in own),
                size=max((wheel.size or 0 for wheel in wheels), default=0),
                **fit_of_wheels(wheels, self.pythons)._asdict(),
            )
            source = next((file for file in own if not file.filename.endswith(".whl")), None)
            # One with wheels for other Pythons is not built unasked: users did not have our build.
            if source and (not wheels or name in self.build.packages):
                day = release.day if is_compiled else None
                pythons = pythons_for_source(source.requires_python, day, self.pythons)
                release = replace(
                    release, pythons=dict.fromkeys(pythons, release.day), glibcs={}, is_built=True
                )
            releases.append(release)
        return releases

    def _from_conda(self, name: str) -> list[Release]:
        by_version = defaultdict(list)
        for build in conda_channel.builds(self._fetcher, name):
            if not re.search(r"pypy|graalpy", " ".join([build.build, *build.depends])):
                by_version[build.version, name == "python" and build.is_free_threaded].append(build)
        releases = []
        for (version, is_free), builds in by_version.items():
            day = earliest_day(build.date for build in builds)
            release = Release(name=name, version=version, day=day, free_threaded=is_free)
            if name != "python":
                releases.append(replace(release, **fit_of_builds(builds, self.pythons)._asdict()))
            elif parse_version(version).release >= (3, OLDEST_MINOR):
                releases.append(replace(release, pythons={series_of(release.label): day}))
        return releases
