"""The usual way: a Dockerfile with pip, then `docker run` for each attempt."""

import re
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from msgspec.structs import replace

from benchmarks.timing import call, scratch
from harness.environments.fetcher import Fetcher
from harness.environments.locks import Lock
from harness.environments.python_packages import fetch
from harness.running.runner import Conditions, Runner
from harness.spec.model import BUILD_FOLDER, CASE_FOLDER, Environment, Variant

_ANY_STATUS = [status for status in range(256) if status not in (125, 126, 127)]  # those are Docker's own


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass

    def copyfile(self, source: object, outputfile: object) -> None:
        self.connection.sendfile(source)


@contextmanager
def loopback_index(locks: Iterable[Lock]) -> Iterator[str]:
    """The address of an index that holds the locks' PyPI files."""
    with scratch() as folder:
        fetcher = Fetcher()
        for package in {package.file: package for lock in locks for package in lock.pypi}.values():
            (folder / package.name).mkdir(exist_ok=True)
            fetch(fetcher, package, folder / package.name)
        with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=str(folder))) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            yield f"http://127.0.0.1:{server.server_port}"
            server.shutdown()


def base_image(environment: Environment) -> str:
    """Stands for `docker pull python:X` or `rust:X`, so that the benchmark needs no image registry."""
    if environment.python:
        # Later versions of pip refuse the metadata of some old releases.
        environment = Environment(name="peer-base", python=environment.python, conda=("pip<24",))
    with Runner(Conditions(engine="docker"), builds_images=True) as runner:
        return runner.prepared(replace(environment, name="peer-base")).root().image or ""


@contextmanager
def built_image(base: str, lock: Lock, index: str) -> Iterator[str]:
    pins = " ".join(f"{package.name}=={package.version}" for package in lock.pypi)
    install = f"RUN pip install --no-cache-dir --no-deps --no-build-isolation --index-url {index} {pins}"
    tag = f"crashmatrix-peer:{lock.digest[:16]}"
    with scratch() as folder:
        (folder / "Dockerfile").write_text(f"FROM {base}\nUSER 0\n{install if pins else ''}\n")
        call("docker", "build", "--no-cache", "--force-rm", "--network=host", "--tag", tag, folder)
    try:
        yield tag
    finally:
        call("docker", "rmi", tag)


def run(image: str, case: Path, built: Path, variant: Variant) -> float:
    """Gives the time of the command alone, as seen inside the container."""
    options = ["--rm", "--shm-size=1g", f"-v={case}:{CASE_FOLDER}:ro", f"-v={built}:{BUILD_FOLDER}"]
    options += [f"--env={name}={value}" for name, value in variant.variables.items()]
    script = 'TIMEFORMAT="took %R"; { time timeout -s KILL "$@" >/dev/null 2>&1; } 2>&1'
    command = ("bash", "-c", script, "-", variant.timeout, *variant.command)
    said = call("docker", "run", *options, image, *command, statuses=_ANY_STATUS)
    if not (took := re.search(r"took ([\d.]+)", said)):
        sys.exit(f"The peer's attempt gave no time: {said}")
    return float(took[1])
