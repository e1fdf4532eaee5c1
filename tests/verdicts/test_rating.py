from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from harness.spec.outcomes import Outcome
from harness.verdicts.confidence import Rate, at_edge, attempts_to_see, need_beside
from harness.verdicts.rating import rated
from harness.verdicts.results import EnvironmentInfo, Machine, Provenance, Results
from harness.verdicts.status import exit_status
from tests.verdicts.samples import PASS, UNTRACED_PASS, case, cell, crash, error, expecting

FLAKY = [crash()] * 2 + [PASS] * 8  # 14 attempts miss it less than 5% of the time


def doubted(cells, *expect):
    return [(c.variant, c.environment) for c in rated(cells, [case(*expect)]) if c.inconclusive]


@settings(derandomize=True, max_examples=200)
@given(st.fractions(Fraction(1, 600), 1, max_denominator=600))
def test_attempts_are_the_fewest_that_miss_under_five_percent(rate):
    count = attempts_to_see(float(rate))
    assert (1 - rate) ** count < Fraction(1, 20) <= (1 - rate) ** (count - 1)


def test_a_few_passes_are_enough_beside_a_steady_crash():
    assert doubted([cell("1", [crash()] * 3), cell("2", [PASS] * 3)]) == []


def test_only_the_neighbours_of_a_flaky_crash_are_in_doubt():
    passes = [cell(version, [PASS] * 3) for version in ("1.8", "1.9", "1.11", "1.12")]
    assert doubted([cell("1.10", FLAKY), *passes]) == [("trigger", "lib-1.9"), ("trigger", "lib-1.11")]


@pytest.mark.parametrize(
    ("traced", "untraced", "believed"), [(14, 14, 1), (28, 0, 0), (13, 14, 0), (14, 13, 0)]
)
def test_the_fix_of_a_flaky_crash_is_confirmed_traced_and_untraced(traced, untraced, believed):
    fixed = cell("2", [PASS] * traced + [UNTRACED_PASS] * untraced)
    assert (not doubted([cell("1", FLAKY), fixed])) == believed


def test_a_release_without_evidence_does_not_shield_the_next_one():
    broken = replace(cell("2", []), outcome=Outcome.BROKEN)
    assert doubted([cell("1", FLAKY), broken, cell("3", [PASS] * 3)]) == [("trigger", "lib-3")]


def test_a_workaround_must_rule_out_the_rate_of_its_trigger():
    assert doubted([cell("1", FLAKY), cell("1", [PASS] * 3, "avoid")]) == [("avoid", "lib-1")]


def test_a_pass_against_an_expectation_needs_many_attempts():
    assert doubted([cell("1", [PASS] * 3)], expecting("segfault")) == [("trigger", "lib-1")]
    assert doubted([cell("1", [PASS] * 20)], expecting("segfault")) == []


def test_a_tree_that_could_not_be_watched_is_no_plain_pass():
    blind = replace(UNTRACED_PASS, unseen="Tracing is forbidden here.")
    assert rated([cell("1", [blind] * 3)], [case()])[0].inconclusive == "Tracing is forbidden here."


@pytest.mark.parametrize(
    ("attempt", "expectation", "surprise"),
    [
        (crash(), expecting("segfault", frame="parse_"), None),
        (crash(), expecting("segfault", frame="libdemo"), None),
        (crash(), expecting("segfault", frame="gemm"), "segfault as expected, but no frame matches gemm"),
        (crash(), expecting("pass"), "expected pass, measured segfault"),
        (PASS, expecting("segfault"), "expected segfault, measured pass"),
        (crash(), expecting("pass", ">=2"), None),
        (error("ValueError: no"), expecting("error", exception="^ValueError"), None),
        (
            error("KeyError: 1"),
            expecting("error", exception="^ValueError"),
            "error as expected, but KeyError: 1 does not match ^ValueError",
        ),
    ],
)
def test_surprises(attempt, expectation, surprise):
    assert rated([cell("1", [attempt])], [case(expectation)])[0].surprise == surprise


@pytest.mark.parametrize(
    ("changes", "optional", "status"),
    [
        ([{}], False, 0),
        ([{"outcome": Outcome.SKIPPED}], False, 0),
        ([{"outcome": Outcome.UNAVAILABLE}], True, 0),
        ([{"outcome": Outcome.UNAVAILABLE}], False, 3),
        ([{"outcome": Outcome.BROKEN}], True, 3),
        ([{"outcome": Outcome.BROKEN}, {"surprise": "expected pass"}], False, 1),
    ],
)
def test_exit_status(changes, optional, status):
    cells = tuple(replace(cell("1", [crash()]), **change) for change in changes)
    environments = (EnvironmentInfo(name="lib-1", optional=optional),)
    assert exit_status(Results(environments=environments, cells=cells)) == status


def test_a_pass_on_a_cpu_that_cannot_have_the_crash_is_no_surprise_and_no_fix():
    machine = Machine(cpu="other", cores=2, kernel="6", engine="sandbox", engine_version="1")
    fields = {"glibc": "2.28", "lock_hash": "", "case_hash": "", "timeout": 60, "cpu_lacks": ("avx512f",)}
    passed = replace(cell("1", [PASS] * 3), provenance=Provenance(date="", machine=machine, **fields))
    (found,) = rated([passed], [case(expecting("segfault"))])
    assert (found.surprise, found.inconclusive) == (None, "the crash needs a CPU with avx512f")


@pytest.mark.parametrize(("bad", "total", "passes"), [(5, 10, 7), (3, 10, 16)])
def test_a_rate_from_few_attempts_takes_more_passes_to_rule_out(bad, total, passes):
    slow = cell("2", [replace(PASS, seconds=100)])
    assert at_edge(need_beside(Rate(bad, total), "lib-1"), slow).wanted == passes
