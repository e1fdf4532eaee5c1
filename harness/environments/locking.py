"""Making an environment's lock. It is installed and imported first, so a lock that exists works."""

import hashlib
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.environments import cargo, conda
from harness.environments.cache.records import DAY, remembered
from harness.environments.fetcher import Fetcher, RunIsolated
from harness.environments.layers import Layer, size_of
from harness.environments.locks import CondaPackage, Lock
from harness.environments.prefixes import DoesNotImport, Prefix
from harness.environments.pypi import Resolver
from harness.environments.python_packages import file_name, is_remote
from harness.environments.settings import conda_forge_mirror
from harness.errors import Broken, Unavailable
from harness.spec.model import Environment
from harness.spec.versions import exact_version

# Modules that are not called after the distribution that holds them.
_HOLDERS = {"pkg_resources": "setuptools", "distutils": "setuptools"}
_MOST_ADDITIONS = 5
_VERSION = "{version}"  # in a note, until the resolver has chosen it


def with_local_hashes(environment: Environment, root: Path) -> Environment:
    """A local wheel that was rebuilt under the same name is another request."""
    wheels = []
    for wheel in environment.wheels:
        if not wheel.sha256 and not is_remote(wheel.url) and (root / wheel.url).is_file():
            with (root / wheel.url).open("rb") as file:
                wheel = replace(wheel, sha256=hashlib.file_digest(file, "sha256").hexdigest())
        wheels.append(wheel)
    return replace(environment, wheels=tuple(wheels))


def declared_packages(environment: Environment) -> dict[str, str | None]:
    """The packages that the environment names, with the version of each that it pins."""
    declared: dict[str, str | None] = {"python": environment.python} if environment.python else {}
    for spec in environment.conda:
        declared[conda.spec_name(spec)] = spec.partition("==")[2].partition(" ")[0] or None
    for spec in environment.crates:
        declared[cargo.split_crate(spec)[0]] = spec.partition("==")[2] or None
    for requirement in map(Requirement, environment.pypi):
        declared[requirement.name] = exact_version(requirement)
    for wheel in environment.wheels:
        name, _, rest = file_name(wheel.url).partition("-")
        declared[name] = rest.partition("-")[0] or None
    return {canonicalize_name(name): version for name, version in declared.items()}


def lock_environment(
    fetcher: Fetcher, environment: Environment, isolated: RunIsolated, holds: ExitStack
) -> Lock:
    lock = _with_conda(fetcher, environment, holds)
    if environment.crates:
        lock = replace(lock, crates=cargo.resolve(fetcher, environment.crates, environment.date))
    added: dict[str, str] = {}
    unrepaired: DoesNotImport | None = None
    while True:
        try:
            candidate = _with_pypi(fetcher, environment, lock, added, isolated)
        except (Broken, Unavailable) as error:
            raise unrepaired or error from None
        try:
            prefix = Prefix(fetcher, environment, candidate, isolated, holds).folder()
            return replace(candidate, installed_size=round(size_of([Layer(prefix)]), -5))
        except DoesNotImport as error:
            top = (error.missing or "").partition(".")[0]
            name = canonicalize_name(_HOLDERS.get(top, top))
            if (
                not top.isidentifier()
                or top[0] == "_"
                or top in environment.own_modules
                or name in candidate.packages
                or len(added) == _MOST_ADDITIONS
            ):
                raise
            is_asked_for = error.module.partition(".")[0] == top
            added[name] = (
                f"No package provided {top}, so {name} {_VERSION} was added. Pin it to run another release."
                if is_asked_for
                else f"{error.module} imports {top} without declaring it, so {name} was added."
            )
            unrepaired = error


def _with_conda(fetcher: Fetcher, environment: Environment, holds: ExitStack) -> Lock:
    # `===` copies a version from somebody's environment, in which not everything need import.
    copied = {canonicalize_name(Requirement(text).name) for text in environment.pypi if "===" in text}
    named = [name for name in declared_packages(environment) if name not in copied]
    lock = Lock(request=environment.request_digest, glibc=environment.glibc, named=tuple(named))
    specs = [*([conda.python_spec(environment.python)] if environment.python else []), *environment.conda]
    if not specs:
        return lock
    question = (specs, environment.conda_date, environment.glibc)
    packages, notes = remembered(
        fetcher.store,
        ("conda solution", conda_forge_mirror(), question),
        tuple[list[CondaPackage], list[str]],
        0 if environment.floating else DAY,
        lambda: conda.solve(fetcher, *question),
    )
    known = conda.with_distributions(packages, conda.installed(fetcher, packages, holds))
    named += [
        name for package in known if canonicalize_name(package.name) in named for name in package.provides
    ]
    return replace(lock, conda=known, notes=tuple(notes), named=tuple(dict.fromkeys(named)))


def _with_pypi(
    fetcher: Fetcher, environment: Environment, lock: Lock, added: dict[str, str], isolated: RunIsolated
) -> Lock:
    if not (environment.pypi or environment.wheels or added):
        return lock
    if lock.python is None:
        raise Broken("It has PyPI packages but no Python.", "Give it `python`.")
    from_pypi = declared_packages(Environment(name="", pypi=environment.pypi, wheels=environment.wheels))
    for name, version in from_pypi.items():
        if name in lock.provided and version not in (None, lock.provided[name]):
            raise Broken(
                f"{name} {version} is asked of PyPI, but conda-forge's packages bring {lock.provided[name]}.",
                "Pin it under `conda` instead.",
            )
    resolver = Resolver(fetcher, lock, environment.date, isolated)
    packages = resolver.resolve([*environment.pypi, *added], environment.wheels)
    versions = {package.name: package.version for package in packages}
    additions = (note.replace(_VERSION, versions.get(name, "")) for name, note in added.items())
    return replace(lock, pypi=tuple(packages), notes=(*lock.notes, *resolver.notes, *additions))
