"""A bisection as Markdown for a bug report."""

import re
from collections.abc import Iterable, Iterator, Sequence

from harness.reports.markdown import escape
from harness.reports.phrases import counts, one_line
from harness.search.answers import Answer, error_of
from harness.search.trials import Trial
from harness.search.wording import details, headlines
from harness.verdicts.results import Cell
from harness.verdicts.signatures import heap_damage, telling_frames
from harness.verdicts.symbols import plain_function

_FRAMES_SHOWN = 8


def markdown(answer: Answer, trials: Sequence[Trial], notes: Iterable[str], command: str) -> str:
    parts = [f"**{escape(line)}**" for line in headlines(answer, trials)]
    parts.append("\n".join(f"| {' | '.join(row)} |" for row in _rows(answer, trials)))
    parts.append("\n".join(f"- {escape(line)}" for line in (*details(answer), *notes)))
    if answer.specifier:
        parts.append(f"To exclude the bad releases of this range: {_code(answer.specifier, 10_000)}")
    if crashed := [trial.cell for trial in trials if trial.bad and trial.cell.frames]:
        parts += _stack(crashed[-1])
    return "\n\n".join([*parts, _fenced(one_line(command, 2000))]) + "\n"


def _rows(answer: Answer, trials: Sequence[Trial]) -> Iterator[list[str]]:
    yield [escape(answer.package), "Python", "Result", "Detail"]
    yield ["---"] * 4
    yanked = {one.version for one in answer.releases if one.yanked}
    for trial in trials:
        cell, version = trial.cell, trial.cell.packages.get(answer.package, "")
        if trial.environment.python:
            detail = cell.reason or cell.signature or error_of(trial)
            yield [
                escape(version) + (" (yanked)" if version in yanked else ""),
                escape(cell.packages.get("python", "")),
                counts(cell.counts) or cell.outcome,
                _code(detail, 200).replace("|", r"\|") if detail else "",
            ]


def _stack(cell: Cell) -> Iterator[str]:
    frames = telling_frames(cell.frames)[:_FRAMES_SHOWN]
    lines = [
        f"{one_line(plain_function(f.function) or '?', 120)}  {one_line(f.module or '')}" for f in frames
    ]
    yield f"Stack in {escape(cell.environment)}:"
    yield _fenced("\n".join(lines))
    if complaint := heap_damage(cell):
        yield f"The allocator said {_code(complaint, 200)}: the heap was damaged before this stack was taken."


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str, limit: int) -> str:
    text = one_line(text, limit)
    gap = " " if "`" in text else ""
    return f"{_ticks(text, 1)}{gap}{text}{gap}{_ticks(text, 1)}"


def _fenced(text: str) -> str:
    return f"{_ticks(text, 3)}\n{text}\n{_ticks(text, 3)}"
