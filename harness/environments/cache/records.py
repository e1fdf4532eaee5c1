"""Answers from the registries, remembered so that repeated questions are quick and work offline."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import msgspec

from harness.environments.cache.store import Store
from harness.errors import Unavailable
from harness.files import digest_of, write_atomically

T = TypeVar("T")

MINUTE = 60
DAY = 24 * 60 * MINUTE


def remembered(store: Store, question: object, kind: type[T], max_age: float, ask: Callable[[], T]) -> T:
    """The stored answer while it is fresh, or when a new one cannot be had. With no age, always a new one."""
    name = digest_of(question)[:32]
    path = store.records / f"{name}.json"
    with store.making(name):
        stored: T | None = None
        with suppress(FileNotFoundError, msgspec.DecodeError):
            stored = msgspec.json.decode(path.read_bytes(), type=kind) if max_age else None
        if stored is not None and time.time() - path.stat().st_mtime < max_age:
            return stored
        try:
            answer = ask()
        except Unavailable:
            if stored is None:
                raise
            return stored
        write_atomically(path, msgspec.json.encode(answer))
        return answer
