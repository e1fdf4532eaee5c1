"""A command line's SPECs, as lines of releases and the packages that go with them."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from msgspec import Struct
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from harness.environments.releases import Line, Release, Releases, minor_of
from harness.errors import BadInput
from harness.search.listings import Listing, best_minors
from harness.search.scripts import Script
from harness.spec.model import OLDEST_MINOR
from harness.spec.requirements import parse_requirement
from harness.spec.values import matching, parse_python
from harness.spec.versions import exact_version, parse_version, satisfies
from harness.text import listed, quoted


class Question(Struct, frozen=True, kw_only=True):
    script: Script
    axes: tuple[Line, ...]  # an environment pins one release of each
    companions: tuple[Line, ...]  # left to the resolver
    pythons: dict[int, str]  # those allowed, by minor version, as an environment names them
    listing: Listing = Listing()  # of --from
    day: date | None = None  # instead of each release's own

    @property
    def packages(self) -> list[str]:
        """Whose versions decide the crash, subject first."""
        lines = sorted(self.axes, key=lambda line: len(line.releases) == 1)
        pinned = [line for line in self.companions if line.requirement.specifier]
        pinned += [line for line in self.listing.lines if line.name in self.script.imported_names]
        others = (*self.companions, *self.listing.lines)
        return [line.name for line in [*lines, *pinned] or others[:1]]


def ask(
    releases: Releases,
    script: Script,
    specs: Sequence[str],
    companions: Sequence[str] = (),
    python: str | None = None,
    day: date | None = None,
    *,
    listing: Listing | None = None,
    one_axis: bool = False,
) -> Question:
    """Package by package, the command line outranks the list, and that the script's header."""
    lines = _lines(releases, specs)
    named = {line.name for line in lines}
    others = [line for line in _lines(releases, companions) if line.name not in named]
    named |= {line.name for line in others}
    listing = (listing or Listing()).without(named)
    listed = {*listing.absent, *(line.name for line in listing.lines)}
    declared = [text for text in script.dependencies if Requirement(text).name not in named | listed]
    others += _lines(releases, declared)
    if python and "python" in named:
        raise BadInput("Both --python and a SPEC named python were given.", "Keep one of them.")
    interpreter = next((line for line in (*lines, *others) if line.name == "python"), None)
    axes = lines
    if one_axis:
        axes = [line for line in lines if line is lines[0] or len(line.releases) == 1 or _is_local(line)]
    others = [line for line in (*lines, *others) if line not in axes and line is not interpreter]
    for line in others:
        if not all(satisfies(one.version, str(line.requirement.specifier)) for one in line.releases):
            raise BadInput(f"{line.name} is given in several versions, but is no axis.", "Keep one of them.")
    if python := python or (None if interpreter else listing.python):
        pythons = _held_python(releases, python)
    else:
        interpreter = interpreter or _matching(releases, Requirement(f"python{script.requires_python}"))
        pythons = _pythons_of(releases, interpreter)
        if not axes:
            pythons = {minor: pythons[minor] for minor in best_minors([listing], pythons)}
    return Question(
        script=script, axes=tuple(axes), companions=tuple(others), pythons=pythons, listing=listing, day=day
    )


def _is_local(line: Line) -> bool:
    return any(release.wheel for release in line.releases)


def _lines(releases: Releases, specs: Sequence[str]) -> list[Line]:
    """SPECs that name one package add up, so that `numpy==1.23.2 numpy==1.23.3` is a line of two."""
    lines: dict[str, Line] = {}
    for spec in specs:
        if spec.endswith(".whl"):
            wheel = releases.local(Path(spec))
            line = Line(Requirement(wheel.name), (wheel,))
        else:
            line = _matching(releases, parse_requirement(spec))
        if earlier := lines.get(line.name):
            if _are_halves(earlier, line):
                earlier.requirement.specifier &= line.requirement.specifier
                line = _matching(releases, earlier.requirement)
            else:
                joined = {(one.version, one.wheel): one for one in (*earlier.releases, *line.releases)}
                ordered = sorted(joined.values(), key=lambda r: (parse_version(r.version), bool(r.wheel)))
                line = Line(earlier.requirement, tuple(ordered))
        lines[line.name] = line
    return list(lines.values())


def _are_halves(one: Line, other: Line) -> bool:
    """`numpy>=1.17 numpy<1.25` is one range, as it is to pip."""
    clauses = [clause for line in (one, other) for clause in line.requirement.specifier]
    is_open = not any(clause.operator.startswith(("==", "~=")) for clause in clauses)
    return is_open and any(release in other.releases for release in one.releases)


def _matching(releases: Releases, requirement: Requirement) -> Line:
    known = releases.of(requirement.name)
    registry = "conda-forge" if releases.from_conda or requirement.name == "python" else "PyPI"
    if not known and re.fullmatch(r"v?\d+([-.]\d+)+", requirement.name):
        raise BadInput(
            "A version stands alone among the packages.", "Join it to its name, as in numpy==1.23.2."
        )
    if not known:
        raise BadInput(
            f"{registry} has no package named {quoted(requirement.name)}.",
            "Give the name that it is installed by, which may differ from the name that is imported.",
        )
    allowed = set(requirement.specifier.filter(parse_version(release.version) for release in known))
    found = tuple(release for release in known if parse_version(release.version) in allowed)
    if not found:
        hint = f"Its releases go from {known[0].version} to {known[-1].version}."
        if pin := exact_version(requirement):
            place = bisect_left(known, parse_version(pin), key=lambda one: parse_version(one.version))
            nearest = listed([one.version for one in known[max(place - 1, 0) : place + 1]])
            hint += f" Nearest: {nearest}. A whole series is ==1.2.*."
        else:
            hint += " Check that the lower bound is below the upper one."
        raise BadInput(f"{registry} has no release that matches {quoted(str(requirement))}.", hint)
    return Line(requirement, found)


def _held_python(releases: Releases, python: str) -> dict[int, str]:
    known = [release.version for release in releases.of("python")]
    if parse_python(python) not in (*known, *(f"3.{minor}" for minor in releases.minors)):
        raise BadInput(
            f"There is no Python {python} to be had.",
            f"Give a version from 3.{OLDEST_MINOR} to 3.{max(releases.minors)}.",
        )
    return {minor_of(python): python}


def _pythons_of(releases: Releases, line: Line) -> dict[int, str]:
    """Only the minor version is named where its newest release will do, so that environments share it."""
    versions = [release.version for release in releases.of("python")]
    newest = {minor_of(version): version for version in SpecifierSet().filter(versions)}
    allowed = {minor_of(release.version): release.version for release in line.releases}
    return {m: f"3.{m}" if version == newest.get(m) else version for m, version in allowed.items()}


def index_of(releases: list[Release], bad: str) -> int:
    text = bad.rpartition("==")[2].strip().removeprefix("v")
    version = parse_version(matching(text, r"\d[\w.!+-]*", "a version", "Write it as in --bad 1.23.2."))
    for index, release in enumerate(releases):
        if parse_version(release.version) == version:
            return index
    raise BadInput(
        f"--bad {bad} is not one of the releases that the first SPEC matches.",
        f"They go from {releases[0].version} to {releases[-1].version}.",
    )
