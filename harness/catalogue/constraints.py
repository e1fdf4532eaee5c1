"""Known crashes as a pip constraints file."""

from harness.catalogue.describing import single_line
from harness.catalogue.judging import combination
from harness.catalogue.listed import allowed_by, assess, exactly
from harness.catalogue.model import Catalogue
from harness.inventory import VersionList
from harness.spec.versions import parse_version
from harness.verdicts.ranges import excluding

# Where even this would be flagged, the crash is expected to stay, and the constraint gets an upper bound.
_FAR_FUTURE = "99999999"


def constraints_for(listed: VersionList, catalogue: Catalogue) -> str:
    """Excludes each release that `check` would flag, were it put into the list in place of its package."""
    allowed = allowed_by(listed, catalogue)
    triggers = [
        (entry.name, one) for entry in catalogue.entries_for(bool(listed.crates)) for one in entry.triggers
    ]
    for_pip = {*listed.pins, *listed.unpinned, *listed.elsewhere} - {"python"}
    lines, covered = [], set()
    for package in sorted(for_pip & {name for _, one in triggers for name in one.packages}):
        releases = catalogue.releases_of(package, [f"=={version}" for version in allowed[package].versions])
        # The next release may be the fix. Judging it too keeps a wildcard from excluding it.
        newest = parse_version(releases[-1])
        releases += [f"{newest.major}.{newest.minor}.{newest.micro + 1}", _FAR_FUTURE]
        excluded, notes = set(), []
        for case, trigger in triggers:
            for release in releases if package in trigger.packages else ():
                found = assess(trigger, allowed | {package: exactly(release)})
                if found and found.judgement.state == "affected":
                    excluded.add(release)
                    covered.add(case)
                    others = combination({n: v for n, v in found.versions.items() if n != package})
                    notes.append(f"{case}, as long as you have {others}" if others else case)
        if excluded and package not in catalogue.releases:
            notes.append(f"The releases of {package} are not known, so those near the measured are guessed.")
        if excluded:
            specifier = excluding(releases, excluded, open_ends=_FAR_FUTURE in excluded)
            lines += [*_comments(notes), package + specifier]

    notes = ["Releases with known crashes, from crashmatrix. Use: pip install -c THIS_FILE ..."]
    for case, trigger in triggers:
        found = assess(trigger, allowed)
        if found and found.judgement.state != "unaffected" and case not in covered:
            why = found.judgement.why or f"{combination(found.versions)} has it, and pip does not choose that"
            notes.append(f"{case} is not excluded: {why}")
    return "\n".join([*_comments(notes), *lines, ""])


def _comments(notes: list[str]) -> list[str]:
    # A comment that ends in a backslash would swallow the next line.
    return [f"# {single_line(note)}".rstrip("\\") for note in dict.fromkeys(notes)]
