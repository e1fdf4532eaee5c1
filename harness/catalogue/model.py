"""The format of catalogue.json."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from packaging.specifiers import SpecifierSet

from harness.spec.model import Expectation
from harness.spec.outcomes import Outcome
from harness.spec.versions import parse_version
from harness.verdicts.results import Cell

SHIPPED = Path(__file__).with_name("catalogue.json")
# Where releases are guessed: how many numbers past the highest that was seen, and how many in all.
_SPARE_NUMBERS, _MOST_GUESSES = 10, 40


class Measurement(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One trigger in one environment."""

    versions: dict[str, str]  # of the trigger's deciding packages
    environment: str
    verdict: Literal["bad", "clear", "unsure"]  # "unsure" could have missed the crash
    outcome: Outcome
    bad: int
    total: int
    signature: str | None = None
    raises: str | None = None  # the exception's type, where it ends in an error
    helped: tuple[str, ...] = ()  # workarounds that passed here
    did_not_help: tuple[str, ...] = ()


class Trigger(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A variant that brings the crash about, with what it did in each environment."""

    name: str
    description: str = ""
    variables: dict[str, str] = {}
    packages: tuple[str, ...]  # whose versions decide this trigger; the subject is first
    crates: bool = False  # whether those are Rust crates, which may share a name with a Python package
    needs: dict[str, str] = {}
    expect: tuple[Expectation, ...] = ()
    measurements: tuple[Measurement, ...] = ()


class KnownWorkaround(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A variant that passed somewhere where a trigger crashed."""

    name: str
    description: str = ""
    variables: dict[str, str] = {}
    needs: dict[str, str] = {}  # among the case's deciding packages


class KnownCrash(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What is known of one case."""

    name: str
    title: str = ""
    source: str | None = None
    fix: str | None = None
    packages: tuple[str, ...] = ()
    triggers: tuple[Trigger, ...] = ()
    workarounds: tuple[KnownWorkaround, ...] = ()
    crashes: tuple[Cell, ...] = ()  # one for each distinct stack, with only what comparing needs


class Catalogue(Struct, frozen=True, kw_only=True):
    entries: tuple[KnownCrash, ...] = ()
    releases: dict[str, tuple[str, ...]] = {}  # all that each deciding package had published, oldest first

    @property
    def triggers(self) -> list[Trigger]:
        return [trigger for entry in self.entries for trigger in entry.triggers]

    def entries_for(self, crates: bool) -> list[KnownCrash]:
        """The cases about crates, or those about Python's packages. A name can be that of one of each."""
        return [entry for entry in self.entries if any(one.crates == crates for one in entry.triggers)]

    def releases_of(self, package: str, specifiers: Iterable[str] = ()) -> list[str]:
        """The package's releases, oldest first, with those that were measured or that the specifiers pin.

        Empty if no crash depends on it. They are guessed where there is no list, as in a user's results.
        """
        own = [one for one in self.triggers if package in one.packages and not one.crates]
        clauses = [clause for wanted in specifiers for clause in SpecifierSet(wanted)]
        versions = [found.versions[package] for trigger in own for found in trigger.measurements]
        versions += [
            one.version for one in clauses if own and one.operator == "==" and "*" not in one.version
        ]
        if package in self.releases or not own:
            versions += self.releases.get(package, ())
        else:
            clauses += [
                c for one in own for rule in one.expect for c in SpecifierSet(rule.when.get(package, ""))
            ]
            versions += _numbered_around([*versions, *(one.version.removesuffix(".*") for one in clauses)])
        distinct = {parse_version(version): version for version in reversed(versions)}
        return [distinct[version] for version in sorted(distinct)]


def _numbered_around(versions: Iterable[str]) -> list[str]:
    """Every x.y.z in the major versions that these span, up to a little past their highest numbers."""
    seen = [(*parse_version(version).release, 0, 0)[:3] for version in versions] or [(0, 0, 0)]

    def following(*above: int) -> list[int]:
        numbers = {one[len(above)] for one in seen if one[: len(above)] == above}
        return sorted({*numbers, *range(max(numbers, default=0) + _SPARE_NUMBERS)[-_MOST_GUESSES:]})

    majors = {*range(min(seen)[0], max(seen)[0])[:_MOST_GUESSES], *(one[0] for one in seen)}
    return [f"{x}.{y}.{z}" for x in majors for y in following(x) for z in following(x, y)]


def shipped_catalogue() -> Catalogue:
    return msgspec.json.decode(SHIPPED.read_bytes(), type=Catalogue)
