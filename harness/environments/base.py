"""The recipes of the base image and of the supervisor's interpreter, from locked conda-forge packages."""

import gzip
import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from harness.environments import python_packages
from harness.environments.fetcher import Fetcher
from harness.environments.layers import Layer, link_layers
from harness.environments.locks import CondaPackage
from harness.environments.tools import install_alone, tool_lock
from harness.environments.wheels import unpack_wheel
from harness.errors import Unavailable
from harness.files import digest_of
from harness.spec.model import PREFIX, WORKING_FOLDER

# Raise it with any change to what these recipes produce, so that caches and images are made anew.
RECIPE = 1
DEFAULT_GLIBC = "2.28"
SUPERVISOR_HOME = "/opt/crashmatrix"
DEBUGGER_HOME = "/opt/gdb"
USER_ID = 1000
HOME = "/home/user"

_LOCALE = "usr/lib/locale/C.utf8"
_PROGRAM_PACKAGES = ("bash", "coreutils", "grep", "sed")
_MANYLINUX_LIBRARIES = (
    *("libstdc++.so.6", "libgcc_s.so.1", "libatomic.so.1", "libz.so.1", "libcrypt.so.1", "libnsl.so.3"),
    *("libexpat.so.1", "libglib-2.0.so.0", "libgobject-2.0.so.0", "libgthread-2.0.so.0", "libGL.so.1"),
    *("libX11.so.6", "libXext.so.6", "libXrender.so.1", "libICE.so.6", "libSM.so.6"),
)
_SUPERVISOR_LIBRARIES = (
    *("ld-linux-x86-64.so.2", "libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1"),
    *("libutil.so.1", "libstdc++.so.6", "libgcc_s.so.1", "libz.so.1"),
)
_FOLDERS = ("etc", "proc", "sys", "dev", "tmp", "var/tmp", "case", "build", "usr/bin", "usr/lib", "usr/share")
_LINKS = {
    "bin": "usr/bin",
    "sbin": "usr/bin",
    "lib": "usr/lib",
    "lib64": "usr/lib",
    "usr/lib64": "lib",
    "usr/sbin": "bin",
    "usr/bin/sh": "bash",
    "usr/lib/libnsl.so.1": "libnsl.so.3",  # old wheels link glibc's, which no sysroot holds
    "etc/localtime": "/usr/share/zoneinfo/UTC",
}
_FILES = {
    "etc/passwd": f"root:x:0:0::/root:/bin/sh\nuser:x:{USER_ID}:{USER_ID}::{HOME}:/bin/sh\n",
    "etc/group": f"root:x:0:\nuser:x:{USER_ID}:\n",
    "etc/hosts": "127.0.0.1 localhost crashmatrix\n::1 localhost\n",
    "etc/protocols": "ip 0 IP\nicmp 1 ICMP\ntcp 6 TCP\nudp 17 UDP\nipv6 41 IPv6\n",
    "etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\nprotocols: files\n",
    "etc/resolv.conf": "",
    "etc/ld.so.conf": "",
}
_UNUSED_IN_PYTHON = shutil.ignore_patterns(
    *("test", "idlelib", "tkinter", "turtledemo", "ensurepip", "pydoc_data", "_pyrepl", "config-*"),
    *("site-packages", "_test*", "_ssl*", "_hashlib*", "_sqlite*", "_tkinter*", "_curses*", "readline*"),
    *("_codecs_*", "*.opt-?.pyc"),
)


def _sysroot(glibc: str) -> CondaPackage:
    offered = {package.version: package for package in tool_lock("glibc").conda}
    if glibc not in offered:
        raise Unavailable(f"There is no base with glibc {glibc}.", f"Choose one of {', '.join(offered)}.")
    return offered[glibc]


def base_entry(glibc: str) -> str:
    return f"base-{digest_of(RECIPE, tool_lock('base').digest, glibc, tool_lock('glibc').digest)[:24]}"


def supervisor_entry() -> str:
    return f"supervisor-{digest_of(base_entry(DEFAULT_GLIBC), tool_lock('supervisor').digest)[:24]}"


def download_sizes(glibc: str) -> dict[str, int]:
    """The bytes to download for the base and for the supervisor, by the name of their cache entry."""
    supervisor = tool_lock("supervisor")
    return {
        base_entry(glibc): sum(
            package.size for package in (*tool_lock("base").conda, *tool_lock("glibc").conda[1:2])
        ),
        supervisor_entry(): sum(package.size for package in (*supervisor.conda, *supervisor.pypi)),
    }


def base_root(fetcher: Fetcher, glibc: str, holds: ExitStack) -> Path:
    """The root folder of every container: this glibc, a shell, and the libraries that wheels may assume."""

    def make(root: Path) -> None:
        for folder in (*_FOLDERS, HOME, WORKING_FOLDER, PREFIX, SUPERVISOR_HOME, DEBUGGER_HOME):
            (root / folder.lstrip("/")).mkdir(parents=True)
        with fetcher.store.scratch() as source:
            install_alone(fetcher, [_sysroot(glibc), *tool_lock("base").conda], source, "/usr")
            _copy_glibc(source / "x86_64-conda-linux-gnu" / "sysroot", root)
            records = (next(source.glob(f"conda-meta/{name}-[0-9]*.json")) for name in _PROGRAM_PACKAGES)
            names = {name for record in records for name in re.findall(r'"bin/([^"/]+)"', record.read_text())}
            for name in names:
                shutil.copy2(source / "bin" / name, root / "usr/bin", follow_symlinks=False)
            libraries = [source / "lib" / name for name in _MANYLINUX_LIBRARIES]
            _copy_with_libraries(
                [source / "bin" / name for name in names], libraries, source, root / "usr/lib"
            )
            shutil.copytree(source / "share/zoneinfo", root / "usr/share/zoneinfo", symlinks=True)
        for name, text in _FILES.items():
            (root / name).write_text(text)
        for name, destination in _LINKS.items():
            (root / name).unlink(missing_ok=True)
            (root / name).symlink_to(destination)
        # ctypes.util.find_library reads this cache.
        subprocess.run([root / "usr/bin/ldconfig", "-X", "-r", root], check=True, capture_output=True)

    return fetcher.store.get(base_entry(glibc), make, holds)


def network_files(fetcher: Fetcher, holds: ExitStack) -> Path:
    """The base's `hosts` and `resolv.conf` by themselves."""
    files = {name: _FILES[f"etc/{name}"] for name in ("hosts", "resolv.conf")}

    def make(folder: Path) -> None:
        for name, text in files.items():
            (folder / name).write_text(text)

    return fetcher.store.get(f"hosts-{digest_of(files)[:24]}", make, holds)


def _copy_glibc(sysroot: Path, root: Path) -> None:
    for library in (sysroot / "lib64").glob("*.so.[0-9]"):
        shutil.copy2(library, root / "usr/lib")
    for program in ("sbin/ldconfig", "usr/bin/getconf", "usr/bin/ldd", "usr/bin/locale"):
        shutil.copy2(sysroot / program, root / "usr/bin")
    if (sysroot / _LOCALE).is_dir():
        shutil.copytree(sysroot / _LOCALE, root / _LOCALE)
    else:
        _compile_locale(sysroot, root / _LOCALE)


def _compile_locale(sysroot: Path, target: Path) -> None:
    """C.UTF-8 for a glibc that has none, and cannot read a later one's: POSIX, with Unicode's letters."""
    sources = sysroot / "usr/share/i18n"
    posix = (sources / "locales/POSIX").read_text()
    letters = 'LC_CTYPE\ncopy "i18n"\nEND LC_CTYPE'
    (sources / "C").write_text(re.sub(r"(?ms)^LC_CTYPE$.*^END LC_CTYPE$", letters, posix))
    (sources / "UTF-8").write_bytes(gzip.decompress((sources / "charmaps/UTF-8.gz").read_bytes()))
    target.mkdir(parents=True)
    loader = [f"{sysroot}/lib64/ld-linux-x86-64.so.2", "--library-path", f"{sysroot}/lib64"]
    command = [*loader, f"{sysroot}/usr/bin/localedef", "--quiet", "-c", "-i./C", "-f./UTF-8", str(target)]
    answer = subprocess.run(command, cwd=sources, env={"I18NPATH": "."}, capture_output=True)
    if answer.returncode != 1:  # which means warnings, here of the categories that POSIX leaves out
        answer.check_returncode()


def _copy_with_libraries(
    programs: Iterable[Path], libraries: Iterable[Path], source: Path, target: Path
) -> None:
    """Copies `libraries`, and all in `source` that they or `programs` load, to `target`, which has glibc."""
    needed = {library.name for library in libraries}
    for file in {file.resolve() for file in (*programs, *libraries)}:
        loader = f"{target}/ld-linux-x86-64.so.2"
        command = [loader, "--library-path", f"{target}:{source}/lib", "--list", str(file)]
        # Out of Ctrl-C's reach: an empty listing would make a base that lacks libraries.
        listing = subprocess.run(command, capture_output=True, text=True, env={}, process_group=0).stdout
        # glibc 2.17 lists the vDSO too, with no file after its arrow.
        needed |= set(re.findall(r"^\s*([^\s/]+) => [^\s(]", listing, re.MULTILINE))
    for name in needed:
        if not (target / name).exists():
            shutil.copy2(source / "lib" / name, target / name)


def supervisor_home(fetcher: Fetcher, holds: ExitStack) -> Path:
    """An interpreter with its own glibc, so that it runs on any base and adds nothing to the environment."""
    lock = tool_lock("supervisor")
    library = Path(lock.site_packages).parent

    def make(home: Path) -> None:
        with fetcher.store.scratch() as source, ThreadPoolExecutor() as pool:
            base = pool.submit(base_root, fetcher, DEFAULT_GLIBC, holds)
            install_alone(fetcher, lock.conda, source, SUPERVISOR_HOME)
            shutil.copytree(source / library, home / library, ignore=_UNUSED_IN_PYTHON)
            (home / "bin").mkdir()
            shutil.copy2(source / "bin/python", home / "bin/python")
            for package in lock.pypi:
                unpack_wheel(python_packages.fetch(fetcher, package, source), source / package.name)
                link_layers([Layer(source / package.name / "site")], home / lock.site_packages)
            for name in _SUPERVISOR_LIBRARIES:
                os.link(base.result() / "usr/lib" / name, home / "lib" / name)
            _copy_with_libraries(
                [home / "bin/python", *home.glob(f"{library}/lib-dynload/*.so")],
                [source / "lib/libdw.so.1"],
                source,
                home / "lib",
            )

    return fetcher.store.get(supervisor_entry(), make, holds)


def supervisor_python(home: str | Path = SUPERVISOR_HOME) -> list[str]:
    """The command that starts the supervisor's interpreter with its own libraries."""
    return [f"{home}/lib/ld-linux-x86-64.so.2", "--library-path", f"{home}/lib", f"{home}/bin/python", "-IB"]
