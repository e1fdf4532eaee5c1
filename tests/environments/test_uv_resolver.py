"""Each phrase that we read in uv's messages and debug log. A failure here means that uv has changed one."""

import pytest
from packaging.specifiers import SpecifierSet

from harness.environments.cache.store import Store
from harness.environments.uv_resolver import UvRequest, ask_uv
from harness.errors import Broken, Obstacle, Unavailable


@pytest.fixture
def ask(mirror, monkeypatch, tmp_path):
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"{mirror.url}/simple")
    mirror.add_wheel("tiny", "1.0")
    return lambda *requirements: ask_uv(Store(tmp_path), UvRequest(requirements, "3.12.1", "2.28"))


def test_a_plain_resolution_passes_nothing_over(ask):
    answer = ask("tiny")
    assert [release.pin for release in answer.chosen] == [("tiny", "1.0")]
    assert (answer.error, answer.unreadable, answer.passed_over) == (None, None, {})


def test_a_release_with_unreadable_metadata_is_named(ask, mirror):
    mirror.add_wheel("tiny", "2.0", requires=["below (>=1k)"])
    assert ask("tiny").unreadable == ("tiny", "2.0")


def test_a_newer_release_without_a_wheel_is_seen_to_be_passed_over(ask, mirror):
    mirror.add_file("tiny", "tiny-2.0.tar.gz", b"never opened")
    answer = ask("tiny>=1,<3,!=1.5")
    assert answer.chosen[0].version == "1.0"
    allowed = answer.passed_over["tiny"]
    assert allowed == [SpecifierSet(">=1,<1.5"), SpecifierSet(">1.5,<3")]
    assert ask("tiny==2.0").passed_over == {"tiny": [SpecifierSet("==2.0")]}


@pytest.mark.parametrize(
    ("requirements", "kind", "obstacle"),
    [
        (["absent"], Unavailable, None),
        (["tiny==9"], Unavailable, None),
        (["tiny==2.0"], Unavailable, Obstacle.NO_WHEEL),
        (["tiny==3.0"], Broken, Obstacle.NO_WHEEL),
        (["tiny==1.0", "above"], Broken, None),
    ],
)
def test_each_kind_of_failure_is_told_apart(ask, mirror, requirements, kind, obstacle):
    mirror.add_wheel("tiny", "2.0", tag="cp37-cp37m-manylinux1_x86_64")
    mirror.add_file("tiny", "tiny-3.0.tar.gz", b"never opened")
    mirror.add_wheel("above", "1.0", requires=["tiny<1"])
    error = ask(*requirements).error
    assert (type(error), error.obstacle) == (kind, obstacle)
    assert error.message.startswith("No solution for Python 3.12.1: Because")


def test_an_index_that_fails_is_no_conflict(ask, mirror):
    mirror.faults["/simple/tiny/"] = [400]
    error = ask("tiny").error
    assert isinstance(error, Unavailable) and error.message.startswith("Cannot read the PyPI index")
