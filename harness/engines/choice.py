"""Choosing an engine. A case never runs without one."""

import os
import platform
from contextlib import ExitStack

from harness.engines.engine import Engine
from harness.environments.cache.store import MOVE_THE_CACHE
from harness.environments.fetcher import Fetcher
from harness.errors import MachineFault


def open_engine(name: str | None, fetcher: Fetcher, holds: ExitStack, prefer: str = "docker") -> Engine:
    """An engine that has just started a container: the named one, or else the preferred one or the other."""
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
            faults = (first, second) if prefer == "sandbox" else (second, first)
            raise MachineFault(
                "\n".join(["No engine works here.", *(fault.message for fault in faults)]),
                "\nOr: ".join(fault.hint for fault in faults if fault.hint),
            ) from second
        fetcher.progress.say(f"{first.message} Using the {other} engine ({engine.version}) instead.")
        return engine


def _open(name: str, fetcher: Fetcher, holds: ExitStack) -> Engine:
    if name == "docker":
        from harness.engines.containers import working_docker

        return working_docker(fetcher, holds)
    from harness.engines.sandbox import Sandbox

    return Sandbox(fetcher, holds)
