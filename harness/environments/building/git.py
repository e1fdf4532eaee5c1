"""Reading a git repository without writing to it."""

import io
import os
import subprocess
from collections.abc import Iterable
from contextlib import ExitStack
from datetime import UTC, date, datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from harness.environments.cache.store import Store
from harness.environments.faults import publishable
from harness.environments.settings import registries_only
from harness.errors import BadInput, MachineFault
from harness.files import digest_of

SUBMODULE = 0o160000  # the mode under which a tree names a commit of another repository
# A hook or an outer git command sets these, and they would point ours at its repository.
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
_SETTINGS = ("gc.auto=0", "maintenance.auto=false", "core.fsmonitor=false", "log.showSignature=false")


class GitFails(BadInput):
    """A git command ended with an error."""


class TreeEntry(NamedTuple):
    mode: int
    hash: str


class Repository:
    """A checkout or a bare repository.

    What a partial clone lacks is fetched into `own_objects`. Without that folder, nothing is fetched.
    """

    def __init__(self, folder: Path, own_objects: Path | None = None) -> None:
        self.folder, self._own_objects = folder, own_objects
        self._variables = {name: value for name, value in os.environ.items() if name not in _INHERITED}
        self._variables |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
        if (folder / "objects").is_dir() and (folder / "HEAD").is_file():
            # A submodule's repository names a folder of the checkout, which need not be there any more.
            self._variables |= {"GIT_DIR": ".", "GIT_WORK_TREE": "."}
        if own_objects is None or registries_only():
            self._variables["GIT_ALLOW_PROTOCOL"] = "file" if own_objects else "none"
        if own_objects:
            theirs = (folder / self.text("rev-parse", "--git-path", "objects")).resolve()
            self._variables |= {
                "GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{theirs}"',
                "GIT_OBJECT_DIRECTORY": str(own_objects),
            }

    def run(self, *arguments: str, given: Iterable[str] = ()) -> bytes:
        """What a git command prints, with the lines of `given` as its input."""
        command = ["git", *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments]
        lines = "".join(f"{line}\n" for line in given).encode()
        try:
            done = subprocess.run(
                command, cwd=self.folder, env=self._variables, input=lines, capture_output=True
            )
        except FileNotFoundError as error:
            raise MachineFault(
                f"Reading the repository in {self.folder} needs git.", "Install git."
            ) from error
        if done.returncode:
            raise GitFails(f"git cannot read {self.folder}: {publishable(os.fsdecode(done.stderr))}")
        return done.stdout

    def text(self, *arguments: str, given: Iterable[str] = ()) -> str:
        return os.fsdecode(self.run(*arguments, given=given)).rstrip("\n")

    def ask(self, *arguments: str) -> str | None:
        """Like `text`, for a command that fails when there is no answer."""
        try:
            return self.text(*arguments)
        except GitFails:
            return None

    def commit(self, revision: str) -> str | None:
        """The full hash of the commit that a tag, a branch or a short hash names."""
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")

    def day(self, commit: str) -> date:
        seconds = self.text("rev-list", "--timestamp", "--max-count=1", commit, "--").split()[0]
        return datetime.fromtimestamp(int(seconds), UTC).date()

    def last_tag(self, commit: str) -> str | None:
        """The nearest tag that looks like a version, among the commit and its ancestors."""
        return self.ask("describe", "--tags", "--abbrev=0", "--match=*[0-9].[0-9]*", commit)

    @cached_property
    def is_shallow(self) -> bool:
        return self.text("rev-parse", "--is-shallow-repository") == "true"

    def tree(self, commit: str) -> dict[str, TreeEntry]:
        """Every file and submodule of a commit, by its path."""
        rows = (row.partition("\t") for row in self.text("ls-tree", "-rz", "--full-tree", commit).split("\0"))
        return {path: TreeEntry(int(about[:6], 8), about.split()[2]) for about, _, path in rows if path}

    def blobs(self, commit: str, hashes: Iterable[str]) -> dict[str, bytes]:
        """The contents of some of a commit's files, by hash. Those that cannot be had are left out."""
        wanted = set(hashes)
        if self._promisor and (lacking := wanted & self._lacking(commit)):
            # Left to itself, git would ask the remote for one file at a time, and stop at the first failure.
            options = ("--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:none")
            try:
                fetch = ("-c", "fetch.negotiationAlgorithm=noop", "fetch", *options, "--stdin")
                self.run(*fetch, self._promisor, given=lacking)
            except GitFails:
                wanted -= lacking
        stream, found = io.BytesIO(self.run("cat-file", "--batch", given=wanted)), {}
        while header := stream.readline().decode().split():
            if header[1] != "missing":
                found[header[0]] = stream.read(int(header[2]) + 1)[:-1]
        return found

    def submodule(self, commit: str, path: str, pinned: str) -> "Repository | None":
        """The local clone that holds the commit `pinned` of the submodule at `path`."""
        listing = self.ask("config", "-z", f"--blob={commit}:.gitmodules", "--get-regexp", r"\.path$") or ""
        keys = (row.partition("\n")[0] for row in listing.split("\0") if row.partition("\n")[2] == path)
        names = [key.removeprefix("submodule.").removesuffix(".path") for key in keys]
        modules = self.folder / self.text("rev-parse", "--git-common-dir") / "modules"
        top = self.folder / self.text("rev-parse", "--show-cdup")
        for folder in (*(modules / name for name in names), top / path):
            is_clone = (folder / "objects").is_dir() or (folder / ".git").exists()
            if is_clone and (clone := Repository(folder, self._own_objects)).commit(pinned):
                return clone
        return None

    @cached_property
    def _promisor(self) -> str | None:
        """The remote from which a partial clone gets what it lacks."""
        found = self.ask("config", "--name-only", "--get-regexp", r"^remote\..*\.promisor$")
        return found and found.splitlines()[0].removeprefix("remote.").removesuffix(".promisor")

    def _lacking(self, commit: str) -> set[str]:
        rows = self.text("rev-list", "--objects", "--missing=print", "--no-walk", commit, "--").splitlines()
        return {row[1:] for row in rows if row.startswith("?")}


def open_repository(store: Store, path: Path, holds: ExitStack) -> tuple[Repository, str]:
    """The repository that holds a path, and the path from its top. The checkout need not have that folder."""
    path = path.resolve()
    existing = next(folder for folder in (path, *path.parents) if folder.is_dir())
    top = (existing / Repository(existing).text("rev-parse", "--show-cdup")).resolve()
    objects = store.workspace(f"git-objects-{digest_of(os.fsencode(top))[:24]}", holds)
    return Repository(top, objects), "/".join(path.relative_to(top).parts)
