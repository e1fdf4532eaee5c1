"""The time limit's arithmetic, on samples such as the scheduler gives. Real load would make a timed test."""

from types import SimpleNamespace

import pytest

from harness.supervisor.activity import Activity


def after_two_seconds(threads, state, running, waiting):
    activity = Activity()
    for tick in range(1, 41):
        now = tick / 20
        sample = {"state": state, "children_ran": 0, "ran": now * running, "waited": now * waiting}
        activity.record([SimpleNamespace(tid=tid, **sample) for tid in range(threads)], now)
    return activity


@pytest.mark.parametrize(
    ("threads", "state", "running", "waiting", "starved", "busy"),
    [
        pytest.param(1, "R", 1, 0, 0, True, id="a core to itself"),
        pytest.param(1, "R", 0.1, 0.9, 1.8, True, id="a tenth of a core"),
        pytest.param(1, "R", 0, 0, 1.95, True, id="a wait that is not booked yet"),
        pytest.param(16, "R", 1 / 8, 7 / 8, 0, True, id="threads behind each other"),
        pytest.param(16, "R", 1 / 64, 63 / 64, 1.5, True, id="threads behind other programs"),
        pytest.param(4, "S", 0, 0, 0, False, id="asleep"),
        pytest.param(1, "S", 0.005, 0, 0, False, id="polling"),
    ],
)
def test_only_time_denied_by_others_is_starvation(threads, state, running, waiting, starved, busy):
    activity = after_two_seconds(threads, state, running, waiting)
    assert activity.starved == pytest.approx(starved, abs=0.01)
    assert (bool(activity.busy_threads()), activity.idle) == (busy, not busy)
