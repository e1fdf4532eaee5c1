"""The containers of a run. One that is free serves the next attempt in the same environment."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from harness.engines.bootstrap import supervisor_code
from harness.engines.engine import Engine, Root
from harness.engines.session import Session, SessionLost
from harness.environments.fetcher import Fetcher
from harness.errors import Broken
from harness.spec.model import Limits

T = TypeVar("T")


class Stopped(BaseException):
    """The run is ending, so this work is given up without a verdict."""


class Sessions:
    def __init__(self, engine: Engine, fetcher: Fetcher) -> None:
        self._engine, self._fetcher = engine, fetcher
        self._guard = threading.Condition()
        self._open: dict[Session, tuple[Root, Limits]] = {}
        self._free: list[Session] = []
        self._starting = 0
        self.stopped = False

    def use(self, root: Root, limits: Limits, work: Callable[[Session], T]) -> T:
        """A supervisor that is lost gets one successor. Whatever it had seen is never taken for a verdict."""
        for _ in range(2):
            session = self._take(root, limits)
            try:
                result = work(session)
            except SessionLost as lost:
                self._discard([session])
                if self.stopped:
                    raise Stopped from None
                self._engine.check_alive()
                cause = lost
            else:
                with self._guard:
                    if is_reusable := not session.is_marked:
                        self._free.append(session)
                if not is_reusable:
                    self._discard([session])
                return result
        raise Broken(f"No attempt could be observed: {cause}")

    def release(self, root: Root | None = None) -> None:
        """Ends the containers on this root, or all of them. One that is busy ends after its attempt."""
        with self._guard:
            ending = [session for session, (its, _) in self._open.items() if root in (None, its)]
            for session in ending:
                session.is_marked = True
            unused = [session for session in self._free if session in ending]
            self._free = [session for session in self._free if session not in unused]
        self._discard(unused)

    def stop(self) -> None:
        with self._guard:
            self.stopped = True
            self._guard.wait_for(lambda: not self._starting, timeout=20)
            self._free.clear()
            everything = list(self._open)
        self._discard(everything)

    def _take(self, root: Root, limits: Limits) -> Session:
        with self._guard:
            if self.stopped:
                raise Stopped
            for session in reversed(self._free):
                if self._open[session] == (root, limits):
                    self._free.remove(session)
                    return session
            self._starting += 1
        try:
            session = Session(self._engine, root, limits, supervisor_code(self._fetcher))
            with self._guard:
                self._open[session] = (root, limits)
            return session
        finally:
            with self._guard:
                self._starting -= 1
                self._guard.notify_all()

    def _discard(self, sessions: list[Session]) -> None:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(Session.close, sessions))
        with self._guard:
            for session in sessions:
                self._open.pop(session, None)
                if session in self._free:
                    self._free.remove(session)
