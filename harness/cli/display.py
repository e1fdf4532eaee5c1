"""Progress on stderr: live bars on a terminal, plain lines when piped."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, ProgressColumn, SpinnerColumn, Task, TimeElapsedColumn
from rich.progress import Progress as Bars
from rich.text import Text

from harness.progress import Progress, size_text
from harness.text import printable
from harness.verdicts.results import Cell

_WORTH_A_LINE = 2  # seconds


class _Label(ProgressColumn):
    def render(self, task: Task) -> Text:
        return Text(task.description[:60], no_wrap=True)


class _Amount(ProgressColumn):
    def render(self, task: Task) -> Text:
        return Text(_amount(task.completed, task.total, task.fields["unit"]))


def _amount(done: float, total: float | None, unit: str) -> str:
    if unit == "bytes":
        return size_text(done) + (f" of {size_text(total)}" if total and total > done else "")
    return f"{done:.0f}{f' of {total:.0f}' if total else ''} {unit}" if unit else ""


class Display(Progress):
    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False, markup=False, emoji=False)
        self._console.soft_wrap = not self._console.is_terminal
        columns = (SpinnerColumn(), _Label(), BarColumn(20), _Amount(), TimeElapsedColumn())
        self._bars = Bars(
            *columns, console=self._console, transient=True, redirect_stdout=False, refresh_per_second=4
        )
        self._closed = False

    def __enter__(self) -> "Display":
        if self._console.is_interactive:
            self._bars.start()
        return self

    def __exit__(self, *details: object) -> None:
        self._closed = True
        if self._console.is_interactive:
            self._bars.stop()

    def say(self, text: str) -> None:
        if not self._closed:
            self._console.print(printable(text))

    def finished(self, cell: Cell) -> None:
        # On a terminal the bar counts the passes; in a log, each line shows that the run is alive.
        if cell.outcome.is_bad or (cell.outcome.is_evidence and not self._console.is_interactive):
            count = cell.counts[cell.outcome]
            self.say(
                f"{cell.environment}  {cell.case}/{cell.variant}: {cell.outcome}, {count} of {cell.total}"
            )

    @contextmanager
    def task(self, label: str, total: int | None = None, unit: str = "") -> Iterator[Callable[[int], None]]:
        started, done = time.monotonic(), 0
        bar = self._bars.add_task(printable(label), total=total, unit=unit)

        def advance(amount: int) -> None:
            nonlocal done
            done += amount
            self._bars.advance(bar, amount)

        try:
            yield advance
        finally:
            self._bars.remove_task(bar)
        if (seconds := time.monotonic() - started) > _WORTH_A_LINE and not self._console.is_interactive:
            self.say(f"{label}: {_amount(done, None, unit) or 'done'} in {seconds:.0f} s")
