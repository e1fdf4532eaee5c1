"""Our tagged images: streamed into the daemon, kept in a registry, listed and removed.

Many caches may share one daemon, and so one image. Each cache that uses an image gives it a second tag,
its claim. A cache removes only its own claims, and the daemon keeps an image for as long as it has a tag.
"""

import json
import platform
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import docker
import docker.errors
from isal import isal_zlib

from harness.engines.daemon import asking_daemon
from harness.engines.engine import VARIABLES, hold_name
from harness.environments.base import USER_ID
from harness.environments.faults import failure
from harness.environments.fetcher import Fetcher
from harness.environments.layers import Layer, tar_layers
from harness.environments.settings import registries_only
from harness.errors import BadInput, MachineFault, Unavailable
from harness.spec.model import WORKING_FOLDER

_OURS = "crashmatrix/"
_CLAIMS = "crashmatrix-claims/"
_REPOSITORY = re.compile(r"([A-Za-z0-9.-]+|\[[0-9A-Fa-f:]+\])(:\d+)?(/[a-z0-9]+([._-]+[a-z0-9]+)*)+")
# The daemon adds up the files' bytes. Their blocks and its own records took 7% more for many small files.
_ON_DISK = 1.08
_CONTAINERD = ["driver-type", "io.containerd.snapshotter.v1"]
# How daemons say that a registry answered, and has no such image.
_ABSENT = ("not found", "manifest unknown", "name unknown")


class OwnImage(NamedTuple):
    tag: str
    size: int


class Images:
    """The images of one cache on one daemon."""

    def __init__(self, client: docker.APIClient, fetcher: Fetcher, labels: dict[str, str]) -> None:
        self._client, self._fetcher, self._labels = client, fetcher, labels
        with asking_daemon("describe itself"):
            self.daemon_info: dict[str, Any] = client.info()
        self._is_containerd = _CONTAINERD in (self.daemon_info.get("DriverStatus") or ())

    def free_space(self) -> int | None:
        """The bytes left on the disk that holds the images. None if that is on another machine."""
        info = self.daemon_info
        is_apart = self._is_containerd and "name=rootless" not in (info.get("SecurityOptions") or ())
        if info["Name"] == platform.node():
            with suppress(OSError):
                return shutil.disk_usage("/var/lib/containerd" if is_apart else info["DockerRootDir"]).free
        return None

    def claim_of(self, tag: str) -> str:
        """The image's name that no other cache removes."""
        return f"{_CLAIMS}{self._fetcher.store.identity}:{tag.rpartition(':')[2]}"

    def identity(self, name: str) -> str | None:
        """The image's ID, or None if the daemon lacks it. One of ours is also claimed, so that it stays."""
        found = self._inspect(name).get("Id")
        if not name.startswith(_OURS):
            return found
        claim = self.claim_of(name)
        claimed = self._inspect(claim).get("Id")
        if bool(found) == bool(claimed):
            return claimed
        with asking_daemon("tag an image"), suppress(docker.errors.NotFound):
            self._tag(*((claim, name) if claimed else (name, claim)))
            return claimed or found
        return None

    def base_identity(self, name: str) -> str:
        """The ID of a base image that the user named, which is pulled if need be."""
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
        """Streams the layers into a new image. It is tagged at the end, so a cut stream leaves nothing."""
        claim = self.claim_of(tag)
        settings = [f"ENV {name}={value}" for name, value in VARIABLES.items()]
        settings += [f"USER {USER_ID}:{USER_ID}", f"WORKDIR {WORKING_FOLDER}", 'CMD ["/bin/sh"]']
        ours: list[Exception] = []
        with self._fetcher.progress.task(f"image {tag.rpartition(':')[0]}", size, "bytes") as advance:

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
                        self._add_to(base_image, stream(), claim, settings)
                    else:
                        # Podman ignores a tag that is given apart (containers/podman#18597).
                        archive = _gzipped(stream()) if self._is_containerd else stream()
                        reply = self._client.import_image_from_stream(archive, claim, changes=settings)
                        if problem := _first_error(map(json.loads, filter(str.strip, reply.splitlines()))):
                            raise failure(MachineFault, "Docker could not store an image", problem)
            except MachineFault as error:
                raise ours[0] if ours else error from None
        self.identity(tag)

    def _add_to(self, base: str, archive: Iterator[bytes], name: str, settings: list[str]) -> None:
        repository, _, version = name.rpartition(":")
        container = self._client.create_container(base, ["/bin/sh"], entrypoint=[], labels=self._labels)["Id"]
        # With the container's labels, a user's own container of this image would pass for one of ours.
        settings = [*settings, *(f'LABEL {name}=""' for name in self._labels)]
        try:
            self._client.put_archive(container, "/", archive)
            self._client.commit(container, repository, version, changes=settings)
        finally:
            self._client.remove_container(container, v=True, force=True)

    def pull(self, registry: str, tag: str) -> bool:
        """Fetches an image from the registry, and says whether that worked."""
        remote = _remote_name(registry, tag)
        if problem := self._pull(remote):
            error = failure(Unavailable, f"Cannot pull {remote}, so it is built here", problem)
            if isinstance(error, OSError):
                raise error
            if not any(words in problem for words in _ABSENT):
                self._fetcher.progress.say(str(error))
            return False
        with asking_daemon("tag an image"):
            self._tag(remote, self.claim_of(tag))
            self._untag(remote)
        return bool(self.identity(tag))

    def push(self, registry: str, tag: str) -> None:
        remote = _remote_name(registry, tag)
        with (
            self._fetcher.store.making(hold_name(tag)),
            asking_daemon("push an image"),
            self._fetcher.progress.task(f"pushing {tag}"),
        ):
            self._tag(self.claim_of(tag), remote)
            try:
                problem = _problem_of(lambda: self._client.push(remote, stream=True, decode=True))
            finally:
                self._untag(remote)
        if problem:
            raise Unavailable(
                f"Cannot push {tag}: {problem}", "Check `docker login` and the registry's name."
            )

    def own(self) -> list[OwnImage]:
        """The images that this cache has claimed."""
        with asking_daemon("list images"):
            listed = self._client.images()
        own = []
        for image in listed:
            tags = _tags_of(image)
            for claim in (tag for tag in tags if tag == self.claim_of(tag)):
                names = (tag for tag in tags if tag.startswith(_OURS) and self.claim_of(tag) == claim)
                own.append(OwnImage(min(names, default=claim), int(image["Size"] * _ON_DISK)))
        return own

    def remove(self, tag: str) -> bool:
        """Gives up the claim, unless a run or a container needs it. The last claim takes the image."""
        claim = self.claim_of(tag)

        def remove() -> None:
            tags = _tags_of(self._inspect(claim))
            is_shared = any(other.startswith(_CLAIMS) and other != claim for other in tags)
            with asking_daemon("remove an image"):
                for name in [*(other for other in tags if other.startswith(_OURS) and not is_shared), claim]:
                    self._untag(name)

        return self._fetcher.store.unless_held(hold_name(tag), remove) and not self._inspect(claim)

    def _inspect(self, name: str) -> dict[str, Any]:
        with asking_daemon("look for an image"), suppress(docker.errors.NotFound):
            return dict(self._client.inspect_image(name))  # type: ignore[no-untyped-call]
        return {}

    def _tag(self, image: str, name: str) -> None:
        repository, _, version = name.rpartition(":")
        self._client.tag(image, repository, version)

    def _untag(self, name: str) -> None:
        with suppress(docker.errors.APIError):  # gone already, or the last tag of a container's image
            self._client.remove_image(name)

    def _pull(self, name: str) -> str | None:
        with asking_daemon("pull an image"), self._fetcher.progress.task(f"pulling {name}"):
            return _problem_of(lambda: self._client.pull(name, stream=True, decode=True))


def _gzipped(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """For the containerd store, which takes a compressed layer as it is and compresses others slowly."""
    packer = isal_zlib.compressobj(1, wbits=16 + isal_zlib.MAX_WBITS)
    yield from filter(None, map(packer.compress, chunks))  # an empty chunk would end the request
    yield packer.flush()


def _tags_of(image: dict[str, Any]) -> list[str]:
    """The image's tags, without the host that Podman writes even before a local one."""
    return ["/".join(tag.split("/")[-2:]) for tag in image.get("RepoTags") or ()]


def _remote_name(registry: str, tag: str) -> str:
    if not _REPOSITORY.fullmatch(registry):
        raise BadInput(
            f"--registry takes a repository, and {registry!r} is none.",
            "Write HOST/NAME in lower case, with no scheme and no tag, as in registry.example/team/crashes.",
        )
    return f"{registry}:{tag.rpartition(':')[2]}"


def _problem_of(transfer: Callable[[], Iterable[dict[str, Any]]]) -> str | None:
    try:
        return _first_error(transfer())
    except docker.errors.APIError as error:
        return str(error.explanation or error)
    except docker.errors.DockerException as error:  # of a credential helper
        return str(error)


def _first_error(events: Iterable[dict[str, Any]]) -> str | None:
    """The first failure in a stream of events. The daemon answers 200 at once, and reports failures there."""
    errors = [event.get("error") or (event.get("errorDetail") or {}).get("message") for event in events]
    return next(filter(None, errors), None)
