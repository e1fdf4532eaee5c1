"""Running a reproducer for a search: one trial for each environment, and more attempts where they matter."""

import threading
import time
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import count, cycle, islice
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from harness.environments.locks import Lock
from harness.errors import Obstacle
from harness.running.confirming import confirm, confirm_passes
from harness.running.memcheck import checked_environment
from harness.running.runner import Runner
from harness.running.threads import side_by_side
from harness.search.reproducers import Reproducer
from harness.spec.model import Environment, Variant
from harness.spec.outcomes import Outcome
from harness.verdicts.confidence import Need, Rate
from harness.verdicts.endings import failures_of
from harness.verdicts.memory_errors import first_invalid_access
from harness.verdicts.observations import Attempt
from harness.verdicts.outcomes import summed_up
from harness.verdicts.results import Cell
from harness.verdicts.signatures import same_crash
from harness.verdicts.symptoms import CRASH, Symptom

T = TypeVar("T")
R = TypeVar("R")
Key = TypeVar("Key", bound=Hashable)

# By package, the version on each side. None: it is not there.
Changes = dict[str, tuple[str | None, str | None]]
# Gives the environment with whatever a cell shows it to lack, or None.
Completion = Callable[[Environment, Cell], Environment | None]

_MOST_COMPLETIONS = 5
_CRASHES_FOR_A_RATE = 3


def differences(old: Mapping[str, str], new: Mapping[str, str]) -> Changes:
    pairs = {name: (old.get(name), new.get(name)) for name in sorted({*old, *new})}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


class Trial(NamedTuple):
    """One variant of the reproducer in one environment."""

    environment: Environment
    variant: Variant
    cell: Cell
    bad: int = 0  # attempts that crashed, hung, or ended as was searched for
    lock: Lock | None = None
    asked: Environment | None = None  # the environment before anything was added to it
    preparing: float = 0  # the seconds that it took besides its attempts

    @property
    def rate(self) -> Rate:
        return Rate(self.bad, self.cell.total)

    @property
    def packages(self) -> dict[str, str]:
        """Python and its packages, without the libraries under them."""
        return self.lock.python_packages if self.lock else {}

    @property
    def longest(self) -> float:
        """The seconds of the longest attempt that ended by itself."""
        return max((attempt.seconds for attempt in self.cell.attempts if not attempt.hang), default=0)

    @property
    def raises(self) -> str | None:
        """What it ends in, if any attempt ended in an error."""
        if first_invalid_access(self.cell):
            return "an invalid access to memory"
        statuses = (f"exit status {one.exit_status}" for one in self.cell.attempts if one.exit_status)
        return str(self.cell.exception or next(statuses, "")) if Outcome.ERROR in self.cell.counts else None

    def differs_from(self, other: "Trial") -> bool:
        """Whether both are bad, for clearly different reasons. A race can end in another way each time."""
        are_races = self.rate.is_flaky and other.rate.is_flaky
        return not are_races and same_crash(self.cell, other.cell) == "different"

    def with_cell(self, cell: Cell, symptom: Symptom) -> "Trial":
        named = (one.exception for attempt in cell.attempts for one in symptom.named_tracebacks(attempt))
        cell = replace(cell, exception=next(named, cell.exception))
        return self._replace(cell=cell, bad=symptom.rate_in(cell).failed)

    def with_attempts(self, more: Iterable[Attempt], symptom: Symptom) -> "Trial":
        return self.with_cell(summed_up(replace(self.cell, attempts=(*self.cell.attempts, *more))), symptom)


class TrialRunner:
    """Its methods block, and may be called from many threads at once."""

    def __init__(
        self,
        runner: Runner,
        reproducer: Reproducer,
        packages: Sequence[str],
        symptom: Symptom = CRASH,
        completed: Completion = lambda environment, cell: None,
    ) -> None:
        self.runner, self.reproducer, self.symptom = runner, reproducer, symptom
        self.case = reproducer.case(packages or ["python"], [reproducer.variant])
        self.progress = runner.fetcher.progress
        self._completed = completed

    def each(self, label: str, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Does the work for each item side by side, with a progress bar."""
        chosen = list(items)
        with self.progress.task(label, len(chosen), f"environment{'s' * (len(chosen) != 1)}") as advance:

            def do(item: T) -> R:
                result = work(item)
                advance(1)
                return result

            # Downloads and sleeping attempts leave their cores free.
            return side_by_side(do, chosen, 3 * self.runner.cores.count)

    def run(self, environments: Iterable[Environment], variant: Variant, one_hang: bool = False) -> Trial:
        """The trial in the first of these that gives evidence, or else in the very first.

        With `one_hang` the first hang ends its attempts.
        """
        began = time.monotonic()
        failures: list[Trial] = []
        for environment in environments:
            trial = self._run_in(environment, variant, one_hang)
            if trial.cell.outcome.is_evidence:
                self.progress.finished(trial.cell)
                attempting = sum(attempt.seconds for attempt in trial.cell.attempts)
                return trial._replace(preparing=max(time.monotonic() - began - attempting, 0))
            failures.append(trial)
            alike = {one.environment.python for one in failures if one.cell.reason == trial.cell.reason}
            if len(alike) > 1 or trial.cell.obstacle is Obstacle.SKIPPED_ITSELF:
                break  # another Python would not help
        return failures[0]._replace(preparing=time.monotonic() - began)

    def without_environment(self, name: str, pins: dict[str, str], variant: Variant, reason: str) -> Trial:
        """The trial of releases that have no build which fits."""
        cell = Cell(
            case=self.case.name,
            variant=variant.name,
            environment=name,
            packages=pins,
            outcome=Outcome.UNAVAILABLE,
            reason=reason,
            obstacle=Obstacle.NO_WHEEL,
        )
        return Trial(Environment(name=name, pypi=tuple(f"{n}=={v}" for n, v in pins.items())), variant, cell)

    def confirm(
        self, needs: Callable[[], Mapping[Key, tuple[Trial, Need]]], record: Callable[[Key, Trial], object]
    ) -> bool:
        """Adds attempts until each trial meets its need, or fails after all. Says whether it added any."""

        def add_to(job: tuple[Key, Trial, Need]) -> None:
            key, trial, need = job
            place = (self.case, trial.variant, trial.environment)
            cell = confirm(self.runner, trial.cell, *place, need, self.symptom)
            self.runner.prepared(trial.environment).release()
            self.progress.finished(cell)
            record(key, trial.with_cell(cell, self.symptom))

        def add_to_each(short: Mapping[Key, Need]) -> None:
            trials = needs()
            self.each("confirming passes", add_to, ((key, trials[key][0], short[key]) for key in short))

        return confirm_passes(
            self.runner,
            lambda: ((key, trial.cell, need) for key, (trial, need) in needs().items() if not trial.bad),
            add_to_each,
        )

    def confirmed(self, trial: Trial, need: Need) -> Trial:
        latest = {0: trial}
        self.confirm(lambda: {0: (latest[0], need)}, latest.__setitem__)
        return latest[0]

    def hunt(
        self, trials: Mapping[Key, Trial], seconds: float, record: Callable[[Key, Trial], object]
    ) -> None:
        """Makes attempts in turn until one fails or the time is up, then stays with that one for a rate."""
        deadline, latest, guard = time.monotonic() + seconds, dict(trials), threading.Lock()
        enough = threading.Event()

        def attempt_for(key: Key, spell: float) -> None:
            trial, end = latest[key], min(time.monotonic() + spell, deadline)

            def choose(so_far: Cell) -> bool | None:
                if so_far.attempts and self.symptom.shows_in(so_far.attempts[-1]):
                    enough.set()
                is_over = enough.is_set() or time.monotonic() > (end if so_far.attempts else deadline)
                return None if is_over else True

            blank = replace(trial.cell, attempts=(), counts={})
            more = self.runner.repeat(blank, self.case, trial.variant, trial.environment, choose)
            with guard:
                latest[key] = latest[key].with_attempts(more.attempts, self.symptom)
                record(key, latest[key])

        width = self.runner.cores.count
        with self.progress.task(f"hunting for up to {seconds:g} s"):
            for turn in count():
                failing = [key for key, trial in latest.items() if trial.bad]
                is_known = any(
                    latest[key].bad >= _CRASHES_FOR_A_RATE or not latest[key].rate.is_flaky for key in failing
                )
                keys = failing or [key for key, trial in latest.items() if trial.cell.outcome.is_evidence]
                if is_known or not keys or time.monotonic() > deadline:
                    break
                enough.clear()
                spell = min(2**turn, 30)
                turns = islice(cycle(keys), max(len(keys), width))
                side_by_side(lambda job: attempt_for(*job), [(key, spell) for key in turns], width)
        for trial in latest.values():
            self.runner.prepared(trial.environment).release()

    def _run_in(self, asked: Environment, variant: Variant, one_hang: bool) -> Trial:
        """Whatever the reproducer turns out to lack is added to the environment, and it is run again."""
        environment: Environment | None = checked_environment(asked) if self.symptom.memcheck else asked
        for _ in range(_MOST_COMPLETIONS):
            assert environment is not None
            cell = self.runner.measure(self.case, variant, environment, one_hang=one_hang)
            prepared = self.runner.prepared(environment)
            prepared.release()
            trial = Trial(environment, variant, cell, lock=prepared.known_lock, asked=asked)
            trial = self._broken_if_unloaded(trial.with_cell(cell, self.symptom))
            if cell.obstacle is Obstacle.IMPORT_FAILS and self.symptom.names(cell.exception):
                environment = replace(environment, checks_imports=False)  # that is what is searched for
            elif trial.bad or not (environment := self._completed(environment, cell)):
                break
        return trial

    def _broken_if_unloaded(self, trial: Trial) -> Trial:
        cell = trial.cell
        if (
            trial.bad
            or cell.counts.keys() != {Outcome.ERROR}
            or not all(map(self._does_not_load, cell.attempts))
        ):
            return trial
        reason = f"The reproducer cannot import or parse here: {cell.exception}"
        cell = replace(cell, outcome=Outcome.BROKEN, counts={}, reason=reason, obstacle=Obstacle.IMPORT_FAILS)
        return trial._replace(cell=cell)

    def _does_not_load(self, attempt: Attempt) -> bool:
        """Whether it ended in a syntax error of its own, or in one of its import statements."""
        endings = [one for one in failures_of(attempt) if not one.test]
        return any(
            self.reproducer.stopped_at_import(one.frames)
            or one.exception.type in ("ImportError", "ModuleNotFoundError")
            or (one.frames and not any(frame.function for frame in one.frames))
            for one in endings
        )
