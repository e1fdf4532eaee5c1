"""The standard streams of one Docker container."""

import os
import socket
from contextlib import suppress
from typing import Any

import docker
import docker.errors
from docker.utils.socket import STDERR, frames_iter

from harness.engines.terminal import relay


class _Unpolled:
    """A socket for the SDK to read frames from.

    Before each read the SDK polls the descriptor, which ignores the socket's time limit and the bytes that
    TLS has already decrypted. So it is given one that is always ready.
    """

    _READY = os.open(os.devnull, os.O_RDONLY)

    def __init__(self, connection: socket.socket) -> None:
        self.recv = connection.recv

    def fileno(self) -> int:
        return self._READY


class Attachment:
    """Starts a created container. If the harness dies, its input ends, it exits and the daemon removes it."""

    def __init__(self, client: docker.APIClient, identity: str, tty: bool = False) -> None:
        self._client, self._identity = client, identity
        self._errors = b""
        try:
            self._attachment: Any = client.attach_socket(
                identity, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
            )
            self._socket: socket.socket = getattr(self._attachment, "_sock", self._attachment)
            self._frames = frames_iter(_Unpolled(self._socket), tty)  # type: ignore[no-untyped-call]
            client.start(identity)
        except BaseException:
            remove(self._client, self._identity)
            raise

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def receive(self, timeout: float) -> bytes:
        self._socket.settimeout(timeout)
        for stream, data in self._frames:
            if stream != STDERR:
                return bytes(data)
            self._errors = (self._errors + data)[-4096:]
        return b""

    def complaints(self) -> str:
        return self._errors.decode(errors="replace")

    def close(self) -> None:
        remove(self._client, self._identity)
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        # Closing only the socket would make Python 3.13 complain when it collects the response.
        self._attachment._response.close()

    def interact(self) -> int:
        """Joins the container to the user's terminal or streams until it ends, and gives its exit status."""
        self._socket.settimeout(None)
        if os.isatty(0):
            with suppress(docker.errors.APIError):  # it may have ended already
                self._client.resize(self._identity, *reversed(os.get_terminal_size(0)))
        relay(self._frames, self._send_or_end)
        return int(self._client.wait(self._identity)["StatusCode"])

    def _send_or_end(self, data: bytes) -> None:
        if data:
            self.send(data)
        else:  # TLS's own shutdown would stop decrypting the output too
            socket.socket.shutdown(self._socket, socket.SHUT_WR)


def remove(client: docker.APIClient, identity: str) -> None:
    """Ends a container, and waits until it and its volumes are gone."""
    with suppress(docker.errors.DockerException, OSError):
        try:
            client.remove_container(identity, v=True, force=True)
        except docker.errors.APIError:  # the daemon is removing it already
            client.wait(identity, condition="removed", timeout=30)
