"""Starts an attempt's first process.

A keeper stands between the supervisor and that process. Reading Python stacks needs a process that
may crash without harm, and Yama (Ubuntu's default) lets only an ancestor read a process's memory.
"""

import os
import resource
import signal
import warnings  # noqa: F401  os.execvpe imports it, which would otherwise happen in every attempt
from contextlib import suppress
from functools import cache

from . import linux
from .channel import HarnessLink, Message, channel_pair
from .folders import WORK
from .inherited import OPEN_FILES


class Launch:
    """Starts the first process, held at a gate until it is traced, and the keeper above it."""

    def __init__(self, request: Message, stdout: int, stderr: int) -> None:
        self._gate, gate = channel_pair()
        self.keeper_channel, channel = channel_pair()
        self.keeper = os.fork()
        if not self.keeper:
            try:
                linux.adopt_orphans()
                linux.block_signals(True)
                if os.fork():
                    gate.close()
                    _keep(channel)
                else:
                    _become(request, gate, stdout, stderr)
            finally:
                os._exit(127)
        gate.close()
        channel.close()
        os.close(stdout)
        os.close(stderr)
        try:
            self.pid: int = self._gate.receive()["pid"]
        except EOFError:
            raise OSError("the attempt's first process could not be created") from None
        self.refusal = _seize(self.pid) if request["trace"] else None
        self.traced: bool = request["trace"] and not self.refusal
        if not self.traced:
            # Without a keeper, the supervisor inherits the first process and every orphan.
            os.kill(self.keeper, signal.SIGKILL)
            os.waitpid(self.keeper, 0)
        self._gate.send()

    def finish(self) -> str | None:
        """Why the command could not be executed, if so. Call this once the tree is dead."""
        failure = None
        with suppress(EOFError):
            failure = self._gate.receive()["failure"]
        self._gate.close()
        self.keeper_channel.close()
        return failure


def _seize(pid: int) -> str | None:
    """Why the process cannot be traced, if so."""
    if _ptrace_is_fatal():
        return "a seccomp filter kills its callers"
    return None if linux.ptrace(linux.PTRACE_SEIZE, pid, linux.PTRACE_FOLLOW_ALL) else linux.last_error()


@cache
def _ptrace_is_fatal() -> bool:
    probe = os.fork()
    if not probe:
        linux.ptrace(linux.PTRACE_CONT, 0)
        os._exit(0)
    return os.waitpid(probe, 0)[1] != 0


def _keep(channel: HarnessLink) -> None:
    for stream in (1, 2):  # nothing that pystack prints may reach the harness
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps; the tracer is told all the same
    while True:
        pid = channel.receive()["pid"]
        from .python_stacks import python_stacks

        channel.send(**python_stacks(pid))


def _become(request: Message, gate: HarnessLink, stdout: int, stderr: int) -> None:
    linux.set_inspectable(True)
    gate.send(pid=os.getpid())
    gate.receive()
    command = request["command"]
    try:
        os.setsid()
        os.chdir(WORK)
        for target, source in enumerate((os.open(os.devnull, os.O_RDONLY), stdout, stderr)):
            os.dup2(source, target)
        # Should a core handler run after all, the filter leaves it no memory to read.
        for name, value in (("oom_score_adj", b"1000"), ("coredump_filter", b"0")):
            with suppress(OSError), open(f"/proc/self/{name}", "wb", buffering=0) as setting:
                setting.write(value)
        open_files = min(OPEN_FILES, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
        resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, open_files))
        stack_ceiling = resource.getrlimit(resource.RLIMIT_STACK)[1]
        if 0 <= stack_ceiling < request["limits"]["stack"]:
            raise OSError("the `stack` limit is above this machine's own hard limit (`ulimit -H -s`)")
        resource.setrlimit(resource.RLIMIT_STACK, (request["limits"]["stack"], stack_ceiling))
        linux.block_signals(False)
        os.execvpe(command[0], command, request["variables"])
    except Exception as error:
        gate.send(failure=f"cannot execute {command[0]!r}: {getattr(error, 'strerror', None) or error}")
