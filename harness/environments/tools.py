"""The programs that crashmatrix brings along. `python -m harness.environments.tools` locks them anew."""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import NoReturn

import msgspec

from harness.environments import conda
from harness.environments.fetcher import Fetcher
from harness.environments.locks import CondaPackage, Lock, read_lock, write_lock

_LOCKS = Path(__file__).with_name("recipes")

# A shell, and the libraries that manylinux wheels may assume.
_BASE = (
    *("bash", "coreutils", "grep", "sed", "tzdata", "libstdcxx", "libgcc", "libzlib", "libxcrypt1", "libnsl"),
    *("libexpat", "libglib", "libgl", "xorg-libx11", "xorg-libxext", "xorg-libxrender", "xorg-libice"),
    "xorg-libsm",
)
_SOLVED = {
    "base": _BASE,
    "supervisor": ("python=3.13", "libstdcxx"),
    "bubblewrap": ("bubblewrap",),
    "gdb": ("gdb",),
}
_ALONE = {
    "cargo": ("rust",),
    "glibc": tuple(f"sysroot_linux-64={version}" for version in ("2.17", "2.28", "2.34", "2.39")),
}


@cache
def tool_lock(name: str) -> Lock:
    return read_lock(_LOCKS / f"{name}.json")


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


def _lock_again() -> None:
    from harness.environments.pypi import Resolver

    def no_builds(*arguments: object, **keywords: object) -> NoReturn:
        raise AssertionError("the tools come as wheels")

    fetcher = Fetcher()
    # The oldest glibc that an environment may name, so that they run on every base and host.
    locks = {
        name: Lock(glibc="2.17", conda=tuple(conda.solve(fetcher, specs, None, "2.17")[0]))
        for name, specs in _SOLVED.items()
    }
    locks |= {
        name: Lock(conda=tuple(conda.find(fetcher, spec) for spec in specs)) for name, specs in _ALONE.items()
    }
    pystack = Resolver(fetcher, locks["supervisor"], None, no_builds).resolve(["pystack"])
    # Only libdw is used of elfutils, and Python's packages hold all that it links.
    packages = (*locks["supervisor"].conda, conda.find(fetcher, "elfutils=0.194"))
    locks["supervisor"] = msgspec.structs.replace(locks["supervisor"], conda=packages, pypi=tuple(pystack))
    for name, lock in locks.items():
        write_lock(lock, _LOCKS / f"{name}.json")


if __name__ == "__main__":
    _lock_again()
