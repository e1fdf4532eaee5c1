"""The smallest set of changes that brings a crash, by delta debugging."""

from collections.abc import Callable, Sequence
from itertools import pairwise

Subset = tuple[str, ...]

# Up to this many changes, each is also tried alone before a larger answer is given.
_FEW = 12


def smallest(changes: Sequence[str], first_crashing: Callable[[list[Subset]], Subset | None]) -> Subset:
    """All the changes together crash, and none does not. No single change can be dropped from the answer."""
    current, parts = tuple(changes), 2
    while len(current) > 1:
        cuts = [len(current) * part // parts for part in range(parts + 1)]
        chunks = [current[start:end] for start, end in pairwise(cuts)]
        if found := first_crashing(chunks):
            current, parts = found, 2
        elif found := first_crashing([tuple(c for c in current if c not in chunk) for chunk in chunks]):
            current, parts = found, max(parts - 1, 2)
        elif parts < len(current):
            parts = min(2 * parts, len(current))
        else:
            break
    if len(current) > 1 and len(changes) <= _FEW:
        return first_crashing([(change,) for change in changes]) or current
    return current
