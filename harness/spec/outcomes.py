"""The closed set of outcomes."""

from collections.abc import Iterable
from enum import StrEnum


class Outcome(StrEnum):
    """Gravest first. The last three mean that there is no evidence."""

    SEGFAULT = "segfault"
    BUS = "bus"
    ILLEGAL = "illegal"
    FPE = "fpe"
    ABORT = "abort"
    TRAP = "trap"
    OOM = "oom"
    KILLED = "killed"
    HANG = "hang"
    ERROR = "error"
    PASS = "pass"
    SKIPPED = "skipped"
    UNAVAILABLE = "unavailable"
    BROKEN = "broken"

    @property
    def is_bad(self) -> bool:
        """Whether it answers "does it crash?" with yes: everything graver than an error."""
        return _RANK[self] < _RANK[Outcome.ERROR]

    @property
    def is_evidence(self) -> bool:
        return _RANK[self] <= _RANK[Outcome.PASS]


_RANK = {outcome: rank for rank, outcome in enumerate(Outcome)}


def gravest(outcomes: Iterable[Outcome]) -> Outcome:
    return min(outcomes, key=_RANK.__getitem__)
