"""Finding a Docker daemon, or Podman's compatible one, and putting its failures into our words."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import docker
import docker.errors
import requests

from harness.environments.faults import failure
from harness.errors import MachineFault

_PATIENCE = 600  # seconds; storing or removing a large image is slow on a busy disk


def connect() -> docker.APIClient:
    """The daemon that the `docker` command would use, or else a rootless one of this user's."""
    try:
        settings = docker.utils.kwargs_from_env()
        if "base_url" not in settings:
            context = docker.ContextAPI.get_context(os.environ.get("DOCKER_CONTEXT"))
            runtime = Path(os.environ.get("XDG_RUNTIME_DIR", "/run"))
            sockets = (Path("/var/run/docker.sock"), runtime / "docker.sock", runtime / "podman/podman.sock")
            if context and context.Name != "default":
                settings["base_url"] = context.Host
            elif usable := [socket for socket in sockets if os.access(socket, os.W_OK)]:
                settings["base_url"] = f"unix://{usable[0]}"
        client = docker.APIClient(timeout=10, max_pool_size=64, **settings)
    except (docker.errors.DockerException, OSError) as error:
        denied = "Permission" in str(error)
        cause = "this user may not use its socket" if denied else "no daemon answers"
        step = "Join the `docker` group" if denied else "Start Docker or set DOCKER_HOST"
        raise MachineFault(f"Docker cannot be used: {cause}.", f"{step}, or use --engine sandbox.") from error
    client.timeout = _PATIENCE
    return client


@contextmanager
def asking_daemon(action: str) -> Iterator[None]:
    try:
        yield
    except docker.errors.APIError as error:
        raise failure(MachineFault, f"Docker could not {action}", error.explanation or error) from error
    except (requests.RequestException, docker.errors.DockerException, ConnectionError) as error:
        message = f"The Docker daemon stopped answering when asked to {action}."
        raise MachineFault(message, "Start it again, or use --engine sandbox.") from error
