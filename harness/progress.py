"""How long work tells the user about itself. This base class is silent; the command line has one that talks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Progress:
    def say(self, text: str) -> None:
        """One line that stays on the screen."""

    @contextmanager
    def task(self, label: str, total: int | None = None, unit: str = "") -> Iterator[Callable[[int], None]]:
        """Work under way. It gives a function that advances it; the unit is "bytes" or a plural noun."""
        yield lambda amount: None


def size_text(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
