"""Choosing the environment in which some releases are run: which Python, which glibc, and as of which day."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from harness.environments.base import DEFAULT_GLIBC
from harness.environments.fitting import FORESIGHT, offered_glibcs
from harness.environments.releases import Line, Release, Releases, minor_of, today
from harness.files import digest_of
from harness.search.imports import first_imports, with_missing
from harness.search.listings import Listing
from harness.search.questions import Question
from harness.spec import bounds
from harness.spec.model import OLDEST_MINOR, DirectWheel, Environment
from harness.spec.values import name_from
from harness.spec.versions import exact_version, natural_key
from harness.verdicts.results import Cell

# One release of each axis: a point of the grid that the SPECs span.
Pins = tuple[Release, ...]

# A Python this old has wheels of most packages.
_MATURE = timedelta(days=180)
_MOST_PYTHONS = 3
_DIGEST_LENGTH = 10


class Setup(Struct, frozen=True):
    """What decides an environment besides its point. Two with one setup differ as little as they can."""

    python: str  # a series
    day: date  # packages that are not pinned get the versions of this day
    glibc: str = DEFAULT_GLIBC


def environment_name(text: str) -> str:
    """A valid name for an environment. Different texts never get the same one, even if case is ignored."""
    name = name_from(text)
    if name == text.lower():
        return name
    kept = name[: bounds.NAME_CHARACTERS - _DIGEST_LENGTH - 1].rstrip("._-")
    return f"{kept}-{digest_of(text)[:_DIGEST_LENGTH]}".lstrip("-")


def name_of(point: Pins) -> str:
    """The name of a point's environment, such as torch-1.8.0-numpy-1.20.1."""

    def part(release: Release) -> str:
        if not release.wheel:
            return f"{release.name}-{release.label}"
        path = Path(release.wheel)
        which = f"-{release.number}-{(path if path.is_dir() else path.parent).name}" if release.number else ""
        return f"{release.name}-{release.version}-local{which}"

    return environment_name("-".join(map(part, point)) or "default")


class Setups:
    """The setups for the points of one question. Neighbours share a Python for as long as they can."""

    def __init__(self, question: Question, releases: Releases, points: Sequence[Pins]) -> None:
        self._question, self._releases = question, releases
        self._default_day = question.day or question.listing.day or today()
        lines = (*question.axes, *question.companions, *question.listing.lines)
        days = [one.day for line in lines if line.name != "python" for one in line.releases if not one.wheel]
        # A mirror that gives no upload times has nothing before any cut-off.
        self._has_dates = bool(question.day) or any(days) or not days
        self._releases_run = [release for point in points for release in point]
        self._shared_python: dict[str, str] = {}  # by the name of a point
        usable = [(point, pythons) for point in points if (pythons := self.pythons(point))]
        while usable:
            # The Python of the first point that serves the most points in a row serves them all.
            rest = [pythons for _, pythons in usable]
            reach = {python: [*(python in each for each in rest), False].index(False) for python in rest[0]}
            longest = max(reach.values())
            best = next(python for python in rest[longest - 1] if reach.get(python) == longest)
            self._shared_python |= {name_of(point): best for point, _ in usable[:longest]}
            usable = usable[longest:]

    def pythons(self, point: Pins) -> list[str]:
        """The series that a point fits: the newest that was mature in its day, then those near that one."""
        fitting = [
            python
            for python in self._question.pythons
            if all(python in release.pythons for release in point)
            and all(line.on(python) for line in self._question.companions if not line.requirement.marker)
            and not self._lacking(python)
        ]
        fitting = [python for python in fitting if self._is_timely(point, python)] or fitting
        day = next((one.day for one in point if one.name != "python" and one.day), self._default_day)
        born = self._releases.pythons
        mature = max([OLDEST_MINOR, *(minor_of(p) for p in born if (born[p] or date.min) + _MATURE <= day)])
        return sorted(fitting, key=lambda python: (minor_of(python) > mature, abs(minor_of(python) - mature)))

    def name_for(self, point: Pins) -> str:
        return "reported" if not point and self._question.listing != Listing() else name_of(point)

    def python_for(self, point: Pins) -> str:
        """The best Python for a point, as --python would name it."""
        allowed = self._question.pythons
        return allowed[next(iter(self.pythons(point) or allowed))]

    def candidates(self, point: Pins) -> list[Setup]:
        """The setups to try for a point, the best first. The next is tried if one gives no evidence."""
        shared = self._shared_python.get(name_of(point))
        pythons = sorted(self.pythons(point), key=lambda python: python != shared)
        found = [setup for python in pythons[:_MOST_PYTHONS] for setup in self._on(point, python)]
        # It may be a dependency that needs a newer glibc, which only resolving shows.
        last_resort = [replace(setup, glibc=offered_glibcs()[-1]) for setup in found[:1]]
        return list(dict.fromkeys(found + last_resort))

    def on_other_pythons(self, point: Pins, setup: Setup) -> list[list[Setup]]:
        """A point's setups on each other Python: first the newest that it fits, then the nearest."""
        pythons = self.pythons(point)
        chosen = dict.fromkeys([*sorted(pythons, key=natural_key)[-1:], *pythons[:_MOST_PYTHONS]])
        return [self._on(point, python) for python in chosen if python != setup.python]

    def like(self, point: Pins, model: Setup) -> list[Setup]:
        """The candidates that come closest to another point's setup. Empty if it cannot have that Python."""
        pythons = self.pythons(point)
        if any(release.name == "python" for release in point):
            return [replace(model, python=python) for python in pythons]
        if model.python not in pythons:
            return []
        own = [replace(model, day=day) for day in self._days(point, model.python)]
        # On conda-forge the cut-off hides a pinned release too.
        return own if self._releases.from_conda and model.day < own[0].day else [model, *own]

    def why_not(self, point: Pins) -> str:
        """A sentence that says why a point has no candidates."""
        allowed = self._question.pythons
        kind = "build" if self._releases.from_conda else "wheel"
        for release in point:
            if not release.on_offer:
                return f"conda-forge has no build of {release.name} {release.label}."
            if not release.pythons:
                fits = f"no Python from 3.{OLDEST_MINOR} on x86-64 with glibc {offered_glibcs()[-1]}"
                return f"{release.name} {release.label} has a {kind} for {fits}."
            if not release.pythons.keys() & allowed.keys():
                has = ", ".join(sorted(release.pythons, key=natural_key))
                return f"{release.name} {release.label} has a {kind} only for Python {has}."
        newest = max(allowed, key=natural_key)
        if lacking := self._lacking(newest):
            return f"There is no {kind} of {', '.join(lacking)} for Python {newest}."
        return f"No Python has a {kind} of every package that was named."

    def environment(self, point: Pins, setup: Setup, imports: Sequence[str] | None = None) -> Environment:
        """A point's environment. `imports` must import there; by default, the reproducer's first imports."""
        question, from_conda = self._question, self._releases.from_conda
        imports = first_imports(question.reproducer) if imports is None else imports
        wanted = [
            f"{line.name}{_extras(line)}=={release.version}"
            for line, release in zip(question.axes, point, strict=True)
            if line.name != "python" and not release.wheel
        ]
        wanted += [str(line.requirement) for line in question.companions if not line.releases[0].wheel]
        wanted += [str(line.requirement) for line in question.listing.fitting(setup.python)]
        chosen = [*point, *(line.releases[0] for line in question.companions)]
        wheels = tuple(DirectWheel(release.wheel) for release in chosen if release.wheel)
        cut_off = datetime.combine(setup.day, time.max, UTC)
        return Environment(
            name=self.name_for(point),
            python=next((one.label for one in point if one.name == "python"), question.pythons[setup.python]),
            pypi=() if from_conda else tuple(wanted),
            conda=tuple(wanted) if from_conda else (),
            wheels=wheels,
            date=cut_off if (wanted or imports or wheels) and self._has_dates else None,
            conda_date=cut_off if from_conda and wanted else None,
            build=self._releases.build,
            glibc=setup.glibc,
            imports=tuple(imports),
            own_modules=tuple(sorted(question.reproducer.local_modules)),
        )

    def completed(self, environment: Environment, cell: Cell) -> Environment | None:
        """The environment with what a run stopped for want of. None if there is nothing new to add."""
        return with_missing(self._question.reproducer, environment, cell)

    def _on(self, point: Pins, python: str) -> list[Setup]:
        return [Setup(python, day, self._glibc(point, python)) for day in self._days(point, python)]

    def _glibc(self, point: Pins, python: str) -> str:
        """The oldest glibc that serves all points on a Python, so that the two sides of an edge share it."""
        needed = [release.glibcs.get(python, DEFAULT_GLIBC) for release in (*self._releases_run, *point)]
        for line in (*self._question.companions, *self._question.listing.lines):
            needed += sorted(release.glibcs.get(python, DEFAULT_GLIBC) for release in line.on(python))[:1]
        return max(needed, default=DEFAULT_GLIBC)

    def _lacking(self, python: str) -> list[str]:
        """The listed packages that the reproducer imports, and that have no build for this Python."""
        left_out = self._question.listing.left_out(python)
        return [text for name, text in left_out.items() if name in self._question.imported]

    def _is_timely(self, point: Pins, python: str) -> bool:
        """Whether this Python came out before a point's releases, or not long after them."""
        day = max(filter(None, (release.pythons[python] for release in point)), default=None)
        born = self._releases.pythons.get(python)
        return not (day and born) or born <= day + FORESIGHT

    def _days(self, point: Pins, python: str) -> list[date]:
        """The days as of which to resolve: that of the release searched, then one when all had wheels.

        The earlier day comes first, because packages declare how old a dependency may be, rarely how new.
        """
        question = self._question
        if question.day:
            return [question.day]
        by_role = sorted(point, key=lambda release: question.packages.index(release.name))
        days = [one.pythons[python] or today() for one in by_role if one.name != "python"]
        days = days or [self._default_day]
        # From which day each other package can be had, and whether a pin exempts it from the cut-off.
        others = [
            (min(one.pythons[python] or date.min for one in fitting), exact_version(line.requirement))
            for line in (*question.companions, *question.listing.lines)
            if (fitting := line.on(python))
        ]
        own = max([days[0], *(first for first, is_exempt in others if not is_exempt)])
        latest = max([*days, *(first for first, _ in others)])
        matured = min((self._releases.pythons.get(python) or date.min) + _MATURE, today())
        return sorted({latest if self._releases.from_conda else own, max(latest, matured)})


def _extras(line: Line) -> str:
    return f"[{','.join(sorted(line.requirement.extras))}]" if line.requirement.extras else ""
