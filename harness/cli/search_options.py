"""Options that try, bisect, blame and shell share."""

from pathlib import Path
from typing import Annotated

import typer

ScriptFile = Annotated[Path, typer.Argument(metavar="SCRIPT", help="The reproducer, a Python script.")]
Python = Annotated[
    str | None,
    typer.Option("--python", metavar="X.Y", help="Hold this Python. Default: one that has wheels."),
]
Companions = Annotated[
    list[str] | None,
    typer.Option("--with", metavar="SPEC", help="A package to install that is no axis. Repeatable."),
]
Conda = Annotated[bool, typer.Option("--conda", help="Take the packages from conda-forge instead of PyPI.")]
Date = Annotated[
    str | None,
    typer.Option("--date", metavar="DAY", help="Resolve as of this day. Default: each release's own."),
]
Files = Annotated[
    list[Path] | None,
    typer.Option("--file", metavar="PATH", help="A file to put beside the script. Repeatable."),
]
Arguments = Annotated[
    str | None, typer.Option("--args", metavar="TEXT", help="The script's arguments, split as a shell would.")
]
Memory = Annotated[
    str | None,
    typer.Option("--memory", metavar="SIZE", help="The memory limit of an attempt. Default: 4GiB."),
]
From = Annotated[
    Path | None,
    typer.Option("--from", metavar="FILE", help="Rebuild this list of versions, or this bug report's."),
]
BadException = Annotated[
    str | None,
    typer.Option(
        "--bad-exception",
        metavar="PATTERN",
        help="Count an exception as bad: its name, or a regular expression searched in 'Type: message'.",
    ),
]
Vary = Annotated[
    bool, typer.Option("--vary", help="Also try debug allocators, thread counts and stack sizes.")
]
Out = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="Write results.json and the page here.")
]
Save = Annotated[
    str | None, typer.Option("--save", metavar="NAME", help="Add the script to the project as a case.")
]
Source = Annotated[
    str | None, typer.Option("--source", metavar="URL", help="With --save: the address of the bug report.")
]
Title = Annotated[str | None, typer.Option("--title", metavar="TEXT", help="With --save: the case's title.")]
