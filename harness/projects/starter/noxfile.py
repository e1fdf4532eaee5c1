"""`nox -s matrix -- OPTIONS` is `crashmatrix run OPTIONS`, with the crashmatrix that the nightly run uses."""

import nox

nox.options.sessions = ["matrix"]
nox.options.reuse_venv = "yes"
nox.options.default_venv_backend = "uv|virtualenv"


def crashmatrix(session: nox.Session, command: str) -> None:
    session.install("-r", ".github/crashmatrix.txt")
    session.run("crashmatrix", command, *session.posargs)


@nox.session
def matrix(session: nox.Session) -> None:
    """Run every case in every environment, and write the table."""
    crashmatrix(session, "run")


@nox.session
def lock(session: nox.Session) -> None:
    """Write the locks that are missing or stale."""
    crashmatrix(session, "lock")


@nox.session
def report(session: nox.Session) -> None:
    """Make the table from results.json."""
    crashmatrix(session, "report")
