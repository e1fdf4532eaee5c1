"""What every ecosystem needs in order to get files."""

import sysconfig
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from harness.environments.cache.store import Store
from harness.environments.downloads import Downloader
from harness.environments.index import Index
from harness.environments.settings import adopt_proxy
from harness.progress import Progress

# Where a build finds its two folders inside an engine.
SOURCES_FOLDER = "/opt/sources"
CACHE_FOLDER = "/opt/cache"


class Product(NamedTuple):
    """What a command gave inside an engine."""

    failure: str | None
    archive: bytes  # a tar of what it left in the build folder


class RunIsolated(Protocol):
    """Runs packages' code in an engine, given a prefix, a command and files for the case folder."""

    def __call__(
        self,
        prefix: Path,
        command: Sequence[str],
        files: Mapping[str, bytes],
        /,
        *,
        sources: Path | None = None,
        cache: Path | None = None,
    ) -> Product:
        """A build gives `sources`, which is mounted read-only, and `cache`, which it may write in."""


class Fetcher:
    """The cache, the index and the downloader of one run."""

    def __init__(self, progress: Progress | None = None, root: Path = Path()) -> None:
        # Before Python 3.12, threads that make this first call together find it half filled.
        sysconfig.get_config_vars()
        self.progress = progress or Progress()
        self.root = root  # local wheels are relative to it
        adopt_proxy()
        self.store = Store()
        self.downloader = Downloader(self.progress)
        self.index = Index(self.store, self.downloader)
