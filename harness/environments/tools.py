"""The programs that crashmatrix brings along. Their locks are in recipes/."""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from harness.environments import conda
from harness.environments.fetcher import Fetcher
from harness.environments.locks import CondaPackage, Lock, read_lock

RECIPES = Path(__file__).with_name("recipes")


@cache
def tool_lock(name: str) -> Lock:
    return read_lock(RECIPES / f"{name}.json")


def host_entry(name: str) -> str:
    return f"{name}-{tool_lock(name).digest[:24]}"


def install_alone(fetcher: Fetcher, packages: Sequence[CondaPackage], target: Path, prefix: str) -> None:
    """Installs packages that no environment shares, and so keeps no second copy of them."""
    with fetcher.store.scratch() as package_cache:
        conda.install(fetcher, packages, target, prefix, package_cache)


def host_tool(fetcher: Fetcher, name: str, holds: ExitStack, prefix: str = "/usr") -> Path:
    """The folder in which a locked tool is installed. It finds its libraries there, wherever that lies."""

    def make(folder: Path) -> None:
        install_alone(fetcher, tool_lock(name).conda, folder, prefix)
        for unused in ("share/doc", "conda-meta"):
            shutil.rmtree(folder / unused, ignore_errors=True)

    return fetcher.store.get(host_entry(name), make, holds)
