"""An index of tiny real packages, each with a history of its own, and the real command pointed at it."""

import pytest

from tests.commands import crashmatrix
from tests.faults.servers import Mirror

PASS = "def run(): pass"
SEGFAULT = "def run():\n    import ctypes; ctypes.string_at(0)"
HANG = "def run():\n    import time; time.sleep(600)"
RAISE = "def run(): raise ValueError('bad <input>')"


def crashing_if(condition):
    return f"import os\ndef run():\n    if {condition}: os.abort()"


HISTORIES = {
    "narrow": {"1.0": PASS, "1.1": SEGFAULT, "1.2": "raise OSError('no library')", "1.3": RAISE},
    "shifting": {"1.0": HANG, "2.0": SEGFAULT},
    "racy": {"1.0": crashing_if("os.urandom(1)[0] < 128"), "2.0": PASS},
    "latent": {"1.0": crashing_if("os.environ.get('PYTHONMALLOC') == 'debug'")},
    "renamed": {
        "1.0": SEGFAULT.replace("run", "old"),
        "1.1": SEGFAULT,
        "1.2": SEGFAULT.replace("run", "new"),
    },
    "rarer": {"1.0": SEGFAULT, "2.0": crashing_if("os.urandom(1)[0] < 64")},
    # Its second release crashes only after `prepare`.
    "partly": {
        "1.0": f"def prepare(): pass\n{SEGFAULT}",
        "1.1": f"{SEGFAULT.replace('run', 'bad')}\n{PASS}\ndef prepare(): global run; run = bad",
        "1.2": f"def prepare(): pass\n{PASS}",
    },
    "plugin": {"1.0": "import sys\nassert 'base' in sys.modules"},
    "base": {"1.0": "", "2.0": ""},
    # Its second release came out beside the second of `base`, which is what stops the crash.
    "bystander": dict.fromkeys(("1.0", "2.0"), "import base\n" + crashing_if("base.version == '1.0'")),
    "paired": {"1.0": PASS, "2.0": "import base\n" + crashing_if("base.version == '1.0'")},
}
REQUIRES = {"bystander": ["base"], "paired": ["base>=2"]}


@pytest.fixture(scope="session")
def index(runners):
    runners("sandbox")  # the supervisor's own packages are not on this index
    with Mirror() as server:
        for name, releases in HISTORIES.items():
            for month, (version, source) in enumerate(releases.items(), 1):
                details = {"source": source, "requires": REQUIRES.get(name, ()), "yanked": version == "1.1"}
                server.add_wheel(name, version, day=f"2024-{month:02}-01", **details)
        yield server


@pytest.fixture
def ask(index, tmp_path):
    """Runs a command on a script that calls `run()` of a package, and checks the exit status."""

    def run(command, package, *arguments, status=0, as_json=True, reproducer="repro.py"):
        script = tmp_path / reproducer
        if not script.exists():
            script.write_text(f"import {package}\n{package}.run()\n")
        words = [command, script.name, *arguments, "--python", "3.12", *["--json"] * as_json]
        variables = {"UV_DEFAULT_INDEX": f"{index.url}/simple"}
        done = crashmatrix(*words, status=status, cwd=tmp_path, variables=variables)
        return done.json() if as_json else done.stdout + done.stderr

    return run
