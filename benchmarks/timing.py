"""What every benchmark needs: a clock, commands, and a cache of its own."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

ROOT = Path(__file__).parents[1]
CRASHMATRIX = Path(sys.executable).with_name("crashmatrix")
CORES = len(os.sched_getaffinity(0))


class Sample(NamedTuple):
    work: str
    ours: float
    peer: str = ""
    theirs: float | None = None
    unit: str = "s"


Benchmark = Callable[[int], Iterator[Sample]]


def call(*command: object, statuses: Collection[int] = (0,), cwd: Path | None = None) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace", cwd=cwd)
    if done.returncode not in statuses:
        raise RuntimeError(f"{command} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def seconds(work: Callable[[], object]) -> float:
    os.sync()  # or the one who goes second pays for the other's writes
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def timed(*command: object, statuses: Collection[int] = (0,), cwd: Path | None = None) -> float:
    return seconds(lambda: call(*command, statuses=statuses, cwd=cwd))


def timed_with_memory(*command: object, cwd: Path | None = None) -> tuple[float, float]:
    """Seconds, and the megabytes of its largest process. A process in between keeps other commands out."""
    measuring = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    said = []
    took = seconds(lambda: said.append(call(sys.executable, "-S", "-c", measuring, *command, cwd=cwd)))
    return took, int(said[0]) * 1024 / 1e6


@contextmanager
def scratch() -> Iterator[Path]:
    """On the project's disk, since the temporary folder may be in memory."""
    (ROOT / ".nox").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=ROOT / ".nox", prefix="bench-") as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@contextmanager
def empty_cache() -> Iterator[Path]:
    with scratch() as folder, patch.dict(os.environ, CRASHMATRIX_CACHE=str(folder)):
        try:
            yield folder
        finally:
            call(CRASHMATRIX, "clean", "--all")
