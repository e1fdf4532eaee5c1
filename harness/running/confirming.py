"""Adding attempts to passes until they can be believed. The matrix and every search use this one loop."""

import time
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from harness.running.runner import Runner
from harness.spec.model import Case, Environment, Variant
from harness.verdicts.confidence import FLAKY_ATTEMPTS, Need, shortfall
from harness.verdicts.results import Cell
from harness.verdicts.symptoms import CRASH, Symptom

Key = TypeVar("Key", bound=Hashable)

# Past this, a pass is reported with what it lacks rather than tried on and on.
MOST_SECONDS = 300


def confirm_passes(
    runner: Runner,
    needs: Callable[[], Iterable[tuple[Key, Cell, Need]]],
    confirm_each: Callable[[dict[Key, Need]], object],
) -> bool:
    """Calls `confirm_each` with the cells that fall short, until none does. Says whether any did.

    `needs` is asked anew each time: a pass that crashes after all gives a rate that its neighbours must meet.
    """
    tried: set[tuple[Key, int]] = set()
    while not runner.conditions.attempts:
        short = {
            (key, len(cell.attempts)): need
            for key, cell, need in needs()
            if (key, len(cell.attempts)) not in tried and any(_to_add(cell, need))
        }
        if not short:
            break
        tried |= short.keys()
        confirm_each({key: need for (key, _), need in short.items()})
    return bool(tried)


def confirm(
    runner: Runner,
    cell: Cell,
    case: Case,
    variant: Variant,
    environment: Environment,
    need: Need,
    symptom: Symptom = CRASH,
) -> Cell:
    """The cell with attempts added until it meets the need, or fails after all and has a rate."""
    lacking = list(_to_add(cell, need))
    deadline = time.monotonic() + MOST_SECONDS - _seconds_in(cell)
    has_failed = False

    def choose(so_far: Cell) -> bool | None:
        nonlocal has_failed
        has_failed = has_failed or so_far.outcome.is_bad or symptom.shows_in(so_far.attempts[-1])
        if has_failed:
            # One that only showed untraced has no stack yet.
            return True if so_far.total < FLAKY_ATTEMPTS else None
        if not any(lacking) or time.monotonic() > deadline:
            return None
        is_traced = lacking[0] >= lacking[1]
        lacking[not is_traced] -= 1
        return is_traced

    return runner.repeat(cell, case, variant, environment, choose)


def _to_add(cell: Cell, need: Need) -> tuple[int, int]:
    """Attempts to make, traced and untraced: those that are needed, and those that are only wanted."""
    if cell.outcome.is_bad or not (cell.outcome.is_evidence and cell.attempts):
        return 0, 0
    if _seconds_in(cell) >= MOST_SECONDS:
        return 0, 0
    traced, untraced = shortfall(cell, need)
    extra = max(need.wanted - cell.total - traced - untraced, 0)
    extra_untraced = extra // 2 if need.untraced else 0
    return traced + extra - extra_untraced, untraced + extra_untraced


def _seconds_in(cell: Cell) -> float:
    return sum(attempt.seconds for attempt in cell.attempts)
