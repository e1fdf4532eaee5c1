"""What a user asks of a search, checked as far as can be done before an engine starts."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from msgspec import Struct

from harness.environments.releases import Releases
from harness.inventory import VersionList
from harness.progress import Progress
from harness.projects.saving import Destination
from harness.running.runner import Conditions, Runner
from harness.search.listings import listing_of
from harness.search.questions import Question, ask
from harness.search.reproducers import Reproducer
from harness.search.setups import Setups
from harness.search.trials import TrialRunner
from harness.spec.model import BuildOptions
from harness.verdicts.symptoms import CRASH, Symptom


class Request(Struct, frozen=True, kw_only=True):
    reproducer: Reproducer
    specs: tuple[str, ...] = ()
    companions: tuple[str, ...] = ()
    python: str | None = None
    versions: VersionList | None = None  # of --from, or of the bug report that is the reproducer
    from_conda: bool = False
    day: date | None = None
    build: BuildOptions = BuildOptions()
    repository: Path | None = None  # of --repo
    conditions: Conditions = Conditions()
    symptom: Symptom = CRASH
    varies: bool = False
    hunt: float | None = None  # the seconds to spend on a rare crash
    destination: Destination | None = None  # of --save
    command: str = ""  # the command line, fit for a bug report


class Search:
    """A request with an engine running, and the registries' releases at hand."""

    def __init__(self, request: Request, runner: Runner) -> None:
        self.request, self.runner = request, runner
        self.releases = Releases(runner.fetcher, request.from_conda, request.build)

    def question(self, *, one_axis: bool = False) -> Question:
        asked = self.request
        listing = listing_of(self.releases, asked.versions) if asked.versions else None
        arguments = (asked.reproducer, asked.specs, asked.companions, asked.python, asked.day)
        return ask(self.releases, *arguments, listing=listing, one_axis=one_axis)

    def trials(self, question: Question, packages: Sequence[str] = ()) -> TrialRunner:
        completed = Setups(question, self.releases, []).completed
        subjects = packages or question.packages
        return TrialRunner(self.runner, question.reproducer, subjects, self.request.symptom, completed)


@contextmanager
def opened(request: Request, progress: Progress) -> Iterator[Search]:
    for note in request.reproducer.notes:
        progress.say(note)
    with Runner(request.conditions, progress) as runner:
        yield Search(request, runner)
