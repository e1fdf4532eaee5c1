"""A lock: every file of an environment by name, version and SHA-256. It names no registry."""

from pathlib import Path

import msgspec
from msgspec import Struct
from packaging.utils import canonicalize_name

from harness.errors import BadInput
from harness.files import digest_of, json_by_lines, write_atomically
from harness.spec.versions import parse_version

SCHEMA = 1


class File(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    version: str
    file: str
    sha256: str
    size: int = 0

    def __post_init__(self) -> None:
        # Both become parts of paths and addresses.
        if "/" in self.file or len(self.sha256) != 64 or not self.sha256.isalnum():
            raise ValueError(f"{self.name} has an invalid file name or SHA-256")


class CondaPackage(File, frozen=True, kw_only=True):
    build: str
    subdir: str
    noarch_python: bool = False
    site_packages: str | None = None  # of an interpreter that does not use the usual folder
    provides: dict[str, str] = {}  # the Python distributions inside, by their names on PyPI


class PythonPackage(File, frozen=True, kw_only=True):
    """A wheel, or a source archive with the wheels that build it."""

    url: str | None = None  # only of a direct wheel
    built_with: tuple["PythonPackage", ...] = ()


class Crate(Struct, frozen=True):
    name: str
    version: str
    sha256: str


class Lock(Struct, frozen=True, kw_only=True):
    schema: int = SCHEMA
    request: str = ""  # Environment.request_digest
    glibc: str = "2.28"
    named: tuple[str, ...] = ()  # the packages that were asked for
    notes: tuple[str, ...] = ()  # what had to be repaired
    installed_size: int = 0
    conda: tuple[CondaPackage, ...] = ()
    pypi: tuple[PythonPackage, ...] = ()
    crates: tuple[Crate, ...] = ()

    @property
    def digest(self) -> str:
        """The same for any two locks that install the same files."""
        builders = [tool for package in self.pypi for tool in package.built_with]
        files = [file.sha256 for file in (*self.conda, *self.pypi, *builders)]
        return digest_of(self.glibc, files, [crate.sha256 for crate in self.crates])

    @property
    def packages(self) -> dict[str, str]:
        """Everything by its normalized name. Of a crate held twice, the older is `name@version`."""
        versions: dict[str, str] = {}
        for crate in sorted(self.crates, key=lambda crate: parse_version(crate.version), reverse=True):
            name = canonicalize_name(crate.name)
            versions[f"{name}@{crate.version}" if name in versions else name] = crate.version
        versions |= {canonicalize_name(package.name): package.version for package in self.conda}
        versions |= self.provided
        versions |= {package.name: package.version for package in self.pypi}
        return dict(sorted(versions.items()))

    @property
    def python_packages(self) -> dict[str, str]:
        """Python and its packages, without the libraries under them."""
        above = {"python", *self.named, *self.provided, *(package.name for package in self.pypi)}
        return {name: version for name, version in self.packages.items() if name in above}

    @property
    def provided(self) -> dict[str, str]:
        return {name: version for package in self.conda for name, version in package.provides.items()}

    @property
    def python(self) -> CondaPackage | None:
        return next((package for package in self.conda if package.name == "python"), None)

    @property
    def site_packages(self) -> str:
        """Relative to the prefix."""
        if self.python is None:
            return "lib/site-packages"
        minor = ".".join(self.python.version.split(".")[:2])
        return self.python.site_packages or f"lib/python{minor}/site-packages"


def read_lock(path: Path) -> Lock:
    try:
        lock = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=Lock)
    except (UnicodeError, msgspec.DecodeError) as error:
        hint = "Restore it from version control, or delete it to lock the environment again."
        raise BadInput(f"{path} is not a valid lock: {error}", hint) from error
    if lock.schema != SCHEMA:
        message = f"{path} has lock format {lock.schema}; this crashmatrix reads format {SCHEMA}."
        raise BadInput(message, "Upgrade crashmatrix.")
    return lock


def write_lock(lock: Lock, path: Path) -> None:
    write_atomically(path, json_by_lines(msgspec.structs.asdict(lock)))
