"""Resolving PyPI requirements as of a date with uv, and repairing what uv refuses in old releases."""

import re
import sys
import tarfile
import tomllib
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urljoin

import msgspec
from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from harness.environments import conda, python_packages
from harness.environments.downloads import NotFound
from harness.environments.fetcher import Fetcher, RunIsolated
from harness.environments.index import IndexFile, best_wheel, wheel_rank
from harness.environments.locks import Lock, PythonPackage
from harness.environments.settings import index_url
from harness.environments.uv_resolver import ChosenRelease, Pin, UvAnswer, UvRequest, ask_uv
from harness.environments.wheels import distribution_in, requirements_of, unpack_wheel
from harness.errors import Broken, Obstacle, Unavailable
from harness.spec.model import DirectWheel
from harness.spec.versions import parse_version

# setuptools of this day can both follow PEP 517 and build what was written for far older ones.
_EARLIEST_BUILD_TOOLS = datetime(2021, 6, 1, tzinfo=UTC)
_MOST_REPAIRS = 40


class Resolver:
    """One resolution. Where uv cannot read a release's dependencies, they are found out and told to it."""

    def __init__(self, fetcher: Fetcher, lock: Lock, date: datetime | None, isolated: RunIsolated) -> None:
        self._fetcher, self._lock, self._date, self._isolated = fetcher, lock, date, isolated
        self._python = lock.interpreter
        self._dependencies: dict[Pin, list[str]] = {}
        self._source_only: set[str] = set()
        self._built: dict[Pin, PythonPackage] = {}
        self._notes: dict[Pin, str] = {}
        self.notes: list[str] = []

    def resolve(self, requirements: Sequence[str], wheels: Sequence[DirectWheel] = ()) -> list[PythonPackage]:
        """The files that meet the requirements and the wheels' own. `notes` then tells what was repaired."""
        with ExitStack() as holds:
            direct = [self._lock_direct(wheel, holds) for wheel in wheels]
            wanted = [
                *requirements,
                *(needed for wheel in direct for needed in self._read_dependencies(wheel)),
            ]
            if not wanted:
                return direct
            request = UvRequest(
                wanted,
                self._python.removesuffix("t"),
                self._lock.glibc,
                self._date,
                present=[*self._lock.provided, *(package.name for package in direct)],
                interpreter=self._interpreter_for_uv(holds),
            )
            chosen = self._choose_releases(request)
        self.notes = [
            f"{' '.join(one.pin)} {self._notes[one.pin]}" for one in chosen if one.pin in self._notes
        ]
        found = [self._built.get(release.pin) or self._choose_file(release) for release in chosen]
        return sorted([*direct, *found], key=lambda package: package.name)

    def _choose_releases(self, request: UvRequest) -> list[ChosenRelease]:
        """Asks uv again and again, each time with what was found out about the releases that stopped it."""
        for _ in range(_MOST_REPAIRS):
            request = request._replace(dependencies=self._dependencies, source_only=self._source_only)
            answer = ask_uv(self._fetcher.store, request)
            if self._repair(answer):
                continue
            if answer.error:
                raise answer.error
            sources = [release.pin for release in answer.chosen if release.name in self._source_only]
            if not (unbuilt := [pin for pin in sources if pin not in self._built]):
                return answer.chosen
            for pin in unbuilt:
                self._build(*pin)
        raise Broken(f"Resolving {', '.join(request.requirements)} needed more than {_MOST_REPAIRS} repairs.")

    def _interpreter_for_uv(self, holds: ExitStack) -> str:
        """uv chooses free-threaded wheels only for an interpreter that it has run."""
        if not self._python.endswith("t"):
            return sys.executable
        # It runs on the host, so it gets no Python package, whose .pth files it would execute.
        bare = [package for package in self._lock.conda if not (package.provides or package.noarch_python)]
        return str(conda.installed(self._fetcher, bare, holds) / "root/bin/python")

    def _repair(self, answer: UvAnswer) -> bool:
        """Finds out about a release that uv stepped past. Gives whether there is anything new to tell it."""
        if (pin := answer.unreadable) and pin not in self._dependencies and (wheel := self._wheel_of(*pin)):
            self._dependencies[pin] = self._read_dependencies(wheel)
            self._notes[pin] = "spells a dependency as pip once allowed; it was read so."
            return True
        lacking = {
            name
            for name, ranges in answer.passed_over.items()
            if name not in self._source_only and self._newest_is_source_only(name, ranges)
        }
        self._source_only |= lacking
        return bool(lacking)

    def _newest_is_source_only(self, name: str, ranges: list[SpecifierSet]) -> bool:
        try:
            files = self._fetcher.index.files(name)
        except NotFound:
            return False
        is_pinned = any(clause.operator == "==" for clause in ranges[0])
        if self._date and not is_pinned:
            files = [file for file in files if file.upload_time and file.upload_time <= self._date]
        versions = {version for file in files if (version := file.version) and not version.is_prerelease}
        newest = max((version for span in ranges for version in span.filter(versions)), default=None)
        return self._is_source_only([file for file in files if newest and file.version == newest])

    def _is_source_only(self, files: list[IndexFile]) -> bool:
        # With wheels for other Pythons it is compiled code, and ours would not be the build that users had.
        has_wheels = any("linux" in f.filename for f in files) or best_wheel(
            files, self._python, self._lock.glibc
        )
        return not has_wheels and any(not file.filename.endswith(".whl") for file in files)

    def _wheel_of(self, name: str, version: str) -> PythonPackage | None:
        wheel = best_wheel(self._release(name, version), self._python, self._lock.glibc)
        return self._from_index(name, version, wheel) if wheel else None

    def _no_wheel(self, name: str, version: str) -> Unavailable:
        message = f"{name} {version} has no wheel for Python {self._python}."
        return Unavailable(message, obstacle=Obstacle.NO_WHEEL)

    def _release(self, name: str, version: str) -> list[IndexFile]:
        return [file for file in self._fetcher.index.files(name) if file.version == parse_version(version)]

    def _choose_file(self, release: ChosenRelease) -> PythonPackage:
        files = [
            IndexFile(wheel.name or python_packages.file_name(wheel.url), wheel.url, wheel.hashes, wheel.size)
            for wheel in release.wheels
        ]
        if wheel := best_wheel(files, self._python, self._lock.glibc):
            return self._from_index(*release.pin, wheel)
        raise self._no_wheel(*release.pin)

    def _from_index(self, name: str, version: str, file: IndexFile) -> PythonPackage:
        sha256 = file.hashes.get("sha256")
        if not sha256:
            with self._fetcher.store.scratch() as folder:
                url = urljoin(f"{index_url()}/{name}/", file.url)
                sha256 = self._fetcher.downloader.save(url, folder / file.filename, None)
        return PythonPackage(
            name=name, version=version, file=file.filename, sha256=sha256, size=file.size or 0
        )

    def _read_dependencies(self, package: PythonPackage) -> list[str]:
        with ExitStack() as holds:
            folder = python_packages.unpacked(self._fetcher, package, self._lock, self._isolated, holds)
            return [str(needed) for needed in requirements_of(distribution_in(folder, package.file))]

    def _lock_direct(self, wheel: DirectWheel, holds: ExitStack) -> PythonPackage:
        filename = python_packages.file_name(wheel.url)
        try:
            name, version, _, _ = parse_wheel_filename(filename)
        except InvalidWheelFilename as error:
            raise Broken(f"{filename} is not named as a wheel: {error}") from error
        if wheel_rank(filename, self._python, self._lock.glibc) is None:
            raise Broken(
                f"{filename} is not for Python {self._python} with glibc {self._lock.glibc} on x86-64.",
                obstacle=Obstacle.NO_WHEEL,
            )
        with self._fetcher.store.scratch() as folder:
            file = folder / filename
            sha256 = python_packages.fetch_direct(self._fetcher, wheel.url, file, wheel.sha256)
            size = file.stat().st_size
            package = PythonPackage(
                name=name, version=str(version), file=filename, sha256=sha256, size=size, url=wheel.url
            )
            entry = python_packages.entry_name(package, self._lock)
            self._fetcher.store.get(entry, lambda target: unpack_wheel(file, target), holds)
        return package

    def _build(self, name: str, version: str) -> None:
        files = self._release(name, version)
        if not self._is_source_only(files):
            if not (wheel := self._wheel_of(name, version)):
                raise self._no_wheel(name, version)
            self._built[name, version] = wheel
            self._dependencies[name, version] = self._read_dependencies(wheel)
            return
        source = next(file for file in files if not file.filename.endswith(".whl"))
        package = self._from_index(name, version, source)
        with self._fetcher.store.scratch() as folder:
            needed = _build_requirements(python_packages.fetch(self._fetcher, package, folder))
        date = self._date and max(self._date, _EARLIEST_BUILD_TOOLS)
        bare = Lock(
            glibc=self._lock.glibc,
            conda=tuple(msgspec.structs.replace(p, provides={}) for p in self._lock.conda),
        )
        tools = Resolver(self._fetcher, bare, date, self._isolated).resolve(needed)
        self._built[name, version] = msgspec.structs.replace(package, built_with=tuple(tools))
        self._dependencies[name, version] = self._read_dependencies(self._built[name, version])
        self._notes[name, version] = "has no wheel; it is built from source inside the engine."


def _build_requirements(source: Path) -> list[str]:
    declared: list[str] = []
    if tarfile.is_tarfile(source):
        with tarfile.open(source) as archive:
            for member in archive:
                if re.fullmatch(r"[^/]+/pyproject\.toml", member.name) and (
                    file := archive.extractfile(member)
                ):
                    declared = tomllib.load(file).get("build-system", {}).get("requires", [])
    return [*(declared or ["setuptools>=40.8"]), "wheel"]
