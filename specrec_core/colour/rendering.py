"""Rendering of reflectance spectra as display sRGB."""

from collections.abc import Callable
from functools import partial

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from specrec_core._utils.blockwise import apply_along_dimension, count_samples, is_image_sized
from specrec_core.colour.colorimetry import (
    RGB_COORD,
    Observer,
    compute_srgb_weights,
    encode_srgb,
    select_visible_bands,
)
from specrec_core.colour.illuminants import Illuminant, Illuminants, map_illuminants
from specrec_core.equations import Array

_LINEAR_TO_UINT8 = np.rint(255 * encode_srgb(np.linspace(0, 1, 2**14))).astype(np.uint8)


def to_srgb(
    spectra: xr.DataArray, illuminant: Illuminants = "D65", observer: Observer = 2
) -> xr.DataArray:
    """Return the display sRGB of reflectances, with chromatic adaptation to the illuminant.

    Parameters
    ----------
    spectra : DataArray with `wavelength`
        Reflectances that cover at least 420–680 nm.
    illuminant : str, DataArray, or a list or dict of them
        A name from `list_illuminants()`, or a measured spectrum. Several add the dimension
        `illuminant`.
    observer : {2, 10}
        The CIE 1931 2° or the CIE 1964 10° observer.

    Returns
    -------
    DataArray
        `wavelength` becomes `rgb`. Values are gamma-encoded and clipped to 0–1.

    Examples
    --------
    >>> import specrec_core as sr
    >>> sr.to_srgb(sr.as_spectra([0.18] * 31, sr.VISIBLE), "A").values.round(2)
    array([0.46, 0.46, 0.46])
    """
    spectra, grid = select_visible_bands(spectra)

    def convert_spectra(illuminant: Illuminant) -> xr.DataArray:
        kernel = partial(_render_rows, compute_srgb_weights(grid, illuminant, observer))
        return apply_along_dimension(
            "wavelength", kernel, spectra, output_coord=RGB_COORD, name="spectra"
        )

    return map_illuminants(illuminant, convert_spectra)


def _render_rows(weights: Array, rows: Array, out: Array) -> None:
    out[:] = encode_srgb(rows @ weights)


def encode_srgb_uint8(linear: xr.DataArray) -> xr.DataArray:
    """Clip `linear` sRGB and encode it in 8 bits. NaN becomes 0."""
    look_up: Callable = look_up_nearest
    if is_image_sized(count_samples("rgb", linear)):
        from specrec_core._kernels import colour

        look_up = colour.look_up_nearest
    values = np.ascontiguousarray(linear.values, dtype=np.float32).reshape(-1)
    return linear.copy(deep=False, data=look_up(values, _LINEAR_TO_UINT8).reshape(linear.shape))


def look_up_nearest(values: Array, table: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return the nearest entries of `table`, which spans 0–1. NaN takes the first entry."""
    clipped = np.nan_to_num(values.astype(float)).clip(0, 1)
    return table[(clipped * (len(table) - 1) + 0.5).astype(int)]
