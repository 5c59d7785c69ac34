import threading
import time
from concurrent.futures import Future
from contextlib import suppress

import pytest

from specrec_core._utils.progress import report_progress
from specrec_dashboard.server.scheduler import Priority, Scheduler, Task

TIMEOUT_SECONDS = 30


@pytest.fixture
def submit_task():
    """Return a function that submits work to a new scheduler, and gives a future of the task."""
    scheduler = Scheduler()

    def submit_work(work, priority):
        future = Future()
        future.task = Task(work, priority, future.set_result, lambda _: None)
        scheduler.submit(future.task)
        return future

    submit_work.scheduler = scheduler
    return submit_work


def test_urgent_tasks_run_one_at_a_time_in_order(submit_task, monkeypatch):
    slices = {Priority.URGENT: TIMEOUT_SECONDS}
    monkeypatch.setattr("specrec_dashboard.server.scheduler._TIME_SLICE_SECONDS", slices)
    events = []

    def record_events(number):
        events.append(("start", number))
        time.sleep(0.01)
        events.append(("end", number))

    futures = [submit_task(lambda n=n: record_events(n), Priority.URGENT) for n in range(3)]
    futures[-1].result(TIMEOUT_SECONDS)
    assert events == [(kind, number) for number in range(3) for kind in ("start", "end")]


def test_blocked_tasks_do_not_delay_urgent_task(submit_task):
    release = threading.Event()
    for priority in [*Priority, *[Priority.NETWORK] * 200]:
        submit_task(release.wait, priority)
    try:
        assert (
            submit_task(lambda: "drawn", Priority.URGENT).result(TIMEOUT_SECONDS).result == "drawn"
        )
    finally:
        release.set()


def test_prefetch_is_preempted_and_restarts(submit_task):
    events, started, finish = [], threading.Event(), threading.Event()
    preempted = threading.Event()

    def prefetch():
        events.append("prefetch started")
        started.set()
        try:
            while not finish.is_set():
                report_progress("Prefetching", 0)
        finally:
            preempted.set()

    def run_in_background():
        assert preempted.wait(TIMEOUT_SECONDS)
        time.sleep(0.1)
        events.append("background ended")
        finish.set()

    future = submit_task(prefetch, Priority.PREFETCH)
    assert started.wait(TIMEOUT_SECONDS)
    submit_task(run_in_background, Priority.BACKGROUND)
    future.result(TIMEOUT_SECONDS)
    assert events == ["prefetch started", "background ended", "prefetch started"]


def test_cancelled_task_ends_despite_exception_handler(submit_task):
    started, ended = threading.Event(), threading.Event()

    def run_forever():
        started.set()
        try:
            while True:
                with suppress(Exception):
                    report_progress("Working", 0)
        finally:
            ended.set()

    future = submit_task(run_forever, Priority.LONG)
    assert started.wait(TIMEOUT_SECONDS)
    submit_task.scheduler.cancel(future.task)
    assert ended.wait(TIMEOUT_SECONDS) and not future.done()
