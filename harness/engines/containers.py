"""The Docker engine, through the SDK. Podman speaks the same protocol."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from itertools import product
from pathlib import Path

import docker
import docker.errors
import docker.types

from harness.engines import copies
from harness.engines.attachment import Attachment, remove
from harness.engines.daemon import asking_daemon, connect, daemons
from harness.engines.engine import (
    HOSTNAME,
    Mount,
    Root,
    hold_name,
    most_threads,
    read_processor,
    writable_folders,
)
from harness.engines.images import Images
from harness.engines.probe import PROBE
from harness.environments import base
from harness.environments.fetcher import Fetcher
from harness.environments.layers import Layer
from harness.errors import MachineFault
from harness.files import digest_of
from harness.spec.model import MIB, PREFIX, WORKING_FOLDER, Limits
from harness.verdicts.results import Machine

CACHE_LABEL = "crashmatrix.cache"
_RUN_LABEL = "crashmatrix.run"
_PROBE_SECONDS = 120
# PID 1 survives its own abort(). The daemon's init would do as well, but Podman's is optional.
_AS_CHILD = ("/bin/sh", "-c", '"$@"; exit', "sh")


def working_docker(fetcher: Fetcher, holds: ExitStack) -> "Docker":
    """The first daemon that really starts a container. If none does, the first one's failure is raised."""
    faults = []
    for client in daemons():
        try:
            engine = Docker(fetcher, holds, client)
            engine.probe()
            return engine
        except MachineFault as fault:
            faults.append(fault)
    raise faults[0]


class Docker:
    """One daemon. Its images can be listed and removed at once; containers need `probe` first."""

    name = "docker"
    machine: Machine
    cpu_features: frozenset[str]

    def __init__(self, fetcher: Fetcher, holds: ExitStack, client: docker.APIClient | None = None) -> None:
        self._fetcher, self._holds = fetcher, holds
        self._client = client or connect()
        with asking_daemon("describe itself"):
            about = self._client.version()
        if (about.get("Os"), about.get("Arch")) != ("linux", "amd64"):
            message = f"The Docker daemon runs {about.get('Os')} on {about.get('Arch')}, not Linux on x86-64."
            raise MachineFault(message, "Point DOCKER_HOST at another daemon, or use --engine sandbox.")
        self._labels = {CACHE_LABEL: fetcher.store.identity, _RUN_LABEL: fetcher.store.token("run", holds)}
        self.images = Images(self._client, fetcher, self._labels)
        self._cores: int = self.images.daemon_info["NCPU"]
        is_podman = any("Podman" in part["Name"] for part in about.get("Components") or ())
        self.version = f"{'Podman' if is_podman else 'Docker'} {about['Version']}"
        # How each is told to give a tmpfs to the container's user.
        self._owner = "U" if is_podman else f"uid={base.USER_ID},gid={base.USER_ID}"
        self._sees_our_files = self._forbids_privileges = True
        self._claims: dict[str, str] = {}
        self.sweep()

    def probe(self) -> None:
        """Starts a container, to learn that the daemon can, how it must be asked, and what its processor is.

        A daemon that is remote, confined or outside our own container cannot mount our folders. Under snap's
        AppArmor profile, no program starts with no-new-privileges; the supervisor sets that itself anyway.
        """
        faults = []
        with self._fetcher.store.scratch() as folder:
            (folder / "probe").write_bytes(PROBE)
            for path in (folder, folder / "probe"):
                path.chmod(0o755)
            tag = f"crashmatrix/probe:{digest_of(PROBE)[:16]}"
            self._claim(tag, lambda: folder)
            root = Root(base.DEFAULT_GLIBC, image=tag, mounts=(Mount("/opt/probe", folder),))
            for self._forbids_privileges, self._sees_our_files in product((True, False), repeat=2):
                try:
                    model, self.cpu_features = read_processor(self._cpuinfo(root))
                    break
                except MachineFault as fault:
                    faults.append(fault)
            else:
                raise faults[-1]
        self.machine = Machine(
            cpu=model,
            cores=self._cores,
            kernel=self.images.daemon_info["KernelVersion"],
            engine=self.name,
            engine_version=self.version,
        )

    def _cpuinfo(self, root: Root) -> str:
        output = b""
        with closing(self.start(root, Limits(), ["/opt/probe/probe", "/proc/cpuinfo"])) as container:
            with suppress(OSError):
                while data := container.receive(_PROBE_SECONDS):
                    output += data
            if not output:
                message = f"{self.version} starts no program in a container. {container.complaints()}"
                raise MachineFault(message.strip(), "Check the daemon, or use --engine sandbox.")
        return output.decode(errors="replace")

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

    def start(self, root: Root, limits: Limits, command: Sequence[str]) -> Attachment:
        with asking_daemon("start a container"):
            return Attachment(self._client, self._create(root, limits, command, {}))

    def interact(
        self,
        root: Root,
        limits: Limits,
        command: Sequence[str],
        variables: Mapping[str, str],
        mounts: Mapping[str, Path],
    ) -> int:
        root = root._replace(mounts=(*root.mounts, *(Mount(*mount) for mount in mounts.items())))
        with asking_daemon("start a container"):
            identity = self._create(root, limits, [*_AS_CHILD, *command], variables, interactive=True)
            with closing(Attachment(self._client, identity, tty=os.isatty(0))) as container:
                status = container.interact()
                copies.copy_out(self._client, identity, () if self._sees_our_files else root.mounts)
                return status

    def _create(
        self,
        root: Root,
        limits: Limits,
        command: Sequence[str],
        variables: Mapping[str, str],
        interactive: bool = False,
    ) -> str:
        mounts = self._mounts(root, limits)
        folders = writable_folders(limits)
        binds = [docker.types.Mount(m.folder, str(m.source), "bind", not m.writable) for m in mounts]
        for taken in ("/dev/shm", *(mount.folder for mount in mounts)):
            folders.pop(taken, None)
        tmpfs = {folder: f"rw,exec,size={size},mode=1777,{self._owner}" for folder, size in folders.items()}
        tmpfs["/run"] = "size=65536,mode=755"  # Podman would add one that anybody can fill
        # The supervisor enforces the limits, as it does in the sandbox. These are the backstop above them.
        memory = limits.memory + limits.scratch + limits.shared_memory + 512 * MIB
        host = self._client.create_host_config(
            auto_remove=not interactive,
            read_only=True,
            network_mode="bridge" if limits.network else "none",
            extra_hosts=None if self._sees_our_files else {HOSTNAME: "127.0.0.1"},
            cap_drop=["ALL"],
            security_opt=["label=disable", *(["no-new-privileges"] if self._forbids_privileges else [])],
            mem_limit=memory,
            memswap_limit=memory,
            pids_limit=2 * most_threads(limits, self._cores) + 64,
            shm_size=limits.shared_memory,
            tmpfs=tmpfs,
            mounts=binds if self._sees_our_files else copies.volumes_for(mounts),
            log_config=docker.types.LogConfig(type="none"),
        )
        created = self._client.create_container(
            self._image_of(root),
            entrypoint=list(command[:1]),
            command=list(command[1:]),
            environment=dict(variables),
            user=f"{base.USER_ID}:{base.USER_ID}",
            hostname=HOSTNAME,
            working_dir=WORKING_FOLDER,
            stdin_open=True,
            tty=interactive and os.isatty(0),
            labels=self._labels,
            healthcheck={"test": ["NONE"]} if root.base_image else None,
            host_config=host,
            use_config_proxy=False,
        )
        with ExitStack() as on_failure:
            on_failure.callback(remove, self._client, created["Id"])
            copies.copy_in(self._client, created["Id"], () if self._sees_our_files else mounts)
            on_failure.pop_all()
        return str(created["Id"])

    def _mounts(self, root: Root, limits: Limits) -> list[Mount]:
        """All that the container needs of the host. An environment's image holds its own files."""
        mounts = list(root.mounts)
        if not root.image:
            mounts.append(Mount(base.SUPERVISOR_HOME, base.supervisor_home(self._fetcher, self._holds)))
            mounts += [Mount(PREFIX, root.prefix)] if root.prefix else []
        if self._sees_our_files:
            # In place of the host's, which the daemon would copy.
            hidden = ["hosts"] if limits.network else ["hosts", "resolv.conf"]
            mounts += [Mount(f"/etc/{name}", self._network_files / name) for name in hidden]
        return mounts

    @cached_property
    def _network_files(self) -> Path:
        return base.network_files(self._fetcher, self._holds)

    def _image_of(self, root: Root) -> str:
        if root.image:
            return self.images.claim_of(root.image)
        tag = f"crashmatrix/base:{base.base_entry(root.glibc).removeprefix('base-')[:16]}"
        return root.base_image or self._claim(
            tag, lambda: base.base_root(self._fetcher, root.glibc, self._holds)
        )

    def _claim(self, tag: str, folder: Callable[[], Path]) -> str:
        """The name under which this run holds an image. One that the daemon lacks is made of the folder."""
        if tag not in self._claims:
            self._fetcher.store.hold(hold_name(tag), self._holds)
            with self._fetcher.store.making(hold_name(tag)):
                if not self.images.identity(tag):
                    self.images.build(tag, [Layer(folder())], None)
            self._claims[tag] = self.images.claim_of(tag)
        return self._claims[tag]
