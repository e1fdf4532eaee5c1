"""Drains a stream, and keeps its head and tail."""

import os


class Output:
    def __init__(self, limit: int) -> None:
        self.descriptor, self.inlet = os.pipe()
        self._head_size = limit // 2
        self._tail_size = limit - self._head_size
        self._head = bytearray()
        self._tail = bytearray()
        self._total = 0

    def drain(self) -> bool:
        """Reads once. False at the end of the stream."""
        chunk = os.read(self.descriptor, 1 << 16)
        self._total += len(chunk)
        room = self._head_size - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[: max(0, len(self._tail) - self._tail_size)]
        return bool(chunk)

    def finish(self) -> str:
        """Call this once every writer is dead."""
        while self.drain():
            pass
        os.close(self.descriptor)
        cut = self._total - len(self._head) - len(self._tail)
        marker = f"\n[... {cut} bytes cut ...]\n".encode() if cut else b""
        return (self._head + marker + self._tail).decode(errors="backslashreplace")
