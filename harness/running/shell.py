"""A cell's environment, opened for a person instead of a supervisor."""

import io
import os
import shlex
import shutil
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec.structs import replace

from harness.engines.engine import VARIABLES, Mount
from harness.environments.base import DEBUGGER_HOME
from harness.environments.cache.store import open_to_all
from harness.environments.tools import host_tool
from harness.files import write_atomically
from harness.running.native_sources import NativeSources
from harness.running.runner import Runner
from harness.spec.model import BUILD_FOLDER, CASE_FOLDER, WORKING_FOLDER, Case, Environment, Variant
from harness.spec.versions import unmet

_SOURCES = "/opt/sources"
_OUT = "/opt/out"
_GDB_COMMANDS = Path(__file__).with_name("programs") / "gdb_commands.py"


@contextmanager
def prepared_shell(
    runner: Runner, case: Case, variant: Variant, environment: Environment, command: str | None
) -> Iterator[Callable[[], int]]:
    """Gives a function that runs the shell and returns its exit status."""
    prepared, variant = runner.prepared(environment), runner.conditions.applied_to(variant, environment)
    root, progress = prepared.root(), runner.fetcher.progress
    if lacking := unmet(variant.needs, prepared.packages):
        progress.say(f"{environment.name} lacks {', '.join(lacking)}, so this cell is skipped.")
    with ExitStack() as holds:
        debugger = host_tool(runner.fetcher, "gdb", holds, DEBUGGER_HOME)
        folder = holds.enter_context(runner.fetcher.store.scratch())
        for name in ("case", "build", "sources", "out"):
            (folder / name).mkdir()
        files = prepared.files_for(replace(case, build=()) if lacking else case)
        with tarfile.open(fileobj=io.BytesIO(files)) as archive:
            archive.extractall(folder, filter="data")
        sources = NativeSources(runner, case, environment)
        for package in filter(sources.has_line_numbers, prepared.lock().named):
            for path, content in sources.files_of(package).items():
                write_atomically(file := folder / "sources" / package / path, content)
                os.utime(file, (0, 0))  # or gdb warns that it is newer than the module
        shutil.copy(_GDB_COMMANDS, folder / "build")
        startup = _startup(
            variant, environment.name, prepared.packages.get("python", ""), greets=command is None
        )
        (folder / "build" / ".bashrc").write_text(startup)
        open_to_all(folder)
        (folder / "out").chmod(0o777)  # for the container's user
        root = root._replace(mounts=(*root.mounts, Mount(_OUT, folder / "out", writable=True)))
        mounts = {CASE_FOLDER: folder / "case", BUILD_FOLDER: folder / "build"}
        mounts |= {DEBUGGER_HOME: debugger, _SOURCES: folder / "sources"}
        script = f"{BUILD_FOLDER}/.bashrc"
        variables = VARIABLES | {"TERM": os.environ.get("TERM", "dumb"), "BASH_ENV": script}
        variables |= prepared.lock().variables | variant.variables
        arguments = ["/bin/bash", "--rcfile", script, *(["-c", command] if command is not None else [])]
        yield lambda: runner.engine.interact(root, variant.limits, arguments, variables, mounts)
        _take_out(folder / "out")


def _startup(variant: Variant, name: str, python: str, *, greets: bool) -> str:
    """The shell's start-up file."""
    reproducer = shlex.join(variant.command)
    greeting = (
        f"`repro` runs {reproducer}. `debug` opens gdb, where `run` does, and `py-bt` shows Python's stack.\n"
        f"`core` saves a core file of the crash in {_OUT}, whose files are kept when you leave."
    )
    # gdb is not on PATH, where its own Python could stand in for the one under test.
    gdb = f"{DEBUGGER_HOME}/bin/gdb -nx -x {BUILD_FOLDER}/{_GDB_COMMANDS.name}"
    if python.startswith("3.6."):
        gdb += " --readnever"  # gdb finds this interpreter's line tables malformed, and then shows no stack
    lines = [
        "unset BASH_ENV",  # or a reproducer that is a shell script would run this too
        f"cp -R {CASE_FOLDER}/. {WORKING_FOLDER}" if variant.copies_files else "",
        f"ulimit -S -s {variant.limits.stack // 1024}",
        f"PS1={shlex.quote(f'({name}) ')}'\\w\\$ '",
        f'gdb() {{ {gdb} "$@"; }}',
        f'repro() {{ {reproducer} "$@"; }}',
        f'debug() {{ gdb -q "$@" --args {reproducer}; }}',
        f"core() {{ debug -batch -ex run -ex 'generate-core-file {_OUT}/core'; }}",
        f"echo {shlex.quote(greeting)}" if greets else "",
    ]
    return "\n".join(lines) + "\n"


def _take_out(folder: Path) -> None:
    """Copies the plain files into a new folder of the current directory. A link could lead anywhere."""
    if files := [path for path in folder.iterdir() if path.is_file() and not path.is_symlink()]:
        kept = Path(tempfile.mkdtemp(prefix="crashmatrix-out-", dir="."))
        for file in files:
            shutil.copyfile(file, kept / file.name)
        print(f"Kept the files of {_OUT} in {kept.name}.", file=sys.stderr)
