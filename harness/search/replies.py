"""What a search hands back to be shown, and where it is kept."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from harness.environments.cache.store import Store
from harness.errors import BadInput
from harness.files import write_atomically
from harness.projects.placement import Kept
from harness.projects.saving import save_case
from harness.running.results_folder import claim
from harness.running.tables import case_info, environment_info, results_of
from harness.search.request import Request
from harness.search.trials import Trial, TrialRunner
from harness.spec.outcomes import Outcome
from harness.text import listed
from harness.verdicts.rating import rated
from harness.verdicts.results import RESULTS_FILE, Cell, CellKey, Results, read_results, write_results


class Reply(Struct, frozen=True, kw_only=True):
    results: Results
    lines: Sequence[str]
    fields: Mapping[str, object]  # what --json adds to the results
    status: int
    shows_table: bool = True
    files: Mapping[str, str] = {}  # by name, what --out gets besides the results and the page
    saved: str | None = None  # what became of --save


class CutShort(BaseException):
    """A search was stopped, by its cause. `reply` has what it had found."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply


@contextmanager
def keeping(so_far: Callable[[], Reply | None]) -> Iterator[None]:
    """Whatever stops the work inside, Ctrl-C or a full disk, the measurements made until then go with it."""
    try:
        yield
    except BaseException as error:
        if not ((reply := so_far()) and any(cell.attempts for cell in reply.results.cells)):
            raise
        raise CutShort(reply) from error


def results_from(
    trials: TrialRunner,
    found: Sequence[Trial],
    doubts: Mapping[CellKey, str | None] | None = None,
    subjects: Sequence[str] = (),
) -> Results:
    """The table of some trials. Of two with one key, the later counts. `doubts` replace the table's own."""
    variants = {trial.variant.name: trial.variant for trial in found}
    environments = {one.environment.name: environment_info(one.environment, one.lock) for one in found}
    # --vary runs only some environments, and the others must not look as if their cells were lost.
    blank = Cell(case=trials.case.name, variant="", environment="", packages={}, outcome=Outcome.SKIPPED)
    unvaried = (
        replace(
            blank, variant=name, environment=cell.environment, packages=cell.packages, reason="not varied"
        )
        for cell in (trial.cell for trial in found)
        for name in variants
    )
    cells = {cell.key: cell for cell in (*unvaried, *(trial.cell for trial in found))}
    packages = tuple(subjects) or trials.case.packages
    case = case_info(replace(trials.case, packages=packages, variants=tuple(variants.values())))
    results = results_of(cells.values(), [case], list(environments.values()))
    judged = rated(results.cells, results.cases, trials.symptom, trials.case.files)
    doubted = (replace(one, inconclusive=(doubts or {}).get(one.key) or one.inconclusive) for one in judged)
    return replace(results, cells=tuple(doubted))


def saved(
    reply: Reply, request: Request, trials: TrialRunner, kept: Sequence[Trial], notes: str = ""
) -> Reply:
    """The reply after these trials, all of one variant, were saved as a case, if --save asks for that."""
    if request.destination is None:
        return reply
    variant = replace(kept[0].variant, timeout=trials.reproducer.variant.timeout) if kept else None
    case = replace(trials.case, variants=(variant or trials.reproducer.variant,))
    measured = [Kept(trial.environment, trial.cell, trial.bad) for trial in kept]
    modules = trials.reproducer.modules
    with keeping(lambda: reply):
        said = save_case(request.destination, trials.runner, case, measured, modules=modules, notes=notes)
    return replace(reply, saved=said)


@contextmanager
def output_folder(folder: Path | None, case: str) -> Iterator[None]:
    """Claims --out before any work is done. A search's few cells must not replace a project's table."""
    if folder is None:
        yield
        return
    from harness.reports.publish import check_folder

    check_folder(folder, everything=False)
    with claim(folder):
        cases = read_results(folder).cases if (folder / RESULTS_FILE).exists() else ()
        # A search's case has no expectations, so one that has them is a project's, whatever its name.
        if others := [one.name for one in cases if one.name != case or any(v.expect for v in one.variants)]:
            raise BadInput(
                f"{folder} holds the results of {listed(others)}, which would be lost.",
                "Name another folder with --out.",
            )
        yield


def write_out(reply: Reply, folder: Path) -> str:
    from harness.reports.publish import write_reports

    files = {name: text.encode() for name, text in reply.files.items()}
    if (folder / RESULTS_FILE).exists():
        measured = {(cell.key, cell.outcome) for cell in reply.results.cells}
        if any(
            c.outcome.is_evidence and (c.key, c.outcome) not in measured for c in read_results(folder).cells
        ):
            files[RESULTS_FILE] = (folder / RESULTS_FILE).read_bytes()  # it gets a number, like the others
    written = [_beside_any_other(folder / name, content) for name, content in files.items()]
    write_results(reply.results, folder)
    write_reports(reply.results, folder, everything=False)
    return f"Wrote {listed([str(path) for path in (folder / 'index.html', *written)])}"


def _beside_any_other(path: Path, content: bytes) -> Path:
    """Writes a file, under a numbered name if another has its own: that one may have been edited."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    paths = numbered if path.name == RESULTS_FILE else chain([path], numbered)
    free = next(one for one in paths if not one.exists() or one.read_bytes() == content)
    write_atomically(free, content)
    return free


def keep_unfinished(reply: Reply, folder: Path | None) -> str:
    """Keeps what a stopped search measured, but never in place of a whole search's results."""
    if folder and not (folder / RESULTS_FILE).exists():
        return write_out(reply, folder)
    results = reply.results
    kept = Store().root / "crashmatrix-interrupted" / results.cases[0].name
    write_results(results, kept)
    return f"Kept what was measured in {kept / RESULTS_FILE}. The same command starts from the cached files."
