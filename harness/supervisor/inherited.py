"""The `ulimit`s of the shell or daemon that started the container. What they may cause is no verdict."""

import os
import resource

from . import procfs
from .channel import Message

OPEN_FILES = 4096  # what every attempt gets, where the host allows as many
_OPTIONS = {
    resource.RLIMIT_AS: "-v",
    resource.RLIMIT_DATA: "-d",
    resource.RLIMIT_FSIZE: "-f",
    resource.RLIMIT_CPU: "-t",
    resource.RLIMIT_NPROC: "-u",
    resource.RLIMIT_NOFILE: "-n",
}


def lift() -> None:
    """Raises each soft limit as far as it goes."""
    for kind in _OPTIONS:
        ceiling = resource.getrlimit(kind)[1]
        resource.setrlimit(kind, (ceiling, ceiling))


def within_reach(limits: Message, seconds: float, open_files: int) -> str | None:
    """The `ulimit` option of a hard limit that an attempt could have met before any of its own, if any.

    `open_files` is the most that one of its processes may have had.
    """
    threads_on_machine = int(procfs.read("/proc/loadavg").split()[3].partition(b"/")[2])
    reach = {
        # A refused allocation leaves no trace, and a program may reserve any amount without using it.
        resource.RLIMIT_AS: float("inf"),
        resource.RLIMIT_DATA: float("inf"),
        resource.RLIMIT_FSIZE: max(limits["scratch"], limits["shared_memory"], limits["memory"]),
        resource.RLIMIT_CPU: seconds * len(os.sched_getaffinity(0)),
        resource.RLIMIT_NPROC: threads_on_machine + limits["processes"],  # all of the user's count
        resource.RLIMIT_NOFILE: min(open_files, OPEN_FILES - 1),
    }
    return next((_OPTIONS[kind] for kind in reach if 0 <= resource.getrlimit(kind)[1] <= reach[kind]), None)
