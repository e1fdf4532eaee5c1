"""`crashmatrix shell`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from harness.cli import options
from harness.cli import search_options as own
from harness.errors import BadInput


def shell(
    case: Annotated[
        str, typer.Argument(metavar="CASE[/VARIANT]", help="A case of the project, or a script.")
    ],
    environment: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ENV | SPEC...]", help="The case's environment, or the script's packages."),
    ] = None,
    command: Annotated[
        str | None, typer.Option("--command", "-c", metavar="TEXT", help="Run this in the shell, and leave.")
    ] = None,
    python: own.Python = None,
    from_file: own.From = None,
    companions: own.Companions = None,
    conda: own.Conda = False,
    day: own.Date = None,
    files: own.Files = None,
    arguments: own.Arguments = None,
    memory: own.Memory = None,
    project: options.ProjectFolder = Path(),
    engine: options.Engine = None,
    set_env: options.SetEnv = None,
) -> None:
    """Open a cell's environment, with its files, its variables and gdb.

    Inside, `repro` runs the cell's command, and `debug` loads it into gdb.

    Example: crashmatrix shell conv-dataloader/eight-threads torch-1.8.0

    Example: crashmatrix shell repro.py numpy==1.23.2
    """
    from harness.cli.display import Display
    from harness.running.runner import Runner
    from harness.running.shell import prepared_shell
    from harness.spec.plan import select_cell
    from harness.spec.project import load_project

    conditions = options.conditions_from(engine, set_env=set_env)
    is_script = Path(case).is_file() or case.endswith(".py")
    if not is_script and (python or from_file or companions or conda or day or files or arguments or memory):
        raise BadInput(f"There is no script {case}, and a case has its environments.", "Name one of those.")
    loaded = None if is_script else load_project(project)
    cell = select_cell(loaded, case, environment or ["*"]) if loaded else None
    with ExitStack() as stack:
        with Display() as display:
            root, locks = (loaded.root, loaded.locks) if loaded else (Path(), None)
            runner = stack.enter_context(Runner(conditions, display, root=root, locks=locks))
            if cell is None:
                from harness.cli import inquiry
                from harness.environments.releases import Releases
                from harness.search.sweeping import only_cell

                script = inquiry.script_at(Path(case), files, arguments, memory, environment, companions)
                request = inquiry.Request.read(script, environment, companions, python, from_file, day)
                releases = Releases(runner.fetcher, conda)
                cell = only_cell(runner, request.question(releases), releases)
            enter = stack.enter_context(
                prepared_shell(runner, cell[0], cell[0].variants[0], cell[1], command)
            )
        status = enter()
    raise typer.Exit(status)


COMMANDS = {"shell": shell}
