"""What the page shows when a cell is opened, as data that its script turns into text nodes."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from urllib.parse import quote

import msgspec

from harness.redaction import WITHHELD
from harness.reports import phrases
from harness.reports.evidence import deciding_attempt, excerpts, frame_text, python_frame_text, thread_name
from harness.reports.layout import Table
from harness.reports.marks import MEANINGS, MISSING, tone_of
from harness.spec.outcomes import Outcome
from harness.text import counted, listed
from harness.verdicts.observations import Attempt, Frame, Stack
from harness.verdicts.outcomes import deciding_stack, outcome_of
from harness.verdicts.results import Cell, CellKey, PastNight, Provenance

_RANK = {outcome: rank for rank, outcome in enumerate(Outcome)}
_MOST_SAMPLES = 6  # attempts of one cell whose stacks and logs are in the page; results.json has them all


class CellDetails:
    """Collects the details of the cells that the page links to.

    Logs, stacks and package lists repeat from cell to cell, so each is stored once, and named by its number.
    """

    def __init__(self, table: Table) -> None:
        self._table = table
        self._pool: dict[bytes, int] = {}
        self._small = cache(self._number)  # quicker, for values that can be hashed and recur in most cells
        self._cells: dict[str, dict[str, object]] = {}
        self._gaps = {gap.key: gap.history for gap in table.results.gaps}

    def link(self, key: CellKey) -> str:
        """Adds the cell to the page, and gives its address."""
        name = "/".join(quote(part, safe="+") for part in key)
        if name not in self._cells:
            self._cells[name] = self._describe(key)
        return f"#{name}"

    def json(self) -> bytes:
        """All details, safe inside a script element, which only a `<` can end."""
        lines = {block.case.name: block.line for block in self._table.blocks if block.line}
        data = {
            "cells": self._cells,
            "pool": [msgspec.Raw(item) for item in self._pool],
            "lines": [*lines.items()],
        }
        return msgspec.json.encode(data).replace(b"<", rb"\u003c")

    def _number(self, value: object) -> int:
        return self._pool.setdefault(msgspec.json.encode(value), len(self._pool))

    def _describe(self, key: CellKey) -> dict[str, object]:
        cell = self._table.cells.get(key)
        described: dict[str, object] = {"verdict": self._number(self._verdict(key))}
        if cell is None or cell.attempts or cell.outcome is not Outcome.SKIPPED:
            described["repeat"] = [*map(self._small, _repeat_command(key, cell.provenance if cell else None))]
        if history := cell.history if cell else self._gaps.get(key):
            described["history"] = self._number([self._small(_night(night)) for night in history])
        if cell is None:
            return described
        if cell.outcome.is_evidence:
            words = ("crashmatrix", "shell", f"{cell.case}/{cell.variant}", cell.environment)
            described["shell"] = [self._small(shlex.quote(word)) for word in words]
        pooled = {
            "evidence": [(title, "\n".join(lines)) for title, lines in excerpts(cell, {})],
            "packages": sorted(cell.packages.items()),
            "repairs": self._table.environments[cell.environment].notes,
            "frames": "" if any(map(deciding_stack, cell.attempts)) else _frames(cell.frames),
            "attempts": [*self._attempts(cell)],
            "facts": [*map(self._small, _facts(cell.provenance))] if cell.provenance else (),
        }
        return described | {name: self._number(value) for name, value in pooled.items() if value}

    def _verdict(self, key: CellKey) -> dict[str, object]:
        cell, mark = self._table.cells.get(key), self._table.marks.get(key, MISSING)
        said: dict[str, object] = {
            each.label: text for each, text in self._table.remarks.get(key, {}).items()
        }
        if change := self._table.changes.get(key):  # noise and missing cells have no remark
            said["Change"] = f"{change.kind}: {change.detail}"
        if cell:
            variables = cell.provenance.variables if cell.provenance else {}
            withheld = listed([name for name, value in variables.items() if value == WITHHELD])
            said |= {
                "Reason": cell.reason,
                "Signature": phrases.failure(cell),
                "Exception": cell.exception,
                "Expected": cell.outcome.is_evidence and " or ".join(cell.expected or ["unrated"]),
                "Withheld": withheld and f"{withheld}: set in your shell before you repeat this cell",
            }
        return {
            **mark._asdict(),
            "counts": phrases.counts(cell.counts) if cell else "",
            "meaning": MEANINGS[mark.word],
            "remarks": [(name, str(text)) for name, text in said.items() if text],
        }

    def _attempts(self, cell: Cell) -> Iterator[dict[str, object]]:
        """Attempts that ended alike are shown once: the one that decided the cell, then gravest first."""
        deciding = deciding_attempt(cell)
        alike = defaultdict(list)
        for attempt in sorted(
            cell.attempts, key=lambda each: (each is not deciding, _RANK[outcome_of(each)])
        ):
            stack = deciding_stack(attempt)
            # Two samples of one hang may differ, so only a crash's stack tells attempts apart.
            place = stack.frames[:8] if stack and outcome_of(attempt) is not Outcome.HANG else ()
            alike[_observed(attempt), place].append(attempt)
        for index, ((observed, _), found) in enumerate(alike.items()):
            times = dict.fromkeys(f"{pick(each.seconds for each in found):.1f}" for pick in (min, max))
            texts = [*_stacks(found[0]), ("stderr", found[0].stderr), ("stdout", found[0].stdout)]
            yield {
                "title": f"{len(found)} of {len(cell.attempts)}: {observed} ({' to '.join(times)} s)",
                "texts": [
                    (title, self._number(text)) for title, text in texts if text and index < _MOST_SAMPLES
                ],
            }


def _repeat_command(key: CellKey, provenance: Provenance | None) -> list[str]:
    """The command's words, quoted for a shell. A withheld variable is taken from the reader's own shell."""
    case, variant, environment = key
    words = [
        "crashmatrix",
        "run",
        "--case",
        shlex.quote(f"{case}/{variant}"),
        "--env",
        shlex.quote(environment),
    ]
    if provenance:
        words += ["--engine", shlex.quote(provenance.machine.engine)]
        for name, value in provenance.variables.items():
            inherited = value == WITHHELD and name.isidentifier()
            words += ["--set-env", f'{name}="${name}"' if inherited else shlex.quote(f"{name}={value}")]
    return words


def _night(night: PastNight) -> tuple[str, str, str, str]:
    return (night.date[:10], night.outcome, tone_of(night.outcome), phrases.counts(night.counts))


def _facts(provenance: Provenance) -> list[tuple[str, str]]:
    machine = provenance.machine
    facts = {
        "Date": provenance.date,
        "Machine": f"{machine.cpu}, {counted(machine.cores, 'core')}, kernel {machine.kernel}",
        "Engine": f"{machine.engine} {machine.engine_version}, glibc {provenance.glibc}",
        "Image": provenance.image,
        "Time limit": f"{provenance.timeout:g} s",
        "Lock": provenance.lock_hash[:16],
        "Case": provenance.case_hash[:16],
    }
    return [(name, value) for name, value in facts.items() if value]


def _observed(attempt: Attempt) -> str:
    """Everything that was observed of the attempt's end, in a few words each."""
    parts = (
        attempt.spoiled and f"not counted: {attempt.spoiled}",
        *(death.signal + ("" if death.stack.first else " in a child process") for death in attempt.deaths),
        attempt.oom and f"out of memory: {attempt.oom}",
        attempt.hang and f"{attempt.hang.state} at the time limit",
        attempt.exit_status is not None and f"exit status {attempt.exit_status}",
        not attempt.traced and "untraced",
        attempt.unseen and "not fully watched",
        attempt.left_over and "processes left over",
    )
    return "; ".join(dict.fromkeys(part for part in parts if part))


def _stacks(attempt: Attempt) -> list[tuple[str, str]]:
    """The title and the whole text of each stack, the deciding one first."""
    found = [(death.signal, death.stack) for death in attempt.deaths]
    found += [("At the time limit", stack) for stack in (attempt.hang.stacks if attempt.hang else ())]
    found.sort(key=lambda item: item[1] is not deciding_stack(attempt))
    return [(f"{what}, in {thread_name(stack)}", _stack(stack)) for what, stack in found]


def _stack(stack: Stack) -> str:
    python = "".join(f"\n    {python_frame_text(frame)}" for frame in stack.python)
    return f"{_frames(stack.frames)}\n\n{python and f'Python, innermost first:{python}'}".strip("\n")


@lru_cache(maxsize=256)
def _frames(frames: Sequence[Frame]) -> str:
    return "\n".join(f"{index:>2}  {frame_text(frame, whole=True)}" for index, frame in enumerate(frames))
