"""`crashmatrix triage`."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import Json, Measuring
from harness.cli.search_options import Resolving, Running, Saving, Specs, Target, read_request


def triage(
    target: Target,
    specs: Specs = None,
    repo: Annotated[
        Path | None,
        typer.Option("--repo", metavar="PATH", help="The package's repository, to find the commit."),
    ] = None,
    budget: Annotated[
        str, typer.Option("--budget", metavar="TIME", help="The most to spend in all.")
    ] = "10m",
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="DIR", help="Write the reply, the short script and the page."),
    ] = None,
    *,
    running: Running,
    resolving: Resolving,
    saving: Saving,
    measuring: Measuring,
    as_json: Json = False,
) -> None:
    """Take a crash report to a reply: the releases, a short script, the cause and the commit.

    Each finding is printed as it comes. Exits with 0 if the crash was reproduced and its releases were
    found, and otherwise with 3.

    Example: crashmatrix triage issue.md
    """
    from harness.cli.answering import answer
    from harness.search.commits.searching import names_in
    from harness.spec.values import parse_seconds
    from harness.triage.explain_command import with_own_timeout
    from harness.triage.triaging import triage as run_triage

    named = names_in(repo, None) if repo else ()
    request = read_request(
        target, specs, measuring.conditions(), running, resolving, None, saving, named, repo
    )
    seconds = parse_seconds(budget)
    answer(with_own_timeout(request), lambda search: run_triage(search, seconds), out, as_json)


COMMANDS = {"triage": triage}
