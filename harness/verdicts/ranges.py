"""From verdicts on some points of a line to its bad ranges, and to a specifier that excludes releases.

A point is its index in the line. Points without a verdict were not run.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from enum import StrEnum
from itertools import groupby, pairwise
from typing import NamedTuple

from harness.spec.versions import parse_version


class Verdict(StrEnum):
    BAD = "bad"
    GOOD = "good"
    UNSURE = "unsure"  # it did not crash, but in too few attempts to rule the crash out
    NO_EVIDENCE = "no evidence"


class Extent(NamedTuple):
    """One bad range. A good neighbour is None at an open end, and beside another bad range."""

    last_good: int | None
    first_bad: int
    last_bad: int
    first_fixed: int | None


def decided(verdicts: Mapping[int, Verdict]) -> list[int]:
    """The points that are known to be good or bad, in order."""
    return sorted(index for index, verdict in verdicts.items() if verdict in (Verdict.GOOD, Verdict.BAD))


def extents(
    verdicts: Mapping[int, Verdict], differ: Callable[[int, int], bool] = lambda one, other: False
) -> list[Extent]:
    """The bad ranges. Two bad neighbours that `differ` have different crashes, so a new range begins."""
    found: list[Extent] = []
    for before, index in pairwise([-1, *decided(verdicts)]):
        follows_bad = verdicts.get(before) == Verdict.BAD
        if verdicts[index] == Verdict.GOOD:
            if follows_bad:
                found[-1] = found[-1]._replace(first_fixed=index)
        elif follows_bad and not differ(before, index):
            found[-1] = found[-1]._replace(last_bad=index)
        else:
            found.append(Extent(None if follows_bad or before < 0 else before, index, index, None))
    return found


def inferred(verdicts: Mapping[int, Verdict]) -> dict[int, Verdict]:
    """A point that was not run is taken to be like those on both sides of it, where they agree."""
    return {
        index: verdicts[low]
        for low, high in pairwise(decided(verdicts))
        if verdicts[low] == verdicts[high]
        for index in range(low + 1, high)
        if index not in verdicts
    }


def suspected(verdicts: Mapping[int, Verdict], count: int) -> set[int]:
    """Every point that may be bad: all from a bad or unsure one to the nearest good one on each side."""
    good = [index for index in decided(verdicts) if verdicts[index] == Verdict.GOOD]
    stretches = (range(low + 1, high) for low, high in pairwise([-1, *good, count]))
    feared = (Verdict.BAD, Verdict.UNSURE)
    return {index for some in stretches if any(verdicts.get(i) in feared for i in some) for index in some}


def branch_of(version: str) -> tuple[int, ...]:
    """(1, 2) for 1.2.3."""
    return (*parse_version(version).release, 0)[:2]


def excluding(versions: Sequence[str], excluded: Collection[str], *, open_ends: bool = False) -> str:
    """A specifier that admits all of `versions`, which are in order, but those excluded.

    With `open_ends`, an excluded first or last version excludes all beyond it too. Those bounds name an
    admitted version, so that none which is missing from `versions` gets in.
    """
    admitted = [index for index, version in enumerate(versions) if version not in excluded]
    first, last = (admitted[0], admitted[-1]) if open_ends and admitted else (0, len(versions) - 1)
    clauses = [f">={parse_version(versions[first]).public}"] if first else []
    for series, group in groupby(enumerate(versions), lambda pair: branch_of(pair[1])):
        members = dict(group)
        inside = [one for index, one in members.items() if one in excluded and first <= index <= last]
        if len(members) > 1 and len(inside) == len(members):
            clauses.append(f"!={'.'.join(map(str, series))}.*")
        else:
            clauses += [f"!={version}" for version in dict.fromkeys(inside)]
    if last < len(versions) - 1:
        clauses.append(f"<={parse_version(versions[last]).public}")
    return ",".join(clauses)
