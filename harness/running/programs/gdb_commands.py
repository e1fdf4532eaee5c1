"""Runs inside gdb in `crashmatrix shell`: adds `py-bt`, and shows gdb where the packages' sources are."""

import glob
import itertools
import linecache
import os
import sys
import threading
from typing import Any

import gdb  # type: ignore[import-untyped]

_PROJECTS = glob.glob("/opt/sources/*")
# pystack recurses once for each frame, so the overflow that it reads would overflow a stack of usual size.
_READER_STACK = 256 * 1024 * 1024
_MOST_FRAMES = 64


class PythonBacktrace(gdb.Command):  # type: ignore[misc]
    """Print the Python stack of the selected thread, innermost first."""

    # CPython's own py-bt fits one version of Python, and needs variables that conda's builds optimize away.
    def invoke(self, argument: str, from_tty: bool) -> None:
        if not gdb.selected_thread():
            raise gdb.GdbError("The program is not running.")
        pid, tid, _ = gdb.selected_thread().ptid
        codes = []
        threading.stack_size(_READER_STACK)
        reader = gdb.Thread(target=lambda: codes.extend(_python_stack(pid, tid)))
        reader.start()
        reader.join()
        print("Traceback (most recent call first):" if codes else "This thread runs no Python code.")
        for code in codes[:_MOST_FRAMES]:
            print(f'  File "{code.filename}", line {code.location.lineno}, in {code.scope}')
            if text := linecache.getline(code.filename, code.location.lineno).strip():
                print(f"    {text}")


def _python_stack(pid: int, tid: int) -> list[Any]:
    os.environ["_PYSTACK_NO_PROCESS_VM_READV"] = "1"  # which older Docker profiles forbid
    sys.path += glob.glob("/opt/crashmatrix/lib/python*/site-packages")
    from pystack.engine import get_process_threads

    threads = (thread for thread in get_process_threads(pid, stop_process=False) if thread.tid == tid)
    return [frame.code for thread in threads for frame in thread.frames][::-1]


def _map_to_project(recorded: str) -> None:
    """Maps the folder in which a file was compiled to the mounted project that has the rest of its path."""
    parts = recorded.split("/")
    for start, project in itertools.product(range(2, len(parts)), _PROJECTS):
        if os.path.isfile(os.path.join(project, *parts[start:])):
            folder = "/".join(parts[:start])
            gdb.execute(f'set substitute-path "{folder}" {project}')
            return


def _find_sources(event: object) -> None:
    frame = gdb.newest_frame() if gdb.selected_thread() else None
    for _ in range(_MOST_FRAMES):
        if frame is None:
            return
        symtab = frame.find_sal().symtab
        if symtab and not os.path.exists(symtab.fullname()):
            _map_to_project(symtab.fullname())
        frame = frame.older()


PythonBacktrace("py-bt", gdb.COMMAND_STACK)
for _project in _PROJECTS:  # enough for relative paths
    gdb.execute(f"directory {_project}")
gdb.events.stop.connect(_find_sources)
