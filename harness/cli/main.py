"""The `crashmatrix` command: its list of subcommands, and the one error handler."""

import errno
import io
import os
import signal
import sys
from typing import Annotated, NoReturn

import typer

from harness.cli import check, machine, nightly, projects, report, run, schema, search, shell
from harness.errors import CrashmatrixError

# Each lists its commands in COMMANDS, and imports anything heavy inside their functions.
_MODULES = (search, run, check, report, nightly, projects, shell, machine, schema)


class _Interrupted(BaseException):
    """Unlike KeyboardInterrupt, typer lets it through with its notes."""

    def __init__(self, number: int) -> None:
        self.number = number


def _interrupt(number: int, frame: object) -> NoReturn:
    signal.signal(number, signal.SIG_DFL)  # a second one ends it at once
    raise _Interrupted(number)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"crashmatrix {version('crashmatrix')}")
        raise typer.Exit


def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Which versions have this native crash, is it the same crash, and how sure are we?

    Start with: crashmatrix bisect repro.py 'numpy>=1.17,<1.25'
    """


def application() -> typer.Typer:
    settings = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
    app = typer.Typer(
        no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False, context_settings=settings
    )
    app.callback()(_top)
    for module in _MODULES:
        for name, command in module.COMMANDS.items():
            app.command(name)(command)
    return app


def _fail(error: BaseException, message: str, status: int) -> NoReturn:
    from harness.text import printable

    sys.stdout.flush()
    print(printable("\n".join([message, *getattr(error, "__notes__", ())])), file=sys.stderr, flush=True)
    # Other threads may be in the middle of a download, and the cache is safe from that at any moment.
    os._exit(status)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack letters that a case prints
        sys.stdout.reconfigure(errors="backslashreplace")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    try:
        application()(prog_name="crashmatrix")
    except _Interrupted as error:
        _fail(error, "Interrupted.", 128 + error.number)
    except CrashmatrixError as error:
        _fail(error, f"error: {error}", error.exit_status)
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        step = (
            "Free some space (`crashmatrix clean`), or set --max-disk."
            if is_full
            else "Run `crashmatrix doctor`."
        )
        _fail(
            error, f"error: {'The disk is full.' if is_full else error}\n{step}", CrashmatrixError.exit_status
        )
    except Exception as error:
        import traceback

        # Python's own status for this, 1, would read as a crash that was found.
        _fail(error, f"{traceback.format_exc()}error: This is a fault in crashmatrix. Please report it.", 3)
