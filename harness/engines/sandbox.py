"""The engine for machines without Docker: bubblewrap from conda-forge, on the same files."""

import os
import platform
import select
import shutil
import signal
import subprocess
import termios
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from harness.engines.engine import HOSTNAME, Mount, Root, read_processor, writable_folders
from harness.engines.remedies import remedy
from harness.engines.terminal import relay
from harness.environments.base import DEFAULT_GLIBC, SUPERVISOR_HOME, USER_ID, base_root, supervisor_home
from harness.environments.fetcher import Fetcher
from harness.environments.tools import host_tool, tool_lock
from harness.errors import MachineFault, Unavailable
from harness.spec.model import PREFIX, WORKING_FOLDER, Limits
from harness.verdicts.results import Machine


class _Process:
    """A running bubblewrap, as an `engine.Channel`."""

    def __init__(self, command: Sequence[str]) -> None:
        # A session of its own, so that Ctrl-C reaches the harness alone and never counts as a death.
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env={}, start_new_session=True
        )
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._input, self._output = self._process.stdin, self._process.stdout
        self._errors = self._process.stderr

    def send(self, data: bytes) -> None:
        self._input.write(data)
        self._input.flush()

    def receive(self, timeout: float) -> bytes:
        poller = select.poll()
        poller.register(self._output, select.POLLIN)
        if not poller.poll(timeout * 1000):
            raise TimeoutError
        return os.read(self._output.fileno(), 1 << 20)

    def complaints(self) -> str:
        os.set_blocking(self._errors.fileno(), False)
        return (self._errors.read() or b"").decode(errors="replace")

    def close(self) -> None:
        # Killing the sandbox's PID 1 takes everything in it along, and bubblewrap then ends by itself.
        if self._process.poll() is None:
            with suppress(OSError):
                children = Path(f"/proc/{self._process.pid}/task/{self._process.pid}/children").read_text()
                for child in children.split():
                    os.kill(int(child), signal.SIGKILL)
        with suppress(OSError):
            self._input.close()
        self._process.wait()


class Sandbox:
    """Starts a container when it is made: with our own bubblewrap, or where that is refused, the system's."""

    name = "sandbox"

    def __init__(self, fetcher: Fetcher, holds: ExitStack) -> None:
        self._fetcher, self._holds = fetcher, holds
        self._bases: dict[str, Path] = {}
        self._supervisor = supervisor_home(fetcher, holds)
        self._program = host_tool(fetcher, "bubblewrap", holds) / "bin" / "bwrap"
        self.version = f"bubblewrap {tool_lock('bubblewrap').packages['bubblewrap']}"
        try:
            self.check_alive()
        except MachineFault:
            # Ubuntu's AppArmor allows user namespaces to that one alone.
            if not (system := shutil.which("bwrap", path=os.defpath) or shutil.which("bwrap")):
                raise
            self._program = Path(system)
            self.check_alive()
            self.version = (
                f"{subprocess.check_output([system, '--version'], text=True).strip()} (the system's)"
            )
        model, self.cpu_features = read_processor(Path("/proc/cpuinfo").read_text())
        self.machine = Machine(
            cpu=model,
            cores=len(os.sched_getaffinity(0)),
            kernel=platform.release(),
            engine=self.name,
            engine_version=self.version,
        )

    def check_alive(self) -> None:
        command = [*self._arguments(Root(DEFAULT_GLIBC), Limits(), {}), "--as-pid-1", "/bin/true"]
        try:
            subprocess.run(command, capture_output=True, text=True, env={}, check=True)
        except (subprocess.CalledProcessError, OSError) as error:
            said = str(getattr(error, "stderr", None) or error).strip()
            raise MachineFault(f"bubblewrap cannot isolate a process here: {said}", remedy()) from error

    def start(self, root: Root, limits: Limits, command: Sequence[str]) -> _Process:
        return _Process([*self._arguments(root, limits, {}), "--as-pid-1", *command])

    def interact(
        self,
        root: Root,
        limits: Limits,
        command: Sequence[str],
        variables: Mapping[str, str],
        mounts: Mapping[str, Path],
    ) -> int:
        arguments = [*self._arguments(root, limits, mounts), "--die-with-parent", *command]
        if not os.isatty(0):
            return subprocess.run(arguments, env=variables, start_new_session=True).returncode
        # A terminal of its own, so that nothing inside can type into the user's.
        controller, terminal = os.openpty()
        termios.tcsetwinsize(terminal, termios.tcgetwinsize(0))
        with subprocess.Popen(arguments, env=variables, preexec_fn=lambda: os.login_tty(terminal)) as process:
            os.close(terminal)
            output = iter(partial(os.read, controller, 1 << 16), b"")
            relay(((1, data) for data in output), partial(os.write, controller))
            os.close(controller)
        return process.returncode

    def _arguments(self, root: Root, limits: Limits, mounts: Mapping[str, Path]) -> list[str]:
        if root.base_image:
            raise Unavailable(f"Its base image, {root.base_image}, needs Docker.", "Use --engine docker.")
        if root.glibc not in self._bases:
            self._bases[root.glibc] = base_root(self._fetcher, root.glibc, self._holds)
        read_only = {SUPERVISOR_HOME: self._supervisor, PREFIX: root.prefix, **mounts}
        binds = [*(Mount(folder, source) for folder, source in read_only.items() if source), *root.mounts]
        arguments = [
            *(self._program, "--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--hostname", HOSTNAME),
            *("--uid", USER_ID, "--gid", USER_ID, "--chdir", WORKING_FOLDER),
            *("--ro-bind", self._bases[root.glibc], "/", "--proc", "/proc", "--dev", "/dev"),
            *("--tmpfs", "/opt"),  # where mount points can be made
            *("--mqueue", "/dev/mqueue"),  # or the supervisor could not remove an attempt's queues
            # Libraries count cores and caches from here, as they can under Docker.
            *("--tmpfs", "/sys", "--ro-bind-try", "/sys/devices/system", "/sys/devices/system"),
        ]
        for folder, size in writable_folders(limits).items():
            arguments += ["--perms", "1777", "--size", size, "--tmpfs", folder]
        for mount in binds:
            arguments += ["--bind" if mount.writable else "--ro-bind", mount.source, mount.folder]
        if limits.network:
            arguments += ["--share-net", "--ro-bind-try", "/etc/resolv.conf", "/etc/resolv.conf"]
        return [*map(str, arguments), "--remount-ro", "/dev", "--remount-ro", "/sys", "--remount-ro", "/opt"]
