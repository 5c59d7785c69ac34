"""An n-th root that compiles to vector instructions, unlike the C library's `pow`."""

import numpy as np

from specrec_core._kernels.jit import compiled
from specrec_core.equations import Array

MAX_ROOT_DEGREE = 10
# A float32's bits, read as an integer, are nearly linear in its logarithm. This is the intercept.
LOG_INTERCEPT_BITS = (127 - 0.045) * 2**23
_MIN_VALUE, _MAX_VALUE = 1e-30, 1e38


@compiled
def compute_roots(values: Array, degree: int, out: Array) -> None:
    """Write values ** (1 / degree) to `out`: 0 for values <= 0, float64 precision in 1e-30–1e38.

    It refines the inverse root, which needs no division. Each iteration is a separate loop, so
    that consecutive instructions have no data dependency.
    """
    exponent = 1.0 / degree
    for i in range(len(values)):
        bits = np.float32(min(max(values[i], _MIN_VALUE), _MAX_VALUE)).view(np.int32)
        out[i] = np.int32(LOG_INTERCEPT_BITS * (1 + exponent) - bits * exponent).view(np.float32)
    # The Taylor coefficients of (1 − residual) ** −exponent.
    quadratic = exponent * (exponent + 1) / 2
    cubic = exponent * (exponent + 1) * (exponent + 2) / 6
    for _ in range(2 if degree <= 3 else 3):
        for i in range(len(values)):
            value = min(max(values[i], _MIN_VALUE), _MAX_VALUE)
            residual = 1.0 - value * _compute_power(out[i], degree)
            out[i] += out[i] * residual * (exponent + residual * (quadratic + residual * cubic))
    for i in range(len(values)):
        out[i] = max(values[i], 0.0) * _compute_power(out[i], degree - 1)


@compiled(inline="always")
def _compute_power(base: float, exponent: int) -> float:
    """Return base ** exponent for exponent < 16, by binary exponentiation."""
    value = np.float64(base)
    square = value * value
    fourth = square * square
    low = (value if exponent & 1 else 1.0) * (square if exponent & 2 else 1.0)
    return low * (fourth if exponent & 4 else 1.0) * (fourth * fourth if exponent & 8 else 1.0)
