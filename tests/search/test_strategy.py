"""The strategy as a pure function: made-up histories, whose truth is known."""

import math
from datetime import date, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.requirements import Requirement

from harness.search.axes import Point
from harness.search.strategy import Survey
from harness.verdicts.ranges import Extent, excluding, extents, inferred, suspected

seeded = settings(derandomize=True, deadline=None, max_examples=200)
shapes = st.lists(st.integers(1, 6), min_size=1, max_size=9)


def history(shape, spacing=20):
    """A series every 100 days, each with that many releases. With a wide spacing their lives overlap."""
    return [
        Point(f"1.{minor}.{patch}", (1, minor), date(2020, 1, 1) + timedelta(100 * minor + spacing * patch))
        for minor, count in enumerate(shape)
        for patch in range(count)
    ]


def exclusion(releases, verdicts):
    versions = [one.label for one in releases]
    feared = {versions[index] for index in suspected(verdicts, len(versions))}
    return "p" + excluding(versions, feared, open_ends=True) if feared else None


def search(releases, truth, start=None, kinds=None):
    def differ(one, other):
        return bool(kinds) and truth[one] == truth[other] == "bad" and kinds[one] != kinds[other]

    strategy, verdicts = Survey(releases, start), {}
    while chosen := strategy(verdicts, differ):
        assert not verdicts.keys() & set(chosen)
        verdicts |= {index: truth[index] for index in chosen}
    return verdicts, extents(verdicts, differ)


@st.composite
def one_range(draw):
    releases = history(draw(shapes))
    first = draw(st.integers(0, len(releases) - 1))
    last = draw(st.integers(first, len(releases) - 1))
    return releases, ["bad" if first <= i <= last else "good" for i in range(len(releases))], first, last


@seeded
@given(one_range(), st.booleans())
def test_any_single_range_is_found_exactly(case, is_told):
    releases, truth, first, last = case
    verdicts, found = search(releases, truth, (first + last) // 2 if is_told else None)
    assert found == [
        Extent(first - 1 if first else None, first, last, last + 1 if truth[-1] == "good" else None)
    ]
    assert inferred(verdicts) | verdicts == dict(enumerate(truth))


@seeded
@given(one_range(), st.data())
def test_releases_without_evidence_only_widen_the_edges(case, data):
    releases, truth, first, last = case
    for index in data.draw(st.sets(st.integers(0, len(truth) - 1), max_size=8)) - {first}:
        truth[index] = "no evidence"
    good = [index for index, verdict in enumerate(truth) if verdict == "good"]
    bad = [index for index, verdict in enumerate(truth) if verdict == "bad"]
    (found,) = search(releases, truth, first)[1]
    assert (found.first_bad, found.last_bad) == (first, bad[-1])
    assert found.first_fixed == min((index for index in good if index > last), default=None)
    assert found.last_good == max((index for index in good if index < first), default=None)


@seeded
@given(shapes, st.integers(0, 900), st.integers(0, 900))
def test_a_fix_is_followed_into_every_branch_that_it_was_backported_to(shape, fixed_on, born_in):
    releases = history(shape, spacing=70)
    day = releases[0].day + timedelta(fixed_on)
    truth = ["bad" if one.day < day and one.branch[1] >= born_in // 200 else "good" for one in releases]
    verdicts, _ = search(releases, truth)
    assert inferred(verdicts) | verdicts == dict(enumerate(truth))


@seeded
@given(shapes, st.integers(0, 900), st.integers(30, 200))
def test_a_backported_fault_is_found_in_every_branch(shape, begins, lasts):
    releases = history(shape, spacing=50)
    days = range(begins, begins + lasts)
    truth = ["bad" if (one.day - releases[0].day).days in days else "good" for one in releases]
    verdicts, _ = search(releases, truth)
    assert inferred(verdicts) | verdicts == dict(enumerate(truth))


@seeded
@given(shapes, st.data())
def test_whatever_the_truth_edges_are_run_and_no_bad_release_that_was_run_is_allowed(shape, data):
    releases = history(shape)
    truth = [data.draw(st.sampled_from(["bad", "good", "good", "no evidence"])) for _ in releases]
    verdicts, found = search(releases, truth)
    for extent in found:
        for good, bad in ((extent.last_good, extent.first_bad), (extent.first_fixed, extent.last_bad)):
            between = range(min(good, bad) + 1, max(good, bad)) if good is not None else ()
            assert all(verdicts[index] == "no evidence" for index in between)
    if specifier := exclusion(releases, verdicts):
        allowed = Requirement(specifier).specifier
        for index, verdict in (inferred(verdicts) | verdicts).items():
            assert verdict == "no evidence" or (releases[index].label in allowed) == (verdict == "good")


@seeded
@given(st.integers(2, 60), st.data())
def test_two_crashes_side_by_side_are_split_where_they_meet(count, data):
    cut = data.draw(st.integers(1, count - 1))
    _, found = search(history([count]), ["bad"] * count, kinds=[index < cut for index in range(count)])
    assert found == [Extent(None, 0, cut - 1, None), Extent(None, cut, count - 1, None)]


def test_never_crashed_is_said_only_after_every_release_was_run():
    assert len(search(history([5] * 6), ["good"] * 30)[0]) == 30


def test_a_script_that_runs_nowhere_is_given_up():
    assert len(search(history([5] * 20), ["no evidence"] * 100)[0]) < 15


def test_the_work_grows_with_the_logarithm():
    truth = ["bad" if 300 <= index < 712 else "good" for index in range(1000)]
    assert len(search(history([5] * 200), truth)[0]) <= 12 + 2 * math.log2(1000)


def test_a_yanked_release_is_the_first_suspect():
    releases = history([6] * 8)
    releases[21] = releases[21]._replace(yanked=True)
    verdicts, found = search(releases, ["bad" if index == 21 else "good" for index in range(48)])
    assert found == [Extent(20, 21, 21, 22)]
    assert len(verdicts) <= 16


def test_a_whole_series_is_excluded_in_one_clause():
    verdicts = dict(enumerate(["bad", "good", "bad", "bad", "bad", "good", "bad"]))
    assert exclusion(history([2, 2, 3]), verdicts) == "p>=1.0.1,!=1.1.*,!=1.2.0,<=1.2.1"


def test_releases_that_dropped_the_function_are_halved_not_walked():
    truth = ["good"] * 10 + ["bad"] * 10 + ["good"] * 3 + ["no evidence"] * 177
    verdicts, found = search(history([5] * 40), truth, start=12)
    assert found == [Extent(9, 10, 19, 20)]
    assert len(verdicts) < 30
