"""What one place in a table shows. Every report takes its words and signs from here."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Literal, NamedTuple

from harness.spec.outcomes import Outcome
from harness.verdicts.results import Cell

Tone = Literal["crash", "stopped", "error", "pass", "unsure", "none", "skipped"]

SIGNS = {
    "+": "attempts failed in more than one way, and the rate counts them all",
    "!": "a surprise: not what the case expects",
    "?": "inconclusive: these attempts could have missed the crash, or are outdated",
    "*": "part of an attempt could not be watched",
    "~": "some attempts ran untraced",
    "^": "changed since the run before",
}

MEANINGS = {
    "segfault": "a process died of SIGSEGV",
    "bus": "a process died of SIGBUS",
    "illegal": "a process died of SIGILL",
    "fpe": "a process died of SIGFPE",
    "abort": "a process died of SIGABRT",
    "trap": "a process died of SIGTRAP",
    "oom": "stopped at the memory limit",
    "killed": "died of another signal",
    "hang": "stopped at the time limit",
    "error": "ended itself with a non-zero status",
    "pass": "no attempt failed",
    "broken": "no evidence: the environment does not build or import",
    "unavailable": "no evidence: the environment's files cannot be had",
    "missing": "no evidence: not run yet, or its job failed",
    "skipped": "no evidence: the environment lacks what the case needs",
}
_ONLY_NEWS = str.maketrans("", "", "+?*~")  # doubts about one variant do not weaken another's crash
_RANK = {word: rank for rank, word in enumerate(MEANINGS)}


class Mark(NamedTuple):
    word: str  # an outcome, or "missing"
    tone: Tone
    rate: str = ""  # "4/10", the attempts that did not pass, where they did not all end alike
    signs: str = ""

    @property
    def is_bad(self) -> bool:
        return self.tone in ("crash", "stopped")

    def __str__(self) -> str:
        return f"{self.word}{self.signs} {self.rate}".rstrip()


MISSING = Mark("missing", "none")
SKIPPED = Mark("skipped", "skipped")


@cache
def tone_of(outcome: Outcome) -> Tone:
    if outcome in (Outcome.OOM, Outcome.KILLED, Outcome.HANG):
        return "stopped"
    if outcome.is_bad:
        return "crash"
    if outcome.is_evidence:
        return "error" if outcome is Outcome.ERROR else "pass"
    return "skipped" if outcome is Outcome.SKIPPED else "none"


def mark_of(cell: Cell, *, changed: bool = False) -> Mark:
    tone = tone_of(cell.outcome)
    count, total = cell.counts.get(cell.outcome, 0), cell.total
    applies = (
        0 < count < cell.failed,
        cell.surprise,
        cell.inconclusive,
        any(attempt.unseen for attempt in cell.attempts),
        not all(attempt.traced for attempt in cell.attempts),
        changed,
    )
    return Mark(
        cell.outcome.value,
        "unsure" if tone == "pass" and cell.inconclusive else tone,
        f"{cell.failed}/{total}" if 0 < count < total else "",
        "".join(sign for sign, applied in zip(SIGNS, applies, strict=True) if applied),
    )


def gravest_first(marks: Iterable[Mark]) -> list[Mark]:
    return sorted(marks, key=lambda mark: (_RANK[mark.word], mark))


def overall(marks: Sequence[Mark], is_trigger: Sequence[bool]) -> tuple[int, Mark]:
    """One mark for a case's variants in one environment, and the index of the variant that it comes from.

    Any variant's crash shows. A pass needs the triggers: a control that passes says nothing.
    """

    def weight(index: int) -> tuple[int, int, bool]:
        mark = marks[index]
        if mark.is_bad:
            return (0, _RANK[mark.word], not is_trigger[index])
        if not is_trigger[index]:
            return (3, _RANK[mark.word], False)
        return (1 if mark.tone == "none" else 2, _RANK[mark.word], mark.tone != "unsure")

    index = min(range(len(marks)), key=weight)
    mark = marks[index]
    signs = mark.signs + "".join(
        other.signs if trigger and not mark.is_bad else other.signs.translate(_ONLY_NEWS)
        for other, trigger in zip(marks, is_trigger, strict=True)
    )
    return index, mark._replace(signs="".join(sign for sign in SIGNS if sign in signs))
