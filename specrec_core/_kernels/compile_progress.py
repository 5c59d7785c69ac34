"""Progress reports while numba compiles.

numba compiles under a process-wide lock, and a progress watcher may block or raise. So a separate
thread calls the watcher meanwhile. Once the lock is released, the calling thread waits for that
thread and raises its exception, if any. A cancelled compilation thus finishes and is cached.
"""

import threading
from collections.abc import Callable
from contextvars import copy_context
from functools import cache

from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from specrec_core._utils.progress import report_progress

_TASK = "Compiling"
_REPORT_INTERVAL_SECONDS = 0.25


@cache
def register_listener() -> None:
    """Report all later compilations of this process. Further calls have no effect."""
    compilations = _CompilationCounter()
    event.register("numba:compile", compilations)
    event.register("numba:compiler_lock", _CompilerLockListener(lambda: compilations.count > 0))


class _CompilationCounter(event.Listener):
    """Counts the nested compilations in progress. Loading from numba's cache is not one."""

    count = 0  # guarded by the compiler lock

    def on_start(self, _: event.Event) -> None:
        self.count += 1

    def on_end(self, _: event.Event) -> None:
        self.count -= 1


class _CompilerLockListener(event.Listener):
    """Runs a `_Reporter` for each thread that holds the compiler lock or waits for it."""

    def __init__(self, is_compiling: Callable[[], bool]) -> None:
        self._is_compiling = is_compiling
        self._reporters: dict[int, _Reporter] = {}  # by thread identifier

    # Both events occur outside the lock, unless this thread has acquired it recursively.
    def on_start(self, _: event.Event) -> None:
        if not global_compiler_lock.is_locked():
            if interrupted := self._reporters.get(threading.get_ident()):
                interrupted.stopped.set()  # Ctrl+C while waiting for the lock skips on_end
            reporter = self._reporters[threading.get_ident()] = _Reporter(self._is_compiling)
            reporter.start()

    def on_end(self, _: event.Event) -> None:
        if global_compiler_lock.is_locked():
            return
        if reporter := self._reporters.pop(threading.get_ident(), None):
            reporter.finish()


class _Reporter(threading.Thread):
    """Calls the creating thread's watcher periodically. The fraction is unknown, so it is 0."""

    def __init__(self, is_compiling: Callable[[], bool]) -> None:
        super().__init__(daemon=True, context=copy_context())
        self.stopped = threading.Event()
        self._is_compiling = is_compiling
        self._has_reported = False
        self._error: BaseException | None = None

    def run(self) -> None:
        try:
            while not self.stopped.wait(_REPORT_INTERVAL_SECONDS):
                if self._is_compiling():
                    self._has_reported = True
                    report_progress(_TASK, 0.0)
        except BaseException as error:
            self._error = error

    def finish(self) -> None:
        self.stopped.set()
        self.join()
        if self._error:
            raise self._error
        if self._has_reported:
            report_progress(_TASK, 1.0)
