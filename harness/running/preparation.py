"""One environment made ready for attempts: locked, fetched, imported, and perhaps built as an image."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from msgspec.structs import replace

from harness.engines.engine import Root, hold_name
from harness.engines.session import pack_files
from harness.environments import base, prefixes
from harness.environments.cache.records import DAY, remembered
from harness.environments.fetcher import Fetcher
from harness.environments.locking import lock_environment, with_local_hashes
from harness.environments.locks import Lock, read_lock, write_lock
from harness.environments.settings import conda_forge_mirror, index_url
from harness.errors import BadInput, Broken, Obstacle, Unavailable
from harness.files import digest_of
from harness.redaction import scrubbed, withheld
from harness.running.cores import Cores
from harness.running.disk import Disk
from harness.running.image_building import BASE_SIZE, ImageBuilder, base_hash
from harness.running.isolated import run_in_prefix, run_in_root
from harness.running.sessions import Sessions
from harness.spec.model import Case, Environment

if TYPE_CHECKING:
    from harness.engines.images import Images

T = TypeVar("T")

# Before an environment is locked its size is unknown; few are larger than this.
_UNLOCKED_SIZE = 2_000_000_000


class StaleLock(BadInput):
    """matrix.yaml asks for something else than what was locked."""


def stored_lock(environment: Environment, locks: Path | None, root: Path) -> Lock | None:
    """The environment's lock from the folder `locks`, if it is there. Local wheels are under `root`."""
    if locks is None or environment.floating or not (path := locks / f"{environment.name}.json").is_file():
        return None
    lock = read_lock(path)
    if lock.request != with_local_hashes(environment, root).request_digest:
        raise StaleLock(
            f"The lock of {environment.name} no longer matches matrix.yaml.",
            f"Run `crashmatrix lock --env {environment.name}`, or undo the change.",
        )
    return lock


def current_lock(environment: Environment, locks: Path, root: Path) -> Lock | None:
    """Like `stored_lock`, but a stale or damaged lock counts as none."""
    try:
        return stored_lock(environment, locks, root)
    except BadInput:
        return None


class Resources(NamedTuple):
    """What all the environments of a run share."""

    fetcher: Fetcher
    sessions: Sessions
    cores: Cores
    disk: Disk
    images: "Images | None"  # None in the sandbox
    image_builder: ImageBuilder | None  # None where prefixes are mounted on the base
    variables: dict[str, str]  # of --set-env


class PreparedEnvironment:
    """Prepares the environment once, on first use. Later callers get the same result or the same error."""

    def __init__(
        self, environment: Environment, resources: Resources, locks: Path | None, known_lock: Lock | None
    ) -> None:
        """A lock that has to be made is written into the folder `locks`, or without one into the cache."""
        self._fetcher, self._sessions, self._cores, self._disk, self._images, self._builder, given = resources
        declared = with_local_hashes(environment, self._fetcher.root)
        # So --set-env holds for the import check and for builds too, and is part of their names in the cache.
        self.environment = replace(declared, variables=declared.variables | given)
        self._declared = declared
        self.known_lock = known_lock
        self.repairs = 0  # how often its files were found damaged
        self._locks = locks
        self.isolated = partial(run_in_prefix, self._sessions, self.environment)
        self._holds = ExitStack()
        self._guard = threading.RLock()
        self._failure: Broken | Unavailable | None = None
        self._root: Root | None = None
        self._is_checked = False
        self._case_guards: dict[str, threading.Lock] = {}
        self._files: dict[str, bytes | Broken] = {}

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
                self._root = self._once(partial(self._make_root, self.lock()))
            return self._root

    def files_for(self, case: Case) -> bytes:
        """The case's files and what its build made here, packed for a supervisor."""
        key = digest_of(case.files, case.executables, case.build)
        with self._case_guards.setdefault(key, threading.Lock()):
            if (files := self._files.get(key)) is None:
                try:
                    files = pack_files(case.files, case.executables, self._build(case, key))
                except Broken as error:
                    files = error
                self._files[key] = files
        if isinstance(files, Broken):
            raise files
        return files

    def release(self) -> None:
        """Ends its containers, and lets its files be evicted. It can be used again afterwards."""
        with self._guard:
            if self._root:
                self._sessions.release(self._root)
            self._root = None
            self._files.clear()
            self._holds.close()

    def check_files(self) -> None:
        """Reads its cached files in full, the first time that it is asked, and repairs what is damaged."""
        with self._guard:
            if self._is_checked or (self._root and self._root.image):  # checked before the image was built
                return
            if self._find_damage(self.lock()):
                self._failure = None
                self.release()

    def image_tag(self, lock: Lock) -> str | None:
        """An image that was built without --set-env has the same packages, and is not built again for it."""
        if self._builder is None:
            return None
        plain, own = (self._builder.tag(one, lock) for one in (self._declared, self.environment))
        return plain if plain == own or self._builder.has(plain) else own

    def cost(self, lock: Lock) -> tuple[dict[str, int], int]:
        """What is still to be downloaded, by cache entry, and the bytes that will be stored."""
        store, builder = self._fetcher.store, self._builder
        if builder and (tag := self.image_tag(lock)) and builder.has(tag):
            return {}, 0
        image_size = lock.installed_size + BASE_SIZE if builder else 0
        if store.has(prefixes.prefix_entry(self.environment, lock)):
            return {}, image_size
        sizes = prefixes.download_sizes(lock) | base.download_sizes(lock.glibc)
        absent = {name: size for name, size in sizes.items() if not store.has(name)}
        return absent, image_size or lock.installed_size

    def _once(self, make: Callable[[], T]) -> T:
        if self._failure is None:
            try:
                self._fetch_base_image()
                return make()
            except (Broken, Unavailable) as error:
                error.message = scrubbed(error.message, self.environment.variables)
                self._failure = error
                self._holds.close()
        raise self._failure

    def _fetch_base_image(self) -> None:
        if base_image := self.environment.base_image:
            if self._images is None:
                raise Unavailable(f"Its base image, {base_image}, needs Docker.", "Use --engine docker.")
            self._images.base_identity(base_image)

    def _make_lock(self) -> Lock:
        environment = self.environment
        if self._locks is None and not environment.floating:
            request = (environment.request_digest, environment.imports, environment.base_image)
            settings = (environment.own_modules, withheld(environment.variables))
            question = ("lock", conda_forge_mirror(), index_url(), *request, *filter(None, settings))
            is_settled = environment.date and environment.date < datetime.now(UTC) - timedelta(days=1)
            lifetime = float("inf") if is_settled else DAY
            return remembered(self._fetcher.store, question, Lock, lifetime, self._resolve)
        lock = self._resolve()
        if self._locks and not environment.floating:
            write_lock(lock, self._locks / f"{environment.name}.json")
        for note in lock.notes:
            self._fetcher.progress.say(f"{environment.name}: {note}")
        return lock

    def _resolve(self) -> Lock:
        name = self.environment.name
        with (
            self._disk.reservation(name, _UNLOCKED_SIZE if self._locks else 0, is_guess=True),
            self._cores.turn(counted=False),
            ExitStack() as holds,
            self._fetcher.progress.task(f"locking {name}"),
        ):
            return lock_environment(self._fetcher, self.environment, self.isolated, holds)

    def _make_root(self, lock: Lock) -> Root:
        environment, tag = self.environment, self.image_tag(lock)
        # Entered first, so that it ends last: whoever waits for room can then evict what was held here.
        reserved = self._holds.enter_context(ExitStack())
        self._fetcher.store.hold(
            hold_name(tag) if tag else prefixes.prefix_entry(environment, lock), self._holds
        )
        # Making room may evict the very parts that are cached now, so none of them is counted on.
        _, stored = self.cost(lock)
        passing = sum(prefixes.download_sizes(lock).values()) + (lock.installed_size if tag else 0)
        written = reserved.enter_context(
            self._disk.reservation(environment.name, stored and stored + passing)
        )
        folder = None
        with self._cores.turn(counted=False), ExitStack() as parts:
            if self._builder and tag:
                if stored:  # an image would keep the damage long after the cache was repaired
                    self._find_damage(lock)
                self._builder.provide(tag, environment, lock, self.isolated)
            else:
                folder = prefixes.Prefix(self._fetcher, environment, lock, self.isolated, parts).folder()
        written()
        return Root(lock.glibc, environment.base_image, prefix=folder, image=tag)

    def _find_damage(self, lock: Lock) -> bool:
        """The store makes a damaged entry anew when it is next asked for."""
        self._is_checked = True
        fetcher, prefix = self._fetcher, prefixes.prefix_entry(self.environment, lock)
        own = [prefix] if fetcher.store.has(prefix) else [*prefixes.download_sizes(lock)]
        if not fetcher.store.find_damage([*own, base.base_entry(lock.glibc), base.supervisor_entry()]):
            return False
        self.repairs += 1
        self._sessions.release()
        with ExitStack() as holds:  # the engine asked for these two once, and does not ask again
            base.supervisor_home(fetcher, holds)
            base.base_root(fetcher, lock.glibc, holds)
        return True

    def _build(self, case: Case, key: str) -> bytes:
        if not case.build:
            return b""
        environment, root = self.environment, self.root()
        variables = self.lock().variables | environment.variables

        def make(folder: Path) -> None:
            with (
                self._cores.turn(),
                self._fetcher.progress.task(f"building {case.name} in {environment.name}"),
            ):
                files = pack_files(case.files, case.executables)
                product = run_in_root(self._sessions, root, files, case.build, variables)
            if product.failure:
                raise Broken(f"The case does not build: {product.failure}", obstacle=Obstacle.BUILD_FAILS)
            (folder / "build.tar").write_bytes(product.archive)

        inputs = digest_of(
            key, self.lock().digest, environment.variables, base_hash(environment, self._images)
        )
        with ExitStack() as holds:
            return (self._fetcher.store.get(f"build-{inputs[:24]}", make, holds) / "build.tar").read_bytes()
