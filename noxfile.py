"""Thin sessions: each sets up an environment and calls one command."""

import hashlib
import signal
import subprocess
from pathlib import Path

import nox

nox.needs_version = ">=2025.2.9"
nox.options.sessions = ["lint", "tests"]
nox.options.reuse_venv = "yes"
nox.options.default_venv_backend = "uv|virtualenv"


def install(session: nox.Session, *groups: str) -> None:
    """Installs the project, unless pyproject.toml is as it was the last time."""
    stamp = Path(session.virtualenv.location) / "installed"
    wanted = hashlib.sha256(Path("pyproject.toml").read_bytes() + bytes(Path.cwd())).hexdigest()
    if not stamp.exists() or stamp.read_text() != wanted:
        session.install(
            "-e", ".", *nox.project.dependency_groups(nox.project.load_toml("pyproject.toml"), *groups)
        )
        stamp.write_text(wanted)


def crashmatrix(session: nox.Session, command: str) -> None:
    """Passes Ctrl-C and the exit status through, where nox would turn both into a plain failure."""
    install(session)
    with subprocess.Popen([Path(session.bin, "crashmatrix"), command, *session.posargs]) as process:
        signal.signal(signal.SIGTERM, lambda *_: process.terminate())
        try:
            process.wait()
        except KeyboardInterrupt:
            process.wait()
    if process.returncode:
        raise SystemExit(process.returncode)


@nox.session
def matrix(session: nox.Session) -> None:
    """Build the images, run every case in each, and write the table."""
    crashmatrix(session, "run")


@nox.session
def lock(session: nox.Session) -> None:
    """Write the locks that are missing or stale."""
    crashmatrix(session, "lock")


@nox.session
def report(session: nox.Session) -> None:
    """Make the table from results.json."""
    crashmatrix(session, "report")


@nox.session
def tests(session: nox.Session) -> None:
    """Run the quick tests."""
    install(session, "tests")
    options = ("--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile")
    # Where this is set, each of the hundreds of commands that the tests start compiles all it imports.
    session.run("pytest", *options, *session.posargs, env={"PYTHONDONTWRITEBYTECODE": None})


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, types, the direction of imports and the workflows."""
    install(session, "lint")
    session.run("ruff", "check", "--no-fix", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy")
    session.run("lint-imports", "--no-cache")
    session.run("python", ".github/lint.py")


@nox.session
def bench(session: nox.Session) -> None:
    """Time crashmatrix beside what people use today, and print the ratios."""
    install(session, "bench")
    session.run("python", "-m", "benchmarks", *session.posargs)


@nox.session
def hosts(session: nox.Session) -> None:
    """Run the engine and supervisor tests on Debian 13 under qemu. It needs root, and takes long."""
    install(session, "tests")
    session.run("python", "checks/hosts/debian.py", *session.posargs)


@nox.session
def answers(session: nox.Session) -> None:
    """Ask about real crashes, and compare with their known answers. It downloads many gigabytes."""
    install(session)
    session.run("python", "checks/known_answers.py", *session.posargs)
