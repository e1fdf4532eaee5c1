"""Options that several commands share. A group of them is a NamedTuple, which a command takes as one."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

if TYPE_CHECKING:
    from harness.running.runner import Conditions


class EngineName(StrEnum):
    DOCKER = "docker"
    SANDBOX = "sandbox"


Engine = Annotated[
    EngineName | None,
    typer.Option("--engine", help="What isolates the cases. Default: whichever suits and works here."),
]
Attempts = Annotated[
    int | None,
    typer.Option(
        "--attempts",
        min=1,
        max=100_000,
        metavar="N",
        help="Exactly N attempts a cell. Default: as many as it takes.",
    ),
]
Timeout = Annotated[
    str | None,
    typer.Option("--timeout", metavar="SECONDS", help="The time after which an attempt is a hang."),
]
SetEnv = Annotated[
    list[str] | None,
    typer.Option("--set-env", metavar="KEY=VALUE", help="A variable for every attempt. Repeatable."),
]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, max=1024, metavar="N", help="Attempts at once. Default: one a core."),
]
MaxDisk = Annotated[
    str | None,
    typer.Option("--max-disk", metavar="SIZE", help="Keep the cache and images within SIZE, such as 12GB."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document, and nothing else, on stdout.")]

ProjectFolder = Annotated[
    Path, typer.Option("--project", metavar="DIR", help="The folder with matrix.yaml and cases/.")
]
Everything = Annotated[bool, typer.Option("--all", help="Add the environments marked as extended.")]
CaseNames = Annotated[
    list[str] | None,
    typer.Option("--case", metavar="NAME", help="Only this case, or CASE/VARIANT. Repeatable; globs work."),
]
EnvironmentNames = Annotated[
    list[str] | None,
    typer.Option("--env", metavar="NAME", help="Only this environment. Repeatable; globs work."),
]


class Measuring(NamedTuple):
    """The options of every command that measures."""

    engine: Engine = None
    attempts: Attempts = None
    timeout: Timeout = None
    set_env: SetEnv = None
    jobs: Jobs = None
    max_disk: MaxDisk = None

    def conditions(self) -> "Conditions":
        from harness.running.runner import Conditions
        from harness.spec.requirements import parse_variable
        from harness.spec.values import parse_seconds, parse_size

        return Conditions(
            engine=self.engine.value if self.engine else None,
            attempts=self.attempts,
            timeout=None if self.timeout is None else parse_seconds(self.timeout),
            variables=dict(map(parse_variable, self.set_env or ())),
            jobs=self.jobs,
            max_disk=None if self.max_disk is None else parse_size(self.max_disk),
        )


def with_groups_spread(command: Callable[..., None]) -> Callable[..., None]:
    """The command as typer needs it: with a parameter for each option, where it has one for a group."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        if hasattr(parameter.annotation, "_fields"):
            groups[parameter.name] = parameter.annotation
            parameters += inspect.signature(parameter.annotation).parameters.values()
        else:
            parameters.append(parameter)

    def spread(**values: Any) -> None:
        gathered = {name: group(*map(values.pop, group._fields)) for name, group in groups.items()}
        command(**values, **gathered)

    spread.__doc__ = command.__doc__
    spread.__annotations__ = {one.name: one.annotation for one in parameters}
    by_keyword = [one.replace(kind=inspect.Parameter.KEYWORD_ONLY) for one in parameters]
    setattr(spread, "__signature__", inspect.Signature(by_keyword))  # noqa: B010
    return spread
