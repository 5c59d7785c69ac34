"""Spectral weighting factors for integration under an illuminant (ASTM E308).

A fluorescent line is narrower than a 10 nm band, so its position within the band matters.
Reflectance is smooth, so it is interpolated to 1 nm and multiplied by the illuminant and the
sensitivity. Interpolation is linear in the samples, so each still has one weight (ASTM E2022).
"""

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from specrec_core.colour.illuminants import (
    Illuminant,
    compute_illuminant_power,
    get_illuminant_spectrum,
)
from specrec_core.equations import Array
from specrec_core.spectra import compute_band_widths

_MAX_INTERPOLATION_ERROR = 0.01  # of a smooth illuminant between bands, relative to its peak


def compute_camera_weights(sensitivities: xr.DataArray, illuminant: Illuminant | None) -> Array:
    """Return (wavelength, channel) weights. A smooth `illuminant` is multiplied band by band."""
    curves = sensitivities.transpose("wavelength", "channel")
    grid = curves["wavelength"].values
    widths = compute_band_widths(grid)
    if illuminant is None:
        return curves.values * widths[:, None]
    if _has_narrow_peaks(get_illuminant_spectrum(illuminant, grid), grid):
        limits = grid[0] - widths[0] / 2, grid[-1] + widths[-1] / 2
        return compute_e308_weights(grid, curves, illuminant, *limits)
    return curves.values * (widths * compute_illuminant_power(illuminant, grid))[:, None]


def compute_e308_weights(
    grid: Array, curves: xr.DataArray, illuminant: Illuminant, low: float, high: float
) -> Array:
    """Return weights on `grid` for ∫ reflectance × illuminant × curve, from `low` to `high` nm.

    `curves` is (wavelength, any). Beyond `grid`, reflectance takes the nearest end value.
    """
    compute_illuminant_power(illuminant, grid)  # raises unless the illuminant covers the grid
    spectrum = get_illuminant_spectrum(illuminant, grid).dropna("wavelength")
    source = spectrum["wavelength"].values
    fine = np.unique(np.r_[np.arange(np.ceil(low), high), high, grid, source])
    fine = fine[(fine >= max(low, source[0])) & (fine <= min(high, source[-1]))]

    nodes, coefficients = _compute_lagrange_coefficients(curves["wavelength"].values, fine)
    # A cubic overshoots beside a narrow filter, which must not become negative sensitivity.
    sensitivity = np.vecmat(coefficients, curves.values[nodes]).clip(min(0, curves.values.min()))
    power = np.interp(fine, source, spectrum.values) * compute_band_widths(fine)
    integrand = sensitivity * power[:, None]

    # The standard's tables extend past the grid, and those weights are added to the end bands.
    steps = compute_band_widths(grid)
    padded = np.r_[grid[0] - steps[0] * np.r_[2, 1], grid, grid[-1] + steps[-1] * np.r_[1, 2]]
    padded = padded[(padded >= low) & (padded <= high)]
    nodes, coefficients = _compute_lagrange_coefficients(padded, fine)
    band_indices = np.searchsorted(grid, padded).clip(max=len(grid) - 1)
    weights = np.zeros((len(grid), integrand.shape[1]))
    np.add.at(weights, band_indices[nodes], coefficients[:, :, None] * integrand[:, None, :])
    return weights


def _has_narrow_peaks(spectrum: xr.DataArray, grid: Array) -> bool:
    source = spectrum["wavelength"].values
    is_inside = (source >= grid[0]) & (source <= grid[-1])
    interpolated = np.interp(source[is_inside], grid, np.interp(grid, source, spectrum.values))
    power = spectrum.values[is_inside]
    max_error = _MAX_INTERPOLATION_ERROR * power.max(initial=0)
    return bool((np.abs(power - interpolated) > max_error).any())


def _compute_lagrange_coefficients(grid: Array, points: Array) -> tuple[NDArray, Array]:
    """Return each point's four nearest indices in `grid`, and their cubic interpolation weights.

    The degree is lower in an end interval, and beside nodes so close that a cubic would oscillate.
    """
    points = points.clip(grid[0], grid[-1])
    lower = (np.searchsorted(grid, points, "right") - 1).clip(0, max(len(grid) - 2, 0))
    nodes = (lower[:, None] + [-1, 0, 1, 2]).clip(0, len(grid) - 1)
    positions = grid[nodes].astype(float)
    left, middle, right = np.diff(positions).T
    is_used = np.c_[left > middle / 3, np.ones(len(points), bool), middle > 0, right > middle / 3]
    coefficients = is_used.astype(float)
    for node in range(4):
        has_factor = is_used & is_used[:, [node]] & (np.arange(4) != node)
        distances = np.where(has_factor, positions - positions[:, [node]], 1)
        coefficients *= np.where(has_factor, (points - positions[:, node])[:, None] / distances, 1)
    return nodes, coefficients
