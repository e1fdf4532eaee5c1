"""A lock: every file of an environment by name, version and SHA-256. It names no registry."""

import re
from pathlib import Path

import msgspec
from msgspec import Struct
from packaging.utils import canonicalize_name

from harness.errors import BadInput
from harness.files import digest_of, json_by_lines, write_atomically
from harness.redaction import without_credentials
from harness.spec.model import Flavour
from harness.spec.versions import parse_version

SCHEMA = 1
_OPTIONAL = ("libraries", "variables")  # left out of a file where they are empty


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


class Crate(Struct, frozen=True):
    name: str
    version: str
    sha256: str


class Recipe(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What builds a wheel from source, besides the environment's Python and the wheels in `built_with`."""

    conda: tuple[CondaPackage, ...] = ()  # compilers and tools
    libraries: tuple[CondaPackage, ...] = ()
    crates: tuple[Crate, ...] = ()
    flavour: Flavour = "plain"
    flags: tuple[str, ...] = ()
    variables: dict[str, str] = {}
    settings: dict[str, str] = {}  # PEP 517's config settings
    tag: str | None = None  # of the last release, for a build that takes its version from git


class PythonPackage(File, frozen=True, kw_only=True):
    """A wheel, or sources with the wheels and the recipe that build them."""

    url: str | None = None  # only of a direct wheel, and without its password or query
    built_with: tuple["PythonPackage", ...] = ()
    recipe: Recipe | None = None
    commit: str | None = None  # where `url` is a repository

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.url:
            msgspec.structs.force_setattr(self, "url", without_credentials(self.url))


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
    libraries: tuple[str, ...] = ()  # sonames of conda packages that wheels load without declaring them
    variables: dict[str, str] = {}  # that the packages need in order to import

    def __post_init__(self) -> None:
        if any("/" in soname for soname in self.libraries):
            raise ValueError("a library's name is a path")

    @property
    def digest(self) -> str:
        """The same for any two locks that install the same files."""
        builders = [tool for package in self.pypi for tool in package.built_with]
        files = [file.sha256 for file in (*self.conda, *self.pypi, *builders)]
        recipes = [package.recipe for package in self.pypi if package.recipe]
        # These count only where a lock has them, so that the digest of every other lock stays as it is.
        optional = filter(None, (recipes, self.libraries, self.variables))
        return digest_of(self.glibc, files, [crate.sha256 for crate in self.crates], *optional)

    @property
    def packages(self) -> dict[str, str]:
        """Everything by its normalized name. Of a crate held twice, the older is `name@version`."""
        versions: dict[str, str] = {}
        for crate in sorted(self.crates, key=lambda crate: parse_version(crate.version), reverse=True):
            name = canonicalize_name(crate.name)
            versions[f"{name}@{crate.version}" if name in versions else name] = crate.version
        versions |= {canonicalize_name(package.name): package.version for package in self.conda}
        if self.python and self.interpreter.endswith("t"):
            versions["python-freethreading"] = self.python.version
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
    def interpreter(self) -> str:
        """Python's version as wheels are chosen for it: 3.14.2, or 3.14.2t if it is free-threaded."""
        assert self.python is not None
        return self.python.version + ("t" if re.search(r"cp\d+t$", self.python.build) else "")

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
    fields = msgspec.structs.asdict(lock)
    written = {name: value for name, value in fields.items() if value or name not in _OPTIONAL}
    write_atomically(path, json_by_lines(written))
