"""Which known crashes a list of versions has. The structs are the JSON of `crashmatrix check`."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from harness.catalogue.evidence import Evidence
from harness.catalogue.listed import Assessment, assess, choices_for, strength
from harness.catalogue.model import Catalogue, Entry, Measurement, Workaround
from harness.inventory import Unusable, VersionList
from harness.spec.outcomes import Outcome
from harness.spec.versions import parse_version
from harness.verdicts.results import SCHEMA


class Triggered(Struct, frozen=True, kw_only=True):
    variant: str
    description: str
    variables: dict[str, str]
    packages: dict[str, str]
    evidence: Evidence | None
    outcomes: tuple[Outcome, ...]
    measurements: tuple[Measurement, ...]  # of these versions, or of the ends of the range around them
    passed_in: tuple[str, ...]  # environments with these same versions that did not crash


class SafeRelease(Struct, frozen=True, kw_only=True):
    package: str
    version: str
    newer: bool
    raises: tuple[str, ...]  # the exceptions that took the crash's place
    other_crashes: tuple[str, ...]  # other cases that the list would have after this change


class Finding(Struct, frozen=True, kw_only=True):
    case: str
    title: str
    source: str | None
    fix: str | None
    packages: dict[str, str]
    evidence: Evidence | None  # the strongest among the triggers
    triggers: tuple[Triggered, ...]
    workarounds: tuple[Workaround, ...]
    safe_releases: tuple[SafeRelease, ...]  # for each deciding package, the nearest newer and older one


class Undecided(Struct, frozen=True, kw_only=True):
    case: str
    packages: dict[str, str]
    why: str


class Unaffected(Struct, frozen=True, kw_only=True):
    case: str
    packages: dict[str, str]
    evidence: Evidence | None  # the weakest among the triggers


class Answer(Struct, frozen=True, kw_only=True):
    schema: int = SCHEMA
    source: str
    known_cases: int
    packages: dict[str, str]
    findings: tuple[Finding, ...]
    undecided: tuple[Undecided, ...]
    unaffected: tuple[Unaffected, ...]
    unpinned: dict[str, str]
    unusable: tuple[Unusable, ...]


def check_versions(listed: VersionList, catalogue: Catalogue) -> Answer:
    findings, undecided, unaffected = [], [], []
    for entry in catalogue.entries:
        assessments = _assess_all(entry, listed, {})
        if affected := [found for found in assessments if found.judgement.state == "affected"]:
            findings.append(_finding(entry, affected, listed, catalogue))
        elif doubt := next((found for found in assessments if found.judgement.state == "undecided"), None):
            undecided.append(Undecided(case=entry.name, packages=doubt.versions, why=doubt.judgement.why))
        elif assessments:
            weakest = max((found.judgement for found in assessments), key=strength)
            unaffected.append(
                Unaffected(case=entry.name, packages=_versions(assessments), evidence=weakest.evidence)
            )
    return Answer(
        source=listed.source,
        known_cases=len(catalogue.entries),
        packages=listed.pins | {name: " or ".join(versions) for name, versions in listed.crates.items()},
        findings=tuple(findings),
        undecided=tuple(undecided),
        unaffected=tuple(unaffected),
        unpinned=listed.unpinned | dict.fromkeys(listed.elsewhere, ""),
        unusable=listed.unusable,
    )


def _assess_all(entry: Entry, listed: VersionList, changed: dict[str, tuple[str, ...]]) -> list[Assessment]:
    assessments = []
    for trigger in entry.triggers:
        choices = choices_for(trigger, listed)
        if found := assess(
            trigger, {name: changed.get(name, versions) for name, versions in choices.items()}
        ):
            assessments.append(found)
    return assessments


def _versions(assessments: Sequence[Assessment]) -> dict[str, str]:
    return {name: version for found in assessments for name, version in found.versions.items()}


def _finding(entry: Entry, affected: list[Assessment], listed: VersionList, catalogue: Catalogue) -> Finding:
    affected = sorted(affected, key=lambda found: strength(found.judgement))
    basis = [measurement for found in affected for measurement in found.judgement.basis]
    helped = {name for found in basis for name in found.helped}
    helped -= {name for found in basis for name in found.did_not_help}
    present = choices_for(affected[0].trigger, listed)
    return Finding(
        case=entry.name,
        title=entry.title,
        source=entry.source,
        fix=entry.fix,
        packages=_versions(affected),
        evidence=affected[0].judgement.evidence,
        triggers=tuple(map(_triggered, affected)),
        workarounds=tuple(w for w in entry.workarounds if w.name in helped and set(w.needs) <= set(present)),
        safe_releases=tuple(_safe_releases(entry, affected, listed, catalogue)),
    )


def _triggered(found: Assessment) -> Triggered:
    trigger, judgement = found.trigger, found.judgement
    here = judgement.basis[0].versions if judgement.evidence == "measured" else None
    return Triggered(
        variant=trigger.name,
        description=trigger.description,
        variables=trigger.variables,
        packages=found.versions,
        evidence=judgement.evidence,
        outcomes=judgement.outcomes,
        measurements=judgement.basis,
        passed_in=tuple(
            m.environment for m in trigger.measurements if m.versions == here and m.verdict == "clear"
        ),
    )


def _safe_releases(
    entry: Entry, affected: Sequence[Assessment], listed: VersionList, catalogue: Catalogue
) -> Iterator[SafeRelease]:
    """Changes of one package, to a release that was measured clear, after which the crash is gone."""
    measurements = [measurement for found in affected for measurement in found.trigger.measurements]
    for package in _versions(affected):
        current = parse_version(choices_for(affected[0].trigger, listed)[package][0])
        clear = [found for found in measurements if found.verdict == "clear" and package in found.versions]
        releases = sorted({found.versions[package] for found in clear}, key=parse_version)
        newer = [release for release in releases if parse_version(release) > current]
        older = [release for release in reversed(releases) if parse_version(release) < current]
        for outwards in (newer, older):
            version = next((v for v in outwards if _ends_it(entry, affected, listed, package, v)), None)
            if version:
                raises = {m.raises for m in clear if m.versions[package] == version and m.raises}
                yield SafeRelease(
                    package=package,
                    version=version,
                    newer=outwards is newer,
                    raises=tuple(sorted(raises)),
                    other_crashes=_crashes_after(catalogue, listed, package, version),
                )


def _ends_it(
    entry: Entry, affected: Sequence[Assessment], listed: VersionList, package: str, version: str
) -> bool:
    fired = {found.trigger.name for found in affected}
    for found in _assess_all(entry, listed, {package: (version,)}):
        state = found.judgement.state
        if state == "affected" or (state == "undecided" and found.trigger.name in fired):
            return False
        there = {m.verdict for m in found.trigger.measurements if m.versions.get(package) == version}
        if found.trigger.name in fired and "unsure" in there and "clear" not in there:
            return False
    return True


def _crashes_after(catalogue: Catalogue, listed: VersionList, package: str, version: str) -> tuple[str, ...]:
    return tuple(
        entry.name
        for entry in catalogue.entries
        if package in entry.packages
        and any(
            found.judgement.state == "affected" and package in found.versions
            for found in _assess_all(entry, listed, {package: (version,)})
        )
    )
