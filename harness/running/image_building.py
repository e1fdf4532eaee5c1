"""Making an environment's self-contained image: found in the daemon, pulled from a registry, or built."""

import re
from contextlib import ExitStack
from itertools import chain
from typing import TYPE_CHECKING

from harness.engines.engine import hold_name
from harness.environments import base
from harness.environments.fetcher import Fetcher, RunIsolated
from harness.environments.layers import Layer
from harness.environments.locks import Lock
from harness.environments.prefixes import Prefix, prefix_entry
from harness.environments.python_packages import entry_name
from harness.errors import Unavailable
from harness.files import digest_of
from harness.spec.model import PREFIX, Environment

if TYPE_CHECKING:
    from harness.engines.images import Images

BASE_SIZE = 130_000_000
# A wheel of this size that went into an image is not kept a second time. Toolchains are, being shared.
_WORTH_DROPPING = 100_000_000


def base_hash(environment: Environment, images: "Images | None") -> str:
    """Names the files under the prefix. It is empty for a base image that no daemon here has."""
    if not environment.base_image:
        return base.base_entry(environment.glibc)
    return (images and images.identity(environment.base_image)) or ""


class ImageBuilder:
    def __init__(self, images: "Images", fetcher: Fetcher, registry: str | None, pushes: bool) -> None:
        self._images, self._fetcher, self._registry, self._pushes = images, fetcher, registry, pushes
        self.push_failures: list[str] = []

    def tag(self, environment: Environment, lock: Lock) -> str:
        contents = prefix_entry(environment, lock), base_hash(environment, self._images)
        repository = re.sub(r"[^a-z0-9.]+|[.]{2,}", "-", environment.name.lower()).strip(".-")
        return f"crashmatrix/{repository}:{digest_of(*contents, base.supervisor_entry())[:16]}"

    def has(self, tag: str) -> bool:
        return bool(self._images.identity(tag))

    def provide(self, tag: str, environment: Environment, lock: Lock, isolated: RunIsolated) -> None:
        """Sees to it that the daemon has the image, and the registry too if we push."""
        registry = self._registry
        with self._fetcher.store.making(hold_name(tag)):
            pulled = not self.has(tag) and registry is not None and self._images.pull(registry, tag)
            if not self.has(tag):
                self._build(tag, environment, lock, isolated)
        if registry and self._pushes and not pulled:
            try:
                self._images.push(registry, tag)
            except Unavailable as error:
                self.push_failures.append(str(error))

    def _build(self, tag: str, environment: Environment, lock: Lock, isolated: RunIsolated) -> None:
        fetcher = self._fetcher
        with ExitStack() as parts:
            prefix = Prefix(fetcher, environment, lock, isolated, parts)
            prefix.fetch()
            layers = [Layer(base.supervisor_home(fetcher, parts)).under(base.SUPERVISOR_HOME)]
            if not environment.base_image:
                layers.insert(0, Layer(base.base_root(fetcher, lock.glibc, parts)))
            everything = chain(layers, (layer.under(PREFIX) for layer in prefix.layers()))
            self._images.build(tag, everything, environment.base_image, lock.installed_size + BASE_SIZE)
        if large := [entry_name(wheel, lock) for wheel in lock.pypi if wheel.size > _WORTH_DROPPING]:
            for name in (prefix.entry, *large):
                fetcher.store.remove(name)
