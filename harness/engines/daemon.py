"""Finding a Docker daemon, or Podman's compatible one, and putting its failures into our words."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import docker
import docker.errors
import docker.utils
import requests
import urllib3.exceptions

from harness.environments.faults import failure
from harness.errors import MachineFault

_PATIENCE = 600  # seconds; storing or removing a large image is slow on a busy disk
# The SDK reads streamed answers beneath requests, so the layer below shows through.
_LOST = (
    requests.RequestException,
    urllib3.exceptions.HTTPError,
    docker.errors.DockerException,
    docker.errors.StreamParseError,
    ConnectionError,
)


def connect() -> docker.APIClient:
    """The daemon that the `docker` command would use, or else a rootless one of this user's."""
    cause, step = "no daemon answers", "Start Docker or set DOCKER_HOST"
    for settings in _candidates():
        if settings["base_url"].startswith("ssh:"):
            cause, step = "a daemon on another machine cannot see the cache", "Run crashmatrix there"
            continue
        try:
            client = docker.APIClient(timeout=10, max_pool_size=64, **settings)
        except (docker.errors.DockerException, OSError) as error:
            if "Permission" in str(error):
                cause, step = "this user may not use its socket", "Join the `docker` group"
        else:
            client.timeout = _PATIENCE
            return client
    raise MachineFault(f"Docker cannot be used: {cause}.", f"{step}, or use --engine sandbox.")


def _candidates() -> list[dict[str, Any]]:
    """A daemon that the user chose is never replaced by another."""
    hint = "Correct Docker's settings, or use --engine sandbox."
    try:
        if "base_url" in (settings := docker.utils.kwargs_from_env()):
            return [dict(settings)]
        context = docker.ContextAPI.get_context(os.environ.get("DOCKER_CONTEXT"))
    except Exception as error:  # the SDK raises a bare Exception for a damaged context
        raise MachineFault(f"Docker cannot be used: {error}", hint) from error
    if context is None:
        raise MachineFault("Docker cannot be used: the chosen context does not exist.", hint)
    if context.Name != "default":
        return [{"base_url": context.Host or "", "tls": context.TLSConfig}]
    runtime = os.environ.get("XDG_RUNTIME_DIR") or (
        "/run" if os.getuid() == 0 else f"/run/user/{os.getuid()}"
    )
    sockets = ("/var/run/docker.sock", f"{runtime}/docker.sock", f"{runtime}/podman/podman.sock")
    return [{"base_url": f"unix://{socket}"} for socket in sockets]


@contextmanager
def asking_daemon(action: str) -> Iterator[None]:
    try:
        yield
    except docker.errors.APIError as error:
        hint = "Check the daemon, or use --engine sandbox."
        if "bind source path does not exist" in str(error):
            hint = "Set CRASHMATRIX_CACHE to a folder that the daemon sees too, or use --engine sandbox."
        raise failure(MachineFault, f"Docker could not {action}", error.explanation or error, hint) from error
    except _LOST as error:
        message = f"The Docker daemon stopped answering when asked to {action}."
        raise MachineFault(message, "Start it again, or use --engine sandbox.") from error
