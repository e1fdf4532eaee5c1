"""Every error that a user can meet. Each says what happened, then what to try."""

from enum import StrEnum


class Obstacle(StrEnum):
    """Why a cell gave no evidence, for code to act on. The cell's `reason` says it to a person."""

    NO_WHEEL = "no-wheel"  # nothing on offer fits this Python and base
    IMPORT_FAILS = "import-fails"  # a package raises when it is imported
    BUILD_FAILS = "build-fails"
    SKIPPED_ITSELF = "skipped-itself"  # exit status 77 or 125, or a test run in which no test ran
    NOT_REACHED = "not-reached"  # the reproducer stopped before the code in question


class CrashmatrixError(Exception):
    """A failure with a known cause, shown without a traceback."""

    exit_status = 3

    def __init__(self, message: str, hint: str | None = None, obstacle: Obstacle | None = None) -> None:
        super().__init__(message)
        self.obstacle = obstacle
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\n{self.hint}" if self.hint else self.message


class BadInput(CrashmatrixError):
    """A mistake in a file or an argument."""

    exit_status = 2


class Unavailable(CrashmatrixError):
    """An environment's files cannot be had."""


class Broken(CrashmatrixError):
    """An environment does not resolve, build or import."""


class MachineFault(CrashmatrixError):
    """The engine or the machine failed. It says nothing about the software under test."""
