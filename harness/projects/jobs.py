"""Splitting a run into jobs for a scheduler: the whole matrix, or the cells that a change touches."""

import subprocess
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from harness.environments.locks import Lock
from harness.errors import BadInput
from harness.files import digest_of
from harness.running.preparation import current_lock
from harness.spec.model import Case, Environment, Project, Variant
from harness.spec.plan import select
from harness.spec.project import load_project
from harness.spec.versions import unmet

# All jobs together must fit into the 1 MB that GitHub allows the outputs of the job that plans them.
_LONGEST_FILTER = 1500


class Job(Struct, frozen=True, kw_only=True):
    number: int  # from 1
    name: str
    options: str  # of `crashmatrix run`. Names hold no spaces or quotes, so splitting at spaces is exact


def all_jobs(project: Project, extended: bool, most: int) -> list[Job]:
    """A shard for each environment, until there are more environments than `most`."""
    plan = select(project, extended=extended)
    size = len(plan.environments)
    count = min(size, most)
    return [
        Job(
            number=index,
            name=plan.shard(index, count).environments[0].name if count == size else f"{index} of {count}",
            options=f"{'--all ' * extended}--shard {index}/{count}",
        )
        for index in range(1, count + 1)
    ]


def touched_jobs(project: Project, revision: str, extended: bool, most: int) -> list[Job]:
    """The cells that would be measured or rated otherwise than at that git revision. Prose touches none."""
    plan = select(project, extended=extended)
    old_environments, old_variants = _digests_at(project.root, revision)
    variants = _variants(plan.cases)
    changed = {name for name, pair in variants.items() if _of_variant(*pair) != old_variants.get(name)}
    touched: dict[str, list[str]] = {}
    for environment in plan.environments:
        # A stale lock counts as a change, and its job says what is wrong.
        lock = current_lock(environment, project.locks, project.root)
        builds_a_tree = any((project.root / wheel.url).is_dir() for wheel in environment.wheels)
        if builds_a_tree or _of_environment(environment, lock) != old_environments.get(environment.name):
            touched[environment.name] = list(variants)
            continue
        # Without a lock, only a run can tell which cells are skipped.
        packages = lock.packages if lock and changed else None
        if names := [n for n in changed if packages is None or not unmet(variants[n][1].needs, packages)]:
            touched[environment.name] = names

    def case_options(names: Sequence[str]) -> str:
        options = "".join(f" --case {name}" for name in sorted(set(names)))
        return "" if len(set(names)) == len(variants) or len(options) > _LONGEST_FILTER else options

    if len(touched) > most:
        cases = case_options([name for names in touched.values() for name in names])
        shards = all_jobs(project, extended, most)
        return [Job(number=job.number, name=job.name, options=job.options + cases) for job in shards]
    return [
        Job(number=number, name=name, options=f"--env {name}{case_options(names)}")
        for number, (name, names) in enumerate(touched.items(), 1)
    ]


def _variants(cases: Sequence[Case]) -> dict[str, tuple[Case, Variant]]:
    return {f"{case.name}/{variant.name}": (case, variant) for case in cases for variant in case.variants}


def _of_variant(case: Case, variant: Variant) -> str:
    return digest_of(case.digest(variant), variant.needs, variant.expect, variant.role)


def _of_environment(one: Environment, lock: Lock | None) -> str:
    settings = (one.variables, one.imports, one.base_image, one.optional, one.floating)
    return digest_of(one.request_digest, settings, lock and lock.digest)


def _digests_at(root: Path, revision: str) -> tuple[dict[str, str], dict[str, str]]:
    with tempfile.TemporaryDirectory() as scratch:
        archive, folder = Path(scratch, "old.tar"), Path(scratch, "old")
        command = ["git", "archive", f"--output={archive}", "--end-of-options", revision]
        try:
            answer = subprocess.run(command, cwd=root, capture_output=True, text=True, errors="replace")
        except FileNotFoundError as error:
            raise BadInput("--changed-since needs git.", "Install it.") from error
        if answer.returncode:
            raise BadInput(
                f"git cannot read the project at {revision}: {answer.stderr.strip()}",
                "Name a commit that this clone has; a shallow clone may need `git fetch`.",
            )
        try:
            with tarfile.open(archive) as files:
                files.extractall(folder, filter=_unless_outside)
            old = load_project(folder)
        except (BadInput, tarfile.ReadError):  # there was no valid project, so all of this one is new
            return {}, {}
        environments = {
            one.name: _of_environment(one, current_lock(one, old.locks, old.root)) for one in old.environments
        }
        return environments, {name: _of_variant(*pair) for name, pair in _variants(old.cases).items()}


def _unless_outside(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo | None:
    """A repository may hold links that lead out of it, which no project uses."""
    try:
        return tarfile.data_filter(member, folder)
    except tarfile.FilterError:
        return None
