"""What a search looks for: always a crash or a hang, and on request an exception or an exit status."""

import re

from msgspec import Struct

from harness.spec.outcomes import Outcome
from harness.verdicts.confidence import Rate
from harness.verdicts.endings import failures_of
from harness.verdicts.exceptions import Traceback
from harness.verdicts.observations import Attempt, Raised
from harness.verdicts.outcomes import outcome_of
from harness.verdicts.results import Cell


class Symptom(Struct, frozen=True):
    exception: str | None = None  # a regular expression, searched in "Type: message"
    statuses: frozenset[int] = frozenset()
    memcheck: bool = False  # it runs under memcheck, whose status for an invalid access is among those

    def names(self, exception: Raised | None) -> bool:
        return bool(exception and self.exception and re.search(self.exception, str(exception)))

    def named_tracebacks(self, attempt: Attempt) -> list[Traceback]:
        return [one for one in failures_of(attempt) if self.names(one.exception)] if self.exception else []

    def shows_in(self, attempt: Attempt) -> bool:
        outcome = outcome_of(attempt)
        if outcome is not Outcome.ERROR:
            return outcome.is_bad
        if attempt.exit_status in self.statuses:
            # Python ends with status 1 after any exception, which is not the status that a script chose.
            return not any(not one.is_aside and one.frames for one in failures_of(attempt))
        return bool(self.named_tracebacks(attempt))

    def rate_in(self, cell: Cell) -> Rate:
        if Outcome.ERROR in cell.counts and (self.exception or self.statuses):
            return Rate(sum(map(self.shows_in, cell.attempts)), cell.total)
        return Rate(cell.bad, cell.total)


CRASH = Symptom()
