"""What a case's cells imply for every version of its subject, whether it was measured or not."""

from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from harness.spec.versions import parse_version, satisfies
from harness.verdicts.ranges import Verdict, decided, inferred, suspected
from harness.verdicts.results import CaseInfo, Cell, VariantInfo
from harness.verdicts.summaries import by_release, is_free


class Status(IntEnum):
    """What is known of one trigger in one version. A case has the lowest status of its triggers."""

    AFFECTED = 0
    INFERRED_AFFECTED = 1  # between two affected releases
    UNKNOWN = 2
    FREE = 3
    UNCONFIRMED = 4  # the case expects no crash here, and no measurement bears that out
    INFERRED_FREE = 5  # between two free releases
    BEYOND = 6  # older or newer than all that were measured, of which the nearest is free
    NOT_APPLICABLE = 7


class TriggerLine(NamedTuple):
    variant: str
    statuses: list[Status]  # before the first point, at it, between it and the second, and so on
    alongside: dict[str, list[str]]  # its other deciding packages, with the versions in which it failed


class VersionLine(NamedTuple):
    """All versions of a case's subject, cut at each point where what is known may change."""

    points: list[str]
    triggers: list[TriggerLine]

    def statuses(self, variant: str | None = None) -> dict[str, Status]:
        """The status at each point, of one trigger or of all together. Other variants have none."""
        lines = [one.statuses[1::2] for one in self.triggers if variant in (None, one.variant)]
        return dict(zip(self.points, map(min, zip(*lines, strict=True)), strict=False))


def version_line(case: CaseInfo, cells: Sequence[Cell], releases: Iterable[str]) -> VersionLine:
    """`cells` are those that count for the case, and `releases` include all of theirs."""
    subject, *others = case.packages
    triggers = [variant for variant in case.variants if variant.role == "trigger"]
    conditions = [when for one in triggers for when in (one.needs, *(rule.when for rule in one.expect))]
    bounds = [one.version.removesuffix(".*") for c in conditions for one in SpecifierSet(c.get(subject, ""))]
    known = {parse_version(release) for release in releases}
    extra = {parse_version(bound): bound for bound in sorted(bounds) if parse_version(bound) not in known}
    points = sorted([*releases, *extra.values()], key=lambda point: (parse_version(point), point))
    # No specifier begins or ends between two points, so the versions next to them stand for the whole gap.
    samples = [["0"]]
    for point in points:
        base = parse_version(point).base_version
        samples[-1].append(f"{base}.dev0")
        samples += [[point], [f"{base}.0.0.0.1"]]
    needed = {name for trigger in triggers for name in trigger.needs}

    def line(trigger: VariantInfo) -> TriggerLine:
        own = [cell for cell in cells if cell.variant == trigger.name and cell.outcome.is_evidence]
        failures = [cell for cell in own if cell.outcome.is_bad]
        deciding = [name for name in others if name in trigger.needs or name not in needed]
        failed_with = {tuple(map(cell.packages.get, deciding)) for cell in failures}
        verdicts = {}
        for release, found in by_release(own, subject).items():
            free = [cell for cell in found if is_free(cell)]
            if deciding and failures and _expects_crash(trigger, subject, release) is not False:
                # Beside other packages than those that it crashed with, a pass does not clear the release.
                free = [cell for cell in free if tuple(map(cell.packages.get, deciding)) in failed_with]
            verdict = Verdict.GOOD if free else Verdict.UNSURE
            is_bad = any(cell.outcome.is_bad for cell in found)
            verdicts[2 * points.index(release) + 1] = Verdict.BAD if is_bad else verdict
        alongside = {name: list(by_release(failures, name)) for name in deciding}
        return TriggerLine(trigger.name, _statuses(trigger, subject, verdicts, samples), alongside)

    return VersionLine(points, [*map(line, triggers)])


def _statuses(
    trigger: VariantInfo, subject: str, verdicts: Mapping[int, Verdict], samples: Sequence[Sequence[str]]
) -> list[Status]:
    needs = trigger.needs.get(subject, "")
    expected = [
        {_expects_crash(trigger, subject, v) for v in some if satisfies(v, needs)} for some in samples
    ]
    feared = {position: Verdict.UNSURE for position, found in enumerate(expected) if True in found}
    doubted = suspected({**feared, **verdicts}, len(samples))
    between = inferred({position: verdicts[position] for position in decided(verdicts)})
    has_answer = bool(decided(verdicts))

    def status(position: int) -> Status:
        if verdicts.get(position) in (Verdict.BAD, Verdict.GOOD):
            return Status.AFFECTED if verdicts[position] == Verdict.BAD else Status.FREE
        if not expected[position]:
            return Status.NOT_APPLICABLE
        if between.get(position) == Verdict.BAD:
            return Status.INFERRED_AFFECTED
        if position in doubted or not has_answer:
            is_trusted = expected[position] == {False} and position not in verdicts
            return Status.UNCONFIRMED if is_trusted else Status.UNKNOWN
        return Status.INFERRED_FREE if position in between else Status.BEYOND

    return [*map(status, range(len(samples)))]


def _expects_crash(trigger: VariantInfo, subject: str, version: str) -> bool | None:
    """Whether the case allows a crash, beside whichever other packages. None if it does not say."""
    for rule in trigger.expect:
        if satisfies(version, rule.when.get(subject, "")):
            if any(outcome.is_bad for outcome in rule.outcomes):
                return True
            if rule.when.keys() <= {subject}:
                return False
    return None
