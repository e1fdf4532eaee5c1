"""Chooses the threads whose stacks tell most, and has them read by processes that may safely crash."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress

from . import procfs
from .channel import Message, channel_pair
from .launch import Launch
from .linux import Registers
from .native import Unwinder
from .procfs import Thread
from .stops import Delivery, freeze, on_alternate_stack

_READING_SECONDS = 15
_MOST_HUNG_PROCESSES = 8
_MOST_HUNG_THREADS = 32
_SYS_FUTEX = 202

# The file and line of each frame seen so far. Reading the interpreter's DWARF takes a tenth of a second.
known_lines: dict[tuple[object, ...], Message] = {}


def heading(pid: int, tid: int, first: bool) -> Message:
    """The fields of `verdicts.observations.Stack` that need no tracing."""
    return {"pid": pid, "first": first, "command": procfs.command_of(tid), "main_thread": tid == pid}


def unfinished_handler(handled: list[Delivery], now: dict[int, Registers]) -> Delivery | None:
    """The first of these signals whose handler is still at work, given each thread's present registers.

    A thread that survived a fault has moved on, so the place of that fault is no longer on its stack.
    """
    for tid in dict.fromkeys(delivery.tid for delivery in handled):
        latest = {delivery.place: delivery for delivery in handled if delivery.tid == tid}
        for instruction, stack_pointer in reversed(_places(tid, now[tid])):
            if found := latest.get((instruction, stack_pointer)):
                return found
        # Some handlers, such as Go's, have no tables by which to unwind them.
        if found := on_alternate_stack(latest.values(), tid, now[tid]):
            return found
    return None


def add_stacks(death: Message, cause: Delivery, launch: Launch) -> None:
    """Gives a `verdicts.observations.Death` its native and Python frames, from where the signal arrived."""
    stack = death["stack"]
    if cause.registers:
        refused = cause.address if cause.number == signal.SIGSEGV else None
        stack["frames"] = _native_stacks({cause.tid: cause.registers}, refused).get(str(cause.tid), [])
    # When a thread ends its process, the main thread's view of the memory goes at once.
    is_there = procfs.Thread(stack["pid"], stack["pid"]).state == "t"
    python = _python_stacks(stack["pid"] if is_there else cause.tid, launch)
    stack["python"] = python.get(str(cause.tid), [])
    if not stack["python"]:
        death["main_python"] = python.get(str(stack["pid"]), [])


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
    chosen = [*leading.values(), *others][:_MOST_HUNG_THREADS]
    stacks = {thread.tid: heading(thread.pid, thread.tid, thread.pid == launch.pid) for thread in chosen}
    if launch.traced:
        for pid, registers in {pid: freeze(pid) for pid in leading}.items():
            if wanted := {tid: registers[tid] for tid in stacks if tid in registers}:
                native, python = _native_stacks(wanted), _python_stacks(pid, launch)
                for tid in wanted:
                    stacks[tid].update(frames=native.get(str(tid), []), python=python.get(str(tid), []))
    return {"state": "busy" if busy else "blocked", "stacks": list(stacks.values())}


def _places(tid: int, registers: Registers) -> list[list[int]]:
    return list(_read(tid, lambda unwinder: {"places": unwinder.places(registers)}).get("places", ()))


def _native_stacks(threads: dict[int, Registers], refused_address: int | None = None) -> Message:
    """By thread id, the frames of these stopped threads of one process."""
    any_tid = next(iter(threads))
    stacks = _read(
        any_tid,
        lambda unwinder: {str(tid): unwinder.frames(threads[tid], refused_address) for tid in threads},
    )
    frames = [frame for stack in stacks.values() for frame in stack if frame]
    keys = [(frame["function"], frame["module"], frame["offset"]) for frame in frames]
    new = {key: frame["address"] for key, frame in zip(keys, frames, strict=True) if key not in known_lines}
    if new:
        # By another reader, so that huge or damaged debug information costs only the lines.
        lines = _read(any_tid, lambda unwinder: {str(at): unwinder.line_at(at) for at in new.values()})
        known_lines.update({key: lines.get(str(address), {}) for key, address in new.items()})
    for key, frame in zip(keys, frames, strict=True):
        frame.update(known_lines[key])
    return stacks


def _read(tid: int, ask: Callable[[Unwinder], Message]) -> Message:
    """Calls `ask` in a child process, and gives its answer. Empty if the child crashes or stalls."""
    answer: Message = {}
    try:
        memory = os.open(f"/proc/{tid}/mem", os.O_RDONLY)  # Yama would refuse the child, which is no ancestor
    except OSError:
        return answer
    answers, outlet = channel_pair()
    if not (reader := os.fork()):
        try:
            outlet.send(**ask(Unwinder(tid, memory)))
        finally:
            os._exit(0)
    outlet.close()
    os.close(memory)
    with suppress(EOFError, TimeoutError):
        answer = answers.receive(time.monotonic() + _READING_SECONDS)
    answers.close()
    os.kill(reader, signal.SIGKILL)
    os.waitpid(reader, 0)
    return answer


def _python_stacks(pid: int, launch: Launch) -> Message:
    """By thread. Empty if the process is no Python, or the keeper, which reads them, fails."""
    try:
        if b"python" in procfs.read(f"/proc/{pid}/maps"):
            launch.keeper_channel.send(pid=pid)
            return launch.keeper_channel.receive(time.monotonic() + _READING_SECONDS)
    except EOFError:
        pass
    except TimeoutError:
        os.kill(launch.keeper, signal.SIGKILL)  # or its late answer would be taken for the next one
    return {}
