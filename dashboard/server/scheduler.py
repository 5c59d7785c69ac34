"""Priority scheduler for the tasks of all sessions.

Threads that compete for the interpreter lock are many times slower than the same tasks in sequence,
so tasks of one priority run one at a time. A task is paused or cancelled only at a checkpoint,
which is any progress report of the library.
"""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from specrec_core._utils.progress import watch_progress


class Priority(Enum):
    URGENT = auto()  # a visitor is waiting for it
    BACKGROUND = auto()  # pauses for urgent tasks
    PREFETCH = auto()  # runs only on an idle server, and restarts if any other task arrives
    LONG = auto()  # starts at once, and pauses for urgent tasks
    NETWORK = auto()  # starts at once, and does not use the processor


# A task that exceeds its time slice continues beside the next, so it cannot block the queue.
_TIME_SLICE_SECONDS = {Priority.URGENT: 0.25, Priority.BACKGROUND: 2.0}
_PROGRESS_INTERVAL_SECONDS = 1.0
_POLL_SECONDS = 0.02
_MAX_THREADS = 128  # a class has one task for each visitor
_MAX_NETWORK_THREADS = 8
_MAX_LONG_TASKS = 2


class Cancelled(BaseException):
    """Raised at a checkpoint to end a task. `except Exception` in its work does not catch it."""


def is_fault(error: BaseException) -> bool:
    """Return False for the errors of bad input, whose messages are written for users."""
    return not isinstance(error, ValueError | OSError)


def log_fault(error: Exception) -> None:
    if is_fault(error):
        logging.getLogger("specrec").error("A computation failed", exc_info=error)


@dataclass(eq=False)
class Task:
    """`on_done(task)` and `on_progress(task)` are called from any thread, and must not block."""

    work: Callable[[], Any]
    priority: Priority
    on_done: Callable[[Task], None]
    on_progress: Callable[[Task], None]
    earliest_start: float = 0.0  # this and the other times are values of `time.monotonic`
    start_time: float | None = None
    report_time: float = 0.0
    progress: str = "Working…"
    is_cancelled: bool = False
    result: Any = None
    error: Exception | None = None

    def run(self) -> None:
        try:
            self.result = self.work()
        except Exception as error:
            log_fault(error)
            self.error = error


class Scheduler:
    def __init__(self) -> None:
        self._tasks: list[Task] = []  # queued and running, in order of submission
        self._changed = threading.Condition()
        self._threads = ThreadPoolExecutor(_MAX_THREADS, "specrec")
        self._network_threads = ThreadPoolExecutor(_MAX_NETWORK_THREADS, "specrec-network")
        self._has_dispatcher = False
        self._resume_times = {Priority.BACKGROUND: 0.0, Priority.PREFETCH: 0.0}

    def submit(self, task: Task) -> None:
        with self._changed:
            self._tasks.append(task)
            self._start_ready_tasks()
            if not self._has_dispatcher:
                self._has_dispatcher = True
                threading.Thread(target=self._run_dispatcher, daemon=True).start()

    def cancel(self, task: Task) -> None:
        """Remove `task`. If it is running, it ends at its next checkpoint."""
        with self._changed:
            task.is_cancelled = True
            self._remove(task)

    def can_start_long_task(self) -> bool:
        with self._changed:
            return sum(task.priority is Priority.LONG for task in self._tasks) < _MAX_LONG_TASKS

    def postpone_tasks(self, priority: Priority, seconds: float) -> None:
        """Pause BACKGROUND or PREFETCH tasks, for work that runs outside the scheduler."""
        with self._changed:
            resume_time = max(self._resume_times[priority], time.monotonic() + seconds)
            self._resume_times[priority] = resume_time

    def wait_for_priority_tasks(self, priority: Priority) -> None:
        """Block while `priority` is postponed, then for up to one time slice of urgent tasks."""
        time.sleep(max(0, self._resume_times[priority] - time.monotonic()))
        with self._changed:
            self._changed.wait_for(
                lambda: not self._has_urgent_task(), _TIME_SLICE_SECONDS[Priority.URGENT]
            )

    def _run_dispatcher(self) -> None:
        """Handle what depends on the clock: delays, time slices and progress reports."""
        while True:
            time.sleep(_POLL_SECONDS)
            with self._changed:
                if not self._tasks:
                    self._has_dispatcher = False
                    return
                self._start_ready_tasks()
                now = time.monotonic()
                for task in self._tasks:
                    if task.start_time and now - task.report_time > _PROGRESS_INTERVAL_SECONDS:
                        task.report_time = now
                        task.on_progress(task)

    def _start_ready_tasks(self) -> None:
        now = time.monotonic()
        blocked = {task.priority for task in self._tasks if _is_in_time_slice(task, now)}
        blocked |= {priority for priority, resume in self._resume_times.items() if now < resume}
        if self._has_urgent_task():
            blocked.add(Priority.BACKGROUND)
        if self._is_busy():
            blocked.add(Priority.PREFETCH)
        for task in self._tasks:
            is_ready = task.start_time is None and task.earliest_start <= now
            if is_ready and task.priority not in blocked:
                task.start_time = task.report_time = now
                is_network = task.priority is Priority.NETWORK
                (self._network_threads if is_network else self._threads).submit(self._run, task)
                if _is_in_time_slice(task, now):
                    blocked.add(task.priority)

    def _run(self, task: Task) -> None:
        try:
            with watch_progress(lambda *progress: self._pass_checkpoint(task, *progress)):
                self._pass_checkpoint(task, "Working", 0)
                task.run()
        except Cancelled:
            with self._changed:
                task.start_time = None  # a preempted task is still in the queue
            return
        task.on_done(task)
        with self._changed:
            self._remove(task)

    def _pass_checkpoint(self, task: Task, step: str, fraction: float) -> None:
        task.progress = f"{step}… {fraction:.0%}" if fraction else f"{step}…"
        if task.priority is Priority.PREFETCH:
            # It must not pause for another task, which might need a result that it is computing.
            while time.monotonic() < self._resume_times[task.priority] and not self._is_busy():
                time.sleep(_POLL_SECONDS / 4)
            if self._is_busy():
                raise Cancelled
        elif task.priority in (Priority.BACKGROUND, Priority.LONG) and not task.is_cancelled:
            self.wait_for_priority_tasks(Priority.BACKGROUND)
        if task.is_cancelled:
            raise Cancelled

    def _remove(self, task: Task) -> None:
        if task in self._tasks:
            self._tasks.remove(task)
            self._start_ready_tasks()
            if not self._has_urgent_task():
                self._changed.notify_all()

    def _has_urgent_task(self) -> bool:
        """Return whether an urgent task is queued or within its time slice."""
        now = time.monotonic()
        urgent = (task for task in self._tasks if task.priority is Priority.URGENT)
        return any(task.start_time is None or _is_in_time_slice(task, now) for task in urgent)

    def _is_busy(self) -> bool:
        with self._changed:
            idle = Priority.PREFETCH, Priority.NETWORK
            return any(task.priority not in idle for task in self._tasks)


def _is_in_time_slice(task: Task, now: float) -> bool:
    """Return whether `task` is running and keeps other tasks of its priority from starting."""
    if task.start_time is None:
        return False
    is_prefetch = task.priority is Priority.PREFETCH
    return is_prefetch or now - task.start_time < _TIME_SLICE_SECONDS.get(task.priority, 0)
