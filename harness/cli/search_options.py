"""The options of the commands that take a reproducer, and reading them into a request."""

import re
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from harness.cli import options
from harness.errors import BadInput

if TYPE_CHECKING:
    from harness.projects.saving import Destination
    from harness.running.runner import Conditions
    from harness.search.request import Request
    from harness.spec.model import BuildOptions, Limits
    from harness.verdicts.symptoms import Symptom

# These say only what to write, so a command for a bug report leaves them out.
_WRITING = ("--out", "--save", "--source", "--title", "--project")


def _option(name: str, metavar: str | None, text: str) -> object:
    return typer.Option(name, metavar=metavar, help=text)


Target = Annotated[
    str,
    typer.Argument(
        metavar="REPRODUCER",
        help="A Python or shell script, a test file, node id or folder, a notebook, or a report in Markdown.",
    ),
]
Specs = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[SPEC]...",
        help="Requirements, or paths of wheels, source archives or projects' folders.",
        show_default=False,
    ),
]
Out = Annotated[Path | None, _option("--out", "DIR", "Write results.json and the page here.")]


class Running(NamedTuple):
    """How the reproducer is run."""

    python: Annotated[
        str | None, _option("--python", "X.Y", "Hold this Python. Default: one that has wheels.")
    ] = None
    companions: Annotated[
        list[str] | None, _option("--with", "SPEC", "A package to install that is no axis. Repeatable.")
    ] = None
    run: Annotated[str | None, _option("--run", "COMMAND", "Run this command among the files.")] = None
    files: Annotated[
        list[Path] | None, _option("--file", "PATH", "Another file to take along. Repeatable.")
    ] = None
    arguments: Annotated[
        str | None, _option("--args", "TEXT", "The reproducer's arguments, split as a shell would.")
    ] = None
    memory: Annotated[
        str | None, _option("--memory", "SIZE", "The memory limit of an attempt. Default: 4GiB.")
    ] = None
    limits: Annotated[
        list[str] | None,
        _option("--limit", "NAME=VALUE", "Any limit that case.yaml has, as in stack=64MiB. Repeatable."),
    ] = None


class Resolving(NamedTuple):
    """Where the packages come from."""

    from_file: Annotated[
        Path | None, _option("--from", "FILE", "Rebuild this list of versions, or this bug report's.")
    ] = None
    conda: Annotated[bool, _option("--conda", None, "Take the packages from conda-forge, not PyPI.")] = False
    day: Annotated[
        str | None, _option("--date", "DAY", "Resolve as of this day. Default: each release's own.")
    ] = None
    built: Annotated[
        list[str] | None,
        _option("--build", "NAME", "Build this package from source, even where it has wheels. Repeatable."),
    ] = None
    build_with: Annotated[
        list[str] | None,
        _option("--build-with", "SPEC", "Give builds this from conda-forge, or pypi:SPEC. Repeatable."),
    ] = None
    build_variables: Annotated[
        list[str] | None, _option("--build-env", "KEY=VALUE", "Set a variable for builds only. Repeatable.")
    ] = None
    build_settings: Annotated[
        list[str] | None,
        _option("--build-setting", "KEY=VALUE", "Pass a config setting to the build backend. Repeatable."),
    ] = None

    def build_options(self) -> "BuildOptions":
        from harness.spec.model import BuildOptions
        from harness.spec.requirements import parse_conda, parse_requirement, parse_variable

        from_index = [spec[len("pypi:") :] for spec in self.build_with or () if spec.startswith("pypi:")]
        settings: dict[str, str] = {}
        for key, _, value in (text.partition("=") for text in self.build_settings or ()):
            # A key that is given several times has a list as its value, one item a line.
            settings[key] = f"{settings[key]}\n{value}" if key in settings else value
        return BuildOptions(
            packages=tuple(parse_requirement(name).name for name in self.built or ()),
            conda=tuple(parse_conda(spec) for spec in self.build_with or () if not spec.startswith("pypi:")),
            pypi=tuple(str(parse_requirement(spec)) for spec in from_index),
            variables=dict(map(parse_variable, self.build_variables or ())),
            settings=settings,
        )


class Seeking(NamedTuple):
    """What is searched for, and how hard."""

    bad_exception: Annotated[
        str | None,
        _option(
            "--bad-exception",
            "PATTERN",
            "Count an exception as bad: its name, or a regular expression searched in 'Type: message'.",
        ),
    ] = None
    bad_status: Annotated[
        list[int] | None,
        typer.Option(
            "--bad-status", min=1, max=255, metavar="N", help="Count this exit status as bad. Repeatable."
        ),
    ] = None
    hunt: Annotated[
        str | None,
        _option("--hunt", "TIME", "Keep trying for a rare crash, for up to this long: 90, 5m or 1h."),
    ] = None
    vary: Annotated[
        bool, _option("--vary", None, "Also try debug allocators, thread counts and stack sizes.")
    ] = False

    memcheck: Annotated[
        bool,
        _option("--memcheck", None, "Run under valgrind's memcheck, and count an invalid access as bad."),
    ] = False

    def symptom(self) -> "Symptom":
        from harness.spec.values import parse_pattern
        from harness.verdicts.memory_errors import FOUND
        from harness.verdicts.symptoms import Symptom

        if skips := {77, 125}.intersection(self.bad_status or ()):
            raise BadInput(f"Exit status {min(skips)} means skipped.", "End the reproducer with another one.")
        statuses = frozenset([*(self.bad_status or ()), *[FOUND] * self.memcheck])
        return Symptom(self.bad_exception and parse_pattern(self.bad_exception), statuses, self.memcheck)


class Saving(NamedTuple):
    """--save, and what describes the case."""

    save: Annotated[str | None, _option("--save", "NAME", "Add the reproducer to the project as a case.")] = (
        None
    )
    source: Annotated[str | None, _option("--source", "URL", "With --save: the bug report's address.")] = None
    title: Annotated[str | None, _option("--title", "TEXT", "With --save: the case's title.")] = None
    project: options.ProjectFolder = Path()

    def destination(self) -> "Destination | None":
        from harness.projects.saving import destination_for

        if self.save is None and (self.source or self.title):
            raise BadInput("--source and --title describe a case to save.", "Add --save NAME.")
        return (
            None if self.save is None else destination_for(self.project, self.save, self.source, self.title)
        )


def read_request(
    target: str,
    specs: Sequence[str] | None,
    conditions: "Conditions",
    running: Running,
    resolving: Resolving | None = None,
    seeking: Seeking | None = None,
    saving: Saving | None = None,
    also_named: Iterable[str] = (),
    repository: Path | None = None,
) -> "Request":
    """`also_named` are packages that the command installs besides its SPECs."""
    from msgspec.structs import replace

    from harness.environments.building.projects import describe, split_extras
    from harness.environments.building.sources import is_source
    from harness.inventory import read_version_list
    from harness.running.memcheck import checked_case
    from harness.search.reproducers import read_reproducer
    from harness.search.request import Request
    from harness.spec.requirements import package_name
    from harness.spec.values import parse_date, parse_seconds

    resolving, seeking = resolving or Resolving(), seeking or Seeking()
    _refuse_unquoted_range(specs)
    _refuse_secrets(f"{running.run or ''} {running.arguments or ''}")
    if seeking.hunt and conditions.attempts:
        raise BadInput(
            "--hunt makes as many attempts as it takes, and --attempts a fixed number.", "Keep one."
        )
    try:
        arguments = shlex.split(running.arguments or "")
    except ValueError as error:
        raise BadInput(f"--args cannot be split: {error}.", "Close its quotes.") from error
    build = resolving.build_options()
    split = [split_extras(spec) for spec in specs or ()]
    specs = [spec for spec, _ in split]
    companions = (*(running.companions or ()), *(one for _, needed in split for one in needed))
    given = (*specs, *companions)
    projects = [describe(Path(spec)) for spec in given if is_source(spec)]
    own = (name for project in projects for name in (project.name, *project.modules))
    named = set(map(package_name, (*(spec for spec in given if not is_source(spec)), *own, *also_named)))
    reproducer = read_reproducer(
        target,
        run=running.run,
        files=running.files or (),
        arguments=arguments,
        limits=_limits(running),
        packages=named,
    )
    if seeking.memcheck:
        checked = checked_case(reproducer.case((), [reproducer.variant]))
        reproducer = replace(reproducer, files=checked.files, variant=checked.variants[0])
    return Request(
        reproducer=reproducer,
        specs=tuple(specs),
        companions=companions,
        python=running.python,
        versions=read_version_list(resolving.from_file) if resolving.from_file else reproducer.versions,
        from_conda=resolving.conda,
        day=parse_date(resolving.day).date() if resolving.day else None,
        build=build,
        repository=repository,
        conditions=conditions,
        symptom=seeking.symptom(),
        varies=seeking.vary,
        hunt=parse_seconds(seeking.hunt) if seeking.hunt else None,
        destination=saving.destination() if saving else None,
        command=_command_line(conditions.variables | build.variables),
    )


def _limits(running: Running) -> "Limits":
    from msgspec import convert

    from harness.spec.model import Limits
    from harness.spec.values import matching, parse_count, parse_size
    from harness.text import quoted, suggest

    def parse_switch(text: str) -> bool:
        return matching(text, "true|false", "true or false", "Write network=true.") == "true"

    parsers: dict[str, Callable[[str], int]] = {
        n.replace("_", "-"): parse_size for n in Limits.__struct_fields__
    }
    parsers |= {"processes": parse_count, "network": parse_switch}
    given = dict(one.partition("=")[::2] for one in running.limits or ())
    given |= {"memory": running.memory} if running.memory else {}
    for name in given.keys() - parsers.keys():
        raise BadInput(f"There is no limit named {quoted(name)}.", suggest(name, parsers))
    return convert({name.replace("-", "_"): parsers[name](text) for name, text in given.items()}, Limits)


def _refuse_secrets(command: str) -> None:
    """A command is stored and shown as it is, while a variable can be withheld."""
    from harness.redaction import holds_token, is_secret

    named = r"(?<![\w-])(?:([A-Z][A-Z\d_]*)=|(--(?:[\w-]+-)?(?:token|password|secret))[= ])"
    given = re.findall(rf"""{named}["']?([^\s"'$-][^\s"']*)""", command)
    secrets = (is_secret(a or b, "any value") and is_secret(a or b, value) for a, b, value in given)
    if any(secrets) or holds_token(command) or re.search(r"://[^\s/:]*:[^\s/$]+@", command):
        raise BadInput(
            "The command holds a value that looks secret, and would be written into the results.",
            "Pass it as a variable, with --set-env, which withholds it.",
        )


def _refuse_unquoted_range(specs: Sequence[str] | None) -> None:
    """The shell takes the rest of an unquoted `numpy>=1.17` for a file to write to."""
    if specs and re.match(r"=\d", output := Path("/dev/stdout").resolve().name):
        raise BadInput(
            f"The shell sent the output to a file named {output}, so a range seems to be unquoted.",
            "Put it in quotes, as in 'numpy>=1.17', and remove that file.",
        )


def _command_line(variables: Mapping[str, str]) -> str:
    """The command for a bug report: without secrets, this machine's folders, or where to write."""
    from harness.redaction import scrubbed

    words = [
        re.sub(r"^(--[\w-]+=)?/.*/(?=.)", r"\1", scrubbed(word, variables))
        for before, word in pairwise(["", *sys.argv[1:]])
        if before not in _WRITING and word.partition("=")[0] not in (*_WRITING, "--json")
    ]
    return shlex.join(["crashmatrix", *words])
