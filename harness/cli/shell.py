"""`crashmatrix shell`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from harness.cli import options
from harness.errors import BadInput


def shell(
    case: Annotated[
        str, typer.Argument(metavar="CASE[/VARIANT]", help="A case of the project, or a script.")
    ],
    environment: Annotated[
        list[str] | None,
        typer.Argument(metavar="ENV | SPEC...", help="The case's environment, or the script's packages."),
    ] = None,
    command: Annotated[
        str | None, typer.Option("--command", "-c", metavar="TEXT", help="Run this in the shell, and leave.")
    ] = None,
    project: options.ProjectFolder = Path(),
    engine: options.Engine = None,
    set_env: options.SetEnv = None,
) -> None:
    """Open a cell's environment, with its files, its variables and gdb.

    Inside, `repro` runs the cell's command, and `debug` runs it under gdb.

    Example: crashmatrix shell conv-dataloader/eight-threads torch-1.8.0
    """
    from harness.cli.display import Display
    from harness.running.lab import Lab
    from harness.running.shell import prepared_shell
    from harness.spec.plan import select
    from harness.spec.project import load_project

    conditions = options.conditions_from(engine, set_env=set_env)
    loaded = load_project(project)
    plan = select(loaded, cases=[case], environments=environment or ["*"])
    if len(plan.cases) > 1 or len(plan.environments) > 1:
        names = ", ".join(one.name for one in plan.environments[:12])
        raise BadInput("A shell opens one case in one environment.", f"Name one of {names}.")
    with ExitStack() as stack:
        with Display() as display:
            lab = stack.enter_context(Lab(conditions, display, root=loaded.root, locks=loaded.locks))
            chosen = plan.cases[0]
            enter = stack.enter_context(
                prepared_shell(lab, chosen, chosen.variants[0], plan.environments[0], command)
            )
        status = enter()
    raise typer.Exit(status)


COMMANDS = {"shell": shell}
