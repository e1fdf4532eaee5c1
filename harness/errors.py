"""Every error that a user can meet. Each says what happened, then what to try."""


class CrashmatrixError(Exception):
    """A failure with a known cause, shown without a traceback."""

    exit_status = 3

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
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
