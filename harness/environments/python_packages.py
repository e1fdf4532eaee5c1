"""Getting one locked Python package into the cache: a wheel as it is, a source archive built in an engine."""

import io
import tarfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import unquote, urlsplit

from harness.environments import conda
from harness.environments.cache.manifests import Manifest
from harness.environments.downloads import copy_checked
from harness.environments.fetcher import Fetcher, RunIsolated
from harness.environments.layers import Layer, link_layers
from harness.environments.locks import Lock, PythonPackage
from harness.environments.settings import registries_only
from harness.environments.wheels import unpack_wheel
from harness.errors import Broken, Obstacle, Unavailable
from harness.files import digest_of
from harness.spec.model import CASE_FOLDER

_BUILD_PROGRAM = Path(__file__).with_name("programs") / "build_wheel.py"


def is_remote(url: str) -> bool:
    return urlsplit(url).scheme in ("http", "https")


def file_name(url: str) -> str:
    return Path(unquote(urlsplit(url).path) if is_remote(url) else url).name


def fetch_direct(fetcher: Fetcher, url: str, target: Path, sha256: str | None) -> str:
    if not is_remote(url):
        return copy_checked(fetcher.root / url, target, sha256)
    if registries_only():
        raise Unavailable(
            f"{target.name} comes from its own address, and CRASHMATRIX_REGISTRIES_ONLY allows only "
            "PyPI, conda-forge and crates.io."
        )
    return fetcher.downloader.save(url, target, sha256)


def fetch(fetcher: Fetcher, package: PythonPackage, folder: Path, address: str | None = None) -> Path:
    """Saves the package's file in `folder`. `address` is its `url` with any password or query."""
    target = folder / package.file
    if package.url:
        fetch_direct(fetcher, address or package.url, target, package.sha256)
    else:
        remembered = fetcher.index.locate(package.name, package.file)
        try:
            fetcher.downloader.save(remembered, target, package.sha256)
        except Unavailable:
            # Some mirrors sign their addresses, which then expire.
            if (current := fetcher.index.locate(package.name, package.file, anew=True)) == remembered:
                raise
            fetcher.downloader.save(current, target, package.sha256)
    return target


def entry_name(package: PythonPackage, lock: Lock) -> str:
    if package.file.endswith(".whl"):
        return f"wheel-{package.sha256[:24]}"
    tools = [tool.sha256 for tool in package.built_with]
    return f"wheel-{digest_of(package.sha256, tools, conda.entry_name(lock.conda), lock.glibc)[:24]}"


def unpacked(
    fetcher: Fetcher,
    package: PythonPackage,
    lock: Lock,
    isolated: RunIsolated,
    holds: ExitStack,
    address: str | None = None,
) -> Path:
    """The cache entry that holds the package's files, laid out as `unpack_wheel` does."""

    def make(folder: Path) -> Manifest:
        with fetcher.store.scratch() as scratch:
            file = fetch(fetcher, package, scratch, address)
            if file.suffix != ".whl":
                file = _build(fetcher, file, package.built_with, lock, isolated)
            return unpack_wheel(file, folder)

    return fetcher.store.get(entry_name(package, lock), make, holds)


def layers_of(folder: Path, lock: Lock) -> list[Layer]:
    return [Layer(folder / "site", lock.site_packages), Layer(folder / "root")]


def _build(
    fetcher: Fetcher, source: Path, tools: Sequence[PythonPackage], lock: Lock, isolated: RunIsolated
) -> Path:
    prefix = source.with_name("prefix")
    with ExitStack() as holds:
        layers = [
            layer
            for tool in tools
            for layer in layers_of(unpacked(fetcher, tool, lock, isolated, holds), lock)
        ]
        link_layers([*layers, Layer(conda.installed(fetcher, lock.conda, holds) / "root")], prefix)
    prefix.chmod(0o755)
    files = {source.name: source.read_bytes(), _BUILD_PROGRAM.name: _BUILD_PROGRAM.read_bytes()}
    command = ["python", f"{CASE_FOLDER}/{_BUILD_PROGRAM.name}", f"{CASE_FOLDER}/{source.name}"]
    product = isolated(prefix, command, files)
    if product.failure:
        raise Broken(
            f"{source.name} has no wheel and does not build: {product.failure}",
            "Take the package from conda-forge, or add the compiler that it needs under `conda`.",
            Obstacle.BUILD_FAILS,
        )
    with tarfile.open(fileobj=io.BytesIO(product.archive)) as archive:
        for member in archive:
            if member.name.endswith(".whl") and (content := archive.extractfile(member)):
                wheel = source.with_name(Path(member.name).name)
                wheel.write_bytes(content.read())
                return wheel
    raise Broken(f"Building {source.name} gave no wheel.", obstacle=Obstacle.BUILD_FAILS)
