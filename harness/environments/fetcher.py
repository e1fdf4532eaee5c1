"""What every ecosystem needs in order to get files."""

import sysconfig
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.environments.cache.store import Store
from harness.environments.downloads import Downloader
from harness.environments.index import Index
from harness.environments.settings import adopt_proxy
from harness.progress import Progress


class Product(NamedTuple):
    """What a command gave inside an engine."""

    failure: str | None
    archive: bytes  # a tar of what it left in the build folder


# Runs a command in an engine, given a prefix and files for the case folder. Packages' code runs only so.
RunIsolated = Callable[[Path, Sequence[str], Mapping[str, bytes]], Product]


class Fetcher:
    def __init__(self, progress: Progress | None = None, root: Path = Path()) -> None:
        # Before Python 3.12, threads that make this first call together find it half filled.
        sysconfig.get_config_vars()
        self.progress = progress or Progress()
        self.root = root  # local wheels are relative to it
        adopt_proxy()
        self.store = Store()
        self.downloader = Downloader(self.progress)
        self.index = Index(self.store, self.downloader)
