"""Known crashes as a pip constraints file."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from packaging.specifiers import SpecifierSet

from harness.catalogue.evidence import spell
from harness.catalogue.listed import LAST_PATCH, Choices, assess, choices_for
from harness.catalogue.model import Catalogue, Trigger
from harness.catalogue.wording import single_line
from harness.inventory import VersionList
from harness.spec.versions import parse_version, satisfies

_MOST_STEPS = 100  # releases numbered by date are too far apart to enumerate


def constraints_for(listed: VersionList, catalogue: Catalogue) -> str:
    """Excludes each listed package's affected releases, given the other packages as they are pinned."""
    excluded: dict[str, set[str]] = defaultdict(set)
    notes: dict[str, list[str]] = defaultdict(list)
    for entry in catalogue.entries:
        for trigger in entry.triggers:
            choices = choices_for(trigger, listed)
            if not all(name in choices for name in trigger.packages):
                continue
            package = _package_to_constrain(trigger, choices, listed)
            if package is None:
                found = assess(trigger, choices)
                if found and found.judgement.state != "unaffected":
                    why = (
                        found.judgement.why or f"{spell(found.versions)} has it, and pip does not choose that"
                    )
                    notes[""].append(f"{entry.name} is not excluded: {why}")
                continue
            versions, gaps = _exclusions(trigger, choices, package)
            if versions:
                excluded[package] |= versions
                others = {name: " or ".join(choices[name]) for name in trigger.packages if name != package}
                notes[package].append(
                    entry.name + (f", as long as you have {spell(others)}" if others else "")
                )
                notes[package] += [
                    f"{entry.name} is in all of {gap}, which `!=` covers only in part" for gap in gaps
                ]

    lines = ["# Releases with known crashes, from crashmatrix. Use: pip install -c THIS_FILE ..."]
    for package in sorted(notes):
        lines += [f"# {single_line(note)}".rstrip("\\") for note in dict.fromkeys(notes[package])]
        if excluded[package]:
            lines.append(package + ",".join(f"!={version}" for version in _shortest(excluded[package])))
    return "\n".join(lines) + "\n"


def _package_to_constrain(trigger: Trigger, choices: Choices, listed: VersionList) -> str | None:
    """pip cannot forbid a pair. Excluding one side is right only while the other is held where it is."""
    open_packages = [name for name in trigger.packages if len(choices[name]) != 1]
    if trigger.crates or len(open_packages) > 1:
        return None
    for_pip = (listed.pins.keys() | listed.unpinned.keys() | set(listed.elsewhere)) - {"python"}
    return next((name for name in open_packages or trigger.packages if name in for_pip), None)


def _exclusions(trigger: Trigger, choices: Choices, package: str) -> tuple[set[str], list[str]]:
    """The versions and series to exclude, and the affected ranges that they do not cover in full."""

    def is_affected(version: str) -> bool:
        found = assess(trigger, {**choices, package: (version,)})
        return found is not None and found.judgement.state == "affected"

    named = [spec.version for rule in trigger.expect for spec in SpecifierSet(rule.when.get(package, ""))]
    measured = [found.versions[package] for found in trigger.measurements]
    candidates = {parse_version(v.removesuffix(".*")).public for v in (*named, *measured, *choices[package])}
    ordered = sorted(candidates, key=parse_version)
    versions = set(filter(is_affected, ordered))
    gaps = []
    for low, high in pairwise(ordered):
        if low not in versions or not is_affected(f"{parse_version(low).base_version}.0.0.1"):
            continue
        for step in _steps(low, high):
            series = step.removesuffix(".*")
            if is_affected(series) and (step == series or is_affected(f"{series}.{LAST_PATCH}")):
                versions.add(step)
        first, last = parse_version(low), parse_version(high)
        if first.major != last.major or (first.minor != last.minor and first.micro):
            gaps.append(f"{package} >={low},<{high}")
    return versions, gaps


def _steps(low: str, high: str) -> Iterator[str]:
    """The series and patch releases from `low` up to `high`, as far as they can be named."""
    first, last = parse_version(low), parse_version(high)
    same_major = first.major == last.major
    for major in range(first.major + 1, last.major)[:_MOST_STEPS]:
        yield f"{major}.*"
    first_minor = first.minor + bool(first.micro) if same_major else 0
    for minor in range(first_minor, last.minor)[:_MOST_STEPS]:
        yield f"{last.major}.{minor}.*"
    first_patch = first.micro + 1 if same_major and first.minor == last.minor else 0
    for patch in range(first_patch, last.micro)[:_MOST_STEPS]:
        yield f"{last.major}.{last.minor}.{patch}"


def _shortest(versions: set[str]) -> list[str]:
    series = [version for version in versions if version.endswith("*")]
    kept = (v for v in versions if v in series or not any(satisfies(v, f"=={other}") for other in series))
    return sorted(kept, key=lambda version: (parse_version(re.sub(r"\.\*$", "", version)), version))
