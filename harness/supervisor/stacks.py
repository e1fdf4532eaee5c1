"""Chooses the threads whose stacks tell most, and has them read by processes that may safely crash."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress

from . import linux, procfs
from .channel import Message, channel_pair
from .launch import Launch
from .linux import RIP, RSP, Registers
from .native import Unwinder
from .procfs import Thread
from .tracer import Delivery, freeze

_READING_SECONDS = 15
_MOST_HUNG_PROCESSES = 8
_MOST_HUNG_THREADS = 12
_SYS_FUTEX = 202


def describe_death(
    death: Message, fatal: Delivery, handled: list[Delivery], now: dict[int, Registers], launch: Launch
) -> None:
    """Adds the stacks to a death. `handled` are the latest crash signals that went to a handler."""

    def unwind(unwinder: Unwinder) -> Message:
        cause = _cause_of(fatal, handled, now, unwinder)
        refused = cause.address if cause.number == signal.SIGSEGV else None
        frames = unwinder.frames(cause.registers, refused) if cause.registers else []
        return {"tid": cause.tid, "address": cause.address, "frames": frames}

    stack = death["stack"]
    native, python = _read(stack["pid"], fatal.tid, unwind, launch)
    tid = native.get("tid", fatal.tid)
    death["address"] = native.get("address", fatal.address)
    stack.update(main_thread=tid == stack["pid"], frames=native.get("frames", []))
    stack.update(python=python.get(str(tid), []))


def _cause_of(
    fatal: Delivery, handled: list[Delivery], now: dict[int, Registers], unwinder: Unwinder
) -> Delivery:
    """The signal whose handler was still at work, or else the fatal one itself.

    A thread that survived a fault has moved on, so the place of that fault is no longer on its stack.
    """
    tids = [fatal.tid]
    if fatal.code == linux.SI_USER:  # kill() picks any thread, not only the one whose handler called it
        tids += {other.tid for other in handled if other.number == fatal.number and other.code > 0}
    for tid in tids:
        places = {
            (delivery.registers[RIP], delivery.registers[RSP]): delivery
            for delivery in handled
            if delivery.tid == tid and delivery.registers
        }
        if fatal.address is not None and fatal.registers:
            places[fatal.registers[RIP], fatal.registers[RSP]] = fatal
        for place in reversed(unwinder.places(now[tid]) if places and tid in now else []):
            if place in places:
                return places[place]
    return fatal


def describe_hang(threads: list[Thread], busy: dict[int, float], launch: Launch) -> Message:
    """The fields of `verdicts.observations.Hang`. `busy` has each thread's share of a core."""
    threads = [thread for thread in threads if thread.alive]
    parents = {thread.pid: thread.parent for thread in threads}

    def depth(pid: int) -> int:
        steps = 0
        while (pid := parents.get(pid, 0)) in parents and steps < len(parents):
            steps += 1
        return steps

    def rank(thread: Thread) -> tuple[float, ...]:
        # Among siblings, one that waits for a lock tells more than a helper that waits for work on a pipe.
        on_lock = procfs.read(f"{thread.folder}/syscall").startswith(b"%d " % _SYS_FUTEX)
        share = round(busy.get(thread.tid, 0) / max(busy.values(), default=1))
        return (-share, thread.tid != thread.pid, -depth(thread.pid), not on_lock, thread.tid)

    # One thread of each process comes before any second thread.
    ranked = sorted(threads, key=rank)
    leading: dict[int, Thread] = {}
    for thread in ranked:
        if len(leading) < _MOST_HUNG_PROCESSES or thread.pid == launch.pid:
            leading.setdefault(thread.pid, thread)
    others = [thread for thread in ranked if leading.get(thread.pid, thread) is not thread]
    stacks: dict[int, Message] = {
        thread.tid: {
            "pid": thread.pid,
            "first": thread.pid == launch.pid,
            "command": procfs.command_of(thread.tid),
            "main_thread": thread.tid == thread.pid,
        }
        for thread in [*leading.values(), *others][:_MOST_HUNG_THREADS]
    }
    if launch.traced:
        for pid, registers in {pid: freeze(pid) for pid in leading}.items():
            _add_frames(stacks, pid, {tid: registers[tid] for tid in stacks if tid in registers}, launch)
    return {"state": "busy" if busy else "blocked", "stacks": list(stacks.values())}


def _add_frames(stacks: dict[int, Message], pid: int, threads: dict[int, Registers], launch: Launch) -> None:
    def unwind(unwinder: Unwinder) -> Message:
        return {str(tid): unwinder.frames(registers) for tid, registers in threads.items()}

    if threads:
        native, python = _read(pid, next(iter(threads)), unwind, launch)
        for tid in threads:
            stacks[tid].update(frames=native.get(str(tid), []), python=python.get(str(tid), []))


def _read(
    pid: int, tid: int, unwind: Callable[[Unwinder], Message], launch: Launch
) -> tuple[Message, Message]:
    """What `unwind` gives, and the Python stacks by thread. Either is empty if its reader fails."""
    native: Message = {}
    python: Message = {}
    try:
        memory = os.open(f"/proc/{tid}/mem", os.O_RDONLY)
    except OSError:
        return native, python
    deadline = time.monotonic() + _READING_SECONDS
    results, outlet = channel_pair()
    reader = os.fork()
    if not reader:
        try:
            outlet.send(**unwind(Unwinder(tid, memory)))
        finally:
            os._exit(0)
    outlet.close()
    os.close(memory)
    if b"python" in procfs.read(f"/proc/{tid}/maps"):
        try:
            launch.keeper_channel.send(pid=pid)
            python = launch.keeper_channel.receive(deadline)["threads"]
        except EOFError:
            pass
        except TimeoutError:
            os.kill(launch.keeper, signal.SIGKILL)  # or its late answer would be taken for the next one
    with suppress(EOFError, TimeoutError):
        native = results.receive(deadline)
    results.close()
    os.kill(reader, signal.SIGKILL)
    os.waitpid(reader, 0)
    return native, python
