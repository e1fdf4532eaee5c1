"""From a lock to a prefix whose packages are known to import."""

import stat
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from harness.environments import cargo, conda, python_packages
from harness.environments.bytecode import compile_imports, shared_sources
from harness.environments.cache.manifests import Manifest
from harness.environments.fetcher import Fetcher, RunIsolated
from harness.environments.import_check import check_imports, named_modules
from harness.environments.layers import Layer, link_recorded
from harness.environments.locks import Lock, PythonPackage
from harness.environments.tools import host_entry, tool_lock
from harness.errors import Broken
from harness.files import digest_of
from harness.redaction import withheld, without_credentials
from harness.spec.model import Environment

# Holds a link to each of the lock's `libraries`, so that the loader can be shown these and no others.
ADDED_LIBRARIES = "lib/added"
_FETCHED_AT_ONCE = 6


def prefix_entry(environment: Environment, lock: Lock) -> str:
    """The prefix's name in the cache. It goes into published tags, so no secret is hashed into it."""
    # These count only where they are set, so that every other prefix and image keeps its name.
    optional = filter(None, (withheld(environment.variables), not environment.checks_imports))
    inputs = digest_of(lock.digest, lock.named, environment.imports, environment.base_image, *optional)
    return f"prefix-{inputs[:24]}"


def download_sizes(lock: Lock) -> dict[str, int]:
    """The bytes to download for each cache entry that a prefix is made of."""
    sizes = {python_packages.entry_name(package, lock): package.size for package in lock.pypi}
    if lock.conda:
        sizes[conda.entry_name(lock.conda)] = sum(package.size for package in lock.conda)
    if lock.crates:
        sizes[host_entry("cargo")] = sum(package.size for package in tool_lock("cargo").conda)
    return sizes


class Prefix:
    """One environment's files, as hard links to its parts. All stay in the cache until `holds` closes."""

    def __init__(
        self, fetcher: Fetcher, environment: Environment, lock: Lock, isolated: RunIsolated, holds: ExitStack
    ) -> None:
        self._fetcher, self._environment, self._lock = fetcher, environment, lock
        self._isolated, self._holds = isolated, holds
        self._parts: list[Future[list[Layer]]] | None = None
        self._linked_entries: set[str] = set()
        self.entry = prefix_entry(environment, lock)

    def fetch(self) -> None:
        """Starts getting every part in the background, unless the prefix is already whole."""
        self._fetcher.store.hold(self.entry, self._holds)
        if self._parts is None and not self._fetcher.store.is_whole(self.entry):
            self._parts = self._start_parts()

    def layers(self) -> Iterator[Layer]:
        """The layers of an image, each as soon as it is there. The last is the import check's bytecode."""
        self.fetch()
        parts = self._parts
        with ThreadPoolExecutor(1) as pool:
            checked = pool.submit(self.folder)
            for part in parts or ():
                yield from part.result()
            yield Layer(checked.result().with_name("bytecode") if parts else checked.result())

    def folder(self) -> Path:
        """The installed prefix. Raises DoesNotImport if one of the packages that were asked for does not."""
        store = self._fetcher.store
        try:
            return store.get(self.entry, self._assemble, self._holds) / "root"
        except (Broken, FileNotFoundError):
            # The fault is the packages' only if our copies of their files are sound.
            if not store.find_damage({*download_sizes(self._lock), *self._linked_entries}):
                raise
            self._parts = None
            return store.get(self.entry, self._assemble, self._holds) / "root"
        finally:
            wait(self._parts or ())  # they add to `holds`, which the caller is about to close

    def size(self) -> int:
        """The bytes of the installed files."""
        records = self._fetcher.store.records_below(self.folder()).values()
        return sum(record.size for record in records if stat.S_ISREG(record.mode))

    def _start_parts(self) -> list[Future[list[Layer]]]:
        fetcher, lock, holds = self._fetcher, self._lock, self._holds
        pool = ThreadPoolExecutor(_FETCHED_AT_ONCE)
        parts = []
        if lock.conda:
            parts.append(pool.submit(lambda: [Layer(conda.installed(fetcher, lock.conda, holds) / "root")]))
        # The largest start first and are needed last.
        largest_first = sorted(lock.pypi, key=lambda package: -package.size)
        parts += reversed([pool.submit(self._wheel_layers, package) for package in largest_first])
        if lock.crates:
            parts.append(pool.submit(lambda: [Layer(cargo.vendored(fetcher, lock, holds), "cargo")]))
        if lock.libraries:
            parts.append(pool.submit(self._library_layers))
        pool.shutdown(wait=False)
        return parts

    def _wheel_layers(self, package: PythonPackage) -> list[Layer]:
        # A lock leaves out the password and the query of an address; the environment has them.
        addresses = {without_credentials(wheel.url): wheel.url for wheel in self._environment.wheels}
        address = addresses.get(package.url or "")
        folder = python_packages.unpacked(
            self._fetcher, package, self._lock, self._isolated, self._holds, address
        )
        return python_packages.layers_of(folder, self._lock)

    def _library_layers(self) -> list[Layer]:
        def make(folder: Path) -> None:
            for soname in self._lock.libraries:
                (folder / soname).symlink_to(f"../{soname}")

        name = f"libraries-{digest_of(self._lock.libraries)[:24]}"
        return [Layer(self._fetcher.store.get(name, make, self._holds), ADDED_LIBRARIES)]

    def _assemble(self, entry: Path) -> Manifest:
        """Links the parts into `entry`/root, and imports the packages. Gives the linked files' records."""
        self._parts = self._parts or self._start_parts()
        root, store = entry / "root", self._fetcher.store
        layers = [layer for part in self._parts for layer in part.result()]
        self._linked_entries = {layer.source.relative_to(store.entries).parts[0] for layer in layers}
        linked = link_recorded({layer: store.records_below(layer.source) for layer in layers}, root)
        for folder in (entry, root):
            folder.chmod(0o755)
        compiled = self._check_imports(root, linked, entry / "bytecode")
        linked |= link_recorded({Layer(entry / "bytecode"): compiled}, root)
        folders = {"root": linked, "bytecode": compiled}
        return {f"{name}/{path}": record for name, files in folders.items() for path, record in files.items()}

    def _check_imports(self, root: Path, files: Manifest, target: Path) -> Manifest:
        """Imports the packages that were asked for, and fills `target` with their bytecode."""
        environment, lock = self._environment, self._lock
        if lock.python is None or not environment.checks_imports:
            return {}
        if not (modules := list(dict.fromkeys([*environment.imports, *named_modules(root, lock)]))):
            return {}
        sources = shared_sources(files, lock.python, environment.variables | lock.variables)
        check = partial(check_imports, root, modules, lock.variables, self._isolated)
        with self._fetcher.progress.task(f"importing {', '.join(modules)}"):
            return compile_imports(self._fetcher.store.shared, sources, root, target, check)
