"""`crashmatrix export`."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli import options


def export(
    case: Annotated[
        str, typer.Argument(metavar="CASE[/VARIANT]", help="Without a variant, the case's first trigger.")
    ],
    environment: Annotated[str, typer.Argument(metavar="ENV", help="An environment of matrix.yaml.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder. Default: CASE-VARIANT-ENV.")
    ] = None,
    results: Annotated[
        Path | None,
        typer.Option("--results", metavar="RESULTS", help="Where the cell was measured. Default: results/."),
    ] = None,
    project: options.ProjectFolder = Path(),
    engine: options.Engine = None,
    timeout: options.Timeout = None,
    set_env: options.SetEnv = None,
) -> None:
    """Write one cell as a folder that builds and runs with Docker alone, to send with a bug report.

    Example: crashmatrix export conv-dataloader/eight-threads torch-1.8.0 --out repro
    """

    from harness.cli.display import Display
    from harness.projects.exporting import export_cell
    from harness.running.runner import Runner
    from harness.search.cases import open_project
    from harness.spec.plan import select_cell
    from harness.text import printable
    from harness.verdicts.results import RESULTS_FILE, Results, read_results

    conditions = options.Measuring(engine, timeout=timeout, set_env=set_env).conditions()
    loaded = open_project(project)
    chosen, place = select_cell(loaded, case, [environment])
    (variant,) = chosen.variants
    folder = out or Path(f"{chosen.name}-{variant.name}-{place.name}")
    usual = project / "results" / RESULTS_FILE
    measured = read_results(results or usual) if results or usual.exists() else Results(cells=())
    with Display() as display, Runner(conditions, display, root=loaded.root, locks=loaded.locks) as runner:
        export_cell(runner, chosen, place, measured, folder)
    typer.echo(printable(f"Wrote {folder}. Its README.md has the two commands that build and run it."))


COMMANDS = {"export": export}
