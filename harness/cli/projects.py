"""`crashmatrix init` and `crashmatrix export`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder, or a repository's root.")],
    source: Annotated[
        str | None,
        typer.Option(
            "--source",
            metavar="SOURCE",
            help="Where the project gets crashmatrix: a git+https:// address, a wheel or a checkout. "
            "Default: where this copy came from.",
        ),
    ] = None,
) -> None:
    """Start a project, with a first case, a noxfile and the nightly workflow. Nothing is overwritten.

    In a Python project that case is its tests, run on its working tree. Elsewhere it is a real crash.

    Example: crashmatrix init my-crashes
    """
    from harness.projects.origin import named_origin, own_origin
    from harness.projects.starting import start_project
    from harness.search.own_tests import files_for_own_tests
    from harness.text import printable

    origin = own_origin() if source is None else named_origin(source)
    written, kept = start_project(folder, origin, files_for_own_tests(folder))
    lines = [f"Wrote into {folder}:", *(f"  {name}" for name in written)]
    lines += [f"Kept your own {name}; `init` into an empty folder shows what to add to it." for name in kept]
    lines.append(f"nox and the nightly run install crashmatrix from {origin.requirement.rpartition(' ')[2]}")
    if origin.is_on_this_machine:
        lines.append("GitHub cannot reach that: put an address into .github/crashmatrix.txt before you push.")
    lines.append(f"Next: cd {shlex.quote(str(folder))} && crashmatrix run")
    typer.echo(printable("\n".join(lines)))


COMMANDS = {"init": init}
