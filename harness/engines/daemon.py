"""Finding a Docker daemon, or Podman's compatible one, and putting its failures into our words."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import docker
import docker.errors
import docker.utils
import requests
import urllib3.exceptions

from harness.environments.faults import failure
from harness.errors import MachineFault

_PATIENCE = 600  # seconds; storing or removing a large image is slow on a busy disk
_PODMAN_START = 30
# The SDK reads streamed answers beneath requests, so the layer below shows through.
_LOST = (
    requests.RequestException,
    urllib3.exceptions.HTTPError,
    docker.errors.DockerException,
    docker.errors.StreamParseError,
    ConnectionError,
)


class _Client(docker.APIClient):
    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        # requests would let REQUESTS_CA_BUNDLE replace the authority that Docker's settings name.
        options["verify"] = self.verify
        return super().send(request, **options)


def daemons() -> Iterator[docker.APIClient]:
    """Each daemon that answers, the one that the `docker` command would use first. Raises if none does."""
    cause, step = "no daemon answers", "Start Docker, or set DOCKER_HOST."
    answered = False
    for settings in _candidates():
        if settings["base_url"].startswith("ssh:"):
            cause = "ssh:// addresses are not supported"
            step = "Forward its socket with `ssh -NL FILE:/var/run/docker.sock HOST`; set DOCKER_HOST=unix://FILE."
            continue
        try:
            client = _Client(timeout=10, max_pool_size=64, **settings)
        except (docker.errors.DockerException, OSError) as error:
            if "Permission" in str(error):
                cause = "this user may not use its socket"
                step = "Run `sudo groupadd -f docker && sudo usermod -aG docker $USER`, and log in again."
            elif "SSLError" in str(error):
                cause, step = "its TLS handshake fails", "Check the certificates in DOCKER_CERT_PATH."
        else:
            client.timeout, answered = _PATIENCE, True
            yield client
    if not answered:
        raise MachineFault(f"Docker cannot be used: {cause}.", step)


def connect() -> docker.APIClient:
    """The first daemon that answers."""
    return next(daemons())


def _candidates() -> Iterator[dict[str, Any]]:
    """The settings of each daemon to try. One that the user chose is never replaced by another."""
    hint = "Correct Docker's settings, or use --engine sandbox."
    try:
        settings = docker.utils.kwargs_from_env()
        is_set = "base_url" in settings
        context = None if is_set else docker.ContextAPI.get_context(os.environ.get("DOCKER_CONTEXT"))
    except Exception as error:  # the SDK raises a bare Exception for a damaged context
        raise MachineFault(f"Docker cannot be used: {error}", hint) from error
    if is_set:
        yield dict(settings)
    elif context is None:
        raise MachineFault("Docker cannot be used: the chosen context does not exist.", hint)
    elif context.Name != "default":
        yield {"base_url": context.Host or "", "tls": context.TLSConfig}
    else:
        runtime = os.environ.get("XDG_RUNTIME_DIR") or (f"/run/user/{os.getuid()}" if os.getuid() else "/run")
        for socket in ("/var/run/docker.sock", f"{runtime}/docker.sock", f"{runtime}/podman/podman.sock"):
            yield {"base_url": f"unix://{socket}"}
        if shutil.which("podman"):
            yield {"base_url": f"unix://{_own_podman()[0]}"}


@cache
def _own_podman() -> tuple[Path, subprocess.Popen[bytes]]:
    """Starts Podman's service, which distributions leave off, and gives its socket.

    The shell ends the service once its input closes, which happens however this process ends.
    """
    socket = Path(tempfile.mkdtemp(prefix="crashmatrix-"), "podman.sock")
    script = '(podman system service --time=0 "unix://$1/podman.sock"; kill 0) & read _; kill 0'
    command = ["sh", "-c", f"trap 'rm -rf \"$1\"; exit' TERM; {script}", "sh", str(socket.parent)]
    quiet = subprocess.DEVNULL
    shell = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    )
    deadline = time.monotonic() + _PODMAN_START
    while not socket.exists() and shell.poll() is None and time.monotonic() < deadline:
        time.sleep(0.02)
    return socket, shell


@contextmanager
def asking_daemon(action: str) -> Iterator[None]:
    """Turns the SDK's errors into a MachineFault that names the action, such as "list images"."""
    try:
        yield
    except docker.errors.APIError as error:
        hint = "Check the daemon, or use --engine sandbox."
        raise failure(MachineFault, f"Docker could not {action}", error.explanation or error, hint) from error
    except _LOST as error:
        message = f"The Docker daemon stopped answering when asked to {action}."
        raise MachineFault(message, "Start it again, or use --engine sandbox.") from error
