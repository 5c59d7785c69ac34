"""Error metrics between estimated and true spectra. The equations are in equations.py.

Samples are matched by their labels, and a sample with NaN gives NaN.
"""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from specrec_core import equations
from specrec_core._utils.blockwise import (
    Kernel,
    apply_along_dimension,
    count_samples,
    is_image_sized,
    make_kernel,
)
from specrec_core._utils.validation import match_spectra
from specrec_core.colour.colorimetry import (
    Observer,
    compute_relative_xyz_weights,
    select_visible_bands,
)
from specrec_core.colour.difference import Formula, make_difference_kernel
from specrec_core.colour.illuminants import Illuminant, Illuminants, map_illuminants
from specrec_core.equations import Array


def mse(estimate: xr.DataArray, truth: xr.DataArray) -> xr.DataArray:
    """Return the mean squared error. Ribés and Schmitt's "RMS" figures have this magnitude.

    Parameters
    ----------
    estimate, truth : DataArray with `wavelength`
        Spectra on one grid.

    Returns
    -------
    DataArray
        The error of each sample, without `wavelength`.

    Examples
    --------
    >>> import specrec_core as sr
    >>> truth = sr.as_spectra([0.2, 0.4], [500, 600])
    >>> round(float(sr.mse(truth + 0.1, truth)), 4)
    0.01
    """
    return _compute_metric("mse", estimate, truth)


def rmse(estimate: xr.DataArray, truth: xr.DataArray) -> xr.DataArray:
    """Return the root mean squared error.

    Parameters
    ----------
    estimate, truth : DataArray with `wavelength`
        Spectra on one grid.

    Returns
    -------
    DataArray
        The error of each sample, without `wavelength`.

    Examples
    --------
    >>> import specrec_core as sr
    >>> truth = sr.as_spectra([0.2, 0.4], [500, 600])
    >>> round(float(sr.rmse(truth + 0.1, truth)), 4)
    0.1
    """
    return (mse(estimate, truth) ** 0.5).rename("rmse")


def mae(estimate: xr.DataArray, truth: xr.DataArray) -> xr.DataArray:
    """Return the mean absolute error.

    Parameters
    ----------
    estimate, truth : DataArray with `wavelength`
        Spectra on one grid.

    Returns
    -------
    DataArray
        The error of each sample, without `wavelength`.

    Examples
    --------
    >>> import specrec_core as sr
    >>> truth = sr.as_spectra([0.2, 0.4], [500, 600])
    >>> round(float(sr.mae(truth + 0.1, truth)), 4)
    0.1
    """
    return _compute_metric("mae", estimate, truth)


def mrae(estimate: xr.DataArray, truth: xr.DataArray) -> xr.DataArray:
    """Return the mean relative absolute error: the mean of |estimate − truth| / max(truth, 0.001).

    Parameters
    ----------
    estimate, truth : DataArray with `wavelength`
        Spectra on one grid.

    Returns
    -------
    DataArray
        The error of each sample, without `wavelength`.

    Examples
    --------
    >>> import specrec_core as sr
    >>> truth = sr.as_spectra([0.2, 0.4], [500, 600])
    >>> round(float(sr.mrae(truth + 0.1, truth)), 4)
    0.375
    """
    return _compute_metric("mrae", estimate, truth)


def gfc(estimate: xr.DataArray, truth: xr.DataArray) -> xr.DataArray:
    """Return the goodness-of-fit coefficient: 1 for spectra that differ only in scale.

    Parameters
    ----------
    estimate, truth : DataArray with `wavelength`
        Spectra on one grid.

    Returns
    -------
    DataArray
        The cosine between each pair, from 0 to 1, without `wavelength`. Black gives NaN.

    Examples
    --------
    >>> import specrec_core as sr
    >>> truth = sr.as_spectra([0.2, 0.4], [500, 600])
    >>> round(float(sr.gfc(truth + 0.1, truth)), 4)
    0.9971
    """
    return _compute_metric("gfc", estimate, truth)


def spectral_angle(estimate: xr.DataArray, truth: xr.DataArray) -> xr.DataArray:
    """Return the angle between two spectra (SAM): 0 for spectra that differ only in scale.

    Parameters
    ----------
    estimate, truth : DataArray with `wavelength`
        Spectra on one grid.

    Returns
    -------
    DataArray
        The angle of each pair in degrees, without `wavelength`. Black gives NaN.

    Examples
    --------
    >>> import specrec_core as sr
    >>> truth = sr.as_spectra([0.2, 0.4], [500, 600])
    >>> round(float(sr.spectral_angle(truth + 0.1, truth)), 4)
    4.3987
    """
    return _compute_metric("spectral_angle", estimate, truth)


def psnr(estimate: xr.DataArray, truth: xr.DataArray, peak: float = 1.0) -> xr.DataArray:
    """Return the peak signal-to-noise ratio, from the mean squared error over all bands and pixels.

    Parameters
    ----------
    estimate, truth : DataArray with `wavelength`
        Spectra on one grid. NaN pixels are ignored.
    peak : float
        The largest possible value. Give it for radiance that is not scaled to 1.

    Returns
    -------
    DataArray
        Decibels for each image or patch, without `wavelength`, `y` and `x`.

    Examples
    --------
    >>> import specrec_core as sr
    >>> truth = sr.as_spectra([0.2, 0.4], [500, 600])
    >>> round(float(sr.psnr(truth + 0.01, truth)), 4)
    40.0
    """
    _require_positive_peak(peak)
    errors = mse(estimate, truth)
    errors = errors.mean([dim for dim in ("y", "x") if dim in errors.dims])
    return xr.apply_ufunc(equations.psnr, errors, peak, dask="parallelized").rename("psnr")


def ssim(estimate: xr.DataArray, truth: xr.DataArray, peak: float = 1.0) -> xr.DataArray:
    """Return the structural similarity: `equations.ssim`, averaged over pixels and bands.

    Parameters
    ----------
    estimate, truth : DataArray with `y`, `x` and `wavelength`
        At least 11 × 11 pixels. Windows that touch a NaN pixel are ignored.
    peak : float
        The largest possible value. Give it for radiance that is not scaled to 1.

    Returns
    -------
    DataArray
        One value for each image, which is 1 if the two are the same.

    Examples
    --------
    >>> import numpy as np
    >>> import specrec_core as sr
    >>> cube = sr.as_spectra(np.full((16, 16, 2), 0.4), [500, 600])
    >>> round(float(sr.ssim(cube / 2, cube)), 2)
    0.8
    """
    _require_positive_peak(peak)
    truth = match_spectra(truth, estimate).assign_coords(wavelength=estimate["wavelength"])
    for cube in (estimate, truth):
        if min(cube.sizes.get("y", 0), cube.sizes.get("x", 0)) < 11:
            raise ValueError(
                f"SSIM needs images of at least 11 × 11 along 'y' and 'x'; got {dict(cube.sizes)}."
            )
    band_chunks = {"y": -1, "x": -1, "wavelength": 1}
    bands = xr.apply_ufunc(
        partial(_compute_mean_ssim, peak),
        *(cube.chunk(band_chunks) if cube.chunks else cube for cube in (estimate, truth)),
        input_core_dims=[["y", "x"]] * 2,
        vectorize=True,
        dask="parallelized",
        output_dtypes=[float],
        keep_attrs=False,
    )
    return bands.mean("wavelength").rename("ssim")


def colour_accuracy(
    estimate: xr.DataArray,
    truth: xr.DataArray,
    illuminant: Illuminants = "D65",
    formula: Formula = 2000,
    observer: Observer = 2,
) -> xr.DataArray:
    """Return the ΔE between the estimated and the true reflectance under an illuminant.

    Parameters
    ----------
    estimate, truth : DataArray with `wavelength`
        Reflectances on one grid, which covers at least 420–680 nm.
    illuminant : str, DataArray, or a list or dict of them
        A name from `list_illuminants()`, or a measured spectrum. Several add the dimension
        `illuminant`.
    formula : {76, 94, 2000}
        The ΔE formula. For ΔE94 the truth is the reference.
    observer : {2, 10}
        The CIE 1931 2° or the CIE 1964 10° observer.

    Returns
    -------
    DataArray
        The ΔE of each sample, without `wavelength`.

    Examples
    --------
    >>> import specrec_core as sr
    >>> chart = sr.load_reflectances("colorchecker24")
    >>> sr.colour_accuracy(chart + 0.01, chart, ["D65", "A", "FL11"]).shape
    (3, 24)
    """
    truth, _ = select_visible_bands(match_spectra(truth, estimate))
    estimate, grid = select_visible_bands(estimate)

    def compute_delta_e(illuminant: Illuminant) -> xr.DataArray:
        weights = compute_relative_xyz_weights(grid, illuminant, observer)
        sample_count = count_samples("wavelength", estimate, truth)
        kernel = make_difference_kernel(formula, weights, sample_count)
        return apply_along_dimension("wavelength", kernel, estimate, truth, name="spectra")

    return map_illuminants(illuminant, compute_delta_e).rename("delta_e")


def improvement(before: Any, after: Any) -> Any:
    """Return 100 (before − after) / before: equation 2 of Ribés and Schmitt.

    Parameters
    ----------
    before, after : float, array or DataArray
        Errors. Labelled ones must have the same labels.

    Returns
    -------
    float, array or DataArray
        The gain in percent.

    Examples
    --------
    >>> import specrec_core as sr
    >>> round(sr.improvement(0.0010810, 0.0005168), 1)
    52.2
    """
    with xr.set_options(arithmetic_join="exact"):
        return equations.improvement(before, after)


def select_error_kernel(metric: str, sample_count: int) -> Kernel:
    """Return `kernel(estimate, truth, out)` for the function of equations.py named `metric`."""
    if metric in ("mse", "mae", "mrae") and is_image_sized(sample_count):
        from specrec_core._kernels.metrics import compute_mean_errors

        return partial(compute_mean_errors, metric == "mse", metric == "mrae")
    return make_kernel(getattr(equations, metric))


def _compute_metric(metric: str, estimate: xr.DataArray, truth: xr.DataArray) -> xr.DataArray:
    truth = match_spectra(truth, estimate)
    kernel = select_error_kernel(metric, count_samples("wavelength", estimate, truth))
    errors = apply_along_dimension("wavelength", kernel, estimate, truth, name="spectra")
    return errors.rename(metric)


def _compute_mean_ssim(peak: float, estimate: Array, truth: Array) -> float:
    similarities = equations.ssim(estimate.astype(float), truth.astype(float), peak)
    valid = similarities[~np.isnan(similarities)]
    return float(valid.mean()) if valid.size else np.nan


def _require_positive_peak(peak: float) -> None:
    if not peak > 0:
        raise ValueError(f"peak, the largest possible value, must be > 0; got {peak}.")
