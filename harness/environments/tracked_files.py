"""The files of a folder that git would track, found without git, and with or without a repository."""

import os
from collections.abc import Iterator
from pathlib import Path

# What marks a virtual environment, a conda environment or a tool's cache, which few bother to ignore.
_GENERATED = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")


class GitRules:
    """The ignore rules and the index that apply in `folder`, an absolute path.

    Outside a repository, the .gitignore files from `top` down apply. A folder that is itself ignored was
    still asked for, so only the rules inside it apply.
    """

    def __init__(self, folder: Path, top: Path | None = None) -> None:
        from dulwich.errors import NotGitRepository
        from dulwich.ignore import IgnoreFilterManager
        from dulwich.repo import Repo

        self._root = top or folder
        self._ignores = IgnoreFilterManager(str(self._root), [], ignorecase=False)
        self._indexed: set[Path] = set()
        try:
            with Repo.discover(folder) as repository:
                self._root, self._ignores = Path(repository.path), IgnoreFilterManager.from_repo(repository)
                files = [Path(os.fsdecode(name)) for name in repository.open_index()]
                self._indexed = {*files, *(parent for file in files for parent in file.parents)}
        except NotGitRepository:
            pass
        if self.ignores(folder):
            self._root, self._indexed = folder, set()
            self._ignores = IgnoreFilterManager(str(folder), [], ignorecase=False)

    def ignores(self, path: Path) -> bool:
        if self._root not in path.parents or (relative := path.relative_to(self._root)) in self._indexed:
            return False
        is_folder = path.is_dir() and not path.is_symlink()
        if path.name in (".git", "__pycache__") or any(os.path.exists(path / name) for name in _GENERATED):
            return True
        return bool(self._ignores.is_ignored(relative.as_posix() + "/" * is_folder))

    def files(self, folder: Path) -> Iterator[Path]:
        """Its files and links, in order, submodules included. Links are not followed."""
        rules = GitRules(folder) if folder != self._root and (folder / ".git").exists() else self
        for path in sorted(folder.iterdir()):
            if rules.ignores(path):
                continue
            if path.is_symlink() or path.is_file():
                yield path
            elif path.is_dir():
                yield from rules.files(path)


def tracked_files(folder: Path) -> Iterator[Path]:
    """The absolute paths of what `git add --all` would leave in the index."""
    folder = folder.resolve()
    return GitRules(folder).files(folder)
