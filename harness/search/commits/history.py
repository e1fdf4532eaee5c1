"""What a search needs to know of a repository's history: tags, lines of descent, and what commits change."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from packaging.utils import canonicalize_name

from harness.environments.building.git import GitFails, open_repository
from harness.environments.building.projects import ProjectFacts, facts_of, version_in
from harness.environments.building.sources import PROJECT_FILES, commit_source, is_aside
from harness.environments.cache.store import Store
from harness.errors import BadInput
from harness.spec.versions import parse_version
from harness.text import listed, quoted

DEEPEN = "The clone is shallow: git fetch --unshallow --tags deepens it."
_PLAIN_PREFIXES = ("", "v", "rel", "release", "version")


class Commit(NamedTuple):
    hash: str
    parents: tuple[str, ...]
    subject: str
    author: str
    written: str  # the author's date, in ISO format. A cherry-pick keeps it


class FileChange(NamedTuple):
    path: str
    status: str  # git's letter: A for added, D for deleted, M for modified, T for another type of file
    old: str  # hashes of the content
    new: str
    is_submodule: bool


class History:
    """The repository that holds `path`, which is its top or a project's folder in it."""

    def __init__(self, store: Store, path: Path, holds: ExitStack) -> None:
        self._store = store
        try:
            self.repository, self._folder = open_repository(store, path.resolve(strict=True), holds)
        except (GitFails, OSError) as error:
            why = error.message if isinstance(error, GitFails) else error.strerror
            raise BadInput(
                f"{path} is not a git repository: {why}", "Give --repo a clone's folder."
            ) from None
        self.commit = cache(self._read_commit)

    def ends(self, text: str) -> tuple[str, str]:
        """The two commits of OLD..NEW. As in git, an end that is left out is HEAD."""
        if not (parts := re.fullmatch(r"(.*?)\.\.(?!\.)(.*)", text)) or "..." in text:
            raise BadInput(f"{quoted(text)} is not a range of commits.", "Write it as in v1.2.0..main.")
        old, new = (self._named(name or "HEAD") for name in parts.groups())
        if self.is_ancestor(new, old):
            hint = "Put the older commit first, whichever of the two crashes."
            raise BadInput(f"There are no commits in {text}.", hint)
        return old, new

    def release(self, package: str, version: str) -> str:
        """The commit that a release was tagged at."""
        tags = self.repository.text("for-each-ref", "--format=%(refname:strip=2)", "refs/tags").splitlines()
        same = [tag for tag in tags if parse_version(version_in(tag) or "0!0.dev0") == parse_version(version)]

        def is_ours(tag: str) -> bool:
            """A repository with several projects names each one in its tags."""
            prefix = canonicalize_name(re.sub(r"[-_/@ ]*[vV]?\.?\d[^/]*$", "", tag).rpartition("/")[2])
            return prefix in (*_PLAIN_PREFIXES, package)

        if chosen := sorted(filter(is_ours, same), key=lambda tag: package not in canonicalize_name(tag)):
            return self._named(f"refs/tags/{chosen[0]}")
        if len(same) == 1:
            return self._named(f"refs/tags/{same[0]}")
        found = f"several tags for {version}: {listed(same)}" if same else f"no tag for {version}"
        hint = (
            DEEPEN if self.repository.is_shallow else "Fetch its tags, or name both commits with --commits."
        )
        raise BadInput(f"The repository has {found}.", hint)

    def project(self, commit: str, package: str | None = None) -> tuple[Path, ProjectFacts]:
        """The project's folder and facts at a commit. Of several projects, the one named `package`."""
        files = map(PurePosixPath, self.repository.tree(commit))
        folders = {
            str(file.parent) for file in files if file.name in PROJECT_FILES and not is_aside(str(file))
        }
        found = []
        for folder in (
            [self._folder] if self._folder else sorted(folders, key=lambda one: (one != ".", len(one)))
        ):
            path = self.repository.folder / folder
            found.append((path, facts_of(commit_source(self._store, path, commit))))
            if package in (None, found[-1][1].name):
                return found[-1]
        if not found:
            hint = "It needs a pyproject.toml or a setup.py."
            raise BadInput(f"Commit {commit[:10]} of {self.repository.folder} has no Python project.", hint)
        return found[0]  # setup.py may compute the name, and then only a build tells it

    def fork(self, one: str, other: str) -> str | None:
        """The newest commit that both descend from."""
        return self.repository.ask("merge-base", one, other)

    def is_ancestor(self, one: str, other: str) -> bool:
        return self.fork(one, other) == one

    def descent(self, ancestor: str, tip: str) -> list[str]:
        """One line from after `ancestor` up to `tip`, along first parents wherever they lead to it."""
        rows = self.repository.text("rev-list", "--parents", "--ancestry-path", tip, f"^{ancestor}", "--")
        parents = {row.split()[0]: row.split()[1:] for row in rows.splitlines()}
        line = []
        while tip != ancestor:
            line.append(tip)
            tip = next(parent for parent in parents[tip] if parent == ancestor or parent in parents)
        return line[::-1]

    def between(self, cleared: Sequence[str], tip: str) -> list[str]:
        """Every commit that `tip` has and none of `cleared` has, oldest first."""
        excluded = (f"^{commit}" for commit in cleared)
        return self.repository.text("rev-list", "--topo-order", "--reverse", tip, *excluded, "--").split()

    def copy_of(self, commit: str, after: str, tip: str) -> str | None:
        """The commit in `after..tip` that another branch's commit was cherry-picked from, or to."""
        original = self.commit(commit)
        rows = self.repository.text("log", "--format=%H %aI %s", f"{after}..{tip}", "--").splitlines()
        fields = (row.split(" ", 2) for row in rows)
        return next((one[0] for one in fields if one[1:] == [original.written, original.subject]), None)

    def merged(self, commit: str, other: str) -> str | None:
        """A new commit that merges the two, in our cache and not in the repository. None if they conflict."""
        tree = self.repository.ask("merge-tree", "--write-tree", commit, other)
        identity = ("-c", "user.name=crashmatrix", "-c", "user.email=crashmatrix@localhost")
        options = ("--no-gpg-sign", "-p", commit, "-p", other, "-m", f"Merge {other}")
        return tree and self.repository.text(*identity, "commit-tree", *options, tree)

    def steps(self, line: Sequence[str]) -> list[list[FileChange]]:
        """What differs between each two neighbours of a line of commits."""
        options = ("--stdin", "--always", "-r", "-z", "--no-renames", "--ignore-submodules=none")
        pairs = (f"{new} {old}" for old, new in pairwise(line))
        words = iter(self.repository.text("diff-tree", *options, given=pairs).split("\0"))
        found: list[list[FileChange]] = []
        for word in filter(None, words):
            if word.startswith(":"):
                _, mode, old, new, status = word.split()
                found[-1].append(FileChange(next(words), status, old, new, mode == "160000"))
            else:
                found.append([])
        return found

    def _named(self, revision: str) -> str:
        if commit := self.repository.commit(revision):
            return commit
        hint = (
            DEEPEN if self.repository.is_shallow else "Give a hash, a tag or a branch that `git log` knows."
        )
        raise BadInput(f"The repository has no commit {quoted(revision)}.", hint)

    def _read_commit(self, commit: str) -> Commit:
        fields = self.repository.text("log", "-1", "--format=%P%x00%s%x00%an%x00%aI", commit, "--")
        parents, subject, author, written = fields.split("\0")
        return Commit(commit, tuple(parents.split()), subject, author, written)
