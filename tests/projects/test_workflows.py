"""The workflows' own steps, in the project that `init` writes, with real Docker and a local site."""

import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml

from harness.projects.origin import own_origin
from harness.projects.starting import start_project
from harness.verdicts.results import read_results
from tests.commands import commit, edit
from tests.projects.runner import Runner

WORKFLOWS = Path(__file__).parents[2] / ".github" / "workflows"
CASE = "cases/remainder-overflow/case.yaml"


class Site(SimpleHTTPRequestHandler):
    def do_GET(self):
        return self.send_error(403) if self.path.startswith("/closed") else super().do_GET()

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def runner(docker_client, tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Site, directory=site)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield Runner(tmp_path_factory.mktemp("jobs"), site, f"http://127.0.0.1:{server.server_port}")
        server.shutdown()


@pytest.fixture
def repository(tmp_path):
    start_project(tmp_path, own_origin())
    commit(tmp_path)
    return tmp_path


def test_two_nights(runner, repository):
    workflow = repository / ".github/workflows/nightly.yml"
    statuses = runner.run(repository, workflow)
    assert statuses == {"plan": 0, "numpy-1.23.2": 0, "numpy-1.23.3": 0, "publish": 0}, runner.log
    first = read_results(runner.site)
    assert [cell.outcome for cell in first.cells] == ["fpe", "pass", "pass", "pass"]
    assert first.cells[0].provenance.machine.engine == "docker"
    assert (first.shard, first.changes) == (None, ())

    # The control now crashes too, and the other job's machine is lost.
    edit(repository / CASE, '"-2"', '"-1"')
    commit(repository)
    statuses = runner.run(repository, workflow, lost=["numpy-1.23.3"])
    assert statuses == {"plan": 0, "numpy-1.23.2": 1, "numpy-1.23.3": "lost", "publish": 1}, runner.log
    second = read_results(runner.site)
    assert [(change.kind, change.variant, change.environment) for change in second.changes] == [
        ("new crash", "minus-two", "numpy-1.23.2"),
        ("lost evidence", "minus-one", "numpy-1.23.3"),
        ("lost evidence", "minus-two", "numpy-1.23.3"),
    ]
    assert [[night.outcome for night in cell.history] for cell in second.cells] == [["fpe"], ["pass"]]
    assert [gap.key for gap in second.gaps] == second.missing()
    assert "2 missing" in (runner.site / "index.html").read_text()
    assert "new crash" in runner.summary.read_text()
    assert "::error title=remainder-overflow/minus-two in numpy-1.23.2::" in runner.log


def test_a_history_that_cannot_be_fetched_is_not_replaced(runner, repository, monkeypatch):
    monkeypatch.setattr(runner, "address", f"{runner.address}/closed")
    assert runner.run(repository, WORKFLOWS / "nightly.yml") == {"plan": 1}
    assert "gave status 403" in runner.log


def test_a_pull_request_measures_what_it_touches(runner, repository):
    def run():
        commit(repository)
        return runner.run(repository, WORKFLOWS / "pull-request.yml", skip=["tests"])

    edit(repository / CASE, "The lowest", "The smallest")
    assert run() == {"plan": 0}, runner.log
    edit(repository / CASE, '"-2"', '"-1"')
    assert run() == {"plan": 0, "numpy-1.23.2": 1, "numpy-1.23.3": 0}, runner.log
    assert "minus-one" not in runner.log


def test_only_the_publishing_job_may_write():
    writers = []
    for path in WORKFLOWS.glob("*.yml"):
        workflow = yaml.safe_load(path.read_text())
        assert workflow["permissions"] == {}
        writers += [name for name, job in workflow["jobs"].items() if "write" in job["permissions"].values()]
    assert writers == ["publish"]
