"""Conversion of reflectance spectra to CIE XYZ, CIELAB and linear sRGB."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Literal

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from specrec_core._utils.blockwise import (
    apply_along_dimension,
    count_samples,
    is_image_sized,
    make_kernel,
    multiply_along_dimension,
)
from specrec_core._utils.validation import (
    describe_grid,
    get_quantity,
    get_wavelengths,
    require_reflectance,
)
from specrec_core.colour.illuminants import Illuminant, Illuminants, map_illuminants
from specrec_core.colour.weighting import compute_e308_weights
from specrec_core.equations import Array, cielab
from specrec_data import load_builtin_table

type Observer = Literal[2, 10]

_OBSERVER_RANGE = 380, 780  # nm
_OBSERVER_TABLES = {2: "cie/observer", 10: "cie/observer_10"}

XYZ_COORD = ("xyz", np.array(["X", "Y", "Z"]))
LAB_COORD = ("lab", np.array(["L", "a", "b"]))
RGB_COORD = ("rgb", np.array(["R", "G", "B"]))

# IEC 61966-2-1. Like every matrix named A_TO_B here, it multiplies rows from the right.
SRGB_TO_XYZ = np.array(
    [[0.4124, 0.2126, 0.0193], [0.3576, 0.7152, 0.1192], [0.1805, 0.0722, 0.9505]]
)
_XYZ_TO_BRADFORD = np.array(
    [[0.8951, -0.7502, 0.0389], [0.2664, 1.7135, -0.0685], [-0.1614, 0.0367, 1.0296]]
)


def has_colour(spectra: xr.DataArray) -> bool:
    """Return whether `spectra` are reflectances that cover 420–680 nm, as colorimetry requires."""
    wavelengths = spectra["wavelength"].values
    return get_quantity(spectra) == "reflectance" and _has_colour_range(wavelengths)


def _has_colour_range(wavelengths: Array) -> bool:
    return bool(wavelengths[0] <= 420 and wavelengths[-1] >= 680)


def compute_xyz_weights(
    wavelengths: Array, illuminant: Illuminant = "D65", observer: Observer = 2
) -> Array:
    """Return (wavelength, XYZ) weights that give a perfect white Y = 1."""
    if observer not in _OBSERVER_TABLES:
        raise ValueError(f"observer must be 2 or 10 (degrees); got {observer!r}.")
    if not _has_colour_range(wavelengths):
        raise ValueError(
            f"Colour needs spectra that cover 420–680 nm; got {describe_grid(wavelengths)}."
        )
    if isinstance(illuminant, str):
        weights = _compute_cached_weights(tuple(wavelengths.tolist()), illuminant, observer)
    else:
        weights = _compute_observer_weights(wavelengths, illuminant, observer)
    return weights / weights[:, 1].sum()


def _compute_observer_weights(
    wavelengths: ArrayLike, illuminant: Illuminant, observer: Observer
) -> Array:
    grid = np.array(wavelengths)
    weights, bands = np.zeros((len(grid), 3)), _find_visible_bands(grid)
    curves = load_builtin_table(_OBSERVER_TABLES[observer], "wavelength", "xyz")
    weights[bands] = compute_e308_weights(grid[bands], curves, illuminant, *_OBSERVER_RANGE)
    return weights


_compute_cached_weights = lru_cache(maxsize=256)(_compute_observer_weights)


def _find_visible_bands(wavelengths: Array) -> slice:
    low, high = _OBSERVER_RANGE
    return slice(np.searchsorted(wavelengths, low), np.searchsorted(wavelengths, high, "right"))


def compute_relative_xyz_weights(
    wavelengths: Array, illuminant: Illuminant = "D65", observer: Observer = 2
) -> Array:
    """Return weights to relative XYZ: XYZ divided by the white point, the input of CIELAB."""
    weights = compute_xyz_weights(wavelengths, illuminant, observer)
    return weights / weights.sum(axis=0)


def compute_relative_xyz_to_srgb(
    wavelengths: Array, illuminant: Illuminant = "D65", observer: Observer = 2
) -> Array:
    """Return the matrix from relative XYZ to linear sRGB, with Bradford chromatic adaptation."""
    white = compute_xyz_weights(wavelengths, illuminant, observer).sum(axis=0)
    gains = (SRGB_TO_XYZ.sum(axis=0) @ _XYZ_TO_BRADFORD) / (white @ _XYZ_TO_BRADFORD)
    adapted = white[:, None] * _XYZ_TO_BRADFORD * gains
    return adapted @ np.linalg.inv(SRGB_TO_XYZ @ _XYZ_TO_BRADFORD)


def compute_srgb_weights(
    wavelengths: Array, illuminant: Illuminant = "D65", observer: Observer = 2
) -> Array:
    """Return (wavelength, RGB) weights to linear sRGB, with Bradford chromatic adaptation."""
    conditions = wavelengths, illuminant, observer
    return compute_relative_xyz_weights(*conditions) @ compute_relative_xyz_to_srgb(*conditions)


def get_reflectance_wavelengths(spectra: xr.DataArray) -> Array:
    """Return the wavelengths of `spectra`, after checking that they are reflectance."""
    wavelengths = get_wavelengths(spectra)
    require_reflectance(spectra)
    return wavelengths


def select_visible_bands(spectra: xr.DataArray) -> tuple[xr.DataArray, Array]:
    """Return the reflectances and wavelengths within 380–780 nm. Other bands may hold NaN."""
    wavelengths = get_reflectance_wavelengths(spectra)
    visible = wavelengths[bands := _find_visible_bands(wavelengths)]
    if len(visible) in (0, len(wavelengths)):
        return spectra, wavelengths
    return spectra.isel(wavelength=bands), visible


def to_xyz(
    spectra: xr.DataArray, illuminant: Illuminants = "D65", observer: Observer = 2
) -> xr.DataArray:
    """Return the CIE XYZ of reflectances under an illuminant, weighted as in ASTM E308.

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
        `wavelength` becomes `xyz`. A perfect white has Y = 1.

    Examples
    --------
    >>> import specrec_core as sr
    >>> sr.to_xyz(sr.as_spectra([1] * 31, sr.VISIBLE), "D65", observer=10).values.round(3)
    array([0.948, 1.   , 1.073])
    """
    spectra, grid = select_visible_bands(spectra)

    def convert_spectra(illuminant: Illuminant) -> xr.DataArray:
        weights = compute_xyz_weights(grid, illuminant, observer)
        return multiply_along_dimension(spectra, "wavelength", weights, XYZ_COORD, "spectra")

    return map_illuminants(illuminant, convert_spectra)


def to_lab(
    spectra: xr.DataArray, illuminant: Illuminants = "D65", observer: Observer = 2
) -> xr.DataArray:
    """Return the CIELAB of reflectances: `equations.cielab`, with the illuminant as white point.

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
        `wavelength` becomes `lab`.

    Examples
    --------
    >>> import specrec_core as sr
    >>> grey = sr.as_spectra([0.18] * 31, sr.VISIBLE)
    >>> sr.to_lab(grey, ["D65", "A"]).sel(lab="L").values.round(1)
    array([49.5, 49.5])
    """
    spectra, grid = select_visible_bands(spectra)

    def convert_spectra(illuminant: Illuminant) -> xr.DataArray:
        weights = compute_relative_xyz_weights(grid, illuminant, observer)
        kernel = make_kernel(make_lab_converter(weights, count_samples("wavelength", spectra)))
        return apply_along_dimension(
            "wavelength", kernel, spectra, output_coord=LAB_COORD, name="spectra"
        )

    return map_illuminants(illuminant, convert_spectra)


def make_lab_converter(weights: Array, sample_count: int) -> Callable[[Array], Array]:
    """Return a function from rows to CIELAB, where `rows @ weights` is relative XYZ."""
    if is_image_sized(sample_count):
        from specrec_core._kernels.colour import compute_lab

        return partial(compute_lab, weights=weights)
    return partial(_compute_lab, weights=weights)


def _compute_lab(rows: Array, weights: Array) -> Array:
    return cielab(rows @ weights)


def encode_srgb(linear: Array) -> Array:
    linear = np.clip(linear, 0, 1)
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def decode_srgb(encoded: Array) -> Array:
    power_segment = ((np.maximum(encoded, 0) + 0.055) / 1.055) ** 2.4
    return np.where(encoded <= 0.04045, encoded / 12.92, power_segment)
