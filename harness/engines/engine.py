"""What an engine must do, and what both of them promise."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from harness.environments.base import HOME
from harness.spec.model import BUILD_FOLDER, CASE_FOLDER, MIB, PREFIX, WORKING_FOLDER, Limits
from harness.verdicts.results import Machine

HOSTNAME = "crashmatrix"
_CORES_OF_THE_DEFAULT_LIMIT = 16
_VENDORS = {"GenuineIntel": "intel", "AuthenticAMD": "amd"}
# All that a case finds in its environment, besides what it asks for.
VARIABLES = {
    "PATH": f"{PREFIX}/bin:/usr/local/bin:/usr/bin:/bin",
    "HOME": HOME,
    "LANG": "C.UTF-8",
    "CARGO_HOME": f"{PREFIX}/cargo",
}


class Mount(NamedTuple):
    """A folder of the host's, as a container sees it."""

    folder: str  # /opt/NAME, unless the base has this folder already
    source: Path
    writable: bool = False


class Root(NamedTuple):
    """The files that a container sees: an image that holds everything, or a base with a prefix mounted."""

    glibc: str
    base_image: str | None = None
    prefix: Path | None = None
    image: str | None = None
    mounts: tuple[Mount, ...] = ()  # tools, and the sources and compiler cache of a build


class Channel(Protocol):
    """The standard streams of a running container."""

    def send(self, data: bytes) -> None: ...

    def receive(self, timeout: float) -> bytes:
        """Some of its output; nothing once it has ended. Raises TimeoutError."""

    def complaints(self) -> str:
        """What it wrote to stderr. Asked once it has ended."""

    def close(self) -> None:
        """Ends the container and all in it. Safe from any thread, and more than once."""


class Engine(Protocol):
    """Starts isolated containers. `choice.open_engine` gives one that has been seen to do so."""

    name: str
    version: str
    machine: Machine  # the one that runs the containers, which need not be ours
    cpu_features: frozenset[str]  # the flags of its processor, and "intel" or "amd"

    def start(self, root: Root, limits: Limits, command: Sequence[str]) -> Channel:
        """Starts the command as PID 1, beside the supervisor's interpreter."""

    def interact(
        self,
        root: Root,
        limits: Limits,
        command: Sequence[str],
        variables: Mapping[str, str],
        mounts: Mapping[str, Path],
    ) -> int:
        """Runs the command on the user's terminal, with more folders mounted read-only."""

    def check_alive(self) -> None:
        """Raises MachineFault if the engine itself has gone."""


def writable_folders(limits: Limits) -> dict[str, int]:
    """The folders that a case may write to, with their sizes. All are in memory, and none on the host."""
    scratch = dict.fromkeys((WORKING_FOLDER, HOME, "/tmp", "/var/tmp", BUILD_FOLDER), limits.scratch)
    return scratch | {CASE_FOLDER: max(limits.scratch, 128 * MIB), "/dev/shm": limits.shared_memory}


def most_threads(limits: Limits, cores: int) -> int:
    """The `processes` limit on this machine. Unless a case lowered it, it grows with the cores.

    Numerical libraries start a thread for each core, in every process.
    """
    is_lowered = limits.processes < Limits().processes
    scaled = limits.processes * cores // _CORES_OF_THE_DEFAULT_LIMIT
    return limits.processes if is_lowered else max(limits.processes, scaled)


def read_processor(cpuinfo: str) -> tuple[str, frozenset[str]]:
    """The model and the features of the processor that /proc/cpuinfo describes."""
    fields = dict(re.findall(r"^(\w[\w ]*?)\s*: (.*)\n", cpuinfo, re.MULTILINE))
    features = [*fields.get("flags", "").split(), _VENDORS.get(fields.get("vendor_id", ""), "")]
    return fields.get("model name", "unknown"), frozenset(filter(None, features))


def hold_name(tag: str) -> str:
    """The name of the cache's lock that keeps an image from being removed while a run uses it."""
    return f"image-{tag.rpartition(':')[2]}"
