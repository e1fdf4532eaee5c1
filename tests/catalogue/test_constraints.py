import subprocess
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from packaging.requirements import Requirement
from uv import find_uv_bin

from harness.catalogue.build import catalogue_from
from harness.catalogue.checking import check_versions
from harness.catalogue.constraints import constraints_for
from harness.catalogue.model import shipped_catalogue
from harness.inventory import VersionList
from tests.catalogue.samples import RESULTS

# The other packages have no list of releases, like those of a user's own results.
CATALOGUE = replace(catalogue_from(RESULTS), releases={"beta": ("1.3.0", "1.3.5", "1.4.1")})
SHIPPED = shipped_catalogue()


def exclusions(listed):
    return [line for line in constraints_for(listed, CATALOGUE).splitlines() if not line.startswith("#")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("alpha>=1", ["alpha!=1.8.*,!=1.9.*,!=1.10.0,!=1.10.1,!=1.10.2,!=1.12.0"]),
        ("beta==1.3.1", []),
        ("beta>=1\ngamma", []),
        ("beta==1.3.1\ngamma==0.94", ["beta!=1.3.1,!=1.3.5,!=1.4.0", "gamma!=0.92.*,!=0.93.*,!=0.94"]),
        ("beta==1.3.1\ngamma", ["gamma!=0.92.*,!=0.93.*,!=0.94"]),
        ("epsilon==0.2.0", ["epsilon!=0.0.*,!=0.1.*,!=0.2.*,!=2.0.*,!=2.1.*,!=2.2.*"]),
        ("python==3.12.0", []),
        ("autograd==1.0.2", []),
    ],
)
def test_exclusions(listing, text, expected):
    assert exclusions(listing(text)) == expected


def test_what_pip_cannot_exclude_is_said(listing):
    text = constraints_for(listing("python==3.12.0\nbeta\ngamma"), CATALOGUE)
    assert "# interpreter is not excluded: python 3.12.0" in text
    assert "# pair is not excluded" in text


def test_exactly_the_affected_releases_are_excluded(listing):
    allowed = Requirement(exclusions(listing("alpha>=1"))[0]).specifier
    for version in (f"1.{minor}.{patch}" for minor in range(6, 14) for patch in range(4)):
        assert (version in allowed) == (not check_versions(listing(f"alpha=={version}"), CATALOGUE).findings)


@st.composite
def pins_and_a_change(draw):
    """Pins near a measurement of the shipped catalogue, and other releases of one of their packages."""
    trigger = draw(st.sampled_from([one for one in SHIPPED.triggers if not one.crates and one.measurements]))
    crashed = [found for found in trigger.measurements if found.verdict == "bad"]
    pins = draw(st.sampled_from(crashed or trigger.measurements)).versions
    package = draw(st.sampled_from([name for name in pins if name != "python"] or ["numpy"]))
    releases = draw(st.lists(st.sampled_from(SHIPPED.releases[package]), min_size=8, max_size=8))
    return {package: releases[0]} | pins, package, releases


@settings(derandomize=True, deadline=None, max_examples=15)
@given(pins_and_a_change())
def test_the_shipped_constraints_exclude_a_release_just_when_check_flags_it(drawn):
    pins, package, releases = drawn
    lines = [line for line in constraints_for(VersionList(pins=pins), SHIPPED).splitlines() if line[0] != "#"]
    allowed = {one.name: one.specifier for one in map(Requirement, lines)}.get(package)
    for release in (pins[package], *releases):
        findings = check_versions(VersionList(pins=pins | {package: release}), SHIPPED).findings
        is_excluded = allowed is not None and not allowed.contains(release, prereleases=True)
        assert is_excluded == any(package in finding.packages for finding in findings)


def test_a_real_resolver_avoids_them(listing, tmp_path):
    for version in ("1.7.1", "1.8.0+cpu", "1.9.3"):
        with zipfile.ZipFile(tmp_path / f"alpha-{version}-py3-none-any.whl", "w") as wheel:
            metadata = f"Metadata-Version: 2.1\nName: alpha\nVersion: {version}\n"
            wheel.writestr(f"alpha-{version}.dist-info/METADATA", metadata)
    (tmp_path / "constraints.txt").write_text(constraints_for(listing("alpha>=1\npython==3.12.0"), CATALOGUE))
    options = [
        "pip",
        "compile",
        "-",
        "-c",
        "constraints.txt",
        "--offline",
        "--no-index",
        "--no-cache",
        "--no-config",
        "-f",
        ".",
    ]
    resolved = subprocess.run(
        [find_uv_bin(), *options], input="alpha", cwd=tmp_path, text=True, capture_output=True, check=True
    )
    assert "alpha==1.7.1" in resolved.stdout.splitlines()
