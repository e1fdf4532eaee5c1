"""What one cell shows in a table, and the remarks on it. Every report takes its words and signs from here."""

from collections import Counter
from collections.abc import Iterable, Mapping
from enum import Enum
from functools import cache
from typing import Literal, NamedTuple

from harness.errors import Obstacle
from harness.spec.outcomes import Outcome
from harness.text import counted, listed
from harness.verdicts.inference import Status
from harness.verdicts.outcomes import left_over
from harness.verdicts.results import Cell, Change
from harness.verdicts.summaries import is_free

Tone = Literal["crash", "stopped", "error", "raises", "pass", "unsure", "none", "skipped"]

# Gravest first.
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
    "raises": "no crash: it ends in the exception that the case expects",
    "pass": "no attempt failed",
    "broken": "no evidence: the environment does not build or import",
    "unavailable": "no evidence: the environment's files cannot be had",
    "missing": "no evidence: not run yet, or its job failed",
    "skipped": "no evidence: the environment lacks what the case needs",
}
RANK = {word: rank for rank, word in enumerate(MEANINGS)}

# What stands in a release that a case was not run in.
Filler = Literal["likely", "unlikely", "unknown", "blank"]
FILLERS: dict[Filler, str] = {
    "likely": "inferred: between affected releases",
    "unlikely": "inferred: between releases without the crash",
    "unknown": "unknown",
    "blank": "does not apply",
}
FILLER_OF: dict[Status, Filler] = {
    Status.INFERRED_AFFECTED: "likely",
    Status.INFERRED_FREE: "unlikely",
    Status.NOT_APPLICABLE: "blank",
}


class Remark(Enum):
    """What a cell's outcome leaves unsaid: a sign after the outcome, and its line for the legend."""

    MIXED = "+", "attempts failed in more than one way, and the rate counts them all"
    SURPRISE = "!", "a surprise: not what the case expects"
    INCONCLUSIVE = "?", "inconclusive: these attempts could have missed the crash, or are outdated"
    UNRELATED = "#", "no evidence on this case: another crash, or the crashing line was not seen to run"
    UNWATCHED = "*", "part of an attempt could not be watched"
    LEFT_OVER = "&", "processes outlived the reproducer, and crashmatrix ended them"
    UNTRACED = "~", "some attempts ran untraced"
    KEPT = "<", "an earlier measurement, kept because a rerun gave no evidence"
    CHANGE = "^", "changed since the run before"

    def __init__(self, sign: str, meaning: str) -> None:
        self.sign, self.meaning = sign, meaning
        self.label = self.name.capitalize().replace("_", " ")


SIGNS = {remark.sign: remark.meaning for remark in Remark}
_NEWS = {Remark.SURPRISE.sign, Remark.CHANGE.sign}


def remarks_on(cell: Cell, change: Change | None, *, is_another_crash: bool) -> dict[Remark, str]:
    """The remarks that apply to the cell, each with its details."""
    untraced = sum(not attempt.traced for attempt in cell.attempts)
    ended, rerun = left_over(cell), cell.failed_rerun
    unreached = cell.obstacle is Obstacle.NOT_REACHED and cell.outcome.is_evidence
    another = is_another_crash and f"{cell.signature or cell.outcome}: not the crash that the case describes"
    details = {
        Remark.MIXED: 0 < cell.counts.get(cell.outcome, 0) < cell.failed and listed([*cell.counts]),
        Remark.SURPRISE: cell.surprise,
        Remark.INCONCLUSIVE: not unreached and cell.inconclusive,
        Remark.UNRELATED: cell.inconclusive if unreached else another,
        Remark.UNWATCHED: "; ".join(dict.fromkeys(each.unseen for each in cell.attempts if each.unseen)),
        Remark.LEFT_OVER: ended
        and f"still running when the reproducer ended, so we ended: {listed(ended, 3)}",
        Remark.UNTRACED: untraced and counted(untraced, "attempt"),
        Remark.KEPT: rerun
        and f"measured on {cell.date[:10]}; a rerun on {rerun.date[:10]} was {rerun.outcome}: {rerun.reason}",
        Remark.CHANGE: change and change.kind != "noise" and f"{change.kind}: {change.detail}",
    }
    return {remark: text for remark, text in details.items() if text}


class Mark(NamedTuple):
    """One place in a table, which reads like "segfault! 4/10"."""

    word: str  # an outcome, "raises" or "missing"
    tone: Tone  # decides its colour
    rate: str = ""  # the attempts that did not pass, where they did not all end alike
    signs: str = ""

    @property
    def is_bad(self) -> bool:
        return self.tone in ("crash", "stopped")

    @property
    def is_surprise(self) -> bool:
        return Remark.SURPRISE.sign in self.signs

    def __str__(self) -> str:
        return f"{self.word}{self.signs} {self.rate}".rstrip()


MISSING = Mark("missing", "none")
SKIPPED = Mark("skipped", "skipped")


@cache
def tone_of(outcome: Outcome) -> Tone:
    if outcome.is_bad:
        return "stopped" if outcome in (Outcome.OOM, Outcome.KILLED, Outcome.HANG) else "crash"
    tones: dict[Outcome, Tone] = {Outcome.ERROR: "error", Outcome.PASS: "pass", Outcome.SKIPPED: "skipped"}
    return tones.get(outcome, "none")


def mark_of(cell: Cell, remarks: Mapping[Remark, str]) -> Mark:
    """An unrelated failure takes the tone of no evidence: it is neither the crash nor its fix."""
    tone = "none" if Remark.UNRELATED in remarks else tone_of(cell.outcome)
    if cell.lacks_needs and not remarks and not cell.attempts:
        return SKIPPED
    if tone == "skipped":  # the reproducer gave up by itself, which is not the same as not applying
        tone = "none"
    if tone == "error" and cell.expected and is_free(cell):
        tone = "raises"
    return Mark(
        "raises" if tone == "raises" else cell.outcome.value,
        "unsure" if tone == "pass" and cell.inconclusive else tone,
        f"{cell.failed}/{cell.total}" if 0 < cell.counts.get(cell.outcome, 0) < cell.total else "",
        "".join(remark.sign for remark in remarks),
    )


def tallied(marks: Iterable[Mark]) -> dict[Mark, int]:
    """Counts each outcome, gravest first, with inconclusive passes and unrelated failures apart."""
    counts: Counter[Mark] = Counter()
    for mark, count in Counter(marks).items():
        signs = "?" if mark.tone == "unsure" else "#" if Remark.UNRELATED.sign in mark.signs else ""
        counts[Mark(mark.word, mark.tone, signs=signs)] += count
    return dict(sorted(counts.items(), key=lambda item: (RANK[item[0].word], item[0])))


@cache
def overall(marks: tuple[Mark, ...], is_trigger: tuple[bool, ...]) -> tuple[int, Mark]:
    """One mark for a case's variants in one environment, and the index of the variant that it comes from.

    Any variant's crash shows. A pass needs the triggers: a control that passes says nothing.
    """

    def weight(index: int) -> tuple[int, int, int]:
        mark = marks[index]
        if mark.is_bad:
            return (0, RANK[mark.word], not is_trigger[index])
        if not is_trigger[index]:
            return (2, RANK[mark.word], 0)
        doubt = {"none": 0, "error": 1, "unsure": 2}.get(mark.tone, 3)
        return (1, doubt, RANK[mark.word])

    index = min(range(len(marks)), key=weight)
    mark = marks[index]
    signs = set(mark.signs)
    for other, trigger in zip(marks, is_trigger, strict=True):
        # Doubts about one variant do not weaken another's crash, but news of any variant shows.
        signs |= set(other.signs) if trigger and not mark.is_bad else set(other.signs) & _NEWS
    return index, mark._replace(signs="".join(sign for sign in SIGNS if sign in signs))
