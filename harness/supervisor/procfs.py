"""Reads /proc. Processes vanish at any moment, so what is missing reads as empty."""

import os

_FORKED_WITHOUT_EXEC = 0x40


def read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def number(text: bytes, label: bytes, base: int = 10) -> int:
    """The number after `label` at the start of a line, or 0."""
    rest = (b"\n" + text).partition(b"\n" + label)[2]
    return int(rest.split(None, 1)[0], base) if rest else 0


def pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def tids(pid: int) -> list[int]:
    try:
        return [int(name) for name in os.listdir(f"/proc/{pid}/task")]
    except OSError:
        return []


def process_of(tid: int) -> int:
    return number(read(f"/proc/{tid}/status"), b"Tgid:")


def command_of(tid: int) -> str:
    """The start of the command line, or the short name, which is all that a dead process has left."""
    words = read(f"/proc/{tid}/cmdline").rstrip(b"\0") or read(f"/proc/{tid}/comm").strip()
    return words[:300].replace(b"\0", b" ").decode(errors="backslashreplace")


class Thread:
    """One thread at one moment."""

    def __init__(self, pid: int, tid: int) -> None:
        self.pid, self.tid = pid, tid
        self.folder = f"/proc/{pid}/task/{tid}"
        fields = read(f"{self.folder}/stat").rpartition(b")")[2].split() or [b"X", *[b"0"] * 19]
        self.state = fields[0].decode()
        self.alive = self.state not in "ZX"
        self.parent = int(fields[1])
        self.forked_without_exec = bool(int(fields[6]) & _FORKED_WITHOUT_EXEC)
        self.started = int(fields[19])
        ran, waited, *_ = read(f"{self.folder}/schedstat").split() or (b"0", b"0")
        # A kernel without scheduler statistics still counts ticks, of 10 ms each.
        self.ran = int(ran) / 1e9 or (int(fields[11]) + int(fields[12])) / 100
        self.children_ran = (int(fields[13]) + int(fields[14])) / 100 if tid == pid else 0
        self.waited = int(waited) / 1e9  # for a core, while runnable


def threads(ours: tuple[int, ...]) -> list[Thread]:
    """Every thread in the namespace, but for the supervisor's own processes."""
    return [Thread(pid, tid) for pid in pids() if pid not in ours for tid in tids(pid)]
