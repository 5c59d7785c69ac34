"""Means and standard deviations over image regions: chart patches, rectangles and polygons."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from specrec_core._utils.validation import get_quantity, make_quantity_attrs
from specrec_core.equations import Array

_MIN_FINITE_FRACTION = 0.25  # of a patch's pixels


def outlined_spectra(cube: xr.DataArray | xr.Dataset, outlines: Sequence[ArrayLike]) -> xr.Dataset:
    """Return the mean and the standard deviation of the spectra within each outline.

    Parameters
    ----------
    cube : DataArray with `y`, `x` and `wavelength`
        Or a Dataset that holds it as `cube`. If it is lazy, only the outlined parts are read.
    outlines : list of lists of (x, y)
        The vertices of polygons, in the cube's ascending `x` and `y`, or else in pixel indices.
        A pixel is included if its centre is inside.

    Returns
    -------
    Dataset
        `mean` and `std` along `region` and `wavelength`, which skip NaN, and the count of `pixels`.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core.experiments import outlined_spectra
    >>> square = [(9.5, 9.5), (19.5, 9.5), (19.5, 19.5), (9.5, 19.5)]
    >>> outlined_spectra(sr.load_scene("garden", (32, 48)), [square]).pixels.item()
    100
    """
    cube = cube["cube"] if isinstance(cube, xr.Dataset) else cube
    means, deviations = np.full((2, len(outlines), cube.sizes["wavelength"]), np.nan)
    counts = np.zeros(len(outlines), int)
    for index, outline in enumerate(outlines):
        vertices = np.array(outline, dtype=float)
        if vertices.ndim != 2 or vertices.shape[1] != 2 or len(vertices) < 3:
            raise ValueError(
                f"outlines[{index}] must have three or more (x, y) vertices; got an array of shape "
                f"{vertices.shape}."
            )
        bounds = zip("xy", vertices.min(axis=0), vertices.max(axis=0), strict=True)
        box = {
            dim: slice(np.searchsorted(cube[dim], low), np.searchsorted(cube[dim], high, "right"))
            for dim, low, high in bounds
        }
        mask = _rasterise_polygon(vertices, *(cube[dim].values[box[dim]] for dim in "xy"))
        if mask.any():
            region = cube.isel(box).where(xr.DataArray(mask, dims=("y", "x")))
            statistics = compute_region_statistics(region).compute()
            means[index], deviations[index] = statistics["mean"], statistics["std"]
            counts[index] = mask.sum()
    dims, attrs = ("region", "wavelength"), make_quantity_attrs(get_quantity(cube))
    return xr.Dataset(
        {
            "mean": (dims, means, attrs),
            "std": (dims, deviations, attrs),
            "pixels": ("region", counts),
        },
        {"wavelength": cube["wavelength"].values},
    )


def compute_region_statistics(region: xr.DataArray) -> xr.Dataset:
    """Return the `mean` and `std` over `y` and `x`, skipping NaN. Lazy input stays lazy."""
    mean = region.reduce(
        lambda values, axis: average_pixels(values, ~np.isnan(values), axis),
        ("y", "x"),
        keep_attrs=True,
    )
    return xr.Dataset({"mean": mean, "std": region.astype(float).std(("y", "x"))})


def compute_patch_means(pixels: Array) -> Array:
    """Return the (patch, channel) means of (patch, pixel, channel); NaN if too few are finite."""
    is_finite = np.isfinite(pixels).all(axis=2, keepdims=True)
    return average_pixels(pixels, is_finite, 1, _MIN_FINITE_FRACTION * pixels.shape[1])


def average_pixels(
    values: Any, is_valid: Any, axis: int | tuple[int, ...], min_count: float = 1
) -> Any:
    """Return the float64 mean of the valid NumPy or Dask `values`; NaN below `min_count`."""
    counts = is_valid.sum(axis=axis)
    totals = np.where(is_valid, values, 0).sum(axis=axis, dtype=float)
    return totals / np.where(counts >= min_count, counts, np.nan)


def _rasterise_polygon(vertices: NDArray, x: NDArray, y: NDArray) -> NDArray[np.bool_]:
    """Return the (y, x) mask of the pixel centres inside a polygon, by the even-odd rule.

    `cv2.fillPoly` would add the pixels that an edge touches, and needs evenly spaced `x` and `y`.
    """
    crossings = np.zeros((len(y), len(x) + 1), bool)
    for (x0, y0), (x1, y1) in zip(vertices, np.roll(vertices, 1, axis=0), strict=True):
        rows = np.flatnonzero((y0 <= y) != (y1 <= y))
        crossings[rows, np.searchsorted(x, x0 + (x1 - x0) * (y[rows] - y0) / (y1 - y0))] ^= True
    return np.logical_xor.accumulate(crossings, axis=1)[:, :-1]
