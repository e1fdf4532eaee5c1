"""One environment made ready for attempts: locked, fetched, imported, and perhaps built as an image."""

import re
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from harness.engines.engine import Root, hold_name
from harness.engines.session import pack_files
from harness.environments import base, prefixes
from harness.environments.cache.records import DAY, remembered
from harness.environments.faults import publishable
from harness.environments.fetcher import Product
from harness.environments.layers import Layer
from harness.environments.locking import lock_environment, with_local_hashes
from harness.environments.locks import Lock, read_lock, write_lock
from harness.environments.prefixes import Prefix
from harness.environments.python_packages import entry_name
from harness.environments.settings import conda_forge_mirror, index_url
from harness.errors import BadInput, Broken, Obstacle, Unavailable
from harness.files import digest_of
from harness.spec.model import GIB, PREFIX, Case, Environment, Limits
from harness.verdicts.exceptions import raised
from harness.verdicts.outcomes import outcome_of

if TYPE_CHECKING:
    from harness.running.runner import Runner

T = TypeVar("T")

_BUILD_LIMITS = Limits(memory=8 * GIB, scratch=4 * GIB, processes=4096)
_BUILD_TIMEOUT = 1800
BASE_SIZE = 130_000_000
# Before an environment is locked its size is unknown; few are larger than this.
_UNLOCKED_SIZE = 2_000_000_000
# A wheel of this size that went into an image is not kept a second time. Toolchains are, being shared.
_WORTH_DROPPING = 100_000_000


class StaleLock(BadInput):
    """matrix.yaml asks for something else than what was locked."""


def stored_lock(environment: Environment, locks: Path | None, root: Path) -> Lock | None:
    if locks is None or environment.floating or not (path := locks / f"{environment.name}.json").is_file():
        return None
    lock = read_lock(path)
    if lock.request != with_local_hashes(environment, root).request_digest:
        raise StaleLock(
            f"The lock of {environment.name} no longer matches matrix.yaml.",
            f"Run `crashmatrix lock --env {environment.name}`, or undo the change.",
        )
    return lock


def has_current_lock(environment: Environment, locks: Path, root: Path) -> bool:
    try:
        return stored_lock(environment, locks, root) is not None
    except BadInput:
        return False


class PreparedEnvironment:
    """Everything is done on first use and once, whichever threads ask. So is a failure."""

    def __init__(self, runner: "Runner", environment: Environment, anew: bool = False) -> None:
        self._runner = runner
        self._fetcher = runner.fetcher
        self.environment = with_local_hashes(environment, runner.fetcher.root)
        self._holds = ExitStack()
        self._guard = threading.RLock()
        self._failure: Broken | Unavailable | None = None
        self._root: Root | None = None
        self._case_guards: dict[str, threading.Lock] = {}
        self._files: dict[str, bytes | Broken] = {}
        self.known_lock = None if anew else stored_lock(environment, runner.locks, runner.fetcher.root)

    def lock(self) -> Lock:
        with self._guard:
            if self.known_lock is None:
                self.known_lock = self._once(self._make_lock)
            return self.known_lock

    @cached_property
    def packages(self) -> dict[str, str]:
        return self.lock().packages

    def root(self) -> Root:
        with self._guard:
            if self._root is None:
                lock = self.lock()
                self._root = self._once(lambda: self._make_root(lock))
            return self._root

    def files_for(self, case: Case) -> bytes:
        """The case's files and what its build made here, packed for a supervisor."""
        key = digest_of(case.files, case.executables, case.build)
        with self._case_guards.setdefault(key, threading.Lock()):
            if key not in self._files:
                try:
                    self._files[key] = pack_files(case.files, case.executables, self._build(case, key))
                except Broken as error:
                    self._files[key] = error
        if isinstance(files := self._files[key], Broken):
            raise files
        return files

    def release(self) -> None:
        """Ends its containers, and lets its files be evicted. It can be used again afterwards."""
        with self._guard:
            if self._root:
                self._runner.sessions.release(self._root)
            self._root = None
            self._files.clear()
            self._holds.close()

    def image_tag(self, lock: Lock) -> str | None:
        if self._runner.images is None or not self._runner.builds_images:
            return None
        environment = self.environment
        below = (
            self._runner.images.identity(environment.base_image)
            if environment.base_image
            else base.base_entry(lock.glibc)
        )
        version = digest_of(prefixes.prefix_entry(environment, lock), below, base.supervisor_entry())[:16]
        repository = re.sub(r"[^a-z0-9.]+|[.]{2,}", "-", environment.name.lower()).strip(".-")
        return f"crashmatrix/{repository}:{version}"

    def cost(self, lock: Lock) -> tuple[dict[str, int], int]:
        """What is still to be downloaded, by cache entry, and the bytes that will be stored."""
        store, tag = self._fetcher.store, self.image_tag(lock)
        if tag and self._runner.images and self._runner.images.identity(tag):
            return {}, 0
        stored = lock.installed_size + BASE_SIZE if tag else 0
        if store.has(prefixes.prefix_entry(self.environment, lock)):
            return {}, stored
        sizes = prefixes.download_sizes(lock) | base.download_sizes(lock.glibc)
        return {
            name: size for name, size in sizes.items() if not store.has(name)
        }, stored or lock.installed_size

    def _once(self, make: Callable[[], T]) -> T:
        if self._failure is None:
            try:
                self._check_base()
                return make()
            except (Broken, Unavailable) as error:
                self._failure = error
                self._holds.close()
        raise self._failure

    def _check_base(self) -> None:
        if base_image := self.environment.base_image:
            if self._runner.images is None:
                raise Unavailable(f"Its base image, {base_image}, needs Docker.", "Use --engine docker.")
            self._runner.images.base_identity(base_image)

    def _make_lock(self) -> Lock:
        environment = self.environment

        def make() -> Lock:
            size = _UNLOCKED_SIZE if self._runner.locks else 0
            with (
                self._runner.disk.tenancy(environment.name, size, is_guess=True),
                self._runner.cores.turn(counted=False),
                ExitStack() as holds,
                self._fetcher.progress.task(f"locking {environment.name}"),
            ):
                return lock_environment(self._fetcher, environment, self._isolated, holds)

        if self._runner.locks is None and not environment.floating:
            question = (
                "lock",
                conda_forge_mirror(),
                index_url(),
                environment.request_digest,
                environment.imports,
                environment.base_image,
            )
            is_settled = environment.date and environment.date < datetime.now(UTC) - timedelta(days=1)
            return remembered(self._fetcher.store, question, Lock, float("inf") if is_settled else DAY, make)
        lock = make()
        if self._runner.locks and not environment.floating:
            write_lock(lock, self._runner.locks / f"{environment.name}.json")
        for note in lock.notes:
            self._fetcher.progress.say(f"{environment.name}: {note}")
        return lock

    def _make_root(self, lock: Lock) -> Root:
        environment, runner, tag = self.environment, self._runner, self.image_tag(lock)
        entry = prefixes.prefix_entry(environment, lock)
        # Held first, so that what is found to be there stays there.
        tenancy = self._holds.enter_context(ExitStack())
        self._fetcher.store.hold(hold_name(tag) if tag else entry, self._holds)
        # Making room may evict the very parts that are cached now, so none of them is counted on.
        _, stored = self.cost(lock)
        peak = (
            stored and stored + sum(prefixes.download_sizes(lock).values()) + bool(tag) * lock.installed_size
        )
        written = tenancy.enter_context(runner.disk.tenancy(environment.name, peak))
        root = Root(lock.glibc, environment.base_image, image=tag)
        with runner.cores.turn(counted=False):
            if tag:
                self._make_image(lock, tag)
            else:
                with ExitStack() as parts:
                    root = root._replace(
                        prefix=Prefix(self._fetcher, environment, lock, self._isolated, parts).folder()
                    )
        written()
        return root

    def _make_image(self, lock: Lock, tag: str) -> None:
        images, registry, store = self._runner.images, self._runner.registry, self._fetcher.store
        assert images is not None
        with store.making(hold_name(tag)):
            pulled = not images.identity(tag) and registry is not None and images.pull(registry, tag)
            if not images.identity(tag):
                with ExitStack() as parts:
                    prefix = Prefix(self._fetcher, self.environment, lock, self._isolated, parts)
                    prefix.fetch()
                    layers = [Layer(base.supervisor_home(self._fetcher, parts)).under(base.SUPERVISOR_HOME)]
                    if not self.environment.base_image:
                        layers.insert(0, Layer(base.base_root(self._fetcher, lock.glibc, parts)))
                    everything = chain(layers, (layer.under(PREFIX) for layer in prefix.layers()))
                    images.build(
                        tag, everything, self.environment.base_image, lock.installed_size + BASE_SIZE
                    )
                large = [entry_name(wheel, lock) for wheel in lock.pypi if wheel.size > _WORTH_DROPPING]
                for name in [prefix.entry, *large] if large else []:
                    store.remove(name)
        if registry and self._runner.pushes and not pulled:
            try:
                images.push(registry, tag)
            except Unavailable as error:
                self._runner.push_failures.append(str(error))

    def _isolated(self, prefix: Path, command: Sequence[str], files: Mapping[str, bytes]) -> Product:
        root = Root(self.environment.glibc, self.environment.base_image, prefix=prefix)
        try:
            return self._produce(root, pack_files(files), command)
        finally:
            self._runner.sessions.release(root)

    def _produce(self, root: Root, files: bytes, command: Sequence[str]) -> Product:
        variables = self.environment.variables
        # Untraced, since only the first process decides: a compiler's probes may crash on purpose.
        attempt, archive = self._runner.sessions.use(
            root,
            _BUILD_LIMITS,
            lambda session: session.attempt(
                files, command, variables, _BUILD_TIMEOUT, trace=False, collect=True
            ),
        )
        if attempt.exit_status == 0 and not attempt.spoiled:
            return Product(None, archive)
        said = attempt.spoiled or raised(attempt.stderr) or attempt.stderr[-800:] or outcome_of(attempt)
        return Product(publishable(str(said)), b"")

    def _build(self, case: Case, key: str) -> bytes:
        if not case.build:
            return b""
        root, lock = self.root(), self.lock()

        def make(folder: Path) -> None:
            with (
                self._runner.cores.turn(),
                self._fetcher.progress.task(f"building {case.name} in {self.environment.name}"),
            ):
                product = self._produce(root, pack_files(case.files, case.executables), case.build)
            if product.failure:
                raise Broken(f"The case does not build: {product.failure}", obstacle=Obstacle.BUILD_FAILS)
            (folder / "build.tar").write_bytes(product.archive)

        below = self.environment.base_image or base.base_entry(lock.glibc)
        inputs = digest_of(key, lock.digest, self.environment.variables, below)
        name = f"build-{inputs[:24]}"
        with ExitStack() as holds:
            return (self._fetcher.store.get(name, make, holds) / "build.tar").read_bytes()
