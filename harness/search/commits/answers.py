"""What a search through commits found, as data and as sentences."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from harness.reports.phrases import one_line
from harness.search.answers import Answer
from harness.spec.model import Flavour
from harness.text import counted, listed

Change = Literal["introduced", "fixed"]


class TriedCommit(Struct, frozen=True, kw_only=True):
    commit: str
    counts: dict[str, int]  # of its attempts, by outcome
    built: bool  # otherwise it was run with another commit's build
    reason: str | None = None  # why it gave no evidence


class CommitAnswer(Struct, frozen=True, kw_only=True):
    """One item of `commits` in the JSON."""

    change: Change
    commit: str | None = None
    candidates: tuple[str, ...] = ()  # without `commit`: those that could not be told apart, oldest first
    subject: str | None = None
    author: str | None = None
    date: str | None = None
    parent: str | None = None  # the commit before it, on which the answer was confirmed too
    merge: str | None = None  # the merge that brought it to the line that was searched
    releases: tuple[str, str] | None = None  # those whose edge it explains, older first
    in_range: int = 0  # the number of commits that it could have been
    tried: tuple[TriedCommit, ...] = ()
    flavour: Flavour | None = None  # of the builds
    reason: str | None = None  # why there is no `commit`
    remarks: tuple[str, ...] = ()

    @property
    def citation(self) -> str | None:
        return self.commit and f'{self.commit[:10]} "{one_line(self.subject or "", 100)}"'


def with_commits(answer: Answer, commits: Sequence[CommitAnswer]) -> Answer:
    """The answer about releases, with the commit of each edge. It is not conclusive while one is unknown."""
    cited = {(one.change, one.releases): one.citation for one in commits}
    ranges = tuple(
        replace(
            one,
            before=replace(
                one.before, commit=cited.get(("introduced", (one.last_good or "", one.first_bad)))
            ),
            after=replace(one.after, commit=cited.get(("fixed", (one.last_bad, one.first_fixed or "")))),
        )
        for one in answer.ranges
    )
    return replace(answer, ranges=ranges, conclusive=answer.conclusive and all(one.commit for one in commits))


def commit_notes(commits: Sequence[CommitAnswer]) -> Iterator[str]:
    """What the headline about releases does not say of their commits."""
    for answer in commits:
        if not answer.commit or answer.remarks:
            yield headline(answer)
        yield from details(answer)


def headline(answer: CommitAnswer) -> str:
    verb = answer.change.capitalize()
    if answer.commit:
        return f"{verb} by {answer.citation}."
    where = " between {} and {}".format(*answer.releases) if answer.releases else ""
    if not (answer.candidates and answer.tried) or len(answer.candidates) == answer.in_range > 6:
        return f"{verb}{where}, but no commit can be named. {answer.reason}"
    hashes = listed([commit[:10] for commit in answer.candidates], 12)
    return f"{verb}{where} by one of {counted(len(answer.candidates), 'commit')}: {hashes}. {answer.reason}"


def details(answer: CommitAnswer) -> Iterator[str]:
    """Sentences on how the commit was found, and on what else there is to know about it."""
    if answer.commit:
        merged = f", and was merged by {answer.merge[:10]}" if answer.merge else ""
        builds = counted(
            sum(one.built for one in answer.tried),
            "unoptimized build" if answer.flavour == "unoptimized" else "build",
        )
        confirmed = f" It was confirmed against its parent, {answer.parent[:10]}." if answer.parent else ""
        yield (
            f"{answer.commit[:10]} is by {answer.author}, of {answer.date}{merged}.{confirmed} "
            f"Of {counted(answer.in_range, 'commit')}, {len(answer.tried)} were run, with {builds}."
        )
    yield from answer.remarks
