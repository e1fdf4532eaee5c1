"""Adding attempts to a cell. Every observation passes through here, and loses its secrets on the way."""

from collections.abc import Callable
from functools import cache

from msgspec.structs import replace

from harness.environments.faults import without_registries
from harness.errors import Broken, Unavailable
from harness.redaction import scrubbed, scrubbed_fields
from harness.running.preparation import PreparedEnvironment, Resources
from harness.spec.model import Case, Variant
from harness.spec.outcomes import Outcome
from harness.verdicts.observations import Attempt
from harness.verdicts.outcomes import outcome_of, summed_up
from harness.verdicts.results import Cell

# Given the cell so far: True asks for a traced attempt, False for an untraced one, and None for no more.
Choose = Callable[[Cell], bool | None]

_MOST_WITHOUT_EVIDENCE = 3


def add_attempts(
    resources: Resources,
    prepared: PreparedEnvironment,
    cell: Cell,
    case: Case,
    variant: Variant,
    choose: Choose,
    trusts_hangs: bool,
    most: int | None,
) -> tuple[Cell, Broken | Unavailable | None]:
    """The longer cell, and the error that cut it short. A repeated hang never takes it past `most`."""

    packed_files = cache(lambda: prepared.files_for(case))

    def attempt(trace: bool, alone: bool = False) -> tuple[Attempt, bool]:
        root, files = prepared.root(), packed_files()  # the root anew, in case it was repaired meanwhile
        with resources.cores.turn(alone=alone) as turn:
            seen, _ = resources.sessions.use(
                root,
                variant.limits,
                lambda session: session.attempt(
                    files,
                    variant.command,
                    prepared.lock().variables | variant.variables,
                    variant.timeout,
                    trace=trace,
                    copies_files=variant.copies_files,
                    on_idle=turn.set_idle,
                ),
            )
        return scrubbed_fields(seen, variant.variables, without_registries), turn.had_company

    try:
        while _can_go_on(cell) and (trace := choose(cell)) is not None:
            seen, had_company = attempt(trace)
            is_first_hang = outcome_of(seen) is Outcome.HANG and Outcome.HANG not in cell.counts
            if is_first_hang and had_company and not trusts_hangs:
                doubted, (seen, _) = seen, attempt(trace, alone=True)
                if outcome_of(seen) is not Outcome.HANG:
                    reason = "One attempt hung beside other work, but not when run alone."
                    cell = _with_attempt(cell, replace(doubted, spoiled=reason))
                elif most != cell.total + 1:
                    cell = _with_attempt(cell, doubted)
            cell = _with_attempt(cell, seen)
    except (Broken, Unavailable) as error:
        lost = Attempt(seconds=0, traced=False, spoiled=scrubbed(error.message, variant.variables))
        return summed_up(replace(cell, attempts=(*cell.attempts, lost))), error
    return summed_up(cell), None


def _can_go_on(cell: Cell) -> bool:
    has_skipped_itself = cell.outcome is Outcome.SKIPPED and cell.attempts
    return not has_skipped_itself and len(cell.attempts) - cell.total < _MOST_WITHOUT_EVIDENCE


def _with_attempt(cell: Cell, attempt: Attempt) -> Cell:
    """An outcome that the cell has had before is only counted, so that thousands of attempts stay cheap."""
    outcome = outcome_of(attempt)
    if outcome not in cell.counts:
        return summed_up(replace(cell, attempts=(*cell.attempts, attempt)))
    if outcome is Outcome.PASS:  # one passing attempt's log is enough
        attempt = replace(attempt, stdout="", stderr="")
    counts = cell.counts | {outcome: cell.counts[outcome] + 1}
    return replace(cell, attempts=(*cell.attempts, attempt), counts=counts)
