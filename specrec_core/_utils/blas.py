"""Limit BLAS to one thread: multithreading makes small matrix products several times slower."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

_limit_lock = Lock()


@cache
def _get_controller(has_scipy: bool) -> ThreadpoolController:
    """Cache by `has_scipy`: a controller sees only loaded libraries, and SciPy has its own BLAS."""
    return ThreadpoolController()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Set the process-wide limit to 1. Concurrent callers share the first caller's limit."""
    if not _limit_lock.acquire(blocking=False):
        yield
        return
    try:
        with _get_controller("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas"):
            yield
    finally:
        _limit_lock.release()
