"""Compiled `mse`, `mae` and `mrae` of equations.py: one pass, with no temporary arrays."""

from specrec_core._kernels.jit import compiled
from specrec_core.equations import MRAE_FLOOR, Array


@compiled
def compute_mean_errors(
    squared: bool, relative: bool, estimate: Array, truth: Array, out: Array
) -> None:
    for row in range(len(out)):
        total = 0.0
        for band in range(truth.shape[1]):
            error = abs(estimate[row, band] - truth[row, band])
            if relative:
                error /= max(truth[row, band], MRAE_FLOOR)
            total += error * error if squared else error
        out[row] = total / truth.shape[1]
