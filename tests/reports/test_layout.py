import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from harness.errors import BadInput
from harness.reports.layout import Table
from harness.reports.phrases import splits
from harness.spec.outcomes import Outcome
from harness.verdicts.changes import with_history
from harness.verdicts.results import EnvironmentInfo, Results, VariantInfo
from tests.reports.samples import case, cell, ordinary, results, series

ROLES = {"main": "trigger", "second": "trigger", "calm": "control"}


def shown(found):
    """The first case's bar, by release."""
    group = Table(found).groups[0]
    bar = ["; ".join(map(str, slot.parts)) or slot.filler for slot in group.blocks[0].bar]
    return list(zip(group.columns, bar, strict=True))


def test_each_subject_gets_only_its_own_releases():
    assert labels(ordinary()) == {
        "lib": ["1.0", "1.1", "1.2", "1.3", "1.4", "unknown"],
        "crate": ["2.0", "unknown"],
    }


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
    return {group.title: group.columns for group in Table(found).groups}


def test_a_lost_job_keeps_its_place_under_its_own_package_night_after_night():
    whole = ordinary()
    lost = replace(whole, cells=tuple(one for one in whole.cells if one.environment != "lib-1.1"))
    assert labels(with_history(with_history(whole, lost), lost)) == labels(whole)


def test_an_optional_environment_that_is_unavailable_needs_a_release_to_stand_under():
    cells = [cell("unavailable", case=name, environment="old") for name in ("crash", "native")]
    found = results(cells, [case(), case("native", ("crate",))])
    assert labels(found) == {"lib": ["1.0"], "crate": ["unknown"]}
    optional = (EnvironmentInfo(name="old", named=("lib",), optional=True),)
    assert labels(replace(found, environments=optional)) == {"lib": ["1.0"], "crate": []}


def test_each_release_stands_once_and_in_order():
    cells = [
        cell("pass", "1.10", environment="a"),
        cell("hang", "1.9"),
        cell("pass", "1.9rc1", environment="z"),
    ]
    cells += [cell("pass", "1.10+cpu", environment="b"), cell("pass", "1.10")]
    assert shown(results(cells)) == [("1.9rc1", "pass"), ("1.9", "hang"), ("1.10", "pass")]


@pytest.mark.parametrize(
    ("other", "said"),
    [
        ({"others": {"helper": "3"}}, "segfault with helper 3; pass with helper 2"),
        (
            {"others": {"helper": "3", "python": "3.12.0"}},
            "segfault with helper 3 and python 3.12.0; pass with helper 2 and python 3.11.0",
        ),
        (
            {"others": {"helper": "2", "python": "3.12.0"}},
            "segfault with python 3.12.0; pass with python 3.11.0",
        ),
        ({"others": {"helper": "2"}, "version": "1.0+cpu"}, "segfault with lib 1.0+cpu; pass with lib 1.0"),
        ({"others": {"helper": "2"}}, "segfault in conda; pass in lib-1.0"),
    ],
)
def test_a_release_splits_where_environments_disagree_and_names_what_differs(other, said):
    cells = [cell("pass", others={"helper": "2"}), cell("segfault", environment="conda", **other)]
    found = results(cells, [case(packages=("lib", "helper"))])
    assert shown(found) == [("1.0", said)]
    assert splits(Table(found).blocks[0]) == [f"1.0: {said}"]


def test_folding_keeps_rates_and_signs():
    some = {Outcome.SEGFAULT: 1, Outcome.PASS: 2}
    cells = [cell("segfault", counts=some), cell("segfault", environment="b", surprise="expected pass")]
    assert shown(results(cells)) == [("1.0", "segfault! 4/6")]


def test_a_bar_tells_measured_from_inferred_unknown_and_not_applicable():
    words = ["skipped", "skipped", "pass", "skipped", "pass", "skipped", "hang", "skipped", "hang", "skipped"]
    own = replace(case(), variants=(VariantInfo(name="main", needs={"lib": ">=1.1"}),))
    found = results([*series(*words), *series(*["pass"] * 10, case="other")], [own, case("other")])
    bar = "blank unknown pass unlikely pass unknown hang likely hang unknown"
    assert [look for _, look in shown(found)] == bar.split()


def test_only_an_expected_exception_looks_like_a_fix():
    expected = {"expected": (Outcome.ERROR,)}
    cells = [cell("error", "1", **expected), cell("error", "2"), cell("error", "3", surprise="x", **expected)]
    assert [look for _, look in shown(results(cells))] == ["raises", "error", "error!"]


def test_a_damaged_specifier_is_bad_input():
    damaged = replace(case(), variants=(VariantInfo(name="main", needs={"lib": "soon"}),))
    with pytest.raises(BadInput, match="'crash' are damaged"):
        Table(results(series("pass"), [damaged]))


def test_featured_cases_come_first():
    cases = [case("a"), case("b"), case("c", featured=True), case("d", ("python",), featured=True)]
    table = Table(results([cell("pass", case=one.name) for one in cases], cases))
    assert [block.case.name for block in table.blocks] == ["c", "d", "a", "b"]


def test_environments_without_results_are_missing_in_one_column():
    found = results(series("pass"), absent=["x", "y", "z"])
    assert shown(found) == [("1.0", "pass"), ("unknown", "missing")]
    assert {str(mark): count for mark, count in Table(found).tally.items()} == {"pass": 1, "missing": 3}


def test_a_cell_never_stands_under_a_release_that_it_did_not_run_on():
    cells = [
        cell("segfault", "1.0", environment="newest"),
        cell("pass", "2.0", environment="newest", case="later"),
    ]
    (group,) = Table(results(cells, [case(), case("later")])).groups
    assert group.columns == ["1.0", "2.0"]
    looks = [[slot.look for slot in block.bar] for block in group.blocks]
    assert looks == [[["segfault"], "unknown"], ["unknown", ["pass"]]]


def test_cells_alone_make_a_table_and_a_repeated_cell_keeps_its_failure():
    assert shown(Results(cells=(cell("segfault"), cell("pass")))) == [("lib-1.0", "segfault")]


@pytest.mark.parametrize(
    ("main", "second", "calm", "overall"),
    [
        ("pass", "hang", "segfault", "segfault"),
        ("pass", "broken", "pass", "broken"),
        ("pass", None, "pass", "missing"),
        ("skipped", "skipped", "pass", "unknown"),
        ("skipped", "pass", "skipped", "pass"),
        ("pass", "error", "pass", "error"),
    ],
)
def test_a_case_passes_only_where_its_triggers_do(main, second, calm, overall):
    cells = [cell(word, variant=name) for name, word in zip(ROLES, (main, second, calm), strict=True) if word]
    assert shown(results(cells, [case(roles=ROLES)])) == [("1.0", overall)]


def test_a_case_carries_its_variants_doubts_and_surprises():
    cells = [
        cell("pass"),
        cell("pass", variant="second", inconclusive="few"),
        cell("error", variant="calm", surprise="x"),
    ]
    (block,) = Table(results(cells, [case(roles=ROLES)])).blocks
    assert [(str(mark), mark.tone) for mark, *_ in block.bar[0].parts] == [("pass!?", "unsure")]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.dictionaries(
        st.tuples(st.sampled_from(list(ROLES)), st.sampled_from("abcdef")),
        st.tuples(
            st.sampled_from(["pass", "pass", "segfault", "error", "skipped", "broken"]),
            st.sampled_from([{}, {"lib": "1.0"}, {"lib": "1.0"}, {"lib": "1.0.0"}, {"lib": "2w"}]),
        ),
    ),
)
def test_folding_hides_no_cell_and_changes_none(planned):
    cells = [cell(word, variant=v, environment=e, packages=held) for (v, e), (word, held) in planned.items()]
    (group,) = Table(results(cells, [case(roles=ROLES)])).groups
    seen = {
        (row.variant.name, entry.environment, part.mark.word)
        for row in group.blocks[0].rows
        for slot in row.slots
        for part in slot.parts
        for entry in part.entries
        if entry.cell
    }
    assert seen == {(v, e, word) for (v, e), (word, _) in planned.items() if word != "skipped"}
