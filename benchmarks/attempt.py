"""What one more attempt of an empty script costs."""

from collections.abc import Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path

from benchmarks.timing import CRASHMATRIX, Sample, call, scratch, seconds, timed
from harness.running.runner import Conditions, Runner
from harness.spec.model import Environment

_MORE = 300


def _each(count: int, *command: object) -> float:
    return 1000 / count * seconds(lambda: [call(*command) for _ in range(count)])


def measure(rounds: int) -> Iterator[Sample]:
    python = Environment(name="python", python="3.8")
    with scratch() as folder, chdir(folder), Runner(Conditions(), builds_images=True) as with_images:
        image = with_images.prepared(python).root().image
        with Runner(Conditions()) as runner:
            interpreter = f"{runner.prepared(python).root().prefix}/bin/python"
        Path("empty.py").touch()
        for engine in ("sandbox", "docker"):
            attempts = partial(timed, CRASHMATRIX, "try", "empty.py", "--python=3.8", f"--engine={engine}")
            attempts()
            for _ in range(rounds):
                ours = 1000 / _MORE * (attempts("-j1", f"--attempts={_MORE + 1}") - attempts("--attempts=1"))
                in_docker = _each(10, "docker", "run", "--rm", image, "python", "-c", "")
                work = f"One more attempt, {engine}"
                yield Sample(work, ours, "`docker run`", in_docker, "ms")
                loop = f"for n in $(seq {_MORE}); do $0 -c ''; done"
                bare: tuple[object, ...] = ("bash", "-c", loop, interpreter)
                if engine == "docker":  # the storage driver slows Python itself
                    bare = ("docker", "run", "--rm", image, "bash", "-c", loop, "python")
                yield Sample(work, ours, "bare Python there", _each(1, *bare) / _MORE, "ms")
