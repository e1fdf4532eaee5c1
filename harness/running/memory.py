"""Keeping the harness's own memory small."""

import ctypes

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def return_freed_memory() -> None:
    """glibc would keep every thread's freed buffers: hundreds of megabytes, after a few large packages."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # musl has neither it nor the habit
        mallopt(_M_ARENA_MAX, 2)
        mallopt(_M_MMAP_THRESHOLD, 2_500_000)
        mallopt(_M_TRIM_THRESHOLD, 16_000_000)
