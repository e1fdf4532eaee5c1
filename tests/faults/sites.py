"""The real command, on tiny projects that each have a cache of their own."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from harness.engines.containers import CACHE_LABEL
from harness.engines.daemon import connect
from harness.engines.images import Images
from harness.environments.cache.store import Store
from harness.environments.fetcher import Fetcher
from harness.errors import MachineFault

# It crashes where the package `tiny` has version 1.
CRASH = {
    "run": ["sh", "-c", "test $(cat /env/share/tiny) != 1 || kill -SEGV $$"],
    "expect": [{"when": "tiny==1", "outcome": "segfault"}, "pass"],
}


BOTH = {"bad crash": "segfault", "good crash": "pass"}


def wait_for(condition):
    """The test's own time limit ends a wait that would never end."""
    while not condition():
        time.sleep(0.05)


class Site:
    """A project, a cache and a home folder, each with a space and an accent."""

    def __init__(self, folder, shared):
        self.folder, self._shared = folder, shared
        self.project, self.cache, self.home = (folder / f"{name} é" for name in ("project", "cache", "home"))
        self.home.mkdir(parents=True)
        self.variables = {"CRASHMATRIX_CACHE": str(self.cache)}
        self.started = []

    def seed(self, *names, how="--link"):
        """Takes entries from the user's cache, so that only the project's own packages are downloaded."""
        sources = [self._shared.entries / name for name in names]
        subprocess.run(["cp", "--archive", how, *sources, self.store.entries], check=True)
        for name in names:
            shutil.copy(self._shared.manifest_file(name), self.store.manifest_file(name))

    @property
    def store(self):
        return Store(self.cache)

    def write(self, environments=None, **cases):
        files = {f"cases/{name}/case.yaml": case for name, case in cases.items()}
        files |= {"matrix.yaml": {"environments": environments}} if environments else {}
        for name, content in files.items():
            (self.project / name).parent.mkdir(parents=True, exist_ok=True)
            (self.project / name).write_text(json.dumps(content))

    def start(self, *arguments, under=(), **variables):
        """A variable that is None is unset."""
        variables = {k: str(v) for k, v in (os.environ | self.variables | variables).items() if v is not None}
        if arguments[0] == "run":
            # With a filter, the pictures are not drawn.
            arguments = (*arguments, "--json", "--attempts=1", "--case=*")
        process = subprocess.Popen(
            [*under, sys.executable, "-m", "harness", *map(str, arguments)],
            cwd=self.project if self.project.exists() else self.folder,
            env=variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            process_group=0,
        )
        self.started.append(process)
        return process

    def finish(self, process, status=0):
        """The process, with `said` from both streams, and its `cells` by environment and case."""
        output, errors = process.communicate()
        process.said = errors + (output if not output.startswith("{") else "")
        assert process.returncode == status and "Traceback" not in errors, errors + output[:3000]
        cells = json.loads(output)["cells"] if output.startswith("{") else []
        process.cells = {f"{cell['environment']} {cell['case']}": cell for cell in cells}
        process.outcomes = {name: cell["outcome"] for name, cell in process.cells.items()}
        return process

    def command(self, *arguments, status=0, **options):
        return self.finish(self.start(*arguments, **options), status)

    def containers(self, client):
        return client.containers(all=True, filters={"label": f"{CACHE_LABEL}={self.store.identity}"})

    def assert_tidy(self):
        assert not list(self.store.entries.glob("*.partial"))
        strangers = ["find", self.folder, "!", "-uid", str(os.getuid())]
        assert not subprocess.check_output(strangers)

    def stop(self):
        for process in self.started:
            if process.poll() is None:
                process.kill()
                process.communicate()

    def remove_images(self):
        with suppress(MachineFault):
            client, fetcher = connect(), Fetcher()
            fetcher.store = self.store
            for container in self.containers(client):
                client.remove_container(container["Id"], force=True)
            images = Images(client, fetcher, {})
            for image in images.own():
                images.remove(image.tag)


def with_tiny_project(site, mirror):
    for version in "12":
        mirror.add_conda("tiny", version)
    site.variables["CONDA_CHANNEL_ALIAS"] = mirror.url
    site.write({"bad": {"conda": "tiny==1"}, "good": {"conda": "tiny==2"}}, crash=CRASH)
    return site


def processes_with(word):
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found += [file] * (word.encode() in file.read_bytes().split(b"\0"))
    return found
