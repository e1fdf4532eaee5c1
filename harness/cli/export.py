"""`crashmatrix export`."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli import options
from harness.cli.search_options import Resolving, Running, read_request
from harness.errors import BadInput


def export(
    target: Annotated[
        str,
        typer.Argument(
            metavar="CASE[/VARIANT] | REPRODUCER",
            help="A case (by default its first trigger), or a reproducer.",
        ),
    ],
    specs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ENV | SPEC...]", help="The case's environment, or the reproducer's packages."
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder. Default: named after the cell.")
    ] = None,
    results: Annotated[
        Path | None,
        typer.Option("--results", metavar="RESULTS", help="Where the cell was measured. Default: results/."),
    ] = None,
    project: options.ProjectFolder = Path(),
    *,
    running: Running,
    resolving: Resolving,
    measuring: options.Measuring,
) -> None:
    """Write one cell as a folder that builds and runs with Docker alone, to send with a bug report.

    Example: crashmatrix export conv-dataloader/eight-threads torch-1.8.0 --out repro

    Example: crashmatrix export repro.py numpy==1.23.2
    """
    from harness.cli.display import Display
    from harness.projects.exporting import export_case
    from harness.search.cases import open_project
    from harness.search.exporting import export_question
    from harness.search.request import opened
    from harness.spec.plan import names_a_reproducer
    from harness.text import printable

    conditions = measuring.conditions()
    with Display() as display:
        if names_a_reproducer(target, project):
            if results:
                raise BadInput("--results is for a case; a reproducer is measured anew.", "Leave it out.")
            with opened(read_request(target, specs, conditions, running, resolving), display) as search:
                folder = export_question(search, out)
        elif any((*running, *resolving)):
            raise BadInput(
                f"There is no file {target}, and a case has its environments.", "Name one of those."
            )
        else:
            folder = export_case(
                open_project(project), target, specs or ["*"], results, out, conditions, display
            )
    typer.echo(printable(f"Wrote {folder}. Its README.md has the two commands that build and run it."))


COMMANDS = {"export": export}
