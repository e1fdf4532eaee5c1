"""What one trigger's measurements say about one exact combination of versions."""

from collections.abc import Mapping, Sequence
from typing import Literal, get_args

from msgspec import Struct
from packaging.version import Version

from harness.catalogue.model import Measurement, Trigger
from harness.spec.model import Expectation
from harness.spec.outcomes import Outcome
from harness.spec.versions import parse_version, unmet

State = Literal["affected", "undecided", "unaffected"]
# Strongest first. "beyond" is on the far side of a release that was measured to be free of the crash.
Grounds = Literal["measured", "range", "expected", "beyond"]

_Point = tuple[Version, ...]


class Judgement(Struct, frozen=True):
    """Whether some versions have a crash, and on what grounds."""

    state: State
    evidence: Grounds | None = None
    basis: tuple[Measurement, ...] = ()  # at these versions, or at the two ends of the range around them
    outcomes: tuple[Outcome, ...] = ()
    why: str = ""  # the reason for an undecided state

    @property
    def weakness(self) -> int:
        """0 for the strongest grounds."""
        return (*get_args(Grounds), None).index(self.evidence)


def combination(versions: Mapping[str, str]) -> str:
    """Versions in words: "torch 1.3.1 with sentencepiece 0.1.94"."""
    return " with ".join(f"{name} {version}" for name, version in versions.items())


def judge(trigger: Trigger, versions: Mapping[str, str]) -> Judgement:
    """Judges the trigger at these versions, which include those of all its deciding packages."""
    point = _point(trigger, versions)
    placed = [(_point(trigger, found.versions), found) for found in trigger.measurements]
    here = [found for at, found in placed if at == point]
    bad = [(at, found) for at, found in placed if found.verdict == "bad"]
    clear = [at for at, found in placed if found.verdict == "clear" and all(at != other for other, _ in bad)]

    # Two builds of one version can differ, and the list does not say which it has: a crash in either counts.
    if crashed := [found for found in here if found.verdict == "bad"]:
        return _affected("measured", crashed)
    if point in clear:
        return Judgement("unaffected", "measured", tuple(found for found in here if found.verdict == "clear"))
    if ends := _bad_range_around(point, bad, clear):
        return _affected("range", ends)

    expectation = _expectation(trigger, versions)
    allowed = expectation.outcomes if expectation else ()
    feared = tuple(outcome for outcome in allowed if outcome.is_bad)
    exposed = [found for at, found in bad if not any(_between(at, other, point) for other in clear)]
    # An expectation that names no release tells what was seen so far, not where the crash ends.
    if feared and expectation and any(expectation.when.get(name) for name in trigger.packages):
        if any(at in clear and _expectation(trigger, m.versions) is expectation for at, m in placed):
            return Judgement(
                "undecided", why="the report expects a crash, but a release in its range had none"
            )
        if Outcome.PASS in allowed:
            return Judgement("undecided", why="the report allows a crash here, and no measurement settles it")
        return Judgement("affected", "expected", outcomes=feared)
    if not exposed:
        return Judgement("unaffected", "beyond")
    if here:
        return Judgement("undecided", why="the run with these versions could have missed the crash")
    if allowed and not feared:
        return Judgement("unaffected", "expected")
    return Judgement(
        "undecided", why=f"not measured; {combination(_nearest(trigger, point, exposed).versions)} has it"
    )


def _point(trigger: Trigger, versions: Mapping[str, str]) -> _Point:
    return tuple(parse_version(versions[name]) for name in trigger.packages)


def _between(one_end: _Point, point: _Point, other_end: _Point) -> bool:
    return all(min(a, b) <= p <= max(a, b) for a, p, b in zip(one_end, point, other_end, strict=True))


def _affected(evidence: Grounds, basis: Sequence[Measurement]) -> Judgement:
    seen = {found.outcome for found in basis}
    return Judgement("affected", evidence, tuple(basis), tuple(o for o in Outcome if o in seen))


def _bad_range_around(
    point: _Point, bad: Sequence[tuple[_Point, Measurement]], clear: Sequence[_Point]
) -> tuple[Measurement, Measurement] | None:
    """The narrowest pair of bad measurements, older and newer in every package, with no clear one between."""
    ordered = sorted(bad, key=lambda pair: pair[0])
    older = [pair for pair in ordered if all(a <= p for a, p in zip(pair[0], point, strict=True))]
    newer = [pair for pair in ordered if all(a >= p for a, p in zip(pair[0], point, strict=True))]
    for low, first in reversed(older):
        for high, last in newer:
            if not any(_between(low, other, high) for other in clear):
                return first, last
    return None


def _expectation(trigger: Trigger, versions: Mapping[str, str]) -> Expectation | None:
    """The first expectation that matches. None if that depends on a package of unknown version."""
    for expectation in trigger.expect:
        known = {name: wanted for name, wanted in expectation.when.items() if name in versions}
        if not unmet(known, versions):
            return expectation if known == expectation.when else None
    return None


def _nearest(trigger: Trigger, point: _Point, measurements: Sequence[Measurement]) -> Measurement:
    ordered = sorted(measurements, key=lambda found: _point(trigger, found.versions))
    older = [found for found in ordered if _point(trigger, found.versions) <= point]
    return older[-1] if older else ordered[0]
