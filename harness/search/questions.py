"""Reading a command line's SPECs as lines of releases, and the packages that go with them."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from packaging.requirements import Requirement

from harness.environments.building.sources import is_source
from harness.environments.import_names import projects_for
from harness.environments.releases import Line, Release, Releases, series_of
from harness.errors import BadInput
from harness.search.listings import Listing
from harness.search.reproducers import Reproducer
from harness.spec.requirements import package_name, parse_requirement
from harness.spec.values import matching, parse_python
from harness.spec.versions import exact_version, parse_version, satisfies
from harness.text import listed, quoted


class Question(Struct, frozen=True, kw_only=True):
    """A reproducer, and the releases that it is to be run with."""

    reproducer: Reproducer
    axes: tuple[Line, ...]  # an environment pins one release of each
    companions: tuple[Line, ...]  # their versions are left to the resolver
    pythons: dict[str, str]  # by allowed series, the Python that an environment names
    listing: Listing = Listing()  # of --from
    day: date | None = None  # of --date
    notes: tuple[str, ...] = ()  # for the user: what the SPECs ask for that is not on offer

    @property
    def imported(self) -> frozenset[str]:
        """The names of the packages that the reproducer's imports may come from."""
        return frozenset(name for module in self.reproducer.modules for name in projects_for(module))

    @property
    def packages(self) -> list[str]:
        """The packages whose versions may decide the crash. The first is the one that is searched."""
        lines = sorted(self.axes, key=lambda line: len(line.releases) == 1)
        pinned = [line for line in self.companions if line.requirement.specifier]
        pinned += [line for line in self.listing.lines if line.name in self.imported]
        others = (*self.companions, *self.listing.lines)
        return [line.name for line in [*lines, *pinned] or others[:1]]

    def free_threaded(self, releases: Releases) -> "Question | None":
        """The same question of the free-threaded builds, if it searches Python and there are any."""
        line = self.axes[0]
        if line.name != "python" or any(one.free_threaded for one in line.releases):
            return None
        versions = {one.version for one in line.releases}
        found = tuple(one for one in releases.of("python", free_threaded=True) if one.version in versions)
        line = Line(line.requirement, found)
        if not found:
            return None
        notes = tuple(_not_on_offer(releases, line))
        return replace(self, axes=(line, *self.axes[1:]), pythons=_pythons_of(releases, line), notes=notes)


def ask(
    releases: Releases,
    reproducer: Reproducer,
    specs: Sequence[str],
    companions: Sequence[str] = (),
    python: str | None = None,
    day: date | None = None,
    *,
    listing: Listing | None = None,
    one_axis: bool = False,
) -> Question:
    """Looks up the releases that the SPECs name. With `one_axis`, only the first SPEC is searched.

    Package by package, the command line outranks the version list, and that what the reproducer declares.
    """
    lines = _lines(releases, specs)
    named = {line.name for line in lines}
    others = [line for line in _lines(releases, companions) if line.name not in named]
    named |= {line.name for line in others}
    listing = (listing or Listing()).without(named)
    listed = {*listing.absent, *(line.name for line in listing.lines)}
    declared = [text for text in reproducer.dependencies if Requirement(text).name not in named | listed]
    others += _lines(releases, declared)
    if python and "python" in named:
        raise BadInput("Both --python and a SPEC named python were given.", "Keep one of them.")
    interpreter = next((line for line in (*lines, *others) if line.name == "python"), None)
    axes = lines
    if one_axis:
        axes = lines[:1] + [line for line in lines[1:] if len(line.releases) == 1]
    others = [line for line in (*lines, *others) if line not in axes and line is not interpreter]
    for line in others:
        matches = (satisfies(one.version, str(line.requirement.specifier)) for one in line.releases)
        if not all(matches) or (line.releases[1:] and any(one.wheel for one in line.releases)):
            raise BadInput(f"{line.name} is given in several versions, but is no axis.", "Keep one of them.")
    if python := python or (None if interpreter else listing.python):
        pythons = _held_python(releases, python)
    else:
        interpreter = interpreter or _matching(releases, Requirement(f"python{reproducer.requires_python}"))
        pythons = _pythons_of(releases, interpreter)
        if not axes:
            pythons = {series: pythons[series] for series in listing.best_pythons(pythons)}
    return Question(
        reproducer=reproducer,
        axes=tuple(axes),
        companions=tuple(others),
        pythons=pythons,
        listing=listing,
        day=day,
        notes=tuple(note for line in axes for note in _not_on_offer(releases, line)),
    )


def _not_on_offer(releases: Releases, line: Line) -> Iterator[str]:
    """Sentences about the releases that a SPEC asks for and that cannot be had."""
    if line.unbuilt:
        older = f"{line.name} before {line.releases[0].label}"
        yield f"Not run: {older}, which has no wheel that fits. Give a lower bound to build it from source."
    if line.lacks_prereleases:
        yield f"{line.requirement} asks for pre-releases, but none is on offer, so none was run."
    if line.name != "python" and not releases.from_conda:
        return
    every, left_out = line.without_gaps(releases)
    if holes := [one.label for index, one in enumerate(every) if not one.on_offer and index not in left_out]:
        yield f"Not on conda-forge, so not run: {line.name} {listed(holes, 12)}."


def _lines(releases: Releases, specs: Sequence[str]) -> list[Line]:
    """SPECs that name one package add up, so that `numpy==1.23.2 numpy==1.23.3` is a line of two."""
    lines: dict[str, Line] = {}
    for spec in specs:
        if spec.endswith(".whl") or is_source(spec):
            wheel = releases.local(Path(spec))
            line = Line(Requirement(wheel.name), (wheel,))
        else:
            line = _matching(releases, *_parse_spec(spec))
        if earlier := lines.get(line.name):
            if _are_halves(earlier, line):
                earlier.requirement.specifier &= line.requirement.specifier
                line = _matching(releases, earlier.requirement, line.releases[0].free_threaded)
            else:
                joined = {(one.label, one.wheel): one for one in (*earlier.releases, *line.releases)}
                line = Line(earlier.requirement, tuple(sorted(joined.values(), key=lambda one: one.order)))
        lines[line.name] = line
    return [_numbered(line) for line in lines.values()]


def _parse_spec(spec: str) -> tuple[Requirement, bool]:
    """The requirement, and whether it is for free-threaded Python: python>=3.13t or python-freethreading."""
    plain = re.sub(r"(?i)^\s*python[-_]freethreading\b", "python", spec)
    if package_name(plain.strip()) == "python":
        plain = re.sub(r"(?<=[\d*])t\b", "", plain)
    return parse_requirement(plain), plain != spec


def _numbered(line: Line) -> Line:
    """Numbers the local wheels that share a version, in the order in which they were given."""
    total, seen = Counter(one.order for one in line.releases), Counter[object]()
    releases = []
    for release in line.releases:
        seen[release.order] += 1
        releases.append(replace(release, number=seen[release.order] if total[release.order] > 1 else 0))
    return replace(line, releases=tuple(releases))


def _are_halves(one: Line, other: Line) -> bool:
    """`numpy>=1.17 numpy<1.25` is one range, as it is to pip."""
    clauses = [clause for line in (one, other) for clause in line.requirement.specifier]
    is_open = not any(clause.operator.startswith(("==", "~=")) for clause in clauses)
    return is_open and any(release in other.releases for release in one.releases)


def _matching(releases: Releases, requirement: Requirement, free_threaded: bool = False) -> Line:
    """The releases that a requirement matches. It is bad input if there are none."""
    known = releases.of(requirement.name, free_threaded)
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
        hint = f"Its releases go from {known[0].label} to {known[-1].label}."
        if pin := exact_version(requirement):
            place = bisect_left(known, parse_version(pin), key=lambda one: parse_version(one.version))
            nearest = listed([one.label for one in known[max(place - 1, 0) : place + 1]])
            hint += f" Nearest: {nearest}. A whole series is ==1.2.*."
        else:
            hint += " Check that the lower bound is below the upper one."
        raise BadInput(f"{registry} has no release that matches {quoted(str(requirement))}.", hint)
    if any(clause.operator not in ("<", "<=", "!=") for clause in requirement.specifier):
        return Line(requirement, found)
    # An open range reaches back to the first releases, and compiling all of those would take hours.
    start = next((index for index, one in enumerate(found) if one.pythons and not one.is_built), 0)
    if not any(one.pythons for one in found[:start]):
        return Line(requirement, found)
    return Line(requirement, found[start:], found[:start])


def _held_python(releases: Releases, python: str) -> dict[str, str]:
    """The one Python that --python allows."""
    known = [release.label for release in releases.of("python", python.endswith("t"))]
    if parse_python(python) not in (*known, *map(series_of, known)):
        raise BadInput(
            f"There is no Python {python} to be had.",
            f"Give a version from {series_of(known[0])} to {series_of(known[-1])}.",
        )
    return {series_of(python): python}


def _pythons_of(releases: Releases, line: Line) -> dict[str, str]:
    """The newest Python of each series in a line.

    Where that is the newest of all, only the series is named, so that environments share one interpreter.
    """
    builds = (*releases.of("python"), *releases.of("python", free_threaded=True))
    finals = [one for one in builds if not parse_version(one.version).is_prerelease]
    newest = {series_of(one.label): one.label for one in finals}
    allowed = {series_of(one.label): one.label for one in line.releases}
    return {series: series if label == newest.get(series) else label for series, label in allowed.items()}


def index_of(releases: list[Release], bad: str) -> int:
    """The place of the release that --bad names, by its version or by its path."""
    if bad.endswith(".whl") or is_source(bad):
        found = [index for index, one in enumerate(releases) if one.wheel == str(Path(bad).resolve())]
    else:
        text = bad.rpartition("==")[2].strip().removeprefix("v")
        version = parse_version(matching(text, r"\d[\w.!+-]*", "a version", "Write it as in --bad 1.23.2."))
        found = [index for index, one in enumerate(releases) if parse_version(one.version) == version]
    if len(found) > 1:
        raise BadInput(f"--bad {bad} is the version of {len(found)} builds.", "Give its path instead.")
    if not found:
        raise BadInput(
            f"--bad {bad} is not one of the releases that the first SPEC matches.",
            f"They go from {releases[0].label} to {releases[-1].label}.",
        )
    return found[0]
