"""A torch 1.8.0 image from wheels on loopback. Both sides have their interpreter already."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks.docker_peer import base_image, built_image, loopback_index
from benchmarks.timing import Sample, empty_cache, scratch, seconds
from harness.environments.locks import Lock
from harness.running.runner import Conditions, Runner
from harness.spec.model import Environment

PYTHON = Environment(name="python", python="3.8")
TORCH = Environment(
    name="torch", python="3.8", pypi=("torch==1.8.0", "numpy==1.20.1"), date=datetime(2021, 3, 5, tzinfo=UTC)
)


def _build(environment: Environment, locks: Path) -> None:
    with Runner(Conditions(engine="docker"), locks=locks, builds_images=True) as runner:
        runner.prepared(environment).root()


def _round(lock: Lock, locks: Path, index: str) -> Iterator[Sample]:
    with empty_cache(), ExitStack() as stack:
        base = base_image(TORCH)
        _build(PYTHON, locks)
        theirs = seconds(lambda: stack.enter_context(built_image(base, lock, index)))
        stack.close()
        with patch.dict(os.environ, UV_DEFAULT_INDEX=index):
            ours = seconds(partial(_build, TORCH, locks))
    yield Sample("Cold torch 1.8.0 image", ours, "Dockerfile with pip", theirs)


def measure(rounds: int) -> Iterator[Sample]:
    with scratch() as locks:
        with Runner(Conditions(), locks=locks) as runner:
            lock = runner.prepared(TORCH).lock()
        with loopback_index([lock]) as index:
            for _ in range(rounds):
                yield from _round(lock, locks, index)
