"""Which releases to run next. It is a pure function of the verdicts so far; releases are their indexes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from itertools import groupby, pairwise

from harness.environments.releases import Release
from harness.search.trials import Verdict

# The survey leaves no stretch unrun that is longer than both this part of the line and this many releases.
_SURVEY_PARTS = 6
_SURVEY_STRETCH = 4
# After so many without any evidence, the fault is the script's or the question's.
_MOST_FRUITLESS = 10
_SHORT_LIVED = timedelta(days=7)


class Probing:
    def __init__(self, releases: Sequence[Release], start: int | None = None, width: int = 2) -> None:
        """`start` is said to be bad. `width` is how many to run at once while nothing is known to be."""
        self._releases, self._start, self._width = releases, start, width
        indexes = range(len(releases))
        self._branches = [list(group) for _, group in groupby(indexes, lambda index: releases[index].branch)]
        self._branch_of = [number for number, branch in enumerate(self._branches) for _ in branch]

    def next(self, verdicts: Mapping[int, Verdict], differ: Callable[[int, int], bool]) -> list[int]:
        """Empty once every edge lies between neighbours, and nothing hints at another."""
        known = sorted(index for index, verdict in verdicts.items() if verdict != "no evidence")
        wanted = self._opening()
        if "bad" in verdicts.values():
            for low, high in pairwise(known):
                if verdicts[low] != verdicts[high] or differ(low, high):
                    wanted += _middle(low, high, verdicts)
            wanted += self._outwards(known, verdicts)
            wanted += self._other_branches(known, verdicts)
        elif verdicts.keys() >= set(wanted) and (known or len(verdicts) < _MOST_FRUITLESS):
            wanted = self._hunt(verdicts)
        return [index for index in dict.fromkeys(wanted) if index not in verdicts]

    def suspects(self, count: int) -> list[int]:
        """The likeliest to be bad, and of those the newest."""
        return sorted(range(len(self._releases)), key=self._suspicion)[-count:]

    def _opening(self) -> list[int]:
        last = len(self._releases) - 1
        if self._start is not None:
            # A fix on the start's own branch would call for the next branch, so it need not wait for that.
            following = [branch[0] for branch in self._branches[self._branch_of[self._start] + 1 :][:1]]
            return [self._start, max(self._start - 1, 0), min(self._start + 1, last), 0, last, *following]
        chosen = [0, last]
        longest = max(_SURVEY_STRETCH, last // _SURVEY_PARTS)
        while wide := [pair for pair in pairwise(sorted(chosen)) if pair[1] - pair[0] - 1 > longest]:
            for low, high in wide:
                margin = (high - low) // 4
                inner = range(low + 1 + margin, high - margin)
                chosen.append(min(inner, key=lambda i: (not self._opens_branch(i), abs(2 * i - low - high))))
        return chosen if self._releases else []

    def _hunt(self, verdicts: Mapping[int, Verdict]) -> list[int]:
        """Nothing has crashed yet. In the end every release is run, the likeliest first."""
        chosen: list[int] = []
        for _ in range(self._width):
            taken = [*verdicts, *chosen]
            left = set(range(len(self._releases))).difference(taken)
            if left:
                suspicion = max(map(self._suspicion, left))
                likeliest = sorted(index for index in left if self._suspicion(index) == suspicion)
                chosen.append(max(likeliest, key=lambda i: min(abs(i - other) for other in taken)))
        return chosen

    def _suspicion(self, index: int) -> tuple[bool, bool, bool]:
        """A bad release tends to be withdrawn, the first of its series, or replaced in a hurry."""
        day, following = self._day(index), self._day(min(index + 1, len(self._releases) - 1))
        is_short_lived = bool(day and following and timedelta() <= following - day <= _SHORT_LIVED)
        return self._releases[index].yanked, self._opens_branch(index), is_short_lived

    def _outwards(self, known: Sequence[int], verdicts: Mapping[int, Verdict]) -> list[int]:
        """Where an end gave no evidence, the outermost release that does."""
        newer = [index for index in range(known[-1], len(self._releases)) if index not in verdicts]
        # A script often needs something that old releases lack, so a long stretch of them is halved.
        failed = max((index for index in verdicts if index < known[0]), default=known[0])
        older = [1] if failed == 0 and known[0] > 0 else _middle(failed, known[0], verdicts)
        if verdicts[known[0]] == "bad" and sum(index < known[0] for index in verdicts) < _MOST_FRUITLESS:
            older = older or _middle(-1, known[0], verdicts)
        return [*newer[-1:], *older]

    def _other_branches(self, known: Sequence[int], verdicts: Mapping[int, Verdict]) -> Iterator[int]:
        """Fixes and faults are backported, so the order of versions is not the order of events."""
        for low, high in pairwise(known):
            if verdicts[low] == verdicts[high] == "bad":
                for branch, following in pairwise(self._branches):
                    if low < branch[-1] < high and self._is_after(branch[-1], following[0]):
                        yield from _first_usable(branch[::-1], verdicts)
            elif verdicts[low] != verdicts[high] and not _middle(low, high, verdicts):
                number = self._branch_of[low]
                if number == self._branch_of[high]:
                    for branch in self._branches[max(number - 1, 0) : number]:
                        yield from _first_usable(branch[::-1], verdicts)
                    for branch in self._branches[number + 1 : number + 2]:
                        yield from _first_usable(branch, verdicts)
                yield from self._contemporaries(low if verdicts[low] == "bad" else high, verdicts)

    def _contemporaries(self, bad: int, verdicts: Mapping[int, Verdict]) -> Iterator[int]:
        """Of each branch that was maintained when a bad release came out, the release nearest in time."""
        if day := self._day(bad):
            for branch in self._branches:
                days = {index: own for index in branch if (own := self._day(index))}
                if bad in branch or len(set(days.values())) < 2:
                    continue
                if min(days.values()) - _SHORT_LIVED <= day <= max(days.values()) + _SHORT_LIVED:
                    yield from _first_usable(sorted(days, key=lambda i: abs(days[i] - day)), verdicts)

    def _opens_branch(self, index: int) -> bool:
        return self._branches[self._branch_of[index]][0] == index

    def _day(self, index: int) -> date | None:
        return self._releases[index].day

    def _is_after(self, one: int, other: int) -> bool:
        first, second = self._day(one), self._day(other)
        return not (first and second) or first > second


def _middle(low: int, high: int, verdicts: Mapping[int, Verdict]) -> list[int]:
    """The middle of the longest unrun stretch, which steps around releases that gave no evidence."""
    stretches = [list(g) for is_run, g in groupby(range(low + 1, high), verdicts.__contains__) if not is_run]
    longest = max(stretches, key=len, default=[])
    return longest[len(longest) // 2 :][:1]


def _first_usable(indexes: Sequence[int], verdicts: Mapping[int, Verdict]) -> list[int]:
    return [index for index in indexes if verdicts.get(index) != "no evidence"][:1]
