"""`crashmatrix report`."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from harness.verdicts.results import Results


def report(
    results: Annotated[Path, typer.Argument(help="A results.json, or its folder.")] = Path("results"),
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write. Default: beside results.json.")
    ] = None,
) -> None:
    """Make the page, README, heat map, CSV and badge from results.json. Nothing is run.

    Example: crashmatrix report results --out site
    """
    from harness.reports.publish import write_reports
    from harness.verdicts.results import read_results

    gc.disable()  # searching a large table's objects for cycles is slow, and the command is short-lived
    measured = read_results(results)
    folder = out or (results if results.is_dir() else results.parent)
    write_reports(measured, folder)
    show(measured, folder)


def show(results: "Results", folder: Path) -> None:
    from rich.console import Console

    from harness.reports.github import announce
    from harness.reports.terminal import print_table

    print_table(results, Console())
    announce(results)
    typer.echo(f"Wrote {folder / 'index.html'}", err=True)


COMMANDS = {"report": report}
