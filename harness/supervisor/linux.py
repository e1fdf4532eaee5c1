"""The system calls that the standard library lacks. x86-64 only."""

import ctypes
import os
import resource
import signal
from contextlib import suppress

libc = ctypes.CDLL(None, use_errno=True)
libc.syscall.restype = ctypes.c_long
libc.syscall.argtypes = [ctypes.c_long] * 5

PTRACE_CONT = 7
PTRACE_GETREGS = 12
PTRACE_SETOPTIONS = 0x4200
PTRACE_GETEVENTMSG = 0x4201
PTRACE_GETSIGINFO = 0x4202
PTRACE_SEIZE = 0x4206
PTRACE_INTERRUPT = 0x4207
PTRACE_LISTEN = 0x4208
PTRACE_EVENT_EXEC = 4
PTRACE_EVENT_EXIT = 6
PTRACE_EVENT_STOP = 128
PTRACE_FOLLOW_ALL = 0x2 | 0x4 | 0x8 | 0x10  # fork, vfork, clone and exec
WAIT_ALL = 0x40000000  # __WALL: threads as well as processes
SI_USER = 0
SI_KERNEL = 0x80

# Positions in user_regs_struct.
RAX = 10
ORIG_RAX = 15  # the number of the system call under way
RIP = 16
RSP = 19
ENDING_CALLS = {62, 200, 231, 234}  # kill, tkill, exit_group and tgkill
# What a system call gives when its sleep is cut short: EINTR, and the kernel's own codes for a restart.
INTERRUPTED = {(1 << 64) - error for error in (4, 512, 513, 514, 516)}

_PTRACE_O_TRACEEXIT = 0x40
_SYS_RT_SIGACTION = 13
_SYS_PTRACE = 101
_SYS_PRCTL = 157
_SYS_KEYCTL = 250
_SYS_SIGNALFD4 = 289
_KEYCTL_JOIN_SESSION_KEYRING = 1
_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36
_PR_SET_NO_NEW_PRIVS = 38
_FIOCLEX = 0x5451
_RegisterFile = ctypes.c_uint64 * 27
_SignalInfo = ctypes.c_uint64 * 16

Registers = list[int]


def ptrace(request: int, tid: int, data: int = 0) -> bool:
    """Whether it worked. A thread can be killed at any moment, so failure is routine."""
    return bool(libc.syscall(_SYS_PTRACE, request, tid, 0, data) == 0)


def last_error() -> str:
    return os.strerror(ctypes.get_errno())


def registers_of(tid: int) -> Registers | None:
    registers = _RegisterFile()
    return registers[:] if ptrace(PTRACE_GETREGS, tid, ctypes.addressof(registers)) else None


def stop_at_exit(tid: int, wanted: bool) -> None:
    """Sets whether a stopped thread will stop once more as it exits, while its memory can still be read."""
    ptrace(PTRACE_SETOPTIONS, tid, PTRACE_FOLLOW_ALL | _PTRACE_O_TRACEEXIT * wanted)


def exit_status_of(tid: int) -> int:
    """The status, as wait() will give it, of a thread that has stopped at its exit."""
    status = ctypes.c_uint64()
    ptrace(PTRACE_GETEVENTMSG, tid, ctypes.addressof(status))
    return status.value


def signal_origin(tid: int) -> tuple[int, int | None]:
    """The si_code of the signal that stopped a thread, and the address if it is a real fault."""
    info = _SignalInfo()
    ptrace(PTRACE_GETSIGINFO, tid, ctypes.addressof(info))
    code = ctypes.c_int32(info[1]).value
    return code, info[2] if 0 < code < SI_KERNEL else None


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"SIGRTMIN{number - signal.SIGRTMIN:+}"


def reset_signals() -> None:
    """Gives every signal its default action, even the two that glibc's sigaction refuses to touch."""
    default = (ctypes.c_uint64 * 4)()
    for number in range(1, signal.NSIG):
        libc.syscall(_SYS_RT_SIGACTION, number, ctypes.addressof(default), 0, 8)


def block_signals(blocked: bool) -> None:
    libc.sigprocmask(signal.SIG_SETMASK, (ctypes.c_int64 * 16)(-blocked), None)


def open_child_events() -> int:
    """A descriptor that becomes readable when a child or a tracee has something to report."""
    signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGCHLD])
    mask = ctypes.c_uint64(1 << (signal.SIGCHLD - 1))
    descriptor: int = libc.syscall(_SYS_SIGNALFD4, -1, ctypes.addressof(mask), 8, os.O_CLOEXEC)
    if descriptor < 0:
        raise OSError(f"signalfd: {last_error()}")
    return descriptor


def set_inspectable(inspectable: bool) -> None:
    """Whether other processes of this user may trace this one, or open its descriptors through /proc."""
    libc.syscall(_SYS_PRCTL, _PR_SET_DUMPABLE, inspectable, 0, 0)


def forbid_core(pid: int) -> None:
    """The kernel starts a piped handler, such as apport, at any limit but 1. No core file fits in that."""
    with suppress(OSError, ValueError):  # gone, or its hard limit is 0
        resource.prlimit(pid, resource.RLIMIT_CORE, (1, 1))


def leave_keyring() -> None:
    """No namespace hides the keys of the user's login. Docker forbids this, and makes a ring itself."""
    libc.syscall(_SYS_KEYCTL, _KEYCTL_JOIN_SESSION_KEYRING, 0, 0, 0)


def forbid_new_privileges() -> None:
    """Makes set-user-ID programs powerless. Under snap, Docker cannot be asked to do this."""
    libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def adopt_orphans() -> None:
    libc.syscall(_SYS_PRCTL, _PR_SET_CHILD_SUBREAPER, 1, 0, 0)


def hide_descriptors() -> None:
    """Keeps all but the standard streams from attempts. They stay open: this code is read through one."""
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        if descriptor > 2:
            libc.ioctl(descriptor, _FIOCLEX)
