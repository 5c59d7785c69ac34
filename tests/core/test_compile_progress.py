"""Tests of the progress reports during numba compilation."""

import threading

import numba
import pytest
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import overload

import specrec_core as sr
from specrec_core._kernels.compile_progress import register_listener

TIMEOUT_SECONDS = 60


@pytest.fixture
def reported():
    return threading.Event()


@pytest.fixture
def kernel(reported):
    """An uncompiled function whose compilation lasts until `reported` is set."""
    register_listener()

    def increment(value):
        raise NotImplementedError

    @overload(increment)
    def implement_increment(value):
        assert reported.wait(TIMEOUT_SECONDS)
        return lambda value: value + 1

    return numba.njit(lambda value: increment(value))


def test_compilation_is_reported_once_per_signature(kernel, reported):
    reports = []

    def record(*report):
        reports.append(report)
        reported.set()

    with sr.watch_progress(record):
        assert kernel(1) == 2
        assert set(reports[:-1]) == {("Compiling", 0)} and reports[-1] == ("Compiling", 1)
        reports.clear()
        assert kernel(2) == 3 and not reports


def test_watcher_exception_cancels_call_and_keeps_compiled_code(kernel, reported):
    def cancel(task, fraction):
        reported.set()
        if fraction == 0:
            raise InterruptedError

    with pytest.raises(InterruptedError), sr.watch_progress(cancel):
        kernel(1)
    assert kernel.signatures and not global_compiler_lock.is_locked()
    assert kernel(1) == 2


def test_blocked_watcher_does_not_block_other_compilations(kernel, reported):
    results = []

    def wait_for_other_compilation(task, fraction):
        if not reported.is_set():
            reported.set()
            thread = threading.Thread(target=lambda: results.append(numba.njit(lambda: 5)()))
            thread.start()
            thread.join(TIMEOUT_SECONDS)
            results.append("resumed")

    with sr.watch_progress(wait_for_other_compilation):
        results.append(kernel(1))
    assert results == [5, "resumed", 2]


def test_waiting_for_compilation_in_other_thread_is_reported(kernel, reported):
    thread = threading.Thread(target=kernel, args=(1,))
    thread.start()
    while not kernel.is_compiling:
        thread.join(0.01)
    with sr.watch_progress(lambda task, fraction: reported.set()):
        assert kernel(1) == 2
    thread.join()
    assert reported.is_set()
