"""A package's releases, each with the Pythons that it can be installed on."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime
from functools import cache, cached_property
from pathlib import Path

from msgspec import Struct
from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion

from harness.environments import conda
from harness.environments.cache.records import MINUTE, remembered
from harness.environments.downloads import NotFound
from harness.environments.fetcher import Fetcher
from harness.environments.index import IndexFile, wheel_rank
from harness.environments.settings import index_url
from harness.errors import BadInput
from harness.spec.model import OLDEST_MINOR, Environment
from harness.spec.versions import parse_version, satisfies

GLIBC = Environment(name="").glibc
_OUR_PLATFORM = re.compile(r"(linux\w*_x86_64|-any)\.whl$")


class Release(Struct, frozen=True, kw_only=True):
    name: str
    version: str
    day: date | None = None
    yanked: bool = False
    # By the 8 of Python 3.8, the day from which it could be installed there. Wheels can come years late.
    pythons: dict[int, date | None] = {}
    size: int = 0  # of its largest wheel for Linux
    wheel: str | None = None  # the local file that stands for it

    @property
    def branch(self) -> tuple[int, ...]:
        return (*parse_version(self.version).release, 0)[:2]


class Line(Struct, frozen=True):
    """The releases that one SPEC matches, oldest first."""

    requirement: Requirement
    releases: tuple[Release, ...]

    @property
    def name(self) -> str:
        return self.requirement.name

    def without_gaps(self, known: "Releases") -> tuple[list[Release], set[int]]:
        """Every release from its first to its last, and the indexes of those that it leaves out."""
        # A local wheel comes after the release whose version it has, and takes its place.
        own = {parse_version(release.version): release for release in self.releases}
        first, last = min(own), max(own)
        published = {parse_version(release.version): release for release in known.of(self.name)}
        every = {v: one for v, one in published.items() if first < v < last and not v.is_prerelease} | own
        versions = sorted(every)
        return [every[v] for v in versions], {index for index, v in enumerate(versions) if v not in own}

    def on(self, minor: int) -> list[Release]:
        return [release for release in self.releases if minor in release.pythons]


def today() -> date:
    return datetime.now(UTC).date()


def minor_of(python: str) -> int:
    return parse_version(python).minor


class Releases:
    """Oldest version first. A name that the registry does not know has none."""

    def __init__(self, fetcher: Fetcher, from_conda: bool = False) -> None:
        self._fetcher, self.from_conda = fetcher, from_conda
        self.of = cache(self._list)

    @cached_property
    def minors(self) -> dict[int, date | None]:
        """When each Python came out."""
        finals = [one for one in self.of("python") if not parse_version(one.version).is_prerelease]
        return {minor_of(one.version): one.day for one in reversed(finals)}

    def local(self, path: Path) -> Release:
        try:
            name, version, _, _ = parse_wheel_filename(path.name)
        except (InvalidWheelFilename, InvalidVersion):
            hint = "Keep the name that it was built with, as in demo-1.0-py3-none-any.whl."
            raise BadInput(f"{path.name} is not the name of a wheel.", hint) from None
        if not path.is_file():
            raise BadInput(f"There is no file {path}.", "Check the wheel's path.")
        pythons = self._pythons([IndexFile(path.name, "")])
        if not pythons:
            hint = f"Build it for Linux on x86-64, with glibc {GLIBC} or older."
            raise BadInput(f"{path.name} fits no Python from 3.{OLDEST_MINOR} on.", hint)
        return Release(name=name, version=str(version), pythons=pythons, wheel=str(path.resolve()))

    def _list(self, name: str) -> list[Release]:
        if name == "python" or self.from_conda:
            found = self._from_conda(name)
        else:
            question = ("releases by Python", index_url(), name, list(self.minors))
            store = self._fetcher.store
            found = remembered(store, question, list[Release], 10 * MINUTE, lambda: self._from_pypi(name))
        return sorted(found, key=lambda release: parse_version(release.version))

    def _from_pypi(self, name: str) -> list[Release]:
        try:
            files = self._fetcher.index.files(name)
        except NotFound:
            return []
        by_version = defaultdict(list)
        for file in files:
            if version := file.version:
                by_version[version].append(file)
        # Our build of compiled code would not be the one that users had.
        is_compiled = any(f.filename.endswith(".whl") and not f.filename.endswith("-any.whl") for f in files)
        releases = []
        for version, own in by_version.items():
            day = _earliest(file.upload_time for file in own)
            pythons = self._pythons(own)
            if not is_compiled and not any(file.filename.endswith(".whl") for file in own):
                pythons = {m: day for m in self.minors if self._allows(own[0], m)}
            yanked = all(file.yanked for file in own)
            size = max((file.size or 0 for file in own if _OUR_PLATFORM.search(file.filename)), default=0)
            releases.append(
                Release(name=name, version=str(version), day=day, yanked=yanked, pythons=pythons, size=size)
            )
        return releases

    def _pythons(self, files: Sequence[IndexFile]) -> dict[int, date | None]:
        wheels = [file for file in files if _OUR_PLATFORM.search(file.filename)]
        found = {}
        for minor in self.minors:
            fitting = [
                wheel
                for wheel in wheels
                if wheel_rank(wheel.filename, f"3.{minor}", GLIBC) is not None and self._allows(wheel, minor)
            ]
            if fitting:
                found[minor] = _earliest(wheel.upload_time for wheel in fitting)
        return found

    @staticmethod
    def _allows(file: IndexFile, minor: int) -> bool:
        try:
            return any(satisfies(f"3.{minor}.{patch}", file.requires_python or "") for patch in (0, 99))
        except InvalidSpecifier:
            return True

    def _from_conda(self, name: str) -> list[Release]:
        by_version = defaultdict(list)
        for build in conda.builds(self._fetcher, name):
            if not re.search(r"pypy|graalpy|cp\d+t\b", " ".join([build.build, *build.depends])):
                by_version[build.version].append(build)
        releases = []
        for version, builds in by_version.items():
            day = _earliest(build.date for build in builds)
            if name != "python":
                fitting = {m: [b.date for b in builds if self._runs_on(b, m)] for m in self.minors}
                pythons = {minor: _earliest(dates) for minor, dates in fitting.items() if dates}
            elif parse_version(version).release >= (3, OLDEST_MINOR):
                pythons = {minor_of(version): day}
            else:
                continue
            releases.append(Release(name=name, version=version, day=day, pythons=pythons))
        return releases

    def _runs_on(self, build: conda.CondaBuild, minor: int) -> bool:
        wanted = [spec.split() for spec in build.depends if conda.spec_name(spec) in ("python", "python_abi")]
        ranges = [words[1] for words in wanted if len(words) > 1]
        return all(conda.admits(one, f"3.{minor}.99") for one in ranges)


def _earliest(moments: Iterable[datetime | None]) -> date | None:
    return min((moment.astimezone(UTC).date() for moment in moments if moment), default=None)
