"""Running a plan: environments are prepared while others run, then the passes that matter are confirmed."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from harness.environments.locks import Lock
from harness.errors import Broken, Unavailable
from harness.progress import size_text
from harness.running.journal import Journal
from harness.running.runner import Runner
from harness.running.threads import side_by_side
from harness.spec.model import Case, Environment, Variant
from harness.spec.outcomes import Outcome
from harness.spec.plan import Plan
from harness.spec.versions import unmet
from harness.text import counted, listed
from harness.verdicts.expectations import expectation_for
from harness.verdicts.rates import Need, shortfall
from harness.verdicts.rating import needs
from harness.verdicts.results import CaseInfo, Cell, CellKey


class _Job(NamedTuple):
    case: Case
    variant: Variant
    environment: Environment

    @property
    def key(self) -> CellKey:
        return (self.case.name, self.variant.name, self.environment.name)


class MatrixRun:
    def __init__(
        self, runner: Runner, plan: Plan, journal: Journal, finished: Mapping[CellKey, Cell]
    ) -> None:
        """Cells in `finished` are kept, where they were measured on the same files in the same way."""
        self._runner, self._journal = runner, journal
        self._progress = runner.fetcher.progress
        self._jobs = [
            _Job(case, variant, environment)
            for environment in plan.environments
            for case in plan.cases
            for variant in case.variants
        ]
        self.cells = {
            job.key: finished[job.key] for job in self._jobs if self._still_holds(finished.get(job.key), job)
        }

    def known_lock(self, environment: Environment) -> Lock | None:
        return self._runner.prepared(environment).known_lock

    def announce(self) -> None:
        """Says what the run will cost, before any of it is spent."""
        to_run = [job for job in self._jobs if self._will_run(job)]
        environments = {job.environment.name: job.environment for job in to_run}
        downloads: dict[str, int] = {}
        stored, unlocked = 0, []
        for environment in environments.values():
            if lock := self.known_lock(environment):
                files, size = self._runner.prepared(environment).cost(lock)
                downloads |= files
                stored += size
            else:
                unlocked.append(environment.name)
        said = [
            f"{'Up to ' if unlocked else ''}{counted(len(to_run), 'cell')} to run "
            f"in {counted(len(environments), 'environment')}, under {self._runner.engine.version}."
        ]
        if len(unlocked) < len(environments):
            said.append(f"To download: {size_text(sum(downloads.values()))}. To store: {size_text(stored)}.")
        if unlocked:
            said.append(f"Of unknown size, since locked on first use: {listed(unlocked)}.")
        self._progress.say(" ".join(said))

    def measure(self, others: Sequence[Cell], cases: Sequence[CaseInfo]) -> None:
        """`others` are cells from elsewhere, whose crash rates tell how many attempts a pass here needs."""
        waiting = [job for job in self._jobs if job.key not in self.cells]
        with self._progress.task("measuring", sum(map(self._will_run, waiting)), "cells") as advance:
            self._for_each(waiting, lambda job: self._runner.measure(*job), advance)
        tried: dict[CellKey, object] = {}
        # A pass that crashes after all gives a new rate, which its own neighbours must then meet.
        while not self._runner.conditions.attempts:
            needed = needs(({cell.key: cell for cell in others} | self.cells).values(), cases)
            needed = {
                key: need for key, need in needed.items() if key in self.cells and tried.get(key) != need[:2]
            }
            short = [
                job
                for job in self._jobs
                if job.key in needed and any(shortfall(self.cells[job.key], needed[job.key]))
            ]
            if not short:
                break
            tried |= {job.key: needed[job.key][:2] for job in short}
            self._confirm(short, needed)

    def _confirm(self, jobs: Sequence[_Job], needed: Mapping[CellKey, Need]) -> None:
        with self._progress.task("confirming passes", len(jobs), "cells") as advance:
            self._for_each(
                jobs, lambda job: self._runner.confirm(self.cells[job.key], *job, needed[job.key]), advance
            )

    def _for_each(
        self, jobs: Sequence[_Job], work: Callable[[_Job], Cell], advance: Callable[[int], None]
    ) -> None:
        groups: dict[str, list[_Job]] = {}
        for job in jobs:
            groups.setdefault(job.environment.name, []).append(job)
        cores = self._runner.cores.count
        # A sleeping attempt lends its core, so there are more threads than cores.
        running = threading.Semaphore(2 * cores + 2)
        preparing = threading.Semaphore(max(2, cores // 2))

        in_the_bar = {job.key for job in jobs if not self._is_skipped(job)}

        def finish(job: _Job) -> None:
            with running:
                cell = self.cells[job.key] = work(job)
            if cell.outcome is not Outcome.SKIPPED:
                self._journal.add(cell)
                self._progress.finished(cell)
            advance(job.key in in_the_bar)

        def in_one_environment(group: list[_Job]) -> None:
            prepared = self._runner.prepared(group[0].environment)
            with preparing, suppress(Broken, Unavailable):  # the cells will say so
                prepared.lock()
                if any(map(self._will_run, group)):
                    prepared.root()
            side_by_side(finish, sorted(group, key=self._is_quick), cores + 2)
            prepared.release()

        side_by_side(in_one_environment, groups.values(), cores + 2)

    def _is_skipped(self, job: _Job) -> bool:
        prepared = self._runner.prepared(job.environment)
        return prepared.known_lock is not None and bool(unmet(job.variant.needs, prepared.packages))

    def _will_run(self, job: _Job) -> bool:
        return job.key not in self.cells and not self._is_skipped(job)

    def _is_quick(self, job: _Job) -> bool:
        """Builds and expected hangs go first, so that the run does not end waiting for them."""
        lock = self.known_lock(job.environment)
        expectation = lock and expectation_for(
            job.variant.expect, self._runner.prepared(job.environment).packages
        )
        return not (job.case.build or (expectation and Outcome.HANG in expectation.outcomes))

    def _still_holds(self, cell: Cell | None, job: _Job) -> bool:
        lock = self.known_lock(job.environment)
        if cell is None or lock is None or cell.provenance is None or not cell.outcome.is_evidence:
            return False
        case_hash = job.case.digest(self._runner.conditions.applied_to(job.variant, job.environment))
        then = (cell.provenance.lock_hash, cell.provenance.case_hash, cell.provenance.machine.engine)
        return then == (
            lock.digest,
            case_hash,
            self._runner.engine.name,
        ) and self._runner.conditions.attempts in (
            None,
            cell.total,
        )
