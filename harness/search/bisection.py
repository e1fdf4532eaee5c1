"""Searching one line of releases: probe, hold the edges alike, then make sure of them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import groupby, pairwise

from msgspec.structs import replace

from harness.environments.releases import Releases, minor_of
from harness.search.confidence import need_against
from harness.search.probing import Probing
from harness.search.questions import Question, index_of
from harness.search.ranges import extents
from harness.search.setups import Point, Setup, Setups
from harness.search.sweeping import announce, run_point
from harness.search.trials import Changes, Trial, Trials, Verdict, differences
from harness.spec.model import Variant
from harness.spec.outcomes import Outcome
from harness.text import counted, listed
from harness.verdicts.outcomes import summed_up
from harness.verdicts.rates import BLIND_ATTEMPTS, Need, doubt_about, shortfall

# Probes get a short time limit, and only the hangs at a range's edges are given the whole one.
_SHORT_LIMIT = 10
_SLACK = 5
_MOST_RETRIED = 6


def short_limit(trials: Iterable[Trial], whole: float) -> float:
    return min(max(_SHORT_LIMIT, round(_SLACK * max((trial.seconds for trial in trials), default=0))), whole)


class Bisection:
    """Releases are known by their indexes in `releases`."""

    def __init__(
        self, trials: Trials, question: Question, known: Releases, variant: Variant, bad: str | None = None
    ) -> None:
        self._trials, self.variant = trials, variant
        self.releases, self.left_out = question.axes[0].without_gaps(known)
        fixed = tuple(line.releases[-1] for line in question.axes[1:])
        self._points: list[Point] = [(release, *fixed) for release in self.releases]
        self._settings = Setups(question, known, self._points)
        self.found: dict[int, Trial] = {}
        self._usable: list[int] = []
        for index, point in enumerate(self._points):
            if index in self.left_out:
                self.found[index] = trials.without_environment("", {}, variant, "The SPEC leaves it out.")
            elif self._settings.minors(point):
                self._usable.append(index)
            else:
                self.found[index] = run_point(trials, self._settings, point, variant)
        self.start = None if bad is None else index_of(self.releases, bad)
        start = self._usable.index(self.start) if self.start in self._usable else None
        self._probing = Probing([self.releases[i] for i in self._usable], start, trials.runner.cores.count)
        self.doubts: dict[int, str] = {}  # passes that could have missed the crash
        self.passes_alone: dict[int, Trial] = {}  # bad in one setting, and good in this one
        self._held: set[tuple[int, int]] = set()
        self._confirmed: dict[int, set[tuple[int, int]]] = defaultdict(set)  # the needs already tried for
        self._retried: set[int] = set()
        self._has_announced = False

    def search(self, everything: bool = False) -> None:
        def rest() -> bool:
            return everything and self._probe([index for index in self._usable if index not in self.found])

        early = (rest, self._confirm_flaky, self._other_pythons, self._follow_settings, self._probe_next)
        while any(step() for step in (*early, self._hold_edges, self._await_hangs, self._confirm)):
            pass

    @property
    def verdicts(self) -> dict[int, Verdict]:
        return {i: "no evidence" if i in self.doubts else trial.verdict for i, trial in self.found.items()}

    @property
    def doubts_by_environment(self) -> dict[str, str]:
        return {self.found[index].environment.name: doubt for index, doubt in self.doubts.items()}

    def boundaries(self) -> list[Trial]:
        """Both sides of both edges of every bad range."""
        return [self.found[index] for index in self._boundaries()]

    def _boundaries(self) -> list[int]:
        return sorted({i for extent in extents(self.verdicts, self.differ) for i in extent if i is not None})

    def differ(self, one: int, other: int) -> bool:
        return self.found[one].differs_from(self.found[other])

    def changes(self, one: Trial, other: Trial) -> Changes:
        """What differs between two environments, besides the package that is searched."""
        found = differences(self._trials.wheels(one.environment), self._trials.wheels(other.environment))
        return {name: pair for name, pair in found.items() if name != self.releases[0].name}

    def _with(self, verdict: Verdict) -> list[int]:
        return sorted(index for index, trial in self.found.items() if trial.verdict == verdict)

    def _edges(self) -> list[tuple[int, int]]:
        """Each bad release that has a good one next to it among those run, and that good one."""
        bad = set(self._with("bad"))
        pairs = pairwise(sorted([*bad, *self._with("good")]))
        return [(a, b) if a in bad else (b, a) for a, b in pairs if (a in bad) != (b in bad)]

    def _each(self, label: str, work: Callable[[int], None], indexes: Iterable[int]) -> bool:
        """Whether there was anything to do."""
        if chosen := list(indexes):
            with self._trials.progress.task(
                label, len(chosen), "releases" if chosen[1:] else "release"
            ) as advance:

                def do(index: int) -> None:
                    work(index)
                    advance(1)

                self._trials.side_by_side(do, chosen)
        return bool(chosen)

    def _run(self, index: int, settings: Iterable[Setup]) -> Trial:
        point, trials = self._points[index], self._trials
        environments = [self._settings.environment(point, s, trials.imports) for s in dict.fromkeys(settings)]
        if trials.runner.conditions.timeout:
            is_known = any(trial.cell.outcome is Outcome.HANG for trial in list(self.found.values()))
            return trials.first_with_evidence(environments, self.variant, one_hang=is_known)
        limit = short_limit(list(self.found.values()), self.variant.timeout)
        return trials.first_with_evidence(environments, replace(self.variant, timeout=limit), one_hang=True)

    def _setting_of(self, index: int) -> Setup:
        environment = self.found[index].environment
        own = self._settings.candidates(self._points[index])[0]
        return Setup(
            minor_of(environment.python or ""), environment.date.date() if environment.date else own.day
        )

    def _like(self, index: int, setting: Setup) -> list[Setup]:
        """That setting, or else at least its Python. Empty if the release cannot have it."""
        return self._settings.like(self._points[index], setting)

    def _probe_next(self) -> bool:
        usable = self._usable
        verdicts = {n: self.found[index].verdict for n, index in enumerate(usable) if index in self.found}
        chosen = self._probing.next(verdicts, lambda one, other: self.differ(usable[one], usable[other]))
        if chosen and verdicts and not self._with("bad") and not self._has_announced:
            self._has_announced = True
            rest = [self._points[index] for index in usable if index not in self.found]
            self._trials.progress.say(
                f"No crash so far, so up to {counted(len(rest), 'more release')} follow."
            )
            announce(self._trials, rest)
        return self._probe([usable[number] for number in chosen])

    def _probe(self, indexes: list[int]) -> bool:
        # A bad release's neighbour starts out in its setting, which saves running it twice.
        anchors = {index: self._setting_of(index) for index in self._with("bad")}
        if self.start in indexes and self.start is not None:
            anchors[self.start] = self._settings.candidates(self._points[self.start])[0]

        def probe(index: int) -> None:
            beside = [anchors[other] for other in (index - 1, index + 1) if other in anchors]
            held = self._like(index, beside[0]) if beside else []
            own = self._settings.candidates(self._points[index])
            trial = self._run(index, [*held, *own])
            if held and trial.cell.outcome is Outcome.ERROR and not trial.bad and held[0] != own[0]:
                trial = self._run(index, [*own, *held])  # the borrowed packages may be what it raises over
            self.found[index] = trial

        return self._each("running", probe, indexes)

    def _other_pythons(self) -> bool:
        """A crash can need one Python's layout of the heap, so the likeliest releases get the others too."""
        if self._with("bad"):
            return False
        suspects = [self.start]
        if len(self.found) == len(self.releases):
            suspects += [self._usable[number] for number in self._probing.suspects(_MOST_RETRIED)]
        chosen = {index for index in self._with("good") if index in suspects} - self._retried
        self._retried |= chosen

        def retry(index: int) -> None:
            own = self._setting_of(index).minor
            for minor, settings in groupby(self._settings.candidates(self._points[index]), lambda s: s.minor):
                if minor != own and (trial := self._run(index, settings)).bad:
                    self.passes_alone[index], self.found[index] = self.found[index], trial
                    return

        return self._each("trying other Pythons", retry, sorted(chosen))

    def _follow_settings(self) -> bool:
        """Once the other packages are seen to matter, a pass among its own says little: hold them early."""
        return bool(self.passes_alone) and self._hold_edges()

    def _hold_edges(self) -> bool:
        edges = {
            good: bad
            for bad, good in self._edges()
            if (bad, good) not in self._held and self.changes(self.found[bad], self.found[good])
        }
        self._held |= {(bad, good) for good, bad in edges.items()}
        return self._each(
            "rerunning edges among the same packages", lambda good: self._hold(edges[good], good), edges
        )

    def _hold(self, bad: int, good: int) -> None:
        """Runs the good release among the bad one's packages, or failing that the other way round."""
        for moved, model in ((good, bad), (bad, good)):
            settings = self._like(moved, self._setting_of(model))
            if not settings or settings[0] == self._setting_of(moved):
                continue
            was, trial = self.found[moved], self._run(moved, settings)
            if trial.verdict == "no evidence" or trial.differs_from(self.found[bad]):
                continue
            if (
                trial.verdict == "good"
                and trial.cell.outcome is Outcome.ERROR
                and was.cell.outcome is not Outcome.ERROR
            ):
                continue
            left, before = (self.changes(one, self.found[model]) for one in (trial, was))
            if trial.verdict == was.verdict and ("python" in left, len(left)) >= (
                "python" in before,
                len(before),
            ):
                continue
            if trial.verdict != was.verdict and not (self.found[bad].is_flaky or trial.is_flaky):
                self.passes_alone[moved] = was if moved == good else trial
            if trial.verdict == "bad" or moved == good:
                self.found[moved] = trial
                self._confirmed.pop(moved, None)
            if trial.verdict != was.verdict or not left:
                return

    def _await_hangs(self) -> bool:
        hung = [index for index in self._with("bad") if self._is_cut_short(self.found[index])]
        chosen = [index for index in hung if index in self._boundaries()]
        if chosen and not self._trials.runner.conditions.timeout:
            versions = listed([self.releases[index].version for index in chosen])
            self._trials.progress.say(
                f"The edges seem to be hangs: {versions}. To be sure, each gets {self.variant.timeout:g} s "
                "now; --timeout shortens that."
            )
        if not self._each("waiting out hangs", self._await, chosen):
            return False
        # If one was only slow, the others' time limit was too short as well.
        limit = short_limit(self.found.values(), self.variant.timeout)
        for index in hung:
            if self._is_cut_short(self.found[index]) and self.found[index].variant.timeout < limit / 2:
                del self.found[index]
        return True

    def _is_cut_short(self, trial: Trial) -> bool:
        is_short = trial.variant.timeout < self.variant.timeout
        is_single = trial.cell.total == 1 and not self._trials.runner.conditions.attempts
        return (is_short or is_single) and trial.cell.outcome is Outcome.HANG

    def _await(self, index: int) -> None:
        short = self.found[index]
        trial = self._trials.first_with_evidence([short.environment], self.variant, one_hang=True)
        was_slow = trial.seconds > short.variant.timeout / 2
        if not (was_slow or self._trials.runner.conditions.attempts) and trial.verdict != "no evidence":
            cell = summed_up(replace(trial.cell, attempts=(*short.cell.attempts, *trial.cell.attempts)))
            trial = self._trials.judged(trial.environment, trial.variant, cell)
        self.found[index] = trial

    def _confirm_flaky(self) -> bool:
        """A pass by luck would send the search after an edge that is not there."""
        return any(trial.is_flaky for trial in self.found.values()) and self._confirm(is_final=False)

    def _confirm(self, is_final: bool = True) -> bool:
        """Every pass is held to the rarest crash, since each one stands for the unrun releases around it."""
        good, crashing = self._with("good"), [self.found[index] for index in self._with("bad")]
        is_exact, at_edges = (
            bool(self._trials.runner.conditions.attempts),
            {index for _, index in self._edges()},
        )
        if crashing:
            needs = {
                i: need_against(
                    crashing, self.found[i], is_edge=is_final and i in at_edges, is_exact=is_exact
                )
                for i in good
            }
        else:
            sample = (
                [self.start] if self.start in good else [*good[:1], *good[len(good) // 2 :][:1], *good[-1:]]
            )
            needs = {i: Need(BLIND_ATTEMPTS, 0, "") for i in sample if i is not None}
        short = [index for index, need in needs.items() if any(shortfall(self.found[index].cell, need))]
        self.doubts = {i: doubt_about(self.found[i].cell, needs[i]) or "" for i in short if crashing}
        if not crashing:  # without tracing, a child's crash would have looked just like this
            self.doubts = {i: a.unseen for i in good for a in self.found[i].cell.attempts if a.unseen}
        waiting = [index for index in short if needs[index][:2] not in self._confirmed[index]]
        # An edge that gives way makes the work on the releases behind it needless.
        waiting = [index for index in waiting if index in at_edges] or waiting

        def confirm(index: int) -> None:
            self._confirmed[index].add(needs[index][:2])
            self.found[index] = self._trials.confirm(self.found[index], needs[index])

        return self._each("confirming passes", confirm, waiting)
