"""What the page shows when a cell is opened, as data that its script turns into text nodes."""

import shlex
from collections import defaultdict
from functools import cache, lru_cache
from operator import itemgetter
from urllib.parse import quote

import msgspec

from harness.reports import phrases
from harness.reports.layout import Table
from harness.reports.marks import MEANINGS, MISSING, Mark, tone_of
from harness.spec.outcomes import Outcome
from harness.text import counted
from harness.verdicts.observations import Attempt, Frame, Stack
from harness.verdicts.outcomes import deciding_stack, outcome_of
from harness.verdicts.results import Cell, CellKey, Change, PastNight, Provenance

_RANK = {outcome: rank for rank, outcome in enumerate(Outcome)}
_MOST_SAMPLES = 6  # attempts of one cell whose stacks and logs are in the page; results.json has them all

_shell_word = lru_cache(maxsize=4096)(shlex.quote)


@lru_cache(maxsize=4096)
def _quoted(name: str) -> str:
    return quote(name, safe="+")


def fragment(key: CellKey) -> str:
    """A cell's place in the page's address."""
    return "/".join(map(_quoted, key))


class Evidence:
    """Logs, stacks and package lists repeat from cell to cell, so each is stored once and named by number."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._pool: dict[bytes, int] = {}
        self._piece = cache(self._shared)  # for small values that can be hashed, and recur in most cells
        self._cells: dict[str, msgspec.Raw] = {}
        self._changes = {change.key: change for change in table.results.changes}
        self._gaps = {gap.key: gap.history for gap in table.results.gaps}

    def link(self, key: CellKey) -> str:
        """Adds the cell to the page, and gives its address."""
        name = fragment(key)
        if name not in self._cells:
            self._cells[name] = msgspec.Raw(msgspec.json.encode(self._describe(key)))
        return f"#{name}"

    def json(self) -> bytes:
        """Safe inside a script element, which only a `<` can end."""
        data = {"cells": self._cells, "pool": [msgspec.Raw(item) for item in self._pool]}
        return msgspec.json.encode(data).replace(b"<", rb"\u003c")

    def _shared(self, value: object) -> int:
        return self._pool.setdefault(msgspec.json.encode(value), len(self._pool))

    def _command(self, words: list[str]) -> list[int]:
        return [self._piece(_shell_word(word)) for word in words]

    def _describe(self, key: CellKey) -> dict[str, object]:
        cell = self._table.cells.get(key)
        environment = self._table.environments.get(key[2])
        described: dict[str, object] = {
            "verdict": self._shared(
                _verdict(cell, self._table.marks.get(key, MISSING), self._changes.get(key))
            )
        }
        if cell is None or cell.outcome is not Outcome.SKIPPED:
            described["repeat"] = self._command(
                phrases.repeat_command(key, cell.provenance if cell else None)
            )
        if history := cell.history if cell else self._gaps.get(key):
            described["history"] = self._shared([self._piece(_night(night)) for night in history])
        if cell is None:
            return described
        if cell.outcome.is_evidence:
            described["shell"] = self._command(["crashmatrix", "shell", f"{key[0]}/{key[1]}", key[2]])
        shared = {
            "packages": sorted(cell.packages.items()),
            "repairs": environment.notes if environment else (),
            "frames": "" if any(map(deciding_stack, cell.attempts)) else _frames(cell.frames),
            "attempts": self._attempts(cell),
            "facts": [*map(self._piece, _facts(cell.provenance))] if cell.provenance else (),
        }
        return described | {name: self._shared(value) for name, value in shared.items() if value}

    def _attempts(self, cell: Cell) -> list[dict[str, object]]:
        """Attempts that ended alike are shown once, gravest first, led by that of the cell's frames."""
        alike = defaultdict(list)
        for attempt in cell.attempts:
            outcome, stack = outcome_of(attempt), deciding_stack(attempt)
            frames = stack.frames if stack else ()
            # Two samples of one hang may differ, so only a crash's stack tells attempts apart.
            place = () if outcome is Outcome.HANG else frames[:8]
            alike[_RANK[outcome], _ending(attempt), place].append((frames != cell.frames, attempt))
        samples: list[dict[str, object]] = []
        for (_, ending, _), found in sorted(
            alike.items(), key=lambda item: (item[0][0], all(f for f, _ in item[1]))
        ):
            _, shown = min(found, key=itemgetter(0))
            times = dict.fromkeys(f"{pick(each.seconds for _, each in found):.1f}" for pick in (min, max))
            texts = [*_stacks(shown), ("stderr", shown.stderr), ("stdout", shown.stdout)]
            samples.append(
                {
                    "title": f"{len(found)} of {len(cell.attempts)}: {ending} ({' to '.join(times)} s)",
                    "texts": [
                        (title, self._shared(text))
                        for title, text in texts
                        if text and len(samples) < _MOST_SAMPLES
                    ],
                }
            )
        return samples


def _verdict(cell: Cell | None, mark: Mark, change: Change | None) -> dict[str, object]:
    remarks: list[tuple[str, object]] = []
    if cell:
        remarks = [
            ("Surprise", cell.surprise),
            ("Inconclusive", cell.inconclusive),
            ("Reason", cell.reason),
            *(("Not watched", unseen) for unseen in dict.fromkeys(each.unseen for each in cell.attempts)),
            ("Untraced", (n := sum(not a.traced for a in cell.attempts)) and counted(n, "attempt")),
            ("Signature", cell.signature),
            ("Exception", cell.exception),
            ("Expected", cell.outcome.is_evidence and " or ".join(cell.expected or ["unrated"])),
        ]
    remarks.append(("Change", change and f"{change.kind}: {change.detail}"))
    return {
        "word": mark.word,
        "tone": mark.tone,
        "signs": mark.signs,
        "counts": phrases.counts(cell.counts) if cell else "",
        "meaning": MEANINGS[mark.word],
        "remarks": [(name, str(text)) for name, text in remarks if text],
    }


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


def _ending(attempt: Attempt) -> str:
    deaths = dict.fromkeys(
        death.signal + ("" if death.stack.first else " in a child process") for death in attempt.deaths
    )
    parts = (
        attempt.spoiled and f"not counted: {attempt.spoiled}",
        *deaths,
        attempt.oom and f"out of memory: {attempt.oom}",
        attempt.hang and f"{attempt.hang.state} at the time limit",
        attempt.exit_status is not None and f"exit status {attempt.exit_status}",
        not attempt.traced and "untraced",
        attempt.unseen and "not fully watched",
    )
    return "; ".join(part for part in parts if part)


def _stacks(attempt: Attempt) -> list[tuple[str, str]]:
    found = [
        (death.signal + ("" if death.address is None else f" at address {death.address:#x}"), death.stack)
        for death in attempt.deaths
    ]
    found += [("At the time limit", stack) for stack in (attempt.hang.stacks if attempt.hang else ())]
    deciding = deciding_stack(attempt)
    found.sort(key=lambda item: item[1] is not deciding)
    return [(f"{what}, {_thread(stack)}", _stack(stack)) for what, stack in found]


def _thread(stack: Stack) -> str:
    thread = "the main thread" if stack.main_thread else "a thread"
    process = "the first process" if stack.first else "a child process"
    return f"in {thread} of {process}" + (f" ({stack.command})" if stack.command else "")


def _stack(stack: Stack) -> str:
    python = "\n".join(f"    {frame.function}  {frame.file}:{frame.line}" for frame in stack.python)
    return "\n\n".join(
        filter(None, (_frames(stack.frames), python and f"Python, innermost first:\n{python}"))
    )


@lru_cache(maxsize=256)
def _frames(frames: tuple[Frame, ...]) -> str:
    return "\n".join(
        f"{index:>2}  {frame.function or '??'}  {frame.module or ''}"
        + ("" if frame.offset is None else f"+{frame.offset:#x}")
        for index, frame in enumerate(frames)
    )
