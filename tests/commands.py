"""The command, as a user runs it."""

import json
import os
import subprocess
import sys


def crashmatrix(*arguments, status=None, variables=None, **options):
    """Checks the exit status, if one is given. On CI, the tests must not write to the job's summary."""
    command = [sys.executable, "-m", "harness", *map(str, arguments)]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GITHUB_")}
    done = subprocess.run(
        command, capture_output=True, text=True, env=inherited | (variables or {}), **options
    )
    assert status in (None, done.returncode), done.stdout + done.stderr
    done.json = lambda: json.loads(done.stdout)
    return done


def commit(folder):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for command in (["init", "-q"], ["add", "-A"], [*identity, "commit", "-qm", "change", "--allow-empty"]):
        subprocess.run(["git", *command], cwd=folder, check=True)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
