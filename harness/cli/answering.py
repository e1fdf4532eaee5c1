"""Running a search from the command line, and printing its reply."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import typer
from rich.console import Console

from harness.cli.display import Display
from harness.reports.terminal import print_table
from harness.search.replies import CutShort, Reply, keep_unfinished, output_folder, write_out
from harness.search.request import Request, Search, opened
from harness.text import printable
from harness.verdicts.results import encode_results


def answer(request: Request, flow: Callable[[Search], Reply], out: Path | None, as_json: bool) -> NoReturn:
    with output_folder(out, request.reproducer.name):
        try:
            with Display() as display, opened(request, display) as search:
                reply = flow(search)
        except CutShort as cut:
            _show(cut.reply, as_json)
            _say(keep_unfinished(cut.reply, out))
            raise cut.__cause__ or cut from None
        _show(reply, as_json)
        _say(write_out(reply, out) if out else None)
    _say(reply.saved)
    raise typer.Exit(reply.status)


def _show(reply: Reply, as_json: bool) -> None:
    if as_json:
        sys.stdout.buffer.write(encode_results(reply.results, **reply.fields))
        return
    if reply.shows_table:
        print_table(reply.results, Console())
    for line in reply.lines:
        typer.echo(printable(line))


def _say(line: str | None) -> None:
    if line:
        typer.echo(printable(line), err=True)
