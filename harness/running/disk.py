"""Keeping the cache and our images within a budget, by evicting what was used longest ago."""

import shutil
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from harness.engines.engine import hold_name
from harness.environments import base
from harness.environments.cache.sizes import entry_sizes
from harness.environments.cache.store import Store, disk_share
from harness.errors import Unavailable
from harness.progress import size_text

if TYPE_CHECKING:
    from harness.engines.images import Images

_KEEP_FREE = 500_000_000
_MAKING_TOOLS = 750_000_000  # their packages are unpacked whole, and a fifth is kept
_BASE_IMAGE = 60_000_000
_TOO_SMALL_TO_REFUSE = 1_000_000
_MAKE_ROOM = "Raise --max-disk, or free some space."


class Stored(NamedTuple):
    name: str
    size: int
    last_used: float
    remove: Callable[[], bool]


def inventory(store: Store, images: "Images | None") -> list[Stored]:
    """All that is ours and can be made again, least recently used first."""
    found = [
        Stored(name, size, store.last_used(name), partial(store.remove, name))
        for name, size in entry_sizes(store).items()
    ]
    if images:
        found += [
            Stored(tag, size, store.last_used(hold_name(tag)), partial(images.remove, tag))
            for tag, size in images.own()
        ]
    return sorted(found, key=lambda stored: stored.last_used)


def evict(store: Store, images: "Images | None", excess: Callable[[list[Stored]], int]) -> int:
    """Removes the least recently used until there is no excess or all else is held. Gives the excess."""
    while True:
        stored = inventory(store, images)
        lacking, freed = excess(stored), 0
        for item in stored:
            if freed < lacking and item.remove():
                freed += item.size or 1
        # Entries share files, so what was really freed is counted again.
        if not freed:
            return lacking


def prune(store: Store, images: "Images | None", budget: int) -> int:
    """Gives the bytes removed. The registries' answers go last, as they are small and serve offline work."""

    def total(stored: list[Stored]) -> int:
        return disk_share(store.records) + sum(item.size or 1 for item in stored)

    before = total(inventory(store, images))
    if evict(store, images, lambda stored: total(stored) - budget) > 0 and not store.names():
        shutil.rmtree(store.records, ignore_errors=True)
    return max(before - total(inventory(store, images)), 0)


class Disk:
    """With no budget, the free space is the budget, so a run evicts before it would fill the disk."""

    def __init__(self, store: Store, images: "Images | None", budget: int | None) -> None:
        self._store, self._images, self._budget = store, images, budget
        self._changed = threading.Condition()
        self._promised = 0
        self._reservations = 0
        self._has_counted = False
        self._room = 0  # that is known to be left; counting it takes long
        if budget is not None:
            store.admit = self._admit

    @contextmanager
    def reservation(self, name: str, needed: int, is_guess: bool = False) -> Iterator[Callable[[], None]]:
        """Waits until `needed` more bytes fit. It gives a function to call once they have been written."""
        tools = ExitStack()
        if needed:
            needed += self._room_for_tools(tools)
        with self._changed:
            while (lacking := self._make_room(needed)) and needed:
                if self._reservations:
                    self._changed.wait()
                elif self._budget is None or is_guess:
                    break  # only an estimate; if the disk does fill, that is reported
                else:
                    tools.close()
                    raise Unavailable(
                        f"{name} takes {size_text(needed)}, {size_text(lacking)} more than fits.",
                        _MAKE_ROOM,
                    )
            self._promised += needed
            self._reservations += 1

        def written() -> None:
            nonlocal needed
            with self._changed:
                self._promised -= needed
                needed = self._room = 0
                self._changed.notify_all()

        try:
            with tools:
                yield written
        finally:
            with self._changed:
                self._reservations -= 1
                written()

    def _room_for_tools(self, holds: ExitStack) -> int:
        """Any environment may need the base and the supervisor, so they are not evicted for one."""
        names = (base.base_entry(base.DEFAULT_GLIBC), base.supervisor_entry())
        for name in names:
            self._store.hold(name, holds)
        return (0 if all(map(self._store.has, names)) else _MAKING_TOOLS) + (
            _BASE_IMAGE if self._images else 0
        )

    def _admit(self, folder: Path) -> None:
        """An environment that is not locked yet has no known size, so each part is checked as it arrives."""
        size = disk_share(folder)
        with self._changed:
            self._room -= size
            if self._room < 0 and size > _TOO_SMALL_TO_REFUSE:
                self._room = -evict(self._store, self._images, self._over_budget)
                if self._room < 0:
                    raise Unavailable("Its files take more room than --max-disk leaves.", _MAKE_ROOM)

    def _over_budget(self, stored: Collection[Stored]) -> int:
        assert self._budget is not None
        return disk_share(self._store.records) + sum(item.size for item in stored) - self._budget

    def _lacking(self, needed: int, stored: Collection[Stored]) -> int:
        excess = _KEEP_FREE - shutil.disk_usage(self._store.root).free
        if self._budget is not None:
            excess = max(excess, self._over_budget(stored))
        return max(needed + self._promised + excess, 0)

    def _make_room(self, needed: int) -> int:
        if self._budget is None and not (needed and self._lacking(needed, ())):
            return 0
        if self._has_counted and not needed:
            return 0
        self._has_counted = True
        return evict(self._store, self._images, lambda stored: self._lacking(needed, stored))
