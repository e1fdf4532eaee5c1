"""Environments and cases, with every default applied. Package names are normalized as on PyPI."""

from datetime import date, datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct

from harness.files import digest_of
from harness.spec.outcomes import Outcome

MIB = 1024 * 1024
GIB = 1024 * MIB
OLDEST_MINOR = 6  # Python 3.6 is the oldest that uv resolves for

# Where things are inside every engine.
PREFIX = "/env"
CASE_FOLDER = "/case"
BUILD_FOLDER = "/build"
WORKING_FOLDER = "/work"

Role = Literal["trigger", "control", "workaround"]
Flavour = Literal["plain", "symbols", "unoptimized", "asan"]


def _given(**fields: object) -> list[tuple[str, object]]:
    """The fields that are set. Newer fields enter a digest only so, which keeps stored digests valid."""
    return [(name, value) for name, value in fields.items() if value]


class DirectWheel(Struct, frozen=True, omit_defaults=True):
    """A package from outside the index: a wheel's http(s) address, or a local path.

    A local path that does not end in .whl is a project's folder or a source archive, and is built.
    """

    url: str
    sha256: str | None = None
    commit: str | None = None  # the project is built as it was at this commit of its repository
    name: str | None = None  # of a commit's project


class BuildOptions(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a build from source needs beyond what is worked out from the project's files."""

    packages: tuple[str, ...] = ()  # built from their source archives even where they have wheels
    flavour: Flavour = "plain"  # of those packages and of local sources
    conda: tuple[str, ...] = ()  # more compilers, tools or libraries, as conda match specs
    pypi: tuple[str, ...] = ()  # more build requirements; each replaces a declared one of its name
    variables: dict[str, str] = {}
    settings: dict[str, str] = {}  # PEP 517's config settings
    day: date | None = None  # of the compilers and build requirements, instead of the source's own


class Environment(Struct, frozen=True, kw_only=True):
    """An interpreter or toolchain, plus packages, as of a date."""

    name: str
    python: str | None = None  # "3.8", "3.9.10", or "3.14t" for a free-threaded build
    conda: tuple[str, ...] = ()  # conda match specs: "rust==1.48.0", "pytorch-cpu"
    pypi: tuple[str, ...] = ()  # PEP 508 requirements
    wheels: tuple[DirectWheel, ...] = ()
    crates: tuple[str, ...] = ()  # "autograd==1.0.2", or a bare name
    date: datetime | None = None  # cut-off in UTC for PyPI and crates; exact pins are exempt
    conda_date: datetime | None = None  # searches leave it open, so that releases share one interpreter
    imports: tuple[str, ...] = ()  # modules that must import, beyond each named package's own
    checks_imports: bool = True  # False installs the packages even if they do not import
    libraries: tuple[str, ...] = ()  # sonames to add from conda-forge, beyond those that imports need
    own_modules: tuple[str, ...] = ()  # the user's modules, which are never fetched from an index
    variables: dict[str, str] = {}
    build: BuildOptions = BuildOptions()
    glibc: str = "2.28"
    base_image: str | None = None
    extended: bool = False
    optional: bool = False
    floating: bool = False  # resolved anew by every run, and its lock is not stored

    @property
    def request_digest(self) -> str:
        """Covers all that decides the lock, so that a stale lock can be told."""
        packages = (sorted(self.conda), sorted(self.pypi), sorted(self.crates))
        wheels = sorted((wheel.url, wheel.sha256 or "") for wheel in self.wheels)
        later = _given(libraries=sorted(self.libraries), build=self.build != BuildOptions() and self.build)
        return digest_of(self.python, packages, wheels, self.date, self.conda_date, self.glibc, *later)


class Limits(Struct, frozen=True, kw_only=True):
    """What an attempt may use, the same in both engines. Sizes are in bytes."""

    memory: int = 4 * GIB
    processes: int = 1024  # threads count too
    scratch: int = 1 * GIB  # the working folder, HOME and /tmp together
    shared_memory: int = 1 * GIB
    stack: int = 8 * MIB
    output: int = 8 * 1024  # kept of each stream: half from its head, half from its tail
    network: bool = False


class Expectation(Struct, frozen=True, kw_only=True):
    """The outcomes allowed where every specifier in `when` matches."""

    when: dict[str, str] = {}  # package -> PEP 440 specifier set; "" means any version
    outcomes: tuple[Outcome, ...]
    frame: str | None = None  # regular expression, searched in each "function module" of a bad outcome
    exception: str | None = None  # regular expression, searched in "Type: message" of an error
    statuses: tuple[int, ...] = ()  # the exit statuses that an error may have; any, if there are none


class Variant(Struct, frozen=True, kw_only=True):
    """One way to run a case. The case's own settings are already merged in."""

    name: str
    command: tuple[str, ...]  # run in an empty folder; the case's files are under CASE_FOLDER
    copies_files: bool = False  # the working folder starts as a fresh copy of the case's files
    role: Role = "trigger"
    description: str = ""
    variables: dict[str, str] = {}
    needs: dict[str, str] = {}  # package -> specifier set
    cpu: tuple[str, ...] = ()  # what the CPU must have for the expectations to hold: its flags, or its maker
    timeout: float = 60
    limits: Limits = Limits()
    expect: tuple[Expectation, ...] = ()  # the first that matches applies


class Case(Struct, frozen=True, kw_only=True):
    """A reproducer, with its source report and its variants."""

    name: str
    files: dict[str, bytes]  # by relative path; case.yaml is not among them
    executables: frozenset[str] = frozenset()
    variants: tuple[Variant, ...]
    build: tuple[str, ...] = ()  # run once per environment; what it leaves in BUILD_FOLDER is kept
    packages: tuple[str, ...] = ()  # whose versions decide the crash; the first is the case's subject
    title: str = ""
    source: str | None = None  # address of the report
    cause: str = ""
    fix: str | None = None  # address of the fix
    notes: str = ""
    featured: bool = False  # shown above the other cases
    environments: tuple[Environment, ...] = ()  # those that it brings into the project

    def digest(self, variant: Variant) -> str:
        """Covers all that a variant's attempts depend on, and neither prose nor expectations."""
        timeout = variant.timeout if variant.timeout % 1 else int(variant.timeout)  # 60.0 is 60
        conditions = (variant.command, variant.variables, timeout, variant.limits)
        later = _given(copies_files=variant.copies_files)
        return digest_of(self.files, self.executables, self.build, conditions, *later)


class Project(Struct, frozen=True, kw_only=True):
    """A folder with matrix.yaml and cases/. Its environments include those of its cases."""

    root: Path
    environments: tuple[Environment, ...]
    cases: tuple[Case, ...]

    @property
    def locks(self) -> Path:
        return self.root / "docker" / "locks"
