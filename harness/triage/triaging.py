"""`triage`: from a crash report to its releases, its short script, its cause and its commit."""

import time
from collections.abc import Callable

from msgspec.structs import replace

from harness.errors import CrashmatrixError, Unavailable
from harness.reports.phrases import one_line
from harness.running.runner import Runner
from harness.running.time_limits import OutOfTime, time_limit
from harness.search import varying
from harness.search.bisecting import ReleaseSearch, find_ranges
from harness.search.comparing import compared
from harness.search.findings import Findings
from harness.search.grid import run_only_point
from harness.search.notes import known_cases
from harness.search.replies import CutShort, Reply, keeping, saved
from harness.search.request import Search
from harness.search.trials import Trial
from harness.spec.outcomes import Outcome
from harness.spec.requirements import package_name
from harness.spec.versions import parse_version
from harness.triage import triage_text
from harness.triage.dossier import Dossier
from harness.triage.explaining import explain
from harness.triage.explanation_text import cause_headline
from harness.triage.reduction import reduce_trial
from harness.triage.suspects import suspects_in
from harness.verdicts.ranges import Verdict

_MOST_SUSPECTS = 2
_HUNT_SHARE = 0.1  # of the whole budget


def triage(search: Search, budget: float) -> Reply:
    """Each step may take its share of the time that is left. One that fails does not stop the others."""
    steps = _Steps(search, budget)
    dossier = steps.dossier
    with keeping(lambda: triage_text.reply_to(search, dossier, interrupted=True)):
        steps.take("reproduce it", steps.reproduce, 0.95)
        if not dossier.crashing:
            steps.take("search older releases", steps.look_back, 0.5)
        if dossier.crashing:
            steps.take("find the package at fault", steps.find_suspects, 0.2)
            steps.take("run the newest release", steps.run_newest, 0.3)
            steps.take("shorten the reproducer", steps.reduce, 0.3)
            steps.take("search the releases", steps.bisect, 0.5 if search.request.repository else 0.85)
            steps.take("find the cause", steps.explain, 0.3 if search.request.repository else 1)
            steps.take("find the commit", steps.find_commits, 1)
    if not (reply := triage_text.reply_to(search, dossier)):
        raise Unavailable(" ".join(dossier.unfinished))
    if not (found := dossier.releases):
        return reply
    return saved(reply, search.request, steps.rebound(found, search).trials, found.boundaries())


class _Steps:
    """Each step adds to the dossier, and prints what it found."""

    def __init__(self, search: Search, budget: float) -> None:
        self.dossier = Dossier(budget)
        self._request, self._progress = search.request, search.runner.fetcher.progress
        self._original = search.request.reproducer  # the request gets the short one
        self._deadline = time.monotonic() + budget
        self._seconds = budget  # of the step under way

    def take(self, purpose: str, step: Callable[[Search], None], share: float) -> None:
        """Runs a step with a runner of its own, since closing that is what stops its work at the limit."""
        self._seconds = share * (self._deadline - time.monotonic())
        try:
            with time_limit(self._seconds), Runner(self._request.conditions, self._progress) as runner:
                step(Search(self._request, runner))
        except (OutOfTime, CutShort, CrashmatrixError) as error:
            cause = error.__cause__ if isinstance(error, CutShort) else error
            is_first_input = not self.dossier.tried and getattr(cause, "exit_status", None) == 2
            if is_first_input or not isinstance(cause, OutOfTime | CrashmatrixError):
                raise cause or error from None
            why = (
                "its share of the time ran out" if isinstance(cause, OutOfTime) else one_line(str(cause), 300)
            )
            self.dossier.unfinished.append(f"Could not {purpose}: {why.rstrip('.')}.")
            self._progress.say(self.dossier.unfinished[-1])

    def reproduce(self, search: Search) -> None:
        """As reported, then under the conditions that bring crashes out, then by many attempts."""
        dossier, question = self.dossier, search.question(one_axis=True)
        dossier.question, trials = question, search.trials(question)
        if question.axes and question.axes[0].releases[1:]:
            self._search_line(search, None)
            return
        dossier.tried.append(run_only_point(search, question, trials))
        plain = dossier.tried[0]
        if plain.cell.outcome is Outcome.PASS and not question.reproducer.uncalled:
            for variant in varying.revealing(trials):
                dossier.tried.append(trials.run([plain.environment], variant, one_hang=True))
                if dossier.crashing:
                    break
        is_steady = dossier.crashing and not dossier.crashing.rate.is_flaky
        index = dossier.tried.index(dossier.crashing or plain)
        if (dossier.crashing or plain.cell.outcome is Outcome.PASS) and not (is_steady or plain.raises):
            seconds = 0 if self._request.conditions.attempts else _HUNT_SHARE * dossier.budget
            trials.hunt({index: dossier.tried[index]}, seconds, dossier.tried.__setitem__)
        self._progress.say(triage_text.reproduction(dossier))

    def look_back(self, search: Search) -> None:
        """A report without versions may be of an older release of what it imports."""
        question, request = self.dossier.question, self._request
        if question and self.dossier.tried and not (request.versions or request.specs):
            for name in sorted(question.imported & self.dossier.tried[0].packages.keys())[:_MOST_SUSPECTS]:
                if not self.dossier.crashing:
                    self._search_line(Search(replace(request, specs=(name,)), search.runner), None)

    def find_suspects(self, search: Search) -> None:
        dossier = self.dossier
        assert dossier.crashing and dossier.question
        variant = replace(dossier.crashing.variant, timeout=self._request.reproducer.variant.timeout)
        self._original = replace(self._original, variant=variant)
        self._request = replace(self._request, reproducer=self._original)
        dossier.known = known_cases([dossier.crashing])
        case = search.trials(dossier.question).case
        dossier.suspects = suspects_in(search.runner, case, dossier.crashing, dossier.question.imported)
        self._progress.say(" ".join([f"The stack points at {dossier.suspects[0]}.", *dossier.known.values()]))

    def run_newest(self, search: Search) -> None:
        dossier = self.dossier
        if not (dossier.suspects and dossier.crashing):
            return
        name = dossier.suspects[0]
        finals = [one for one in search.releases.of(name) if not parse_version(one.version).is_prerelease]
        if not (offered := [one for one in finals if one.pythons and not one.yanked]):
            raise Unavailable(f"The index has no release of {name}.")
        search = self._about(search, name, offered[-1].version, holds_others=False)
        trials = search.trials(question := search.question())
        dossier.newest = compared(
            trials, dossier.crashing, run_only_point(search, question, trials), is_edge=True
        )
        self._progress.say(triage_text.newest(dossier))

    def reduce(self, search: Search) -> None:
        dossier, newest = self.dossier, self.dossier.newest
        assert dossier.crashing and dossier.question
        fixed = newest.trials[1] if newest and newest.verdicts[1] == Verdict.GOOD else None
        trials = search.trials(replace(dossier.question, reproducer=self._request.reproducer))
        # It keeps its best when its own time is up, so that must come before the step's.
        dossier.reduction = reduce_trial(trials, dossier.crashing, fixed, 0.7 * self._seconds)
        if not dossier.releases:
            self._request = replace(self._request, reproducer=dossier.reduction.reproducer)
        self._progress.say(triage_text.reduction(dossier))

    def bisect(self, search: Search) -> None:
        """Along each suspect's releases, until the version of one is seen to make the difference."""
        crashing = self.dossier.crashing
        assert crashing is not None
        for name in self.dossier.suspects[:_MOST_SUSPECTS]:
            if self.dossier.has_edge:
                break
            # The reporter's other packages would rule out most releases, so they stay only if they must.
            version = crashing.packages[name]
            alone = self._about(search, name, version, holds_others=False)
            trials = alone.trials(question := alone.question())
            trial = run_only_point(alone, question, trials)
            trial = compared(trials, crashing, trial).trials[1]
            line = self._about(search, name, None, holds_others=not trial.bad or trial.differs_from(crashing))
            self._search_line(line, version)
            if not self._holds_for_original(search):
                self._progress.say("The report's own script crashes in more releases, so it is searched too.")
                self.dossier.releases, self._request = None, replace(self._request, reproducer=self._original)
                self._search_line(
                    Search(replace(line.request, reproducer=self._original), search.runner), version
                )

    def _holds_for_original(self, search: Search) -> bool:
        """Whether the report's script is free of the crash at each good edge that the short one has.

        What one release did not need in order to crash, another may, as after a partial fix.
        """
        dossier, found = self.dossier, self.dossier.releases
        if not (found and dossier.crashing) or found.question.reproducer == self._original:
            return True
        trials, crashing = search.trials(replace(found.question, reproducer=self._original)), dossier.crashing
        dossier.is_search_whole = False  # until this is known

        def run(edge: Trial) -> Findings:
            environment = replace(edge.asked or edge.environment, imports=self._original.first_imports)
            return compared(
                trials, crashing, trials.run([environment], self._original.variant, one_hang=True)
            )

        pairs = trials.each("running the report's script", run, (t for t in found.boundaries() if not t.bad))
        dossier.is_search_whole = True
        dossier.only_short = [
            one.trials[1].environment.name for one in pairs if one.verdicts[1] != Verdict.GOOD
        ]
        holds = not any(one.trials[1].bad and not one.differ(0, 1) for one in pairs)
        dossier.only_short *= holds
        return holds

    def explain(self, search: Search) -> None:
        dossier = self.dossier
        reproducer = dossier.reduction.reproducer if dossier.reduction else self._original
        assert dossier.crashing is not None
        case = reproducer.case(dossier.suspects, [reproducer.variant])
        # A rebuild can take all the time that there is, and `explain` alone is the command for that.
        seconds = min(0.8 * self._seconds, _HUNT_SHARE * dossier.budget)
        dossier.explanation = explain(search.runner, case, dossier.crashing.environment, budget=seconds)
        self._progress.say(cause_headline(dossier.explanation.cause))

    def find_commits(self, search: Search) -> None:
        if self.dossier.releases and self._request.repository:
            self.rebound(self.dossier.releases, search).follow_edges(search)
            self._progress.say(triage_text.releases(self.dossier))

    def rebound(self, found: ReleaseSearch, search: Search) -> ReleaseSearch:
        """A search of an earlier step, which goes on with this one's runner."""
        return found._replace(trials=search.trials(found.question))

    def _about(self, search: Search, name: str, version: str | None, holds_others: bool) -> Search:
        """The request for one release of a package, or for all of them."""
        request = self._request
        others = tuple(spec for spec in request.specs if package_name(spec) != name)
        crashing = self.dossier.crashing
        assert crashing is not None
        if holds_others and not request.versions:
            named = {name, "python", *map(package_name, others)}
            others += tuple(f"{n}=={crashing.packages[n]}" for n in self.dossier.suspects if n not in named)
        is_free_threaded = (crashing.environment.python or "").endswith("t")
        python = crashing.environment.python if holds_others or is_free_threaded else None
        subject = "python-freethreading" if name == "python" and is_free_threaded else name
        request = replace(
            request,
            specs=(f"{subject}=={version}" if version else subject, *others),
            versions=request.versions if holds_others else None,
            python=None if name == "python" else request.python or python,
            hunt=_HUNT_SHARE * self.dossier.budget if crashing.rate.is_flaky else None,
        )
        return Search(request, search.runner)

    def _search_line(self, search: Search, bad: str | None) -> None:
        """Even a search that is cut short goes into the dossier, unless an earlier one tells more."""
        dossier, begun = self.dossier, list[ReleaseSearch]()
        is_whole = False
        try:
            begun.append(find_ranges(search, search.question(one_axis=True), bad, on_start=begun.append))
            is_whole = True
        finally:
            if begun:
                dossier.add_search(begun[-1], is_whole)
        self._progress.say(triage_text.releases(dossier))
