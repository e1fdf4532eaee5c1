"""The workflows' own steps, in the project that `init` writes, with real Docker and a local site."""

import functools
import json
import re
import shutil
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
API = "/api/repos/team/crashes"
CASE = "cases/remainder-overflow/case.yaml"


class GitHub(SimpleHTTPRequestHandler):
    """The site, and the three requests that the workflow makes of GitHub's API."""

    def do_GET(self):
        runner = self.server.runner
        if self.path == f"{API}/pages":
            return (
                self.answer({"build_type": "workflow", "html_url": runner.pages})
                if runner.pages
                else self.send_error(404)
            )
        if self.path.startswith(f"{API}/actions/artifacts?name=table"):
            runs = [
                {"id": id, "head_repository_id": 1}
                for id, run in enumerate(runner.runs)
                if (run / "table").exists()
            ]
            runs.append({"id": 999, "head_repository_id": 2})  # a fork's
            runs = [run | {"head_branch": "main", "repository_id": 1} for run in runs]
            return self.answer(
                {"artifacts": [{"created_at": run["id"], "workflow_run": run} for run in runs]}
            )
        return self.send_error(403) if self.path.startswith("/closed") else super().do_GET()

    def do_PUT(self):
        return (
            self.answer({})
            if self.path == f"{API}/actions/workflows/nightly.yml/enable"
            else self.send_error(404)
        )

    def answer(self, document):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def github(docker_client, tmp_path_factory):
    if not shutil.which("jq"):
        pytest.skip("jq is not installed")
    site = tmp_path_factory.mktemp("site")
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(GitHub, directory=site)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        server.runner = Runner(
            tmp_path_factory.mktemp("jobs"), site, f"http://127.0.0.1:{server.server_port}"
        )
        yield server
        server.shutdown()


@pytest.fixture
def runner(github):
    github.runner.pages = None
    github.runner.runs.clear()
    return github.runner


@pytest.fixture
def repository(tmp_path):
    start_project(tmp_path, own_origin())
    commit(tmp_path)
    return tmp_path


def test_a_night_without_pages_and_then_one_with(runner, repository):
    workflow = repository / ".github/workflows/nightly.yml"
    statuses = runner.run(repository, workflow)
    assert statuses == dict.fromkeys(
        ("plan", "numpy-1.23.2", "numpy-1.23.3", "merge", "keep the schedule"), 0
    ), runner.log
    first = read_results(runner.runs[0] / "table")
    assert [cell.outcome for cell in first.cells] == ["fpe", "pass", "pass", "pass"]
    assert first.cells[0].provenance.machine.engine == "docker"
    assert (first.shard, first.changes) == (None, ())

    # The control now crashes too, and the other job's machine is lost.
    edit(repository / CASE, '"-2"', '"-1"')
    commit(repository)
    runner.pages = f"{runner.address}/"
    statuses = runner.run(repository, workflow, lost=["numpy-1.23.3"], skip=["schedule"])
    assert statuses == {"plan": 0, "numpy-1.23.2": 1, "numpy-1.23.3": "lost", "merge": 1, "publish": 0}, (
        runner.log
    )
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


def test_a_history_that_cannot_be_fetched_is_not_replaced(runner, repository):
    runner.pages = f"{runner.address}/closed"
    assert runner.run(repository, WORKFLOWS / "nightly.yml") == {"plan": 1, "keep the schedule": 0}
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


def test_no_job_that_runs_a_case_may_write():
    writers = {}
    for path in WORKFLOWS.glob("*.yml"):
        workflow = yaml.safe_load(path.read_text())
        assert workflow["permissions"] == {}
        for name, job in workflow["jobs"].items():
            if "write" in job["permissions"].values() or "CRASHMATRIX_REGISTRY_TOKEN" in str(job):
                writers[name] = re.findall(
                    r"crashmatrix run .*", "\n".join(s.get("run", "") for s in job["steps"])
                )
    assert writers.keys() == {"images", "publish", "schedule"}
    assert all("--images-only" in command for commands in writers.values() for command in commands)
