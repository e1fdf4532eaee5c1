"""Resolving PyPI requirements as of a date with uv, and repairing what uv refuses in old releases."""

import json
import re
import subprocess
import tarfile
import tomllib
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

import msgspec
from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from harness.environments import python_packages
from harness.environments.downloads import NotFound
from harness.environments.faults import failure
from harness.environments.fetcher import Fetcher, RunIsolated
from harness.environments.index import IndexFile, best_wheel, wheel_rank
from harness.environments.locks import Lock, PythonPackage
from harness.environments.settings import index_url, tool_variables, uv_command
from harness.environments.wheels import distribution_in, requirements_of, unpack_wheel
from harness.errors import Broken, Obstacle, Unavailable
from harness.spec.model import DirectWheel
from harness.spec.versions import exact_version, parse_version

# setuptools of this day can both follow PEP 517 and build what was written for far older ones.
_EARLIEST_BUILD_TOOLS = datetime(2021, 6, 1, tzinfo=UTC)
_MOST_REPAIRS = 40
_PASSED_OVER = re.compile(r"compatible version of ([\w.-]+) \((.*)\)\n(?!DEBUG Selecting: \1==)")


class Resolver:
    """One resolution. Where uv cannot read a release's dependencies, they are found out and told to it."""

    def __init__(self, fetcher: Fetcher, lock: Lock, date: datetime | None, isolated: RunIsolated) -> None:
        assert lock.python is not None
        self._fetcher, self._lock, self._date, self._isolated = fetcher, lock, date, isolated
        self._python = lock.python.version
        self._dependencies: dict[tuple[str, str], list[str]] = {}
        self._source_only: set[str] = set()
        self._built: dict[tuple[str, str], PythonPackage] = {}
        self._notes: dict[tuple[str, str], str] = {}
        self.notes: list[str] = []

    def resolve(self, requirements: Sequence[str], wheels: Sequence[DirectWheel] = ()) -> list[PythonPackage]:
        direct = [self._lock_direct(wheel) for wheel in wheels]
        wanted = [
            *requirements,
            *(needed for package in direct for needed in self._read_dependencies(package)),
        ]
        present = [*self._lock.provided, *(package.name for package in direct)]
        if not wanted:
            return direct
        for _ in range(_MOST_REPAIRS):
            answer = self._run_uv(wanted, present)
            if self._repair(answer.stderr):
                continue
            if answer.returncode:
                raise self._explain(answer.stderr)
            chosen = tomllib.loads(answer.stdout).get("packages", [])
            unbuilt = [e for e in chosen if e["name"] in self._source_only and _key(e) not in self._built]
            if not unbuilt:
                found = [self._built.get(_key(entry)) or self._choose_file(entry) for entry in chosen]
                repaired = (key for key in map(_key, chosen) if key in self._notes)
                self.notes = [f"{' '.join(key)} {self._notes[key]}" for key in repaired]
                return sorted([*direct, *found], key=lambda package: package.name)
            for entry in unbuilt:
                self._build(*_key(entry))
        raise Broken(f"Resolving {', '.join(requirements)} needed more than {_MOST_REPAIRS} repairs.")

    def _run_uv(self, wanted: Sequence[str], present: Sequence[str]) -> subprocess.CompletedProcess[str]:
        known: list[dict[str, object]] = [{"name": name} for name in self._source_only]
        known += [
            {"name": n, "version": v, "requires-dist": needs} for (n, v), needs in self._dependencies.items()
        ]
        glibc = parse_version(self._lock.glibc).minor
        with self._fetcher.store.scratch() as folder, ExitStack() as holds:
            tables = (
                "[[dependency-metadata]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in row.items())
                for row in known
            )
            (folder / "uv.toml").write_text("".join(tables))
            (folder / "forced.txt").write_text(
                "\n".join(w.replace("===", "==") for w in wanted if "===" in w)
            )
            (folder / "present.txt").write_text("\n".join(present))
            options = [
                *("--config-file=uv.toml", "--excludes=present.txt", "--overrides=forced.txt"),
                *("--format=pylock.toml", "--no-header"),
                *(f"--python-version={self._python}", f"--python-platform=x86_64-manylinux_2_{glibc}"),
                f"--cache-dir={self._fetcher.store.workspace('uv-metadata', holds)}",
                # Source archives are never built on the host.
                *("--only-binary=:all:", *(f"--no-binary={name}" for name in self._source_only)),
            ]
            if self._date:
                pinned = [r.name for r in map(Requirement, wanted) if exact_version(r)]
                options.append(f"--exclude-newer={self._date.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}")
                options += [f"--exclude-newer-package={name}=false" for name in pinned]
            # uv steps past a release that it cannot read or that has no wheel, and says so only in its log.
            variables = tool_variables() | {"UV_DEFAULT_INDEX": index_url(), "RUST_LOG": "uv_resolver=debug"}
            command = uv_command("pip", "compile", "-", "--verbose", *options)
            return subprocess.run(
                command,
                input="\n".join(wanted).replace("===", "=="),
                capture_output=True,
                text=True,
                cwd=folder,
                env=variables,
            )

    def _repair(self, log: str) -> bool:
        unreadable = re.search(r"`?([\w.-]+)==([\w.+!]+)`? has invalid metadata", log)
        key = (unreadable[1], unreadable[2]) if unreadable else None
        if key and key not in self._dependencies and (wheel := self._wheel_of(*key)):
            self._dependencies[key] = self._read_dependencies(wheel)
            self._notes[key] = "spells a dependency as pip once allowed; it was read so."
            return True
        lacking = {
            name
            for name, ranges in dict(reversed(_PASSED_OVER.findall(log))).items()
            if name not in self._source_only and self._newest_is_source_only(name, ranges)
        }
        self._source_only |= lacking
        return bool(lacking)

    def _newest_is_source_only(self, name: str, ranges: str) -> bool:
        spans = [",".join(re.findall(r"(?:[<>=]=|[<>])[\w.!]+", span)) for span in ranges.split("|")]
        try:
            allowed, files = [SpecifierSet(span) for span in spans], self._fetcher.index.files(name)
        except (InvalidSpecifier, NotFound):
            return False
        if self._date and not ranges.startswith("=="):
            files = [file for file in files if file.upload_time and file.upload_time <= self._date]
        versions = {version for file in files if (version := file.version) and not version.is_prerelease}
        newest = max((version for span in allowed for version in span.filter(versions)), default=None)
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

    def _explain(self, log: str) -> Exception:
        said = " ".join(
            line
            for line in log[log.rfind("\nerror:") + 1 :].splitlines()
            if not line.startswith(("WARN", "DEBUG"))
        )
        said = (
            said.removeprefix("error: ").replace("No solution found when resolving dependencies", "").strip()
        )
        said = said.removeprefix("cause: ")
        if "No solution found" not in log:
            return failure(
                Unavailable, "Cannot read the PyPI index", said, "Check the network, proxy and mirror."
            )
        absent = re.search(
            r"not found in the package registry|there is no version of|no wheels with a matching", said
        )
        when = f" as of {self._date:%Y-%m-%d}" if self._date else ""
        hint = "Only exact pins are exempt from the date." if self._date else None
        obstacle = Obstacle.NO_WHEEL if re.search(r"no (usable )?wheels", said) else None
        kind = Unavailable if absent else Broken
        return failure(kind, f"No solution for Python {self._python}{when}", said, hint, obstacle)

    def _no_wheel(self, name: str, version: str) -> Unavailable:
        message = f"{name} {version} has no wheel for Python {self._python}."
        return Unavailable(message, obstacle=Obstacle.NO_WHEEL)

    def _release(self, name: str, version: str) -> list[IndexFile]:
        return [file for file in self._fetcher.index.files(name) if file.version == parse_version(version)]

    def _choose_file(self, entry: dict[str, Any]) -> PythonPackage:
        files = [
            IndexFile(
                w.get("name") or python_packages.file_name(w["url"]),
                w["url"],
                w.get("hashes", {}),
                w.get("size"),
            )
            for w in entry.get("wheels", [])
        ]
        wheel = best_wheel(files, self._python, self._lock.glibc)
        if wheel is None:
            raise self._no_wheel(*_key(entry))
        return self._from_index(*_key(entry), wheel)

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

    def _lock_direct(self, wheel: DirectWheel) -> PythonPackage:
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
        with self._fetcher.store.scratch() as folder, ExitStack() as holds:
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


def _key(entry: dict[str, Any]) -> tuple[str, str]:
    return canonicalize_name(entry["name"]), entry["version"]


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
