"""Resolving PyPI requirements as of a date with uv, and repairing what uv refuses in old releases."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace
from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from harness.environments import conda, python_packages
from harness.environments.building.builder import Builder
from harness.environments.building.projects import facts_of
from harness.environments.downloads import NotFound
from harness.environments.fetcher import Fetcher, RunIsolated
from harness.environments.index import IndexFile, best_wheel, wheel_rank
from harness.environments.locks import Lock, PythonPackage
from harness.environments.uv_resolver import ChosenRelease, Pin, UvAnswer, UvRequest, ask_uv
from harness.environments.wheels import distribution_in, requirements_of, unpack_wheel
from harness.errors import BadInput, Broken, Obstacle, Unavailable
from harness.spec.model import BuildOptions, DirectWheel

_PLAIN_BUILD = BuildOptions()
_MOST_REPAIRS = 40


class Resolver:
    """One resolution. Where uv cannot read a release's dependencies, they are found out and told to it."""

    def __init__(
        self,
        fetcher: Fetcher,
        lock: Lock,
        date: datetime | None,
        isolated: RunIsolated,
        build: BuildOptions = _PLAIN_BUILD,
    ) -> None:
        self._fetcher, self._lock, self._date, self._isolated = fetcher, lock, date, isolated
        self._python, self._options = lock.interpreter, build
        self._dependencies: dict[Pin, list[str]] = {}
        self._source_only = set(build.packages)
        self._built: dict[Pin, PythonPackage] = {}
        self._notes: dict[Pin, str] = {}
        self.notes: list[str] = []

    def resolve(self, requirements: Sequence[str], wheels: Sequence[DirectWheel] = ()) -> list[PythonPackage]:
        """The files that meet the requirements and the wheels' own. `notes` then tells what was repaired."""
        with ExitStack() as holds:
            direct = [
                self._lock_direct(wheel, holds) if _is_wheel(wheel) else self._build_local(wheel, holds)
                for wheel in wheels
            ]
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
                self._built[pin] = self._build(*pin)
                self._dependencies[pin] = self._read_dependencies(self._built[pin])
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
        wheel = best_wheel(
            python_packages.release_files(self._fetcher, name, version), self._python, self._lock.glibc
        )
        return python_packages.from_index(self._fetcher, name, version, wheel) if wheel else None

    def _no_wheel(self, name: str, version: str) -> Unavailable:
        message = f"{name} {version} has no wheel for Python {self._python}."
        return Unavailable(message, obstacle=Obstacle.NO_WHEEL)

    def _choose_file(self, release: ChosenRelease) -> PythonPackage:
        files = [
            IndexFile(wheel.name or python_packages.file_name(wheel.url), wheel.url, wheel.hashes, wheel.size)
            for wheel in release.wheels
        ]
        if wheel := best_wheel(files, self._python, self._lock.glibc):
            return python_packages.from_index(self._fetcher, *release.pin, wheel)
        raise self._no_wheel(*release.pin)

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
            self._fetcher.store.get(
                entry, lambda target: unpack_wheel(file, target, self._fetcher.store.shared), holds
            )
        return package

    def _build(self, name: str, version: str) -> PythonPackage:
        """A release of a package that uv takes from source. This one may have a wheel even so."""
        is_asked_for = name in self._options.packages
        files = python_packages.release_files(self._fetcher, name, version)
        if not (is_asked_for or self._is_source_only(files)):
            if wheel := self._wheel_of(name, version):
                return wheel
            raise self._no_wheel(name, version)
        with ExitStack() as holds, _as_failed_build():
            if not (found := python_packages.release_source(self._fetcher, name, version)):
                raise Unavailable(f"{name} {version} has no source archive.")
            built = self._builder.build(*found, self._options.flavour if is_asked_for else "plain", holds)[0]
        why = (
            "is built from source, as asked."
            if is_asked_for
            else "has no wheel; it is built from source inside the engine."
        )
        self._notes[name, version] = why
        return built

    def _build_local(self, local: DirectWheel, holds: ExitStack) -> PythonPackage:
        """A project's folder, a source archive or a commit."""
        with _as_failed_build():
            source = python_packages.local_source(self._fetcher, local.url, local.commit)
            package = PythonPackage(
                name=local.name or facts_of(source).name,
                version="",
                file=Path(source.label).name,
                sha256=source.digest,
                url=local.url,
                commit=local.commit,
            )
            package, wheel = self._builder.build(package, source, self._options.flavour, holds)
        name, _, rest = wheel.name.partition("-")
        return replace(package, name=canonicalize_name(name), version=rest.partition("-")[0])

    @cached_property
    def _builder(self) -> Builder:
        fetcher, lock, isolated = self._fetcher, self._lock, self._isolated
        return Builder(
            fetcher,
            lock,
            python_packages.compiler_for(fetcher, lock, isolated),
            lambda wanted, moment: Resolver(fetcher, lock, moment, isolated).resolve(wanted),
            self._options,
        )


def _is_wheel(wheel: DirectWheel) -> bool:
    return not wheel.commit and (python_packages.is_remote(wheel.url) or wheel.url.endswith(".whl"))


@contextmanager
def _as_failed_build() -> Iterator[None]:
    """Sources that cannot be read spoil one environment, not the whole search that met them."""
    try:
        yield
    except BadInput as error:
        raise Broken(error.message, error.hint, Obstacle.BUILD_FAILS) from error
