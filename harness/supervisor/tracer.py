"""Follows the tree, and records every process that dies of a signal, or ends in the handler of a crash."""

import os
import signal
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from . import linux, procfs, stacks
from .channel import Message
from .launch import Launch
from .stops import Delivery, freeze, wait_until

_CRASHES = {signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT, signal.SIGTRAP}
_STOPS = {signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}
_HARMLESS = {signal.SIGCHLD, signal.SIGCONT, signal.SIGURG, signal.SIGWINCH, *_STOPS}

# For each signal, so that a flood of one kind can neither stall the attempt nor hide a graver death.
_MOST_STACKS = 4
_MOST_DEATHS = 64
_MOST_HANDLED_PLACES = 256  # the JVM's handler provokes dozens more faults while it writes its report
_MOST_FAILED_CHILDREN = 8
_EVENTS_AT_ONCE = 64


class Tracer:
    """Collects the deaths of one attempt. Untraced, it hears only of the first process and of orphans."""

    def __init__(self, launch: Launch, before_crash: Callable[[], None]) -> None:
        self.deaths: list[Message] = []
        self.first_ended = False
        self.exit_status: int | None = None
        self.held = 0.0  # seconds spent on taking stacks
        self.behind = False  # whether more events may be waiting
        self.tids: dict[int, str] = {}  # each with its command, which cannot be read once it has ended
        self.failed_children: list[str] = []
        self._launch = launch
        self._before_crash = before_crash
        self._handled: dict[int, dict[object, Delivery]] = {}  # by thread and place, the latest last
        self._dead: set[tuple[int, int]] = set()  # with start times, as pids are reused
        self._counts: Counter[int] = Counter()
        self._killing = False

    @property
    def crashed(self) -> bool:
        return any(self._counts[number] for number in _CRASHES)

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
            if tid not in self.tids or event.si_status >> 8 == linux.PTRACE_EVENT_EXEC:
                self.tids[tid] = procfs.command_of(tid)
            self._on_stop(tid, event.si_status & 0xFF, event.si_status >> 8)
        else:
            self._on_end(tid, event.si_status, signalled=event.si_code != os.CLD_EXITED)
            os.waitpid(tid, linux.WAIT_ALL)
        return True

    def _on_end(self, tid: int, status: int, signalled: bool) -> None:
        command = self.tids.pop(tid, None)
        self._handled.pop(tid, None)
        if self._is_first(tid) and not signalled:
            self.exit_status = status
        elif status and not signalled and command and procfs.process_of(tid) == tid:
            others = [other for other in self.failed_children if other != command]
            self.failed_children = [*others, command][-_MOST_FAILED_CHILDREN:]
        ours = tid == self._launch.keeper or (self._killing and status == signal.SIGKILL)
        if signalled and not ours and procfs.process_of(tid) == tid:
            self._record(tid, tid, status)
        self.first_ended |= tid == self._launch.pid

    def _on_stop(self, tid: int, number: int, event: int) -> None:
        if event == linux.PTRACE_EVENT_STOP and number in _STOPS:
            linux.ptrace(linux.PTRACE_LISTEN, tid)
        elif event:
            if event == linux.PTRACE_EVENT_EXIT and tid in self._handled and not self._killing:
                self._on_exit_after_handler(tid)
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
                handled, delivery = self._handled.setdefault(tid, {}), Delivery(tid, number)
                handled.pop(delivery.place, None)
                handled[delivery.place] = delivery
                if len(handled) > _MOST_HANDLED_PLACES:
                    del handled[next(iter(handled))]
                linux.stop_at_exit(tid, True)
        elif number in _CRASHES or self._is_first(pid) or tid in self._handled:
            self._on_fatal_signal(pid, Delivery(tid, number))

    def _on_exit_after_handler(self, tid: int) -> None:
        """Records a death if this thread, which once entered a crash's handler, is still in it as it ends."""
        registers = linux.registers_of(tid)
        if not (registers and _brought_the_end(registers, linux.exit_status_of(tid))):
            return
        began = time.monotonic()
        if cause := stacks.unfinished_handler([*self._handled[tid].values()], {tid: registers}):
            self._before_crash()
            self._record_with_stack(procfs.process_of(tid), cause, in_handler=True)
        self.held += time.monotonic() - began

    def _on_fatal_signal(self, pid: int, fatal: Delivery) -> None:
        began = time.monotonic()
        # Left running, the other threads could end the process cleanly while the stack is being taken.
        registers = freeze(pid)
        if not _is_fatal(procfs.read(f"/proc/{fatal.tid}/status"), fatal.number):
            return
        self._before_crash()
        handled = [delivery for tid in registers for delivery in self._handled.get(tid, {}).values()]
        cause = stacks.unfinished_handler(_passed_on_by(fatal, handled), registers) or fatal
        if fatal.code > 0:  # a real fault keeps its name, even one inside the handler of another signal
            cause.number = fatal.number
        self._record_with_stack(pid, cause, in_handler=cause.number != fatal.number)
        self.held += time.monotonic() - began
        for tid in registers:
            linux.stop_at_exit(tid, False)
        linux.forbid_core(pid)  # again, since programs that crash on purpose often set the limit to 0
        # The parent must see this signal, so nothing else in the process gets to run first.
        linux.ptrace(linux.PTRACE_CONT, fatal.tid, fatal.number)
        wait_until(lambda: not any(procfs.Thread(pid, tid).state == "t" for tid in registers))

    def _record_with_stack(self, pid: int, cause: Delivery, in_handler: bool) -> None:
        if death := self._record(pid, cause.tid, cause.number):
            death.update(address=cause.address, at_stack_end=cause.at_stack_end, in_handler=in_handler)
            if self._is_first(pid) or self._counts[cause.number] <= _MOST_STACKS:
                stacks.add_stacks(death, cause, self._launch)

    def _record(self, pid: int, tid: int, number: int) -> Message | None:
        """Adds the fields of a `verdicts.observations.Death`, unless it is known or one of too many."""
        identity = (pid, procfs.Thread(pid, pid).started)
        if identity in self._dead:
            return None
        self._dead.add(identity)
        self._counts[number] += 1
        first = self._is_first(pid)
        if self._counts[number] > _MOST_DEATHS and not first:
            return None
        self.deaths.append({"signal": linux.signal_name(number), "stack": stacks.heading(pid, tid, first)})
        return self.deaths[-1]

    def _is_first(self, pid: int) -> bool:
        return pid == self._launch.pid and not self.first_ended


def _passed_on_by(fatal: Delivery, handled: list[Delivery]) -> list[Delivery]:
    """The handled signals whose handler could have raised the fatal one, its own thread's first."""
    own = [delivery for delivery in handled if delivery.tid == fatal.tid]
    if fatal.code != linux.SI_USER:
        return own
    # kill() picks any thread, not only the one whose handler called it.
    return own + [other for other in handled if other.number == fatal.number and other.code > 0]


def _brought_the_end(registers: linux.Registers, status: int) -> bool:
    """Whether an exiting thread ended its process, or slept while another thread reported the failure.

    A thread that was only passing through a handler, as a collector's do all the time, did neither.
    """
    slept = registers[linux.RAX] in linux.INTERRUPTED
    return registers[linux.ORIG_RAX] in linux.ENDING_CALLS or (slept and status != 0)


def _is_fatal(status: bytes, number: int) -> bool:
    survived = procfs.number(status, b"SigCgt:", 16) | procfs.number(status, b"SigIgn:", 16)
    return bool(status) and not survived >> (number - 1) & 1
