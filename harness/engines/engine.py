"""What an engine must do, and what both of them promise."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from harness.environments.base import HOME
from harness.spec.model import BUILD_FOLDER, CASE_FOLDER, MIB, PREFIX, WORKING_FOLDER, Limits

HOSTNAME = "crashmatrix"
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
    name: str
    version: str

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
    """Each is in memory and of this size, so nothing is ever written to the host."""
    scratch = dict.fromkeys((WORKING_FOLDER, HOME, "/tmp", "/var/tmp", BUILD_FOLDER), limits.scratch)
    return scratch | {CASE_FOLDER: max(limits.scratch, 128 * MIB), "/dev/shm": limits.shared_memory}


def hold_name(tag: str) -> str:
    """Under this name, the cache's locks keep an image from being removed while a run uses it."""
    return f"image-{tag.rpartition(':')[2]}"
