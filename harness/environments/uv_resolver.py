"""Asking uv for a resolution. This is the only module that reads uv's messages and its debug log.

uv steps past a release that it cannot read or that has no wheel, and says so only in that log.
tests/environments/test_uv_resolver.py fails if a new uv changes any of the phrases.
"""

import json
import re
import subprocess
import sys
import tomllib
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec
from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from harness.environments.cache.store import Store
from harness.environments.faults import failure
from harness.environments.settings import index_url, tool_variables, uv_command
from harness.errors import Broken, Obstacle, Unavailable
from harness.spec.versions import exact_version, parse_version

Pin = tuple[str, str]  # a normalized name and a version

_UNREADABLE = re.compile(r"`?([\w.-]+)==([\w.+!]+)`? has invalid metadata")
_PASSED_OVER = re.compile(r"compatible version of ([\w.-]+) \((.*)\)\n(?!DEBUG Selecting: \1==)")
_NO_SOLUTION = "No solution found when resolving dependencies"
_NOT_ON_OFFER = re.compile(
    r"not found in the package registry|there is no version of|no wheels with a matching"
)
_NO_WHEEL = re.compile(r"no (usable )?wheels")


class UvRequest(NamedTuple):
    requirements: Sequence[str]
    python: str  # its version
    glibc: str
    date: datetime | None = None
    present: Sequence[str] = ()  # packages that the environment already has
    dependencies: Mapping[Pin, list[str]] = {}  # of releases whose own uv cannot read
    source_only: Collection[str] = ()  # packages to take from source archives, as if they needed nothing
    interpreter: str = sys.executable  # uv takes only one thing from it: whether it is free-threaded


class ChosenWheel(msgspec.Struct):
    url: str
    name: str | None = None
    hashes: dict[str, str] = {}
    size: int | None = None


class ChosenRelease(msgspec.Struct):
    """A package of the pylock.toml that uv writes."""

    name: str
    version: str
    wheels: list[ChosenWheel] = []

    @property
    def pin(self) -> Pin:
        return self.name, self.version


class UvAnswer(NamedTuple):
    chosen: list[ChosenRelease]
    error: Exception | None
    unreadable: Pin | None  # a release whose metadata uv refused
    # The packages of which uv did not take the first release that it tried, with the ranges that it searched.
    passed_over: dict[str, list[SpecifierSet]]


def ask_uv(store: Store, request: UvRequest) -> UvAnswer:
    with store.scratch() as folder, ExitStack() as holds:
        for name, text in _input_files(request).items():
            (folder / name).write_text(text)
        cache = f"--cache-dir={store.workspace('uv-metadata', holds)}"
        command = uv_command(
            "pip", "compile", "wanted.txt", cache, *_options(request), python=request.interpreter
        )
        variables = tool_variables() | {"UV_DEFAULT_INDEX": index_url(), "RUST_LOG": "uv_resolver=debug"}
        ended = subprocess.run(command, input="", capture_output=True, text=True, cwd=folder, env=variables)
    unreadable = _UNREADABLE.search(ended.stderr)
    return UvAnswer(
        chosen=msgspec.convert(tomllib.loads(ended.stdout).get("packages", []), list[ChosenRelease]),
        error=_error(request, ended.stderr) if ended.returncode else None,
        unreadable=(unreadable[1], unreadable[2]) if unreadable else None,
        passed_over=_passed_over(ended.stderr),
    )


def _input_files(request: UvRequest) -> dict[str, str]:
    known: list[dict[str, object]] = [{"name": name} for name in request.source_only]
    known += [
        {"name": name, "version": version, "requires-dist": needs}
        for (name, version), needs in request.dependencies.items()
    ]
    tables = (
        "[[dependency-metadata]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in row.items())
        for row in known
    )
    # `===` copies a version from somebody's environment, so it holds whatever other packages ask for.
    forced = [text for text in request.requirements if "===" in text]
    return {
        "uv.toml": "".join(tables),
        "wanted.txt": "\n".join(request.requirements).replace("===", "=="),
        "forced.txt": "\n".join(forced).replace("===", "=="),
        "present.txt": "\n".join(request.present),
    }


def _options(request: UvRequest) -> list[str]:
    options = [
        *("--config-file=uv.toml", "--excludes=present.txt", "--overrides=forced.txt"),
        *("--format=pylock.toml", "--no-header", "--verbose", f"--python-version={request.python}"),
        f"--python-platform=x86_64-manylinux_2_{parse_version(request.glibc).minor}",
        # Source archives are never built on the host.
        *("--only-binary=:all:", *(f"--no-binary={name}" for name in request.source_only)),
    ]
    if request.date:
        pinned = [wanted.name for wanted in map(Requirement, request.requirements) if exact_version(wanted)]
        options.append(f"--exclude-newer={request.date.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}")
        options += [f"--exclude-newer-package={name}=false" for name in pinned]
    return options


def _passed_over(log: str) -> dict[str, list[SpecifierSet]]:
    found: dict[str, list[SpecifierSet]] = {}
    for name, ranges in _PASSED_OVER.findall(log):
        with suppress(InvalidSpecifier):
            found.setdefault(name, [_specifiers(span) for span in ranges.split("|")])
    return found


def _specifiers(span: str) -> SpecifierSet:
    """A range as uv logs it, in PEP 440's terms. uv's `1.5+` lies just above 1.5 and its local versions."""
    span = re.sub(r">=([\w.!]+), <\1\+", r"==\1", span)
    span = re.sub(r">=([\w.!]+)\+", r">\1", re.sub(r"<([\w.!]+)\+", r"<=\1", span))
    return SpecifierSet(",".join(re.findall(r"(?:[<>=]=|[<>])[\w.!]+", span)))


def _error(request: UvRequest, log: str) -> Exception:
    lines = log[log.rfind("\nerror:") + 1 :].splitlines()
    said = " ".join(line for line in lines if not line.startswith(("WARN", "DEBUG")))
    said = said.removeprefix("error: ").replace(_NO_SOLUTION, "").strip().removeprefix("cause: ")
    if _NO_SOLUTION not in log:
        return failure(
            Unavailable, "Cannot read the PyPI index", said, "Check the network, proxy and mirror."
        )
    when = f" as of {request.date:%Y-%m-%d}" if request.date else ""
    return failure(
        Unavailable if _NOT_ON_OFFER.search(said) else Broken,
        f"No solution for Python {request.python}{when}",
        said,
        "Only exact pins are exempt from the date." if request.date else None,
        Obstacle.NO_WHEEL if _NO_WHEEL.search(said) else None,
    )
