"""Our tagged images: streamed into the daemon, kept in a registry, listed and removed."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import docker
import docker.errors

from harness.engines.daemon import asking_daemon
from harness.engines.engine import VARIABLES, hold_name
from harness.environments.base import USER_ID, WORKING_FOLDER
from harness.environments.faults import failure
from harness.environments.layers import Layer, tar_layers
from harness.environments.settings import registries_only
from harness.environments.supply import Supply
from harness.errors import MachineFault, Unavailable

CACHE_LABEL = "crashmatrix.cache"
PROCESS_LABEL = "crashmatrix.process"


class OwnImage(NamedTuple):
    tag: str
    size: int


class Images:
    def __init__(self, client: docker.APIClient, supply: Supply) -> None:
        self._client, self._supply = client, supply
        self.labels = {CACHE_LABEL: supply.store.identity, PROCESS_LABEL: str(os.getpid())}

    def identity(self, name: str) -> str | None:
        with asking_daemon("look for an image"), suppress(docker.errors.NotFound):
            return str(self._client.inspect_image(name)["Id"])
        return None

    def base_identity(self, name: str) -> str:
        """Of a base image that the user named, pulled if need be."""
        if not self.identity(name):
            if registries_only():
                raise Unavailable(
                    f"Docker does not have {name}, and CRASHMATRIX_REGISTRIES_ONLY forbids a pull."
                )
            if problem := self._pull(name):
                raise failure(Unavailable, f"Cannot pull {name}", problem)
        return self.identity(name) or ""

    def build(
        self, tag: str, layers: Iterable[Layer], base_image: str | None, size: int | None = None
    ) -> None:
        """The daemon tags an image only once it has all of it, so a cut stream leaves nothing."""
        repository, _, version = tag.rpartition(":")
        settings = [f"ENV {name}={value}" for name, value in VARIABLES.items()]
        settings += [f"USER {USER_ID}:{USER_ID}", f"WORKDIR {WORKING_FOLDER}", 'CMD ["/bin/sh"]']
        settings.append(f"LABEL {CACHE_LABEL}={self._supply.store.identity}")
        ours: list[Exception] = []
        with self._supply.progress.task(f"image {repository}", size, "bytes") as advance:

            def stream() -> Iterator[bytes]:
                try:
                    for chunk in tar_layers(layers):
                        advance(len(chunk))
                        yield chunk
                except Exception as error:
                    ours.append(error)  # the HTTP library would pass an OSError off as the daemon's
                    raise

            try:
                with asking_daemon("store an image"):
                    if base_image:
                        self._add_to(base_image, stream(), repository, version, settings)
                    else:
                        reply = self._client.import_image_from_stream(
                            stream(), repository, version, changes=settings
                        )
                        if problem := _first_error(map(json.loads, filter(str.strip, reply.splitlines()))):
                            raise failure(MachineFault, "Docker could not store an image", problem)
            except MachineFault as error:
                raise ours[0] if ours else error from None

    def _add_to(
        self, base: str, archive: Iterator[bytes], repository: str, version: str, settings: list[str]
    ) -> None:
        container = self._client.create_container(base, ["/bin/sh"], entrypoint=[], labels=self.labels)["Id"]
        try:
            self._client.put_archive(container, "/", archive)
            self._client.commit(container, repository, version, changes=settings)
        finally:
            self._client.remove_container(container, v=True, force=True)

    def pull(self, registry: str, tag: str) -> bool:
        """Whether the registry had it."""
        remote = _remote_name(registry, tag)
        if self._pull(remote):
            return False
        with asking_daemon("tag an image"):
            self._client.tag(remote, *tag.rsplit(":", 1))
            self._client.remove_image(remote)
        # It carries the label of the cache that built it.
        self._pulled(tag).touch()
        return True

    def push(self, registry: str, tag: str) -> None:
        remote = _remote_name(registry, tag)
        with asking_daemon("push an image"), self._supply.progress.task(f"pushing {tag}"):
            self._client.tag(tag, *remote.rsplit(":", 1))
            try:
                problem = _first_error(self._client.push(*remote.rsplit(":", 1), stream=True, decode=True))
            finally:
                self._client.remove_image(remote)
        if problem:
            raise Unavailable(
                f"Cannot push {tag}: {problem}", "Check `docker login` and the registry's name."
            )

    def own(self) -> list[OwnImage]:
        """Those that were built or pulled with this cache."""
        with asking_daemon("list images"):
            listed = self._client.images(filters={"label": CACHE_LABEL})
        return [
            OwnImage(tag, image["Size"])
            for image in listed
            for tag in (
                name.removeprefix("localhost/").removeprefix("docker.io/")
                for name in image.get("RepoTags") or ()
            )
            if tag.startswith("crashmatrix/")
            and (image["Labels"][CACHE_LABEL] == self._supply.store.identity or self._pulled(tag).exists())
        ]

    def remove(self, tag: str) -> bool:
        """Unless a run holds it, or a container uses it."""

        def remove() -> None:
            with asking_daemon("remove an image"), suppress(docker.errors.APIError):
                self._client.remove_image(tag)

        return self._supply.store.unless_held(hold_name(tag), remove) and not self.identity(tag)

    def _pulled(self, tag: str) -> Path:
        return self._supply.store.records / f"{hold_name(tag)}.pulled"

    def _pull(self, name: str) -> str | None:
        with asking_daemon("pull an image"), self._supply.progress.task(f"pulling {name}"):
            try:
                return _first_error(self._client.pull(name, stream=True, decode=True))
            except docker.errors.APIError as error:
                return str(error.explanation or error)


def _remote_name(registry: str, tag: str) -> str:
    return f"{registry}:{tag.rpartition(':')[2]}"


def _first_error(events: Iterable[dict[str, Any]]) -> str | None:
    """The daemon answers 200 at once, and reports a later failure inside the stream."""
    errors = [event.get("error") or event.get("errorDetail", {}).get("message") for event in events]
    return next(filter(None, errors), None)
