"""What a case's cells say about it: which releases are affected, where that ends, and what helps.

Only measured releases are named. `inference` speaks of those between and beyond them.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct

from harness.spec.outcomes import Outcome
from harness.spec.versions import natural_key, parse_version
from harness.verdicts.expectations import unrelated_crashes
from harness.verdicts.ranges import Verdict, extents
from harness.verdicts.results import CaseInfo, Cell


class Boundary(Struct, frozen=True, kw_only=True):
    """The nearest measured release, beside affected ones, in which the crash was looked for and absent."""

    version: str
    raises: tuple[str, ...] = ()  # the exceptions, where it ends in an error instead of passing
    also_differ: tuple[str, ...] = ()  # other deciding packages, which may be what made the difference
    not_run: tuple[str, ...] = ()  # triggers that fail next to it and were skipped in it


class Span(Struct, frozen=True, kw_only=True):
    """Affected releases of the subject, with no release between them that was measured to be free."""

    versions: tuple[str, ...]
    last_good: Boundary | None = None
    first_fixed: Boundary | None = None


class Workaround(Struct, frozen=True, kw_only=True):
    """How a workaround did in the environments where a trigger failed."""

    variant: str
    passed: tuple[str, ...]
    failed: tuple[str, ...]


class CaseSummary(Struct, frozen=True, kw_only=True):
    subject: str | None
    measured: tuple[str, ...]  # environments in which a trigger gave evidence
    failing: tuple[str, ...]  # environments in which a trigger crashed or hung
    outcomes: tuple[Outcome, ...]  # of those, gravest first
    spans: tuple[Span, ...]
    mixed: tuple[str, ...]  # affected releases that were free of the crash in some other environment
    alongside: dict[str, tuple[str, ...]]  # the other deciding packages' versions, where it failed
    workarounds: tuple[Workaround, ...]
    other_failures: tuple[str, ...]  # controls and workarounds that crashed or hung
    unrelated: tuple[str, ...]  # environments in which a trigger met another crash, and so says nothing
    # A case with expectations names its subject. That of a one-off question has to be seen to matter.
    subject_matters: bool = True

    @property
    def ever_failed(self) -> bool:
        return bool(self.failing or self.other_failures)


def summarize(case: CaseInfo, cells: Iterable[Cell]) -> CaseSummary:
    """Cells of other cases are ignored. A variant that the case does not list counts as a trigger."""
    roles = {variant.name: variant.role for variant in case.variants}
    own = [c for c in cells if c.case == case.name and c.outcome is not Outcome.SKIPPED and not c.outdated]
    triggers = [cell for cell in own if roles.get(cell.variant, "trigger") == "trigger"]
    others = [cell for cell in own if roles.get(cell.variant, "trigger") != "trigger"]
    unrelated = unrelated_crashes(triggers, case.variants)
    triggers = [cell for cell in triggers if cell.key not in unrelated]
    failures = _failures(triggers)
    failing = {cell.environment for cell in failures}
    releases = by_release(triggers, case.packages[0]) if case.packages else {}
    outcomes = {cell.outcome for cell in failures}
    spans = _spans(releases, case.packages[1:])
    return CaseSummary(
        subject=case.packages[0] if case.packages else None,
        measured=_environments(cell for cell in triggers if cell.outcome.is_evidence),
        failing=_environments(failures),
        outcomes=tuple(outcome for outcome in Outcome if outcome in outcomes),
        spans=spans,
        mixed=tuple(version for version, found in releases.items() if _is_mixed(found, failing)),
        alongside={
            name: versions for name in case.packages[1:] if (versions := tuple(by_release(failures, name)))
        },
        workarounds=_workarounds(
            cell for cell in others if roles[cell.variant] == "workaround" and cell.environment in failing
        ),
        other_failures=tuple(sorted({cell.variant for cell in others if cell.outcome.is_bad})),
        unrelated=_environments(cell for cell in own if cell.key in unrelated),
        subject_matters=any(variant.expect for variant in case.variants)
        or any(edge and not edge.also_differ for one in spans for edge in (one.last_good, one.first_fixed)),
    )


def _environments(cells: Iterable[Cell]) -> tuple[str, ...]:
    return tuple(sorted({cell.environment for cell in cells}, key=lambda name: (natural_key(name), name)))


def release_of(version: str) -> str:
    """1.8.0+cpu is a build of release 1.8.0."""
    return version.partition("+")[0]


def by_release(cells: Iterable[Cell], package: str) -> dict[str, list[Cell]]:
    """The cells that hold the package, under its releases in order."""
    releases = defaultdict(list)
    for cell in cells:
        if package in cell.packages:
            releases[release_of(cell.packages[package])].append(cell)
    return {version: releases[version] for version in sorted(releases, key=lambda v: (parse_version(v), v))}


def is_clear(cell: Cell) -> bool:
    """Whether the cell speaks against the crash. An unexpected error may have come before it."""
    if cell.inconclusive or (cell.attempts and all(attempt.unseen for attempt in cell.attempts)):
        return False
    return cell.outcome is Outcome.PASS or (cell.outcome is Outcome.ERROR and not cell.surprise)


def is_free(cell: Cell) -> bool:
    """Whether it shows its release to be free of the crash. Where a crash is allowed too, it was lucky."""
    allowed = cell.expected or ()
    was_lucky = cell.outcome in allowed and any(outcome.is_bad for outcome in allowed)
    return is_clear(cell) and not was_lucky


def _failures(cells: Iterable[Cell]) -> list[Cell]:
    return [cell for cell in cells if cell.outcome.is_bad]


def _is_mixed(cells: Sequence[Cell], failing: set[str]) -> bool:
    variants = {cell.variant for cell in _failures(cells)}
    return any(c.variant in variants and c.environment not in failing and is_clear(c) for c in cells)


def _spans(releases: dict[str, list[Cell]], deciding: Sequence[str]) -> tuple[Span, ...]:
    versions, cells = list(releases), list(releases.values())
    affected = {index: found for index, some in enumerate(cells) if (found := _failures(some))}

    def boundary(good: int | None, bad: int) -> Boundary | None:
        return None if good is None else _boundary(versions[good], cells[good], affected[bad], deciding)

    verdicts = dict.fromkeys(affected, Verdict.BAD)
    for index in set(range(len(versions))).difference(affected):
        nearest = [max((i for i in affected if i < index), default=None)]
        nearest.append(min((i for i in affected if i > index), default=None))
        if all(boundary(index, bad) for bad in nearest if bad is not None):
            verdicts[index] = Verdict.GOOD
    return tuple(
        Span(
            versions=tuple(versions[i] for i in affected if extent.first_bad <= i <= extent.last_bad),
            last_good=boundary(extent.last_good, extent.first_bad),
            first_fixed=boundary(extent.first_fixed, extent.last_bad),
        )
        for extent in extents(verdicts)
    )


def _boundary(
    version: str, cells: Sequence[Cell], failures: Sequence[Cell], deciding: Sequence[str]
) -> Boundary | None:
    """Only the triggers that failed can show that the failure is gone, and none of them may leave doubt."""
    variants = {cell.variant for cell in failures}
    tried = {cell.variant for cell in cells} & variants
    clear = [cell for cell in cells if cell.variant in variants and is_free(cell)]
    if not clear or {cell.variant for cell in clear} != tried:
        return None

    def companions(found: Sequence[Cell]) -> set[tuple[str | None, ...]]:
        return {tuple(cell.packages.get(name) for name in deciding) for cell in found}

    differences = [
        tuple(name for name, here, there in zip(deciding, good, bad, strict=True) if here != there)
        for good in companions(clear)
        for bad in companions(failures)
    ]
    errors = [cell for cell in clear if cell.outcome is Outcome.ERROR]
    return Boundary(
        version=version,
        raises=tuple(sorted({cell.exception.type if cell.exception else "an error" for cell in errors})),
        also_differ=min(differences, key=lambda names: (len(names), names)),
        not_run=tuple(sorted(variants - tried)),
    )


def _workarounds(cells: Iterable[Cell]) -> tuple[Workaround, ...]:
    by_variant = defaultdict(list)
    for cell in cells:
        by_variant[cell.variant].append(cell)
    workarounds = (
        Workaround(
            variant=variant,
            passed=_environments(c for c in found if c.outcome is Outcome.PASS and is_clear(c)),
            failed=_environments(c for c in found if c.outcome.is_bad or c.outcome is Outcome.ERROR),
        )
        for variant, found in sorted(by_variant.items())
    )
    return tuple(workaround for workaround in workarounds if workaround.passed or workaround.failed)
