import os
from functools import partial

import numpy as np
import psutil
import pytest

import specrec_core as sr
from specrec_dashboard.runtime.child_process import run_in_child_process

CAMERA, CHART = sr.Camera.gaussian(), sr.load_reflectances("cie99")


def create_fit_call(rounds):
    return partial(sr.Bootstrap(iterations=1000, rounds=rounds).fit, CAMERA.capture(CHART), CHART)


def test_result_and_progress_are_forwarded():
    create_fit_call(1)()  # fills numba's cache, so that neither run reports a compilation
    expected_progress, actual_progress = [], []
    with sr.watch_progress(lambda *step: expected_progress.append(step)):
        expected = create_fit_call(3)()
    with sr.watch_progress(lambda *step: actual_progress.append(step)):
        model = run_in_child_process(create_fit_call(3))
    assert actual_progress == expected_progress != []
    np.testing.assert_allclose(model.history_.mse, expected.history_.mse)


def test_exception_and_early_exit_are_raised():
    with pytest.raises(ValueError, match="invalid literal"):
        run_in_child_process(partial(int, "x"))
    with pytest.raises(OSError, match="ended early"):
        run_in_child_process(partial(os._exit, 1))


def test_cancellation_kills_process():
    before, during = set(psutil.Process().children()), set()

    def cancel(*_):
        during.update(psutil.Process().children())
        raise InterruptedError

    with pytest.raises(InterruptedError), sr.watch_progress(cancel):
        run_in_child_process(create_fit_call(10**6))
    (child,) = during - before
    assert not child.is_running()


def test_printed_output_does_not_corrupt_result():
    assert run_in_child_process(partial(os.write, 1, b"a warning\n")) == 10
