"""`crashmatrix run` and `crashmatrix lock`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from harness.cli import options
from harness.errors import BadInput, Broken, CrashmatrixError, Unavailable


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
    project: options.ProjectFolder = Path(),
    engine: options.Engine = None,
    attempts: options.Attempts = None,
    timeout: options.Timeout = None,
    set_env: options.SetEnv = None,
    jobs: options.Jobs = None,
    max_disk: options.MaxDisk = None,
    as_json: options.Json = False,
) -> None:
    """Run every case in every environment, and write the table.

    Example: crashmatrix run --case conv-dataloader --env 'torch-1.8.*'
    """
    from rich.console import Console

    from harness.cli.display import Display
    from harness.environments.settings import registries_only
    from harness.reports.github import announce
    from harness.reports.publish import check_folder, write_reports
    from harness.reports.terminal import print_table
    from harness.running.journal import Journal
    from harness.running.preparation import stored_lock
    from harness.running.publication import Publication
    from harness.running.runner import Runner
    from harness.running.spelling import check_names
    from harness.spec.plan import parse_shard, select
    from harness.spec.project import load_project
    from harness.verdicts.results import Shard, encode_results, read_results
    from harness.verdicts.status import exit_status

    conditions = options.conditions_from(engine, attempts, timeout, set_env, jobs, max_disk)
    if push and not registry:
        raise BadInput("--push needs --registry.", "Name the repository to push to.")
    if registry and (registries_only() or engine == "sandbox"):
        raise BadInput("--registry needs Docker, and CRASHMATRIX_REGISTRIES_ONLY unset.", "Leave it out.")
    loaded = load_project(project)
    plan = select(loaded, extended=everything, cases=case or (), environments=env or ())
    part = None
    if shard is not None:
        index, count = parse_shard(shard)
        sizes = {environment.name: plan.cells_per_environment for environment in plan.environments}
        plan, part = plan.shard(index, count), Shard(index=index, count=count, plan=plan.digest, cells=sizes)
    for environment in plan.environments:
        stored_lock(environment, loaded.locks, loaded.root)
    check_names(loaded, plan)
    folder, is_whole = out or project / "results", not (case or env or shard)
    check_folder(folder, everything=is_whole)
    reference = read_results(rates_from) if rates_from else None

    with Journal(folder) as journal, Display() as display:
        publication = Publication(loaded, folder, journal, resume)
        try:
            with Runner(
                conditions,
                display,
                root=loaded.root,
                locks=loaded.locks,
                builds_images=True,
                registry=registry,
                pushes=push,
            ) as runner:
                results, own = publication.measure(runner, plan, part, reference)
        except BaseException as error:
            if kept := len(journal.read()):
                error.add_note(
                    f"{kept} finished cells are kept: the same command with --resume does the rest."
                )
            raise
    write_reports(results, folder, everything=is_whole)
    if as_json:
        sys.stdout.buffer.write(encode_results(own))
    else:
        print_table(own, Console())
    announce(own)
    typer.echo("\n".join([*runner.push_failures, f"Wrote {folder / 'index.html'}"]), err=True)
    raise typer.Exit(exit_status(own) or (3 if runner.push_failures else 0))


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
    from harness.running.preparation import PreparedEnvironment, has_current_lock
    from harness.running.runner import Runner
    from harness.running.threads import side_by_side
    from harness.spec.model import Environment
    from harness.spec.plan import choose_environments
    from harness.spec.project import load_project

    loaded = load_project(project)
    chosen = [
        environment
        for environment in choose_environments(loaded, env or (), everything)
        if not environment.floating
        and (again or not has_current_lock(environment, loaded.locks, loaded.root))
    ]
    if not chosen:
        typer.echo("Every lock matches matrix.yaml.")
        return
    conditions = options.conditions_from(engine, max_disk=max_disk)
    with Display() as display, Runner(conditions, display, root=loaded.root, locks=loaded.locks) as runner:

        def fails(environment: Environment) -> bool:
            try:
                made = PreparedEnvironment(runner, environment, anew=True).lock()
                display.say(f"{environment.name}: locked {len(made.packages)} packages.")
            except (Broken, Unavailable) as error:
                display.say(f"{environment.name}: not locked. {error}")
                return isinstance(error, Broken) or not environment.optional
            return False

        failures = side_by_side(fails, chosen, runner.cores.count)
    raise typer.Exit(CrashmatrixError.exit_status if any(failures) else 0)


COMMANDS = {"run": run, "lock": lock}
