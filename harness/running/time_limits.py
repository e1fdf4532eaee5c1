"""A time limit on a step of the main thread, which ends it as Ctrl-C would."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

_AT_ONCE = 0.001  # a timer of 0 would never fire


class OutOfTime(BaseException):
    """Other threads of the step go on until its runner is closed."""


def _expire(number: int, frame: object) -> NoReturn:
    raise OutOfTime


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raises OutOfTime inside the block when the time is up. An earlier limit around it still holds."""
    began, (outer, _) = time.monotonic(), signal.getitimer(signal.ITIMER_REAL)
    handler = signal.signal(signal.SIGALRM, _expire)
    signal.setitimer(signal.ITIMER_REAL, max(min(seconds, outer or seconds), _AT_ONCE))
    try:
        yield
    finally:
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, outer and max(outer - (time.monotonic() - began), _AT_ONCE))
