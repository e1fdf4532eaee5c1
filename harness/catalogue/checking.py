"""Which known crashes a list of versions has. The structs are the JSON of `crashmatrix check`."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from harness.catalogue.judging import Grounds
from harness.catalogue.listed import Allowed, Assessment, allowed_by, assess, exactly
from harness.catalogue.model import Catalogue, KnownCrash, KnownWorkaround, Measurement
from harness.inventory import Unusable, VersionList
from harness.spec.outcomes import Outcome
from harness.spec.versions import parse_version
from harness.verdicts.results import SCHEMA


class Triggered(Struct, frozen=True, kw_only=True):
    """A trigger that the listed versions are affected by."""

    variant: str
    description: str
    variables: dict[str, str]
    packages: dict[str, str]
    evidence: Grounds | None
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
    evidence: Grounds | None  # the strongest among the triggers
    triggers: tuple[Triggered, ...]
    workarounds: tuple[KnownWorkaround, ...]
    safe_releases: tuple[SafeRelease, ...]  # for each deciding package, the nearest newer and older one


class Undecided(Struct, frozen=True, kw_only=True):
    case: str
    packages: dict[str, str]
    why: str


class Unaffected(Struct, frozen=True, kw_only=True):
    case: str
    packages: dict[str, str]
    evidence: Grounds | None  # the weakest among the triggers


class CheckResult(Struct, frozen=True, kw_only=True):
    schema: int = SCHEMA
    source: str
    known_cases: int
    packages: dict[str, str]
    findings: tuple[Finding, ...]
    undecided: tuple[Undecided, ...]
    unaffected: tuple[Unaffected, ...]
    unpinned: dict[str, str]
    unusable: tuple[Unusable, ...]


def check_versions(listed: VersionList, catalogue: Catalogue) -> CheckResult:
    findings, undecided, unaffected = [], [], []
    allowed = allowed_by(listed, catalogue)
    entries = catalogue.entries_for(crates=bool(listed.crates))
    for entry in entries:
        assessments = _assess_all(entry, allowed)
        if affected := [found for found in assessments if found.judgement.state == "affected"]:
            findings.append(_finding(entry, affected, allowed, entries))
        elif doubt := next((found for found in assessments if found.judgement.state == "undecided"), None):
            undecided.append(Undecided(case=entry.name, packages=doubt.versions, why=doubt.judgement.why))
        elif assessments:
            weakest = max((found.judgement for found in assessments), key=lambda one: one.weakness)
            unaffected.append(
                Unaffected(case=entry.name, packages=_versions(assessments), evidence=weakest.evidence)
            )
    return CheckResult(
        source=listed.source,
        known_cases=len(catalogue.entries),
        packages=listed.pins | {name: " or ".join(versions) for name, versions in listed.crates.items()},
        findings=tuple(findings),
        undecided=tuple(undecided),
        unaffected=tuple(unaffected),
        unpinned=listed.unpinned | dict.fromkeys(listed.elsewhere, ""),
        unusable=listed.unusable,
    )


def _assess_all(entry: KnownCrash, allowed: Mapping[str, Allowed]) -> list[Assessment]:
    return [found for trigger in entry.triggers if (found := assess(trigger, allowed))]


def _versions(assessments: Sequence[Assessment]) -> dict[str, str]:
    return {name: version for found in assessments for name, version in found.versions.items()}


def _finding(
    entry: KnownCrash,
    affected: list[Assessment],
    allowed: Mapping[str, Allowed],
    entries: Sequence[KnownCrash],
) -> Finding:
    affected = sorted(affected, key=lambda found: found.judgement.weakness)
    basis = [measurement for found in affected for measurement in found.judgement.basis]
    helped = {name for found in basis for name in found.helped}
    helped -= {name for found in basis for name in found.did_not_help}
    return Finding(
        case=entry.name,
        title=entry.title,
        source=entry.source,
        fix=entry.fix,
        packages=_versions(affected),
        evidence=affected[0].judgement.evidence,
        triggers=tuple(map(_triggered, affected)),
        workarounds=tuple(w for w in entry.workarounds if w.name in helped and set(w.needs) <= set(allowed)),
        safe_releases=tuple(_safe_releases(entry, affected, allowed, entries)),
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
    entry: KnownCrash,
    affected: Sequence[Assessment],
    allowed: Mapping[str, Allowed],
    entries: Sequence[KnownCrash],
) -> Iterator[SafeRelease]:
    """Changes of one package, to a release that was measured clear, after which the crash is gone."""
    measurements = [measurement for found in affected for measurement in found.trigger.measurements]
    fired = {found.trigger.name for found in affected}
    for package, shown in _versions(affected).items():
        current = parse_version(shown if shown in allowed[package].versions else allowed[package].versions[0])
        clear = [found for found in measurements if found.verdict == "clear" and package in found.versions]
        releases = sorted({found.versions[package] for found in clear}, key=parse_version)
        newer = [release for release in releases if parse_version(release) > current]
        older = [release for release in reversed(releases) if parse_version(release) < current]
        for outwards in (newer, older):
            for version in outwards:
                changed = {**allowed, package: exactly(version)}
                if all(_is_gone(one, fired, package, version) for one in _assess_all(entry, changed)):
                    raises = {m.raises for m in clear if m.versions[package] == version and m.raises}
                    yield SafeRelease(
                        package=package,
                        version=version,
                        newer=outwards is newer,
                        raises=tuple(sorted(raises)),
                        other_crashes=tuple(one.name for one in entries if _strikes(one, changed, package)),
                    )
                    break


def _is_gone(found: Assessment, fired: set[str], package: str, version: str) -> bool:
    """A trigger that fired must be shown not to; any other must merely not be known to."""
    if found.trigger.name not in fired:
        return found.judgement.state != "affected"
    there = {m.verdict for m in found.trigger.measurements if m.versions.get(package) == version}
    return found.judgement.state == "unaffected" and ("clear" in there or "unsure" not in there)


def _strikes(entry: KnownCrash, allowed: Mapping[str, Allowed], package: str) -> bool:
    assessments = _assess_all(entry, allowed) if package in entry.packages else []
    return any(found.judgement.state == "affected" and package in found.versions for found in assessments)
