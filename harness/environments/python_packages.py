"""Getting one locked Python package into the cache: a wheel as it is, sources built in an engine."""

from contextlib import ExitStack
from datetime import date
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from harness.environments.building.compiling import Compiler, wheel_key
from harness.environments.building.sources import Source, archive_source, commit_source, source_at
from harness.environments.cache.manifests import Manifest
from harness.environments.downloads import copy_checked
from harness.environments.fetcher import Fetcher, RunIsolated
from harness.environments.index import IndexFile
from harness.environments.layers import Layer
from harness.environments.locks import Lock, PythonPackage
from harness.environments.settings import index_url, registries_only
from harness.environments.wheels import unpack_wheel
from harness.errors import Unavailable
from harness.spec.versions import parse_version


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


def from_index(fetcher: Fetcher, name: str, version: str, file: IndexFile) -> PythonPackage:
    """One of the index's files as a lock names it. It is downloaded only if the index gives no hash."""
    sha256 = file.hashes.get("sha256")
    if not sha256:
        with fetcher.store.scratch() as folder:
            url = urljoin(f"{index_url()}/{name}/", file.url)
            sha256 = fetcher.downloader.save(url, folder / file.filename, None)
    return PythonPackage(name=name, version=version, file=file.filename, sha256=sha256, size=file.size or 0)


def release_files(fetcher: Fetcher, name: str, version: str) -> list[IndexFile]:
    return [file for file in fetcher.index.files(name) if file.version == parse_version(version)]


def release_source(fetcher: Fetcher, name: str, version: str) -> tuple[PythonPackage, Source] | None:
    """A release's source archive and its files, if the index has one."""
    for file in release_files(fetcher, name, version):
        if not file.filename.endswith(".whl"):
            package = from_index(fetcher, name, version, file)
            return package, source_of(fetcher, package, file.upload_time and file.upload_time.date())
    return None


def source_of(fetcher: Fetcher, package: PythonPackage, day: date | None = None) -> Source:
    """The files from which a locked package is built."""
    if not package.url:
        with fetcher.store.scratch() as folder:
            return archive_source(fetch(fetcher, package, folder), day)
    source = local_source(fetcher, package.url, package.commit)
    if source.digest != package.sha256:
        raise Unavailable(f"{source.label} has changed since it was locked.", "Lock the environment again.")
    return source


def local_source(fetcher: Fetcher, path: str, commit: str | None) -> Source:
    folder = fetcher.root / path
    return commit_source(fetcher.store, folder, commit) if commit else source_at(folder)


def compiler_for(fetcher: Fetcher, lock: Lock, isolated: RunIsolated) -> Compiler:
    return Compiler(
        fetcher,
        lock,
        isolated,
        lambda tool, holds: layers_of(unpacked(fetcher, tool, lock, isolated, holds), lock),
    )


def entry_name(package: PythonPackage, lock: Lock) -> str:
    return f"wheel-{package.sha256[:24] if package.file.endswith('.whl') else wheel_key(package, lock)}"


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
        with ExitStack() as parts:
            if package.file.endswith(".whl"):
                file = fetch(fetcher, package, parts.enter_context(fetcher.store.scratch()), address)
            else:
                compiler = compiler_for(fetcher, lock, isolated)
                file = compiler.wheel(package, lambda: source_of(fetcher, package), parts)
            return unpack_wheel(file, folder, fetcher.store.shared)

    return fetcher.store.get(entry_name(package, lock), make, holds)


def layers_of(folder: Path, lock: Lock) -> list[Layer]:
    return [Layer(folder / "site", lock.site_packages), Layer(folder / "root")]
