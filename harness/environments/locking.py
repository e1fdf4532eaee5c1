"""Making an environment's lock. It is installed and imported first, so a lock that exists works.

What an import turns out to lack, a module or a shared library, is added, and the lock's notes say so.
"""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.environments import cargo, conda, shared_libraries
from harness.environments.building.builder import options_for
from harness.environments.building.projects import describe
from harness.environments.building.sources import source_at
from harness.environments.cache.records import DAY, remembered
from harness.environments.fetcher import Fetcher, RunIsolated
from harness.environments.import_check import DoesNotImport, ImportFailure
from harness.environments.import_names import provider_of
from harness.environments.locks import CondaPackage, Lock
from harness.environments.prefixes import ADDED_LIBRARIES, Prefix
from harness.environments.pypi import Resolver
from harness.environments.python_packages import file_name, is_remote, unpacked
from harness.environments.settings import conda_forge_mirror
from harness.errors import BadInput, Broken, Unavailable
from harness.spec.model import PREFIX, Environment
from harness.spec.versions import exact_version
from harness.text import listed

# An import stops at the first thing that it lacks, so each round may show only one more.
_MOST_ROUNDS = 30


def with_local_hashes(environment: Environment, root: Path) -> Environment:
    """The environment with the hash of each local wheel or project, so that a changed one gets a new lock."""
    wheels = []
    for wheel in environment.wheels:
        if not (wheel.sha256 or wheel.commit or is_remote(wheel.url)):
            with suppress(OSError, BadInput):  # resolving says what is wrong with it
                wheel = replace(wheel, sha256=_hash_of(root / wheel.url))
        wheels.append(wheel)
    return replace(environment, wheels=tuple(wheels))


def _hash_of(path: Path) -> str:
    if path.suffix != ".whl":
        return source_at(path).digest
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def declared_packages(environment: Environment, root: Path = Path()) -> dict[str, str | None]:
    """The packages that the environment names, with the version of each that it pins."""
    declared: dict[str, str | None] = {"python": environment.python} if environment.python else {}
    for spec in environment.conda:
        declared[conda.spec_name(spec)] = spec.partition("==")[2].partition(" ")[0] or None
    for spec in environment.crates:
        declared[cargo.split_crate(spec)[0]] = spec.partition("==")[2] or None
    for requirement in map(Requirement, environment.pypi):
        declared[requirement.name] = exact_version(requirement)
    for wheel in environment.wheels:
        if is_remote(wheel.url) or wheel.url.endswith(".whl"):
            name, _, rest = file_name(wheel.url).partition("-")
            declared[name] = rest.partition("-")[0] or None
        else:
            with suppress(OSError, BadInput):
                declared[wheel.name or describe(root / wheel.url).name] = None
    return {canonicalize_name(name): version for name, version in declared.items()}


def lock_environment(
    fetcher: Fetcher, environment: Environment, isolated: RunIsolated, holds: ExitStack
) -> Lock:
    """Resolves an environment, installs it, and adds what its imports lack until they work."""
    locker = _Locker(fetcher, environment, isolated, holds)
    lock, rounds = locker.resolve(), 0
    checked = replace(environment, checks_imports=True)
    while True:
        try:
            size = Prefix(fetcher, checked, lock, isolated, holds).size()
            return replace(lock, installed_size=round(size, -5))
        except DoesNotImport as error:
            try:
                if (rounds := rounds + 1) < _MOST_ROUNDS and locker.add_missing(lock, error.failures):
                    lock = locker.resolve()
                    continue
            except (Broken, Unavailable) as obstacle:
                error.message += f". What it lacks could not be added: {obstacle.message}"
            if environment.checks_imports:
                raise error from None
            return lock


class _Locker:
    """Resolves one environment, together with what has been found missing from it so far."""

    def __init__(
        self, fetcher: Fetcher, environment: Environment, isolated: RunIsolated, holds: ExitStack
    ) -> None:
        self._fetcher, self._environment, self._isolated, self._holds = fetcher, environment, isolated, holds
        self._projects: dict[str, tuple[str, str]] = {}  # by requirement, its module and what imported that
        self._sonames = set(environment.libraries)
        python = [conda.python_spec(environment.python)] if environment.python else []
        self._conda_specs = [*python, *environment.conda]
        # `===` copies a version from somebody's environment, in which not everything need import.
        copied = {canonicalize_name(Requirement(text).name) for text in environment.pypi if "===" in text}
        named = tuple(name for name in declared_packages(environment, fetcher.root) if name not in copied)
        lock = Lock(request=environment.request_digest, glibc=environment.glibc, named=named)
        if self._conda_specs:
            lock = self._with_conda(lock, self._conda_specs)
        if environment.crates:
            lock = replace(lock, crates=cargo.resolve(fetcher, environment.crates, environment.date))
        self._without_pypi = lock

    def resolve(self) -> Lock:
        return self._with_libraries(self._with_pypi(self._without_pypi))

    def add_missing(self, lock: Lock, failures: Iterable[ImportFailure]) -> bool:
        """Takes note of all that these imports lacked and that can be had. Says whether any of it is new."""
        environment, known = self._environment, len(self._projects) + len(self._sonames)
        for failure in failures:
            soname = shared_libraries.missing_soname(failure.message) or failure.missing_soname
            missing = failure.missing_module
            if soname and not self._is_in_a_wheel(lock, soname):
                self._sonames.add(soname)
            elif not missing or missing.partition(".")[0] in environment.own_modules:
                continue
            elif provider := provider_of(self._fetcher, lock, environment.date, failure.module, missing):
                self._projects.setdefault(provider.requirement, (provider.module, failure.module))
        return len(self._projects) + len(self._sonames) > known

    def _is_in_a_wheel(self, lock: Lock, soname: str) -> bool:
        """Whether a wheel brings the library, in which case another build must not stand in for it."""
        folders = (unpacked(self._fetcher, one, lock, self._isolated, self._holds) for one in lock.pypi)
        return any(any(folder.rglob(soname)) for folder in folders)

    def _with_conda(self, lock: Lock, specs: Sequence[str]) -> Lock:
        fetcher, environment = self._fetcher, self._environment
        request = (specs, environment.conda_date, environment.glibc)
        packages, notes = remembered(
            fetcher.store,
            ("conda solution", conda_forge_mirror(), request),
            tuple[list[CondaPackage], list[str]],
            0 if environment.floating else DAY,
            lambda: conda.solve(fetcher, *request),
        )
        known = conda.with_distributions(packages, conda.installed(fetcher, packages, self._holds))
        inside = [name for one in known if canonicalize_name(one.name) in lock.named for name in one.provides]
        return replace(lock, conda=known, notes=_joined(lock.notes, notes), named=_joined(lock.named, inside))

    def _with_pypi(self, lock: Lock) -> Lock:
        environment = self._environment
        if not (environment.pypi or environment.wheels or self._projects):
            return lock
        if lock.python is None:
            raise Broken("It has PyPI packages but no Python.", "Give it `python`.")
        from_pypi = declared_packages(
            replace(environment, python=None, conda=(), crates=()), self._fetcher.root
        )
        for name, version in from_pypi.items():
            if (brought := lock.provided.get(name)) and version not in (None, brought):
                raise Broken(
                    f"{name} {version} is asked of PyPI, but conda-forge's packages bring {brought}.",
                    "Pin it under `conda` instead.",
                )
        resolver = Resolver(self._fetcher, lock, environment.date, self._isolated, options_for(environment))
        packages = resolver.resolve([*environment.pypi, *self._projects], environment.wheels)
        lock = replace(lock, pypi=tuple(packages))
        notes = [*resolver.notes]
        for requirement, (module, importer) in self._projects.items():
            name = Requirement(requirement).name
            notes.append(
                f"No package provided {module}, so {name} {lock.packages[name]} was added. "
                "Pin it to run another release."
                if f"{importer}.".startswith(f"{module}.")
                else f"{importer} imports {module} without declaring it, so {name} was added."
            )
        return replace(lock, notes=_joined(lock.notes, notes))

    def _with_libraries(self, lock: Lock) -> Lock:
        """Adds the shared libraries that the wheels need, and the variables that graphical packages need."""
        variables = {
            k: v for needs in shared_libraries.needs_of(lock.packages) for k, v in needs.variables.items()
        }
        settings = [f"{name}={value}" for name, value in variables.items()]
        notes = [f"There is no display, so it runs with {listed(settings)}."] if settings else []
        # Packages from conda-forge declare their libraries, so only wheels can lack one.
        hidden = shared_libraries.needs_of([package.name for package in lock.pypi])
        sonames = sorted(self._sonames.union(*(needs.libraries for needs in hidden)))
        if sonames:
            specs = [shared_libraries.spec_for(self._fetcher, lock, soname) for soname in sonames]
            specs += [spec for needs in hidden for spec in needs.conda]
            # The wheels were chosen for this Python, so it must not change.
            same_python = [f"python=={lock.python.version}={lock.python.build}"] if lock.python else []
            lock = self._with_conda(lock, [*self._conda_specs, *same_python, *sorted(filter(None, specs))])
            variables["LD_LIBRARY_PATH"] = f"{PREFIX}/{ADDED_LIBRARIES}"
            notes.append(f"Shared libraries were added from conda-forge: {listed(sonames, 20)}.")
        return replace(lock, libraries=tuple(sonames), variables=variables, notes=_joined(lock.notes, notes))


def _joined(first: Iterable[str], second: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*first, *second]))
