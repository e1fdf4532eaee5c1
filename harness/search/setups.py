"""From chosen releases to environments: which Python, and as of which day."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

from harness.environments.releases import GLIBC, Line, Release, Releases, today
from harness.search.questions import Question
from harness.search.scripts import name_from
from harness.spec.model import DirectWheel, Environment
from harness.spec.versions import exact_version

# One release of each axis.
Point = tuple[Release, ...]

# A Python this old has wheels of most packages.
_MATURE = timedelta(days=180)
# A wheel for any Python is kept off those that came out long after it, if there is a choice.
_FORESIGHT = timedelta(days=365)
_MOST_PYTHONS = 3


class Setup(NamedTuple):
    """What decides an environment besides its point. Two with one setting differ as little as they can."""

    minor: int
    day: date


def end_of(day: date) -> datetime:
    return datetime.combine(day, time.max, UTC)


def name_of(point: Point) -> str:
    parts = (f"{one.name}-{one.version}{'-local' if one.wheel else ''}" for one in point)
    return name_from("-".join(parts)) or "default"


class Setups:
    """Neighbouring points get the same Python for as long as they have one in common."""

    def __init__(self, question: Question, releases: Releases, points: Sequence[Point]) -> None:
        self._question, self._releases = question, releases
        self._base_day = question.listing.day or today()
        lines = (*question.axes, *question.companions, *question.listing.lines)
        days = [one.day for line in lines if line.name != "python" for one in line.releases if not one.wheel]
        # A mirror without dates has nothing before any cut-off.
        self._has_dates = bool(question.day) or any(days) or not days
        self._chosen: dict[str, int] = {}
        usable = [(point, minors) for point in points if (minors := self.minors(point))]
        start = 0
        while start < len(usable):
            rest = [minors for _, minors in usable[start:]]
            reach = {minor: [*(minor in each for each in rest), False].index(False) for minor in rest[0]}
            longest = max(reach.values())
            best = next(minor for minor in rest[longest - 1] if reach.get(minor) == longest)
            self._chosen |= {name_of(point): best for point, _ in usable[start : start + reach[best]]}
            start += reach[best]

    def minors(self, point: Point) -> list[int]:
        """The Pythons that it fits: the newest that was mature in its day, then those near that."""
        fitting = [
            minor
            for minor in self._question.pythons
            if all(minor in release.pythons for release in point)
            and all(line.on(minor) for line in self._question.companions if not line.requirement.marker)
        ]
        fitting = [minor for minor in fitting if not self._lacking(minor)]
        fitting = [minor for minor in fitting if self._is_timely(point, minor)] or fitting
        day = next((one.day for one in point if one.name != "python" and one.day), self._base_day)
        mature = max(m for m, born in self._releases.minors.items() if self._is_mature(m, born, day))
        return sorted(fitting, key=lambda minor: (minor > mature, abs(minor - mature)))

    def _lacking(self, minor: int) -> list[str]:
        """A list's packages that the script imports and cannot have. No other version may stand in."""
        left_out = self._question.listing.left_out(minor)
        return [text for name, text in left_out.items() if name in self._question.script.imported_names]

    def _is_timely(self, point: Point, minor: int) -> bool:
        day = max(filter(None, (release.pythons[minor] for release in point)), default=None)
        born = self._releases.minors.get(minor)
        return not (day and born) or born <= day + _FORESIGHT

    def _is_mature(self, minor: int, born: date | None, day: date) -> bool:
        return minor == min(self._releases.minors) or born is None or born + _MATURE <= day

    def candidates(self, point: Point) -> list[Setup]:
        """The best first; each of the others is tried if those before it give no evidence."""
        minors = sorted(self.minors(point), key=lambda minor: minor != self._chosen.get(name_of(point)))
        return [Setup(minor, day) for minor in minors[:_MOST_PYTHONS] for day in self._days(point, minor)]

    def like(self, point: Point, model: Setup) -> list[Setup]:
        """Another point's setting, then at least its Python. Along Python's own releases, only its day."""
        minors = self.minors(point)
        if any(release.name == "python" for release in point):
            return [Setup(minor, model.day) for minor in minors]
        if model.minor not in minors:
            return []
        own = [Setup(model.minor, day) for day in self._days(point, model.minor)]
        # conda-forge's cut-off has no exemption for a pin.
        return own if self._releases.from_conda and model.day < own[0].day else [model, *own]

    def why_not(self, point: Point) -> str:
        """Why a point has no candidates."""
        allowed = self._question.pythons
        kind = "build" if self._releases.from_conda else "wheel"
        for release in point:
            if not release.pythons.keys() & allowed.keys():
                has = ", ".join(f"3.{minor}" for minor in sorted(release.pythons))
                which = (
                    f"only for Python {has}"
                    if has
                    else f"for no Python from 3.6 on x86-64 with glibc {GLIBC}"
                )
                return f"{release.name} {release.version} has a {kind} {which}."
        if lacking := self._lacking(max(allowed)):
            return f"There is no {kind} of {', '.join(lacking)} for Python 3.{max(allowed)}."
        return f"No Python has a {kind} of every package that was named."

    def _days(self, point: Point, minor: int) -> list[date]:
        """The subject's own day comes first: packages declare how old a dependency may be, rarely how new."""
        if self._question.day:
            return [self._question.day]
        by_role = sorted(point, key=lambda release: self._question.packages.index(release.name))
        days = [one.pythons[minor] or today() for one in by_role if one.name != "python"] or [self._base_day]
        firsts = [
            (min(release.pythons[minor] or date.min for release in fitting), exact_version(line.requirement))
            for line in (*self._question.companions, *self._question.listing.lines)
            if (fitting := line.on(minor))
        ]
        own = max([days[0], *(first for first, is_exempt in firsts if not is_exempt)])
        latest = max([*days, *(first for first, _ in firsts)])
        matured = min((self._releases.minors.get(minor) or date.min) + _MATURE, today())
        return sorted({latest if self._releases.from_conda else own, max(latest, matured)})

    def environment(self, point: Point, setting: Setup, imports: Sequence[str]) -> Environment:
        question, from_conda = self._question, self._releases.from_conda
        python = next((one.version for one in point if one.name == "python"), None)
        wanted = [
            f"{line.name}{_extras(line)}=={release.version}"
            for line, release in zip(question.axes, point, strict=True)
            if line.name != "python" and not release.wheel
        ]
        wanted += [str(line.requirement) for line in question.companions if not line.releases[0].wheel]
        wanted += [str(line.requirement) for line in question.listing.fitting(setting.minor)]
        local = [*point, *(line.releases[0] for line in question.companions)]
        has_packages = wanted or imports or any(release.wheel for release in local)
        return Environment(
            name=name_of(point),
            python=python or question.pythons[setting.minor],
            pypi=() if from_conda else tuple(wanted),
            conda=tuple(wanted) if from_conda else (),
            wheels=tuple(DirectWheel(release.wheel) for release in local if release.wheel),
            date=end_of(setting.day) if has_packages and self._has_dates else None,
            conda_date=end_of(setting.day) if from_conda and wanted else None,
            imports=tuple(imports),
        )


def _extras(line: Line) -> str:
    return f"[{','.join(sorted(line.requirement.extras))}]" if line.requirement.extras else ""
