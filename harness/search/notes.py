"""The remarks under a search's answer: what was assumed, what is known already, and what to try next."""

import re
import shlex
from collections.abc import Iterator, Sequence

from harness.catalogue.matching import known_crashes
from harness.catalogue.model import shipped_catalogue
from harness.errors import Obstacle
from harness.redaction import WITHHELD, withheld
from harness.search.request import Request
from harness.search.trials import Trial
from harness.spec.outcomes import Outcome
from harness.text import counted, listed
from harness.verdicts.confidence import rarest_seen_by
from harness.verdicts.evidence import is_lacking
from harness.verdicts.outcomes import left_over

# A reproducer that imports one of these may well behave otherwise in each run.
_CHANCY = re.compile(rb"\b(random|threading|concurrent|multiprocessing|asyncio|hypothesis)\b")


def known_cases(found: Sequence[Trial]) -> dict[str, str]:
    """By the catalogue's cases that have one of these crashes, a sentence that says so."""
    crashed = [trial.cell for trial in found if trial.cell.outcome.is_bad]
    catalogue = shipped_catalogue() if crashed else None
    entries = (entry for cell in crashed if catalogue for entry in known_crashes(cell, catalogue))
    return {
        one.name: f"Same crash as the known case {one.name}: {one.title} {one.source or ''}".rstrip(" :")
        for one in entries
    }


def notes_on(request: Request, found: Sequence[Trial], *, next_steps: bool = True) -> Iterator[str]:
    yield from request.reproducer.notes
    if variables := withheld(request.conditions.variables):
        yield f"Run with {' '.join(f'{name}={value}' for name, value in variables.items())}."
    if secrets := [name for name, value in variables.items() if value == WITHHELD]:
        yield f"To repeat this, give {listed(secrets, 20)} again: secret values are withheld."
    places: dict[str, dict[str, None]] = {}
    for trial in found:
        for note in trial.lock.notes if trial.lock else ():
            places.setdefault(note, {})[trial.environment.name] = None
        if not trial.bad and (commands := left_over(trial.cell)):
            note = f"{listed(commands, 2)} outlived the reproducer, and was ended before it could crash."
            places.setdefault(note, {})[trial.environment.name] = None
    yield from (f"{listed(list(names), 3)}: {note}" for note, names in places.items())
    unavailable = (trial.cell for trial in found if trial.cell.obstacle is Obstacle.NO_WHEEL)
    if not request.from_conda and any(cell.packages.keys() - {"python"} for cell in unavailable):
        yield "A release without a wheel may have a build on conda-forge: try --conda."
    if next_steps and not any(trial.bad for trial in found):
        yield from dict.fromkeys(_next_steps(request, found))


def _next_steps(request: Request, found: Sequence[Trial]) -> Iterator[str]:
    """What to try when nothing crashed, given how the trials ended instead."""
    if request.reproducer.uncalled:
        yield f"Nothing calls {listed(request.reproducer.uncalled)}: add a call at the end of the reproducer."
        return
    for trial in found:
        exception = trial.cell.exception
        if exception and exception.type == "ModuleNotFoundError":
            yield "To install a module that is missing, name its package: --with NAME."
        elif exception and exception.type == "FileNotFoundError":
            yield "A file is missing. Put it beside the reproducer, or name it with --file PATH."
        elif trial.raises and exception and is_lacking(exception):
            yield "The reproducer uses a name or an argument that is not there: it may be for other releases."
        elif trial.raises and not exception:
            status = next(attempt.exit_status for attempt in trial.cell.attempts if attempt.exit_status)
            yield f"To search for exit status {status}, add --bad-status {status}."
        elif trial.raises and exception:
            yield f"To search for that {exception.type}, add --bad-exception {shlex.quote(exception.type)}."
    passes = [trial.cell.total for trial in found if trial.cell.outcome is Outcome.PASS]
    if not passes or any(trial.raises for trial in found):
        return
    missed = f"{counted(max(passes), 'attempt')} can miss a crash that comes in fewer than"
    missed = f"{missed} {100 * rarest_seen_by(max(passes)):.2g}% of runs"
    is_chancy = any(
        _CHANCY.search(code) for name, code in request.reproducer.files.items() if name[-3:] == ".py"
    )
    chance = ", and the reproducer uses chance or threads" * is_chancy
    yield f"{missed}." if request.hunt else f"{missed}{chance}: --hunt 5m keeps trying."
    if request.varies:
        yield "No debug allocator, thread count or stack size brought a crash out."
    else:
        yield "--vary tries debug allocators, thread counts and stack sizes, which bring crashes out."
    if not request.versions:
        yield "If the crash needs certain other packages, --from FILE rebuilds the reporter's versions."
