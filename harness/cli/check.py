"""`crashmatrix check`."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli import options


def check(
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FILE]",
            help="Requirements, a pip or conda listing, a lock file or a bug report; - is standard input."
            " Default: the active environment.",
            show_default=False,
        ),
    ] = None,
    results: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Use this results.json instead of the built-in catalogue."),
    ] = None,
    constraints: Annotated[
        bool,
        typer.Option("--constraints", help="Print a pip constraints file that excludes affected releases."),
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Say which known crashes a list of versions has, without running or downloading anything.

    Exits with 1 if there is one, and with 0 if none is known.

    Example: crashmatrix check requirements.txt
    """
    import msgspec

    from harness.catalogue.build import load_catalogue
    from harness.catalogue.checking import check_versions
    from harness.catalogue.constraints import constraints_for
    from harness.catalogue.describing import describe
    from harness.inventory import read_version_list

    catalogue = load_catalogue(results)
    if file is None:
        from harness.inventory.installed import read_active_environment

        listed = read_active_environment()
    else:
        listed = read_version_list(file, allow_crates=True)
    answer = check_versions(listed, catalogue)
    if as_json:
        extra = {"constraints": constraints_for(listed, catalogue)} if constraints else {}
        typer.echo(msgspec.json.format(msgspec.json.encode(msgspec.structs.asdict(answer) | extra)))
    elif constraints:
        typer.echo(constraints_for(listed, catalogue), nl=False)
        for entry in answer.unusable:
            typer.echo(f"not used: {entry}", err=True)
    else:
        typer.echo(describe(answer))
    raise typer.Exit(1 if answer.findings else 0)


COMMANDS = {"check": check}
