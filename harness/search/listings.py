"""Rebuilding somebody's list of versions, as far as the registry allows."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date

from msgspec import Struct
from msgspec.structs import replace
from packaging.requirements import Requirement

from harness.environments.releases import Line, Release, Releases, series_of
from harness.errors import BadInput
from harness.inventory import VersionList
from harness.inventory.names import conda_names
from harness.running.threads import side_by_side
from harness.spec.versions import parse_version, satisfies
from harness.text import listed
from harness.verdicts.results import Cell

MOST_PACKAGES = 2000


class Listing(Struct, frozen=True, kw_only=True):
    """A version list, with each of its packages looked up in the registry."""

    lines: tuple[Line, ...] = ()
    python: str | None = None
    absent: dict[str, str] = {}  # by name, what the list asked for that the registry does not have
    notes: tuple[str, ...] = ()

    @property
    def day(self) -> date | None:
        """The day of its newest pin, which is the earliest on which it can have been installed."""
        pins = [line.releases[0].day for line in self.lines if len(line.releases) == 1]
        return max(filter(None, pins), default=None)

    def without(self, names: Collection[str]) -> "Listing":
        lines = tuple(line for line in self.lines if line.name not in names)
        return replace(
            self, lines=lines, absent={n: text for n, text in self.absent.items() if n not in names}
        )

    def fitting(self, python: str) -> list[Line]:
        """Its packages that have a build for a series of Python."""
        return [line for line in self.lines if line.on(python)]

    def left_out(self, python: str) -> dict[str, str]:
        """By name, what it asks for that cannot be installed on a series of Python."""
        unfit = [line for line in self.lines if not line.on(python)]
        return self.absent | {line.name: str(line.requirement).replace("===", "==") for line in unfit}

    def best_pythons(self, allowed: Collection[str]) -> list[str]:
        """The series on which the most of its packages can be installed."""
        fits = {python: len(self.fitting(python)) for python in allowed}
        return [python for python in allowed if fits[python] == max(fits.values())]


def listing_of(releases: Releases, versions: VersionList) -> Listing:
    """Looks up every package of a version list."""
    # Real environments often break a package's declared needs, and `===` lets a pin do so too.
    pin = "==" if releases.from_conda else "==="
    wanted = versions.unpinned | {name: f"=={version}" for name, version in versions.pins.items()}
    wanted = {name: one for name, one in wanted.items() if name != "python"}
    if len(wanted) > MOST_PACKAGES:
        raise BadInput(
            f"{versions.source} lists more than {MOST_PACKAGES:,} packages.",
            "Keep those that the script uses.",
        )

    def line_of(name: str) -> Line | None:
        for own in conda_names(name) if releases.from_conda else [name]:
            if found := tuple(one for one in releases.of(own) if satisfies(one.version, wanted[name])):
                specifier = pin + found[0].version if name in versions.pins else wanted[name]
                return Line(Requirement(own + specifier), found)
        return None

    lines = dict(zip(wanted, side_by_side(line_of, wanted, 8), strict=True))
    python, notes = _python(releases.of("python", versions.free_threaded), versions)
    notes += [f"Not used, of {versions.source}: {entry}" for entry in versions.unusable]
    if versions.from_conda and not releases.from_conda:
        notes.append(f"PyPI's wheels stand for the conda packages of {versions.source}.")
    absent = {name: name + wanted[name] for name, line in lines.items() if not line}
    absent |= {name: f"{name} (a local build)" for name in versions.elsewhere}
    return Listing(
        lines=tuple(filter(None, lines.values())), python=python, absent=absent, notes=tuple(notes)
    )


def _python(known: Sequence[Release], versions: VersionList) -> tuple[str | None, list[str]]:
    """The list's Python, or the nearest that conda-forge has, and a note if the two differ."""
    wanted, suffix = versions.pins.get("python"), "t" * versions.free_threaded
    if wanted is None:
        specifier = versions.unpinned.get("python", "")
        finals = [one for one in known if not parse_version(one.version).is_prerelease]
        allowed = [series_of(one.label) for one in finals if satisfies(one.version, specifier)]
        # Left open, the Python would be one with the GIL.
        return (allowed[-1] if len(set(allowed)) == 1 or (allowed and suffix) else None), []
    series = [one for one in known if one.branch == parse_version(wanted).release[:2]]
    if not series:
        offered = f"{series_of(known[0].label)} to {series_of(known[-1].label)}"
        return None, [f"{versions.source} has Python {wanted}{suffix}; only {offered} can be had."]
    if wanted.count(".") == 1:
        return wanted + suffix, []
    nearest = next((one for one in series if one.order[0] >= parse_version(wanted)), series[-1]).label
    stands_in = f"conda-forge has no Python {wanted}{suffix}, so {nearest} stands for it."
    return nearest, [stands_in] * (nearest != wanted + suffix)


def omissions(listing: Listing, cells: Iterable[Cell]) -> list[str]:
    """Sentences that say how the environments of these cells fall short of the list."""
    said = {
        text + (f" (replaced by {cell.packages[name]})" if name in cell.packages else ""): None
        for cell in cells
        if "python" in cell.packages
        for name, text in listing.left_out(
            series_of(cell.packages["python"]) + "t" * ("python-freethreading" in cell.packages)
        ).items()
    }
    left_out = f"Left out, for want of such a release or a build that fits: {listed(list(said), 40)}."
    return [*listing.notes, *([left_out] if said else [])]
