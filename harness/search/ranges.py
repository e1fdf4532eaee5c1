"""From verdicts on some releases to bad ranges, and to the specifier that excludes them."""

from collections.abc import Callable, Mapping, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from harness.environments.releases import Release
from harness.search.trials import Verdict


class Extent(NamedTuple):
    """One bad range, by indexes. A good neighbour is None at an open end, and beside another bad range."""

    last_good: int | None
    first_bad: int
    last_bad: int
    first_fixed: int | None


def extents(verdicts: Mapping[int, Verdict], differ: Callable[[int, int], bool]) -> list[Extent]:
    known = sorted(index for index, verdict in verdicts.items() if verdict != "no evidence")
    found: list[Extent] = []
    for before, index in pairwise([-1, *known]):
        follows_bad = verdicts.get(before) == "bad"
        if verdicts[index] == "good":
            if follows_bad:
                found[-1] = found[-1]._replace(first_fixed=index)
        elif follows_bad and not differ(before, index):
            found[-1] = found[-1]._replace(last_bad=index)
        else:
            found.append(Extent(None if follows_bad or before < 0 else before, index, index, None))
    return found


def inferred(verdicts: Mapping[int, Verdict]) -> dict[int, Verdict]:
    """A release that was not run is taken to be like those on both sides of it, where they agree."""
    known = sorted(index for index, verdict in verdicts.items() if verdict != "no evidence")
    return {
        index: verdicts[low]
        for low, high in pairwise(known)
        if verdicts[low] == verdicts[high]
        for index in range(low + 1, high)
        if index not in verdicts
    }


def exclusion(releases: Sequence[Release], verdicts: Mapping[int, Verdict]) -> str | None:
    """Allows no release that is bad, or that lies between a bad one and the nearest good one."""
    good = sorted(index for index, verdict in verdicts.items() if verdict == "good")
    bad = [index for index, verdict in verdicts.items() if verdict == "bad"]
    if not (good and bad):
        return None
    clauses = [f">={releases[good[0]].version}"] if min(bad) < good[0] else []
    excluded = {
        index
        for low, high in pairwise(good)
        if any(low < one < high for one in bad)
        for index in range(low + 1, high)
    }
    for branch, group in groupby(range(len(releases)), lambda index: releases[index].branch):
        members = list(group)
        if len(members) > 1 and excluded.issuperset(members):
            clauses.append(f"!={'.'.join(map(str, branch))}.*")
        else:
            clauses += [f"!={releases[index].version}" for index in members if index in excluded]
    if max(bad) > good[-1]:
        clauses.append(f"<{releases[good[-1] + 1].version}")
    return releases[0].name + ",".join(clauses)
