"""`crashmatrix init` and `crashmatrix export`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from harness.cli import options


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
    """Start a project, with one real crash, a noxfile and the nightly workflow. Nothing is overwritten.

    Example: crashmatrix init my-crashes
    """
    from harness.projects.origin import named_origin, own_origin
    from harness.projects.starting import start_project
    from harness.text import printable

    origin = own_origin() if source is None else named_origin(source)
    written, kept = start_project(folder, origin)
    lines = [f"Wrote into {folder}:", *(f"  {name}" for name in written)]
    lines += [f"Kept your own {name}; `init` into an empty folder shows what to add to it." for name in kept]
    lines.append(f"nox and the nightly run install crashmatrix from {origin.requirement.rpartition(' ')[2]}")
    if origin.is_on_this_machine:
        lines.append("GitHub cannot reach that: put an address into .github/crashmatrix.txt before you push.")
    lines.append(f"Next: cd {shlex.quote(str(folder))} && crashmatrix run")
    typer.echo(printable("\n".join(lines)))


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
    from msgspec.structs import replace

    from harness.cli.display import Display
    from harness.projects.exporting import export_cell
    from harness.running.runner import Runner
    from harness.spec.plan import select_cell
    from harness.spec.project import load_project
    from harness.text import printable
    from harness.verdicts.results import RESULTS_FILE, Results, read_results

    conditions = options.conditions_from(engine, timeout=timeout, set_env=set_env)
    loaded = load_project(project)
    chosen, place = select_cell(loaded, case, [environment])
    (variant,) = chosen.variants
    folder = out or Path(f"{chosen.name}-{variant.name}-{place.name}")
    usual = project / "results" / RESULTS_FILE
    measured = read_results(results or usual) if results or usual.exists() else Results(cells=())
    with Display() as display, Runner(conditions, display, root=loaded.root, locks=loaded.locks) as runner:
        chosen = replace(chosen, variants=(runner.conditions.applied_to(variant, place),))
        export_cell(runner.fetcher, chosen, place, runner.prepared(place).lock(), measured, folder)
    typer.echo(printable(f"Wrote {folder}. Its README.md has the two commands that build and run it."))


COMMANDS = {"init": init, "export": export}
