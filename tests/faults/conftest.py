"""Sites whose caches are seeded from the user's."""

import os
from contextlib import ExitStack

import pytest

from harness.environments import base, conda, tools
from harness.environments.cache.store import Store
from harness.spec.model import Environment
from tests.faults.sites import Site, with_tiny_project


@pytest.fixture(scope="session")
def until_the_end():
    """Sites keep their images until then, so that the next test need not build the same ones."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def sites(runners, until_the_end):
    """Makes sites. They lie on the disk of the user's cache, since hard links cannot leave it."""
    store = runners("sandbox").fetcher.store
    with ExitStack() as stack:

        def make(how="--link"):
            site = Site(until_the_end.enter_context(store.scratch()), store)
            until_the_end.callback(site.remove_images)
            stack.callback(site.stop)
            tool = tools.host_entry("bubblewrap")
            site.seed(base.base_entry(base.DEFAULT_GLIBC), base.supervisor_entry(), tool, how=how)
            return site

        yield make


@pytest.fixture
def site(sites, mirror):
    """Two environments from a conda channel on loopback, and a case that crashes in one of them."""
    return with_tiny_project(sites(), mirror)


@pytest.fixture
def python_site(sites, runners, mirror):
    """Has Python 3.12 from conda-forge, and an index on loopback."""
    site, prepared = sites(), runners("sandbox").prepared(Environment(name="python-3.12", python="3.12"))
    prepared.root()
    with ExitStack() as holds:
        site.seed(conda.installed(runners("sandbox").fetcher, prepared.lock().conda, holds).name)
    # The solution is among these.
    for record in Store().records.glob("*.json"):
        if record.stat().st_size < 20_000:
            os.link(record, site.store.records / record.name)
    site.variables |= {
        "PIP_INDEX_URL": f"{mirror.url}/simple",
        "UV_DEFAULT_INDEX": None,
        "UV_INDEX_URL": None,
    }
    return site
