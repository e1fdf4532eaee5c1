"""What `run`, `lock` and `merge` do, each from top to bottom."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from harness.environments.settings import registries_only
from harness.errors import BadInput, Broken, Unavailable
from harness.progress import Progress
from harness.reports.publish import check_folder, write_reports
from harness.running.journal import Journal
from harness.running.package_names import check_names
from harness.running.preparation import PreparedEnvironment, current_lock, stored_lock
from harness.running.results_folder import claim
from harness.running.runner import Conditions, Runner
from harness.running.schedule import Schedule
from harness.running.stored_table import StoredTable
from harness.running.threads import side_by_side
from harness.spec.model import Environment, Project
from harness.spec.plan import Plan, choose_environments, parse_shard, select
from harness.verdicts.changes import with_history
from harness.verdicts.merging import merge
from harness.verdicts.results import RESULTS_FILE, Results, Shard, read_results, write_results


class RunRequest(Struct, frozen=True, kw_only=True):
    """The options of `run` that choose its cells, and where its results and images go."""

    out: Path
    extended: bool = False
    cases: Sequence[str] = ()
    environments: Sequence[str] = ()
    shard: str | None = None
    resume: bool = False
    rates_from: Path | None = None
    registry: str | None = None
    push: bool = False


class FinishedRun(NamedTuple):
    results: Results  # only the run's own cells
    push_failures: list[str]


def run_matrix(
    project: Project, request: RunRequest, conditions: Conditions, progress: Progress
) -> FinishedRun:
    """Plans, measures each cell, confirms the passes that matter, and writes the results and reports."""
    plan, shard = _checked_plan(project, request, conditions)
    is_whole = not (request.cases or request.environments or shard)
    check_folder(request.out, everything=is_whole)
    reference = read_results(request.rates_from).cells if request.rates_from else ()
    with claim(request.out), Journal(request.out) as journal:
        with _runner(project, request, conditions, progress) as runner:
            table, schedule = (
                StoredTable(project, request.out, journal, runner),
                Schedule(runner, plan, journal),
            )
            if request.resume:
                schedule.resume(table.journalled)
            else:
                table.absorb_journal()
            schedule.announce_cost()
            schedule.run_first_round()
            schedule.run_confirmations([*reference, *table.cells.values()], table.cases)
            whole, own = table.update(plan, schedule.cells, shard)
        write_reports(whole, request.out, everything=is_whole)
    return FinishedRun(own, runner.push_failures)


def build_images(project: Project, request: RunRequest, conditions: Conditions, progress: Progress) -> bool:
    """Makes, and perhaps pushes, the images that the run would use. Gives whether all succeeded."""
    plan, _ = _checked_plan(project, request, conditions)
    with _runner(project, request, replace(conditions, engine="docker"), progress) as runner:

        def build(prepared: PreparedEnvironment) -> str:
            tag = prepared.root().image
            prepared.release()
            return f"{tag} is ready."

        succeeded = _prepare_each(runner, plan.environments, build, "no image")
    for failure in runner.push_failures:
        progress.say(failure)
    return succeeded and not runner.push_failures


def _checked_plan(project: Project, request: RunRequest, conditions: Conditions) -> tuple[Plan, Shard | None]:
    """Refuses bad input before anything is measured or written."""
    if request.push and not request.registry:
        raise BadInput("--push needs --registry.", "Name the repository to push to.")
    if request.registry and (registries_only() or conditions.engine == "sandbox"):
        raise BadInput("--registry needs Docker, and CRASHMATRIX_REGISTRIES_ONLY unset.", "Leave it out.")
    plan = select(project, extended=request.extended, cases=request.cases, environments=request.environments)
    shard = None
    if request.shard is not None:
        index, count = parse_shard(request.shard)
        sizes = {environment.name: plan.cells_per_environment for environment in plan.environments}
        plan, shard = plan.shard(index, count), Shard(index=index, count=count, plan=plan.digest, cells=sizes)
    for environment in plan.environments:
        stored_lock(environment, project.locks, project.root)
    check_names(project, plan)
    return plan, shard


def _runner(project: Project, request: RunRequest, conditions: Conditions, progress: Progress) -> Runner:
    folders = {"root": project.root, "locks": project.locks}
    return Runner(
        conditions, progress, **folders, builds_images=True, registry=request.registry, pushes=request.push
    )


def environments_to_lock(
    project: Project, names: Sequence[str], extended: bool, again: bool
) -> list[Environment]:
    """Those without a current lock, or with `again` all that keep a lock."""
    return [
        one
        for one in choose_environments(project, names, extended)
        if not one.floating and (again or not current_lock(one, project.locks, project.root))
    ]


def write_locks(
    project: Project, environments: Sequence[Environment], conditions: Conditions, progress: Progress
) -> bool:
    """Resolves each anew, and gives whether all succeeded."""

    def resolve(prepared: PreparedEnvironment) -> str:
        return f"locked {len(prepared.lock().packages)} packages."

    with Runner(conditions, progress, root=project.root, locks=project.locks) as runner:
        return _prepare_each(runner, environments, resolve, "not locked", relocked=True)


def _prepare_each(
    runner: Runner,
    environments: Sequence[Environment],
    step: Callable[[PreparedEnvironment], str],
    failure: str,
    relocked: bool = False,
) -> bool:
    """Says how the step went in each. An optional environment may be unavailable, and still succeed."""

    def succeeds(environment: Environment) -> bool:
        say = runner.fetcher.progress.say
        try:
            say(f"{environment.name}: {step(runner.prepared(environment, relocked=relocked))}")
        except (Broken, Unavailable) as error:
            say(f"{environment.name}: {failure}. {error}")
            return isinstance(error, Unavailable) and environment.optional
        return True

    return all(side_by_side(succeeds, environments, runner.cores.count))


def merge_folders(
    parts: Sequence[Path], out: Path, previous: Path | None, *, allow_missing: bool, allow_mismatched: bool
) -> Results:
    """Joins the results in `parts`, adds the history of `previous`, and writes the table into `out`."""
    # A job that was cut short leaves a folder with no results in it.
    finished = [path for path in parts if not path.is_dir() or (path / RESULTS_FILE).exists()]
    if not finished:
        raise BadInput(f"No folder holds a {RESULTS_FILE}.", "Name the folders that `crashmatrix run` wrote.")
    named = {str(path): read_results(path) for path in (finished if allow_missing else parts)}
    merged = merge(named, allow_missing=allow_missing, allow_mismatched=allow_mismatched)
    if previous:
        merged = with_history(read_results(previous), merged)
    with claim(out):
        check_folder(out)
        if (out / RESULTS_FILE).exists():
            read_results(out)  # refuses to replace another program's file of this name
        write_results(merged, out)
        write_reports(merged, out)
    return merged
