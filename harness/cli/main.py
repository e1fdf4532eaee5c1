"""The command's entry and its one error handler. It imports little, to catch an early Ctrl-C."""

from __future__ import annotations

import errno
import io
import os
import signal
import sys

TYPE_CHECKING = False  # importing `typing` takes longer than all the rest
if TYPE_CHECKING:
    from typing import Any, NoReturn


class _Interrupted(BaseException):
    """Unlike KeyboardInterrupt, typer lets it through with its notes."""

    def __init__(self, number: int) -> None:
        self.number = number


def _interrupt(number: int, frame: object) -> NoReturn:
    signal.signal(number, signal.SIG_DFL)  # a second one ends it at once
    raise _Interrupted(number)


class _Output(io.FileIO):
    """A stream that outlasts its reader. typer and rich would end with status 1, which means a crash."""

    is_broken = False

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            self.is_broken = True
            return len(data)


def _text_stream(output: _Output, encoding: str) -> io.TextIOWrapper:
    # A terminal may lack letters that a case prints.
    return io.TextIOWrapper(io.BufferedWriter(output), encoding, "backslashreplace", line_buffering=True)


def _fail(error: BaseException, message: str, status: int) -> NoReturn:
    from harness.text import printable

    sys.stdout.flush()
    print(printable("\n".join([message, *getattr(error, "__notes__", ())])), file=sys.stderr, flush=True)
    # Other threads may be in the middle of a download, and the cache is safe from that at any moment.
    os._exit(status)


def main() -> None:
    try:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, _interrupt)
        _run()
    except _Interrupted as error:
        _fail(error, "Interrupted.", 128 + error.number)


def _run() -> None:
    from harness.cli.application import application
    from harness.errors import CrashmatrixError

    output = _Output(1, "w", closefd=False)
    sys.stdout = _text_stream(output, sys.stdout.encoding)
    sys.stderr = _text_stream(_Output(2, "w", closefd=False), sys.stderr.encoding)
    try:
        application()(prog_name="crashmatrix")
    except SystemExit as ending:
        sys.stdout.flush()
        sys.stderr.flush()
        # Work that ran out of time may still be downloading, and Python would wait for it.
        os._exit(128 + signal.SIGPIPE if output.is_broken else int(ending.code or 0))
    except CrashmatrixError as error:
        _fail(error, f"error: {error}", error.exit_status)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            said = "The disk is full.\nFree some space (`crashmatrix clean`), or set --max-disk."
        else:
            said = f"{error}\nRun `crashmatrix doctor`."
        _fail(error, f"error: {said}", CrashmatrixError.exit_status)
    except Exception as error:
        import traceback

        # Python's own status for this, 1, would read as a crash that was found.
        _fail(error, f"{traceback.format_exc()}error: This is a fault in crashmatrix. Please report it.", 3)
