"""Heuristics that find the band axis and the wavelength vector among a file's arrays."""

import re

import numpy as np
import xarray as xr

from specrec_core.io.vocabulary import WAVELENGTH_HEADING

_AUXILIARY_VECTOR_NAME = re.compile(r"fwhm|width|good|bad|mask|flag", re.IGNORECASE)


def is_wavelength_vector(name: str, array: np.ndarray | xr.DataArray) -> bool:
    words = name.rpartition(".")[2].replace("_", " ")
    if array.ndim != 1 or array.dtype.kind not in "fiu":
        return False
    return bool(WAVELENGTH_HEADING.search(words)) and not _AUXILIARY_VECTOR_NAME.search(words)


def find_band_axis(shape: tuple[int, ...], band_count: int | None) -> int | None:
    """Return the band axis of a 3-D `shape`, by `band_count` or else by shape; None if ambiguous.

    >>> from specrec_core.io.raster.band_detection import find_band_axis
    >>> shapes = (145, 145, 200), (610, 340, 103), (31, 482, 512), (86, 83, 204)
    >>> [find_band_axis(shape, None) for shape in shapes]
    [2, 2, 0, None]
    """
    first, middle, last = shape
    if band_count in shape:
        return next(axis for axis in (2, 0, 1) if shape[axis] == band_count)
    if first == middle or last < min(first, middle):
        return 2
    short, long = sorted((middle, last))
    return 0 if first < short == long or (8 * first <= short and long < 2 * short) else None
