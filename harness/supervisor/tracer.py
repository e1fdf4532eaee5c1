"""Follows the tree, and records every process that dies of a signal."""

import os
import signal
import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress

from . import linux, procfs
from .channel import Message
from .launch import Launch

_CRASHES = {signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT, signal.SIGTRAP}
_STOPS = {signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}
_HARMLESS = {signal.SIGCHLD, signal.SIGCONT, signal.SIGURG, signal.SIGWINCH, *_STOPS}

# For each signal, so that a flood of one kind can neither stall the attempt nor hide a graver death.
_MOST_STACKS = 4
_MOST_DEATHS = 64
_MOST_NESTED_HANDLERS = 8
_EVENTS_AT_ONCE = 64


class Delivery:
    """A signal, and the state of the thread that it stopped."""

    def __init__(self, tid: int, number: int) -> None:
        self.tid, self.number = tid, number
        self.code, self.address = linux.signal_origin(tid)
        self.registers = linux.registers_of(tid)


class Tracer:
    """Works without tracing too, but then hears only of the first process and of orphans."""

    def __init__(self, launch: Launch, before_crash: Callable[[], None]) -> None:
        self.deaths: list[Message] = []
        self.first_ended = False
        self.exit_status: int | None = None
        self.held = 0.0  # seconds spent on taking stacks
        self.behind = False  # whether more events may be waiting
        self.tids: set[int] = set()
        self._launch = launch
        self._before_crash = before_crash
        self._handled: dict[int, deque[Delivery]] = {}  # by thread
        self._dead: set[tuple[int, int]] = set()  # with start times, as pids are reused
        self._counts: Counter[int] = Counter()
        self._killing = False

    def pump(self) -> None:
        """Handles waiting events, but not so many that the limits go unwatched."""
        self.behind = False
        with suppress(ChildProcessError):
            self.behind = all(self._handle_next(os.WNOHANG) for _ in range(_EVENTS_AT_ONCE))

    def kill_all(self) -> None:
        self._killing = True
        with suppress(ProcessLookupError):
            os.kill(-1, signal.SIGKILL)
        with suppress(ChildProcessError):
            while True:
                self._handle_next(0)

    def _handle_next(self, flags: int) -> bool:
        # Peeking leaves a dead process in /proc, where its name and its thread group can still be read.
        event = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT | linux.WAIT_ALL | flags)
        if not event:
            return False
        tid = event.si_pid
        if event.si_code == os.CLD_TRAPPED:
            self.tids.add(tid)
            self._on_stop(tid, event.si_status & 0xFF, event.si_status >> 8)
        else:
            self._on_end(tid, event.si_status, signalled=event.si_code != os.CLD_EXITED)
            os.waitpid(tid, linux.WAIT_ALL)
        return True

    def _on_end(self, tid: int, status: int, signalled: bool) -> None:
        self.tids.discard(tid)
        self._handled.pop(tid, None)
        if self._is_first(tid) and not signalled:
            self.exit_status = status
        ours = tid == self._launch.keeper or (self._killing and status == signal.SIGKILL)
        if signalled and not ours and procfs.number(procfs.read(f"/proc/{tid}/status"), b"Tgid:") == tid:
            self._record(tid, tid, status)
        self.first_ended |= tid == self._launch.pid

    def _on_stop(self, tid: int, number: int, event: int) -> None:
        if event == linux.PTRACE_EVENT_STOP and number in _STOPS:
            linux.ptrace(linux.PTRACE_LISTEN, tid)
        elif event:
            linux.ptrace(linux.PTRACE_CONT, tid)
        elif number in _HARMLESS:
            linux.ptrace(linux.PTRACE_CONT, tid, number)
        else:
            self._on_signal(tid, number)
            linux.ptrace(linux.PTRACE_CONT, tid, number)

    def _on_signal(self, tid: int, number: int) -> None:
        if number == signal.SIGBUS:
            self._before_crash()
        status = procfs.read(f"/proc/{tid}/status")
        pid = procfs.number(status, b"Tgid:")
        if not _is_fatal(status, number):
            if number in _CRASHES:
                # Only registers are kept, so a program that handles many faults stays fast.
                handled = self._handled.setdefault(tid, deque(maxlen=_MOST_NESTED_HANDLERS))
                handled.append(Delivery(tid, number))
        elif number in _CRASHES or self._is_first(pid):
            self._on_fatal_signal(pid, Delivery(tid, number))

    def _on_fatal_signal(self, pid: int, fatal: Delivery) -> None:
        began = time.monotonic()
        # Left running, the other threads could end the process cleanly while the stack is being taken.
        registers = freeze(pid)
        if not _is_fatal(procfs.read(f"/proc/{fatal.tid}/status"), fatal.number):
            return
        self._before_crash()
        if death := self._record(pid, fatal.tid, fatal.number):
            death["address"] = fatal.address
            if self._is_first(pid) or self._counts[fatal.number] <= _MOST_STACKS:
                from .stacks import describe_death

                handled = [delivery for tid in registers for delivery in self._handled.get(tid, ())]
                describe_death(death, fatal, handled, registers, self._launch)
                self.held += time.monotonic() - began
        linux.forbid_core(pid)  # again, since programs that crash on purpose often set the limit to 0
        # The parent must see this signal, so nothing else in the process gets to run first.
        linux.ptrace(linux.PTRACE_CONT, fatal.tid, fatal.number)
        _wait_until(lambda: not any(procfs.Thread(pid, tid).state == "t" for tid in registers))

    def _record(self, pid: int, tid: int, number: int) -> Message | None:
        identity = (pid, procfs.Thread(pid, pid).started)
        if identity in self._dead:
            return None
        self._dead.add(identity)
        self._counts[number] += 1
        first = self._is_first(pid)
        if self._counts[number] > _MOST_DEATHS and not first:
            return None
        stack = {"pid": pid, "first": first, "command": procfs.command_of(tid), "main_thread": tid == pid}
        self.deaths.append({"signal": linux.signal_name(number), "stack": stack})
        return self.deaths[-1]

    def _is_first(self, pid: int) -> bool:
        return pid == self._launch.pid and not self.first_ended


def freeze(pid: int) -> dict[int, linux.Registers]:
    """Stops the threads of a traced process, and gives the registers of each."""
    running = {tid for tid in procfs.tids(pid) if linux.ptrace(linux.PTRACE_INTERRUPT, tid)}
    stopped = {}

    def all_stopped() -> bool:
        for tid in list(running):
            if registers := linux.registers_of(tid):
                stopped[tid] = registers
            if registers or not procfs.Thread(pid, tid).alive:
                running.remove(tid)
        return not running

    _wait_until(all_stopped)
    return stopped


def _wait_until(condition: Callable[[], bool]) -> None:
    """Gives up in the end: a thread in an uninterruptible sleep may never respond."""
    deadline = time.monotonic() + 2
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.0005)


def _is_fatal(status: bytes, number: int) -> bool:
    survived = procfs.number(status, b"SigCgt:", 16) | procfs.number(status, b"SigIgn:", 16)
    return bool(status) and not survived >> (number - 1) & 1
