"""The `ulimit`s of the shell or daemon that started the container. What they cause is no verdict."""

import resource

from .channel import Message

_NO_MEMORY = ("MemoryError", "bad_alloc", "allocat", "failed to map segment", "out of memory")
# By limit: its option of `ulimit`, and how a program that met it ends or complains.
_SIGNS = {
    resource.RLIMIT_AS: ("-v", _NO_MEMORY),
    resource.RLIMIT_DATA: ("-d", _NO_MEMORY),
    resource.RLIMIT_FSIZE: ("-f", ("SIGXFSZ", "File too large")),
    resource.RLIMIT_CPU: ("-t", ("SIGXCPU", "SIGKILL")),
    resource.RLIMIT_NPROC: ("-u", ("start new thread", "fork: ", "pthread_create", "Thread creation failed")),
}


def lift() -> None:
    for kind in _SIGNS:
        ceiling = resource.getrlimit(kind)[1]
        resource.setrlimit(kind, (ceiling, ceiling))


def blame(deaths: list[Message], stderr: str, processes: int) -> str | None:
    """The hard limit that a failed attempt seems to have met, if any."""
    said = " ".join([stderr, *(death["signal"] for death in deaths)])
    for kind, (option, signs) in _SIGNS.items():
        ceiling = resource.getrlimit(kind)[1]
        # Nearly every machine limits processes, far above our own limit.
        is_far = ceiling == resource.RLIM_INFINITY or (
            kind == resource.RLIMIT_NPROC and ceiling > 4 * processes
        )
        if not is_far and any(sign in said for sign in signs):
            return f"met this machine's own hard limit (`ulimit -H {option}`)"
    return None
