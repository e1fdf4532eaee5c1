"""`crashmatrix shell`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from harness.cli import options
from harness.cli.search_options import Resolving, Running, read_request
from harness.errors import BadInput


def shell(
    case: Annotated[
        str, typer.Argument(metavar="CASE[/VARIANT]", help="A case of the project, or a reproducer.")
    ],
    environment: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ENV | SPEC...]", help="The case's environment, or packages for the reproducer."
        ),
    ] = None,
    command: Annotated[
        str | None, typer.Option("--command", "-c", metavar="TEXT", help="Run this in the shell, and leave.")
    ] = None,
    *,
    running: Running,
    resolving: Resolving,
    project: options.ProjectFolder = Path(),
    engine: options.Engine = None,
    set_env: options.SetEnv = None,
) -> None:
    """Open a cell's environment, with its files, its variables and gdb.

    Inside, `repro` runs the cell's command, `debug` loads it into gdb, and `core` saves a core file.

    Example: crashmatrix shell conv-dataloader/eight-threads torch-1.8.0

    Example: crashmatrix shell repro.py numpy==1.23.2
    """
    from msgspec.structs import replace

    from harness.cli.display import Display
    from harness.running.runner import Runner
    from harness.running.shell import prepared_shell
    from harness.search.cases import open_project
    from harness.spec.plan import select_cell

    conditions = options.Measuring(engine, set_env=set_env).conditions()
    path = Path(case.partition("::")[0])
    is_folder = path.is_dir() and not Path(f"{project}/cases/{case.partition('/')[0]}/case.yaml").exists()
    is_reproducer = is_folder or path.is_file() or path.suffix in (".py", ".ipynb", ".md", ".sh")
    if not is_reproducer and any((*running, *resolving)):
        raise BadInput(f"There is no file {case}, and a case has its environments.", "Name one of those.")
    loaded = None if is_reproducer else open_project(project)
    cell = select_cell(loaded, case, environment or ["*"]) if loaded else None
    with ExitStack() as stack:
        with Display() as display:
            root, locks = (loaded.root, loaded.locks) if loaded else (Path(), None)
            runner = stack.enter_context(Runner(conditions, display, root=root, locks=locks))
            if cell is None:
                from harness.search.grid import only_environment
                from harness.search.request import Search

                request = read_request(case, environment, conditions, running, resolving)
                search = Search(replace(request, build=replace(request.build, flavour="symbols")), runner)
                for note in search.request.reproducer.notes:
                    display.say(note)
                question = search.question()
                cell = search.trials(question).case, only_environment(search, question)
            enter = stack.enter_context(
                prepared_shell(runner, cell[0], cell[0].variants[0], cell[1], command)
            )
        status = enter()
    raise typer.Exit(status)


COMMANDS = {"shell": shell}
