"""What `clean` does: sizing the cache and our images, and pruning them."""

import shutil
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness.engines.containers import Docker
from harness.environments.cache.store import disk_share
from harness.environments.fetcher import Fetcher
from harness.errors import MachineFault
from harness.progress import Progress
from harness.running.disk import evict, inventory, total_size


class Usage(NamedTuple):
    cache: Path
    kinds: dict[str, list[int]]  # the size of each thing that is left, by its kind
    removed: int


def clean_up(limit: int | None, progress: Progress) -> Usage:
    """Removes what interrupted runs left, and with a limit also the least recently used."""
    fetcher = Fetcher(progress)
    store = fetcher.store
    store.sweep()
    with ExitStack() as holds:
        try:
            images = Docker(fetcher, holds).images
        except MachineFault as error:
            images = None
            progress.say(f"Images are not shown. {error.message}")
        listing = partial(inventory, store, images)
        before = total_size(store, stored := listing())
        if limit is not None and before > limit:
            with progress.task("removing"):
                # The registries' answers go last, as they are small and serve offline work.
                if evict(listing, lambda left: total_size(store, left) - limit) > 0 and not store.names():
                    shutil.rmtree(store.records, ignore_errors=True)
            stored = listing()
    kinds = {"registry answers": [disk_share(store.records)]}
    for item in stored:
        kind = f"image {item.name}" if "/" in item.name else item.name.partition("-")[0]
        kinds.setdefault(kind, []).append(item.size)
    return Usage(store.root, kinds, max(before - total_size(store, stored), 0))
