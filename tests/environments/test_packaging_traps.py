"""What old packages do to a resolver, each shown by small ones that are locked, installed and imported."""

import itertools
import tomllib
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest

from harness.environments import cargo
from harness.environments.import_check import DoesNotImport, ImportFailure
from harness.environments.index import wheel_rank
from harness.environments.locks import Crate, Lock
from harness.errors import Broken, Obstacle, Unavailable
from harness.running.runner import Conditions, Runner
from harness.spec.model import Environment

DAY = datetime(2020, 6, 1, tzinfo=UTC)
YANKED = Crate("smallvec", "0.6.9", "c4488ae950c49d403731982257768f48fada354a5203fe81f9bb6f43ca9002be")


@pytest.fixture
def lock(tmp_path):
    with Runner(Conditions(engine="sandbox"), locks=tmp_path) as runner:

        def lock(*pypi, python="3.12", date=DAY):
            return runner.prepared(
                Environment(name=str(next(numbers)), python=python, pypi=pypi, date=date)
            ).lock()

        numbers = itertools.count()
        yield lock


@pytest.fixture
def index(mirror, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"{mirror.url}/simple")
    return mirror


def versions(lock):
    return {package.name: package.version for package in lock.pypi}


@pytest.mark.parametrize("spelling", ["below (>=1.7.*)", "below (>=1k)"])
def test_a_dependency_spelled_as_pip_once_allowed(lock, index, spelling):
    index.add_wheel("below", "1.8")
    index.add_wheel("above", "1.0")
    index.add_wheel("above", "2.0", requires=[spelling], source="import below")
    assert versions(lock("above")) == {"above": "2.0", "below": "1.8"}


def test_an_undeclared_need_is_added_as_of_the_date(lock, index):
    index.add_wheel("below", "1.0")
    index.add_wheel("below", "2.0", day="2021-01-01")
    index.add_wheel("above", "1.0", source="import below")
    locked = lock("above")
    assert versions(locked) == {"above": "1.0", "below": "1.0"} and "without declaring" in locked.notes[0]


def test_a_package_that_does_not_import_is_broken(lock, index):
    index.add_wheel("above", "1.0", source="import nowhere")
    with pytest.raises(Broken, match="No module named 'nowhere'"):
        lock("above")


def test_every_failure_of_the_import_check_is_a_value(lock, index):
    wrapped = "try:\n import _gone.part\nexcept ImportError:\n raise RuntimeError('reinstall')"
    index.add_wheel("above", "1.0", source=wrapped)
    index.add_wheel("below", "1.0", source="import ctypes; ctypes.CDLL('libgone.so.1')")
    with pytest.raises(DoesNotImport) as raised:
        lock("above", "below")
    above, below = raised.value.failures
    assert raised.value.obstacle is Obstacle.IMPORT_FAILS
    assert above == ImportFailure("above", "RuntimeError", "reinstall", missing_module="_gone")
    assert (below.exception_type, below.missing_soname) == ("OSError", "libgone.so.1")


def test_wheels_are_ranked_for_a_free_threaded_python():
    tags = ["cp314-cp314t-linux_x86_64", "cp314-cp314-linux_x86_64", "cp39-abi3-linux_x86_64", "py3-none-any"]
    for python, fitting in (("3.14.2t", [0, 3]), ("3.14.2", [1, 2, 3])):
        ranks = [wheel_rank(f"p-1-{tag}.whl", python, "2.28") for tag in tags]
        assert [index for index, rank in enumerate(ranks) if rank is not None] == fitting


def test_the_date_holds_back_all_but_exact_pins(lock, index):
    for name in ("above", "below"):
        index.add_wheel(name, "1.0")
    index.add_wheel("below", "2.0", day="2020-06-02")
    index.add_wheel("above", "2.0", day="2021-01-01", requires=["below"], yanked=True)
    assert versions(lock("above==2.0")) == {"above": "2.0", "below": "1.0"}
    with pytest.raises((Broken, Unavailable), match="as of 2020-06-01"):
        lock("below>1")


def test_an_index_without_dates_never_passes_for_one_with_them(lock, index):
    index.add_wheel("above", "1.0", day=None)
    with pytest.raises((Broken, Unavailable), match=r"upload|publish"):
        lock("above")


def test_a_source_only_dependency_is_built_with_tools_from_after_the_date(lock):
    locked = lock("pillow==4.2.1", python="3.6", date=datetime(2017, 8, 1, tzinfo=UTC))
    (source,) = (package for package in locked.pypi if package.built_with)
    assert source.file == "olefile-0.44.zip"
    assert "setuptools" in [tool.name for tool in source.built_with]


def test_crates_are_held_at_the_date_and_vendored_even_when_yanked(runners):
    fetcher = runners("sandbox").fetcher
    (crate,) = cargo.resolve(fetcher, ["smallvec"], datetime(2020, 9, 1, tzinfo=UTC))
    assert (crate.name, crate.version) == ("smallvec", "1.4.2")
    with ExitStack() as holds:
        folder = cargo.vendored(fetcher, Lock(crates=(crate, YANKED)), holds)
        assert sorted(path.name for path in folder.glob("vendor/*")) == ["smallvec-0.6.9", "smallvec-1.4.2"]
        assert tomllib.loads((folder / "config").read_text())["net"]["offline"]
        with pytest.raises(Unavailable, match="checksum"):
            cargo.vendored(fetcher, Lock(crates=(Crate("smallvec", "1.4.2", "0" * 64),)), holds)
