"""`bisect --repo` and `--commits`, on real repositories and in a real engine."""

import json
import signal
import subprocess
import sys

import pytest

from tests.building.repositories import BAD, GOOD, NATIVE, SEGFAULT, snapshot
from tests.commands import crashmatrix


def found(answer):
    return [(one["change"], one["commit"]) for one in answer["commits"]]


def test_each_edge_between_releases_without_wheels_leads_to_its_commit(repo, ask, mirror, runners):
    runners("sandbox")  # the supervisor's own packages are not on this index
    repo.commit("Use C", NATIVE)
    releases = [repo.release("1.0")]
    repo.git("checkout", "-qb", "feature")
    repo.pages(2)
    arrival = repo.commit("Write through a pointer", SEGFAULT)
    repo.pages(2)
    repo.git("checkout", "-q", "main")
    repo.pages(9)
    merge = repo.merge("feature")
    repo.git("checkout", "-qb", "maintenance")
    releases.append(repo.release("1.1"))  # which is no ancestor of 1.2
    repo.git("checkout", "-q", "main")
    repo.pages(6)
    fix = repo.commit("Leave the pointer alone", NATIVE)
    repo.pages(6)
    releases.append(repo.release("1.2"))
    for release in releases:
        mirror.add_file("tiny", *release, day="2025-03-01")
    repo.write({"core.c": "work in progress"})
    before = snapshot(repo.path)

    answer = ask(
        "bisect", "tiny", "--repo", repo.path, variables={"UV_DEFAULT_INDEX": f"{mirror.url}/simple"}
    )

    assert found(answer) == [("introduced", arrival), ("fixed", fix)]
    assert answer["commits"][0]["merge"] == merge
    assert f'First fixed: 1.2, by {fix[:10]} "Leave the pointer alone"' in answer["answer"][0]
    # Of some thirty commits, only those with other inputs are built.
    assert sum(tried["built"] for one in answer["commits"] for tried in one["tried"]) <= 9
    assert snapshot(repo.path) == before


def test_a_crash_that_needs_optimization_is_found_too(repo, ask):
    backend = (repo.path / "backend.py").read_text().replace('"-c"', '"-O2", "-c"')
    old = repo.commit("Use C", NATIVE | {"backend.py": backend})
    source = "void run(void) {\n#ifdef __OPTIMIZE__\n*(volatile int *)0 = 1;\n#endif\n}"
    culprit = repo.commit("Go wrong", {"core.c": source})
    repo.pages(1)
    [answer] = ask("bisect", "--commits", f"{old}..", "--repo", repo.path)["commits"]
    assert (answer["commit"], answer["flavour"]) == (culprit, "symbols")


def test_commits_that_do_not_build_leave_candidates(repo, ask):
    backend = (repo.path / "backend.py").read_text()
    repo.pages(3)
    broken = repo.commit("Break the build", {"backend.py": "raise SystemExit('error: half done')"})
    culprit = repo.commit("Go wrong", BAD)
    mended = repo.commit("Mend the build", {"backend.py": backend})
    repo.pages(3)
    [answer] = ask("bisect", "--commits", f"{repo.first}..", status=3, cwd=repo.path)["commits"]
    assert (answer["commit"], answer["candidates"]) == (None, [broken, culprit, mended])
    assert "error: half done" in answer["reason"]


def test_a_fix_is_found_on_a_branch_that_forked_before_the_crash(repo, ask):
    repo.git("checkout", "-qb", "early")
    repo.commit("Add a module", {"tiny/other.py": ""})
    fix = repo.commit("Never abort", {"tiny/__init__.py": "def run(): pass"})
    repo.pages(1)
    repo.git("checkout", "-q", "main")
    bad = repo.commit("Go wrong", BAD)
    repo.merge("early")
    before = snapshot(repo.path)
    assert found(ask("bisect", "--commits", f"{bad}..main", "--repo", repo.path)) == [("fixed", fix)]
    assert snapshot(repo.path) == before


def test_a_crash_that_was_backported_is_followed_to_its_fix_on_the_main_line(repo, ask):
    repo.pages(8)
    original = repo.commit("Go wrong", BAD)
    fix = repo.commit("Go right", GOOD)
    repo.git("checkout", "-qb", "maintenance", repo.first)
    repo.git("cherry-pick", original)
    repo.git("checkout", "-q", "main")
    repo.commit("Add to a module", {"tiny/state.py": "BAD = False  # for good"})
    assert found(ask("bisect", "--commits", "maintenance..main", "--repo", repo.path)) == [("fixed", fix)]


def test_a_module_that_the_build_also_runs_does_not_mislead(repo, ask):
    old = repo.commit("Generate the state", {"tiny/generate.py": "TEXT = 'BAD = False'"})
    repo.commit("Tidy", {"tiny/generate.py": "TEXT = 'BAD = False'  # tidy"})
    culprit = repo.commit("Go wrong", {"tiny/generate.py": "TEXT = 'BAD = True'"})
    for comment in "ab":
        repo.commit("Tidy", {"tiny/generate.py": f"TEXT = 'BAD = True'  # {comment}"})
    assert found(ask("bisect", "--commits", f"{old}..", "--repo", repo.path)) == [("introduced", culprit)]


def test_a_crash_that_comes_and_goes_is_not_blamed_on_a_later_commit(repo, ask):
    repo.commit("Tidy", {"tiny/state.py": "BAD = False  # tidy"})
    race = "import os; BAD = os.urandom(1)[0] < 190"
    culprit = repo.commit("Race", {"tiny/state.py": race})
    repo.commit("Tidy", {"tiny/state.py": f"{race}  # tidy"})
    answer = ask("bisect", "--commits", f"{repo.first}..", "--repo", repo.path, attempts=16)
    assert found(answer) == [("introduced", culprit)]


def test_an_interruption_leaves_the_candidates_so_far(repo, ask, tmp_path):
    backend = (repo.path / "backend.py").read_text()
    slow = repo.commit("Take long", {"backend.py": "import time; time.sleep(600)"})
    last = repo.commit("Go wrong", {"backend.py": backend, **BAD})
    words = [
        "bisect",
        tmp_path / "repro.py",
        f"--commits={repo.first}..",
        "--python=3.12",
        "--attempts=1",
        "--json",
    ]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-m", "harness", *words], cwd=repo.path, **streams) as process:
        next(line for line in process.stderr if "The ends differ" in line)
        process.send_signal(signal.SIGINT)
        [answer] = json.loads(process.communicate(timeout=60)[0])["commits"]
    assert (answer["commit"], answer["candidates"]) == (None, [slow, last])


def test_ends_that_do_not_differ_give_no_commit(repo, ask):
    old = repo.commit("Go wrong", BAD)
    repo.pages(2)
    answer = ask("bisect", "--commits", f"{old}..", "--repo", repo.path, status=3)
    assert answer["commits"] == []
    assert "crash when built here" in answer["answer"][0]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--commits", "main"], "not a range"),
        (["--commits", "nowhere..main"], "no commit 'nowhere'"),
        (["--commits", "main..main"], "no commits in"),
        (["tiny", "--repo", ".."], "not a git repository"),
        ([], "nothing to search"),
    ],
)
def test_bad_input_is_refused_before_any_work(repo, arguments, said):
    assert said in crashmatrix("bisect", "backend.py", *arguments, status=2, cwd=repo.path).stderr
