"""The folder that a command writes its results into."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness.errors import BadInput


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Creates the folder and makes this process its only writer. A second writer is refused as bad input."""
    with ExitStack() as held:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            # The lock is on the folder itself, so it adds no file and ends with the process.
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            held.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            message = f"Another run is writing to {folder}."
            raise BadInput(message, "Wait for it, or name another folder with --out.") from error
        except (PermissionError, FileExistsError, NotADirectoryError) as error:
            message = f"Cannot write to {folder}: {error.strerror}."
            raise BadInput(message, "Name another folder with --out.") from error
        if not os.access(folder, os.W_OK):
            raise BadInput(f"Cannot write to {folder}.", "Name another folder with --out.")
        yield
