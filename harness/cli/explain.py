"""`crashmatrix explain`."""

from typing import Annotated

import typer

from harness.cli.options import Json, Measuring
from harness.cli.search_options import Out, Resolving, Running, Specs, Target, read_request


def explain(
    target: Target,
    specs: Specs = None,
    budget: Annotated[
        str, typer.Option("--budget", metavar="TIME", help="The most to spend on checkers and a rebuild.")
    ] = "10m",
    *,
    running: Running,
    resolving: Resolving,
    out: Out = None,
    measuring: Measuring,
    as_json: Json = False,
) -> None:
    """Say what went wrong and where: the kind of fault, the first bad access, and its source line.

    Runs the reproducer under valgrind's memcheck, and rebuilds a package with symbols or AddressSanitizer
    where that tells more. Exits with 0 if a fault was seen, even one of unknown kind, and otherwise with 3.

    Example: crashmatrix explain repro.py pandas==1.1.0
    """
    from harness.cli.answering import answer
    from harness.spec.values import parse_seconds
    from harness.triage.explain_command import explain_reproducer, with_own_timeout

    request = with_own_timeout(read_request(target, specs, measuring.conditions(), running, resolving))
    seconds = parse_seconds(budget)
    answer(request, lambda search: explain_reproducer(search, seconds), out, as_json)


COMMANDS = {"explain": explain}
