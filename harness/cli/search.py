"""`crashmatrix try`, `bisect` and `blame`."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import Json, Measuring
from harness.cli.search_options import Out, Resolving, Running, Saving, Seeking, Specs, Target, read_request
from harness.errors import BadInput


def try_(
    target: Target,
    specs: Specs = None,
    *,
    running: Running,
    resolving: Resolving,
    seeking: Seeking,
    out: Out = None,
    saving: Saving,
    measuring: Measuring,
    as_json: Json = False,
) -> None:
    """Run a reproducer in one environment, a line of releases, or a grid.

    Each SPEC that matches several releases is an axis. Exits with 0 if every cell passed, with 1 if one
    crashed or hung, and with 3 otherwise.

    Example: crashmatrix try repro.py 'pandas>=1.0.5,<1.1.2' --set-env PYTHONMALLOC=debug
    """
    from harness.cli.answering import answer
    from harness.search.trying import try_releases

    request = read_request(target, specs, measuring.conditions(), running, resolving, seeking, saving)
    answer(request, try_releases, out, as_json)


def bisect(
    target: Target,
    specs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SPEC]...", help="The releases to search, then the other packages.", show_default=False
        ),
    ] = None,
    bad: Annotated[
        str | None, typer.Option("--bad", metavar="VERSION", help="A release known to be bad.")
    ] = None,
    every: Annotated[bool, typer.Option("--every", help="Run every release, and infer nothing.")] = False,
    repository: Annotated[
        Path | None,
        typer.Option("--repo", metavar="PATH", help="Go on to the commits, in this clone. It is only read."),
    ] = None,
    commits: Annotated[
        str | None,
        typer.Option(
            metavar="OLD..NEW", help="Search these commits of --repo (default: .), and no releases."
        ),
    ] = None,
    *,
    running: Running,
    resolving: Resolving,
    seeking: Seeking,
    out: Out = None,
    saving: Saving,
    measuring: Measuring,
    as_json: Json = False,
) -> None:
    """Find the releases in which a reproducer crashes, or the commit, and print Markdown for a bug report.

    Exits with 0 if there is an answer, and with 3 if the evidence is too little.

    Example: crashmatrix bisect repro.py 'numpy>=1.17,<1.25'
    """
    from harness.cli.answering import answer
    from harness.search.bisecting import bisect_releases
    from harness.search.commits.searching import bisect_commits, names_in

    if not (specs or commits):
        raise BadInput(
            "There is nothing to search.", "Name releases, as in 'numpy>=1.17', or give --commits."
        )
    if commits and (bad or every or seeking.vary or saving.save):
        raise BadInput("--bad, --every, --vary and --save are for releases.", "Leave them out, or --commits.")
    repository = repository or (Path() if commits else None)
    named = names_in(repository, commits) if repository else ()
    request = read_request(
        target, specs, measuring.conditions(), running, resolving, seeking, saving, named, repository
    )
    if commits:
        answer(request, lambda search: bisect_commits(search, commits), out, as_json)
    answer(request, lambda search: bisect_releases(search, bad, every), out, as_json)


def blame(
    target: Target,
    good: Annotated[Path, typer.Option(metavar="FILE", help="A list of versions with which it passes.")],
    bad: Annotated[Path, typer.Option(metavar="FILE", help="A list of versions with which it crashes.")],
    *,
    running: Running,
    seeking: Seeking,
    out: Out = None,
    measuring: Measuring,
    as_json: Json = False,
) -> None:
    """Find the smallest set of changes between two lists of versions that brings a crash.

    The lists are in any form that `crashmatrix check` reads. Exits with 3 if there is no answer.

    Example: crashmatrix blame repro.py --good last-week.txt --bad today.txt
    """
    from harness.cli.answering import answer
    from harness.inventory import read_version_list
    from harness.search.blaming import blame_changes

    lists = [read_version_list(good), read_version_list(bad)]
    named = [name for one in lists for name in one.pins]
    request = read_request(target, (), measuring.conditions(), running, seeking=seeking, also_named=named)
    answer(request, lambda search: blame_changes(search, lists), out, as_json)


COMMANDS = {"try": try_, "bisect": bisect, "blame": blame}
