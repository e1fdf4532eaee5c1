"""`project/` was written by the first release of format 1, and must never be generated again."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest

from harness.running.outdated import revised
from harness.running.preparation import stored_lock
from harness.spec.project import load_project
from harness.verdicts.results import encode_results, read_as_written
from tests.commands import crashmatrix, edit

PROJECT = Path(__file__).with_name("project")
SECRET = "made-up-value"


def contains(whole, part):
    """Whether JSON has all of other JSON, and perhaps more fields."""
    if isinstance(part, dict):
        return all(name in whole and contains(whole[name], value) for name, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(contains, whole, part))
    return whole == part


def test_results_and_locks_open_whole():
    written = json.loads((PROJECT / "results/results.json").read_text())
    assert contains(json.loads(encode_results(read_as_written(PROJECT / "results"))), written)
    project = load_project(PROJECT)
    for environment in project.environments:
        lock = msgspec.json.encode(stored_lock(environment, project.locks, project.root))
        assert contains(
            json.loads(lock), json.loads((project.locks / f"{environment.name}.json").read_text())
        )


def test_its_cells_stay_current_run_after_run(runners):
    cells = {cell.key: cell for cell in read_as_written(PROJECT / "results").cells}
    for _ in range(2):
        cells = revised(cells, load_project(PROJECT), runners("sandbox"))
        assert [cell.outdated for cell in cells.values()] == [False] * 8


@pytest.mark.parametrize(
    ("file", "before", "after", "outdated"),
    [
        ("cases/slow/case.yaml", "0.5", "30", {"default old", "default new"}),
        ("cases/slow/case.yaml", "0.5", "0.25", set()),
        ("cases/demo/case.yaml", "args: crash", "args: crash, timeout: 30", set()),
        ("cases/demo/case.yaml", "args: crash", "args: crash, timeout: 0.001", {"bad old", "bad new"}),
        ("cases/demo/case.yaml", "args: crash", "args: burn", {"bad old", "bad new"}),
        (
            "matrix.yaml",
            "PLACE: old}",
            "PLACE: old}, base-image: other",
            {"bad old", "raises old", "default old"},
        ),
    ],
)
def test_a_change_outdates_the_cells_that_it_could_alter(runners, tmp_path, file, before, after, outdated):
    root = shutil.copytree(PROJECT, tmp_path / "project")
    edit(root / file, before, after)
    cells = {cell.key: cell for cell in read_as_written(root / "results").cells}
    for _ in range(2):
        cells = revised(cells, load_project(root), runners("sandbox"))
        assert {f"{cell.variant} {cell.environment}" for cell in cells.values() if cell.outdated} == outdated


def test_a_secret_that_it_stored_is_not_published_again(tmp_path):
    assert SECRET in (PROJECT / "results/results.json").read_text()
    crashmatrix("merge", PROJECT / "results", "--out", tmp_path, status=0)
    assert not [file.name for file in tmp_path.iterdir() if SECRET.encode() in file.read_bytes()]
