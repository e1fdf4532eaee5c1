"""Judging a trigger for a version list, which may leave some versions open."""

from collections.abc import Mapping
from itertools import islice, product
from typing import get_args

from msgspec import Struct

from harness.catalogue.evidence import Evidence, Judgement, judge, spell
from harness.catalogue.model import Trigger
from harness.inventory import VersionList
from harness.spec.versions import satisfies

# Each listed package with the exact versions that it may have; none where the list does not tell.
Choices = Mapping[str, tuple[str, ...]]

LAST_PATCH = 999
_MOST_COMBINATIONS = 1000


class Assessment(Struct, frozen=True):
    trigger: Trigger
    versions: dict[str, str]  # the deciding packages, as listed
    judgement: Judgement


def choices_for(trigger: Trigger, listed: VersionList) -> Choices:
    if trigger.crates:
        return listed.crates
    # Every Python environment has an interpreter, whether or not the list names it.
    unknown = () if listed.crates else ("python",)
    choices: dict[str, tuple[str, ...]] = dict.fromkeys((*unknown, *listed.unpinned, *listed.elsewhere), ())
    # conda's library may carry the name of its Python binding, which then is listed too.
    choices = {name: (version,) if version else () for name, version in listed.conda_only.items()} | choices
    return choices | {name: (version,) for name, version in listed.pins.items()} | listed.alternatives


def assess(trigger: Trigger, choices: Choices) -> Assessment | None:
    """None if the trigger has nothing to do with these packages."""
    if not all(name in choices for name in trigger.packages) or not _has_crashed_or_may(trigger):
        return None
    exact = {name: _exact_versions(name, trigger, choices) for name in (*trigger.packages, *trigger.needs)}
    # A need that is not listed may be installed all the same: few lists are complete.
    for name, wanted in trigger.needs.items():
        if exact[name] and not any(satisfies(version, wanted) for version in exact[name]):
            return None
    as_listed = {name: " or ".join(choices[name]) for name in trigger.packages}
    if open_packages := [name for name in trigger.packages if not exact[name]]:
        why = f"the list gives no exact version of {' or '.join(open_packages)}"
        return Assessment(trigger, as_listed, Judgement("undecided", why=why))

    names = dict.fromkeys((*trigger.packages, *(name for rule in trigger.expect for name in rule.when)))
    axes = {name: versions for name in names if (versions := _exact_versions(name, trigger, choices))}
    combinations = list(islice(product(*axes.values()), _MOST_COMBINATIONS + 1))
    if len(combinations) > _MOST_COMBINATIONS:
        return Assessment(trigger, as_listed, Judgement("undecided", why="the list gives too many versions"))
    points = [dict(zip(axes, combination, strict=True)) for combination in combinations]
    return Assessment(
        trigger, as_listed, _common([(point, judge(trigger, point)) for point in points], trigger)
    )


def strength(judgement: Judgement) -> int:
    """Lower is stronger."""
    return (*get_args(Evidence), None).index(judgement.evidence)


def _has_crashed_or_may(trigger: Trigger) -> bool:
    expected = (outcome for expectation in trigger.expect for outcome in expectation.outcomes)
    return any(found.verdict == "bad" for found in trigger.measurements) or any(o.is_bad for o in expected)


def _exact_versions(name: str, trigger: Trigger, choices: Choices) -> tuple[str, ...]:
    """Python "3.8" stands for its first and last release, and those measured in between."""
    versions: list[str] = []
    for version in choices.get(name, ()):
        if name == "python" and version.count(".") == 1:
            measured = (found.versions.get(name, "") for found in trigger.measurements)
            versions += [other for other in measured if other.startswith(f"{version}.")]
            versions += [f"{version}.0", f"{version}.{LAST_PATCH}"]
        else:
            versions.append(version)
    return tuple(dict.fromkeys(versions))


def _common(judged: list[tuple[dict[str, str], Judgement]], trigger: Trigger) -> Judgement:
    """What holds whichever of the possible versions is installed."""
    if len({judgement.state for _, judgement in judged}) == 1:
        return max((judgement for _, judgement in judged), key=strength)
    for point, judgement in judged:
        if judgement.state == "affected":
            affected = spell({name: point[name] for name in trigger.packages})
            return Judgement("undecided", why=f"the list allows several versions, and {affected} has it")
    return next(judgement for _, judgement in judged if judgement.state == "undecided")
