"""Finds the exception that ended a program, and its traceback, in what the program wrote."""

import re
from typing import NamedTuple

from harness.verdicts.observations import PythonFrame, Raised

_LONGEST_MESSAGE = 1000

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_GROUP_HEADER = "  + Exception Group Traceback (most recent call last):"
_HEADER = "Traceback (most recent call last):"
_FRAME = re.compile(r'  File "(?P<file>.*)", line (?P<line>\d{1,9})(?:, in (?P<function>.*))?')
_CUT = re.compile(r"\[\.\.\. \d+ bytes cut \.\.\.\]")
_EXCEPTION = re.compile(r"(?P<type>[^\W\d][\w.<>]*)(?::(?: (?P<message>.*))?)?")
_CHAIN = ("During handling of the above exception", "The above exception was the direct cause")
# What Python prints before a traceback that did not end the program.
_ASIDE = re.compile(
    r"Exception ignored|Exception in thread|Error in atexit|Error processing line"
    r"|(Unhandled )?[eE]xception (in|from) |Process \S+:$|future: <|--- Logging error"
)
# What else can follow a message without being part of it.
_NOISE = re.compile(r"Fatal Python error|terminate called|\S+:\d+: \w*Warning: ")

_PANIC = re.compile(
    r"^thread '(?P<thread>[^\n]*?)'(?: \(\d+\))? panicked at "
    r"(?:'(?P<quoted>(?s:.{0,2000}?))', \S+:\d+(?::\d+)?$"  # before Rust 1.73
    r"|[^\n]*:\d+:\d+:\n(?P<plain>(?:(?!note: |stack backtrace:)[^\n]+\n?)*))",
    re.MULTILINE,
)


class Failure(NamedTuple):
    """An exception that ended the program, or one of its tests."""

    exception: Raised
    traceback: tuple[PythonFrame, ...] = ()  # innermost first; a SyntaxError's frame has no function
    test: str | None = None


def plain(output: str) -> str:
    """Without colours, and with Unix line ends."""
    return _COLOUR.sub("", output).replace("\r\n", "\n")


def failure_in(stderr: str) -> Failure | None:
    """The last uncaught Python exception of the main thread, or else a Rust panic."""
    return _python_exception(plain(stderr).split("\n")) or _rust_panic(plain(stderr))


def raised(stderr: str) -> Raised | None:
    failure = failure_in(stderr)
    return failure.exception if failure else None


def traceback_of(stderr: str) -> tuple[PythonFrame, ...]:
    """The frames of the exception that ended the program, innermost first."""
    failure = failure_in(stderr)
    return failure.traceback if failure else ()


def _python_exception(lines: list[str]) -> Failure | None:
    found: Failure | None = None
    frames: list[PythonFrame] = []
    in_traceback = in_group = after_cut = False
    aside = False  # whether the current traceback is one that did not end the program
    previous = ""
    for index, line in enumerate(lines):
        if in_group:
            line = line.removeprefix("  | ")
        if line.endswith((_HEADER, _GROUP_HEADER)) and not line.startswith("    "):
            in_traceback, in_group, after_cut = True, line.endswith(_GROUP_HEADER), False
            frames = []
            if not previous.startswith(_CHAIN):
                # A message can quote the traceback of another process, as those of worker pools do.
                quoted = found and (line.startswith("Original ") or previous.endswith(":"))
                aside = bool(quoted or _ASIDE.match(previous))
        elif _CUT.fullmatch(line):
            in_traceback, after_cut = False, True
        elif frame := _FRAME.fullmatch(line):
            # The header may have been cut. A SyntaxError in the script has none, and names no function.
            if not in_traceback and (after_cut or not frame["function"]):
                in_traceback, after_cut, aside, frames = True, False, False, []
            frames.append(PythonFrame(frame["function"] or "", frame["file"], int(frame["line"])))
        elif in_traceback and (exception := _EXCEPTION.fullmatch(line)):
            if not aside:
                rest = [] if in_group else _continuation(lines, index + 1)
                message = "\n".join([exception["message"] or "", *rest])
                found = Failure(_tidy(exception["type"], message), tuple(reversed(frames)))
            in_traceback = in_group = False
        previous = line or previous
    return found


def _continuation(lines: list[str], start: int) -> list[str]:
    """The further lines of a message."""
    rest = []
    for line in lines[start : start + 40]:
        if line.startswith((_HEADER, *_CHAIN)) or _ASIDE.match(line) or _NOISE.match(line):
            break
        rest.append(line)
    return rest


def _rust_panic(text: str) -> Failure | None:
    panics = list(_PANIC.finditer(text))
    panic = next((panic for panic in panics if panic["thread"] == "main"), panics[0] if panics else None)
    return Failure(_tidy("panic", panic["quoted"] or panic["plain"] or "")) if panic else None


def _tidy(kind: str, message: str) -> Raised:
    return Raised(kind, message.strip()[:_LONGEST_MESSAGE])
