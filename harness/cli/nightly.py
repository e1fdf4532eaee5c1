"""`crashmatrix plan`, `merge` and `diff`: a run that is spread over machines, night after night."""

import gc
import sys
from pathlib import Path
from typing import Annotated

import typer

from harness.cli import options

MOST_JOBS = 250  # GitHub refuses a matrix of more than 256


def plan(
    everything: options.Everything = False,
    changed_since: Annotated[
        str | None, typer.Option(metavar="REVISION", help="Only the cells that changed since this commit.")
    ] = None,
    max_jobs: Annotated[
        int, typer.Option(min=1, metavar="N", help="With more environments than this, jobs take several.")
    ] = MOST_JOBS,
    project: options.ProjectFolder = Path(),
) -> None:
    """Print a JSON list of jobs, one for each environment, with their options for `run`.

    Example: crashmatrix plan --all --changed-since origin/main
    """
    import msgspec

    from harness.projects.jobs import all_jobs, touched_jobs
    from harness.spec.project import load_project

    loaded = load_project(project)
    if changed_since is None:
        jobs = all_jobs(loaded, everything, max_jobs)
    else:
        jobs = touched_jobs(loaded, changed_since, everything, max_jobs)
    typer.echo(msgspec.json.encode(jobs))


def merge(
    parts: Annotated[list[Path], typer.Argument(metavar="DIR...", help="What each shard wrote.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the whole table.")],
    previous: Annotated[
        Path | None,
        typer.Option(metavar="RESULTS", help="The run before: keep its history, and show what changed."),
    ] = None,
    allow_missing: Annotated[
        bool, typer.Option("--allow-missing", help="Show the cells of absent shards as missing.")
    ] = False,
    allow_mismatched: Annotated[
        bool,
        typer.Option("--allow-mismatched", help="Join results of different plans; the newest cell wins."),
    ] = False,
) -> None:
    """Join shards into the table of a whole run, and exit as that run would.

    Example: crashmatrix merge shards/* --out results
    """
    from harness.cli.report import show
    from harness.projects.runs import merge_folders
    from harness.verdicts.status import exit_status

    gc.disable()  # as in `report`
    merged = merge_folders(
        parts, out, previous, allow_missing=allow_missing, allow_mismatched=allow_mismatched
    )
    show(merged, out)
    raise typer.Exit(exit_status(merged))


def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="A results.json, or its folder.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="A later one.")],
    as_json: options.Json = False,
) -> None:
    """List new crashes, fixes and changed signatures. Exits with 1 if anything but noise changed.

    Example: crashmatrix diff last-night/ results/
    """
    from rich.console import Console

    from harness.files import json_by_lines
    from harness.reports.terminal import print_changes
    from harness.verdicts.changes import changes
    from harness.verdicts.results import SCHEMA, read_results

    gc.disable()  # as in `report`
    before, after = read_results(old), read_results(new)
    found = changes(before, after)
    if as_json:
        sys.stdout.buffer.write(json_by_lines({"schema": SCHEMA, "changes": found}))
    else:
        measured = {cell.key for cell in before.cells if cell.outcome.is_evidence}
        gone = measured - {cell.key for cell in after.cells} - set(after.missing())
        print_changes(found, len(gone), Console())
    raise typer.Exit(int(any(change.kind != "noise" for change in found)))


COMMANDS = {"plan": plan, "merge": merge, "diff": diff}
