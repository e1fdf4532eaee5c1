"""Writing new files into a folder that may be in use: all of them or none, and never over another."""

import os
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from pathlib import Path

from harness.errors import BadInput


def create_files(folder: Path, files: Mapping[str, bytes], executables: Collection[str] = ()) -> None:
    for name in files:
        if os.path.lexists(folder / name):
            raise BadInput(f"{folder / name} already exists, so nothing was written.", "Name another folder.")
    try:
        with ExitStack() as undo:
            for name, content in files.items():
                path = folder / name
                for parent in reversed(path.parents):
                    if not parent.is_dir():
                        parent.mkdir()
                        undo.callback(parent.rmdir)
                with path.open("xb") as file:
                    undo.callback(path.unlink)
                    file.write(content)
                if name in executables:
                    path.chmod(0o755)
            undo.pop_all()
    except OSError as error:
        message = f"Cannot create {error.filename or folder}: {error.strerror}. Nothing was written."
        raise BadInput(message, "Name another folder.") from error
