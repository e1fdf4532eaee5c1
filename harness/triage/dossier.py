"""All that `triage` has found out about one report so far."""

from dataclasses import dataclass, field

from harness.search.answers import Answer
from harness.search.bisecting import ReleaseSearch
from harness.search.findings import Findings
from harness.search.questions import Question
from harness.search.trials import Trial
from harness.triage.explaining import Explanation
from harness.triage.reduction import Reduction


@dataclass
class Dossier:
    budget: float  # seconds
    question: Question | None = None
    tried: list[Trial] = field(default_factory=list)  # to reproduce it: as reported, then under conditions
    suspects: list[str] = field(default_factory=list)  # packages, the likeliest first
    known: dict[str, str] = field(default_factory=dict)  # the catalogue's cases with the same crash
    newest: Findings | None = None  # the crash, and the first suspect's newest release
    reduction: Reduction | None = None
    releases: ReleaseSearch | None = None  # the most telling search
    is_search_whole: bool = False
    only_short: list[str] = field(
        default_factory=list
    )  # good edges where the report's script gave no evidence
    other_searches: list[Answer] = field(default_factory=list)
    explanation: Explanation | None = None
    unfinished: list[str] = field(default_factory=list)  # a sentence for each step that failed

    @property
    def crashing(self) -> Trial | None:
        """The reproduction, or else the newest release that a search saw crash."""
        searched = reversed(self.releases.bisection.findings.bad.values()) if self.releases else ()
        return next((trial for trial in (*self.tried, *searched) if trial.bad), None)

    @property
    def answer(self) -> Answer | None:
        return self.releases.answer(interrupted=not self.is_search_whole) if self.releases else None

    @property
    def has_edge(self) -> bool:
        """Whether the version of some package was seen to make the difference."""
        return _worth(self.answer)[0]

    def add_search(self, found: ReleaseSearch, is_whole: bool) -> None:
        answer, earlier = found.answer(interrupted=not is_whole), self.answer
        if earlier is None or _worth(answer) > _worth(earlier):
            self.releases, self.is_search_whole = found, is_whole
            self.other_searches += [earlier] if earlier else []
        else:
            self.other_searches.append(answer)


def _worth(answer: Answer | None) -> tuple[bool, bool]:
    ranges = answer.ranges if answer else ()
    return any(one.last_good or one.first_fixed for one in ranges), bool(ranges)
