"""From a lock to a prefix whose packages are known to import."""

import io
import tarfile
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from importlib.metadata import Distribution, distributions
from pathlib import Path, PurePosixPath

import msgspec
from packaging.utils import canonicalize_name

from harness.environments import cargo, conda, python_packages
from harness.environments.cache.store import open_to_all
from harness.environments.fetcher import Fetcher, RunIsolated
from harness.environments.layers import Layer, link_layers
from harness.environments.locks import Lock
from harness.environments.tools import host_entry, tool_lock
from harness.errors import Broken, Obstacle
from harness.files import digest_of
from harness.spec.model import CASE_FOLDER, Environment

_CHECK_PROGRAM = Path(__file__).with_name("programs") / "check_imports.py"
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


def download_sizes(lock: Lock) -> dict[str, int]:
    """By the cache entries that a prefix is made of."""
    sizes = {python_packages.entry_name(package, lock): package.size for package in lock.pypi}
    if lock.conda:
        sizes[conda.entry_name(lock.conda)] = sum(package.size for package in lock.conda)
    if lock.crates:
        sizes[host_entry("cargo")] = sum(package.size for package in tool_lock("cargo").conda)
    return sizes


class Prefix:
    """One environment's files. Its parts stay in the cache until `holds` closes."""

    def __init__(
        self, fetcher: Fetcher, environment: Environment, lock: Lock, isolated: RunIsolated, holds: ExitStack
    ) -> None:
        self._fetcher, self._lock, self._isolated, self._holds = fetcher, lock, isolated, holds
        self._imports = environment.imports
        self._parts: list[Future[list[Layer]]] | None = None
        self.entry = prefix_entry(environment, lock)

    def fetch(self) -> None:
        """Starts getting every part at once, unless the prefix is already whole."""
        self._fetcher.store.hold(self.entry, self._holds)
        if self._parts is not None or self._fetcher.store.has(self.entry):
            return
        fetcher, lock, holds = self._fetcher, self._lock, self._holds
        pool = ThreadPoolExecutor(6)

        def wheel(index: int) -> list[Layer]:
            folder = python_packages.unpacked(fetcher, lock.pypi[index], lock, self._isolated, holds)
            return python_packages.layers_of(folder, lock)

        parts = (
            [pool.submit(lambda: [Layer(conda.installed(fetcher, lock.conda, holds) / "root")])]
            if lock.conda
            else []
        )
        # The largest start first and are needed last.
        by_size = sorted(range(len(lock.pypi)), key=lambda index: -lock.pypi[index].size)
        parts += reversed([pool.submit(wheel, index) for index in by_size])
        if lock.crates:
            parts.append(pool.submit(lambda: [Layer(cargo.vendored(fetcher, lock, holds), "cargo")]))
        self._parts = parts
        self._pool = pool

    def layers(self) -> Iterator[Layer]:
        """Each as soon as it is there. The last is the bytecode, which comes of the import check."""
        self.fetch()
        with ThreadPoolExecutor(1) as pool:
            checked = pool.submit(self.folder)
            for part in self._parts or ():
                yield from part.result()
            yield Layer(checked.result().with_name("bytecode") if self._parts else checked.result())

    def folder(self) -> Path:
        self.fetch()
        try:
            return self._fetcher.store.get(self.entry, self._assemble, self._holds, is_open=True) / "root"
        finally:
            if self._parts is not None:
                self._pool.shutdown(cancel_futures=False)

    def _assemble(self, entry: Path) -> None:
        root = entry / "root"
        link_layers((layer for part in self._parts or () for layer in part.result()), root)
        for folder in (entry, root):
            folder.chmod(0o755)
        if self._lock.python is None:
            return
        modules = list(dict.fromkeys([*self._imports, *named_modules(root, self._lock)]))
        (entry / "modules.txt").write_text(" ".join(modules))
        if not modules:
            return
        command = ["python", f"{CASE_FOLDER}/{_CHECK_PROGRAM.name}", *modules]
        with self._fetcher.progress.task(f"importing {', '.join(modules)}"):
            product = self._isolated(root, command, {_CHECK_PROGRAM.name: _CHECK_PROGRAM.read_bytes()})
        if product.failure:
            raise Broken(f"Python does not run: {product.failure}")
        _keep_files(product.archive, entry)
        if failures := msgspec.json.decode((entry / "failures.json").read_bytes(), type=list[ImportFailure]):
            raise DoesNotImport(failures)
        if (bytecode := entry / "bytecode").exists():
            open_to_all(bytecode)
            link_layers([Layer(bytecode)], root)


def prefix_entry(environment: Environment, lock: Lock) -> str:
    return f"prefix-{digest_of(lock.digest, lock.named, environment.imports, environment.base_image)[:24]}"


def _keep_files(archive: bytes, entry: Path) -> None:
    """The archive was made by packages' code, so only the kinds of file that we expect are taken."""
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        for member in tar:
            path = PurePosixPath(member.name)
            expected = str(path) == "failures.json" or (
                path.parts[:1] == ("bytecode",) and path.suffix == ".pyc"
            )
            if (
                expected
                and member.isfile()
                and ".." not in path.parts
                and (content := tar.extractfile(member))
            ):
                (entry / path).parent.mkdir(parents=True, exist_ok=True)
                (entry / path).write_bytes(content.read())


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
