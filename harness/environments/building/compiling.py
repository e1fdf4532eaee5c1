"""Running one build in an engine, with a toolchain that has been chosen."""

import io
import tarfile
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import msgspec

from harness.environments import conda
from harness.environments.building.flavours import COMPILER_FLAGS
from harness.environments.building.needs import telling_lines
from harness.environments.building.projects import build_system
from harness.environments.building.sources import NATIVE_SUFFIXES, Source
from harness.environments.building.toolchains import CCACHE, toolchain_layers
from harness.environments.cache.manifests import Manifest
from harness.environments.cache.store import Store
from harness.environments.faults import failure, publishable
from harness.environments.fetcher import CACHE_FOLDER, SOURCES_FOLDER, Fetcher, RunIsolated
from harness.environments.layers import Layer, link_recorded
from harness.environments.locks import Lock, PythonPackage, Recipe
from harness.errors import Broken, Obstacle
from harness.files import digest_of, write_atomically
from harness.spec.model import BUILD_FOLDER, CASE_FOLDER
from harness.text import listed

_PROGRAM = Path(__file__).parents[1] / "programs" / "build_wheel.py"
_OPENED = "opened.json"
# Each build may use every core. A second one fills the time in which the first configures or links.
_BUILD_SLOTS = threading.Semaphore(2)

ToolLayers = Callable[[PythonPackage, ExitStack], Sequence[Layer]]


class BuildFails(Broken):
    """Its message has the telling lines of the log."""

    def __init__(self, source: Source, log: str, log_file: Path, requires: Sequence[str] = ()) -> None:
        lines = "".join(f"\n    {publishable(line)}" for line in telling_lines(log))
        hint = f"The whole log is {log_file}. --build-with adds a tool or a library to the build."
        if source.absent:
            lines += f"\nThe repository lacks {listed(source.absent)}."
            hint += " `git submodule update --init --recursive` gets submodules."
        super().__init__(f"{source.label} does not build:{lines}", hint, Obstacle.BUILD_FAILS)
        self.log = log
        self.requires = requires  # what the backend asked for besides the declared requirements


def wheel_key(package: PythonPackage, lock: Lock) -> str:
    """Covers all that decides the wheel: the sources, the tools, the interpreter and the recipe."""
    tools = [tool.sha256 for tool in package.built_with]
    return digest_of(package.sha256, tools, conda.entry_name(lock.conda), lock.glibc, package.recipe)[:24]


class BuiltWheel(NamedTuple):
    path: Path
    unread: frozenset[str]  # the source files that the build never opened
    folders_read: frozenset[str]  # those in which it opened one


def cached_wheel(store: Store, package: PythonPackage, lock: Lock, holds: ExitStack) -> BuiltWheel | None:
    """A locked package's wheel, if it has been built and is still in the cache."""
    store.hold(name := _entry(package, lock), holds)
    if not store.is_whole(name):
        return None
    opened = msgspec.json.decode((store.entries / name / _OPENED).read_bytes(), type=dict[str, bool])
    return BuiltWheel(
        next((store.entries / name).glob("*.whl")),
        frozenset(path for path, was_read in opened.items() if not was_read),
        frozenset(str(PurePosixPath(path).parent) for path, was_read in opened.items() if was_read),
    )


def _entry(package: PythonPackage, lock: Lock) -> str:
    return f"built-{wheel_key(package, lock)}"


class Compiler:
    """Builds wheels for one environment's Python. `tool_layers` gives the files of a build requirement."""

    def __init__(self, fetcher: Fetcher, lock: Lock, isolated: RunIsolated, tool_layers: ToolLayers) -> None:
        self._fetcher, self._lock, self._isolated, self._tool_layers = fetcher, lock, isolated, tool_layers

    def is_built(self, package: PythonPackage) -> bool:
        return self._fetcher.store.has(_entry(package, self._lock))

    def wheel(self, package: PythonPackage, read: Callable[[], Source], holds: ExitStack) -> Path:
        """The package's wheel in the cache. Its sources are read only if it is not there yet."""

        def make(folder: Path) -> None:
            source = read()
            products = self._run(package, source)
            if wheel := next((name for name in products if name.endswith(".whl")), None):
                (folder / wheel).write_bytes(products[wheel])
                (folder / _OPENED).write_bytes(products[_OPENED])
                return
            log = products.get("log", b"")
            log_file = self._fetcher.store.records / "build-logs" / f"{package.name}-{source.digest[:12]}.log"
            write_atomically(log_file, log)
            text = log.decode(errors="replace")
            if isinstance(fault := failure(Broken, source.label, text[-4000:]), OSError):
                raise fault
            requires = msgspec.json.decode(products.get("requires.json", b"[]"), type=list[str])
            raise BuildFails(source, text, log_file, requires)

        return next(self._fetcher.store.get(_entry(package, self._lock), make, holds).glob("*.whl"))

    def _run(self, package: PythonPackage, source: Source) -> dict[str, bytes]:
        """The files that the build program left, by name."""
        store = self._fetcher.store
        with ExitStack() as holds:
            prefix = self._toolchain(package, holds)
            # One for each project, so that no package's build can tamper with what another compiled.
            cache = store.workspace(f"compiled-{package.name}", holds) / "private" / "cache"
            cache.parent.mkdir(mode=0o700, exist_ok=True)
            cache.mkdir(exist_ok=True)
            cache.chmod(0o777)  # for the container's user. The folder above keeps this machine's others out
            holds.enter_context(_BUILD_SLOTS)
            holds.enter_context(self._fetcher.progress.task(f"building {source.label}"))
            sources = holds.enter_context(store.scratch())
            source.write_tar(sources / "source.tar")
            for path in (sources, sources / "source.tar"):
                path.chmod(0o755)
            files = {
                _PROGRAM.name: _PROGRAM.read_bytes(),
                "request.json": self._request(source, package, prefix),
            }
            command = ["python", f"{CASE_FOLDER}/{_PROGRAM.name}"]
            product = self._isolated(prefix, command, files, sources=sources, cache=cache)
        if product.failure:
            return {"log": product.failure.encode()}
        with tarfile.open(fileobj=io.BytesIO(product.archive)) as archive:
            contents = ((one.name, archive.extractfile(one)) for one in archive if one.isfile())
            return {name: content.read() for name, content in contents if content and "/" not in name}

    def _toolchain(self, package: PythonPackage, holds: ExitStack) -> Path:
        """A prefix with the environment's Python, the build requirements and the recipe's packages."""
        recipe = package.recipe or Recipe()

        def make(folder: Path) -> Manifest:
            with ExitStack() as parts:
                tools = [layer for tool in package.built_with for layer in self._tool_layers(tool, parts)]
                layers = [*tools, *toolchain_layers(self._fetcher, recipe, self._lock, parts)]
                recorded = {layer: self._fetcher.store.records_below(layer.source) for layer in layers}
                linked = link_recorded(recorded, folder / "root")
            return {f"root/{place}": record for place, record in linked.items()}

        parts = (self._lock.conda, package.built_with, recipe.conda, recipe.libraries, recipe.crates)
        return self._fetcher.store.get(f"toolchain-{digest_of(parts)[:24]}", make, holds) / "root"

    def _request(self, source: Source, package: PythonPackage, prefix: Path) -> bytes:
        system, recipe = build_system(source), package.recipe or Recipe()
        with ExitStack() as holds:
            environment = conda.installed(self._fetcher, self._lock.conda, holds)
            present = [library.name for library in (environment / "root" / "lib").iterdir()]
        request = {
            "archive": f"{SOURCES_FOLDER}/source.tar",
            "cache": CACHE_FOLDER,
            "output": BUILD_FOLDER,
            "ccache": CCACHE if recipe.conda else "",
            "folder": source.folder,
            "backend": system.build_backend,
            "backend_path": system.backend_path,
            "settings": recipe.settings,
            "variables": recipe.variables,
            "flags": (*recipe.flags, *COMPILER_FLAGS[recipe.flavour]),
            "keeps_symbols": recipe.flavour != "plain",
            # For showing a frame's line. A search through commits has the repository for that.
            "packed_sources": NATIVE_SUFFIXES if recipe.flavour != "plain" and not package.commit else (),
            "has_rust": any(compiler.name == "rust" for compiler in (*recipe.conda, *self._lock.conda)),
            "tag": recipe.tag,
            # ccache sees only our wrapper's compiler, and cargo none of its flags.
            "compilers": digest_of(recipe.conda, recipe.flags, recipe.flavour)[:16],
            "toolchain": prefix.parent.name,
            "present": present,  # the libraries that need not travel in the wheel
        }
        return msgspec.json.encode(request)
