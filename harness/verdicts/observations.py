"""What the supervisor saw of one attempt. These are stored; everything else is derived from them."""

from typing import Literal

from msgspec import Struct


class Frame(Struct, frozen=True):
    """A native frame. Stripped code leaves only the module."""

    function: str | None = None  # demangled
    module: str | None = None  # the file's name, without its folder
    offset: int | None = None  # of the instruction, from the module's start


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
    """A process that died of a signal which the supervisor did not send."""

    signal: str  # "SIGSEGV"
    stack: Stack  # without frames where the attempt was not traced
    address: int | None = None  # of a real fault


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
    stdout: str = ""
    stderr: str = ""
