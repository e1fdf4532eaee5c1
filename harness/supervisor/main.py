"""Serves the harness, in JSON lines on stdin and stdout.

-> {"op": "files", "archive": base64 tar of case/ and build/}
-> {"op": "attempt", "command", "variables", "timeout", "trace", "limits", "collect", "copies_files"}
<- {"event": "ready"}, once
<- {"event": "idle"} and {"event": "busy"}, as the tree falls asleep and wakes
<- {"event": "attempt", "attempt", "collected": base64 tar of /build, or null, "marked"}
<- {"event": "fault", "message"}, after which the supervisor exits
"""

import os
import sys
from contextlib import suppress

from . import inherited, linux, stacks
from .attempt import RunningAttempt
from .channel import HarnessLink
from .folders import Folders
from .marks import marks


def serve() -> None:
    """Never returns. When PID 1 exits, the kernel kills everything else in its namespace."""
    if os.getpid() != 1:
        sys.exit("The supervisor kills processes and empties folders: it runs only as PID 1 of a container.")
    harness = HarnessLink(0, 1)
    try:
        _serve(harness)
    except EOFError:
        os._exit(0)
    except Exception:
        import traceback

        with suppress(EOFError):
            harness.send(event="fault", message=traceback.format_exc())
        os._exit(1)


def _serve(harness: HarnessLink) -> None:
    # PID 1 gets no signal whose action is the default, so a case cannot interrupt the supervisor.
    linux.reset_signals()
    linux.hide_descriptors()
    linux.set_inspectable(False)
    linux.forbid_core(0)
    linux.leave_keyring()
    linux.forbid_new_privileges()
    inherited.lift()
    os.umask(0o022)
    child_events = linux.open_child_events()
    folders = Folders()
    harness.send(event="ready")
    while True:
        request = harness.receive()
        if request["op"] == "files":
            folders.replace_files(request["archive"])
            stacks.known_lines.clear()  # the new files may hold another build of a module
        elif request["op"] == "attempt":
            folders.reset(request["copies_files"])
            before = marks(request["limits"]["network"])
            attempt = RunningAttempt(request, harness, child_events).observe()
            collected = folders.collect_build() if request["collect"] else None
            marked = marks(request["limits"]["network"]) != before
            harness.send(event="attempt", attempt=attempt, collected=collected, marked=marked)
        else:
            raise ValueError(f"unknown operation {request['op']!r}")
