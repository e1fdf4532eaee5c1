import pytest
from msgspec.structs import replace

from harness.verdicts.observations import Attempt, Hang
from harness.verdicts.outcomes import outcome_of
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


def test_spoiled_attempts_are_not_counted():
    spoiled = replace(crash(), spoiled="The scratch space was full.")
    assert cell("1", [spoiled, PASS]).counts == {"pass": 1}
    alone = cell("1", [spoiled])
    assert (alone.outcome, alone.reason) == ("broken", "The scratch space was full.")
