"""conda-forge through py-rattler: solving as of a date, and installing exactly what a lock lists."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from importlib.metadata import Distribution
from pathlib import Path

import msgspec
from packaging.utils import canonicalize_name

from harness.environments.cache.manifests import walk
from harness.environments.conda_channel import (
    SUBDIRS,
    channel,
    client,
    gateway,
    locked,
    oldest_first,
    records_of,
    wait_for,
)
from harness.environments.faults import failure
from harness.environments.fetcher import Fetcher
from harness.environments.locks import CondaPackage
from harness.errors import Broken, Unavailable
from harness.files import digest_of
from harness.spec.model import PREFIX

PACKAGE_CACHE = "conda-packages"


def find(fetcher: Fetcher, spec: str) -> CondaPackage:
    """The newest match, without its dependencies."""
    return locked(oldest_first(records_of(fetcher, spec))[-1])


def spec_name(spec: str) -> str:
    return re.split(r"[\s=<>!~\[]", spec.strip())[0].lower()


def python_spec(python: str) -> str:
    """The spec for 3.8, for 3.8.10, or for a free-threaded 3.14t."""
    version = python.removesuffix("t")
    spec = f"python=={version}" if version.count(".") >= 2 else f"python={version}"
    return spec + "[build=*_cp*t]" * (version != python)


def solve(
    fetcher: Fetcher, specs: Sequence[str], date: datetime | None, glibc: str
) -> tuple[list[CondaPackage], list[str]]:
    """The packages, and a note if the date had to move because conda-forge had no solution on it."""
    import rattler
    from rattler.exceptions import GatewayError, SolverError

    for spec in specs:
        if not records_of(fetcher, spec):
            raise Unavailable(f"conda-forge has no {spec} for Linux on x86-64.")
    present = {"__glibc": glibc, "__unix": "0", "__linux": "4.18"}
    if any(re.match(r"python==[\d.]+(a|b|rc)\d", spec) for spec in specs):
        # Python's pre-releases depend on this empty marker, so that nobody gets one without asking for it.
        present["_python_rc"] = "0"
    virtual = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in present.items()
    ]
    wanted = [rattler.MatchSpec(spec) for spec in specs]
    first_error = None
    for cut_off in _cut_offs(date):
        try:
            records = wait_for(
                rattler.solve(
                    [channel()],
                    wanted,
                    gateway=gateway(fetcher),
                    platforms=[rattler.Subdir(name) for name in SUBDIRS],
                    virtual_packages=virtual,
                    exclude_newer=cut_off,
                    timestamp_policy="allow-missing",  # packages of 2017 carry no date
                    channel_relations="disabled",
                )
            )
        except SolverError as error:
            first_error = first_error or error
            continue
        except GatewayError as error:
            raise failure(Unavailable, "Cannot read conda-forge's index", error) from error
        moved = f"as of {cut_off:%Y-%m-%d}" if cut_off else "with no cut-off"
        notes = (
            [] if cut_off == date else [f"conda-forge had no solution on the date, so it was solved {moved}."]
        )
        return sorted(map(locked, records), key=lambda package: package.name), notes
    raise failure(Broken, f"conda-forge cannot solve {', '.join(specs)}", first_error)


def _cut_offs(date: datetime | None) -> Iterable[datetime | None]:
    """The date itself, then each later New Year, then none."""
    if date:
        yield date
        yield from (
            datetime(year, 1, 1, tzinfo=UTC) for year in range(date.year + 1, datetime.now(UTC).year + 1)
        )
    yield None


def install(
    fetcher: Fetcher, packages: Sequence[CondaPackage], target: Path, prefix: str, package_cache: Path
) -> None:
    """Installs into `target` for use at `prefix`. Hashes are checked, and no package's script is run."""
    import rattler
    from rattler.exceptions import InstallerError
    from rattler.package_cache import PackageCache, ValidationMode

    address = channel().base_url
    records = [
        rattler.RepoDataRecord(
            rattler.PackageRecord(
                package.name,
                package.version,
                rattler.BuildString(package.build),
                0,
                package.subdir,
                noarch="python" if package.noarch_python else None,
                sha256=bytes.fromhex(package.sha256),
                size=package.size,
                python_site_packages_path=package.site_packages,
            ),
            package.file,
            f"{address}{package.subdir}/{package.file}",
            address,
        )
        for package in packages
    ]
    largest = max(packages, key=lambda package: package.size)
    try:
        with fetcher.progress.task(f"{largest.name} {largest.version} from conda-forge"):
            wait_for(
                rattler.install(
                    records,
                    target,
                    # Its files are linked into prefixes, and so share any damage to those.
                    package_cache=PackageCache.new_layered(
                        [package_cache], validation_mode=ValidationMode.full()
                    ),
                    execute_link_scripts=False,
                    show_progress=False,
                    client=client(),
                    alternative_target_prefix=prefix,
                )
            )
    except InstallerError as error:
        kind = Unavailable if "failed to fetch" in str(error) else Broken
        raise failure(kind, "Cannot install from conda-forge", error) from error
    _revive_bytecode(target)


def entry_name(packages: Sequence[CondaPackage]) -> str:
    return f"conda-{digest_of([package.sha256 for package in packages])[:24]}"


def installed(fetcher: Fetcher, packages: Sequence[CondaPackage], holds: ExitStack) -> Path:
    """A folder whose `root` holds these packages. Environments with the same ones share it."""

    def make(folder: Path) -> None:
        root = folder / "root"
        with ExitStack() as cache_hold:
            install(fetcher, packages, root, PREFIX, fetcher.store.workspace(PACKAGE_CACHE, cache_hold))
        (folder / "provides.json").write_text(json.dumps(_distributions(root)))
        # It names the mirror, perhaps with a password, and images may be published.
        shutil.rmtree(root / "conda-meta")
        for short, tool in (("cc", "gcc"), ("c++", "g++"), ("ar", "ar"), ("ld", "ld")):
            if (long := next(root.glob(f"bin/x86_64-conda*-{tool}"), None)) and not (
                root / "bin" / short
            ).exists():
                (root / "bin" / short).symlink_to(long.name)

    return fetcher.store.get(entry_name(packages), make, holds)


def with_distributions(packages: Sequence[CondaPackage], folder: Path) -> tuple[CondaPackage, ...]:
    provides = json.loads((folder / "provides.json").read_text())
    return tuple(msgspec.structs.replace(p, provides=provides.get(p.name, {})) for p in packages)


def _distributions(root: Path) -> dict[str, dict[str, str]]:
    """By conda package, its Python distributions: conda's `pytorch` is PyPI's `torch`."""
    metadata = re.compile(r"(lib/[^/]+/site-packages/[^/]+\.(?:dist|egg)-info)(?:/METADATA|/PKG-INFO)?")
    found: dict[str, dict[str, str]] = {}
    for file in (root / "conda-meta").glob("*.json"):
        record = json.loads(file.read_bytes())
        for match in filter(None, map(metadata.fullmatch, record["files"])):
            distribution = Distribution.at(root / match[1])
            # The project's own spelling may be a development version, where conda's is the release.
            is_main = canonicalize_name(distribution.name) in canonicalize_name(record["name"])
            version = record["version"] if is_main else distribution.version
            found.setdefault(record["name"], {})[canonicalize_name(distribution.name)] = version
    return found


def _revive_bytecode(root: Path) -> None:
    """Packaging can shift a source's time, and Python would then compile it anew in every attempt."""
    for child in walk(root / "lib"):
        if child.name.endswith(".pyc") and child.name.count(".") == 2 and "__pycache__" in child.path:
            source = Path(child.path).parent.parent / f"{child.name.partition('.')[0]}.py"
            with open(child.path, "rb") as file:
                header = file.read(16)
            if int.from_bytes(header[:2], "little") >= 3392:  # since Python 3.7, flags come first
                if header[4] & 1:
                    continue
                header = header[4:]
            recorded, size = (int.from_bytes(header[start : start + 4], "little") for start in (4, 8))
            if source.is_file() and source.stat().st_size == size:
                os.utime(source, (recorded, recorded))
            else:
                os.unlink(child.path)
