"""Real engines and real, small environments. They share the user's cache, so only a first run downloads."""

import functools
from contextlib import ExitStack

import pytest

from harness.engines.daemon import connect
from harness.engines.session import pack_files
from harness.errors import MachineFault
from harness.running.runner import Conditions, Runner
from harness.spec.model import CASE_FOLDER, Environment, Limits
from tests.faults.servers import Mirror


@functools.cache
def why_no_docker():
    try:
        connect().close()
    except MachineFault as error:
        return error.message
    return None


@pytest.fixture(scope="session")
def docker_client():
    if reason := why_no_docker():
        pytest.skip(reason)
    return connect()


@pytest.fixture(scope="session", params=["sandbox", "docker"])
def engine(request):
    """The name of each engine in turn."""
    if request.param == "docker" and (reason := why_no_docker()):
        pytest.skip(reason)
    return request.param


@pytest.fixture(scope="session")
def runners():
    with ExitStack() as stack:
        yield functools.cache(lambda engine: stack.enter_context(Runner(Conditions(engine=engine))))


@pytest.fixture
def runner(runners, engine):
    return runners(engine)


@pytest.fixture
def mirror():
    """A server on loopback that stands for a PyPI index, a conda channel, a proxy, or any other host."""
    with Mirror() as server:
        yield server


@pytest.fixture
def attempt(runner):
    """Runs a Python program once and gives what the supervisor saw."""

    def run(source, *, python="3.12", timeout=10, trace=True, limits=None, command=None, variables=None):
        root = runner.prepared(Environment(name=f"python-{python}", python=python)).root()
        files = pack_files({"program.py": source.encode()})
        command = command or ["python", f"{CASE_FOLDER}/program.py"]
        return runner.sessions.use(
            root,
            limits or Limits(),
            lambda session: session.attempt(files, command, variables or {}, timeout, trace=trace)[0],
        )

    return run
