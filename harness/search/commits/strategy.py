"""Which commits of a line to try next, as pure functions of the verdicts so far."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from pathlib import PurePosixPath

from harness.environments.building.sources import is_aside
from harness.search.strategy import Differ, Verdicts
from harness.verdicts.outcomes import deciding_stack
from harness.verdicts.ranges import Verdict
from harness.verdicts.results import Cell

# The commits that touch the stack's files together count this many times as much as all commits do.
_STACK_WEIGHT = 2
# Once so many gave no evidence, the stretches between them are taken to be as broken as they are.
_MOST_HOLES = 12
_NAMED_BY_FOLDER = ("__init__", "mod", "lib")


def stack_files(cell: Cell) -> list[str]:
    """The files of the crash's native and Python stacks, innermost first, without the reproducer's own."""
    stack = next(filter(None, map(deciding_stack, cell.attempts)), None)
    python = [frame.file for frame in stack.python if "site-packages" in frame.file] if stack else []
    return [*(frame.file for frame in cell.frames if frame.file), *python]


def weights_of(steps: Sequence[Iterable[str]], suspect_files: Sequence[str]) -> list[float]:
    """How likely each step is to be the culprit, from the paths that it changes. Documentation is not."""
    units = [{_unit(path) for path in paths if not is_aside(path)} for paths in steps]
    touching = Counter(unit for some in units for unit in some)
    suspects = [unit for unit in dict.fromkeys(map(_unit, suspect_files)) if touching[unit]]
    shares = {unit: 1 / (1 + depth) for depth, unit in enumerate(suspects)}
    scale = _STACK_WEIGHT * sum(map(bool, units)) / (sum(shares.values()) or 1)
    return [bool(some) + scale * sum(shares.get(u, 0) / touching[u] for u in some) for some in units]


def _unit(path: str) -> str:
    """What a source has in common with its header, and with the file that is generated from it."""
    file = PurePosixPath(path)
    stem = file.name.partition(".")[0]
    return f"{file.parent.name}/" if stem in _NAMED_BY_FOLDER else stem


class Narrowing:
    """The strategy for a line with one change: one end crashes, and the other does not.

    `weights[i]` is that of the step from commit i to the next. `width` commits are tried at a time.
    """

    def __init__(self, weights: Sequence[float], is_fix: bool, width: int) -> None:
        self._weights, self._is_fix, self._width = [0, *weights], is_fix, width

    def __call__(self, verdicts: Verdicts, differ: Differ) -> list[int]:
        if not (gap := self.gap(verdicts, differ)):
            return []
        stretches = list(pairwise(sorted(index for index in verdicts if gap[0] <= index <= gap[1])))
        if len(stretches) == 1:
            return self._cuts(*gap, self._width)
        # Some commits gave no evidence. Where that begins and ends matters most.
        wanted = [*self._cuts(*stretches[0], 1), *self._cuts(*stretches[-1], 1)]
        if wanted or len(stretches) > _MOST_HOLES:
            return wanted
        widest = sorted(stretches, key=lambda pair: pair[0] - pair[1])[: self._width]
        return [index for pair in widest for index in self._cuts(*pair, 1)]

    def gap(self, verdicts: Verdicts, differ: Differ) -> tuple[int, int] | None:
        """The nearest two commits on the two sides of the change. Another crash is evidence for neither.

        A crash is believed before a pass, which may be luck. None if the line's ends do not differ.
        """
        from_good_end = list(range(len(self._weights)))[:: -1 if self._is_fix else 1]
        bad_end = from_good_end[-1]
        if verdicts.get(bad_end) != Verdict.BAD:
            return None
        good = None
        for index in from_good_end:
            if verdicts.get(index) == Verdict.GOOD:
                good = index
            elif verdicts.get(index) == Verdict.BAD and (index == bad_end or not differ(index, bad_end)):
                break
        return None if good is None else (min(good, index), max(good, index))

    def _cuts(self, low: int, high: int, count: int) -> list[int]:
        """Commits that divide the weight between two into equal parts."""
        likely = [index for index in range(low + 1, high + 1) if self._weights[index]]
        if len(likely) < 2:
            around = [index for step in likely for index in (step - 1, step) if low < index < high]
            return around or ([(low + high) // 2] if high - low > 1 else [])
        sums = dict(zip(likely, accumulate(self._weights[index] for index in likely), strict=True))
        targets = (sums[likely[-1]] * part / (count + 1) for part in range(1, count + 1))
        return sorted({min(likely[:-1], key=lambda index: abs(sums[index] - target)) for target in targets})
