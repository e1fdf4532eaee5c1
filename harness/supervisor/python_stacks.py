"""Reads Python stacks out of a stopped process, with pystack."""

import os
import threading
from collections import deque

from .channel import Message

_MOST_FRAMES = 64
# pystack recurses once for each frame, so the overflow that it reads would overflow a stack of usual size.
_READER_STACK = 256 * 1024 * 1024


def python_stacks(pid: int) -> dict[str, list[Message]]:
    """By thread id, the fields of `verdicts.observations.PythonFrame`, innermost first."""
    stacks: dict[str, list[Message]] = {}
    # Older Docker profiles forbid process_vm_readv. With this, pystack reads /proc/PID/mem instead.
    os.environ["_PYSTACK_NO_PROCESS_VM_READV"] = "1"
    threading.stack_size(_READER_STACK)
    reader = threading.Thread(target=lambda: stacks.update(_read(pid)))
    reader.start()
    reader.join()
    return stacks


def _read(pid: int) -> dict[str, list[Message]]:
    try:
        from pystack.engine import get_process_threads

        threads = get_process_threads(pid, stop_process=False)
    except Exception:  # not Python after all, or its interpreter is corrupt, unborn or finalized
        return {}
    stacks: dict[str, list[Message]] = {}
    for thread in threads:
        stacks.setdefault(str(thread.tid), []).extend(
            {"function": _text(code.scope), "file": _text(code.filename), "line": code.location.lineno}
            for code in reversed(deque((frame.code for frame in thread.frames), _MOST_FRAMES))
        )
    return stacks


def _text(name: str) -> str:
    return name.encode(errors="backslashreplace").decode()
