"""Finds the fewest tests that must run together for the crash."""

from collections.abc import Sequence

from harness.running.threads import side_by_side
from harness.search.minimizing import Subset, smallest
from harness.search.reproducers import pytest_runs
from harness.triage.reduction.judging import Judge, Program
from harness.verdicts.endings import crashed_test, listed_tests
from harness.verdicts.results import Cell


def selecting(program: Program, items: Sequence[str]) -> Program:
    """The run of these node ids. An item that is a whole file is imported, and none of its tests is run."""
    with_tests = {item.partition("::")[0] for item in items if "::" in item}
    kept = [item for item in items if item not in with_tests]
    unselected = [f"--deselect={item}" for item in kept if "::" not in item]
    start = len(pytest_runs.COMMAND)
    return program._replace(command=(*pytest_runs.COMMAND, *kept, *unselected, *program.command[start + 1 :]))


def fewest_tests(judge: Judge, program: Program, cell: Cell, width: int) -> Subset | None:
    """Items for `selecting`, in their order. None if no part of the run was seen to crash."""
    attempt = next(filter(judge.shows_in, cell.attempts))
    listed, crashed = listed_tests(attempt), crashed_test(attempt)
    last = (crashed,) if crashed else ()
    earlier = listed[: listed.index(crashed)] if crashed in listed else listed
    # Collection imports every test file before the first test runs.
    items = (*filter(pytest_runs.is_test_file, program.files), *earlier)

    def crashes(subset: Subset) -> bool:
        return judge.crash_of(selecting(program, subset + last), is_likely=not subset) is not None

    def first_crashing(subsets: list[Subset]) -> Subset | None:
        for start in range(0, len(subsets), width):
            batch = subsets[start : start + width]
            if any(side_by_side(crashes, batch, width)):
                return next(filter(crashes, batch))
        return None

    if last and crashes(()):
        return last
    found = smallest(items, first_crashing)
    return found + last if found and crashes(found) else None
