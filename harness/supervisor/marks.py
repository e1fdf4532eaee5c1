"""What an attempt can leave behind that cannot be cleaned up. Such a container is not used again."""

import os
from contextlib import suppress

from . import procfs
from .folders import WRITABLE


def marks(shares_network: bool) -> list[object]:
    """The same after an attempt as before it, unless the next attempt could tell."""
    # The attempt's user is the supervisor's too, and every later attempt inherits these.
    found: list[object] = [
        os.sched_getaffinity(0),
        os.sched_getscheduler(0),
        os.getpriority(os.PRIO_PROCESS, 0),
        procfs.read("/proc/self/limits"),
    ]
    for folder in WRITABLE:
        with suppress(OSError):
            found.append(os.listxattr(folder))
    if not shares_network:
        # A closed connection keeps its port for a minute, and a server that binds it would fail.
        found += [line for line in procfs.read("/proc/net/snmp").splitlines() if line.startswith(b"Tcp:")]
    return found
