"""`bisect`: the releases in which the reproducer crashes."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import asdict

from harness.search import answer_text, varying
from harness.search.answers import Answer, answer_of
from harness.search.axes import ReleaseAxis
from harness.search.bisection import Bisection
from harness.search.commits.answers import CommitAnswer, commit_notes, with_commits
from harness.search.commits.searching import follow_edges
from harness.search.findings import Findings
from harness.search.listings import omissions
from harness.search.notes import known_cases, notes_on
from harness.search.questions import Question, index_of
from harness.search.replies import Reply, keeping, results_from, saved
from harness.search.request import Search
from harness.search.strategy import Survey, every_point
from harness.search.trials import Trial, TrialRunner
from harness.spec.model import Variant

_MOST_SUSPECTS = 6


class ReleaseSearch(NamedTuple):
    """One variant of the reproducer, searched along the releases of a question."""

    question: Question
    variant: Variant
    trials: TrialRunner
    axis: ReleaseAxis
    start: int | None
    bisection: Bisection
    commits: list[CommitAnswer]  # of --repo

    def follow_edges(self, search: Search) -> None:
        """Takes each edge on to its commit, if there is a repository."""
        if search.request.repository:
            follow_edges(
                search, self.trials, self.variant, self.axis, self.bisection.findings, self.commits.append
            )

    def answer(self, interrupted: bool = False) -> Answer:
        findings = self.bisection.findings
        specifier = self.axis.specifier(findings.verdicts)
        answer = answer_of(
            self.axis, findings, start=self.start, specifier=specifier, interrupted=interrupted
        )
        return with_commits(answer, self.commits)

    def boundaries(self) -> list[Trial]:
        """The trials on both sides of both edges of every bad range."""
        findings = self.bisection.findings
        return [
            findings.trials[i]
            for i in sorted({i for one in findings.extents() for i in one if i is not None})
        ]


def bisect_releases(search: Search, bad: str | None = None, every: bool = False) -> Reply:
    request, found = search.request, find_ranges(search, search.question(one_axis=True), bad, every)
    with keeping(lambda: reply_to(search, found)):
        found.follow_edges(search)
        varied, effects = varying.vary(found.trials, found.boundaries() if request.varies else [])
    reply = reply_to(search, found, varied, effects)
    headlines = answer_text.headlines(found.answer(), found.bisection.findings.trials)
    return saved(reply, request, found.trials, found.boundaries(), " ".join(headlines))


def find_ranges(
    search: Search,
    question: Question,
    bad: str | None = None,
    every: bool = False,
    on_start: Callable[[ReleaseSearch], object] = lambda found: None,
) -> ReleaseSearch:
    """Searches the question as it is asked. While nothing crashes, it goes on to the others that could."""
    tried: list[ReleaseSearch] = []
    with keeping(lambda: reply_to(search, tried[-1], interrupted=True) if tried else None):
        for asked, variant in _ways_to_ask(search, question):
            tried.append(_prepared(search, asked, variant, bad, every))
            on_start(tried[-1])
            findings = tried[-1].bisection.search()
            if findings.bad:
                return tried[-1]
            if not findings.good():
                break
    return tried[0]


def _ways_to_ask(search: Search, question: Question) -> Iterator[tuple[Question, Variant]]:
    variants = varying.to_search(search.trials(question), search.request.varies)
    yield question, next(variants)
    if free_threaded := question.free_threaded(search.releases):
        search.runner.fetcher.progress.say("Nothing crashed so far. Searching the free-threaded builds.")
        yield free_threaded, question.reproducer.variant
    yield from ((question, variant) for variant in variants)


def _prepared(
    search: Search, question: Question, variant: Variant, bad: str | None, every: bool
) -> ReleaseSearch:
    trials, axis = search.trials(question), ReleaseAxis(question, search.releases)
    start = None if bad is None else index_of(axis.releases, bad)
    survey = Survey(axis.points, start, search.runner.cores.count)
    bisection = Bisection(
        trials,
        axis,
        every_point(axis.points) if every else survey,
        variant,
        start=start,
        suspects=[*survey.suspects(_MOST_SUSPECTS), *axis.first_on_each_python()],
        hunt=search.request.hunt,
        runs_cheap_rest=True,
    )
    return ReleaseSearch(question, variant, trials, axis, start, bisection, [])


def reply_to(
    search: Search,
    found: ReleaseSearch,
    varied: Sequence[Trial] = (),
    effects: Sequence[varying.Effect] = (),
    interrupted: bool = False,
) -> Reply:
    findings, answer = found.bisection.findings, found.answer(interrupted)
    trials = _with_unavailable(found, findings)
    known = known_cases(trials)
    notes = [
        *remarks_on(found),
        *omissions(found.question.listing, (trial.cell for trial in trials)),
        *notes_on(search.request, trials),
        *varying.describe(effects),
        *known.values(),
    ]
    text = answer_text.markdown(
        answer, findings.trials, found.trials.case.files, notes, search.request.command
    )
    doubts = {trial.cell.key: findings.doubt(index) for index, trial in findings.trials.items()}
    said = {"answer": answer_text.headlines(answer, findings.trials), "markdown": text, "notes": notes}
    commits = {"commits": found.commits} if search.request.repository else {}
    return Reply(
        results=results_from(found.trials, [*trials, *varied], doubts),
        lines=[text.rstrip()],
        fields=asdict(answer) | said | {"conditions": effects, "known": list(known)} | commits,
        status=0 if answer.conclusive else 3,
        shows_table=False,
    )


def _with_unavailable(found: ReleaseSearch, findings: Findings) -> list[Trial]:
    """The trials in the order of their releases, with one for each release that has no build."""
    axis = found.axis
    unavailable = {
        index: found.trials.without_environment(*axis.pins(index), found.variant, point.why_not)
        for index, point in enumerate(axis.points)
        if point.why_not and index not in axis.left_out
    }
    return [trial for _, trial in sorted((unavailable | findings.trials).items())]


def remarks_on(found: ReleaseSearch) -> Iterator[str]:
    yield from commit_notes(found.commits)
    yield from found.question.notes
    if found.variant.description:
        yield f"Nothing crashed as it was. These are the results with {found.variant.description}."
    if found.start is not None and found.start not in found.bisection.findings.bad:
        yield f"{found.axis.points[found.start].label} was said to be bad, but was not seen to be."
