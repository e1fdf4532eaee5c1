import itertools
import json
import random
from collections import Counter

import pytest
from msgspec.structs import replace

from harness.spec.outcomes import Outcome
from harness.verdicts.changes import HISTORY, changes, with_history
from harness.verdicts.confidence import wants_another
from harness.verdicts.observations import Attempt, Death, Frame, Raised, Stack
from harness.verdicts.outcomes import summed_up
from harness.verdicts.results import read_results, write_results
from tests.commands import crashmatrix
from tests.reports.samples import ATTEMPTS, PROVENANCE, cell, results

_MOMENTS = itertools.count()


def measured(attempts, **fields):
    provenance = replace(PROVENANCE, date=f"2027-01-02T{next(_MOMENTS)}")
    return replace(summed_up(cell("pass", attempts=tuple(attempts), provenance=provenance)), **fields)


def night(text):
    """`3/10` is three segfaults in ten attempts; `hang 2/2` two hangs."""
    if text == "missing":
        return results([], absent=["lib-1.0"])
    if "/" not in text:
        return results([cell(text)])
    kind, _, rate = text.rpartition(" ")
    hits, total = map(int, rate.split("/"))
    return results([measured([ATTEMPTS[kind or "segfault"]] * hits + [ATTEMPTS["pass"]] * (total - hits))])


def story(tables):
    """The kinds of change on each night but the first."""
    published = list(itertools.accumulate(tables, with_history))
    return [" ".join(change.kind for change in table.changes) for table in published[1:]]


@pytest.mark.parametrize(
    ("nights", "kinds"),
    [
        ("0/3, 3/3, 3/3, 0/3, 0/3, 3/3", ["new crash", "", "fixed", "", "new crash"]),
        ("hang 2/2, 0/3", ["fixed"]),
        ("3/3, error 3/3, 0/3", ["fixed", "changed outcome"]),
        ("3/3, hang 2/2", ["changed outcome"]),
        ("3/10, 5/10, 0/3, 3/3, 2/10", ["noise"] * 4),
        ("3/10, 0/40", ["fixed"]),
        ("3/10, 0/10, 0/10, 0/10, 0/10", ["noise", "", "fixed", ""]),
        ("0/3, 1/10, 0/3, 1/10", ["new crash", "noise", "noise"]),
        ("10/100, 60/100", ["changed rate"]),
        ("error 2/10, 0/3", ["noise"]),
        ("0/3, unavailable, unavailable, 3/3", ["lost evidence", "", "new crash"]),
        ("3/3, missing, missing, 3/3", ["lost evidence", "", ""]),
        ("3/3, broken, skipped", ["lost evidence", ""]),
        ("3/3, skipped", ["lost evidence"]),
        ("skipped, skipped, 3/3", ["", "new evidence"]),
    ],
)
def test_night_after_night(nights, kinds):
    assert story(map(night, nights.split(", "))) == kinds


def test_a_crash_is_not_hidden_by_the_night_that_was_missing():
    other = cell("skipped", "2.0")
    tables = [night(text) for text in ("0/3", "missing", "3/3")]
    assert story(replace(t, cells=(*t.cells, other)) for t in tables) == ["lost evidence", "new crash"]


@pytest.mark.parametrize("rate", [0.05, 0.3, 0.7, 0.9])
def test_a_steady_flaky_rate_is_rarely_news(rate):
    chance = random.Random(0)

    def measure():
        outcomes = []
        while wants_another(Counter(outcomes)):
            outcomes.append(Outcome.SEGFAULT if chance.random() < rate else Outcome.PASS)
        return results([measured(ATTEMPTS[outcome] for outcome in outcomes)])

    assert sum(kind not in ("", "noise") for kind in story(measure() for _ in range(300))) <= 12


def test_a_doubtful_pass_or_an_unexpected_error_is_no_fix():
    doubtful = measured([ATTEMPTS["pass"]] * 3, inconclusive="it could not be watched")
    error = measured([ATTEMPTS["error"]] * 3, surprise="expected segfault")
    assert [story([night("3/3"), results([one])]) for one in (doubtful, error)] == [
        ["noise"],
        ["changed outcome"],
    ]


def test_another_exception_is_a_change():
    raised = [Raised("KeyError", "a"), Raised("KeyError", "b"), Raised("OSError")]
    tables = (results([measured([ATTEMPTS["error"]] * 3, exception=one)]) for one in raised)
    assert story(tables) == ["", "changed outcome"]


def crash_in(*functions):
    stack = Stack(pid=1, first=True, frames=tuple(Frame(name, f"lib{name[0]}.so") for name in functions))
    return Attempt(seconds=1, traced=True, deaths=(Death(signal="SIGSEGV", stack=stack),))


def test_signatures():
    one, other = crash_in("parse_row", "parse_table", "parse_file"), crash_in("draw_line", "draw_page")
    assert story(results([measured(seen)]) for seen in ([one], [other])) == ["changed signature"]
    # One crash that wanders between two places.
    assert story(results([measured(seen)]) for seen in ([one, one, other], [other])) == ["noise"]


def test_a_change_names_the_packages_that_moved():
    new = measured([ATTEMPTS["segfault"]] * 3, packages={"python": "3.11.0", "lib": "1.1"})
    (change,) = changes(night("0/3"), results([new]))
    assert change.detail == "pass 3/3, now segfault 3/3 (segfault in release_buffer); lib 1.0 to 1.1"


def test_history_is_bounded_and_survives_the_file(tmp_path):
    *_, last = itertools.accumulate((night(f"0/{n}") for n in range(1, 30)), with_history)
    assert [past.counts["pass"] for past in last.cells[0].history] == list(range(29 - HISTORY, 29))
    write_results(last, tmp_path)
    assert read_results(tmp_path) == last
    assert with_history(last, last).cells == last.cells


def test_the_command(tmp_path):
    for name, text in {"clean": "0/3", "crash": "3/3", "some": "3/10", "more": "4/10"}.items():
        write_results(night(text), tmp_path / name)
    changed = crashmatrix("diff", "clean", "crash", cwd=tmp_path)
    assert (changed.returncode, changed.stdout.splitlines()[:2]) == (
        1,
        ["New crash (1 cell)", "  crash/main in lib-1.0"],
    )
    noise = crashmatrix("diff", "some", "more/results.json", "--json", cwd=tmp_path)
    assert (noise.returncode, json.loads(noise.stdout)["changes"][0]["kind"]) == (0, "noise")
