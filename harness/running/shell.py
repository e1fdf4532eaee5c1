"""A cell's environment, opened for a person instead of a supervisor."""

import io
import os
import shlex
import tarfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from msgspec.structs import replace

from harness.engines.engine import VARIABLES
from harness.environments.base import DEBUGGER_HOME
from harness.environments.cache.store import open_to_all
from harness.environments.tools import host_tool
from harness.running.runner import Runner
from harness.spec.model import BUILD_FOLDER, CASE_FOLDER, WORKING_FOLDER, Case, Environment, Variant
from harness.spec.versions import unmet


@contextmanager
def prepared_shell(
    runner: Runner, case: Case, variant: Variant, environment: Environment, command: str | None
) -> Iterator[Callable[[], int]]:
    """Gives a function that runs the shell and returns its exit status."""
    prepared, variant = runner.prepared(environment), runner.conditions.applied_to(variant, environment)
    root = prepared.root()
    lacking = unmet(variant.needs, prepared.packages)
    if lacking:
        runner.fetcher.progress.say(
            f"{environment.name} lacks {', '.join(lacking)}, so this cell is skipped."
        )
    with ExitStack() as holds:
        debugger = host_tool(runner.fetcher, "gdb", holds, DEBUGGER_HOME)
        folder = holds.enter_context(runner.fetcher.store.scratch())
        with tarfile.open(
            fileobj=io.BytesIO(prepared.files_for(replace(case, build=()) if lacking else case))
        ) as archive:
            archive.extractall(folder, filter="data")
        # Not through PATH, where its own Python could stand in for the one under test.
        gdb = f"{DEBUGGER_HOME}/bin/gdb"
        startup = [
            "unset BASH_ENV",  # or a reproducer that is a shell script would run this too
            *([f"cp -R {CASE_FOLDER}/. {WORKING_FOLDER}"] if variant.copies_files else []),
            f"ulimit -S -s {variant.limits.stack // 1024}",
            f"PS1={shlex.quote(f'({environment.name}) ')}'\\w\\$ '",
            f'gdb() {{ {gdb} "$@"; }}',
            f'repro() {{ {shlex.join(variant.command)} "$@"; }}',
            f'debug() {{ gdb -q "$@" --args {shlex.join(variant.command)}; }}',
        ]
        if command is None:
            greeting = f"`repro` runs {shlex.join(variant.command)}; `debug` opens gdb, where `run` does."
            startup.append(f"echo {shlex.quote(greeting)}")
        for name in ("case", "build"):
            (folder / name).mkdir(exist_ok=True)
        (folder / "build" / ".bashrc").write_text("\n".join(startup) + "\n")
        open_to_all(folder)
        mounts = {DEBUGGER_HOME: debugger, CASE_FOLDER: folder / "case", BUILD_FOLDER: folder / "build"}
        script = f"{BUILD_FOLDER}/.bashrc"
        variables = VARIABLES | {"TERM": os.environ.get("TERM", "dumb"), "BASH_ENV": script}
        variables |= prepared.lock().variables | variant.variables
        arguments = ["/bin/bash", "--rcfile", script, *(["-c", command] if command is not None else [])]
        yield lambda: runner.engine.interact(root, variant.limits, arguments, variables, mounts)
