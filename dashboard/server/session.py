"""The boundary between worker threads and one session's widgets.

Bokeh applies a browser's changes under the document lock, and Panel loses those that arrive while
another context is changing a widget without that lock. So widgets are changed only in Panel's own
callbacks and in callbacks that pass through `Session`, never in a thread or a coroutine.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import panel as pn
from bokeh.document import Document
from panel.io.state import set_curdoc

from specrec_dashboard.server.process import PROCESS
from specrec_dashboard.server.scheduler import Priority, Task
from specrec_dashboard.server.tab_storage import TabStorage

type Callback = Callable[[], Any]


class Session:
    """Runs callbacks one at a time: under the lock of a served `document`, or on a notebook's loop.

    In a script there is no event loop, and callbacks and tasks run before the call returns.
    """

    def __init__(self, document: Document | None = None) -> None:
        self.is_served = document is not None
        self.storage = TabStorage()
        self._document = document
        self._tasks: set[Task] = set()
        self._pending: set[object] = set()
        self._idle_callback: Callback | None = None
        self._inline_callbacks: deque[Callback] = deque()

    def call_soon(self, callback: Callback) -> None:
        """Run `callback` after the current one."""
        self.set_pending(token := object(), True)
        self._post(_get_running_loop(), partial(self._run_pending, token, callback))

    def call_when_idle(self, callback: Callback) -> None:
        """Run `callback` once nothing is pending. It replaces an earlier one that has not run."""
        self._idle_callback = callback
        self.call_soon(lambda: None)

    def set_pending(self, token: object, is_pending: bool) -> None:
        """The session is idle while no token is pending."""
        if is_pending:
            self._pending.add(token)
        elif token in self._pending:
            self._pending.remove(token)
            if not self._pending and (callback := self._idle_callback):
                self._idle_callback = None
                callback()

    def submit(
        self,
        work: Callable[[], Any],
        priority: Priority,
        on_done: Callable[[Task], None],
        on_progress: Callable[[Task], None] | None = None,
        delay: float = 0.0,
    ) -> Task:
        """Run `work` in a thread after `delay` seconds. A cancelled task calls neither callback."""
        loop = _get_running_loop()

        def handle_done(task: Task) -> None:
            if task in self._tasks:
                self._tasks.remove(task)
                self._run_pending(task, partial(on_done, task))

        def handle_progress(task: Task) -> None:
            if on_progress:
                self._post(loop, lambda: task in self._tasks and on_progress(task))

        task = Task(
            work,
            priority,
            lambda task: self._post(loop, partial(handle_done, task)),
            handle_progress,
        )
        task.earliest_start = time.monotonic() + delay
        self._tasks.add(task)
        self.set_pending(task, priority is not Priority.PREFETCH)
        if self.is_served or loop:
            PROCESS.scheduler.submit(task)
        else:
            self.call_soon(lambda: self._run_inline(task))
        return task

    def has_task(self, task: Task) -> bool:
        """Return whether `task` is still to finish."""
        return task in self._tasks

    def cancel(self, task: Task) -> None:
        PROCESS.scheduler.cancel(task)
        self._tasks.discard(task)
        self.call_soon(partial(self.set_pending, task, False))

    def close(self) -> None:
        """Cancel all tasks, and release the tab's storage."""
        self._document = None
        for task in list(self._tasks):
            PROCESS.scheduler.cancel(task)
        self._tasks.clear()
        PROCESS.tabs.release(self.storage)

    def _run_pending(self, token: object, callback: Callback) -> None:
        try:
            callback()
        finally:
            self.set_pending(token, False)

    def _run_inline(self, task: Task) -> None:
        if not task.is_cancelled:
            task.run()
            task.on_done(task)

    def _post(self, loop: asyncio.AbstractEventLoop | None, callback: Callback) -> None:
        """Schedule `callback` from any thread."""
        if self.is_served:
            if (document := self._document) and document.session_context:
                with set_curdoc(document):
                    pn.state.execute(callback, schedule=True)
        elif loop:
            with suppress(RuntimeError):  # the loop is closed
                loop.call_soon_threadsafe(callback)
        else:
            self._inline_callbacks.append(callback)
            if len(self._inline_callbacks) == 1:
                self._run_inline_callbacks()

    def _run_inline_callbacks(self) -> None:
        try:
            while self._inline_callbacks:
                self._inline_callbacks[0]()
                self._inline_callbacks.popleft()
        finally:
            self._inline_callbacks.clear()


def get_session() -> Session:
    """Return the session of the served document. Outside a server, each call returns a new one."""
    document = pn.state.curdoc
    if not (document and document.session_context):
        return Session()
    if document not in PROCESS.sessions:
        session = PROCESS.sessions[document] = Session(document)
        PROCESS.tabs.acquire(session.storage)

        def close_session(_: object) -> None:
            session.close()
            del PROCESS.sessions[document]
            if not PROCESS.sessions:
                PROCESS.results.clear()

        document.on_session_destroyed(close_session)
    return PROCESS.sessions[document]


def _get_running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
