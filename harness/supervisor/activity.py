"""How much of the processor the tree used and how much it was denied."""

from collections import Counter, deque

from .procfs import Thread

_IDLE_SECONDS = 0.3
_IDLE_SHARE = 0.03  # of one core: waiting by polling is still waiting
_RECENT_SECONDS = 1.0
_BUSY_SHARE = 0.25


class Activity:
    def __init__(self) -> None:
        self.starved = 0.0  # seconds
        self._threads: dict[int, Thread] = {}
        self._sampled = 0.0
        # For each recent interval: its start, and the seconds for which each thread wanted a core.
        self._intervals: deque[tuple[float, dict[int, float]]] = deque()
        self._last_stirred = 0.0

    def record(self, threads: list[Thread], now: float, served: tuple[float, float] = (0, 0)) -> None:
        """Takes a sample, `now` seconds into the attempt.

        `served` is how long the supervisor ran and waited for a core while the tree depended on it.
        """
        interval = now - self._sampled
        wanted: dict[int, float] = {}
        got = served[0]
        for thread in threads:
            before = self._threads.get(thread.tid)
            ran = max(0, thread.ran - (before.ran if before else 0))
            # Children too short-lived for any sample show only here.
            ran += max(0, thread.children_ran - before.children_ran) if before else 0
            waited = max(0, thread.waited - (before.waited if before else 0))
            # The kernel books a wait only once it is over.
            if before and before.state == thread.state == "R" and not ran:
                waited = interval
            if not before or thread.state == "D":
                self._last_stirred = now
            wanted[thread.tid] = min(interval, ran + waited)
            got += ran
        if wanted:
            wanted[max(wanted, key=wanted.__getitem__)] += min(interval, sum(served))
        # An attempt is owed one core. Threads that merely queue behind each other are not starved.
        self.starved += max(0, min(interval, sum(wanted.values())) - got)
        self._intervals.append((self._sampled, wanted))
        while len(self._intervals) > 1 and self._intervals[1][0] <= now - _RECENT_SECONDS:
            self._intervals.popleft()
        self._threads = {thread.tid: thread for thread in threads}
        self._sampled = now

    @property
    def idle(self) -> bool:
        if self._sampled - self._last_stirred < _IDLE_SECONDS:
            return False
        return sum(self._shares(_IDLE_SECONDS).values()) < _IDLE_SHARE

    def busy_threads(self) -> dict[int, float]:
        """Each thread's recent share of a core, or nothing if the tree as a whole is blocked."""
        shares = self._shares(_RECENT_SECONDS)
        return shares if sum(shares.values()) >= _BUSY_SHARE else {}

    def _shares(self, seconds: float) -> dict[int, float]:
        total: Counter[int] = Counter()
        span = 0.0
        for start, wanted in reversed(self._intervals):
            total.update(wanted)
            span = self._sampled - start
            # In a short attempt, the work of starting up must not make a blocked tree look busy.
            if span >= min(seconds, self._sampled / 2):
                break
        return {tid: time / span for tid, time in total.items() if time}
