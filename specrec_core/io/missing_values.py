"""Detection of missing-value codes in stored data."""

import numpy as np

_SENTINELS = (-99, -99.9, -99.99, -999, -999.9, -999.99, -9999, -99999, -999999, -32767, -32768)
_POSITIVE_CODES = (999, 999.9, 999.99, 999.999, 9999, 99999, 32767, 65535)


def is_sentinel(values: np.ndarray) -> np.ndarray:
    """Return a mask of the `values` that are always missing-value codes, such as -999.

    >>> import numpy as np
    >>> from specrec_core.io.missing_values import is_sentinel
    >>> is_sentinel(np.array([0.5, -0.02, -999, -1.23e34])).tolist()
    [False, False, True, True]
    """
    codes = np.array(_SENTINELS, values.dtype if values.dtype.kind == "f" else float)
    return np.isin(values, codes) | (np.abs(values) >= np.float32(1e30))


def find_missing_values(values: np.ndarray, is_reflectance: bool) -> np.ndarray:
    """Return a mask of the `values` that are not finite or are missing-value codes."""
    is_missing = ~np.isfinite(values) | is_sentinel(values)
    if is_reflectance:
        # These could be measurements, so they are codes only if all other values are far away.
        is_high = np.isin(values, _POSITIVE_CODES) | (values > 1e10)
        is_low = (values <= -1) & ~is_missing
        if (is_high | is_low).any() and (others := values[~(is_missing | is_high | is_low)]).size:
            is_single_code = len(np.unique(values[is_low])) == 1 and others.min() > -0.1
            is_missing |= is_high & (others.max() <= 200) | is_low & is_single_code
    return is_missing
