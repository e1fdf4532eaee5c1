"""`crashmatrix reduce`."""

from functools import partial
from typing import Annotated

import typer

from harness.cli.options import Json, Measuring
from harness.cli.search_options import Resolving, Running, Seeking, Specs, Target, read_request
from harness.errors import BadInput


def reduce(
    target: Target,
    specs: Specs = None,
    budget: Annotated[
        str, typer.Option("--budget", metavar="TIME", help="Stop with the best so far after this long.")
    ] = "10m",
    *,
    running: Running,
    resolving: Resolving,
    seeking: Seeking,
    measuring: Measuring,
    as_json: Json = False,
) -> None:
    """Print a shorter script that has the same crash. The reproducer itself is never changed.

    If the SPECs also name a release without the crash, the script must still pass there. Exits with 3 if
    nothing crashed.

    Example: crashmatrix reduce report.py numpy==1.23.2 numpy==1.23.3 > short.py
    """
    from msgspec.structs import replace

    from harness.cli.answering import answer
    from harness.spec.values import parse_seconds
    from harness.triage.reduce_command import reduce_reproducer

    if seeking.vary:
        raise BadInput(
            "reduce keeps to one condition.", "Find it with `try --vary`, and give it with --set-env."
        )
    seconds, conditions = parse_seconds(budget), measuring.conditions()
    request = read_request(target, specs, replace(conditions, timeout=None), running, resolving, seeking)
    # --timeout would override the shorter limits that candidates get, so it becomes the reproducer's own.
    variant = replace(
        request.reproducer.variant, timeout=conditions.timeout or request.reproducer.variant.timeout
    )
    request = replace(request, reproducer=replace(request.reproducer, variant=variant))
    answer(request, partial(reduce_reproducer, seconds=seconds), None, as_json)


COMMANDS = {"reduce": reduce}
