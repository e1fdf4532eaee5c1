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
# What Python prints before a traceback that did not end the program: in clean-up, or in a thread or a child.
_IGNORED = re.compile(
    r"Exception ignored(?! in thread)|Error in atexit|Error processing line|--- Logging error"
)
_ASIDE = re.compile(r"(Unhandled )?[eE]xception (ignored )?(in|from) |Process \S+:$|future: <")
# What else can follow a message without being part of it.
_NOISE = re.compile(r"Fatal Python error|terminate called|\S+:\d+: \w*Warning: ")

_PANIC = re.compile(
    r"^thread '(?P<thread>[^\n]*?)'(?: \(\d+\))? panicked at "
    r"(?:'(?P<quoted>(?s:.{0,2000}?))', \S+:\d+(?::\d+)?$"  # before Rust 1.73
    r"|[^\n]*:\d+:\d+:\n(?P<plain>(?:(?!note: |stack backtrace:)[^\n]+\n?)*))",
    re.MULTILINE,
)


class Traceback(NamedTuple):
    """An exception as it was printed."""

    exception: Raised
    frames: tuple[PythonFrame, ...] = ()  # innermost first; a SyntaxError's frame has no function
    is_aside: bool = False  # it ended a thread, a child process or a test, and the program went on
    test: str | None = None


def plain(output: str) -> str:
    """Without colours, and with Unix line ends."""
    return _COLOUR.sub("", output).replace("\r\n", "\n")


def tracebacks_in(stderr: str) -> list[Traceback]:
    """The asides in their order, then the main thread's last exception, or else a Rust panic."""
    text = plain(stderr)
    printed = _python_tracebacks(text.split("\n"))
    ending = [one for one in printed if not one.is_aside][-1:] or _rust_panic(text)
    return [one for one in printed if one.is_aside] + ending


def raised(stderr: str) -> Raised | None:
    """The exception that ended the program."""
    return next((one.exception for one in tracebacks_in(stderr) if not one.is_aside), None)


def traceback_of(stderr: str) -> tuple[PythonFrame, ...]:
    """The frames of the exception that ended the program, innermost first."""
    return next((one.frames for one in tracebacks_in(stderr) if not one.is_aside), ())


def _python_tracebacks(lines: list[str]) -> list[Traceback]:
    """Of a chain of exceptions, only the last counts. Those that Python says it ignored are left out."""
    found: list[Traceback] = []
    frames: list[PythonFrame] = []
    in_traceback = in_group = after_cut = aside = ignored = False
    previous = ""
    for index, line in enumerate(lines):
        if in_group:
            line = line.removeprefix("  | ")
        if line.endswith((_HEADER, _GROUP_HEADER)) and not line.startswith("    "):
            in_traceback, in_group, after_cut, frames = True, line.endswith(_GROUP_HEADER), False, []
            if not previous.startswith(_CHAIN):
                aside = bool(_ASIDE.match(previous))
                # A message can quote the traceback of another process, as those of worker pools do.
                quoted = line.startswith("Original ") or (previous.endswith(":") and not aside)
                ignored = bool(_IGNORED.match(previous) or (quoted and any(not x.is_aside for x in found)))
            elif found and aside and not ignored:
                found.pop()
        elif _CUT.fullmatch(line):
            in_traceback, after_cut = False, True
        elif frame := _FRAME.fullmatch(line):
            # The header may have been cut. A SyntaxError in the script has none, and names no function.
            if not in_traceback and (after_cut or not frame["function"]):
                in_traceback, after_cut, aside, ignored, frames = True, False, False, False, []
            frames.append(PythonFrame(frame["function"] or "", frame["file"], int(frame["line"])))
        elif in_traceback and (exception := _EXCEPTION.fullmatch(line)):
            if not ignored:
                rest = [] if in_group else _continuation(lines, index + 1)
                message = "\n".join([exception["message"] or "", *rest])
                found.append(Traceback(_tidy(exception["type"], message), tuple(reversed(frames)), aside))
            in_traceback = in_group = False
        previous = line or previous
    return found


def _continuation(lines: list[str], start: int) -> list[str]:
    """The further lines of a message."""
    rest = []
    for line in lines[start : start + 40]:
        if line.startswith((_HEADER, *_CHAIN)) or any(x.match(line) for x in (_IGNORED, _ASIDE, _NOISE)):
            break
        rest.append(line)
    return rest


def _rust_panic(text: str) -> list[Traceback]:
    panics = list(_PANIC.finditer(text))
    panic = next((panic for panic in panics if panic["thread"] == "main"), panics[0] if panics else None)
    return [Traceback(_tidy("panic", panic["quoted"] or panic["plain"] or ""))] if panic else []


def _tidy(kind: str, message: str) -> Raised:
    return Raised(kind, message.strip()[:_LONGEST_MESSAGE])
