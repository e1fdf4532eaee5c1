"""The environment of each commit, with as few builds as can be.

A commit that differs from a built one only in files which that build never opened has the same wheel. One
that also differs in Python modules gets that wheel with those modules replaced. That is a shortcut, since the
build may have run them too: it steers the search, and the answer is confirmed without it.
"""

import threading
import zipfile
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import date
from pathlib import Path, PurePosixPath

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.environments.building.compiling import BuiltWheel, cached_wheel
from harness.environments.building.sources import PROJECT_FILES, is_aside, is_native
from harness.environments.conda import spec_name
from harness.environments.locking import declared_packages
from harness.errors import Broken, Unavailable
from harness.files import digest_of
from harness.running.runner import Runner
from harness.search.commits.history import FileChange, History
from harness.search.setups import environment_name
from harness.spec.model import DirectWheel, Environment


def without_package(environment: Environment, name: str) -> Environment:
    """The environment's other packages."""
    own = [
        one for one in environment.wheels if name in declared_packages(Environment(name="", wheels=(one,)))
    ]
    return replace(
        environment,
        pypi=tuple(one for one in environment.pypi if canonicalize_name(Requirement(one).name) != name),
        conda=tuple(one for one in environment.conda if spec_name(one) != name),
        wheels=tuple(one for one in environment.wheels if one not in own),
    )


class CommitBuilds:
    """Every commit gets the packages of `model` and the toolchain of one `day`, so that only it differs."""

    def __init__(
        self,
        runner: Runner,
        history: History,
        project: Path,
        name: str,
        model: Environment,
        day: date,
        holds: ExitStack,
    ) -> None:
        self._runner, self._history, self._project, self._holds = runner, history, project, holds
        self._model = replace(model, build=replace(model.build, day=model.build.day or day))
        self._guard = threading.Lock()
        self.name, self.flavour = name, model.build.flavour
        self.built: dict[str, Environment] = {}  # by commit, those that were really built, or failed to be
        self.shortcuts: set[str] = set()  # the commits whose latest environment came of a shortcut

    def environment(self, commit: str, takes_shortcuts: bool) -> Environment:
        """It waits for the build of a similar commit, if one is under way."""
        self.shortcuts.discard(commit)
        considered: set[str] = set()
        while commit not in self.built:
            with self._guard:
                others = self.built.keys() - considered
                changes = {other: self._history.steps([other, commit])[0] for other in others}
                similar = [other for other in others if not any(map(_needs_build, changes[other]))]
                if not similar:
                    source = DirectWheel(str(self._project), digest_of(commit), commit, self.name)
                    self.built[commit] = self._with(commit, source)
            considered |= others
            for other in sorted(similar, key=lambda other: len(changes[other])):
                if reused := self._reused(other, commit, changes[other], takes_shortcuts):
                    return reused
        return self.built[commit]

    def _with(self, commit: str, wheel: DirectWheel) -> Environment:
        name = environment_name(f"{self.name}-{commit[:10]}")
        return replace(self._model, name=name, wheels=(wheel, *self._model.wheels))

    def _reused(
        self, other: str, commit: str, changes: Sequence[FileChange], takes_shortcuts: bool
    ) -> Environment | None:
        """The commit's environment, if the build of `other` can serve it."""
        try:
            lock = self._runner.prepared(self.built[other]).lock()
        except (Broken, Unavailable):
            # Documentation and tests mend no build, and the same environment gives the same failure at once.
            is_same = takes_shortcuts and all(is_aside(change.path) for change in changes)
            return self.built[other] if is_same else None
        package = next(one for one in lock.pypi if one.commit)
        if not (wheel := cached_wheel(self._runner.fetcher.store, package, lock, self._holds)):
            return None
        read = [change for change in changes if not _is_unread(change, wheel)]
        if not read:
            return self._with(commit, self.built[other].wheels[0])
        if takes_shortcuts and (patched := self._patched(wheel.path, other, commit, read)):
            self.shortcuts.add(commit)
            return self._with(commit, DirectWheel(str(patched)))
        return None

    def _patched(self, wheel: Path, other: str, commit: str, changes: Sequence[FileChange]) -> Path | None:
        """The wheel of `other` with the modules of `commit`. None unless each is copied into it."""
        modules = [change for change in changes if not is_aside(change.path)]
        if not modules:
            return wheel
        if not all(change.path.endswith((".py", ".pyi")) and change.status in "MD" for change in modules):
            return None
        old = self._history.repository.blobs(other, (change.old for change in modules))
        new = self._history.repository.blobs(commit, (one.new for one in modules if one.status == "M"))
        contents: dict[str, bytes | None] = {}
        with zipfile.ZipFile(wheel) as archive:
            for change in modules:
                member = _copy_in(archive, change.path, old.get(change.old))
                if not member or (change.status == "M" and change.new not in new):
                    return None
                contents[member] = new.get(change.new)

            def make(folder: Path) -> None:
                with zipfile.ZipFile(folder / wheel.name, "w") as patched:
                    for one in archive.infolist():
                        content = contents[one.filename] if one.filename in contents else archive.read(one)
                        if content is not None:
                            patched.writestr(one, content, zipfile.ZIP_STORED)

            name = f"patched-{digest_of(wheel.parent.name, contents)[:24]}"
            return self._runner.fetcher.store.get(name, make, self._holds) / wheel.name


def _needs_build(change: FileChange) -> bool:
    """Whether a change, by its name alone, makes it pointless to wait for another commit's wheel."""
    is_input = is_native(change.path) or PurePosixPath(change.path).name in PROJECT_FILES
    return is_input and not is_aside(change.path)


def _is_unread(change: FileChange, wheel: BuiltWheel) -> bool:
    """A new test or page counts as unread if the build took nothing from the folders around it."""
    if change.status != "A":
        return change.path in wheel.unread
    # A new package is read if its parent is. The top folder always is, and says nothing of those below it.
    parents = [str(folder) for folder in PurePosixPath(change.path).parents]
    return is_aside(change.path) and wheel.folders_read.isdisjoint(parents[:-1] or parents)


def _copy_in(wheel: zipfile.ZipFile, path: str, content: bytes | None) -> str | None:
    """The one member that is a copy of a module, unless it was compiled to an extension too."""
    names = wheel.namelist()
    alike = [name for name in names if PurePosixPath(name).name == PurePosixPath(path).name]
    copies = [name for name in alike if wheel.read(name) == content]
    copies = [name for name in copies if f"/{path}".endswith(f"/{name}")] or copies
    if len(copies) != 1:
        return None
    stem = f"{PurePosixPath(copies[0]).with_suffix('')}."
    return None if any(name.startswith(stem) and name.endswith(".so") for name in names) else copies[0]
