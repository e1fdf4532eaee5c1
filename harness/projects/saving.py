"""--save: a reproducer and the environments that it was measured in become a case of the project."""

import re
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace
from packaging.utils import canonicalize_name

from harness.environments.locking import declared_packages
from harness.environments.locks import Lock, write_lock
from harness.errors import BadInput
from harness.files import write_atomically
from harness.projects.case_files import case_text, with_environments
from harness.redaction import is_secret, scrubbed, without_credentials
from harness.running.preparation import current_lock
from harness.running.runner import Runner
from harness.spec.folders import CASE_FILE
from harness.spec.model import Case, Environment, Expectation, Project
from harness.spec.outcomes import Outcome
from harness.spec.project import CASES_FOLDER, MATRIX_FILE, load_project
from harness.spec.values import name_from, parse_address, parse_name
from harness.spec.versions import unmet
from harness.text import listed
from harness.verdicts.expectations import surprise_in
from harness.verdicts.results import Cell
from harness.verdicts.signatures import heap_damage

# A damaged heap ends in either, by chance.
_HEAP_FAULTS = {Outcome.SEGFAULT, Outcome.ABORT}
# A saved hang is given this many times the slowest attempt that ended, and at least this many seconds.
_HANG_SLACK, _SHORTEST_TIMEOUT = 5, 10


class Destination(NamedTuple):
    """The project that a case is saved into, with the name, report and title that it gets there."""

    root: Path
    name: str
    source: str | None = None
    title: str | None = None

    @property
    def folder(self) -> Path:
        return self.root / CASES_FOLDER / self.name


class Kept(NamedTuple):
    """One measurement that the saved case will expect again."""

    environment: Environment
    cell: Cell
    bad: int  # attempts that crashed, hung or ended as was searched for


class _Locked(NamedTuple):
    environment: Environment
    lock: Lock


def destination_for(root: Path, name: str, source: str | None, title: str | None) -> Destination:
    """Refuses, before anything is measured, what could not be saved afterwards."""
    # Some trackers name a report by a number in the query, which is no secret.
    if source and not re.fullmatch(r"[^?]*\?id=\d+(#.*)?", source := parse_address(source)):
        source = without_credentials(source)
    destination = Destination(root, parse_name(name), source, title)
    _project_with_room_for(destination)
    return destination


def save_case(
    destination: Destination,
    runner: Runner,
    case: Case,
    kept: Sequence[Kept],
    *,
    modules: Collection[str] = (),
    notes: str = "",
) -> str:
    """Writes the case, its environments and their locks, or nothing at all. Returns what to tell the user.

    `case` has the one variant that was measured, and `modules` are the third-party ones that it imports.
    """
    kept = [one for one in kept if one.cell.outcome.is_evidence and not one.environment.wheels]
    if not any(one.bad for one in kept):
        return f"{destination.name} was not saved, since no published release was seen to crash."
    variables = case.variants[0].variables | runner.conditions.variables
    secrets = {name: value for name, value in variables.items() if is_secret(name, value)}
    if holder := _holder_of_secret(case, secrets):
        return f"{destination.name} was not saved, since {holder} holds a secret."
    if secrets:
        notes = f"{notes} Withheld, and to be given with --set-env: {listed(list(secrets), 20)}.".strip()
    # Another search may be saving into the same project.
    with runner.fetcher.store.making("saving"):
        project = _project_with_room_for(destination)
        placement = _Placement(runner, project, case, kept, modules)
        variant = replace(
            case.variants[0],
            needs=dict.fromkeys(placement.needs, ""),
            expect=placement.expectations(destination.name),
            timeout=runner.conditions.timeout or _timeout(kept, case.variants[0].timeout),
            variables={name: value for name, value in variables.items() if name not in secrets},
        )
        described = replace(
            case,
            title=scrubbed(destination.title or "", secrets),
            source=destination.source,
            notes=scrubbed(notes, secrets),
            packages=tuple(name for name in case.packages if name in placement.needs),
            variants=(variant,),
        )
        files = case.files | {CASE_FILE: case_text(described).encode()}
        _write(project, destination.name, files, placement.added)
    added = [one.environment.name for one in placement.added]
    said = [f"Saved {destination.folder}."]
    said += [f"Added to {MATRIX_FILE}: {listed(added, 20)}."] if added else []
    said += [f"Already there: {listed(placement.reused, 20)}."] if placement.reused else []
    options = "".join(f" --set-env {name}=..." for name in secrets)
    return " ".join([*said, f"Run it with: crashmatrix run --all --case {destination.name}{options}"])


def _project_with_room_for(destination: Destination) -> Project:
    project = load_project(destination.root)
    if destination.folder.exists() or destination.name.lower() in {one.name.lower() for one in project.cases}:
        raise BadInput(
            f"There is already a case named {destination.name}.",
            f"Choose another name, or remove {destination.folder}.",
        )
    return project


def _holder_of_secret(case: Case, secrets: dict[str, str]) -> str | None:
    """The command or a file, if a secret is in it. Neither can be censored and still run as measured."""
    if (command := " ".join(case.variants[0].command)) != scrubbed(command, secrets):
        return "its command"
    texts = {file: content.decode(errors="replace") for file, content in case.files.items() if secrets}
    return next((file for file, text in texts.items() if scrubbed(text, secrets) != scrubbed(text, {})), None)


def _timeout(kept: Sequence[Kept], whole: float) -> float:
    """Every run of a saved hang waits for its timeout, so that is kept short."""
    if not any(Outcome.HANG in one.cell.counts for one in kept):
        return whole
    slowest = max((a.seconds for one in kept for a in one.cell.attempts if not a.hang), default=0)
    return min(max(_SHORTEST_TIMEOUT, round(_HANG_SLACK * slowest)), whole)


class _Placement:
    """Finds each measurement an environment in the project, and says what the case expects there."""

    def __init__(
        self, runner: Runner, project: Project, case: Case, kept: Sequence[Kept], modules: Collection[str]
    ) -> None:
        self._runner, self._case, self._kept = runner, case, kept
        self._taken = {environment.name.lower() for environment in project.environments}
        self._present = [
            _Locked(environment, lock)
            for environment in project.environments
            if (lock := current_lock(environment, project.locks, project.root))
        ]
        unpinned = [name for name, pin in declared_packages(kept[0].environment).items() if not pin]
        wanted = dict.fromkeys([*case.packages, *unpinned, *sorted(map(canonicalize_name, modules))])
        self.needs = [name for name in wanted if all(name in one.cell.packages for one in kept)]
        self.added: list[_Locked] = []
        self.reused: list[str] = []

    def expectations(self, case_name: str) -> tuple[Expectation, ...]:
        """One for each measurement. Fills `added` and `reused` on the way."""
        placed = [self._place(one, case_name) for one in self._kept]
        return tuple(self._narrowed(one, lock) for one, lock in placed)

    def _place(self, one: Kept, case_name: str) -> tuple[Kept, Lock]:
        """Prefers an environment that the project has, which spares it a second large image."""
        lock = self._runner.prepared(one.environment).lock()
        plain = [there for there in self._present if _is_plain(there.environment)]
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
        self.added.append(_Locked(replace(one.environment, name=name, extended=True, own_modules=()), lock))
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
        outcomes = set(cell.counts)
        if one.bad and any(other.bad < other.cell.total for other in bad):
            # A race that showed in every attempt today need not tomorrow.
            outcomes |= {outcome for other in bad for outcome in other.cell.counts}
        if one.bad and any(heap_damage(b.cell) or b.cell.counts.keys() >= _HEAP_FAULTS for b in bad):
            outcomes |= _HEAP_FAULTS
        # A message may hold an address or a count, so only the type is expected.
        raised = cell.exception if outcomes == {Outcome.ERROR} else None
        return Expectation(
            when=when,
            outcomes=tuple(outcome for outcome in Outcome if outcome in outcomes),
            exception=re.escape(raised.type) if raised else None,
        )

    def _measure(self, there: _Locked) -> Cell:
        progress, prepared = self._runner.fetcher.progress, self._runner.prepared(there.environment)
        progress.say(f"{there.environment.name} has these versions too, so the reproducer is run there.")
        prepared.known_lock = there.lock
        cell = self._runner.measure(self._case, self._case.variants[0], there.environment, one_hang=True)
        prepared.release()
        progress.finished(cell)
        return cell

    def _free_name(self, wanted: str, case_name: str) -> str:
        numbered = (f"{wanted[:70]}-{number}" for number in range(2, len(self._taken) + 3))
        names = map(name_from, (wanted, f"{wanted}-{case_name}", *numbered))
        name = next(name for name in names if name.lower() not in self._taken)
        self._taken.add(name.lower())
        return name


def _agrees(cell: Cell, expectation: Expectation) -> bool:
    return cell.outcome.is_evidence and not surprise_in(cell, expectation)


def _is_plain(environment: Environment) -> bool:
    return not (environment.variables or environment.base_image or environment.optional)


def _same_packages(one: Lock, other: Lock) -> bool:
    """The libraries under Python are rebuilt all the time, and do not make another environment."""
    same_files = {file.sha256 for file in one.pypi} == {file.sha256 for file in other.pypi}
    return same_files and (one.glibc, one.python_packages) == (other.glibc, other.python_packages)


def _write(project: Project, name: str, files: dict[str, bytes], new: Sequence[_Locked]) -> None:
    matrix, folder = (project.root / MATRIX_FILE).resolve(), project.root / CASES_FOLDER / name
    before, mode = matrix.read_bytes(), matrix.stat().st_mode
    locks = {project.locks / f"{environment.name}.json": lock for environment, lock in new}
    try:
        for file, content in files.items():
            write_atomically(folder / file, content)
        for path, lock in locks.items():
            write_lock(lock, path)
        write_atomically(matrix, with_environments(before, [environment for environment, _ in new], name))
        # Reading it back shows that the text says what was meant.
        loaded = {one.name: one for one in load_project(project.root).environments}
        if loaded != {one.name: one for one in (*project.environments, *(one for one, _ in new))}:
            raise BadInput(
                f"{matrix} is laid out so that environments cannot be added to it. Nothing was saved.",
                "Write `environments` as an indented block.",
            )
    except BaseException:
        write_atomically(matrix, before)
        shutil.rmtree(folder, ignore_errors=True)
        for path in locks:
            path.unlink(missing_ok=True)
        raise
    finally:
        matrix.chmod(mode)
