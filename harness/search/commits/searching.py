"""The two ways in: `--repo` takes the edges between releases to commits, and `--commits` names a range."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from datetime import date
from pathlib import Path

from msgspec.structs import replace
from packaging.requirements import Requirement

from harness.environments.building.builder import options_for
from harness.environments.building.projects import ProjectFacts
from harness.environments.building.sources import is_aside, is_native
from harness.environments.cache.store import Store
from harness.environments.fitting import pythons_for_source
from harness.environments.releases import Line, Release
from harness.errors import BadInput
from harness.reports.evidence import evidence_markdown
from harness.reports.markdown import bullets, escape, fenced
from harness.reports.phrases import one_line
from harness.search.axes import ReleaseAxis
from harness.search.commits.answers import Change, CommitAnswer, details, headline
from harness.search.commits.builds import CommitBuilds, without_package
from harness.search.commits.culprits import CulpritSearch, KnownCrash
from harness.search.commits.history import History
from harness.search.findings import Findings
from harness.search.questions import Question
from harness.search.replies import Reply, keeping, results_from
from harness.search.request import Search
from harness.search.setups import Setups
from harness.search.trials import TrialRunner
from harness.spec.model import Environment, Flavour, Variant
from harness.spec.requirements import package_name
from harness.text import counted

_INTERRUPTED = "The search was interrupted. The same command goes on from the builds that it made."
_MOST_MODELS = 3


def names_in(repository: Path, commits: str | None) -> list[str]:
    """Checks --repo and --commits before any work. Gives the project's name and those of its modules."""
    with ExitStack() as holds:
        history = History(Store(), repository, holds)
        facts = history.project(history.ends(commits)[1])[1] if commits else None
    return [facts.name, *facts.modules] if facts else []


class CommitSearch:
    """The search between two commits of a project. `latest` is there as soon as anything has been run."""

    def __init__(
        self,
        search: Search,
        trials: TrialRunner,
        variant: Variant,
        history: History,
        project: Path,
        name: str,
    ) -> None:
        self._search, self._trials, self._variant = search, trials, variant
        self._history, self._project, self._name = history, project, name
        self.latest: CulpritSearch | None = None

    def run(
        self, old: str, new: str, models: Sequence[Environment], known: KnownCrash | None = None
    ) -> str | None:
        """Searches among the packages of the first model that runs both ends. If it cannot, says why."""
        history, runner = self._history, self._search.runner
        count = counted(len(history.between([old], new)), "commit")
        runner.fetcher.progress.say(f"Searching {count}, from {old[:10]} to {new[:10]}.")
        day = history.repository.day(new)
        models = _distinct([without_package(model, self._name) for model in models])[:_MOST_MODELS]

        def search_in(model: Environment, flavour: Flavour) -> str | None:
            model = replace(model, build=replace(model.build, flavour=flavour))
            with ExitStack() as holds:
                builds = CommitBuilds(runner, history, self._project, self._name, model, day, holds)
                self.latest = CulpritSearch(self._trials, self._variant, history, builds, old, new)
                if not (refusal := self.latest.compare_ends(known, self._search.request.hunt)):
                    self.latest.find()
                return refusal

        # Without optimization a build takes less than half the time, but it can hide the crash.
        has_own_flags = any(name.endswith("FLAGS") for name in options_for(models[0]).variables)
        if not has_own_flags and any(
            is_native(one) and not is_aside(one) for one in history.repository.tree(new)
        ):
            if not search_in(models[0], "unoptimized"):
                return None
            runner.fetcher.progress.say(
                "Unoptimized builds do not show the change. Using the project's own flags."
            )
        refusals: dict[str, CulpritSearch] = {}
        for model in models:
            # With symbols, a stack names the files whose commits are worth trying first.
            if not (refusal := search_in(model, "symbols")):
                return None
            assert self.latest is not None
            if refusal in refusals or all(one.cell.outcome.is_evidence for one in self.latest.tried.values()):
                return refusal  # so it is not for want of another Python, or of other dependencies
            refusals[refusal] = self.latest
        refusal, self.latest = next(iter(refusals.items()))
        return refusal


def follow_edges(
    search: Search,
    trials: TrialRunner,
    variant: Variant,
    axis: ReleaseAxis,
    findings: Findings,
    record: Callable[[CommitAnswer], None],
) -> None:
    """Records an answer for each edge between a bad release and a good one, even if it is interrupted."""

    def follow(history: History, older: int, newer: int) -> None:
        is_fix = older in findings.bad
        change: Change = "fixed" if is_fix else "introduced"
        labels = (axis.points[older].label, axis.points[newer].label)
        try:
            old, new = (history.release(axis.name, axis.releases[index].version) for index in (older, newer))
            found = CommitSearch(
                search, trials, variant, history, history.project(new, axis.name)[0], axis.name
            )
        except BadInput as error:
            record(CommitAnswer(change=change, releases=labels, reason=one_line(str(error), 400)))
            return
        bad, good = (findings.trials[index] for index in ((older, newer) if is_fix else (newer, older)))
        reason: str | None = _INTERRUPTED
        try:
            reason = found.run(old, new, [bad.environment, good.environment], KnownCrash(bad, is_fix))
        finally:
            if found.latest:
                record(replace(found.latest.answer(change, reason), releases=labels))

    assert search.request.repository is not None
    with ExitStack() as holds:
        history = History(search.runner.fetcher.store, search.request.repository, holds)
        for extent in findings.extents():
            for older, newer in ((extent.last_good, extent.first_bad), (extent.last_bad, extent.first_fixed)):
                if older is not None and newer is not None:
                    follow(history, older, newer)


def _distinct(models: Sequence[Environment]) -> list[Environment]:
    unnamed = [replace(model, name="") for model in models]
    return [model for index, model in enumerate(unnamed) if model not in unnamed[:index]]


def bisect_commits(search: Search, commits: str) -> Reply:
    """`bisect --commits`. The SPECs are the other packages."""
    assert search.request.repository is not None
    with ExitStack() as holds:
        history = History(search.runner.fetcher.store, search.request.repository, holds)
        old, new = history.ends(commits)
        project, facts = history.project(new)
        question, models = _question_about(search, facts)
        trials = search.trials(question)
        found = CommitSearch(search, trials, question.reproducer.variant, history, project, facts.name)
        with keeping(lambda: _reply(search, trials, found.latest, _INTERRUPTED) if found.latest else None):
            reason = found.run(old, new, models)
        assert found.latest is not None
        return _reply(search, trials, found.latest, reason)


def _question_about(search: Search, facts: ProjectFacts) -> tuple[Question, list[Environment]]:
    """The question and the environments that there would be if the project, as it is, had been released."""
    request = search.request
    others = (spec for spec in (*request.specs, *request.companions) if package_name(spec) != facts.name)
    question = Search(replace(request, specs=(), companions=tuple(others)), search.runner).question()
    allowed = pythons_for_source(facts.requires_python, None, search.releases.pythons)
    pythons: dict[str, date | None] = dict.fromkeys(allowed, facts.day)
    release = Release(name=facts.name, version=facts.version, day=facts.day, pythons=pythons)
    question = replace(
        question,
        axes=(Line(Requirement(facts.name), (release,)),),
        companions=tuple(line for line in question.companions if line.name != facts.name),
        listing=question.listing.without({facts.name}),
    )
    setups = Setups(question, search.releases, [(release,)])
    if not (candidates := setups.candidates((release,))):
        raise BadInput(setups.why_not((release,)), "Name another Python with --python.")
    return question, [setups.environment((release,), setup) for setup in candidates]


def _reply(search: Search, trials: TrialRunner, found: CulpritSearch, reason: str | None) -> Reply:
    answers = (
        [] if found.is_fix is None else [found.answer("fixed" if found.is_fix else "introduced", reason)]
    )
    headlines = [*map(headline, answers)] or [f"No answer. {reason}"]
    notes = [line for answer in answers for line in details(answer)]
    parts = [*_paragraphs(headlines), bullets(notes)]
    if bad := next((trial.cell for trial in reversed(found.tried.values()) if trial.bad), None):
        parts += [evidence_markdown(bad, trials.case.files)]
    parts.append(fenced(one_line(search.request.command, 2000)))
    text = "\n\n".join(part.strip("\n") for part in parts if part) + "\n"
    is_answered = any(answer.commit for answer in answers)
    said = {"answer": headlines, "markdown": text, "notes": notes, "conclusive": is_answered}
    return Reply(
        results=results_from(trials, list(found.tried.values())),
        lines=[text.rstrip()],
        fields={"ranges": [], "commits": answers, **said},
        status=0 if is_answered else 3,
        shows_table=False,
    )


def _paragraphs(headlines: Sequence[str]) -> Iterator[str]:
    """Markdown for headlines, of which some end in the lines of a failed build's log."""
    for text in headlines:
        first, _, log = text.partition("\n")
        yield f"**{escape(first)}**"
        if log:
            yield fenced(log)
