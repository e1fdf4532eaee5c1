import subprocess

import pytest

from harness.environments.tracked_files import tracked_files

FILES = {
    ".gitignore": "*.log\n!keep.log\nbuild/\n/scratch\n",
    "sub/.gitignore": "local.txt\n",
    "scratch/.gitignore": "b.txt\n",
    **dict.fromkeys(("a.py", "a.log", "keep.log", "build/x.o", "build/forced.c", "scratch/a.log"), ""),
    **dict.fromkeys(("sub/local.txt", "sub/b.log", "sub/scratch", "scratch/b.txt", "private.txt"), ""),
}


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def names(folder):
    return {path.relative_to(folder).as_posix() for path in tracked_files(folder)}


def git(folder, *words):
    return subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True, text=True).stdout


def test_it_agrees_with_git(folder):
    git(folder, "init")
    git(folder, "add", "--force", "build/forced.c")
    (folder / ".git/info").mkdir(exist_ok=True)
    (folder / ".git/info/exclude").write_text("private.txt\n")
    for place in (folder, folder / "sub"):
        assert names(place) == set(git(place, "ls-files", "-co", "--exclude-standard").split())
    assert names(folder / "scratch") == {".gitignore", "a.log"}


def test_the_rules_apply_without_a_repository(folder):
    (folder / "env").mkdir()
    (folder / "env/pyvenv.cfg").touch()
    assert names(folder) == {".gitignore", "a.py", "keep.log", "private.txt", "sub/.gitignore", "sub/scratch"}
