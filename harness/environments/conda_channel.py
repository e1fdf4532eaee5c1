"""Reading conda-forge's index through py-rattler, which is imported late because that is slow."""

import os
import re
from collections.abc import Coroutine, Iterable
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from harness.environments.cache.records import DAY, remembered
from harness.environments.faults import failure
from harness.environments.fetcher import Fetcher
from harness.environments.locks import CondaPackage
from harness.environments.settings import certificates, conda_forge_mirror
from harness.errors import Unavailable

if TYPE_CHECKING:
    import rattler

T = TypeVar("T")

SUBDIRS = ["linux-64", "noarch"]


class CondaBuild(msgspec.Struct, frozen=True):
    """One build of a package: its version, its day, and what it depends on."""

    version: str
    build: str
    date: datetime | None
    depends: tuple[str, ...]

    @property
    def is_free_threaded(self) -> bool:
        return any(re.search(r"cp\d+t\b", text) for text in (self.build, *self.depends))

    def runs_on(self, python: str) -> bool:
        """Whether it can be installed beside a series of Python, such as 3.8 or 3.14t."""
        wanted = self._ranges("python_abi")
        is_same_kind = not wanted or self.is_free_threaded == python.endswith("t")
        newest = f"{python.removesuffix('t')}.99"
        return is_same_kind and all(_admits(versions, newest) for versions in wanted + self._ranges("python"))

    def runs_with_glibc(self, glibc: str) -> bool:
        return all(_admits(versions, glibc) for versions in self._ranges("__glibc"))

    def _ranges(self, dependency: str) -> list[str]:
        return [words[1] for words in map(str.split, self.depends) if words[0] == dependency and words[1:]]


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    import asyncio

    return asyncio.run(work)


@cache
def client() -> "rattler.Client":
    import rattler

    if bundle := certificates():
        os.environ.setdefault("SSL_CERT_FILE", bundle)
    return rattler.Client.from_config(rattler.Config.load_from_default_locations("pixi"))


def channel() -> "rattler.Channel":
    import rattler

    return rattler.Channel(conda_forge_mirror() or "conda-forge")


@cache
def _gateway_in(folder: Path) -> "rattler.Gateway":
    import rattler

    return rattler.Gateway(cache_dir=folder, client=client())


def gateway(fetcher: Fetcher) -> "rattler.Gateway":
    return _gateway_in(fetcher.store.records / "conda")


def records_of(fetcher: Fetcher, spec: str) -> "list[rattler.RepoDataRecord]":
    import rattler
    from rattler.exceptions import GatewayError

    subdirs = [rattler.Subdir(name) for name in SUBDIRS]
    try:
        found = wait_for(
            gateway(fetcher).query([channel()], subdirs, [rattler.MatchSpec(spec)], recursive=False)
        )
    except GatewayError as error:
        raise failure(Unavailable, "Cannot read conda-forge's index", error) from error
    return [record for records in found for record in records]


def builds(fetcher: Fetcher, name: str) -> list[CondaBuild]:
    """Every build of a package. A name that the channel does not know has none."""

    def ask() -> list[CondaBuild]:
        records = records_of(fetcher, name)
        return [CondaBuild(str(r.version), str(r.build), r.timestamp, tuple(r.depends)) for r in records]

    return remembered(fetcher.store, ("conda builds", conda_forge_mirror(), name), list[CondaBuild], DAY, ask)


def newest_of_each_series(fetcher: Fetcher, name: str) -> list[CondaPackage]:
    """The last compiled build of 1.2, of 1.1 and so on, without their dependencies."""
    compiled = (record for record in oldest_first(records_of(fetcher, name)) if record.subdir != "noarch")
    newest = {tuple(str(record.version).split(".")[:2]): record for record in compiled}
    return [locked(record) for record in reversed(newest.values())]


def oldest_first(records: "Iterable[rattler.RepoDataRecord]") -> "list[rattler.RepoDataRecord]":
    undated = datetime.min.replace(tzinfo=UTC)
    return sorted(records, key=lambda one: (one.version, one.build_number, one.timestamp or undated))


@cache
def _admits(versions: str, version: str) -> bool:
    """Whether a version lies in a range as conda writes it."""
    import rattler

    return rattler.VersionSpec(versions).matches(rattler.Version(version))


def locked(record: "rattler.RepoDataRecord") -> CondaPackage:
    return CondaPackage(
        name=record.name.normalized,
        version=str(record.version),
        build=str(record.build),
        subdir=record.subdir,
        file=record.file_name,
        sha256=(record.sha256 or b"").hex(),
        size=record.size or 0,
        noarch_python=record.noarch.python,
        site_packages=record.python_site_packages_path,
    )
