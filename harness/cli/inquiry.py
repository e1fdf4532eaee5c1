"""What the searches do alike: open a runner around a question, and present the answer."""

import re
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Self

import typer
from msgspec.structs import replace
from rich.console import Console

from harness.catalogue.matching import known_crashes
from harness.catalogue.model import shipped_catalogue
from harness.cli.display import Display
from harness.environments.releases import Releases
from harness.errors import BadInput
from harness.inventory import VersionList, read_version_list
from harness.reports.terminal import print_table
from harness.running.runner import Conditions, Runner
from harness.search.listings import listing_of
from harness.search.questions import Question, ask
from harness.search.scripts import Script, read_script
from harness.search.trials import Trial
from harness.spec.model import Limits
from harness.spec.requirements import package_name
from harness.spec.values import parse_date, parse_size
from harness.text import listed, printable
from harness.verdicts.results import RESULTS_FILE, Results, encode_results, read_results, write_results

_WRITING = ("--out", "--save", "--source", "--title", "--project")


@contextmanager
def opened(conditions: Conditions, from_conda: bool = False) -> Iterator[tuple[Runner, Releases]]:
    with Display() as display, Runner(conditions, display) as runner:
        yield runner, Releases(runner.fetcher, from_conda)


def script_at(
    path: Path,
    files: Sequence[Path] | None,
    arguments: str | None,
    memory: str | None,
    *specs: Iterable[str] | None,
) -> Script:
    script = read_script(path, files or (), {package_name(spec) for some in specs for spec in some or ()})
    try:
        words = tuple(shlex.split(arguments or ""))
    except ValueError as error:
        raise BadInput(f"--args cannot be split: {error}.", "Close its quotes.") from error
    return replace(script, arguments=words, limits=Limits(memory=parse_size(memory)) if memory else Limits())


class Request(NamedTuple):
    """The arguments that describe environments, checked as far as can be done before an engine starts."""

    script: Script
    specs: Sequence[str]
    companions: Sequence[str]
    python: str | None
    versions: VersionList | None
    day: date | None

    @classmethod
    def read(
        cls,
        script: Script,
        specs: Sequence[str] | None,
        companions: Sequence[str] | None,
        python: str | None,
        from_file: Path | None,
        day: str | None,
    ) -> Self:
        # The shell takes the rest of an unquoted `numpy>=1.17` for a file to write to.
        if specs and re.match(r"=\d", output := Path("/dev/stdout").resolve().name):
            raise BadInput(
                f"The shell sent the output to a file named {output}, so a range seems to be unquoted.",
                "Put it in quotes, as in 'numpy>=1.17', and remove that file.",
            )
        versions = read_version_list(from_file) if from_file else None
        return cls(
            script, specs or (), companions or (), python, versions, parse_date(day).date() if day else None
        )

    def question(self, releases: Releases, one_axis: bool = False) -> Question:
        listing = listing_of(releases, self.versions) if self.versions else None
        arguments = (self.script, self.specs, self.companions, self.python, self.day)
        return ask(releases, *arguments, listing=listing, one_axis=one_axis)


def saver(
    project: Path, name: str | None, source: str | None, title: str | None
) -> Callable[..., str] | None:
    if name is None:
        if source or title:
            raise BadInput("--source and --title describe a case to save.", "Add --save NAME.")
        return None
    from harness.search.saving import save, wish_for

    return partial(save, wish_for(project, name, source, title))


def command_line() -> str:
    """For a bug report, so without this machine's folders and the options that only say what to write."""
    words = [
        Path(word).name if word.startswith("/") else word
        for before, word in pairwise(["", *sys.argv[1:]])
        if before not in _WRITING and word.partition("=")[0] not in (*_WRITING, "--json")
    ]
    return shlex.join(["crashmatrix", *words])


def check_out(folder: Path | None, script: Script) -> None:
    """Before any work is done. A search's few cells must not replace a project's table."""
    if folder is None:
        return
    from harness.reports.publish import check_folder

    check_folder(folder, everything=False)
    cases = read_results(folder).cases if (folder / RESULTS_FILE).exists() else ()
    # A search's case has no expectations, so one that has them is a project's, whatever its name.
    foreign = (case for case in cases if case.name != script.name or any(v.expect for v in case.variants))
    if others := [case.name for case in foreign]:
        raise BadInput(
            f"{folder} holds the results of {listed(others)}, which would be lost.",
            "Name another folder with --out.",
        )


def matches(found: Sequence[Trial]) -> dict[str, str]:
    """By the catalogue's cases that have one of these crashes, a sentence that says so."""
    bad = [trial.cell for trial in found if trial.cell.outcome.is_bad]
    catalogue = shipped_catalogue() if bad else None
    return {
        entry.name: f"Same crash as the known case {entry.name}: {entry.title} {entry.source or ''}".rstrip(
            " :"
        )
        for cell in bad
        for entry in (known_crashes(cell, catalogue) if catalogue else ())
    }


def repairs(results: Results, found: Sequence[Trial]) -> Iterator[str]:
    places: dict[str, list[str]] = {}
    for environment in results.environments:
        for note in environment.notes:
            places.setdefault(note, []).append(environment.name)
    for note, names in places.items():
        yield f"{listed(names, 3)}: {note}"
    if any(" has a wheel " in (trial.cell.reason or "") for trial in found):
        yield "A release without a wheel may have a build on conda-forge: try --conda."
    if any("No module named" in (trial.cell.reason or "") for trial in found):
        yield "If a missing module belongs to a package of another name, add that package with --with NAME."


def say(lines: Iterable[str]) -> None:
    for line in lines:
        typer.echo(printable(line), err=True)


def present(
    results: Results,
    lines: Iterable[str],
    out: Path | None,
    as_json: bool,
    table: bool = True,
    **extra: object,
) -> None:
    if as_json:
        sys.stdout.buffer.write(encode_results(results, **extra))
    else:
        if table:
            print_table(results, Console())
        for line in lines:
            typer.echo(printable(line))
    if out is not None:
        from harness.reports.publish import write_reports

        write_reports(results, out, everything=False)
        write_results(results, out)
        say([f"Wrote {out / 'index.html'}"])
