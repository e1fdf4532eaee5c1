"""Keeping the cache and our images within a limit, by evicting what was used longest ago."""

import os
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from harness.engines.engine import hold_name
from harness.environments import base
from harness.environments.cache.sizes import entry_sizes
from harness.environments.cache.store import Store, disk_share
from harness.environments.faults import full_disk
from harness.errors import BadInput, Unavailable
from harness.files import write_atomically
from harness.progress import size_text
from harness.running.threads import side_by_side
from harness.spec.values import parse_size

if TYPE_CHECKING:
    from harness.engines.images import Images

LIMIT_VARIABLE = "CRASHMATRIX_MAX_DISK"
_DEFAULT_LIMIT = "25GB"  # the default matrix stores 16 GB, and must still be there for its next run
_MOST_KEPT_FREE = 5_000_000_000  # or a twentieth of a smaller disk
_MAKING_TOOLS = 750_000_000  # their packages are unpacked whole, and a fifth is kept
_BASE_IMAGE = 60_000_000
_TOO_SMALL_TO_REFUSE = 1_000_000
_REMOVED_AT_ONCE = 8
_MAKE_ROOM = "Raise --max-disk, or free some space."


class Stored(NamedTuple):
    """A cache entry or an image. Either can be made again."""

    name: str
    size: int
    last_used: float
    remove: Callable[[], bool]  # gives False if a run holds it


def usual_limit() -> int:
    """The limit where --max-disk gives none."""
    try:
        return parse_size(os.environ.get(LIMIT_VARIABLE) or _DEFAULT_LIMIT)
    except BadInput as error:
        raise BadInput(f"{LIMIT_VARIABLE}: {error.message}", error.hint) from error


def stored_entries(store: Store) -> list[Stored]:
    sizes = entry_sizes(store).items()
    return [Stored(name, size, store.last_used(name), partial(store.remove, name)) for name, size in sizes]


def stored_images(store: Store, images: "Images | None") -> list[Stored]:
    if images is None:
        return []
    own = images.own()
    return [
        Stored(tag, size, store.last_used(hold_name(tag)), partial(images.remove, tag)) for tag, size in own
    ]


def inventory(store: Store, images: "Images | None") -> list[Stored]:
    return [*stored_entries(store), *stored_images(store, images)]


def total_size(store: Store, stored: list[Stored]) -> int:
    """With the registries' answers. An empty entry counts as a byte, so that a limit of 0 removes it."""
    return disk_share(store.records) + sum(item.size or 1 for item in stored)


def evict(listing: Callable[[], list[Stored]], excess: Callable[[list[Stored]], int]) -> int:
    """Removes the least recently used until there is no excess or all else is held. Gives the excess."""
    held: set[str] = set()
    # Entries share files, so what was really freed is counted again after each batch.
    while (lacking := excess(stored := listing())) > 0:
        batch, size = [], 0
        for item in sorted(stored, key=lambda item: item.last_used):
            if size < lacking and item.name not in held:
                batch.append(item)
                size += item.size or 1
        if not batch:
            break
        side_by_side(lambda item: item.remove(), batch, _REMOVED_AT_ONCE)
        held.update(item.name for item in batch)  # those that are still there next time
    return lacking


class Disk:
    """Keeps a run within --max-disk at every moment, or else near the usual limit, and leaves disks room.

    The usual limit only evicts. --max-disk also makes environments wait, and refuses one that cannot fit.
    """

    def __init__(self, store: Store, images: "Images | None", max_disk: int | None) -> None:
        self._store, self._images, self._max_disk = store, images, max_disk
        self._inventory = partial(inventory, store, images)
        self._limit = usual_limit() if max_disk is None else max_disk
        self._kept_free = min(_MOST_KEPT_FREE, shutil.disk_usage(store.root).total // 20)
        self._changed = threading.Condition()
        self._promised = 0
        self._reservations = 0
        self._has_counted = False
        self._room = 0  # that is known to be left under --max-disk; counting it takes long
        store.admit = self._admit

    @contextmanager
    def reservation(self, name: str, needed: int, is_guess: bool = False) -> Iterator[Callable[[], None]]:
        """Waits until `needed` more bytes fit. It gives a function to call once they have been written."""
        with ExitStack() as tools:
            if needed:
                needed += self._room_for_tools(tools)
            with self._changed:
                while (lacking := self._make_room(needed)) and needed and self._reservations:
                    self._changed.wait()
                # Free space is only compared with an estimate; if the disk does fill, that is reported.
                if lacking and needed and self._max_disk is not None and not is_guess:
                    message = f"{name} takes {size_text(needed)}, {size_text(lacking)} more than fits."
                    raise Unavailable(message, _MAKE_ROOM)
                self._promised += needed
                self._reservations += 1

            def written() -> None:
                nonlocal needed
                with self._changed:
                    if needed:
                        self._keep_usual_limit(needed if self._images and not is_guess else 0)
                    self._promised -= needed
                    needed = self._room = 0
                    self._changed.notify_all()

            try:
                yield written
            finally:
                tools.close()
                with self._changed:
                    self._reservations -= 1
                    written()

    def _room_for_tools(self, holds: ExitStack) -> int:
        """Any environment may need the base and the supervisor, so they are not evicted for one."""
        names = (base.base_entry(base.DEFAULT_GLIBC), base.supervisor_entry())
        for name in names:
            self._store.hold(name, holds)
        making = 0 if all(map(self._store.has, names)) else _MAKING_TOOLS
        return making + (_BASE_IMAGE if self._images else 0)

    def _make_room(self, needed: int) -> int:
        """Gives the bytes that are still lacking."""
        wanted = needed + self._promised
        lacking = self._keep_disks_free(wanted) if needed else 0
        if self._max_disk is not None and (needed or not self._has_counted):
            self._has_counted = True
            lacking = max(lacking, evict(self._inventory, lambda stored: self._excess(stored) + wanted))
        return max(lacking, 0)

    def _admit(self, folder: Path) -> None:
        """An environment that is not locked yet has no known size, so each entry is checked as it arrives."""
        size = 0 if self._max_disk is None else disk_share(folder)
        with self._changed:
            # With nothing left to evict it may use most of the margin, but never all.
            if self._keep_cache_disk_free(0) > 0.9 * self._kept_free:
                raise full_disk()
            self._keep_usual_limit()
            self._room -= size
            if self._room < 0 and size > _TOO_SMALL_TO_REFUSE:
                self._room = -evict(self._inventory, self._excess)
                if self._room < 0:
                    raise Unavailable("Its files take more room than --max-disk leaves.", _MAKE_ROOM)

    def _excess(self, stored: list[Stored]) -> int:
        return total_size(self._store, stored) - self._limit

    def _keep_usual_limit(self, image_size: int = 0) -> None:
        """Counting takes a second, so it waits until an estimate that the runs keep says that it is due.

        The estimate grows by all that is written to the cache's disk meanwhile, so it errs on the high side.
        """
        record, estimate = self._store.records / "size-estimate", self._limit + 1
        with suppress(OSError, ValueError):
            size, used = map(int, record.read_text().split())
            estimate = size + max(shutil.disk_usage(self._store.root).used - used, image_size)
        if estimate > self._limit and self._max_disk is None:
            slack = self._limit // 10  # so that it is not due again at the next entry
            estimate = (
                self._limit - slack + evict(self._inventory, lambda stored: self._excess(stored) + slack)
            )
        with suppress(OSError):  # a full disk is reported by whatever needed it
            write_atomically(record, b"%d %d" % (estimate, shutil.disk_usage(self._store.root).used))

    def _keep_disks_free(self, wanted: int) -> int:
        """The daemon may keep its images on another disk, where evicting the cache would not help."""
        images, lacking = self._images, self._keep_cache_disk_free(wanted)

        def for_images(stored: list[Stored]) -> int:
            free = images.free_space() if images else None
            return 0 if free is None else self._kept_free + wanted - free

        if for_images([]) > 0:
            lacking = max(lacking, evict(partial(stored_images, self._store, images), for_images))
        return lacking

    def _keep_cache_disk_free(self, wanted: int) -> int:
        def lacking(stored: list[Stored]) -> int:
            return self._kept_free + wanted - shutil.disk_usage(self._store.root).free

        return evict(self._inventory, lacking) if lacking([]) > 0 else 0
