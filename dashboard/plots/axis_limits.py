"""Axis limits computed from the data, quantised so that they are stable during slider drags."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

_DECADES = 10.0 ** np.arange(-40, 20)
_ROUND_NUMBERS = np.outer(_DECADES[32:], [1, 1.5, 2, 3, 4, 5, 6, 8]).ravel()
_MARGIN = 1.02


def compute_log_axis(
    axis: str, label: str, values: ArrayLike, steps: tuple[float, ...] = (1, 2.5, 5)
) -> dict[str, Any]:
    """Return the options of a logarithmic `axis` ("x" or "y") that contains all positive `values`.

    Each limit is one of `steps` times a power of ten.
    """
    values = np.ravel(values)
    positive = values[np.isfinite(values) & (values > 0)]
    low, high = (positive.min(), positive.max()) if len(positive) else (1, 1)
    limits = np.outer(_DECADES, steps).ravel()
    below, above = np.searchsorted(limits, [low / _MARGIN, high * _MARGIN])
    start, end = limits[[max(below - 1, 0), min(above, len(limits) - 1)]]
    for mantissas in (
        [1],
        [1, 3],
        [1, 2, 5],
        [1, 1.5, 2, 3, 5, 7],
        np.arange(1, 10),
        np.arange(10, 100) / 10,
    ):
        ticks = np.outer(_DECADES, mantissas).ravel()
        if len(ticks := ticks[(ticks >= start) & (ticks <= end)]) >= 3:
            break
    ticks = ticks[:: len(ticks) // 8 + 1]
    return {
        f"log{axis}": True,
        f"{axis}label": label,
        f"{axis}lim": (float(start), float(end)),
        f"{axis}ticks": [(float(tick), f"{tick:.2g}") for tick in ticks],
    }


def compute_value_limits(*values: ArrayLike, min_upper: float = 1e-8) -> tuple[float, float]:
    """Return (low, high) containing 0 and all `values`. `high` is round, and >= `min_upper`."""
    flattened = np.concatenate([np.ravel(part) for part in values])
    top = round_up_limit(np.nanmax(flattened, initial=min_upper))
    min_fraction = np.nanmin(flattened, initial=0) / top
    return float(np.floor(20 * min_fraction) / 20 * top), top


def round_up_limit(value: float) -> float:
    """Return the smallest of `_ROUND_NUMBERS` that is >= `value`."""
    index = min(int(np.searchsorted(_ROUND_NUMBERS, value)), len(_ROUND_NUMBERS) - 1)
    return float(_ROUND_NUMBERS[index])
