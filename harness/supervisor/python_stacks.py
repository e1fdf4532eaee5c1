"""Reads Python stacks out of a stopped process, with pystack."""

from collections import deque

from .channel import Message

_MOST_FRAMES = 64


def python_stacks(pid: int) -> dict[int, list[Message]]:
    """For each thread, the fields of `verdicts.observations.PythonFrame`, innermost first."""
    try:
        from pystack.engine import get_process_threads

        threads = get_process_threads(pid, stop_process=False)
    except Exception:  # not Python after all, or its interpreter is corrupt, unborn or finalized
        return {}
    stacks: dict[int, list[Message]] = {}
    for thread in threads:
        stacks.setdefault(thread.tid, []).extend(
            {"function": _text(code.scope), "file": _text(code.filename), "line": code.location.lineno}
            for code in reversed(deque((frame.code for frame in thread.frames), _MOST_FRAMES))
        )
    return stacks


def _text(name: str) -> str:
    return name.encode(errors="backslashreplace").decode()
