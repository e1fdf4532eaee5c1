"""Tells when the tree has reached a limit on memory, processes or space."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from . import inherited, procfs
from .channel import Message
from .folders import SCRATCH, SHARED_MEMORY
from .procfs import Thread

_MIB = 1024 * 1024
_NEARLY = 0.98  # a program that meets a full disk often frees its files before the next look
_SECONDS_BEFORE_EXEC = 0.02
_FASTEST_FILL = 4096 * _MIB  # bytes a second


class LimitWatch:
    """Watches one attempt. `oom` and `spoiled` keep the first evidence that a check finds."""

    def __init__(self, limits: Message) -> None:
        self.oom: str | None = None
        self.spoiled: str | None = None
        self.processes: int = limits["processes"]
        self.seconds_to_fill = 0.0  # the least time in which the attempt could fill its folders
        self._limits = limits
        self._open_files = 0
        self._events_before = _kernel_events()
        self._shared_before = _shared_on_machine()

    def check_space(self) -> None:
        rooms = []
        for name, folders in (("scratch", SCRATCH), ("shared_memory", (SHARED_MEMORY,))):
            disks = [os.statvfs(folder) for folder in folders]
            used = sum((disk.f_blocks - disk.f_bfree) * disk.f_frsize for disk in disks)
            rooms.append(self._limits[name] * _NEARLY - used)
            if rooms[-1] <= 0 or any(disk.f_files and not disk.f_ffree for disk in disks):
                self._spoil(f"reached the `{name}` limit of {_size(self._limits[name])}")
        self.seconds_to_fill = min(rooms) / _FASTEST_FILL

    def check_tree(self, threads: list[Thread]) -> None:
        if len(threads) > self.processes:
            self._spoil_by_processes()
        limit = self._limits["memory"]
        folders = {t.pid: t.folder for t in threads if t.alive and not _may_be_vforked(t)}.values()
        self._note_open_files(folders)
        # Looking for memory that no process maps is slow, so the machine's total has to suggest it first.
        if _shared_on_machine() - self._shared_before > limit and (used := _in_memory_files(folders)) > limit:
            self.oom = f"files in memory held {_size(used)}, over the `memory` limit of {_size(limit)}"
        if sum(map(_resident, folders)) <= limit:
            return
        # Shares of pages shift while they are being added up, so one excess is not enough.
        if sum(map(_proportional, folders)) > limit and (used := sum(map(_proportional, folders))) > limit:
            self.oom = f"the processes held {_size(used)}, over the `memory` limit of {_size(limit)}"

    def check_kernel(self, killed: bool) -> None:
        """Looks for limits that the kernel enforced first. `killed`: some process died of SIGKILL."""
        own_kills, machine_kills, refused_forks = (
            now > before for now, before in zip(_kernel_events(), self._events_before, strict=True)
        )
        if refused_forks:
            self._spoil_by_processes()
        if own_kills and _container_was_full():
            limit = _size(self._limits["memory"])
            self.oom = (
                self.oom or f"the kernel killed a process (oom_kill), over the `memory` limit of {limit}"
            )
        elif own_kills or (killed and machine_kills):
            self._spoil("the machine ran out of memory, and the kernel killed a process")

    def check_before_crash(self) -> None:
        """Looks at what a process holds while it is still there."""
        self.check_space()
        self._note_open_files(f"/proc/{pid}" for pid in procfs.pids())

    def check_last_words(self, stderr: str) -> None:
        """For an attempt that only exited with an error: a refused request can leave nothing else to see."""
        last_line = stderr.rstrip().rpartition("\n")[2]
        if "No space left on device" in last_line:
            self._spoil("ran out of space under the `scratch` or `shared_memory` limit")
        if "Too many open files" in last_line:
            self._open_files = inherited.OPEN_FILES

    def check_host(self, seconds: float) -> None:
        """For an attempt that failed in any way."""
        if not self.oom and (option := inherited.within_reach(self._limits, seconds, self._open_files)):
            self._spoil(
                f"failed under a hard limit of this machine (`ulimit -H {option}`), which may be the cause: "
                "run crashmatrix where it is not set, or under another --engine"
            )

    def _note_open_files(self, folders: Iterable[str]) -> None:
        # A process's table of descriptors grows by doubling, and never shrinks.
        sizes = (procfs.number(procfs.read(f"{folder}/status"), b"FDSize:") for folder in folders)
        self._open_files = max(self._open_files, *sizes, 0)

    def _spoil_by_processes(self) -> None:
        self._spoil(f"went over the `processes` limit of {self.processes}, in which threads count")

    def _spoil(self, reason: str) -> None:
        self.spoiled = self.spoiled or reason


def _size(size: int) -> str:
    return f"{size / _MIB:.0f} MiB"


def _may_be_vforked(thread: Thread) -> bool:
    """Until it executes, the child of a vfork shows all its parent's memory as its own.

    It never sleeps and hardly runs, and a true fork that has hardly run has little memory of its own.
    """
    return thread.forked_without_exec and thread.state != "S" and thread.ran < _SECONDS_BEFORE_EXEC


def _resident(folder: str) -> int:
    """Cheap, but counts a shared page once for every process that has it."""
    status = procfs.read(f"{folder}/status")
    return 1024 * sum(procfs.number(status, label) for label in (b"RssAnon:", b"RssShmem:", b"VmSwap:"))


def _proportional(folder: str) -> int:
    rollup = procfs.read(f"{folder}/smaps_rollup")
    if not rollup:
        return _resident(folder)
    kinds = (b"Pss_Anon:", b"Pss_Shmem:") if b"Pss_Anon:" in rollup else (b"Pss:",)  # before Linux 5.3
    return 1024 * sum(procfs.number(rollup, label) for label in (*kinds, b"SwapPss:"))


def _shared_on_machine() -> int:
    return 1024 * procfs.number(procfs.read("/proc/meminfo"), b"Shmem:")


def _in_memory_files(folders: Iterable[str]) -> int:
    """Of memfd_create and System V, which lie in no folder that has a size."""
    sizes = {}
    for folder in folders:
        with suppress(OSError):
            for descriptor in os.listdir(f"{folder}/fd"):
                if os.readlink(path := f"{folder}/fd/{descriptor}").startswith("/memfd:"):
                    status = os.stat(path)
                    sizes[status.st_ino] = status.st_blocks * 512
    segments = procfs.read("/proc/sysvipc/shm").splitlines()[1:]
    return sum(sizes.values()) + sum(int(line.split()[-2]) for line in segments)


@cache
def _own_cgroup(controller: str) -> str | None:
    """Its folder in either version's layout. First asked while the supervisor is the only process."""
    for folder in (f"/sys/fs/cgroup/{controller}", "/sys/fs/cgroup"):
        if procfs.read(f"{folder}/cgroup.procs").split() == [b"1"]:
            return folder
    return None


def _cgroup_value(controller: str, file: str, label: bytes = b"") -> int:
    folder = _own_cgroup(controller)
    return procfs.number(procfs.read(f"{folder}/{controller}.{file}"), label) if folder else 0


def _kernel_events() -> tuple[int, int, int]:
    """Kills for memory in the container and on the whole machine, and forks refused in the container."""
    return (
        _cgroup_value("memory", "events", b"oom_kill ")
        + _cgroup_value("memory", "oom_control", b"oom_kill "),
        procfs.number(procfs.read("/proc/vmstat"), b"oom_kill "),
        _cgroup_value("pids", "events", b"max "),
    )


def _container_was_full() -> bool:
    """The container's oom_kill counts the victims of a machine that ran out, too."""
    if ceiling := _cgroup_value("memory", "limit_in_bytes"):
        return _cgroup_value("memory", "max_usage_in_bytes") >= ceiling * _NEARLY
    return _cgroup_value("memory", "events", b"oom ") > 0
