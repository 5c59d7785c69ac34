"""Garbage collector and glibc allocator settings that return freed memory to the system."""

import ctypes
import gc
import platform
from threading import Timer

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_ARENA_MAX, _PR_SET_THP_DISABLE = -8, 41  # from malloc.h and prctl.h
_TRIM_DELAY_SECONDS = 12  # until after Panel's garbage collection of a closed session


def tune_memory() -> None:
    gc.set_threshold(50_000)  # a page creates thousands of long-lived Bokeh models
    if _GLIBC:
        # Per-thread arenas and transparent huge pages retain much of the freed memory.
        _GLIBC.mallopt(_M_ARENA_MAX, 1)
        _GLIBC.prctl(_PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def release_memory_soon() -> None:
    if _GLIBC:
        timer = Timer(_TRIM_DELAY_SECONDS, _GLIBC.malloc_trim, [0])
        timer.daemon = True
        timer.start()
