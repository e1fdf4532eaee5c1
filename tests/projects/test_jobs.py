import shutil

import pytest

from harness.errors import BadInput
from harness.projects.jobs import all_jobs, touched_jobs
from harness.spec.plan import parse_shard, select
from harness.spec.project import load_project
from tests.commands import commit, crashmatrix, edit

CASE = "cases/remainder-overflow"
BOTH = ["--env numpy-1.23.2", "--env numpy-1.23.3"]


def widen(folder, size):
    axis = ", ".join(map(str, range(size)))
    (folder / "matrix.yaml").write_text(
        f'environments:\n  e{{n}}: {{python: "3.12", axes: {{n: [{axis}]}}}}\n'
    )


def touched(folder, most=250):
    return [job.options for job in touched_jobs(load_project(folder), "HEAD", True, most)]


@pytest.mark.parametrize("size", [1, 7, 250, 251, 700])
def test_every_environment_is_in_exactly_one_of_at_most_250_jobs(starter, size):
    widen(starter, size)
    project = load_project(starter)
    jobs, plan = all_jobs(project, False, 250), select(project)
    shards = [plan.shard(*parse_shard(job.options.split()[-1])).environments for job in jobs]
    assert len(jobs) == min(size, 250)
    assert sorted(one.name for shard in shards for one in shard) == sorted(f"e{n}" for n in range(size))
    if size <= 250:
        assert [job.name for job in jobs] == [one.name for (one,) in shards]


def test_the_command_prints_one_line(starter):
    assert crashmatrix("plan", "--all", "--max-jobs", 1, cwd=starter).stdout == (
        '[{"number":1,"name":"1 of 1","options":"--all --shard 1/1"}]\n'
    )


@pytest.mark.parametrize(
    ("file", "old", "new", "options"),
    [
        (f"{CASE}/case.yaml", "The lowest", "The smallest", []),
        ("matrix.yaml", "# Every case", "# Each case", []),
        (f"{CASE}/remainder.py", "full(3", "full(4", BOTH),
        (f"{CASE}/case.yaml", '"-2"', '"-3"', [f"{env} --case remainder-overflow/minus-two" for env in BOTH]),
        (
            f"{CASE}/case.yaml",
            "fpe}",
            "abort}",
            [f"{env} --case remainder-overflow/minus-one" for env in BOTH],
        ),
        (f"{CASE}/case.yaml", "needs: numpy", "needs: numpy>1.23.2", BOTH[1:]),
        ("matrix.yaml", "1.23.3]", "1.23.3, 1.23.4]", ["--env numpy-1.23.4"]),
        ("matrix.yaml", "[1.23.2, 1.23.3]", "[1.23.2]", []),
        ("matrix.yaml", "2022-09-10", "2022-09-11", BOTH),
        ("docker/locks/numpy-1.23.2.json", '"bdc02c', '"000000', BOTH[:1]),
    ],
)
def test_what_a_change_touches(starter, file, old, new, options):
    commit(starter)
    edit(starter / file, old, new)
    assert touched(starter) == options


def test_a_project_in_a_subfolder_beside_links_that_leave_the_repository(starter):
    (starter / "elsewhere").symlink_to("/etc/passwd")
    commit(starter.parent)
    assert touched(starter) == []


def test_a_project_that_the_revision_lacks_is_all_new(starter, tmp_path):
    (tmp_path / "empty").mkdir()
    commit(tmp_path / "empty")
    assert touched(shutil.copytree(starter, tmp_path / "empty", dirs_exist_ok=True)) == BOTH


def test_a_wide_change_is_sharded(starter):
    widen(starter, 5)
    commit(starter)
    edit(starter / CASE / "case.yaml", '"-2"', '"-3"')
    assert touched(starter, 2) == [f"--all --shard {n}/2 --case remainder-overflow/minus-two" for n in (1, 2)]


@pytest.mark.parametrize("revision", ["no-such-branch", "--list"])
def test_an_unknown_revision_is_refused(starter, revision):
    commit(starter)
    with pytest.raises(BadInput, match="git cannot read the project at"):
        touched_jobs(load_project(starter), revision, True, 250)
