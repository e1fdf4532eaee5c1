"""The one shape that every kind of reproducer is read into."""

import posixpath
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from harness.inventory import VersionList
from harness.search.reproducers.sources import import_lines, parse
from harness.spec.model import CASE_FOLDER, WORKING_FOLDER, Case, Variant
from harness.verdicts.observations import PythonFrame

Kind = Literal["script", "tests", "notebook", "report", "command"]


class Reproducer(Struct, frozen=True, kw_only=True):
    """Files, the command that runs them, and what they need from an environment."""

    kind: Kind = "script"
    name: str  # fit to be a case's name
    file: str  # the script, test file or folder that is run, as a relative path
    files: dict[str, bytes]  # everything that comes along, by relative path
    executables: frozenset[str] = frozenset()
    variant: Variant  # the command and its limits
    dependencies: tuple[str, ...] = ()  # the requirements that it declares
    requires_python: str = ""  # what it declares, and what its syntax needs
    first_imports: tuple[str, ...] = ()  # third-party modules that it imports before doing anything else
    modules: frozenset[str] = frozenset()  # every third-party top-level module that its files import
    local_modules: frozenset[str] = frozenset()  # the user's own, which no index may be asked for
    versions: VersionList | None = None  # those that a bug report lists
    uncalled: tuple[str, ...] = ()  # its functions, if it only defines them: a pass then proves nothing
    notes: tuple[str, ...] = ()  # for the user: what was taken, and what was left out

    def case(self, packages: Sequence[str], variants: Sequence[Variant]) -> Case:
        return Case(
            name=self.name,
            files=self.files,
            executables=self.executables,
            variants=tuple(variants),
            packages=tuple(packages),
        )

    def own_file(self, frame: PythonFrame) -> str | None:
        """The key in `files` of the frame's file, or None if the frame is in a package or in Python."""
        path = posixpath.normpath(frame.file)
        path = path.removeprefix(f"{WORKING_FOLDER}/").removeprefix(f"{CASE_FOLDER}/")
        return path if path in self.files else None

    def stopped_at_import(self, traceback: Sequence[PythonFrame]) -> bool:
        """Whether the innermost of its own frames is on a line that holds nothing but imports."""
        for frame in traceback:
            if file := self.own_file(frame):
                return frame.line in import_lines(parse(self.files[file]))
        return False
