"""That the project runs, and that its copy of crashmatrix installs, is shown in test_workflows.py."""

import zipfile
from pathlib import Path

import pytest

from harness.errors import BadInput
from harness.projects.origin import files_under, named_origin, public_address
from harness.projects.starting import start_project
from harness.running.preparation import current_lock
from harness.spec.project import load_project
from tests.commands import crashmatrix

ROOT = Path(__file__).parents[2]
ORIGIN = named_origin("git+https://example.org/crashmatrix@v1")
WORKFLOW = ".github/workflows/nightly.yml"


def test_a_new_project_is_locked_and_has_our_own_workflow(starter):
    project = load_project(starter)
    locks = [current_lock(one, project.locks, project.root) for one in project.environments]
    assert [lock.packages["numpy"] for lock in locks] == ["1.23.2", "1.23.3"]
    assert not (starter / WORKFLOW).is_symlink()
    assert (starter / WORKFLOW).read_text() == (ROOT / WORKFLOW).read_text()


def test_a_local_copy_goes_along_as_a_wheel(tmp_path):
    assert crashmatrix("init", tmp_path).returncode == 0
    requirement = (tmp_path / ".github/crashmatrix.txt").read_text().splitlines()[-1]
    with zipfile.ZipFile(tmp_path / requirement) as wheel:
        assert wheel.read(f"harness/projects/starter/{WORKFLOW}") == (ROOT / WORKFLOW).read_bytes()
        assert not [name for name in wheel.namelist() if name.endswith((".pyc", "direct_url.json"))]


@pytest.mark.parametrize("name", ["matrix.yaml", "cases/remainder-overflow/remainder.py", "docker"])
def test_nothing_is_written_where_a_file_is_in_the_way(tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(BadInput, match=r"(?i)nothing was written"):
        start_project(tmp_path, ORIGIN)
    assert (sorted(tmp_path.rglob("*")), files_under(tmp_path)) == (before, {name: b"mine"})


def test_a_repository_keeps_its_own_noxfile(tmp_path):
    (tmp_path / "noxfile.py").write_text("mine")
    written, kept = start_project(tmp_path, ORIGIN)
    assert (kept, (tmp_path / "noxfile.py").read_text()) == (["noxfile.py"], "mine")
    assert "matrix.yaml" in written


@pytest.mark.parametrize(
    ("record", "address"),
    [
        ({}, None),
        ({"url": "file:///src", "vcs_info": {"vcs": "git", "commit_id": "abc"}}, None),
        (
            {
                "url": "ssh://git@example.org/c",
                "vcs_info": {"vcs": "git", "commit_id": "abc"},
                "subdirectory": "s",
            },
            "git+ssh://git@example.org/c@abc#subdirectory=s",
        ),
        (
            {"url": "https://example.org/c.whl", "archive_info": {"hashes": {"sha256": "12"}}},
            "https://example.org/c.whl#sha256=12",
        ),
    ],
)
def test_a_public_origin_is_pinned(record, address):
    assert public_address(record) == address


@pytest.mark.parametrize(
    "source",
    [
        "crashmatrix",
        "crashmatrix==0.1",
        "",
        "https://example.org/a\nother",
        "git+https://token@example.org/c",
    ],
)
def test_a_bare_name_or_a_secret_is_no_source(source):
    with pytest.raises(BadInput):
        named_origin(source)


def test_a_named_checkout_is_known_to_be_local():
    assert named_origin(str(ROOT)).is_on_this_machine
    assert not named_origin("crashmatrix @ git+ssh://git@example.org/c").is_on_this_machine
