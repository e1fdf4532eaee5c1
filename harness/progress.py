"""How long work tells the user about itself. This base class is silent; the command line's talks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.verdicts.results import Cell


class Progress:
    def say(self, text: str) -> None:
        """One line that stays on the screen."""

    def finished(self, cell: "Cell") -> None:
        """A cell has its outcome."""

    @contextmanager
    def task(self, label: str, total: int | None = None, unit: str = "") -> Iterator[Callable[[int], None]]:
        """Work under way. It gives a function that advances it; the unit is "bytes" or a plural noun."""
        yield lambda amount: None


def size_text(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
