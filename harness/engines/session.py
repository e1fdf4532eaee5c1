"""The host's end of the conversation with a supervisor. One container serves many attempts, one at a time."""

import io
import tarfile
from collections.abc import Callable, Collection, Mapping, Sequence

import msgspec

from harness.engines.bootstrap import BOOTSTRAP
from harness.engines.engine import VARIABLES, Engine, Root, most_threads
from harness.environments.base import supervisor_python
from harness.environments.faults import publishable
from harness.spec.model import Limits
from harness.verdicts.observations import Attempt

_START_PATIENCE = 300


class SessionLost(Exception):
    """The supervisor failed or vanished, so the attempt under way proves nothing."""


class _Event(msgspec.Struct):
    event: str
    attempt: Attempt | None = None
    collected: bytes | None = None
    marked: bool = False
    message: str = ""


def pack_files(files: Mapping[str, bytes], executables: Collection[str] = (), built: bytes = b"") -> bytes:
    """A case's files, and the archive of what its build left, as the supervisor takes them."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"case/{name}")
            member.size, member.mode = len(content), 0o755 if name in executables else 0o644
            archive.addfile(member, io.BytesIO(content))
        if built:
            with tarfile.open(fileobj=io.BytesIO(built)) as products:
                for member in products:
                    data = products.extractfile(member) if member.isfile() else None
                    member.name, member.pax_headers = f"build/{member.name}", {}
                    if member.islnk():
                        member.linkname = f"build/{member.linkname}"
                    archive.addfile(member, data)
    return packed.getvalue()


class Session:
    """One container, whose supervisor runs attempts on request."""

    def __init__(self, engine: Engine, root: Root, limits: Limits, code: bytes) -> None:
        self._limits = msgspec.structs.replace(limits, processes=most_threads(limits, engine.machine.cores))
        self._code = code
        self._channel = engine.start(root, limits, [*supervisor_python(), "-c", BOOTSTRAP])
        self._unread = bytearray()
        self._ready = False
        self.files = b""
        self.is_marked = False  # by an attempt, in a way that the next could see

    def attempt(
        self,
        files: bytes,
        command: Sequence[str],
        variables: Mapping[str, str],
        timeout: float,
        *,
        trace: bool = True,
        collect: bool = False,
        copies_files: bool = False,
        on_idle: Callable[[bool], None] = lambda idle: None,
    ) -> tuple[Attempt, bytes]:
        """What was observed, and with `collect`, a tar of the build folder.

        With `copies_files` the working folder starts as a writable copy of the case's files, and not empty.
        """
        request = {
            "op": "attempt",
            "command": command,
            "variables": VARIABLES | dict(variables),
            "timeout": timeout,
            "trace": trace,
            "limits": self._limits,
            "collect": collect,
            "copies_files": copies_files,
        }
        try:
            if not self._ready:
                self._channel.send(self._code)
                self._ready = self._next_event(_START_PATIENCE).event == "ready"
            if files is not self.files:
                self._channel.send(msgspec.json.encode({"op": "files", "archive": files}) + b"\n")
                self.files = files
            self._channel.send(msgspec.json.encode(request) + b"\n")
            # The supervisor stretches the time limit on a busy machine; this only catches one that froze.
            while (event := self._next_event(30 * timeout + _START_PATIENCE)).attempt is None:
                on_idle(event.event == "idle")
        except (OSError, ValueError) as error:
            raise self._lost(f"the supervisor stopped answering ({type(error).__name__})") from error
        self.is_marked |= event.marked
        return event.attempt, event.collected or b""

    def close(self) -> None:
        self._channel.close()

    def _next_event(self, patience: float) -> _Event:
        searched = 0
        while (end := self._unread.find(b"\n", searched)) < 0:
            searched = len(self._unread)
            if not (data := self._channel.receive(patience)):
                raise self._lost("the supervisor ended without a report")
            self._unread += data
        event = msgspec.json.decode(self._unread[:end], type=_Event)
        del self._unread[: end + 1]
        if event.event == "fault":
            raise self._lost(f"the supervisor failed: {event.message}")
        return event

    def _lost(self, cause: str) -> SessionLost:
        return SessionLost(publishable(f"{cause} {self._channel.complaints()[-600:]}"))
