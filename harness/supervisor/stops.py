"""What can be learnt from a traced thread while it is stopped, and how to stop all threads of a process."""

import os
import signal
import struct
import time
from collections.abc import Callable, Iterable

from . import linux, procfs
from .linux import RIP, RSP, Registers

_DEEPEST_HANDLER = 1 << 20  # bytes of stack
_LARGEST_FRAME = 1 << 16
# In the ucontext_t that the kernel saves for a handler: how far uc_stack lies before the stack pointer.
_ALTERNATE_STACK_OFFSET = 144


class Delivery:
    """A signal, and the state of the thread that it stopped."""

    def __init__(self, tid: int, number: int) -> None:
        self.tid, self.number = tid, number
        self.code, self.address = linux.signal_origin(tid)
        self.registers = linux.registers_of(tid)

    @property
    def place(self) -> tuple[int, int] | None:
        """The instruction and stack pointers. None if the thread was killed before they could be read."""
        return (self.registers[RIP], self.registers[RSP]) if self.registers else None

    @property
    def at_stack_end(self) -> bool:
        """Whether this is a refused access close to the stack pointer."""
        is_refusal = self.number == signal.SIGSEGV and self.address is not None
        return bool(is_refusal and self.place and abs((self.address or 0) - self.place[1]) <= _LARGEST_FRAME)


def on_alternate_stack(handled: Iterable[Delivery], tid: int, now: Registers) -> Delivery | None:
    """The first of these signals whose handler began on a separate stack that the thread is still on."""
    try:
        with open(f"/proc/{tid}/mem", "rb") as memory:
            stack = os.pread(memory.fileno(), _DEEPEST_HANDLER, now[RSP])
    except (OSError, OverflowError):
        return None
    for delivery in handled:
        saved = stack.find(struct.pack("QQ", *reversed(delivery.place))) if delivery.place else -1
        if saved >= _ALTERNATE_STACK_OFFSET:
            start, _, size = struct.unpack_from("QQQ", stack, saved - _ALTERNATE_STACK_OFFSET)
            if start <= now[RSP] < now[RSP] + saved < start + size:
                return delivery
    return None


def freeze(pid: int) -> dict[int, Registers]:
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

    wait_until(all_stopped)
    return stopped


def wait_until(condition: Callable[[], bool]) -> None:
    """Waits two seconds at most, since a thread in an uninterruptible sleep may never respond."""
    deadline = time.monotonic() + 2
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.0005)
