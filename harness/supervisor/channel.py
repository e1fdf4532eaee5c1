"""JSON lines over a pair of descriptors."""

import json
import os
import select
import time

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from typing import Any

    Message = dict[str, Any]
else:
    Message = dict


class HarnessLink:
    """Raises EOFError when the other side is gone."""

    def __init__(self, incoming: int, outgoing: int) -> None:
        self.incoming, self.outgoing = incoming, outgoing
        self._buffer = bytearray()

    def fill(self) -> None:
        chunk = os.read(self.incoming, 1 << 16)
        if not chunk:
            raise EOFError
        self._buffer += chunk

    def receive(self, deadline: float | None = None) -> Message:
        searched = 0
        while (end := self._buffer.find(b"\n", searched)) < 0:
            searched = len(self._buffer)
            patience = None if deadline is None else max(0, deadline - time.monotonic())
            if not select.select([self.incoming], [], [], patience)[0]:
                raise TimeoutError
            self.fill()
        line = self._buffer[:end]
        del self._buffer[: end + 1]
        message: Message = json.loads(line)
        return message

    def send(self, **message: object) -> None:
        unsent = memoryview(json.dumps(message).encode() + b"\n")
        try:
            while unsent:
                unsent = unsent[os.write(self.outgoing, unsent) :]
        except ConnectionError:
            raise EOFError from None

    def close(self) -> None:
        os.close(self.incoming)
        os.close(self.outgoing)


def channel_pair() -> tuple[HarnessLink, HarnessLink]:
    (down_out, down_in), (up_out, up_in) = os.pipe(), os.pipe()
    return HarnessLink(up_out, down_in), HarnessLink(down_out, up_in)
