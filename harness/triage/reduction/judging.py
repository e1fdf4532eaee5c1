"""Runs a candidate, and says whether it still has the crash."""

import math
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from harness.files import digest_of
from harness.search.reproducers import pytest_runs
from harness.search.trials import Trial, TrialRunner
from harness.spec.outcomes import Outcome
from harness.verdicts.confidence import Rate, attempts_to_see
from harness.verdicts.endings import failures_of
from harness.verdicts.observations import Attempt, PythonFrame
from harness.verdicts.outcomes import deciding_stack, outcome_of, summed_up
from harness.verdicts.results import Cell
from harness.verdicts.signatures import heap_damage, same_crash, telling_frames

_ATTEMPTS_FOR_A_RATE = 5
_CRASHES_FOR_A_RATE = 4
_SHORTEST_LIMIT = 1.5


class Program(NamedTuple):
    files: Mapping[str, bytes]
    command: tuple[str, ...]

    @property
    def runs_pytest(self) -> bool:
        return self.command[: len(pytest_runs.COMMAND)] == pytest_runs.COMMAND


class Judge:
    """Knows the crash that is to be kept. Its methods may be called from many threads at once."""

    def __init__(self, trials: TrialRunner, crashed: Trial, fixed: Trial | None) -> None:
        self._trials, self._crashed, self._fixed = trials, crashed, fixed
        self._originals = [
            self._cell_of(one) for one in crashed.cell.attempts if trials.symptom.shows_in(one)
        ]
        self.is_hang = crashed.cell.outcome is Outcome.HANG
        self.rate = crashed.rate
        self._tried: dict[str, Cell | None] = {}
        self.attempts: list[float] = []  # the seconds of each
        # An edit can make a loop endless, which must not cost the whole time limit.
        self.timeout = (
            crashed.variant.timeout if self.is_hang else min(crashed.variant.timeout, 5 * crashed.longest + 5)
        )

    def calibrate(self, original: Program) -> None:
        """Finds how soon a hang can be told, or else how often the crash comes."""
        limit = _SHORTEST_LIMIT
        while self.is_hang and limit < self.timeout / 1.5:
            if any(map(self.shows_in, self.run(original, lambda seen: not seen, limit).attempts)):
                self.timeout = 1.5 * limit
            limit *= 2
        # Three crashes in a row can be luck. Three among passes are rate enough, and more would be dear.
        is_known = self.rate.failed >= (3 if self.rate.is_flaky else _CRASHES_FOR_A_RATE)
        if not (is_known or self.is_hang) and self._crashed.longest < 2:
            self.rate = self.rate.plus(self.rate_in(self.sample(original)))

    def crash_of(self, program: Program, is_likely: bool = False) -> Cell | None:
        """Its cell, if it has the crash about as often as before. No program is tried twice."""
        key = digest_of(dict(program.files), program.command)
        if key not in self._tried:
            self._tried[key] = self._try(program, 2 if is_likely else 1)
        return self._tried[key]

    def _try(self, program: Program, effort: int) -> Cell | None:
        # A crash that comes and goes must come twice, or chance would let it get ever rarer.
        wanted = 2 if self.rate.is_flaky else 1
        patience = self._trials.runner.conditions.attempts or math.ceil(effort * wanted / self.rate.share)

        def goes_on(seen: list[Attempt]) -> bool:
            crashes = sum(map(self.shows_in, seen))
            # An error of the candidate's own would only come again.
            is_broken = not crashes and any(map(self._is_new_error, seen))
            return crashes < wanted and len(seen) < patience * (1 + crashes) and not is_broken

        cell = self.run(program, goes_on)
        return cell if self.rate_in(cell).failed >= wanted else None

    def sample(self, program: Program) -> Cell:
        """Enough attempts for a rate. A hang gets one, with a longer limit that slow work would not reach."""
        if self.is_hang:
            return self.run(
                program, lambda seen: not seen, min(self._crashed.variant.timeout, 4 * self.timeout)
            )
        most = math.ceil(_ATTEMPTS_FOR_A_RATE / self.rate.share)
        return self.run(
            program, lambda seen: len(seen) < most and sum(map(self.shows_in, seen)) <= _CRASHES_FOR_A_RATE
        )

    def observed(self, program: Program, output: int) -> Attempt:
        """One attempt of an instrumented program: one that fails, if that can be had."""
        most = math.ceil(3 / self.rate.share) if self.rate.is_flaky else 1

        def goes_on(seen: list[Attempt]) -> bool:
            return not seen or (len(seen) < most and outcome_of(seen[-1]) is Outcome.PASS)

        attempts = self.run(program, goes_on, output=output).attempts
        return attempts[-1] if attempts else Attempt(seconds=0, traced=False)

    def run(
        self,
        program: Program,
        goes_on: Callable[[list[Attempt]], bool],
        timeout: float | None = None,
        output: int | None = None,
        trial: Trial | None = None,
    ) -> Cell:
        """Attempts for as long as `goes_on` asks for another, in the crash's environment or the trial's."""
        trial = trial or self._crashed
        limits = replace(trial.variant.limits, output=output or trial.variant.limits.output)
        variant = replace(
            trial.variant, command=program.command, timeout=timeout or self.timeout, limits=limits
        )

        def choose(so_far: Cell) -> bool | None:
            return goes_on(list(so_far.attempts)) or None

        case = replace(self._trials.case, files=dict(program.files))
        blank = replace(trial.cell, attempts=(), counts={})
        cell = self._trials.runner.repeat(blank, case, variant, trial.environment, choose, trusts_hangs=True)
        self.attempts += [one.seconds for one in cell.attempts]
        return cell

    def rate_in(self, cell: Cell) -> Rate:
        return Rate(sum(map(self.shows_in, cell.attempts)), len(cell.attempts))

    def shows_in(self, attempt: Attempt) -> bool:
        if not self._trials.symptom.shows_in(attempt):
            return False
        cell = self._cell_of(attempt)
        return any(_is_alike(original, cell) for original in self._originals)

    def stack_in(self, cell: Cell) -> tuple[PythonFrame, ...]:
        """The Python frames of its crash, innermost first."""
        for attempt in filter(self.shows_in, cell.attempts):
            stack = deciding_stack(attempt)
            return stack.python if stack else next((one.frames for one in failures_of(attempt)), ())
        return ()

    def _is_new_error(self, attempt: Attempt) -> bool:
        outcome = outcome_of(attempt)
        return outcome is not Outcome.PASS and outcome not in self._crashed.cell.counts

    def _cell_of(self, attempt: Attempt) -> Cell:
        return summed_up(replace(self._crashed.cell, attempts=(attempt,)))

    def is_fixed_too(self, program: Program, share: float = 1) -> bool:
        """It must pass there, or raise what the original does, since many fixes are an exception.

        It gets enough attempts to see a crash that comes in this share of them.
        """
        if self._fixed is None:
            return True
        most, timeout = attempts_to_see(share), self.timeout + 5 * self._fixed.longest
        cell = self.run(program, lambda seen: len(seen) < most, timeout, trial=self._fixed)
        raised = [one.exception and one.exception.type for one in (cell, self._fixed.cell)]
        is_refused = cell.outcome is self._fixed.cell.outcome and raised[0] == raised[1]
        return (cell.outcome is Outcome.PASS or is_refused) and not self._trials.symptom.rate_in(cell).failed


def _is_alike(original: Cell, cell: Cell) -> bool:
    """Both ran the same libraries, so even nameless frames can be compared."""
    if original.outcome is Outcome.ERROR:
        return re.sub(r"\d+", "", str(original.exception)) == re.sub(r"\d+", "", str(cell.exception))
    likeness = same_crash(original, cell)
    if likeness != "unknown":
        return likeness == "same"
    if heap_damage(original) and heap_damage(cell):
        return True
    # A signature may name a function of the script, which an edit can dissolve.
    tops = [telling_frames(one.frames)[:2] for one in (original, cell)]
    return original.outcome is cell.outcome and (tops[0] == tops[1] or original.signature == cell.signature)
