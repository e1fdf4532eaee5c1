import msgspec
import pytest
from msgspec.structs import replace

from harness.verdicts.observations import Attempt, Frame, Hang
from harness.verdicts.outcomes import crashed_child, left_over, outcome_of
from tests.verdicts.samples import PASS, cell, crash, death, error


@pytest.mark.parametrize(
    ("seen", "outcome"),
    [
        ({"exit_status": 139}, "error"),
        ({"exit_status": 0, "deaths": (death(first=False),)}, "segfault"),
        ({"exit_status": 0, "deaths": (death("SIGTERM", first=False),)}, "pass"),
        ({"deaths": (death("SIGTERM"),)}, "killed"),
        ({"deaths": (death("SIGKILL"),), "oom": "the kernel killed it"}, "oom"),
        ({"deaths": (death("SIGABRT", first=False),), "hang": Hang(state="blocked")}, "abort"),
        ({"deaths": (death("SIGABRT", first=False), death("SIGBUS"))}, "bus"),
        ({"exit_status": 0, "spoiled": "the scratch space was full"}, "broken"),
        ({}, "broken"),
        ({"exit_status": 125}, "skipped"),
        ({"exit_status": 77, "deaths": (death("SIGTERM", first=False),)}, "skipped"),
        ({"exit_status": 77, "deaths": (death("SIGTRAP", first=False),)}, "trap"),
    ],
)
def test_an_attempt_has_the_gravest_outcome_of_its_processes(seen, outcome):
    assert outcome_of(Attempt(seconds=1, traced=True, **seen)) == outcome


def test_a_cell_has_the_gravest_outcome_and_keeps_every_count():
    summed = cell("1", [PASS, error("ValueError: no"), crash(), PASS])
    assert (summed.outcome, summed.counts) == ("segfault", {"segfault": 1, "error": 1, "pass": 2})
    assert (summed.frames[0].function, str(summed.exception)) == ("parse_row", "ValueError: no")


def test_the_commonest_stack_stands_for_the_cell():
    summed = cell("1", [crash(function="rare"), crash(function="usual"), crash(function="usual")])
    assert summed.frames[0].function == "usual"
    assert summed.signature == cell("1", [crash(function="usual")]).signature


def test_a_reproducer_that_skips_itself_gives_no_evidence():
    skip = replace(PASS, exit_status=77)
    skipped = cell("1", [skip, skip])
    assert (skipped.outcome, skipped.obstacle, skipped.counts) == ("skipped", "skipped-itself", {})
    assert cell("1", [skip, crash()]).counts == {"segfault": 1}


def test_qts_abort_for_want_of_a_display_is_no_evidence():
    elsewhere = replace(crash("SIGABRT"), stderr="qt.qpa.xcb: could not connect to display")
    (died,) = elsewhere.deaths
    stack = replace(died.stack, frames=(Frame("qt_message_fatal", "libQt5Core.so.5"),))
    in_qt = cell("1", [replace(elsewhere, deaths=(replace(died, stack=stack),))])
    assert (in_qt.outcome, outcome_of(elsewhere)) == ("broken", "abort")
    assert "needs a display" in in_qt.reason


def test_a_cell_tells_of_children():
    in_child = replace(PASS, deaths=(death(first=False),), left_over=("sleep 9",))
    assert crashed_child(cell("1", [in_child, PASS])) == in_child.deaths[0].stack
    assert crashed_child(cell("1", [in_child, crash()])) is None
    assert left_over(cell("1", [PASS, in_child, in_child])) == ("sleep 9",)


def test_a_frame_has_file_and_line_in_json_only_where_they_are_known():
    assert msgspec.to_builtins(Frame()) == {"function": None, "module": None, "offset": None}
    assert msgspec.to_builtins(Frame(file="a.c", line=3)).keys() >= {"file", "line"}


def test_spoiled_attempts_are_not_counted():
    spoiled = replace(crash(), spoiled="The scratch space was full.")
    assert cell("1", [spoiled, PASS]).counts == {"pass": 1}
    alone = cell("1", [spoiled])
    assert (alone.outcome, alone.reason) == ("broken", "The scratch space was full.")


def test_a_run_of_tests_in_which_none_ran_is_no_pass():
    nothing = replace(PASS, stdout="=== 2 skipped in 0.01s ===\n")
    assert (cell("1", [nothing]).outcome, cell("1", [nothing]).reason) == (
        "skipped",
        "Every test was skipped.",
    )
    assert outcome_of(replace(nothing, deaths=(death(first=False),))) == "segfault"
