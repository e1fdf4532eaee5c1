"""Opens a project whose cases may be any kind of reproducer: tests, notebooks, reports or shell scripts."""

from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from harness.errors import BadInput
from harness.projects.folders import create_files
from harness.search.reproducers import read_reproducer
from harness.search.reproducers.pytest_runs import needs_pytest
from harness.search.reproducers.sources import parse
from harness.spec.commands import is_reproducer
from harness.spec.model import CASE_FOLDER, WORKING_FOLDER, Case, Limits, Project, Variant
from harness.spec.project import CASES_FOLDER, load_project


def open_project(root: Path) -> Project:
    """Loads a project, and gives each such case the command that a one-off question would run."""
    project = load_project(root)
    return replace(project, cases=tuple(map(_with_commands, project.cases)))


def _with_commands(case: Case) -> Case:
    targets = [_target_of(variant, case) for variant in case.variants]
    if not any(targets):
        return case
    files, variants = dict(case.files), []
    # A reproducer's paths count from the current folder, and a case's files may come from several.
    with TemporaryDirectory() as folder, chdir(folder):
        create_files(Path(folder), case.files, case.executables)
        for variant, target in zip(case.variants, targets, strict=True):
            if target:
                try:
                    read = read_reproducer(target[0], arguments=target[1:], packages=case.packages)
                except BadInput as error:
                    raise BadInput(f"{CASES_FOLDER}/{case.name}: {error.message}", error.hint) from error
                files |= read.files
                variant = _merged(variant, read.variant, ["python"] * (read.kind != "command"))
            variants.append(variant)
    return replace(case, files=files, variants=tuple(variants))


def _target_of(variant: Variant, case: Case) -> tuple[str, ...]:
    """The reproducer and its arguments. Nothing, for a command that can run as it stands."""
    program, script, *_ = *variant.command, ""
    if is_reproducer(program, case.files):
        return variant.command
    file = script.removeprefix(f"{CASE_FOLDER}/").removeprefix(f"{WORKING_FOLDER}/")
    # Run by Python alone, a file of tests would pass without running any.
    if program == "python" and file != script and needs_pytest(file, parse(case.files.get(file, b""))):
        return file, *variant.command[2:]
    return ()


def _merged(written: Variant, read: Variant, needs: list[str]) -> Variant:
    """What case.yaml says outranks what the reproducer asks for."""
    output = read.limits.output if written.limits.output == Limits().output else written.limits.output
    return replace(
        written,
        command=read.command,
        copies_files=read.copies_files,
        variables=read.variables | written.variables,
        needs=dict.fromkeys(needs + ["pytest"] * ("pytest" in read.command), "") | written.needs,
        limits=replace(written.limits, output=output),
    )
