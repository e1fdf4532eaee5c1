import json
import os
import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def crashmatrix():
    """Runs the real command, and checks its exit status."""

    def run(*arguments, status=0, cwd=None, **variables):
        command = [sys.executable, "-m", "harness", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=os.environ | variables)
        assert done.returncode == status, done.stdout + done.stderr
        done.json = lambda: json.loads(done.stdout)
        return done

    return run
