"""Choosing an engine. A case never runs without one."""

import os
import platform
from contextlib import ExitStack

from harness.engines.engine import Engine
from harness.environments.cache.store import MOVE_THE_CACHE
from harness.environments.fetcher import Fetcher
from harness.errors import MachineFault


def open_engine(name: str | None, fetcher: Fetcher, holds: ExitStack, prefer: str = "docker") -> Engine:
    """The named engine. With no name the preferred one, or else the other, and it says so."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise MachineFault(
            f"Cases run on Linux on x86-64; this is {platform.system()} on {platform.machine()}.",
            "Use WSL 2, a virtual machine or a CI runner. `check` and `report` work anywhere.",
        )
    if os.statvfs(fetcher.store.root).f_flag & os.ST_NOEXEC:
        message = f"The cache, {fetcher.store.root}, is on a disk that forbids programs (noexec)."
        raise MachineFault(message, MOVE_THE_CACHE)
    if name:
        return _open(name, fetcher, holds)
    other = "sandbox" if prefer == "docker" else "docker"
    try:
        return _open(prefer, fetcher, holds)
    except MachineFault as first:
        try:
            engine = _open(other, fetcher, holds)
        except MachineFault as second:
            raise MachineFault(
                f"No engine works here. {first.message} {second.message}", "Run `crashmatrix doctor`."
            ) from second
        fetcher.progress.say(f"{first.message} Using the {other} engine ({engine.version}) instead.")
        return engine


def _open(name: str, fetcher: Fetcher, holds: ExitStack) -> Engine:
    if name == "docker":
        from harness.engines.containers import Docker

        return Docker(fetcher, holds)
    from harness.engines.sandbox import Sandbox

    return Sandbox(fetcher, holds)
