"""Gives every attempt the same files: empty scratch space, and the case and its build as they were sent."""

import binascii
import io
import os
import shutil
import stat
import tarfile
from contextlib import suppress

from . import procfs
from .linux import libc

WORK = "/work"
SCRATCH = (WORK, "/home/user", "/tmp", "/var/tmp")
SHARED_MEMORY = "/dev/shm"
_MESSAGE_QUEUES = "/dev/mqueue"
_CASE = "/case"
_BUILD = "/build"
WRITABLE = (*SCRATCH, SHARED_MEMORY, _CASE, _BUILD)

# IN_MODIFY, IN_ATTRIB, IN_CLOSE_WRITE, IN_MOVE, IN_CREATE and IN_DELETE.
_ANY_CHANGE = 0x3CE
_IPC_RMID = 0


class Folders:
    def __init__(self) -> None:
        self._scratch = [*SCRATCH, SHARED_MEMORY]
        if os.access(_MESSAGE_QUEUES, os.W_OK):
            self._scratch.append(_MESSAGE_QUEUES)
        self._modes = {folder: os.stat(folder).st_mode for folder in (*self._scratch, _CASE, _BUILD)}
        self._archive = b""
        # Time stamps would not do: on tmpfs, a write through a mapping can leave them unchanged.
        self._changes: int = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._watched = False

    def replace_files(self, archive: str) -> None:
        self._archive = binascii.a2b_base64(archive)
        self._watched = False

    def reset(self, copies_files: bool) -> None:
        """Undoes what the last attempt did. `copies_files` puts a copy of the case in the working folder."""
        for folder in self._scratch:
            self._empty(folder)
        _remove_system_v_objects()
        if not self._watched or self._take_changes():
            self._restore_files()
        if copies_files:
            shutil.copytree(_CASE, WORK, dirs_exist_ok=True)

    def collect_build(self) -> str:
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            for name in sorted(os.listdir(_BUILD)):
                archive.add(f"{_BUILD}/{name}", name)
        return binascii.b2a_base64(packed.getbuffer(), newline=False).decode()

    def _restore_files(self) -> None:
        self._watched = False
        self._empty(_CASE)
        self._empty(_BUILD)
        if self._archive:
            with tarfile.open(fileobj=io.BytesIO(self._archive)) as archive:
                archive.extractall("/", filter="fully_trusted")
        # Where the user's watches have run out, the files are restored for every attempt.
        self._watched = all(
            libc.inotify_add_watch(self._changes, os.fsencode(folder), _ANY_CHANGE) >= 0
            for root in (_CASE, _BUILD)
            for folder, _, _ in os.walk(root)
        )
        if self._watched:
            self._take_changes()

    def _take_changes(self) -> bool:
        changed = False
        with suppress(BlockingIOError):
            while os.read(self._changes, 1 << 16):
                changed = True
        return changed

    def _empty(self, folder: str) -> None:
        """Walks by changing folder, so that neither depth nor the length of a path limits it."""
        if os.stat(folder).st_mode != self._modes[folder]:
            os.chmod(folder, stat.S_IMODE(self._modes[folder]))
        os.chdir(folder)
        levels = [os.listdir()]
        while levels[0]:
            if not levels[-1]:
                levels.pop()
                os.chdir("..")
                os.rmdir(levels[-1].pop())
                continue
            name = levels[-1][-1]
            try:
                os.unlink(name)
                levels[-1].pop()
            except IsADirectoryError:
                os.chmod(name, 0o700)
                os.chdir(name)
                levels.append(os.listdir())
        os.chdir("/")


def _remove_system_v_objects() -> None:
    def identifiers(kind: str) -> list[int]:
        return [int(line.split()[1]) for line in procfs.read(f"/proc/sysvipc/{kind}").splitlines()[1:]]

    for identifier in identifiers("shm"):
        libc.shmctl(identifier, _IPC_RMID, None)
    for identifier in identifiers("msg"):
        libc.msgctl(identifier, _IPC_RMID, None)
    for identifier in identifiers("sem"):
        libc.semctl(identifier, 0, _IPC_RMID)
