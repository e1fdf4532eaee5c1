"""Which points of an axis to run next, as a pure function of the verdicts so far."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from itertools import groupby, pairwise, takewhile

from harness.search.axes import Point
from harness.verdicts.ranges import Verdict, decided

Verdicts = Mapping[int, Verdict]
# Whether two bad points have clearly different crashes.
Differ = Callable[[int, int], bool]
# Gives points that have no verdict yet, and none once the search is over.
Strategy = Callable[[Verdicts, Differ], list[int]]

# The survey leaves no stretch unrun that is longer than both this part of the line and this many releases.
_SURVEY_PARTS = 6
_SURVEY_STRETCH = 4
# After so many without any evidence, the fault is the reproducer's or the question's.
_MOST_FRUITLESS = 10
_SHORT_LIVED = timedelta(days=7)


class Survey:
    """The strategy for a line of releases, which may have several bad ranges and backported fixes."""

    def __init__(self, points: Sequence[Point], start: int | None = None, width: int = 2) -> None:
        """`start` is said to be bad. `width` is how many to run at once while nothing is known to be."""
        # Inside, only the points that can be run are counted.
        self._usable = [index for index, point in enumerate(points) if not point.why_not]
        self._releases, self._width = [points[index] for index in self._usable], width
        self._start = self._usable.index(start) if start in self._usable else None
        numbers = range(len(self._releases))
        self._branches = [list(group) for _, group in groupby(numbers, lambda n: self._releases[n].branch)]
        self._branch_of = [number for number, branch in enumerate(self._branches) for _ in branch]

    def __call__(self, verdicts: Verdicts, differ: Differ) -> list[int]:
        usable = self._usable
        own = {number: verdicts[index] for number, index in enumerate(usable) if index in verdicts}
        wanted = self._next(own, lambda one, other: differ(usable[one], usable[other]))
        return [usable[number] for number in dict.fromkeys(wanted) if number not in own]

    def suspects(self, count: int) -> list[int]:
        """The likeliest to be bad, and of those the newest."""
        return [self._usable[n] for n in sorted(range(len(self._releases)), key=self._suspicion)[-count:]]

    def _next(self, verdicts: Verdicts, differ: Differ) -> list[int]:
        """Nothing new once every edge lies between neighbours, and nothing hints at another."""
        known, wanted = decided(verdicts), self._opening()
        if Verdict.BAD in verdicts.values():
            for low, high in pairwise(known):
                if verdicts[low] != verdicts[high] or differ(low, high):
                    wanted += middle(range(low + 1, high), verdicts)
            wanted += _beyond(known[0], range(known[0] - 1, -1, -1), verdicts)
            wanted += _beyond(known[-1], range(known[-1] + 1, len(self._releases)), verdicts)
            return [*wanted, *self._other_branches(known, verdicts)]
        is_worth_going_on = known or len(verdicts) < _MOST_FRUITLESS
        return self._likeliest(verdicts) if verdicts.keys() >= set(wanted) and is_worth_going_on else wanted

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

    def _likeliest(self, verdicts: Verdicts) -> list[int]:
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

    def _other_branches(self, known: Sequence[int], verdicts: Verdicts) -> Iterator[int]:
        """Fixes and faults are backported, so the order of versions is not the order of events."""
        for low, high in pairwise(known):
            if verdicts[low] == verdicts[high] == Verdict.BAD:
                for branch, following in pairwise(self._branches):
                    if low < branch[-1] < high and self._is_after(branch[-1], following[0]):
                        yield from _first_usable(branch[::-1], verdicts)
            elif verdicts[low] != verdicts[high] and not middle(range(low + 1, high), verdicts):
                number = self._branch_of[low]
                if number == self._branch_of[high]:
                    for branch in self._branches[max(number - 1, 0) : number]:
                        yield from _first_usable(branch[::-1], verdicts)
                    for branch in self._branches[number + 1 : number + 2]:
                        yield from _first_usable(branch, verdicts)
                yield from self._contemporaries(low if verdicts[low] == Verdict.BAD else high, verdicts)

    def _contemporaries(self, bad: int, verdicts: Verdicts) -> Iterator[int]:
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


def middle(between: Sequence[int], verdicts: Verdicts) -> list[int]:
    """The middle of the longest unrun stretch, which steps around points that gave no evidence."""
    stretches = [list(group) for is_run, group in groupby(between, verdicts.__contains__) if not is_run]
    longest = max(stretches, key=len, default=[])
    return longest[len(longest) // 2 :][:1]


def _beyond(outermost: int, outwards: Sequence[int], verdicts: Verdicts) -> list[int]:
    """Where an end of the line gave no evidence, looks for the last release towards it that does."""
    failed = [index for index in outwards if index in verdicts]
    if failed == list(outwards[-1:]) and len(outwards) > 1:
        return [outwards[-2]]  # it is often just that one
    # A reproducer may need what the oldest releases lack or the newest have dropped, so a stretch is halved.
    if nearest := middle(list(takewhile(lambda index: index not in verdicts, outwards)), verdicts):
        return nearest
    is_open = verdicts[outermost] == Verdict.BAD and len(failed) < _MOST_FRUITLESS
    return middle(outwards, verdicts) if is_open else []


def _first_usable(indexes: Sequence[int], verdicts: Verdicts) -> list[int]:
    return [index for index in indexes if verdicts.get(index) != Verdict.NO_EVIDENCE][:1]


def every_point(points: Sequence[Point]) -> Strategy:
    """The strategy that infers nothing."""
    return lambda verdicts, differ: [
        i for i, one in enumerate(points) if i not in verdicts and not one.why_not
    ]
