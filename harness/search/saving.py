"""--save: a script and its measured environments become a case of the project."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from harness.environments.locking import declared_packages
from harness.environments.locks import Lock, write_lock
from harness.errors import BadInput
from harness.files import write_atomically
from harness.running.preparation import has_current_lock, stored_lock
from harness.search.case_files import case_text, expectation_of, with_environments
from harness.search.scripts import name_from
from harness.search.trials import Trial, Trials, differences
from harness.spec.folders import CASE_FILE
from harness.spec.model import Environment, Expectation, Project
from harness.spec.project import CASES_FOLDER, MATRIX_FILE, load_project
from harness.spec.values import parse_address, parse_name
from harness.spec.versions import unmet
from harness.text import listed
from harness.verdicts.expectations import surprise_in


class Wish(Struct, frozen=True, kw_only=True):
    root: Path
    name: str
    source: str | None = None
    title: str | None = None


def wish_for(root: Path, name: str, source: str | None, title: str | None) -> Wish:
    """Refuses, before anything is measured, what could not be saved afterwards."""
    wish = Wish(root=root, name=parse_name(name), source=source and parse_address(source), title=title)
    _project_without(wish)
    return wish


def _project_without(wish: Wish) -> Project:
    project, folder = load_project(wish.root), wish.root / CASES_FOLDER / wish.name
    if folder.exists() or wish.name.lower() in {case.name.lower() for case in project.cases}:
        raise BadInput(
            f"There is already a case named {wish.name}.", f"Choose another name, or remove {folder}."
        )
    return project


def save(wish: Wish, trials: Trials, kept: Sequence[Trial], notes: str = "") -> str:
    """Writes all of it or nothing, and says which. `kept` are of one variant, and go into the matrix."""
    kept = [one for one in kept if one.verdict != "no evidence" and not one.environment.wheels]
    if not any(trial.bad for trial in kept):
        return f"{wish.name} was not saved, since no published release was seen to crash."
    # Another search may be saving into the same project.
    with trials.runner.fetcher.store.making("saving"):
        project = _project_without(wish)
        present = {e.name: (e, lock) for e in project.environments if (lock := _lock_of(e, project))}
        taken = {environment.name.lower() for environment in project.environments}
        new, reused, saved = [], [], []
        needs = _needs(trials, kept)
        for trial in kept:
            lock = trials.runner.prepared(trial.environment).lock()
            if twin := next((e for e, other in present.values() if _are_twins(e, other, lock)), None):
                reused.append(twin.name)
            elif there := _stand_in(trials, trial, kept, needs, list(present.values())):
                reused.append(there.environment.name)
                trial = there
            else:
                name = _free_name(trial.environment.name, wish.name, taken)
                new.append((replace(trial.environment, name=name, extended=True), lock))
            saved.append(trial)
        others = [pair for name, pair in present.items() if name not in reused]
        expectations = [_narrowed(trials, trial, kept, needs, others) for trial in saved]
        text = case_text(trials, kept, needs, expectations, title=wish.title, source=wish.source, notes=notes)
        _write(project, wish.name, trials.script.files | {CASE_FILE: text.encode()}, new)
    said = [f"Saved {wish.root / CASES_FOLDER / wish.name}."]
    said += [f"Added to {MATRIX_FILE}: {listed([one.name for one, _ in new], 20)}."] if new else []
    said += [f"Already there: {listed(reused, 20)}."] if reused else []
    return " ".join([*said, f"Run it with: crashmatrix run --all --case {wish.name}"])


def _lock_of(environment: Environment, project: Project) -> Lock | None:
    is_locked = has_current_lock(environment, project.locks, project.root)
    return stored_lock(environment, project.locks, project.root) if is_locked else None


def _are_twins(existing: Environment, its_lock: Lock, lock: Lock) -> bool:
    """The libraries under Python are rebuilt all the time, and do not make another environment."""
    same_files = {one.sha256 for one in its_lock.pypi} == {one.sha256 for one in lock.pypi}
    return (
        _is_plain(existing)
        and same_files
        and (its_lock.glibc, its_lock.python_packages) == (lock.glibc, lock.python_packages)
    )


def _is_plain(environment: Environment) -> bool:
    return not (environment.variables or environment.base_image or environment.optional)


def _stand_in(
    trials: Trials,
    trial: Trial,
    kept: Sequence[Trial],
    needs: Sequence[str],
    present: Sequence[tuple[Environment, Lock]],
) -> Trial | None:
    """A trial that ends alike where the project pins the same releases. That spares a second large image."""
    expectation = expectation_of(trials, trial, kept)
    releases = {name: trial.cell.packages.get(name) for name in trials.case.packages}
    for environment, lock in present:
        pins_them = releases.items() <= declared_packages(environment).items()
        if pins_them and _is_plain(environment) and lock.packages.keys() >= set(needs):
            there = _run_in(trials, trial, environment, lock)
            if there.verdict == trial.verdict and not surprise_in(there.cell, expectation):
                return there
    return None


def _run_in(trials: Trials, trial: Trial, environment: Environment, lock: Lock) -> Trial:
    trials.progress.say(f"{environment.name} has these versions too, so the script is run there.")
    trials.runner.prepared(environment).known_lock = lock
    return trials.first_with_evidence([environment], trial.variant, one_hang=True)


def _free_name(wanted: str, case: str, taken: set[str]) -> str:
    names = (wanted, f"{wanted}-{case}", *(f"{wanted[:70]}-{number}" for number in range(2, len(taken) + 3)))
    name = next(name for name in map(name_from, names) if name.lower() not in taken)
    taken.add(name.lower())
    return name


def _needs(trials: Trials, kept: Sequence[Trial]) -> list[str]:
    """The deciding packages, then the others that were named or that the script imports."""
    named = [name for name, pin in declared_packages(kept[0].environment).items() if not pin]
    wanted = dict.fromkeys([*trials.case.packages, *named, *sorted(trials.script.imported_names)])
    return [name for name in wanted if all(name in trial.cell.packages for trial in kept)]


def _narrowed(
    trials: Trials,
    trial: Trial,
    kept: Sequence[Trial],
    needs: Sequence[str],
    others: Sequence[tuple[Environment, Lock]],
) -> Expectation:
    """The project's other environments that it would cover are run; those that differ are left unrated."""
    expectation = expectation_of(trials, trial, kept)
    for environment, lock in others:
        if unmet(dict.fromkeys(needs, "") | expectation.when, lock.packages):
            continue
        there = _run_in(trials, trial, environment, lock)
        if there.verdict == "no evidence" or surprise_in(there.cell, expectation):
            ours = trial.cell.packages
            differing = differences(trials.wheels(trial.environment), lock.python_packages)
            telling = {name: f"=={ours[name]}" for name in differing if name in ours}
            if not telling:
                raise BadInput(
                    f"The script ends otherwise in {environment.name}, which has all the same versions: "
                    f"{there.cell.outcome}. Nothing was saved.",
                    "Find the difference with `crashmatrix blame`, and name that package.",
                )
            expectation = replace(expectation, when=expectation.when | telling)
    return expectation


def _write(
    project: Project, name: str, files: dict[str, bytes], new: Sequence[tuple[Environment, Lock]]
) -> None:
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
