"""Finding the PyPI project that holds a module: Pillow for `PIL`, protobuf for `google.protobuf`.

Two tables say where to look. A project is taken only if its files are seen to hold the module.
"""

import io
import re
import tarfile
import tomllib
import zipfile
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.environments.cache.records import remembered
from harness.environments.downloads import NotFound
from harness.environments.fetcher import Fetcher
from harness.environments.index import IndexFile, best_wheel
from harness.environments.locks import Lock
from harness.errors import Unavailable

_WRITTEN = Path(__file__).with_name("data") / "import_names.toml"
GENERATED = _WRITTEN.with_suffix(".txt")
_MODULE_FILE = re.compile(r"(\w+(?:/\w+)*?)(?:/__init__)?(?:\.py|(?:\.[\w-]+)?\.so)")
# setuptools serves this module through an import hook, so no file has its name.
_HOOKS = {"distutils": "_distutils_hack"}
# A wheel's list of files is at its end. That of the largest wheels takes a few megabytes.
_TAIL_SIZES = (2**18, 2**25)


class Provider(NamedTuple):
    """A project that was seen to hold a module."""

    module: str
    requirement: str


@cache
def written_candidates() -> dict[str, list[str]]:
    return tomllib.loads(_WRITTEN.read_text())


@cache
def _candidates() -> dict[str, list[str]]:
    rows = map(str.split, GENERATED.read_text().splitlines())
    return {module: projects for module, *projects in rows} | written_candidates()


@cache
def shared_namespaces() -> set[str]:
    """The packages that several projects share, such as `google` and `google.cloud`."""
    return {name for module in _candidates() for name in namespaces_of(module)} - _candidates().keys()


def namespaces_of(module: str) -> list[str]:
    """The packages around a module, the outermost first: `a` and `a.b` for `a.b.c`."""
    parts = module.split(".")
    return [".".join(parts[:depth]) for depth in range(1, len(parts))]


def module_at(path: str) -> str | None:
    """The module or package that a file under site-packages defines, if it defines one."""
    match = _MODULE_FILE.fullmatch(path)
    return match[1].replace("/", ".") if match else None


def projects_for(module: str) -> list[str]:
    """The names of the projects that may hold a module, the likeliest first. No index is asked."""
    return [Requirement(text).name for text in _where_to_look(module)[1]]


def _where_to_look(module: str) -> tuple[str, list[str]]:
    """The part of a dotted name that one project holds, and requirements for the projects that may."""
    names = [*namespaces_of(module), module]
    held = next((name for name in reversed(names) if name in _candidates()), names[0])
    namesake = [canonicalize_name(held)] if held.isidentifier() and held.isascii() and held[0] != "_" else []
    return held, _candidates().get(held) or [name.rstrip("-") for name in namesake]


def provider_of(
    fetcher: Fetcher, lock: Lock, date: datetime | None, imported: str, missing: str
) -> Provider | None:
    """The project to add, when importing `imported` failed for want of `missing`. None if none is found."""
    # Python names only the first part that it cannot find, which for a namespace does not tell the project.
    wanted = imported if missing in namespaces_of(imported) else missing
    module, requirements = _where_to_look(wanted)
    if missing not in (*namespaces_of(module), module):
        return None  # its package is there, in a release that lacks this part
    if any(Requirement(text).name in lock.packages for text in requirements[:1]):
        return None  # another project's module of that name would run in place of the one under test
    for text in requirements:
        if _HOOKS.get(module, module) in _modules_of(fetcher, lock, date, Requirement(text)):
            return Provider(module, text)
    return None


def _modules_of(fetcher: Fetcher, lock: Lock, date: datetime | None, project: Requirement) -> set[str]:
    """The modules in the release of a project that the resolver would choose."""
    try:
        files = fetcher.index.files(project.name)
    except NotFound:
        return set()
    files = [f for f in files if not f.yanked and not (date and f.upload_time and f.upload_time > date)]
    versions = project.specifier.filter({version for file in files if (version := file.version)})
    for version in sorted(versions, reverse=True):
        own = [file for file in files if file.version == version]
        wheel = best_wheel(own, lock.interpreter, lock.glibc)
        if wheel or not any(file.filename.endswith(".whl") for file in own):
            paths = _paths_in(fetcher, project.name, wheel or own[0])
            modules = set(filter(None, map(module_at, paths)))
            return (
                modules | {name for module in modules for name in namespaces_of(module)} - shared_namespaces()
            )
    return set()


def _paths_in(fetcher: Fetcher, project: str, file: IndexFile) -> list[str]:
    """The files of a wheel or source archive, as they would lie under site-packages. No code is run."""

    def download(headers: dict[str, str]) -> io.BytesIO:
        url = fetcher.index.locate(project, file.filename)
        return fetcher.downloader.get(url, file.filename, lambda answer: io.BytesIO(answer.content), headers)

    def read() -> list[str]:
        if not file.filename.endswith((".whl", ".zip")):
            with suppress(tarfile.TarError), tarfile.open(fileobj=download({})) as archive:
                return archive.getnames()
        else:
            for size in _TAIL_SIZES:
                with suppress(zipfile.BadZipFile):
                    return zipfile.ZipFile(download({"Range": f"bytes=-{size}"})).namelist()
        raise Unavailable(f"The index's {file.filename} is not a valid archive.")

    paths = remembered(fetcher.store, ("paths", file.filename, file.hashes), list[str], float("inf"), read)
    outer = r"^[^/]+\.data/(pure|plat)lib/" if file.filename.endswith(".whl") else r"^[^/]+/((src|lib)/)?"
    return [re.sub(outer, "", path) for path in paths]
