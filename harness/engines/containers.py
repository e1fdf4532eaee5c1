"""The Docker engine, through the SDK."""

import os
import socket
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import docker
import docker.errors
from docker.types import LogConfig
from docker.utils.socket import STDERR, frames_iter

from harness.engines.daemon import asking_daemon, connect
from harness.engines.engine import HOSTNAME, Mount, Root, hold_name, writable_folders
from harness.engines.images import Images
from harness.engines.terminal import relay
from harness.environments.base import (
    SUPERVISOR_HOME,
    USER_ID,
    base_entry,
    base_root,
    network_files,
    supervisor_home,
)
from harness.environments.fetcher import Fetcher
from harness.environments.layers import Layer
from harness.errors import MachineFault
from harness.spec.model import MIB, PREFIX, WORKING_FOLDER, Limits

CACHE_LABEL = "crashmatrix.cache"
_RUN_LABEL = "crashmatrix.run"
# PID 1 survives its own abort(). The daemon's init would do as well, but Podman's is optional.
_AS_CHILD = ("/bin/sh", "-c", '"$@"; exit', "sh")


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


class _Container:
    """Attached before it starts. If the harness dies, its input ends, it exits and the daemon removes it."""

    def __init__(self, client: docker.APIClient, identity: str) -> None:
        self._client, self.identity = client, identity
        self._errors = b""
        try:
            self._attachment: Any = client.attach_socket(
                identity, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
            )
            self.socket: socket.socket = getattr(self._attachment, "_sock", self._attachment)
            self.frames = frames_iter(_Unpolled(self.socket), tty=False)  # type: ignore[no-untyped-call]
            client.start(identity)
        except BaseException:
            self._remove()
            raise

    def send(self, data: bytes) -> None:
        self.socket.sendall(data)

    def receive(self, timeout: float) -> bytes:
        self.socket.settimeout(timeout)
        for stream, data in self.frames:
            if stream != STDERR:
                return bytes(data)
            self._errors = (self._errors + data)[-4096:]
        return b""

    def complaints(self) -> str:
        return self._errors.decode(errors="replace")

    def close(self) -> None:
        self._remove()
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self._attachment.close()

    def _remove(self) -> None:
        with suppress(docker.errors.DockerException, OSError):
            try:
                self._client.remove_container(self.identity, v=True, force=True)
            except docker.errors.APIError:  # the daemon is removing it already
                self._client.wait(self.identity, condition="removed", timeout=30)


class Docker:
    name = "docker"

    def __init__(self, fetcher: Fetcher, holds: ExitStack) -> None:
        self._fetcher, self._holds = fetcher, holds
        self._client = connect()
        self._labels = {CACHE_LABEL: fetcher.store.identity, _RUN_LABEL: fetcher.store.token("run", holds)}
        self.images = Images(self._client, fetcher, self._labels)
        self._bases: dict[str, str] = {}
        with asking_daemon("describe itself"):
            about = self._client.version()
        if (about.get("Os"), about.get("Arch")) != ("linux", "amd64"):
            message = f"The Docker daemon runs {about.get('Os')} on {about.get('Arch')}, not Linux on x86-64."
            raise MachineFault(message, "Point DOCKER_HOST at another daemon, or use --engine sandbox.")
        is_podman = any("Podman" in part["Name"] for part in about.get("Components") or ())
        self.version = f"{'Podman' if is_podman else 'Docker'} {about['Version']}"
        # How each is told to give a tmpfs to the container's user.
        self._owner = "U" if is_podman else f"uid={USER_ID},gid={USER_ID}"
        self.sweep()

    @cached_property
    def _network_files(self) -> Path:
        return network_files(self._fetcher, self._holds)

    def check_alive(self) -> None:
        with asking_daemon("run an attempt"):
            self._client.ping()

    def sweep(self) -> None:
        """Removes the containers of this cache's runs that were killed, or that lost the daemon."""
        store = self._fetcher.store
        with asking_daemon("list containers"):
            for container in self._client.containers(
                all=True, filters={"label": f"{CACHE_LABEL}={store.identity}"}
            ):
                if (run := container["Labels"].get(_RUN_LABEL)) and not store.is_held(run):
                    with suppress(docker.errors.APIError):
                        self._client.remove_container(container["Id"], v=True, force=True)

    def start(self, root: Root, limits: Limits, command: Sequence[str]) -> _Container:
        with asking_daemon("start a container"):
            return _Container(self._client, self._create(root, limits, command, {}, {}))

    def interact(
        self,
        root: Root,
        limits: Limits,
        command: Sequence[str],
        variables: Mapping[str, str],
        mounts: Mapping[str, Path],
    ) -> int:
        terminal = os.isatty(0)
        with asking_daemon("start a container"):
            identity = self._create(root, limits, [*_AS_CHILD, *command], variables, mounts, interactive=True)
            container = _Container(self._client, identity)
            try:
                container.socket.settimeout(None)
                if terminal:
                    with suppress(docker.errors.APIError):  # it may have ended already
                        self._client.resize(identity, *reversed(os.get_terminal_size(0)))
                    relay(container.socket.fileno())
                else:
                    threading.Thread(target=_feed, args=(container.socket,), daemon=True).start()
                    for stream, data in container.frames:
                        (sys.stderr if stream == STDERR else sys.stdout).buffer.write(data)
                return int(self._client.wait(identity)["StatusCode"])
            finally:
                container.close()

    def _create(
        self,
        root: Root,
        limits: Limits,
        command: Sequence[str],
        variables: Mapping[str, str],
        mounts: Mapping[str, Path],
        interactive: bool = False,
    ) -> str:
        if not root.image:
            supervisor = supervisor_home(self._fetcher, self._holds)
            mounts = {SUPERVISOR_HOME: supervisor, **({PREFIX: root.prefix} if root.prefix else {}), **mounts}
        folders = {folder: size for folder, size in writable_folders(limits).items() if folder not in mounts}
        # The daemon would copy the host's.
        hidden = ["hosts"] if limits.network else ["hosts", "resolv.conf"]
        mounts = {**mounts, **{f"/etc/{name}": self._network_files / name for name in hidden}}
        # The supervisor enforces the limits, as it does in the sandbox. These are the backstop above them.
        memory = limits.memory + limits.scratch + limits.shared_memory + 512 * MIB
        tmpfs = {folder: f"rw,exec,size={size},mode=1777,{self._owner}" for folder, size in folders.items()}
        del tmpfs["/dev/shm"]
        tmpfs["/run"] = "size=65536,mode=755"  # Podman would add one that anybody can fill
        host = self._client.create_host_config(
            auto_remove=not interactive,
            read_only=True,
            network_mode="bridge" if limits.network else "none",
            cap_drop=["ALL"],
            security_opt=["no-new-privileges", "label=disable"],
            mem_limit=memory,
            memswap_limit=memory,
            pids_limit=2 * limits.processes + 64,
            shm_size=folders["/dev/shm"],
            tmpfs=tmpfs,
            mounts=[
                docker.types.Mount(folder, str(source), "bind", read_only=not writable)
                for folder, source, writable in (*(Mount(*each) for each in mounts.items()), *root.mounts)
            ],
            log_config=LogConfig(type="none"),
        )
        created = self._client.create_container(
            self.images.claim_of(root.image) if root.image else root.base_image or self._base(root.glibc),
            entrypoint=list(command[:1]),
            command=list(command[1:]),
            environment=dict(variables),
            user=f"{USER_ID}:{USER_ID}",
            hostname=HOSTNAME,
            working_dir=WORKING_FOLDER,
            stdin_open=True,
            tty=interactive and os.isatty(0),
            labels=self._labels,
            healthcheck={"test": ["NONE"]} if root.base_image else None,
            host_config=host,
            use_config_proxy=False,
        )
        return str(created["Id"])

    def _base(self, glibc: str) -> str:
        if glibc not in self._bases:
            tag = f"crashmatrix/base:{base_entry(glibc).removeprefix('base-')[:16]}"
            self._fetcher.store.hold(hold_name(tag), self._holds)
            with self._fetcher.store.making(hold_name(tag)):
                if not self.images.identity(tag):
                    self.images.build(tag, [Layer(base_root(self._fetcher, glibc, self._holds))], None)
            self._bases[glibc] = self.images.claim_of(tag)
        return self._bases[glibc]


def _feed(remote: socket.socket) -> None:
    with suppress(OSError):
        while data := os.read(0, 1 << 16):
            remote.sendall(data)
        remote.shutdown(socket.SHUT_WR)
