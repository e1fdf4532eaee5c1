"""Importing an environment's packages once, inside an engine, before any case is run in it."""

import io
import json
import os
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import Distribution, distributions
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import msgspec
from packaging.utils import canonicalize_name

from harness.environments.fetcher import RunIsolated
from harness.environments.locks import Lock
from harness.errors import Broken, Obstacle
from harness.spec.model import CASE_FOLDER, PREFIX

_PROGRAM = Path(__file__).with_name("programs") / "check_imports.py"
_NOT_THE_PACKAGE = {"tests", "test", "docs", "doc", "examples", "benchmarks", "setup", "conftest"}


class ImportFailure(msgspec.Struct, frozen=True):
    """What importing one module raised."""

    module: str
    exception_type: str  # as a traceback spells it: `ImportError`, `numpy.AxisError`
    message: str
    missing_module: str | None = None  # the dotted name that Python could not find
    missing_soname: str | None = None  # the shared library that the loader could not find


class DoesNotImport(Broken):
    """Some packages raise when they are imported. The message tells of the first."""

    def __init__(self, failures: Sequence[ImportFailure]) -> None:
        first = failures[0]
        raised = f"{first.exception_type}: {first.message}"
        super().__init__(f"`import {first.module}` fails: {raised[:600]}", obstacle=Obstacle.IMPORT_FAILS)
        self.failures = tuple(failures)
        self.module, self.missing = first.module, first.missing_module


class Compiled(NamedTuple):
    """The bytecode of the modules that the check loaded, by path in the prefix."""

    new: dict[str, bytes]
    reused: set[str]  # of what the check was offered
    private: set[str]  # of the new: made by a package's own loader, and so of no use to other environments


def check_imports(
    root: Path,
    modules: Sequence[str],
    variables: Mapping[str, str],
    isolated: RunIsolated,
    offered: Mapping[str, str],
) -> Compiled:
    """Raises DoesNotImport if a module does not. `offered` says where in the prefix known bytecode waits."""
    settings = ["env", *(f"{name}={value}" for name, value in variables.items())] if variables else []
    command = [*settings, "python", f"{CASE_FOLDER}/{_PROGRAM.name}", *modules]
    offer = json.dumps({f"{PREFIX}/{path}": f"{PREFIX}/{waiting}" for path, waiting in offered.items()})
    product = isolated(root, command, {_PROGRAM.name: _PROGRAM.read_bytes(), "compiled.json": offer.encode()})
    if product.failure:
        raise Broken(f"Python does not run: {product.failure}")
    files = dict(_files_in(product.archive))
    if failures := msgspec.json.decode(files["failures.json"], type=list[ImportFailure]):
        raise DoesNotImport(failures)
    new = {
        path.removeprefix("bytecode/"): content
        for path, content in files.items()
        if path.startswith("bytecode/") and path.endswith(".pyc")
    }
    reused, private = (
        set(os.fsdecode(files.get(name, b"")).split("\n")) for name in ("reused.txt", "private.txt")
    )
    return Compiled(new, reused & offered.keys() - new.keys(), private)


def _files_in(archive: bytes) -> Iterator[tuple[str, bytes]]:
    """The archive was made by packages' code, so links and paths that lead out of it are left."""
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        for member in tar:
            path = PurePosixPath(member.name)
            if member.isfile() and ".." not in path.parts and (content := tar.extractfile(member)):
                yield str(path), content.read()


def named_modules(root: Path, lock: Lock) -> list[str]:
    """What `import` takes for each package that was asked for."""
    found = distributions(path=[str(root / lock.site_packages)])
    by_name = {str(canonicalize_name(distribution.name or "")): distribution for distribution in found}
    return [module for name in lock.named if name in by_name for module in _modules_of(name, by_name[name])]


def _modules_of(name: str, distribution: Distribution) -> list[str]:
    tops = set((distribution.read_text("top_level.txt") or "").split())
    if files := [line.partition(",")[0] for line in (distribution.read_text("RECORD") or "").splitlines()]:
        tops = {
            file.partition("/")[0].partition(".")[0]
            for file in files
            if file.partition("/")[2] == "__init__.py" or ("/" not in file and file.endswith((".py", ".so")))
        }
    public = sorted(
        top for top in tops if top.isidentifier() and top[0] != "_" and top not in _NOT_THE_PACKAGE
    )
    # A distribution may carry side packages that need more than it declares.
    return [top for top in public if canonicalize_name(top) == name] or public[:1]
