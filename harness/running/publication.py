"""A run's place in its output folder: what was there before, what is kept, and what it all comes to."""

from pathlib import Path

from msgspec.structs import replace

from harness.running.journal import Journal
from harness.running.matrix import MatrixRun
from harness.running.outdated import outdated_cells
from harness.running.runner import Runner
from harness.running.tables import case_info, environment_info, results_of
from harness.spec.model import Project
from harness.spec.plan import Plan
from harness.text import counted, listed
from harness.verdicts.results import RESULTS_FILE, Cell, CellKey, Results, Shard, read_results, write_results
from harness.verdicts.status import lacking_evidence


class Publication:
    """Cells that this run does not measure are kept, and so are those of a run that was cut short."""

    def __init__(self, project: Project, folder: Path, journal: Journal, resume: bool) -> None:
        self._folder, self._journal = folder, journal
        earlier = read_results(folder) if (folder / RESULTS_FILE).exists() else Results(cells=())
        self._cases = {case.name: case_info(case) for case in project.cases}
        described = {environment.name: environment for environment in earlier.environments}
        self._environments = {
            e.name: described.get(e.name) or environment_info(e, None) for e in project.environments
        }
        # `merge`, or a pull of the folder, may have brought newer cells than a cut-short run left.
        dates = {cell.key: cell.date for cell in earlier.cells}
        journalled = {key: cell for key, cell in journal.read().items() if cell.date >= dates.get(key, "")}
        cells = {cell.key: cell for cell in earlier.cells} | journalled
        outdated = outdated_cells(cells.values(), project)
        self._cells = {key: replace(cell, outdated=key in outdated) for key, cell in cells.items()}
        self._finished = journalled if resume else {}
        if journalled and not resume:
            write_results(self._results(self._cells), folder)
            journal.clear()

    def measure(
        self, runner: Runner, plan: Plan, shard: Shard | None, reference: Results | None
    ) -> tuple[Results, Results]:
        """Runs the plan and writes results.json. Gives all that is in it, and this run's own part."""
        run = MatrixRun(runner, plan, self._journal, self._finished)
        if self._finished:
            runner.fetcher.progress.say(f"Resuming: {len(run.cells)} cells are already measured.")
        run.announce()
        run.measure(
            [*(reference.cells if reference else ()), *self._cells.values()], list(self._cases.values())
        )
        self._environments |= {e.name: environment_info(e, run.known_lock(e)) for e in plan.environments}
        # A shard stands for its own cells alone, so one that holds others too is no longer a shard.
        everything = self._results(self._cells | run.cells)
        everything = replace(everything, shard=shard if len(everything.cells) == len(run.cells) else None)
        write_results(everything, self._folder)
        if outdated := [cell for cell in everything.cells if cell.outdated]:
            runner.fetcher.progress.say(
                f"Outdated by a change of case or environment: {counted(len(outdated), 'earlier cell')}. "
                f"Measure {listed(sorted({cell.case for cell in outdated}))} again "
                f"in {listed(sorted({cell.environment for cell in outdated}))}."
            )
        own_cells = tuple(cell for cell in everything.cells if cell.key in run.cells)
        own = replace(self._results(run.cells), cells=own_cells, shard=shard)
        if not lacking_evidence(own):
            self._journal.clear()
        return everything, own

    def _results(self, cells: dict[CellKey, Cell]) -> Results:
        return results_of(cells.values(), list(self._cases.values()), list(self._environments.values()))
