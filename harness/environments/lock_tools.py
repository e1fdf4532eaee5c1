"""`python -m harness.environments.lock_tools` locks the programs that crashmatrix brings along anew."""

from typing import NoReturn

import msgspec

from harness.environments import conda
from harness.environments.fetcher import Fetcher
from harness.environments.locks import Lock, write_lock
from harness.environments.pypi import Resolver
from harness.environments.tools import RECIPES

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


def main() -> None:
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
        write_lock(lock, RECIPES / f"{name}.json")


if __name__ == "__main__":
    main()
