"""The CIE colour difference formulas: ΔE76, ΔE94 and CIEDE2000."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import xarray as xr

from specrec_core import equations
from specrec_core._utils.blockwise import (
    Kernel,
    apply_along_dimension,
    count_samples,
    is_image_sized,
    make_kernel,
)
from specrec_core._utils.validation import match_samples, require_dim
from specrec_core.colour.colorimetry import make_lab_converter
from specrec_core.equations import Array

type Formula = Literal[76, 94, 2000]

_EQUATIONS: dict[int, Callable[..., Array]] = {
    76: equations.delta_e76,
    94: equations.delta_e94,
    2000: equations.delta_e2000,
}


def delta_e76(lab: xr.DataArray, other: xr.DataArray) -> xr.DataArray:
    """Return ΔE76, the distance in CIELAB. About 1 is just visible.

    Parameters
    ----------
    lab, other : DataArray with `lab`
        CIELAB colours, as `to_lab` returns them.

    Returns
    -------
    DataArray
        The difference for each sample, without `lab`.

    Examples
    --------
    >>> import xarray as xr
    >>> import specrec_core as sr
    >>> blues = xr.DataArray([[50, 2.6772, -79.7751], [50, 0, -82.7485]], dims=("patch", "lab"))
    >>> round(float(sr.delta_e76(blues[0], blues[1])), 4)
    4.0011
    """
    return _compare_lab(76, lab, other)


def delta_e94(lab: xr.DataArray, other: xr.DataArray) -> xr.DataArray:
    """Return ΔE94 with the weights for the graphic arts: see `equations.delta_e94`.

    Parameters
    ----------
    lab, other : DataArray with `lab`
        CIELAB colours, as `to_lab` returns them. The first is the reference, whose chroma sets
        the weights, so their order matters.

    Returns
    -------
    DataArray
        The difference for each sample, without `lab`.

    Examples
    --------
    >>> import xarray as xr
    >>> import specrec_core as sr
    >>> blues = xr.DataArray([[50, 2.6772, -79.7751], [50, 0, -82.7485]], dims=("patch", "lab"))
    >>> round(float(sr.delta_e94(blues[0], blues[1])), 4)
    1.395
    """
    return _compare_lab(94, lab, other)


def delta_e2000(lab: xr.DataArray, other: xr.DataArray) -> xr.DataArray:
    """Return CIEDE2000 (CIE 142-2001), the formula that best matches perceived differences.

    Parameters
    ----------
    lab, other : DataArray with `lab`
        CIELAB colours, as `to_lab` returns them.

    Returns
    -------
    DataArray
        The difference for each sample, without `lab`.

    Examples
    --------
    >>> import xarray as xr
    >>> import specrec_core as sr
    >>> blues = xr.DataArray([[50, 2.6772, -79.7751], [50, 0, -82.7485]], dims=("patch", "lab"))
    >>> round(float(sr.delta_e2000(blues[0], blues[1])), 4)
    2.0425
    """
    return _compare_lab(2000, lab, other)


def select_delta_e_kernel(formula: Formula, sample_count: int) -> Kernel:
    """Return `kernel(reference, other, out)` for the ΔE between rows of CIELAB."""
    if formula not in _EQUATIONS:
        raise ValueError(f"formula must be 76, 94 or 2000; got {formula!r}.")
    if formula != 94 and is_image_sized(sample_count):
        from specrec_core._kernels.colour import compute_delta_e76, compute_delta_e2000

        return compute_delta_e76 if formula == 76 else compute_delta_e2000
    return make_kernel(_EQUATIONS[formula])


def make_difference_kernel(formula: Formula, weights: Array, sample_count: int) -> Kernel:
    """Return a ΔE `kernel(estimate, truth, out)`, where `rows @ weights` is relative XYZ."""
    if formula == 76 and len(weights) == 3 and is_image_sized(sample_count):
        from specrec_core._kernels.colour import compute_rgb_delta_e76

        return partial(compute_rgb_delta_e76, weights)
    delta_e = select_delta_e_kernel(formula, sample_count)
    return partial(_compare_rows, delta_e, make_lab_converter(weights, sample_count))


def _compare_rows(
    delta_e: Kernel, to_lab: Callable[[Array], Array], estimate: Array, truth: Array, out: Array
) -> None:
    delta_e(to_lab(truth), to_lab(estimate), out)


def _compare_lab(formula: Formula, lab: xr.DataArray, other: xr.DataArray) -> xr.DataArray:
    for colours in (lab, other):
        require_dim(colours, "lab", "colours")
        if (size := colours.sizes["lab"]) != 3:
            raise ValueError(f"The 'lab' dimension must have size 3 (L, a, b); got {size}.")
    lab, other = _sort_lab_components(lab), _sort_lab_components(other)
    other = match_samples(other, lab, "second colours", "first")
    kernel = select_delta_e_kernel(formula, count_samples("lab", lab, other))
    return apply_along_dimension("lab", kernel, lab, other, name="colours")


def _sort_lab_components(colours: xr.DataArray) -> xr.DataArray:
    labels = colours["lab"].values.tolist()
    is_permuted = set(labels) == set("Lab") and labels != list("Lab")
    return colours.sel(lab=list("Lab")) if is_permuted else colours
