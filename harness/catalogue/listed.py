"""Judging a trigger for a version list, which may allow a package several versions."""

from collections.abc import Iterable, Mapping
from itertools import islice, product
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from harness.catalogue.judging import Judgement, combination, judge
from harness.catalogue.model import Catalogue, Trigger
from harness.inventory import VersionList
from harness.spec.versions import parse_version, satisfies

_MOST_COMBINATIONS = 1000


class Allowed(NamedTuple):
    """The versions that a list allows one package. There are none where it does not tell."""

    shown: str = ""
    versions: tuple[str, ...] = ()
    by_group: bool = False  # each of them is really installed, by some extra or dependency group


class Assessment(NamedTuple):
    """What holds for one trigger, whichever of the allowed versions are installed."""

    trigger: Trigger
    versions: dict[str, str]  # the deciding packages, as listed
    judgement: Judgement


def exactly(*versions: str, by_group: bool = False) -> Allowed:
    return Allowed(" or ".join(versions), tuple(filter(None, versions)), by_group)


def allowed_by(listed: VersionList, catalogue: Catalogue) -> dict[str, Allowed]:
    """Every listed package or crate. A range stands for the releases in it."""
    if listed.crates:
        return {name: exactly(*versions) for name, versions in listed.crates.items()}
    pins, ranges = dict(listed.pins), dict(listed.unpinned)
    if pins.get("python", "").count(".") == 1:
        ranges["python"] = f"=={pins.pop('python')}.*"
    # conda's library may carry the name of its Python binding, which then is listed too.
    allowed = {name: exactly(version) for name, version in listed.conda_only.items()}
    # Every Python environment has an interpreter, whether or not the list names it.
    allowed |= dict.fromkeys(("python", *ranges, *listed.elsewhere), Allowed())
    for name, wanted in ranges.items():
        if wanted and (releases := catalogue.releases_of(name, [wanted])):
            allowed[name] = Allowed(wanted.removeprefix("=="), tuple(SpecifierSet(wanted).filter(releases)))
    allowed |= {name: exactly(version) for name, version in pins.items()}
    for name, versions in listed.alternatives.items():
        allowed[name] = exactly(*versions, by_group=name in listed.by_group)
    return allowed


def assess(trigger: Trigger, allowed: Mapping[str, Allowed]) -> Assessment | None:
    """Returns None if the trigger has nothing to do with these packages."""
    if not all(name in allowed for name in trigger.packages) or not _has_crashed_or_may(trigger):
        return None
    known = {name: one.versions for name, one in allowed.items() if one.versions}
    # A need that is not listed may be installed all the same: few lists are complete.
    for name, wanted in trigger.needs.items():
        if name in known and not any(satisfies(version, wanted) for version in known[name]):
            return None
    shown = {name: allowed[name].shown for name in trigger.packages}
    if open_packages := [name for name in trigger.packages if name not in known]:
        why = f"the list gives no exact version of {' or '.join(open_packages)}"
        return Assessment(trigger, shown, Judgement("undecided", why=why))

    names = dict.fromkeys((*trigger.packages, *(name for rule in trigger.expect for name in rule.when)))
    axes = {name: _representatives(trigger, name, known[name]) for name in names if name in known}
    points = [
        dict(zip(axes, one, strict=True)) for one in islice(product(*axes.values()), _MOST_COMBINATIONS)
    ]
    if len(points) == _MOST_COMBINATIONS:
        return Assessment(trigger, shown, Judgement("undecided", why="the list allows too many versions"))
    judged = [(judge(trigger, point), {name: point[name] for name in shown}) for point in points]
    if len({judgement.state for judgement, _ in judged}) == 1:
        return Assessment(trigger, shown, max((one for one, _ in judged), key=lambda one: one.weakness))
    judgement, point = min(
        judged, key=lambda pair: (pair[0].state != "affected", pair[0].state != "undecided")
    )
    if judgement.state == "affected":
        if all(allowed[name].by_group for name, versions in axes.items() if name in shown and versions[1:]):
            return Assessment(trigger, point, judgement)
        why = f"the list allows several versions, and {combination(point)} has it"
        judgement = Judgement("undecided", why=why)
    return Assessment(trigger, shown, judgement)


def _has_crashed_or_may(trigger: Trigger) -> bool:
    expected = (outcome for expectation in trigger.expect for outcome in expectation.outcomes)
    return any(found.verdict == "bad" for found in trigger.measurements) or any(o.is_bad for o in expected)


def _representatives(trigger: Trigger, name: str, versions: Iterable[str]) -> list[str]:
    """One of each run of versions that neither a measurement nor an expectation tells apart."""
    measured = {parse_version(one.versions[name]) for one in trigger.measurements if name in one.versions}
    conditions = {rule.when[name] for rule in trigger.expect if name in rule.when}
    first_of: dict[object, str] = {}
    for text in versions:
        version = parse_version(text)
        place = sum(other < version for other in measured), version in measured
        first_of.setdefault((place, *(satisfies(text, wanted) for wanted in conditions)), text)
    return list(first_of.values())
