"""The list of subcommands."""

from typing import Annotated

import typer

from harness.cli import (
    check,
    explain,
    export,
    machine,
    nightly,
    projects,
    reduce,
    report,
    run,
    schema,
    search,
    shell,
    triage,
)
from harness.cli.options import with_groups_spread

# Each lists its commands in COMMANDS, and imports anything heavy inside their functions.
_MODULES = (
    triage,
    search,
    reduce,
    explain,
    run,
    check,
    report,
    nightly,
    projects,
    export,
    shell,
    machine,
    schema,
)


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
            app.command(name)(with_groups_spread(command))
    return app
