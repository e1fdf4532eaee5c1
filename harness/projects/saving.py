"""--save: a reproducer and the environments that it was measured in become a case of the project."""

import re
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from harness.environments.locks import write_lock
from harness.errors import BadInput
from harness.projects.case_files import case_text
from harness.projects.folders import create_files
from harness.projects.placement import Kept, LockedEnvironment, Placement, as_in_project
from harness.redaction import holds_token, is_secret, scrubbed, without_credentials
from harness.running.runner import Runner
from harness.spec.folders import CASE_FILE
from harness.spec.model import Case, Project
from harness.spec.outcomes import Outcome
from harness.spec.project import CASES_FOLDER, load_project
from harness.spec.values import parse_address, parse_name
from harness.text import listed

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
    kept = [
        one
        for one in kept
        if one.cell.outcome.is_evidence and as_in_project(one.environment, destination.root)
    ]
    if not any(one.bad for one in kept):
        return (
            f"{destination.name} was not saved, since neither a published release nor a wheel or source "
            "inside the project was seen to crash."
        )
    variables = case.variants[0].variables | runner.conditions.variables
    secrets = {name: value for name, value in variables.items() if is_secret(name, value)}
    if holder := _holder_of_secret(case, secrets):
        return f"{destination.name} was not saved, since {holder} holds a secret."
    if secrets:
        notes = f"{notes} Withheld, and to be given with --set-env: {listed(list(secrets), 20)}.".strip()
    # Another search may be saving into the same project.
    with runner.fetcher.store.making("saving"):
        project = _project_with_room_for(destination)
        placement = Placement(runner, project, case, kept, modules)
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
            environments=tuple(placement.carried),
        )
        _write(project, destination.folder, described, placement.added)
    added = [one.environment.name for one in placement.added]
    said = [f"Saved {destination.folder}."]
    said += [f"With the new environments {listed(added, 20)}."] if added else []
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
    texts = {file: content.decode(errors="replace") for file, content in case.files.items()}

    def holds_secret(text: str) -> bool:
        return holds_token(text) or bool(secrets and scrubbed(text, secrets) != scrubbed(text, {}))

    return next((file for file, text in texts.items() if holds_secret(text)), None)


def _timeout(kept: Sequence[Kept], whole: float) -> float:
    """Every run of a saved hang waits for its timeout, so that is kept short."""
    if not any(Outcome.HANG in one.cell.counts for one in kept):
        return whole
    slowest = max((a.seconds for one in kept for a in one.cell.attempts if not a.hang), default=0)
    return min(max(_SHORTEST_TIMEOUT, round(_HANG_SLACK * slowest)), whole)


def _write(project: Project, folder: Path, case: Case, added: Sequence[LockedEnvironment]) -> None:
    # A search's lock names local files by this machine's paths, so the first run locks those anew.
    locks = {project.locks / f"{one.name}.json": lock for one, lock in added if not one.wheels}
    create_files(folder, case.files | {CASE_FILE: case_text(case).encode()}, case.executables)
    try:
        for path, lock in locks.items():
            write_lock(lock, path)
        # Reading it back shows that it will run just as it was measured.
        saved = next(one for one in load_project(project.root).cases if one.name == folder.name)
        if saved.digest(saved.variants[0]) != case.digest(case.variants[0]):
            lost = [name for name in case.files if saved.files.get(name) != case.files[name]]
            raise BadInput(
                f"A case cannot hold {listed(lost) or 'this command'} unchanged, so nothing was saved.",
                "Rename or remove those files." if lost else "Put the command into a shell script.",
            )
    except BaseException:
        shutil.rmtree(folder)
        for path in locks:
            path.unlink(missing_ok=True)
        raise
