"""The one loop that searches an axis: find the edges, hold their two sides alike, then make sure of them."""

import threading
from collections.abc import Iterable, Sequence
from itertools import chain

from msgspec.structs import replace

from harness.files import digest_of
from harness.progress import size_text
from harness.search import jobs
from harness.search.axes import Axis
from harness.search.findings import Findings
from harness.search.jobs import Probe
from harness.search.strategy import Strategy
from harness.search.trials import Trial, TrialRunner
from harness.spec.model import Variant
from harness.spec.outcomes import Outcome
from harness.text import counted, listed


class Bisection:
    """`findings` can be read at any moment, so an interrupted search still has an answer."""

    def __init__(
        self,
        trials: TrialRunner,
        axis: Axis,
        strategy: Strategy,
        variant: Variant,
        *,
        start: int | None = None,
        suspects: Sequence[int] = (),
        hunt: float | None = None,
        runs_cheap_rest: bool = False,
    ) -> None:
        """`start` is said to be bad. It and the `suspects` are tried harder while nothing has crashed."""
        self._trials, self._axis, self._strategy = trials, axis, strategy
        self._conditions, self._cores = trials.runner.conditions, trials.runner.cores.count
        self._variant = replace(variant, timeout=self._conditions.timeout or variant.timeout)
        self._start, self._suspects, self._hunt_seconds = start, suspects, hunt
        self._runs_cheap_rest = runs_cheap_rest
        self._done: set[str] = set()  # digests of jobs
        self._has_announced = False
        self._guard = threading.Lock()
        self.findings = Findings(trials.reproducer, trials.symptom, axis.name)

    def search(self) -> Findings:
        while self._step(self.findings):
            pass
        return self.findings

    def _step(self, known: Findings) -> bool:
        """Does the first thing that is still to be done, and says whether there was one."""
        axis, start = self._axis, [] if self._start is None else [self._start]
        is_flaky = any(trial.rate.is_flaky for trial in known.bad.values())
        others_matter = any(map(known.passing_elsewhere, known.bad))
        wanted = self._strategy(known.leads, known.differ)
        if wanted and known.trials and not known.bad and self._suspects and not self._has_announced:
            self._announce(jobs.unrun(axis, known))
        probes = jobs.probes(axis, known, wanted, self._start)
        return (
            # A pass by luck, or thanks to another package, would send the search after a false edge.
            (is_flaky and self._confirm(is_final=False))
            or (others_matter and self._hold_edges(known))
            or self._run("trying other Pythons", jobs.on_other_pythons(axis, known, start))
            or self._hunt(known, start)
            or self._run("running", chain(probes, jobs.among_own_packages(axis, known)))
            or self._run("trying other Pythons", jobs.on_other_pythons(axis, known, self._suspects))
            or self._hunt(known, known.bad or known.good())
            or self._hold_edges(known)
            or self._await_hangs(known)
            or self._confirm(is_final=True)
            or (self._runs_cheap_rest and self._run_cheap_rest(known))
        )

    def _announce(self, rest: Sequence[int]) -> None:
        self._has_announced = True
        size = size_text(sum(self._axis.points[index].size for index in rest))
        more = counted(len(rest), "more release")
        self._trials.progress.say(f"No crash so far. Still to run: up to {more}, of about {size} in all.")

    def _hold_edges(self, known: Findings) -> bool:
        rounds = (jobs.held_alike(self._axis, known, moving_bad=moving) for moving in (False, True))
        return any(self._run("rerunning edges among the same packages", some) for some in rounds)

    def _await_hangs(self, known: Findings) -> bool:
        whole = self._variant.timeout
        chosen = self._new(jobs.hangs_to_await(known, whole, bool(self._conditions.attempts)))
        labels = [self._axis.points[job.point].label for job in chosen if job.timeout == whole]
        if labels and not self._conditions.timeout:
            self._trials.progress.say(
                f"The edges seem to be hangs: {listed(labels)}. To be sure, each gets {whole:g} s now; "
                "--timeout shortens that."
            )
        return self._run("waiting out hangs", chosen)

    def _run_cheap_rest(self, known: Findings) -> bool:
        rest = jobs.cheap_rest(self._axis, known, self._cores)
        return self._run("running the rest", jobs.probes(self._axis, known, rest))

    def _confirm(self, is_final: bool) -> bool:
        return self._trials.confirm(
            lambda: jobs.passes_to_confirm(self.findings, self._start, self._cores, is_final=is_final),
            self._record,
        )

    def _hunt(self, known: Findings, indexes: Iterable[int]) -> bool:
        chosen = {
            index: known.trials[index] for index in indexes if index in known.bad or index in known.good()
        }
        if not (self._hunt_seconds and chosen):
            return False
        seconds, self._hunt_seconds = self._hunt_seconds, None
        self._trials.hunt(chosen, seconds, self._record)
        return True

    def _new(self, proposed: Iterable[Probe]) -> list[Probe]:
        return [job for job in proposed if digest_of(job) not in self._done]

    def _run(self, label: str, proposed: Iterable[Probe]) -> bool:
        """Runs the jobs that were not run before, and says whether there were any."""
        if chosen := self._new(proposed):
            self._done.update(map(digest_of, chosen))
            self._trials.each(label, self._run_job, chosen)
        return bool(chosen)

    def _run_job(self, job: Probe) -> None:
        known, has_own_limit = self.findings, self._conditions.timeout
        timeout = has_own_limit or job.timeout or jobs.short_limit(known, self._variant.timeout)
        one_hang = not has_own_limit or any(one.cell.outcome is Outcome.HANG for one in known.bad.values())
        environments = chain(job.environments, self._axis.environments(job.point) if job.then_own else ())
        trial = self._trials.run(environments, replace(self._variant, timeout=timeout), one_hang)
        if job.timeout:
            trial = self._after_hang(known.trials[job.point], trial)
        self._record(job.point, trial, None if job.model is None else known.trials[job.model])

    def _after_hang(self, short: Trial, again: Trial) -> Trial:
        """The attempt that hung under the shorter limit still counts, unless the point was only slow."""
        was_slow = again.longest > short.variant.timeout / 2
        if was_slow or self._conditions.attempts or not again.cell.outcome.is_evidence:
            return again
        earlier = short._replace(variant=again.variant)
        return earlier.with_attempts(again.cell.attempts, self._trials.symptom)

    def _record(self, index: int, trial: Trial, model: Trial | None = None) -> None:
        with self._guard:
            self.findings = self.findings.with_trial(index, trial, model)
