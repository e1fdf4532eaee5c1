import random

import pytest
from msgspec.structs import replace

from harness.reports.layout import CaseBlock
from harness.reports.phrases import headline, sentences
from harness.verdicts.summaries import Boundary, Span, Workaround, summarize
from tests.reports.samples import ATTEMPTS, case, cell, series

ROLES = {"main": "trigger", "second": "trigger", "calm": "control", "detour": "workaround"}


def span(*versions, good=None, fixed=None):
    return Span(
        versions=versions,
        last_good=good and Boundary(version=good),
        first_fixed=fixed and Boundary(version=fixed),
    )


@pytest.mark.parametrize(
    ("outcomes", "spans"),
    [
        ("pass segfault hang pass pass", [span("1.1", "1.2", good="1.0", fixed="1.3")]),
        ("segfault segfault", [span("1.0", "1.1")]),
        ("segfault pass segfault", [span("1.0", fixed="1.1"), span("1.2", good="1.1")]),
        ("pass broken segfault unavailable skipped pass", [span("1.2", good="1.0", fixed="1.5")]),
        ("segfault broken segfault unavailable", [span("1.0", "1.2")]),
        ("pass error", []),
    ],
)
def test_only_evidence_bounds_a_span(outcomes, spans):
    assert list(summarize(case(), series(*outcomes.split())).spans) == spans


def test_releases_are_in_version_order_whatever_the_order_of_cells():
    cells = [cell("pass", "1.9"), cell("segfault", "1.10"), cell("pass", "1.11"), cell("pass", "1.2")]
    for seed in range(5):
        random.Random(seed).shuffle(cells)
        assert summarize(case(), cells).spans == (span("1.10", good="1.9", fixed="1.11"),)


@pytest.mark.parametrize(
    "doubtful",
    [
        cell("pass", "1.1", inconclusive="too few attempts"),
        cell("pass", "1.1", attempts=(replace(ATTEMPTS["pass"], unseen="children"),)),
        cell("error", "1.1", surprise="expected pass"),
        cell("pass", "1.1", variant="calm"),
        cell("pass", "1.1", variant="second"),
        cell("pass", "1.1", case="another"),
    ],
)
def test_a_doubtful_cell_is_no_fix(doubtful):
    assert summarize(case(roles=ROLES), [cell("segfault"), doubtful]).spans == (span("1.0"),)


def test_every_failing_trigger_has_a_say_in_the_fix():
    cells = series("segfault", "pass", "pass", "pass")
    cells += series("segfault", "segfault", "broken", "skipped", variant="second")
    (found,) = summarize(case(roles=ROLES), cells).spans
    assert (found.versions, found.first_fixed) == (("1.0", "1.1"), None)
    cells = series("segfault", "pass", "pass") + series("segfault", "broken", "skipped", variant="second")
    (found,) = summarize(case(roles=ROLES), cells).spans
    assert found.first_fixed == Boundary(version="1.2", not_run=("second",))


def test_a_fix_that_raises_names_the_exception():
    assert (
        "First fixed: 1.1 (ends in ValueError)." in sentences(summarize(case(), series("hang", "error")))[1]
    )


def test_a_release_is_not_called_the_fix_when_another_deciding_package_changed_too():
    both = case(packages=("lib", "helper"))
    cells = [cell("segfault", "1.0", others={"helper": "2"}), cell("pass", "1.1", others={"helper": "3"})]
    said = " ".join(sentences(summarize(both, cells)))
    assert "First without it: 1.1 (helper changed too)." in said
    assert "fixed" not in said
    cells.append(cell("pass", "1.1", environment="held", others={"helper": "2"}))
    assert summarize(both, cells).spans == (span("1.0", fixed="1.1"),)


def test_a_release_that_fails_only_in_some_environments_is_said_to():
    cells = [
        cell("segfault", others={"helper": "2"}),
        cell("pass", environment="old", others={"helper": "1"}),
    ]
    summary = summarize(case(packages=("lib", "helper")), cells)
    assert (summary.mixed, summary.alongside) == (("1.0",), {"helper": ("2",)})
    assert headline(CaseBlock(case(), summary)) == "segfault in 1 of 2 environments"
    named = replace(summary, subject_matters=True)
    assert (
        headline(CaseBlock(case(), named))
        == "segfault in lib since 1.0, not in every environment, no fix known"
    )


def test_a_workaround_counts_only_where_a_trigger_failed():
    triggers = series("pass", "segfault", "segfault")
    elsewhere = series("pass", "skipped", "broken", variant="detour")
    assert summarize(case(roles=ROLES), triggers + elsewhere).workarounds == ()
    summary = summarize(case(roles=ROLES), triggers + series("pass", "pass", "hang", variant="detour"))
    assert summary.workarounds == (Workaround(variant="detour", passed=("lib-1.1",), failed=("lib-1.2",)),)
    assert "detour (but it failed in lib-1.2)" in " ".join(sentences(summary))


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        (series("pass", "error"), "has not crashed in these environments"),
        (series("pass", "hang", "hang"), "hang in lib since 1.1, no fix known"),
        (series("hang", "pass", "hang"), "hang in lib 1.0 and since 1.2, no fix known"),
        (series("unavailable"), "no evidence yet"),
        ([cell("pass"), cell("hang", variant="calm")], "no trigger failed, but calm did"),
        ([cell("segfault", packages={})], "segfault in the one environment measured"),
    ],
)
def test_headlines(cells, said):
    assert headline(CaseBlock(case(), summarize(case(roles=ROLES), cells))) == said
