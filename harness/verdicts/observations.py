"""What the supervisor saw of one attempt. These are stored; everything else is derived from them."""

from types import NoneType
from typing import Literal

from msgspec import Struct, field


class Frame(Struct, frozen=True, omit_defaults=True):
    """A native frame. Stripped code leaves only the module, and only debug information gives a line."""

    # msgspec never omits a default that a factory makes, so JSON has these three even where they are null.
    function: str | None = field(default_factory=NoneType)  # demangled
    module: str | None = field(default_factory=NoneType)  # the file's name, without its folder
    offset: int | None = field(default_factory=NoneType)  # of the instruction, from the module's start
    file: str | None = None  # the source file, as the compiler recorded it
    line: int | None = None


class PythonFrame(Struct, frozen=True):
    function: str
    file: str
    line: int


class Stack(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One thread at one moment, innermost frame first."""

    pid: int
    first: bool = False  # whether this is the process that the attempt started
    command: str = ""
    main_thread: bool = True
    frames: tuple[Frame, ...] = ()
    python: tuple[PythonFrame, ...] = ()
    frames_from: int | None = None  # only inside results.json, which writes a cell's equal stacks once


class Death(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A process that died of a signal which the supervisor did not send, or ended in a crash's handler."""

    signal: str  # "SIGSEGV"
    stack: Stack  # without frames where the attempt was not traced
    address: int | None = None  # of a real fault
    at_stack_end: bool = False  # that address lies close to the stack pointer, as in an overflow
    in_handler: bool = False  # the signal's handler ended the process, so its parent saw no such signal
    main_python: tuple[PythonFrame, ...] = ()  # the main thread's stack, if the thread that died had none


class Hang(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The tree as it stood at the time limit."""

    state: Literal["blocked", "busy"]
    stacks: tuple[Stack, ...] = ()  # the most telling one first


class Raised(Struct, frozen=True):
    """The exception that ended the program, as it printed it."""

    type: str
    message: str = ""

    def __str__(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type


class Attempt(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One fresh process tree."""

    seconds: float
    traced: bool
    exit_status: int | None = None  # of the first process, if it ended itself
    deaths: tuple[Death, ...] = ()  # in order of time
    hang: Hang | None = None
    oom: str | None = None  # the evidence that the memory limit was reached
    spoiled: str | None = None  # why this attempt proves nothing: another limit of ours, a starved machine
    unseen: str | None = None  # what could not be watched, and why
    failed_children: tuple[str, ...] = ()  # commands of the last traced children that exited with an error
    left_over: tuple[str, ...] = ()  # commands of the processes that outlived the first, and that we ended
    stdout: str = ""
    stderr: str = ""
