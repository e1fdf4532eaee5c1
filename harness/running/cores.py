"""Sharing the machine among attempts. One that sleeps lends its core; one that must be sure runs alone."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Turn:
    """One piece of work's hold on the machine."""

    def __init__(self, cores: "Cores", counted: bool, alone: bool) -> None:
        self._cores = cores
        self.counted = counted
        self.alone = alone
        self.had_company = False

    def set_idle(self, idle: bool) -> None:
        self._cores.set_active(self, not idle)


class Cores:
    def __init__(self, count: int) -> None:
        self.count = count
        self._changed = threading.Condition()
        self._active: set[Turn] = set()
        self._waiting: list[Turn] = []

    @contextmanager
    def turn(self, *, alone: bool = False, counted: bool = True) -> Iterator[Turn]:
        """Waits for a core. Uncounted work, such as a download, waits only for a turn that runs alone."""
        turn = Turn(self, counted, alone)
        with self._changed:
            self._waiting.append(turn)
            self._changed.wait_for(lambda: self._may_start(turn))
            self._waiting.remove(turn)
            self.set_active(turn, True)
        try:
            yield turn
        finally:
            self.set_active(turn, False)

    def set_active(self, turn: Turn, active: bool) -> None:
        with self._changed:
            (self._active.add if active else self._active.discard)(turn)
            if len(self._active) > 1:
                for each in self._active:
                    each.had_company = True
            self._changed.notify_all()

    def _may_start(self, turn: Turn) -> bool:
        ahead = self._waiting[: self._waiting.index(turn)]
        if any(other.alone for other in (*self._active, *ahead)):
            return False
        if turn.alone:
            return not self._active
        return not turn.counted or sum(other.counted for other in (*self._active, *ahead)) < self.count
