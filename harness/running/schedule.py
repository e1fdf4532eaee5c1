"""Working through a plan's cells, with the next environments being prepared while others run."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from harness.errors import Broken, Unavailable
from harness.progress import size_text
from harness.running.confirming import confirm, confirm_passes
from harness.running.journal import Journal
from harness.running.runner import Runner
from harness.running.threads import side_by_side
from harness.spec.outcomes import Outcome
from harness.spec.plan import Plan, PlannedCell
from harness.spec.versions import unmet
from harness.text import counted, listed
from harness.verdicts.confidence import Need
from harness.verdicts.expectations import expectation_for
from harness.verdicts.rating import needs
from harness.verdicts.results import CaseInfo, Cell, CellKey


class Schedule:
    """`cells` holds those that are finished. Each goes into the journal as soon as it is."""

    def __init__(self, runner: Runner, plan: Plan, journal: Journal) -> None:
        self._runner, self._planned, self._journal = runner, plan.cells, journal
        self._progress = runner.fetcher.progress
        self.cells: dict[CellKey, Cell] = {}

    def resume(self, finished: Mapping[CellKey, Cell]) -> None:
        """Takes over the cells that this run would measure in just the same way."""
        self.cells = {
            one.key: cell
            for one in self._planned
            if (cell := finished.get(one.key)) and self._matches(cell, one)
        }
        if finished:
            self._progress.say(f"Resuming: {len(self.cells)} cells are already measured.")

    def announce_cost(self) -> None:
        """Says what the run will download and store, before any of it is spent."""
        to_run = [one for one in self._planned if self._will_run(one)]
        environments = {one.environment.name: one.environment for one in to_run}
        downloads: dict[str, int] = {}
        stored, unlocked = 0, []
        for prepared in map(self._runner.prepared, environments.values()):
            if prepared.known_lock:
                files, size = prepared.cost(prepared.known_lock)
                downloads |= files
                stored += size
            else:
                unlocked.append(prepared.environment.name)
        said = [
            f"{'Up to ' if unlocked else ''}{counted(len(to_run), 'cell')} to run "
            f"in {counted(len(environments), 'environment')}, under {self._runner.engine.version}."
        ]
        if len(unlocked) < len(environments):
            said.append(f"To download: {size_text(sum(downloads.values()))}. To store: {size_text(stored)}.")
        if unlocked:
            said.append(f"Of unknown size, since locked on first use: {listed(unlocked)}.")
        self._progress.say(" ".join(said))

    def run_first_round(self) -> None:
        waiting = [one for one in self._planned if one.key not in self.cells]
        self._for_each("measuring", waiting, lambda one: self._runner.measure(*one))

    def run_confirmations(self, others: Sequence[Cell], cases: Sequence[CaseInfo]) -> None:
        """`others` are cells from elsewhere, whose crash rates tell how many attempts a pass here needs."""

        def needs_now() -> list[tuple[CellKey, Cell, Need]]:
            needed = needs(({cell.key: cell for cell in others} | self.cells).values(), cases)
            return [(key, self.cells[key], need) for key, need in needed.items() if key in self.cells]

        def confirm_each(short: dict[CellKey, Need]) -> None:
            self._for_each(
                "confirming passes",
                [one for one in self._planned if one.key in short],
                lambda one: confirm(self._runner, self.cells[one.key], *one, short[one.key]),
            )

        confirm_passes(self._runner, needs_now, confirm_each)

    def _for_each(
        self, label: str, planned: Sequence[PlannedCell], work: Callable[[PlannedCell], Cell]
    ) -> None:
        groups: dict[str, list[PlannedCell]] = {}
        for one in planned:
            groups.setdefault(one.environment.name, []).append(one)
        cores = self._runner.cores.count
        # A sleeping attempt lends its core, so there are more threads than cores.
        running = threading.Semaphore(2 * cores + 2)
        preparing = threading.Semaphore(max(2, cores // 2))
        in_the_bar = {one.key for one in planned if not self._is_skipped(one)}

        def finish(one: PlannedCell) -> None:
            with running:
                cell = self.cells[one.key] = work(one)
            if cell.outcome.is_evidence:
                self._journal.add(cell)
                self._progress.finished(cell)
            advance(one.key in in_the_bar)

        def in_one_environment(group: list[PlannedCell]) -> None:
            prepared = self._runner.prepared(group[0].environment)
            with preparing, suppress(Broken, Unavailable):  # the cells will say so
                prepared.lock()
                if any(map(self._will_run, group)):
                    prepared.root()
            side_by_side(finish, sorted(group, key=self._is_quick), cores + 2)
            prepared.release()

        with self._progress.task(label, len(in_the_bar), "cells") as advance:
            side_by_side(in_one_environment, groups.values(), cores + 2)

    def _packages(self, one: PlannedCell) -> dict[str, str] | None:
        prepared = self._runner.prepared(one.environment)
        return prepared.packages if prepared.known_lock else None

    def _is_skipped(self, one: PlannedCell) -> bool:
        packages = self._packages(one)
        return packages is not None and bool(unmet(one.variant.needs, packages))

    def _will_run(self, one: PlannedCell) -> bool:
        return one.key not in self.cells and not self._is_skipped(one)

    def _is_quick(self, one: PlannedCell) -> bool:
        """Builds and expected hangs go first, so that the run does not end waiting for them."""
        expectation = expectation_for(one.variant.expect, self._packages(one) or {})
        return not (one.case.build or (expectation and Outcome.HANG in expectation.outcomes))

    def _matches(self, cell: Cell, one: PlannedCell) -> bool:
        now, then = self._runner.fingerprint(*one), cell.provenance
        return (
            bool(now.lock_hash and cell.outcome.is_evidence and not self._is_skipped(one))
            and then is not None
            and not then.differences(now)
            and then.machine.engine == self._runner.engine.name
            and self._runner.conditions.attempts in (None, cell.total)
        )
