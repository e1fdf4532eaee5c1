"""One crash over 24 releases of pandas, beside tox-uv. Both sides have their interpreter already."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

from benchmarks.docker_peer import base_image, built_image, loopback_index
from benchmarks.timing import CORES, CRASHMATRIX, ROOT, Sample, call, empty_cache, scratch, timed
from harness.environments.cache.store import disk_share
from harness.environments.locks import Lock
from harness.running.runner import Conditions, Runner
from harness.spec.model import Environment

SCRIPT = ROOT / "checks" / "cases" / "pandas_rolling_center.py"
PYTHON = Environment(name="python", python="3.8")
RELEASES = [f"1.{minor}.{patch}" for minor in range(4) for patch in range(6)]
QUESTION = (SCRIPT, "pandas>=1.0,<1.4", "--python=3.8", "--set-env=PYTHONMALLOC=debug", "--engine=sandbox")
_SWEEP = (CRASHMATRIX, "try", *QUESTION, "--attempts=1", "--json")
TOX = """\
[tox]
no_package = true
env_list = {names}
[testenv]
base_python = {interpreter}
set_env = PYTHONMALLOC=debug
commands = python "{script}"
deps =
    numpy<1.22
"""


def _tox(interpreter: str) -> tuple[float, float]:
    names = {"r" + release.replace(".", "x"): release for release in RELEASES}
    config = TOX.format(names=", ".join(names), interpreter=interpreter, script=SCRIPT)
    config += "".join(f"    {name}: pandas=={release}\n" for name, release in names.items())
    with scratch() as folder, patch.dict(os.environ, UV_CACHE_DIR=str(folder / "uv")):
        (folder / "tox.ini").write_text(config)
        tox = (
            Path(sys.executable).with_name("tox"),
            "run-parallel",
            f"--parallel={CORES}",
            "--result-json=r",
        )
        cold, warm = (timed(*tox, statuses=range(-64, 256), cwd=folder) for _ in range(2))
        ran = json.loads((folder / "r").read_text())["testenvs"]
        assert [names[name] for name in names if ran[name]["test"][0]["retcode"]] == ["1.1.0"]
    return cold, warm


def _images_size(cells: list[dict[str, dict[str, str]]]) -> tuple[float, float]:
    """Megabytes of one image for each release: as Docker lists them, and with their base counted once."""

    def lock_of(versions: dict[str, str]) -> Lock:
        names = ("pandas", "numpy", "python-dateutil", "pytz", "six")
        pins = tuple(f"{name}=={versions[name]}" for name in names)
        return runner.prepared(Environment(name="peer", python="3.8", pypi=pins)).lock()

    def size(image: str) -> float:
        return int(call("docker", "inspect", "--format={{.Size}}", image)) / 1e6

    with empty_cache(), ExitStack() as stack:
        with Runner(Conditions()) as runner:
            locks = [lock_of(cell["packages"]) for cell in cells]
        base, index = base_image(PYTHON), stack.enter_context(loopback_index(locks))
        listed = sum(size(stack.enter_context(built_image(base, lock, index))) for lock in locks)
        return listed, listed - (len(locks) - 1) * size(base)


def measure(rounds: int) -> Iterator[Sample]:
    for _ in range(rounds):
        with empty_cache():
            with Runner(Conditions(engine="sandbox")) as runner:
                interpreter = f"{runner.prepared(PYTHON).root().prefix}/bin/python"
            call(CRASHMATRIX, "try", ROOT / "benchmarks" / "__init__.py", "--python=3.8", "--engine=sandbox")
            answer = timed(CRASHMATRIX, "bisect", *QUESTION, "--bad=1.1.0")
            cells = json.loads(call(*_SWEEP, statuses=[1]))["cells"]
            assert [c["packages"]["pandas"] for c in cells if c["outcome"] != "pass"] == ["1.1.0"]
            warm = timed(*_SWEEP, statuses=[1])
            tox_cold, tox_warm = _tox(interpreter)
        yield Sample("Cold answer over 24 pandas releases", answer, "tox-uv", tox_cold)
        yield Sample("Warm sweep of those 24", warm, "tox-uv, unisolated", tox_warm)


def measure_disk(rounds: int) -> Iterator[Sample]:
    """Once, since sizes do not vary."""
    with empty_cache() as cache:
        cells = json.loads(call(*_SWEEP, statuses=[1]))["cells"]
        stored = disk_share(cache) / 1e6
    listed, shared = _images_size(cells)
    yield Sample("Disk for those 24", stored, "an image for each", listed, "MB")
    yield Sample("Disk for those 24", stored, "the same, their base counted once", shared, "MB")
