"""From sources to a wheel: guess what the build needs, try it, and add what its errors ask for."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path, PurePosixPath

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from harness.environments import conda_channel
from harness.environments.building.compiling import BuildFails, Compiler
from harness.environments.building.needs import Needs, needs_in_files, needs_in_log
from harness.environments.building.projects import build_system
from harness.environments.building.sources import Source, is_aside, is_native
from harness.environments.building.toolchains import recipe_for
from harness.environments.cache.records import DAY, remembered
from harness.environments.fetcher import Fetcher
from harness.environments.locks import Lock, PythonPackage
from harness.environments.settings import index_url
from harness.errors import BadInput, Broken, Obstacle, Unavailable
from harness.redaction import WITHHELD, withheld
from harness.spec.model import BuildOptions, Environment, Flavour
from harness.text import listed

# Resolves build requirements for the environment's Python, as of a moment.
Resolve = Callable[[Sequence[str], datetime | None], Sequence[PythonPackage]]

_MOST_TRIES = 10
# These can both follow PEP 517 and build what was written for far older ones.
_FIRST_TOOLS = {"setuptools": "57.0.0", "wheel": "0.36.2"}
_FIRST_TOOLS_DAY = date(2021, 6, 1)
_PYTHON_TO_TOOLS = timedelta(days=120)  # by then, Cython and the rest work on a new Python
# CPU seconds for a megabyte of source. They only tell a short build from a long one.
_SECONDS = {".c": 25, ".src": 150, ".cc": 90, ".cpp": 90, ".cxx": 90, ".pyx": 300, ".f": 20, ".rs": 100}
_SECONDS_FOR_A_CRATE = 2
_LONG = 45
# These change how a program runs. In a build they would only slow it, or make one build into several.
_FOR_RUNNING = re.compile(r"PYTHON|LD_|MALLOC_|GLIBC_|[A-Z]SAN_|OMP_|MKL_|QT_|\w+_NUM_THREADS$")

# By project and interpreter, what its builds turned out to need. Its next build starts with that.
_learned: dict[tuple[str, str], Needs] = {}
_announced: dict[str, str] = {}


def estimated_seconds(source: Source) -> float:
    """Roughly the CPU time of a first build."""
    own = ((PurePosixPath(path).suffix, file) for path, file in source.files.items() if not is_aside(path))
    compiling = sum(_SECONDS.get(suffix, 0) * len(file.content) / 1e6 for suffix, file in own)
    return compiling + _SECONDS_FOR_A_CRATE * source.text("Cargo.lock").count("[[package]]")


def options_for(environment: Environment) -> BuildOptions:
    """An environment's options, with those of its variables that a build may read. They go into its lock."""
    shown = withheld(environment.variables)
    kept = {name: text for name, text in shown.items() if text != WITHHELD and not _FOR_RUNNING.match(name)}
    return replace(environment.build, variables=kept | environment.build.variables)


class Builder:
    """Builds for one environment's Python."""

    def __init__(
        self, fetcher: Fetcher, lock: Lock, compiler: Compiler, resolve: Resolve, options: BuildOptions
    ) -> None:
        self._fetcher, self._lock, self._compiler = fetcher, lock, compiler
        self._resolve, self._options = resolve, options

    def build(
        self, package: PythonPackage, source: Source, flavour: Flavour, holds: ExitStack
    ) -> tuple[PythonPackage, Path]:
        """The package with the tools and the recipe that build it, and its wheel in the cache."""
        if lacking := [path for path in source.absent if is_native(path) or path.endswith(".py")]:
            message = f"{source.label} cannot be built: the repository lacks {listed(lacking)}."
            raise Broken(message, "Use a complete clone.", Obstacle.BUILD_FAILS)
        source = replace(source, day=self._options.day or source.day)
        inputs = (source.digest, source.day, source.tag, flavour, self._options, self._lock.digest)
        planned = remembered(
            self._fetcher.store,
            ("build", index_url(), package, inputs),
            PythonPackage,
            30 * DAY,
            lambda: self._work_out(package, source, flavour, holds),
        )
        return planned, self._compiler.wheel(planned, lambda: source, holds)

    def _work_out(
        self, package: PythonPackage, source: Source, flavour: Flavour, holds: ExitStack
    ) -> PythonPackage:
        project = (package.name, self._lock.digest)
        tried: list[PythonPackage] = []
        needs = needs_in_files(source, package.name) | _learned.get(project, Needs())
        last_failure: BuildFails | None = None
        while True:
            try:
                recipe = recipe_for(self._fetcher, source, needs, self._options, flavour, self._lock)
                planned = replace(package, built_with=self._tools(source, needs), recipe=recipe)
            except Broken as error:
                message = f"{source.label} does not build: {error.message}"
                raise last_failure or Broken(message, error.hint, Obstacle.BUILD_FAILS) from None
            if last_failure and (planned in tried or len(tried) == _MOST_TRIES):
                raise last_failure
            tried.append(planned)
            self._announce(planned, source, last_failure is not None)
            try:
                self._compiler.wheel(planned, lambda: source, holds)
            except BuildFails as failure:
                last_failure = failure
                needs |= needs_in_log(failure.log) | Needs(pypi=frozenset(failure.requires))
                continue
            if len(tried) > 1:
                _learned[project] = needs
            return planned

    def _tools(self, source: Source, needs: Needs) -> tuple[PythonPackage, ...]:
        """The build requirements as of the source's day, or as soon after it as they can be had."""
        chosen = _requirements(self._options.pypi)
        replaced = {canonicalize_name(one.name) for one in chosen}
        declared = _requirements([*build_system(source).requires, *sorted(needs.pypi)])
        wanted = [*chosen, *(one for one in declared if canonicalize_name(one.name) not in replaced)]
        texts = sorted(set(map(str, wanted)))
        day = max(source.day, self._python_day() + _PYTHON_TO_TOOLS)
        choices = [(texts, max(day, _FIRST_TOOLS_DAY)), (texts, day + timedelta(days=365))]
        if day < _FIRST_TOOLS_DAY:
            pins = [f"{name}=={version}" for name, version in _FIRST_TOOLS.items() if name in texts]
            choices.insert(0, ([*texts, *pins], day))
        for requirements, cut_off in choices:
            with suppress(Broken, Unavailable):
                return self._resolved(requirements, datetime.combine(cut_off, time.max, UTC))
        return self._resolved(texts, None)

    def _resolved(self, wanted: Sequence[str], moment: datetime | None) -> tuple[PythonPackage, ...]:
        question = ("build requirements", index_url(), wanted, moment, self._lock.digest)
        return remembered(
            self._fetcher.store,
            question,
            tuple[PythonPackage, ...],
            DAY,
            lambda: tuple(self._resolve(wanted, moment)),
        )

    def _python_day(self) -> date:
        """When conda-forge first had this minor version of Python."""
        assert self._lock.python is not None
        first = f"{'.'.join(self._lock.python.version.split('.')[:2])}.0"
        builds = conda_channel.builds(self._fetcher, "python")
        return min((one.date.date() for one in builds if one.date and one.version == first), default=date.min)

    def _announce(self, package: PythonPackage, source: Source, is_retry: bool) -> None:
        """Says once for each project that a long build is about to start."""
        if not (package.recipe and package.recipe.conda) or self._compiler.is_built(package):
            return
        if _announced.setdefault(package.name, source.label) != source.label or is_retry:
            return
        seconds = estimated_seconds(source)
        cost = f"about {max(round(seconds / 60), 1)} min of CPU time" if seconds > _LONG else "under a minute"
        self._fetcher.progress.say(
            f"Compiling {package.name} from {source.label}. A first build takes {cost}."
        )


def _requirements(texts: Iterable[str]) -> list[Requirement]:
    try:
        return [Requirement(text) for text in texts]
    except InvalidRequirement as error:
        raise BadInput(f"A build requirement is not valid: {error}") from error
