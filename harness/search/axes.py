"""An axis: ordered points, each of which gives environments. A bisection knows nothing else of them."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from datetime import date
from itertools import groupby
from typing import NamedTuple, Protocol

from harness.environments.releases import Releases
from harness.files import digest_of
from harness.search.questions import Question
from harness.search.setups import Setup, Setups, name_of
from harness.spec.model import Environment
from harness.verdicts.ranges import Verdict, excluding, suspected


class Point(NamedTuple):
    """A release, an interpreter, a local wheel or a commit."""

    label: str
    branch: Hashable = None  # neighbours with an equal one were maintained together
    day: date | None = None
    yanked: bool = False
    local: bool = False
    size: int = 0  # bytes to download
    why_not: str | None = None  # why it cannot be run, if that is known beforehand


class Axis(Protocol):
    """Points are known by their indexes."""

    name: str  # of the package that varies
    points: Sequence[Point]

    def environments(self, index: int) -> Iterable[Environment]:
        """Those to try for a point, the best first. It is called in a worker thread, and may take long."""

    def like(self, index: int, model: Environment) -> Sequence[Environment]:
        """The point among the other packages of a neighbour's environment. Empty if it cannot have them."""

    def on_other_pythons(self, index: int, tried: Environment) -> Sequence[Sequence[Environment]]:
        """For each Python but that of `tried`, the environments to try."""


class ReleaseAxis:
    """The releases of a question's first SPEC, with those between them that it leaves out."""

    def __init__(self, question: Question, known: Releases) -> None:
        self.releases, self.left_out = question.axes[0].without_gaps(known)
        self.name = question.axes[0].name
        self._lacks_some = self.name == "python" or known.from_conda
        held = tuple(line.releases[-1] for line in question.axes[1:])
        self._pins = [(release, *held) for release in self.releases]
        self._setups = Setups(question, known, self._pins)
        self._setup_of: dict[str, Setup] = {}  # by the digest of each environment given out
        self.points: Sequence[Point] = [
            Point(one.label, one.branch, one.day, one.yanked, bool(one.wheel), one.size, self._why_not(index))
            for index, one in enumerate(self.releases)
        ]

    def environments(self, index: int) -> list[Environment]:
        return self._given_out(index, self._setups.candidates(self._pins[index]))

    def like(self, index: int, model: Environment) -> list[Environment]:
        return self._given_out(index, self._setups.like(self._pins[index], self._setup_of[digest_of(model)]))

    def on_other_pythons(self, index: int, tried: Environment) -> list[list[Environment]]:
        groups = self._setups.on_other_pythons(self._pins[index], self._setup_of[digest_of(tried)])
        return [self._given_out(index, group) for group in groups]

    def first_on_each_python(self) -> set[int]:
        """The oldest release for each Python, which is the likeliest to crash on that one."""
        fitting = reversed(list(enumerate(map(self._setups.pythons, self._pins))))
        return set({python: index for index, pythons in fitting for python in pythons}.values())

    def pins(self, index: int) -> tuple[str, dict[str, str]]:
        """The name that a point's environment has, or would have, and the versions that it pins."""
        return name_of(self._pins[index]), {one.name: one.version for one in self._pins[index]}

    def specifier(self, verdicts: Mapping[int, Verdict]) -> str | None:
        """A requirement that admits no release that may be bad. A local file says nothing of the index's."""
        feared = suspected(verdicts, len(self.points))
        if Verdict.BAD not in verdicts.values() or any(point.local for point in self.points):
            return None
        branches = [list(g) for _, g in groupby(range(len(self.points)), lambda i: self.points[i].branch)]
        if self._lacks_some:  # conda-forge may lack the last releases of a series, which only `.*` covers
            feared.update(*(branch for branch in branches[:-1] if branch[-1] in feared))
        versions = [release.version for release in self.releases]
        excluded = {versions[index] for index in feared}
        if not any(verdicts[index] == Verdict.GOOD for index in verdicts.keys() - feared):
            return None
        return self.name + excluding(versions, excluded, open_ends=True)

    def _why_not(self, index: int) -> str | None:
        if index in self.left_out:
            return "The SPEC leaves it out."
        return None if self._setups.pythons(self._pins[index]) else self._setups.why_not(self._pins[index])

    def _given_out(self, index: int, setups: Iterable[Setup]) -> list[Environment]:
        made = {setup: self._setups.environment(self._pins[index], setup) for setup in setups}
        self._setup_of |= {digest_of(environment): setup for setup, environment in made.items()}
        return list(made.values())
