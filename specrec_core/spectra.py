"""The default wavelength grid, and resampling and concatenation of spectra."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from specrec_core._utils.blockwise import multiply_along_dimension
from specrec_core._utils.errors import InputError
from specrec_core._utils.validation import (
    WAVELENGTH_TOLERANCE,
    describe_grid,
    format_labels,
    get_quantity,
    get_wavelengths,
    make_quantity_attrs,
    require_dim,
    require_wavelengths,
)
from specrec_core.equations import Array

VISIBLE = np.arange(400, 701, 10)
VISIBLE.flags.writeable = False

MAX_SENSITIVITY_LOSS = 0.05  # fraction of a channel; the tails of RGB cameras are well below it


def resample(
    spectra: xr.DataArray,
    wavelengths: ArrayLike = VISIBLE,
    method: Literal["average", "linear"] = "average",
    *,
    cut: bool = False,
) -> xr.DataArray:
    """Resample spectra to another wavelength grid, without extrapolating or bridging a gap.

    Where the spectra are denser than the grid, each value is their mean over its band. A band that
    passes the end of the data is narrowed on both sides. Elsewhere, and everywhere with
    `method="linear"`, values are interpolated linearly.

    Parameters
    ----------
    spectra : DataArray with `wavelength`
        With a `channel` dimension they are a camera's sensitivities, and are rejected if over 5% of
        a channel lies outside the new grid.
    wavelengths : array-like
        The new grid in nanometres, ascending.
    method : {"average", "linear"}
    cut : bool
        For sensitivities: skip that check, as a filter or the illuminant excludes that light.

    Returns
    -------
    DataArray
        The same spectra on the new grid. A value is NaN if it depends on a NaN.

    Examples
    --------
    >>> import specrec_core as sr
    >>> ramp = sr.as_spectra([0.0, 1.0], [400, 500])
    >>> sr.resample(ramp, [425, 450]).values
    array([0.25, 0.5 ])
    """
    source, target = get_wavelengths(spectra), np.array(wavelengths)
    if method not in ("average", "linear"):
        raise ValueError(f"method must be 'average' or 'linear'; got {method!r}.")
    if target.ndim != 1 or not len(target) or not (target[1:] > target[:-1]).all():
        raise ValueError(
            "wavelengths must be a 1-D sequence that ascends without repeats; "
            f"got {format_labels(target.flat)} (shape {target.shape})."
        )
    weights = _compute_band_weights(source.astype(float), target.astype(float), method == "average")
    if "channel" in spectra.dims and not cut:
        _require_sensitivity_in_range(spectra, target)
    used = np.flatnonzero(weights.any(axis=1))
    result = multiply_along_dimension(
        spectra.isel(wavelength=used),
        "wavelength",
        weights[used],
        ("wavelength", target),
        "spectra",
    )
    return result.assign_attrs(spectra.attrs).rename(spectra.name)


def join_sets(sets: Sequence[xr.DataArray], names: Sequence[str]) -> xr.DataArray:
    """Concatenate sets of spectra along `patch`.

    Parameters
    ----------
    sets : sequence of DataArray (patch, wavelength)
        They must have the same wavelengths and the same quantity.
    names : sequence of str
        A name for each set.

    Returns
    -------
    DataArray (patch, wavelength)
        With `names` in the coordinate `dataset`. Duplicate patch names get their set's as a prefix.

    Examples
    --------
    >>> import specrec_core as sr
    >>> chart = sr.load_reflectances("colorchecker24")
    >>> sr.join_sets([chart[:1], 0.9 * chart[:1]], ["new", "old"]).patch.values.tolist()
    ['new dark skin', 'old dark skin']
    """
    if not sets or len(sets) != len(names):
        raise ValueError(
            f"sets and names must have the same length >= 1; got {len(sets)} and {len(names)}."
        )
    grid, quantity = get_wavelengths(sets[0]), get_quantity(sets[0])
    for name, spectra in zip(names, sets, strict=True):
        require_dim(spectra, "patch", f"spectra of {name}")
        require_wavelengths(get_wavelengths(spectra), grid, f"set {name}", f"set {names[0]}")
        if get_quantity(spectra) != quantity:
            raise InputError(
                f"The set {name} is {get_quantity(spectra)} and the set {names[0]} is {quantity}. "
                "All sets must have the same quantity.",
                "relight() converts reflectance to radiance.",
            )
    notes = [spectra.attrs["extrapolated"] for spectra in sets if "extrapolated" in spectra.attrs]
    tables = [spectra.transpose("patch", "wavelength") for spectra in sets]
    datasets = np.repeat(names, [len(table) for table in tables])
    patches = np.array([str(name) for table in tables for name in table["patch"].values])
    if len(sets) > 1 and (is_duplicate := pd.Index(patches).duplicated(keep=False)).any():
        patches = np.where(is_duplicate, datasets + " " + patches, patches)
    return xr.DataArray(
        np.concatenate([table.values for table in tables]),
        {"patch": patches, "wavelength": grid},
        name=quantity,
        attrs=make_quantity_attrs(quantity) | ({"extrapolated": "; ".join(notes)} if notes else {}),
    ).assign_coords(dataset=("patch", datasets))


def compute_band_widths(wavelengths: Array) -> Array:
    """Return each band's width: the weights that make a sum an integral on an uneven grid."""
    return np.gradient(wavelengths.astype(float)) if len(wavelengths) > 1 else np.ones(1)


def _compute_band_weights(source: Array, target: Array, average: bool) -> Array:
    """Return the (source, target) resampling matrix."""
    _require_coverage(source, target)
    centres = np.clip(target, source[0], source[-1])
    steps = np.diff(target, prepend=-np.inf, append=np.inf)
    radii = np.minimum(steps[:-1], steps[1:]) / 2 if len(target) > 1 else np.zeros(1)
    spacing = np.interp(centres, source, compute_band_widths(source))
    radii[(spacing > 1.8 * radii) | (not average)] = 0
    radii = np.minimum(radii, np.minimum(centres - source[0], source[-1] - centres))

    weights = np.zeros((len(source), len(target)))
    for column, centre, radius in zip(weights.T, centres, radii, strict=True):
        knots, knot_weights = np.array([centre]), np.ones(1)
        if radius > 0:  # the trapezium rule is exact for a piecewise linear curve
            interior = source[np.abs(source - centre) < radius]
            knots = np.r_[centre - radius, interior, centre + radius]
            knot_weights = np.convolve(np.diff(knots), [0.5, 0.5]) / (2 * radius)
        floor, fraction = np.divmod(np.interp(knots, source, np.arange(len(source))), 1)
        lower = floor.astype(int)
        np.add.at(column, lower, knot_weights * (1 - fraction))
        np.add.at(column, np.minimum(lower + 1, len(source) - 1), knot_weights * fraction)
    return weights


def _require_coverage(source: Array, target: Array) -> None:
    tolerance = WAVELENGTH_TOLERANCE
    missing = target[(target < source[0] - tolerance) | (target > source[-1] + tolerance)]
    if missing.size:
        raise InputError(
            f"The spectra cover {source[0]:g}–{source[-1]:g} nm, so they cannot fill "
            f"{describe_grid(target)}: they lack {format_labels(f'{nm:g}' for nm in missing)} nm.",
            "Choose wavelengths inside their range.",
            ("wavelengths",),
        )
    max_step = max(25.0, 3 * float(np.median(compute_band_widths(source))))
    for index in np.flatnonzero(np.diff(source) > max_step):
        low, high = source[index : index + 2]
        if ((target > low + tolerance) & (target < high - tolerance)).any():
            raise InputError(
                f"The spectra have no values between {low:g} and {high:g} nm.",
                "Measure that range, or choose wavelengths outside it.",
                ("wavelengths",),
            )


def _require_sensitivity_in_range(sensitivities: xr.DataArray, target: Array) -> None:
    source, radii = get_wavelengths(sensitivities), compute_band_widths(target) / 2
    is_inside = (source >= target[0] - radii[0]) & (source <= target[-1] + radii[-1])
    curves = sensitivities.variable.transpose("channel", ..., "wavelength").values
    # The sum is signed, so that zero-mean noise in a long empty tail cancels.
    areas = np.nan_to_num(curves).reshape(len(curves), -1, len(source))
    areas = areas * compute_band_widths(source)
    outside, total = areas[..., ~is_inside].sum(axis=(1, 2)), np.abs(areas).sum(axis=(1, 2))
    loss = np.abs(outside) / np.maximum(total, 1e-300)
    if loss.max() > MAX_SENSITIVITY_LOSS:
        raise InputError(
            f"{loss.max():.0%} of the sensitivity of channel "
            f"{sensitivities['channel'].values[loss.argmax()]} lies outside {target[0]:g}–"
            f"{target[-1]:g} nm: the camera's curves cover {source[0]:g}–{source[-1]:g} nm.",
            "Use spectra and wavelengths that cover that range, or set cut=True if a filter or "
            "the illuminant excludes that light.",
            ("wavelengths", "cut"),
        )
