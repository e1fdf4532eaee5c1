import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from harness.catalogue.build import catalogue_from
from harness.catalogue.judging import judge
from harness.spec.model import Expectation
from harness.spec.outcomes import Outcome
from harness.spec.versions import parse_version
from harness.verdicts.inference import Status, version_line
from harness.verdicts.rating import rated
from harness.verdicts.results import VariantInfo
from tests.reports.samples import case, cell, results, series

PASSES = Expectation(outcomes=(Outcome.PASS,))
STATES = {Status.AFFECTED: "affected", Status.INFERRED_AFFECTED: "affected"}
STATES |= {Status.FREE: "unaffected", Status.INFERRED_FREE: "unaffected"}


def expecting(*when, packages=("lib",)):
    rules = (*(Expectation(when=one, outcomes=(Outcome.SEGFAULT,)) for one in when), PASSES)
    return replace(case(packages=packages), variants=(VariantInfo(name="main", expect=rules),))


def status(info, cells, version):
    """Finds the version's place on the line, as the page does."""
    points, (trigger,) = version_line(info, cells, [*{one.packages["lib"] for one in cells}])
    places, wanted = [*map(parse_version, points)], parse_version(version)
    return trigger.statuses[2 * sum(place < wanted for place in places) + (wanted in places)]


@pytest.mark.parametrize("specifier", ["==1.0.5", ">1.0.2,<1.0.7", "==1.0.5.*"])
def test_a_reported_crash_between_two_passes_is_not_inferred_away(specifier):
    assert status(expecting({"lib": specifier}), series("pass", "pass"), "1.0.5") is Status.UNKNOWN


def test_a_pass_beside_other_packages_clears_nothing():
    info = expecting({"helper": "==2"}, packages=("lib", "helper"))
    cells = [cell("segfault", others={"helper": "2"}), cell("pass", "1.1", others={"helper": "3"})]
    assert status(info, cells, "1.1") is Status.UNKNOWN
    cells.append(cell("pass", "1.1", environment="held", others={"helper": "2"}))
    assert status(info, cells, "1.1") is Status.FREE


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(
        st.sampled_from(["pass", "pass", "segfault", "error", "broken", "skipped"]), min_size=1, max_size=6
    ),
    st.sampled_from(["<1.2", "==1.2.5", ">=1.1,<1.3", ">1.3", "==1.2.*", ""]),
)
def test_whatever_the_page_claims_check_says_too(outcomes, specifier):
    info = expecting({"lib": specifier})
    cells = rated(series(*outcomes), [info])
    (trigger,) = catalogue_from(results(cells, [info])).triggers
    for version in ["0.9", *(f"1.{minor}{patch}" for minor in range(7) for patch in ("", ".5"))]:
        if claimed := STATES.get(status(info, cells, version)):
            assert judge(trigger, {"lib": version}).state == claimed, version
