"""Which environments a saved case gets in its project, and what it expects in each."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from harness.environments.import_names import projects_for
from harness.environments.locking import declared_packages
from harness.environments.locks import Lock
from harness.errors import BadInput
from harness.running.preparation import current_lock
from harness.running.runner import Runner
from harness.spec.model import BuildOptions, Case, DirectWheel, Environment, Expectation, Project
from harness.spec.outcomes import Outcome
from harness.spec.values import name_from
from harness.spec.versions import unmet
from harness.verdicts.expectations import surprise_in
from harness.verdicts.results import Cell
from harness.verdicts.signatures import heap_damage

# A damaged heap ends in either, by chance.
_HEAP_FAULTS = {Outcome.SEGFAULT, Outcome.ABORT}
_FREE_THREADED = "python-freethreading"  # a lock lists this beside a Python without the GIL


class Kept(NamedTuple):
    """One measurement that the saved case will expect again."""

    environment: Environment
    cell: Cell
    bad: int  # attempts that crashed, hung or ended as was searched for


class LockedEnvironment(NamedTuple):
    environment: Environment
    lock: Lock


class Placement:
    """Finds each measurement an environment in the project, and says what the case expects there."""

    def __init__(
        self, runner: Runner, project: Project, case: Case, kept: Sequence[Kept], modules: Collection[str]
    ) -> None:
        self._runner, self._case, self._kept = runner, case, kept
        self._root = project.root
        self._taken = {one.name.lower() for one in project.environments}
        self._taken |= {lock.stem.lower() for lock in project.locks.glob("*.json")}
        self._of_cases = {one.name for other in project.cases for one in other.environments}
        self._present = [
            LockedEnvironment(environment, lock)
            for environment in project.environments
            if (lock := current_lock(environment, project.locks, project.root))
        ]
        unpinned = [name for name, pin in declared_packages(kept[0].environment).items() if not pin]
        imported = [name for module in sorted(modules) for name in projects_for(module)]
        wanted = dict.fromkeys([*case.packages, *unpinned, *imported])
        self.needs = [name for name in wanted if all(name in one.cell.packages for one in kept)]
        self.added: list[LockedEnvironment] = []
        self.reused: list[str] = []
        # Another case's environments are repeated in this one, so that either case can be removed.
        self.carried: list[Environment] = []

    def expectations(self, case_name: str) -> tuple[Expectation, ...]:
        """One for each measurement. Fills `added`, `reused` and `carried` on the way."""
        placed = [self._place(one, case_name) for one in self._kept]
        shared = self._of_cases.intersection(self.reused)
        self.carried = [one for one, _ in self._present if one.name in shared]
        self.carried += [one for one, _ in self.added]
        # A working tree can have the version of a release, and yet end otherwise.
        by_condition: dict[frozenset[tuple[str, str]], Expectation] = {}
        for expectation in (self._narrowed(one, lock) for one, lock in placed):
            other = by_condition.setdefault(condition := frozenset(expectation.when.items()), expectation)
            if other != expectation:
                outcomes = tuple(one for one in Outcome if one in other.outcomes + expectation.outcomes)
                by_condition[condition] = Expectation(when=expectation.when, outcomes=outcomes)
        # The first that matches applies, so the narrowest come first.
        return tuple(sorted(by_condition.values(), key=lambda one: -len(one.when)))

    def _place(self, one: Kept, case_name: str) -> tuple[Kept, Lock]:
        """Prefers an environment that the project has, which spares it a second large image."""
        lock = self._runner.prepared(one.environment).lock()
        plain = [there for there in self._present if _is_plain(there.environment)]
        plain = plain if _is_plain(one.environment) else []
        if twin := next((there for there in plain if _same_packages(there.lock, lock)), None):
            self.reused.append(twin.environment.name)
            return one, lock
        releases = {name: one.cell.packages.get(name) for name in self._case.packages}
        for there in plain:
            pins_them = releases.items() <= declared_packages(there.environment).items()
            if pins_them and there.lock.packages.keys() >= set(self.needs):
                cell = self._measure(there)
                if _agrees(cell, self._expectation(one)) and (cell.outcome.is_bad or not one.cell.bad):
                    self.reused.append(there.environment.name)
                    return Kept(there.environment, cell, one.bad and (cell.bad or cell.total)), there.lock
        name = self._free_name(one.environment.name, case_name)
        environment = replace(as_in_project(one.environment, self._root) or one.environment, name=name)
        self.added.append(LockedEnvironment(environment, lock))
        return one, lock

    def _narrowed(self, one: Kept, lock: Lock) -> Expectation:
        """Runs the other environments that the expectation would cover, and leaves out those that differ."""
        expectation = self._expectation(one)
        for there in self._present:
            conditions = dict.fromkeys(self.needs, "") | expectation.when
            if there.environment.name in self.reused or unmet(conditions, there.lock.packages):
                continue
            if not _agrees(cell := self._measure(there), expectation):
                differing = lock.python_packages.items() - there.lock.python_packages.items()
                if not differing:
                    raise BadInput(
                        f"The reproducer ends otherwise in {there.environment.name}, which has all the same "
                        f"versions: {cell.outcome}. Nothing was saved.",
                        "Find the difference with `crashmatrix blame`, and name that package.",
                    )
                pins = {name: f"=={version}" for name, version in sorted(differing)}
                expectation = replace(expectation, when=expectation.when | pins)
        return expectation

    def _expectation(self, one: Kept) -> Expectation:
        """Covers the versions that were run, on the Python that they were run on, and no others."""
        cell, bad = one.cell, [other for other in self._kept if other.bad]
        when = {name: f"=={cell.packages[name]}" for name in self._case.packages if name in cell.packages}
        when["python"] = when.pop("python", "=={}.{}.*".format(*cell.packages["python"].split(".")))
        when |= {name: "" for name in [_FREE_THREADED] if name in cell.packages}
        outcomes = set(cell.counts)
        if one.bad and any(other.bad < other.cell.total for other in bad):
            # A race that showed in every attempt today need not tomorrow.
            outcomes |= {outcome for other in bad for outcome in other.cell.counts}
        if one.bad and any(heap_damage(b.cell) or b.cell.counts.keys() >= _HEAP_FAULTS for b in bad):
            outcomes |= _HEAP_FAULTS
        # A message may hold an address or a count, so only the type is expected.
        raised = cell.exception if outcomes == {Outcome.ERROR} else None
        statuses = {a.exit_status for a in cell.attempts if a.exit_status and outcomes == {Outcome.ERROR}}
        loose = Expectation(when=when, outcomes=tuple(outcome for outcome in Outcome if outcome in outcomes))
        if raised:
            strict = replace(loose, exception=re.escape(raised.type))
        else:
            strict = replace(loose, statuses=tuple(sorted(statuses)))
        return loose if surprise_in(cell, strict) else strict

    def _measure(self, there: LockedEnvironment) -> Cell:
        progress, prepared = self._runner.fetcher.progress, self._runner.prepared(there.environment)
        progress.say(f"{there.environment.name} has these versions too, so the reproducer is run there.")
        prepared.known_lock = there.lock
        cell = self._runner.measure(self._case, self._case.variants[0], there.environment, one_hang=True)
        prepared.release()
        progress.finished(cell)
        return cell

    def _free_name(self, wanted: str, case_name: str) -> str:
        # A question that pins nothing calls its one environment "default", which says nothing in a table.
        wanted = case_name if wanted == "default" else wanted
        numbered = (f"{wanted[:70]}-{number}" for number in range(2, len(self._taken) + 3))
        names = map(name_from, (wanted, f"{wanted}-{case_name}", *numbered))
        name = next(name for name in names if name.lower() not in self._taken)
        self._taken.add(name.lower())
        return name


def _agrees(cell: Cell, expectation: Expectation) -> bool:
    return cell.outcome.is_evidence and not surprise_in(cell, expectation)


def _is_plain(environment: Environment) -> bool:
    """Whether its lock's versions say all that there is to it."""
    unusual = (environment.variables, environment.base_image, environment.optional, environment.wheels)
    return not any(unusual) and environment.checks_imports and environment.build == BuildOptions()


def _same_packages(one: Lock, other: Lock) -> bool:
    """The libraries under Python are rebuilt all the time, and do not make another environment."""
    same_files = {file.sha256 for file in one.pypi} == {file.sha256 for file in other.pypi}
    kinds = [(lock.glibc, lock.python_packages, _FREE_THREADED in lock.packages) for lock in (one, other)]
    return same_files and kinds[0] == kinds[1]


def as_in_project(environment: Environment, root: Path) -> Environment | None:
    """The environment as the project would name it. None if it has a commit, or a file from outside."""
    paths = [Path(wheel.url).resolve() for wheel in environment.wheels]
    if any(wheel.commit for wheel in environment.wheels) or not all(
        path.exists() and path.is_relative_to(root.resolve()) for path in paths
    ):
        return None
    wheels = tuple(DirectWheel(path.relative_to(root.resolve()).as_posix()) for path in paths)
    floating = any(path.is_dir() for path in paths)
    return replace(environment, wheels=wheels, floating=floating, extended=True, own_modules=())
