import pytest

from harness.catalogue.build import catalogue_from
from harness.catalogue.checking import check_versions
from tests.catalogue.samples import RESULTS

CATALOGUE = catalogue_from(RESULTS)
CARGO_LOCK = '[[package]]\nname = "autograd"\nversion = "1.0.2"\nsource = "registry+https://crates.example"'


@pytest.fixture
def check(listing):
    return lambda text: check_versions(listing(text), CATALOGUE)


def status(answer, case):
    states = {found.case: found.evidence for found in answer.findings}
    states |= {found.case: "undecided" for found in answer.undecided}
    states |= {found.case: f"free, {found.evidence}" for found in answer.unaffected}
    return states.get(case)


def finding(answer, case):
    return next(found for found in answer.findings if found.case == case)


@pytest.mark.parametrize(
    ("text", "case", "expected"),
    [
        ("alpha==1.0", "ranged", "free, beyond"),
        ("alpha==1.7.1", "ranged", "free, measured"),
        ("alpha==1.7.2", "ranged", "undecided"),
        ("alpha==1.8.0", "ranged", "measured"),
        ("Alpha==1.8+cpu", "ranged", "measured"),
        ("alpha==1.9.0", "ranged", "range"),
        ("alpha==1.11.0", "ranged", "undecided"),  # broken
        ("alpha==1.11.1", "ranged", "undecided"),  # an inconclusive pass
        ("alpha==2.0.0", "ranged", "free, measured"),  # only a control crashed
        ("alpha>=1.8", "ranged", "undecided"),
        ("alpha==1.9.*", "ranged", "range"),
        ("alpha>=1.8,<=1.10.2", "ranged", "range"),
        ("dependencies: [alpha=1.8, python>=3.8]", "ranged", "range"),
        ("alpha==1.10.*", "ranged", "undecided"),  # later patches were not measured
        ("alpha>=2", "ranged", "free, beyond"),
        ('[dependency-groups]\nold = ["alpha==1.8.0"]\nnew = ["alpha==2.0.0"]', "ranged", "measured"),
        ("alpha @ git+https://git.example/alpha\nsix==1.0", "ranged", "undecided"),
        ("alpha==1.8.0\nnumpy==1.9.0", "ranged", None),
        ("alpha==1.8.0\nnumpy", "ranged", "measured"),
        ("alpha==1.8.0\nalpha==1.9.0", "ranged", "range"),
        ("alpha==1.8.0\nalpha==2.0.0", "ranged", "undecided"),
        ("alpha==1.7.1\nalpha==2.0.0", "ranged", "free, measured"),
        ("beta==1.3.1", "pair", None),
        ("gamma==0.94", "pair", None),
        ("beta==1.3.1\ngamma", "pair", "undecided"),
        ("beta==1.3.1\ngamma==0.91", "pair", "free, measured"),
        ("beta==1.3.1\ngamma==0.93", "pair", "range"),
        ("beta==1.3.1\ngamma==0.94", "pair", "measured"),
        ("beta==1.4.0\ngamma==0.96", "pair", "undecided"),
        ("beta==2.0.0\ngamma==0.99", "pair", "free, beyond"),
        ("delta==1.0", "layered", "measured"),
        ("epsilon==0.2.0", "reported", "expected"),
        ("epsilon==2.2", "reported", "expected"),
        ("epsilon==2.5", "reported", "free, expected"),
        ("epsilon==1.5", "reported", "undecided"),
        ("zeta==0.5", "unfixed", "undecided"),
        ("zeta==2.0", "unfixed", "undecided"),  # a lucky pass
        ("zeta==3.0", "unfixed", "undecided"),
        ("eta==1.1", "raising", "undecided"),
        ("eta==1.2", "raising", "free, measured"),
        ("autograd==1.0.2", "crate", None),
        ("dependencies: [rust=1.48.0, autograd=1.0.2]", "crate", None),
        (CARGO_LOCK, "crate", "measured"),
        (CARGO_LOCK, "interpreter", None),
        (CARGO_LOCK.replace("autograd", "zeta").replace("1.0.2", "1.0"), "unfixed", None),
        ("python==3.12.1", "interpreter", "range"),
        ("Python version: 3.12", "interpreter", "undecided"),
        ("Python version: 3.8", "interpreter", "free, beyond"),
        ("six==1.0", "interpreter", "undecided"),
    ],
)
def test_status(check, text, case, expected):
    assert status(check(text), case) == expected


def safe(found):
    return [(release.package, release.version) for release in found.safe_releases]


def test_a_finding_says_what_helps(check):
    found = finding(check("alpha==1.8.0"), "ranged")
    assert [workaround.name for workaround in found.workarounds] == ["spawn"]
    assert safe(found) == [("alpha", "1.12.0"), ("alpha", "1.7.1")]
    assert [release.other_crashes for release in found.safe_releases] == [("later",), ()]
    assert found.triggers[0].passed_in == ("other-build",)


@pytest.mark.parametrize("version", ["1.9.0", "1.10.2"])
def test_a_workaround_that_failed_there_is_not_offered(check, version):
    assert finding(check(f"alpha=={version}"), "ranged").workarounds == ()


def test_either_of_two_packages_may_be_changed(check):
    found = finding(check("beta==1.3.1\ngamma==0.94"), "pair")
    assert safe(found) == [("beta", "1.5.0"), ("gamma", "0.95"), ("gamma", "0.91")]


def test_a_release_is_safe_only_from_every_trigger(check):
    found = finding(check("delta==1.0\nplots==1.4"), "layered")
    assert [trigger.variant for trigger in found.triggers] == ["main", "alone"]
    assert safe(found) == [("delta", "2.0")]
    assert [t.variant for t in finding(check("delta==1.0\nplots==1.5"), "layered").triggers] == ["alone"]


def test_a_fix_that_raises_says_so(check):
    (release,) = finding(check("eta==1.0"), "raising").safe_releases
    assert (release.version, release.raises) == ("1.2", ("ValueError",))


def test_no_safe_release_is_made_up(check):
    assert finding(check("zeta==1.0"), "unfixed").safe_releases == ()
