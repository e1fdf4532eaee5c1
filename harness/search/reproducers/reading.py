"""Reads what the command line names as a reproducer: tells its kind, gathers its files, makes its command."""

import os
import re
import shlex
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace
from packaging.specifiers import SpecifierSet

from harness.errors import BadInput
from harness.inventory import VersionList, read_version_list
from harness.redaction import without_credentials
from harness.search.reproducers import pytest_runs, shell_code, sources
from harness.search.reproducers.bug_reports import code_of_report
from harness.search.reproducers.gathering import LIMITS, Gathering, read_file
from harness.search.reproducers.model import Kind, Reproducer
from harness.search.reproducers.notebooks import script_of_notebook
from harness.search.reproducers.sessions import Script
from harness.search.reproducers.stated_versions import versions_in
from harness.spec.commands import split_command
from harness.spec.model import WORKING_FOLDER, Limits, Variant
from harness.spec.requirements import package_name
from harness.spec.values import name_from
from harness.text import listed, quoted

_REPORT_SUFFIXES = (".md", ".markdown", ".txt", ".rst")
_SHELL_SHEBANG = re.compile(rb"#!.*\b(ba|da|z|k)?sh\b")
_MOST_LISTED = 12


def read_reproducer(
    target: str | Path,
    *,
    run: str | None = None,
    files: Sequence[Path] = (),
    arguments: Sequence[str] = (),
    limits: Limits | None = None,
    packages: Collection[str] = (),
) -> Reproducer:
    """`packages` are the normalized names of those under test, which no file of the user's may shadow."""
    name, _, selector = (str(target), "", "") if os.path.exists(target) else str(target).partition("::")
    reader = _Reader(Path(name), packages)
    for file in files:
        reader.add_given(file)
    if run is not None and arguments:
        run, arguments = f"{run} {shlex.join(arguments)}", ()
    reader.read(selector, run)
    reader.gathering.follow_command(shell_code.paths_in(arguments))
    return reader.reproducer(arguments, limits or Limits())


class _Reader:
    """Builds up one reproducer. Each `_read` method handles one kind."""

    def __init__(self, given: Path, packages: Collection[str]) -> None:
        self.given = given
        self.path = given.resolve() if given.is_dir() else given.parent.resolve() / given.name
        home = self.path if given.is_dir() else self.path.parent
        base = Path.cwd() if home.is_relative_to(Path.cwd()) else home
        self.gathering = Gathering(base, home, packages, obeys_git=given.is_dir())
        self.main = self.path  # what is run: for a notebook or a report, the script made of it
        self.kind: Kind = "script"
        self.command: Sequence[str] = ()
        self.runs_pytest = self.selects_tests = False  # the latter by a path from the working folder
        self.changes_folder = False
        self.variables: dict[str, str] = {}
        self.requirements: list[str] = []
        self.versions: VersionList | None = None
        self.uncalled: tuple[str, ...] = ()
        self.notes: list[str] = []

    def add_given(self, given: Path) -> None:
        """A file of --file is at its own path, and beside the reproducer too."""
        gathering, path = self.gathering, Path(os.path.abspath(given))
        inner = sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]
        places = [gathering.home / path.name, *[path] * path.is_relative_to(gathering.base)]
        for file in inner:
            for place in places:
                gathering.add(place / file.relative_to(path), read_file(file if path.is_dir() else given))

    def read(self, selector: str, run: str | None) -> None:
        if self.path.is_dir():
            self._read_folder(wants_tests=run is None)
        else:
            self._read_file(read_file(self.given), selector, run)
        if run is not None:
            self._read_command(run)

    def _read_file(self, content: bytes, selector: str, run: str | None) -> None:
        suffix, text = self.path.suffix.lower(), content.decode("utf-8-sig", errors="replace")
        if b"\0" in content and run is None:
            raise BadInput(
                f"{self.given} is not a script, a notebook or a report in UTF-8.",
                "Name the reproducer first, then packages. For a program, add --run COMMAND.",
            )
        if suffix in (".sh", ".bash") or _SHELL_SHEBANG.match(content):
            self.kind, self.command = "command", ("bash", self._inside(self.path))
            self.gathering.add(self.path, self._read_shell(text.replace("\r\n", "\n")).encode())
        elif run is not None:
            self.gathering.add(self.path, content)
            self.gathering.follow(self.path)
        elif suffix == ".ipynb" or re.match(r'\s*\{\s*"(cells|metadata|nbformat)"\s*:', text):
            self.kind = "notebook"
            self._read_extracted(script_of_notebook(self.given, text))
        elif suffix in _REPORT_SUFFIXES and ("```" in text or not sources.first_imports(sources.parse(text))):
            self.kind = "report"
            self._read_report(text, selector)
        else:
            self._read_python(content, selector)

    def _read_python(self, source: bytes, selector: str = "") -> None:
        tree = sources.parse(source)
        self.gathering.add(self.main, source)
        if selector or pytest_runs.needs_pytest(self.main.name, tree):
            self._read_tests([self.main], self._relative(self.main) + (selector and f"::{selector}"))
            return
        self.gathering.follow(self.main)
        self.command = ("python", self._inside(self.main))
        unused = tuple(one.name for one in sources.unused_definitions(tree))
        if sources.only_defines(tree):
            self.uncalled = unused
        if unused and (self.uncalled or getattr(tree.body[-1], "name", None) in unused):
            self.notes.append(f"{self.given.name} defines {listed(unused)}, which nothing in it calls.")

    def _read_extracted(self, script: Script) -> None:
        # The suffix stays in the name, so that the script cannot shadow a module or another file.
        self.main = self.path.with_name(re.sub(r"\W", "_", self.path.name) + ".py")
        self.notes += script.notes
        self._read_shell(script.shell)
        self._read_python(script.source.encode())

    def _read_report(self, text: str, selector: str) -> None:
        if selector and not re.fullmatch(r"[0-9]{1,9}", selector):
            raise BadInput(
                f"{quoted(selector)} is no line of {self.given}.", f"Write it as in {self.given}::12."
            )
        reported = code_of_report(self.given, text, int(selector) if selector else None)
        for name, content in reported.files.items():
            if self.gathering.name_of(path := self.path.parent / name) not in self.gathering.files:
                self.gathering.add(path, content.encode())
        self.variables |= reported.variables
        self._read_extracted(reported.script)
        self.versions = versions_in(self.given, text, sources.parse(reported.script.source))

    def _read_folder(self, wants_tests: bool) -> None:
        if not self.gathering.take(self.path):
            raise BadInput(
                f"What git would track of {self.given} passes the limit of {LIMITS}.",
                "Name a folder inside it or a test file, or have git ignore the large files.",
            )
        if not wants_tests:
            return
        code = [self.gathering.base / name for name in self.gathering.files if name.endswith(".py")]
        if not code:
            raise BadInput(f"{self.given} has no Python files.", "Give the command to run with --run.")
        tests = [path for path in code if pytest_runs.is_test_file(path.name)]
        self._read_tests(tests or code, self._relative(self.path))

    def _read_tests(self, tests: list[Path], selection: str) -> None:
        self.kind = "tests" if self.kind == "script" else self.kind
        self.runs_pytest = self.selects_tests = True
        self.requirements += pytest_runs.gather_tests(self.gathering, tests)
        self.command = (*pytest_runs.COMMAND, selection)

    def _read_command(self, run: str) -> None:
        if not run.strip():
            raise BadInput("--run is empty.", "Give a command, as in --run 'python main.py'.")
        self.kind = "command"
        run = self._read_shell(run)
        self.command = ("bash", "-c", run)
        # Without a shell in between, the program itself is the first process, and gdb can load it.
        with suppress(BadInput):
            if not re.search(r"[*?~(]|^\s*\w+=", re.sub(r"'[^']*'|\"[^\"$]*\"", "", run)):
                self.command = split_command(run)

    def _read_shell(self, code: str) -> str:
        """Takes what the code names and installs. Returns it without the installing, which cannot run."""
        gathering = self.gathering
        commands = [command for command in shell_code.commands_in(code) if not command.sets_up]
        requirements, others = shell_code.installed_by(code)
        self.requirements += requirements
        for word in others:
            self._read_requirements_file(word)
        modules = shell_code.modules_run_by(code)
        self.changes_folder |= any(command.words[:1] in (["cd"], ["pushd"]) for command in commands)
        python = [*shell_code.python_in(code), *(f"from {module} import __main__" for module in modules)]
        gathering.roots += [gathering.base] if python and self.kind == "command" else []
        words = [word for command in commands for word in (*command.words, *command.variables.values())]
        words += [
            module.replace(".", "/") + ending for module in modules for ending in (".py", "/__main__.py")
        ]
        gathering.follow_command(shell_code.paths_in(words), python)
        if any(command.runs_pytest for command in commands):
            self.runs_pytest, self.variables["PYTEST_ADDOPTS"] = True, shlex.join(pytest_runs.OPTIONS)
            tests = [gathering.base / name for name in gathering.files if pytest_runs.is_test_file(name)]
            self.requirements += pytest_runs.gather_tests(gathering, tests, code)
        offline = shell_code.without_setup(code)
        if offline != code and self.kind == "command":
            self.notes.append(
                "Its commands that set up an environment are not run; their packages are installed."
            )
        return offline

    def _read_requirements_file(self, word: str) -> None:
        path = self.gathering.home / word
        if self.versions is None and os.path.isfile(path) and word.endswith((".txt", ".in", ".yml", ".yaml")):
            with suppress(BadInput):
                self.versions = read_version_list(path)
                return
        self.notes.append(
            f"Not installed: {quoted(without_credentials(word))}. Give it as a SPEC if it is needed."
        )

    def _relative(self, path: Path) -> str:
        name = self.gathering.name_of(path)
        return f"./{name}" if name.startswith("-") else name

    def _inside(self, path: Path) -> str:
        return f"{WORKING_FOLDER}/{self.gathering.name_of(path)}"

    def _starts_at_home(self) -> bool:
        """Whether it is meant to run in its own folder: a notebook is, and what names paths from there."""
        gathering = self.gathering
        source = gathering.files.get(gathering.name_of(self.main), b"")
        finds_itself = self.changes_folder or re.search(rb"__file__|chdir|dirname", source)
        is_meant = self.kind == "notebook" or (gathering.starts == {gathering.home} and not finds_itself)
        return is_meant and gathering.home != gathering.base and not self.selects_tests

    def _variant(self, arguments: Sequence[str], limits: Limits) -> Variant:
        gathering, command = self.gathering, self.command
        if self._starts_at_home():
            command = ["env", "-C", self._relative(gathering.home), *command]
        # The user's own package would be installed, and only `python -m` looks in the working folder.
        is_unseen = {gathering.base} if self.kind == "command" else set()
        roots = [root for root in sorted(gathering.used_roots) if root.name == "src" or root in is_unseen]
        if self.runs_pytest and roots:
            self.variables["PYTHONPATH"] = ":".join(os.path.normpath(self._inside(root)) for root in roots)
        return Variant(
            name="default",
            command=(*command, *arguments),
            copies_files=True,
            variables=self.variables,
            limits=replace(limits, output=pytest_runs.OUTPUT_BYTES) if self.runs_pytest else limits,
        )

    def reproducer(self, arguments: Sequence[str], limits: Limits) -> Reproducer:
        gathering, file = self.gathering, self.gathering.name_of(self.main)
        source = gathering.files.get(file, b"") if self.kind != "command" or file.endswith(".py") else b""
        declared, pythons = sources.script_header(source, str(self.given))
        # Of several requirements on one package, the first that bounds its version counts.
        requirements: dict[str, str] = {}
        for text in (*declared, *self.requirements):
            if requirements.get(name := package_name(text), name) == name:
                requirements[name] = text
        local_modules = gathering.local_modules
        modules = gathering.modules - local_modules
        first_imports = sources.first_imports(sources.parse(source))
        return Reproducer(
            kind=self.kind,
            name=name_from(self.path.stem) or "script",
            file=file,
            files=dict(sorted(gathering.files.items())),
            executables=frozenset(gathering.executables),
            variant=self._variant(arguments, limits),
            dependencies=tuple(requirements.values()),
            requires_python=str(pythons & SpecifierSet(sources.python_for_syntax(source))),
            first_imports=tuple(one for one in first_imports if sources.top_level(one) in modules),
            modules=frozenset(modules),
            local_modules=frozenset(local_modules),
            versions=self.versions,
            uncalled=self.uncalled,
            notes=(*self.notes, *self._notes_on_files()),
        )

    def _notes_on_files(self) -> list[str]:
        gathering = self.gathering
        others = sorted(gathering.files.keys() - {gathering.name_of(self.main)})
        missing = [
            f"{name} ({why})" for name, why in gathering.left_out.items() if name not in gathering.files
        ]
        notes = [f"Files that come along: {listed(others, _MOST_LISTED)}."] if others else []
        return notes + [f"Left out: {listed(missing, _MOST_LISTED)}. --file brings a file anyway."] * bool(
            missing
        )
