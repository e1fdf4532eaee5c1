"""What a run finds in its results folder, what it keeps of that, and what it writes back."""

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from harness.running.journal import Journal
from harness.running.outdated import revised
from harness.running.runner import Runner
from harness.running.tables import case_info, environment_info, results_of
from harness.spec.model import Project, Variant
from harness.spec.outcomes import Outcome
from harness.spec.plan import Plan
from harness.text import counted, listed
from harness.verdicts.expectations import expectation_for
from harness.verdicts.merging import latest
from harness.verdicts.results import (
    RESULTS_FILE,
    Cell,
    CellKey,
    Results,
    Shard,
    read_as_written,
    timestamp,
    write_results,
)
from harness.verdicts.status import lacking_evidence


class StoredTable:
    """A project's results.json. A run updates its own cells in it, and keeps all others."""

    def __init__(self, project: Project, folder: Path, journal: Journal, runner: Runner) -> None:
        self._folder, self._journal, self._runner = folder, journal, runner
        stored = read_as_written(folder) if (folder / RESULTS_FILE).exists() else Results(cells=())
        self.cases = [case_info(case) for case in project.cases]
        described = {environment.name: environment for environment in stored.environments}
        self._environments = {
            one.name: described.get(one.name) or environment_info(one, None) for one in project.environments
        }
        cells = {cell.key: cell for cell in stored.cells}
        # `merge`, or a pull of the folder, may have brought newer cells than an interrupted run left.
        self.journalled = {key: c for key, c in journal.read().items() if latest(cells.get(key), c) is c}
        self.cells = revised(cells | self.journalled, project, runner)

    def absorb_journal(self) -> None:
        """Moves what an interrupted run measured into results.json, for a run that does not resume it."""
        if self.journalled:
            write_results(self._results(self.cells), self._folder)
        self._journal.clear()

    def update(
        self, plan: Plan, measured: Mapping[CellKey, Cell], shard: Shard | None
    ) -> tuple[Results, Results]:
        """Writes results.json. Gives the whole table, and the part that this run measured or failed to."""
        for environment in plan.environments:
            if lock := self._runner.prepared(environment).known_lock:
                self._environments[environment.name] = environment_info(environment, lock)
            else:
                described = self._environments[environment.name]
                self._environments[environment.name] = replace(
                    described, extended=environment.extended, optional=environment.optional
                )
        variants = {(case.name, one.name): one for case in plan.cases for one in case.variants}
        updated = {key: self._stored(cell, variants[key[:2]]) for key, cell in measured.items()}
        whole = self._results(self.cells | updated)
        # A shard stands for its own cells alone, so one that holds others too is no longer a shard.
        whole = replace(whole, shard=shard if len(whole.cells) == len(measured) else None)
        write_results(whole, self._folder)
        stored = {cell.key: cell for cell in whole.cells if not (cell.failed_rerun or cell.outdated)}
        own = self._results(measured)
        own = replace(own, cells=tuple(stored.get(cell.key, cell) for cell in own.cells), shard=shard)
        if not lacking_evidence(own):  # otherwise --resume tries only those again
            self._journal.clear()
        if kept := sum(cell.failed_rerun is not None for cell in updated.values()):
            self._say(f"No evidence this time, so earlier measurements are kept: {counted(kept, 'cell')}.")
        if outdated := [cell for cell in whole.cells if cell.outdated]:
            self._say(
                f"Outdated by a change of case or environment: {counted(len(outdated), 'earlier cell')}. "
                f"Measure {listed(sorted({cell.case for cell in outdated}))} again "
                f"in {listed(sorted({cell.environment for cell in outdated}))}."
            )
        return whole, own

    def _stored(self, cell: Cell, variant: Variant) -> Cell:
        """What a new cell leaves in the table. It is the newest, whatever an earlier run's clock said."""
        earlier = self.cells.get(cell.key)
        expectation = expectation_for(variant.expect, cell.packages)
        is_hurried = cell.provenance and cell.provenance.timeout < variant.timeout
        if (
            is_hurried
            and cell.outcome is Outcome.HANG
            and not (expectation and cell.outcome in expectation.outcomes)
        ):
            # Under the case's own time limit it might have ended, so this hang does not speak for the case.
            if not (earlier and earlier.outcome.is_evidence and not earlier.outdated):
                return replace(cell, outdated=True)
            cell = replace(cell, outcome=Outcome.BROKEN, reason="It was stopped by a shorter --timeout.")
        return cell if cell.outcome.is_evidence else latest(earlier, cell, timestamp())

    def _say(self, text: str) -> None:
        self._runner.fetcher.progress.say(text)

    def _results(self, cells: Mapping[CellKey, Cell]) -> Results:
        return results_of(cells.values(), self.cases, list(self._environments.values()))
