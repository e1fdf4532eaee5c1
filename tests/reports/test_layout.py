import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from harness.reports.layout import Table
from harness.reports.marks import SKIPPED
from harness.spec.outcomes import Outcome
from harness.verdicts.changes import with_history
from harness.verdicts.results import EnvironmentInfo, Results
from tests.reports.samples import case, cell, ordinary, results, series

ROLES = {"main": "trigger", "second": "trigger", "calm": "control"}


def shown(found, room=99):
    (group,) = Table(found).groups
    marks = group.blocks[0].rows[0].marks
    return [(" ".join(fold.heading), str(marks[fold.first])) for fold in group.folds([marks], room=room)]


def test_each_subject_gets_only_its_own_environments():
    columns = {group.title: [column.label for column in group.columns] for group in Table(ordinary()).groups}
    assert columns == {"lib": ["1.0", "1.1", "1.2", "1.3", "1.4", "lib-1.5"], "crate": ["2.0", "lib-1.5"]}


@pytest.mark.parametrize(
    ("counts", "mark"),
    [
        ({"segfault": 3, "pass": 2}, "segfault 3/5"),
        ({"segfault": 3, "abort": 2}, "segfault+ 5/5"),
        ({"segfault": 1, "error": 2, "pass": 2}, "segfault+ 3/5"),
    ],
)
def test_what_a_rate_leaves_out_has_passed(counts, mark):
    counts = {Outcome(name): count for name, count in counts.items()}
    assert shown(results([cell("segfault", counts=counts)])) == [("1.0", mark)]


def labels(found):
    return {group.title: [column.label for column in group.columns] for group in Table(found).groups}


def test_a_lost_job_keeps_its_place_under_its_own_package_night_after_night():
    whole = ordinary()
    lost = replace(whole, cells=tuple(one for one in whole.cells if one.environment != "lib-1.1"))
    assert labels(with_history(with_history(whole, lost), lost)) == labels(whole)


def test_an_optional_environment_that_is_unavailable_is_shown_only_under_what_it_names():
    cells = [cell("unavailable", case=name, environment="old", packages={}) for name in ("crash", "native")]
    found = results(cells, [case(), case("native", ("crate",))])
    assert labels(found) == {"lib": ["old"], "crate": ["old"]}
    optional = (EnvironmentInfo(name="old", named=("lib",), optional=True),)
    assert labels(replace(found, environments=optional)) == {"lib": ["old"], "crate": []}


def test_columns_are_in_version_order_not_in_order_of_name():
    cells = [
        cell("pass", "1.10", environment="a"),
        cell("hang", "1.9"),
        cell("pass", "1.9rc1", environment="z"),
    ]
    assert shown(results(cells)) == [("1.9rc1 z", "pass"), ("1.9", "hang"), ("1.10 a", "pass")]


def test_equal_neighbours_fold_only_when_room_is_short():
    found = results(series("pass", "pass", "segfault", "pass"))
    assert len(shown(found, room=4)) == 4
    assert shown(found, room=3) == [("1.0 to 1.1 2 envs", "pass"), ("1.2", "segfault"), ("1.3", "pass")]


def test_a_release_with_two_answers_stays_out_of_ranges():
    cells = [*series("pass", "pass", "segfault"), cell("segfault", "1.1", environment="lib-1.1-conda")]
    assert [heading for heading, _ in shown(results(cells), room=1)] == ["1.0", "1.1", "1.1 conda", "1.2"]


def test_environments_without_results_are_missing_in_one_column():
    found = results(series("pass"), absent=["x", "y", "z"])
    assert shown(found) == [("1.0", "pass"), ("others 3 envs", "missing")]
    assert {str(mark): count for mark, count in Table(found).tally.items()} == {"pass": 1, "missing": 3}


def test_a_cell_never_stands_under_a_release_that_it_did_not_run_on():
    cells = [
        cell("segfault", "1.0", environment="newest"),
        cell("pass", "2.0", environment="newest", case="later"),
    ]
    (group,) = Table(results(cells, [case(), case("later")])).groups
    assert [column.version for column in group.columns] == ["1.0", "2.0"]
    words = [[mark.word for mark in block.rows[0].marks] for block in group.blocks]
    assert words == [["segfault", "missing"], ["missing", "pass"]]


def test_cells_alone_make_a_table_and_a_repeated_cell_keeps_its_failure():
    assert shown(Results(cells=(cell("segfault"), cell("pass")))) == [("lib-1.0", "segfault")]


@pytest.mark.parametrize(
    ("main", "second", "calm", "overall"),
    [
        ("pass", "hang", "segfault", "segfault"),
        ("pass", "broken", "pass", "broken"),
        ("pass", None, "pass", "missing"),
        ("skipped", "skipped", "pass", "skipped"),
        ("skipped", "pass", "skipped", "pass"),
        ("pass", "error", "pass", "error"),
    ],
)
def test_a_case_passes_only_where_its_triggers_do(main, second, calm, overall):
    cells = [cell(word, variant=name) for name, word in zip(ROLES, (main, second, calm), strict=True) if word]
    (block,) = Table(results(cells, [case(roles=ROLES)])).blocks
    assert [mark.word for _, mark in block.overall] == [overall]


def test_a_case_carries_its_variants_doubts_and_surprises():
    cells = [
        cell("pass"),
        cell("pass", variant="second", inconclusive="few"),
        cell("error", variant="calm", surprise="x"),
    ]
    (block,) = Table(results(cells, [case(roles=ROLES)])).blocks
    assert [(str(mark), mark.tone) for _, mark in block.overall] == [("pass!?", "unsure")]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.dictionaries(
        st.tuples(st.sampled_from(list(ROLES)), st.sampled_from("abcdef")),
        st.tuples(
            st.sampled_from(["pass", "pass", "segfault", "error", "skipped", "broken"]),
            st.sampled_from([{}, {"lib": "1.0"}, {"lib": "1.0"}, {"lib": "1.0.0"}, {"lib": "2w"}]),
        ),
    ),
    st.integers(0, 6),
)
def test_folding_hides_no_cell_and_changes_none(planned, room):
    cells = [cell(word, variant=v, environment=e, packages=held) for (v, e), (word, held) in planned.items()]
    (group,) = Table(results(cells, [case(roles=ROLES)])).groups
    rows = group.blocks[0].rows
    seen = {
        (row.variant.name, group.columns[index].environment, row.marks[fold.first].word)
        for fold in group.folds([row.marks for row in rows], room=room)
        for index in fold.indexes
        for row in rows
        if row.cells[index] and row.marks[index] != SKIPPED
    }
    assert seen == {(v, e, word) for (v, e), (word, _) in planned.items() if word != "skipped"}
