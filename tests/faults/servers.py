"""Real servers on this machine, which fail when they are told to."""

import base64
import hashlib
import json
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.faults.packages import conda_package, wheel


def unused_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


class Mirror(ThreadingHTTPServer):
    """`faults` holds, by path, what to do instead of the next answers. A request by proxy is served alike."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.faults, self.requests = {}, {}, []
        self.login = None
        self.stalled, self.closing = threading.Event(), threading.Event()
        self._links, self._records = {}, {}
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def server_close(self):
        self.closing.set()
        self.shutdown()
        super().server_close()

    def add_wheel(self, name, version, *, day="2020-01-01", yanked=False, **details):
        return self.add_file(name, *wheel(name, version, **details), day=day, yanked=yanked)

    def add_file(self, name, file, content, *, day="2020-01-01", yanked=False):
        """Lists it under /simple, and gives its path."""
        self.files[f"/files/{file}"] = content
        uploaded = f'data-upload-time="{day}T00:00:00Z"' if day else ""
        self._links.setdefault(name, []).append(
            f'<a href="{self.url}/files/{file}#sha256={hashlib.sha256(content).hexdigest()}" '
            f"{uploaded} {'data-yanked' if yanked else ''}>{file}</a>"
        )
        self.files[f"/simple/{name}/"] = "\n".join(self._links[name]).encode()
        return f"/files/{file}"

    def add_conda(self, name, version, data=b""):
        """Lists it under /conda-forge, and gives its path."""
        record, content = conda_package(name, version, data)
        file = f"{name}-{version}-0.tar.bz2"
        self._records[file] = record | {"sha256": hashlib.sha256(content).hexdigest(), "size": len(content)}
        self.files[f"/conda-forge/linux-64/{file}"] = content
        self.files["/conda-forge/linux-64/repodata.json"] = json.dumps({"packages": self._records}).encode()
        self.files["/conda-forge/noarch/repodata.json"] = b'{"packages": {}}'
        return f"/conda-forge/linux-64/{file}"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, urlsplit(self.path).path
        is_get = self.command == "GET"
        server.requests += [self.path] * is_get
        fault = server.faults[path].pop(0) if is_get and server.faults.get(path) else None
        if (
            server.login
            and self.headers["Authorization"] != f"Basic {base64.b64encode(server.login).decode()}"
        ):
            fault = 401
        if fault == "hang up":
            return
        if isinstance(fault, int) or path not in server.files:
            self.send_response(fault if isinstance(fault, int) else 404)
            if fault == 429:
                self.send_header("Retry-After", 2)
            self.send_header("Content-Length", 0)
            self.end_headers()
            return
        content = server.files[path]
        self.send_response(200)
        self.send_header("Content-Type", "text/html" if path.endswith("/") else "application/octet-stream")
        if fault != "cut unnoticed":
            self.send_header("Content-Length", len(content))
        if fault == "called encoded":
            self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        is_cut = fault in ("cut", "cut unnoticed", "stall")
        with suppress(ConnectionError):
            self.wfile.write(content[: len(content) // 2 if is_cut else None] * is_get)
        if fault == "stall":
            server.stalled.set()
            server.closing.wait()

    do_HEAD = do_GET

    def log_message(self, *details):
        pass


class DaemonProxy:
    """Stands in front of the daemon's socket. Closing it is, to its clients, a daemon that stopped."""

    def __init__(self, path, daemon):
        self.url = f"unix://{path}"
        self._listener = socket.create_server(str(path), family=socket.AF_UNIX)
        self._sockets = [self._listener]
        threading.Thread(target=self._serve, args=[daemon], daemon=True).start()

    def _serve(self, daemon):
        with suppress(OSError):
            while True:
                ends = [self._listener.accept()[0], socket.socket(socket.AF_UNIX)]
                self._sockets += ends
                ends[1].connect(daemon)
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=_pump, args=pair, daemon=True).start()

    def close(self):
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()


def _pump(source, target):
    with suppress(OSError):
        while data := source.recv(1 << 20):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
