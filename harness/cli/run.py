"""`crashmatrix run` and `crashmatrix lock`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from harness.cli import options
from harness.errors import CrashmatrixError


def run(
    everything: options.Everything = False,
    case: options.CaseNames = None,
    env: options.EnvironmentNames = None,
    shard: Annotated[str | None, typer.Option(metavar="I/N", help="Only the Ith of N parts, from 1.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write. Default: results/.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Finish a run that was cut short.")] = False,
    rates_from: Annotated[
        Path | None,
        typer.Option(
            metavar="RESULTS", help="Earlier results, whose crash rates tell a shard how often to try."
        ),
    ] = None,
    registry: Annotated[
        str | None, typer.Option(metavar="REPOSITORY", help="Pull images from here before building them.")
    ] = None,
    push: Annotated[bool, typer.Option("--push", help="Push the images to --registry.")] = False,
    images_only: Annotated[
        bool, typer.Option("--images-only", help="Build the images under Docker, and run no case.")
    ] = False,
    project: options.ProjectFolder = Path(),
    *,
    measuring: options.Measuring,
    as_json: options.Json = False,
) -> None:
    """Run every case in every environment, and write the table.

    Example: crashmatrix run --case conv-dataloader --env 'torch-1.8.*'
    """
    from rich.console import Console

    from harness.cli.display import Display
    from harness.projects.runs import RunRequest, build_images, run_matrix
    from harness.reports.github import announce
    from harness.reports.terminal import print_table
    from harness.search.cases import open_project
    from harness.verdicts.results import encode_results
    from harness.verdicts.status import exit_status

    conditions = measuring.conditions()
    request = RunRequest(
        out=out or project / "results",
        extended=everything,
        cases=case or (),
        environments=env or (),
        shard=shard,
        resume=resume,
        rates_from=rates_from,
        registry=registry,
        push=push,
    )
    with Display() as display:
        if images_only:
            succeeded = build_images(open_project(project), request, conditions, display)
            raise typer.Exit(0 if succeeded else CrashmatrixError.exit_status)
        results, push_failures = run_matrix(open_project(project), request, conditions, display)
    if as_json:
        sys.stdout.buffer.write(encode_results(results))
    else:
        print_table(results, Console())
    announce(results)
    typer.echo("\n".join([*push_failures, f"Wrote {request.out / 'index.html'}"]), err=True)
    raise typer.Exit(exit_status(results) or (CrashmatrixError.exit_status if push_failures else 0))


def lock(
    everything: options.Everything = False,
    env: options.EnvironmentNames = None,
    again: Annotated[
        bool, typer.Option("--again", help="Also resolve anew those whose locks still match.")
    ] = False,
    project: options.ProjectFolder = Path(),
    engine: options.Engine = None,
    max_disk: options.MaxDisk = None,
) -> None:
    """Write the locks that are missing, or that no longer match matrix.yaml.

    Each environment is installed and imported before its lock is written.

    Example: crashmatrix lock --all
    """
    from harness.cli.display import Display
    from harness.projects.runs import environments_to_lock, write_locks
    from harness.search.cases import open_project

    loaded, conditions = open_project(project), options.Measuring(engine, max_disk=max_disk).conditions()
    if not (chosen := environments_to_lock(loaded, env or (), everything, again)):
        typer.echo("Every lock matches matrix.yaml.")
        return
    with Display() as display:
        succeeded = write_locks(loaded, chosen, conditions, display)
    raise typer.Exit(0 if succeeded else CrashmatrixError.exit_status)


COMMANDS = {"run": run, "lock": lock}
