"""Estimate a photograph's cube, prediction intervals, unfamiliar pixels and region spectra."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from specrec_core.calibration.preprocessing import prepare_photograph
from specrec_core.calibration.region_statistics import compute_region_statistics
from specrec_core.methods.base import Method
from specrec_core.methods.protocols import SupportsInterval, SupportsUnfamiliar

type Box = Sequence[float]

_METADATA_ATTRS = ("method", "limits", "warnings", "notes", "provenance")


def reconstruct_cube(model: Method, image: xr.DataArray, **settings: Any) -> xr.DataArray:
    """Estimate the spectrum of every pixel.

    Parameters
    ----------
    model : from `calibrate` or `load_model`
    image : (y, x, channel), from `read_image` or `prepare_photograph`
    **settings : `dark`, `flat`, `exposure`, `align`, `denoise` and `force`, as for
        `prepare_photograph`

    Returns
    -------
    cube : (y, x, wavelength), for `write_cube` and `write_image`, with the `attrs` of
        `prepare_photograph`. Dask-backed input stays lazy, and NaN pixels stay NaN

    >>> from specrec_core import experiments as ex
    >>> model = ex.calibrate(ex.chart_from_photograph(ex.load_example("chart")), "pca")
    >>> ex.reconstruct_cube(model, ex.load_example("painting")).shape
    (320, 480, 31)
    """
    responses = prepare_photograph(model, image, **settings)
    return _attach_metadata(model.predict(responses), responses)


def reconstruct_intervals(
    model: Method, image: xr.DataArray, level: float = 0.9, **settings: Any
) -> xr.Dataset:
    """Estimate a prediction interval for the spectrum of every pixel.

    Parameters
    ----------
    model : `Auto`, or another method that defines `interval(responses, level)`
    image, **settings : as for `reconstruct_cube`
    level : the fraction of true values that the bounds should contain

    Returns
    -------
    bounds : the cubes `lower` and `upper`, each for `write_cube`

    >>> import specrec_core as sr
    >>> from specrec_core.experiments import reconstruct_intervals
    >>> camera, spectra = sr.load_camera(), sr.load_reflectances("colorchecker24")
    >>> model = sr.Auto().fit(camera.capture(spectra), spectra)
    >>> list(reconstruct_intervals(model, camera.capture(sr.load_scene("garden", (32, 32)))))
    ['lower', 'upper']
    """
    if not isinstance(model, SupportsInterval):
        raise ValueError(
            "Only the method Auto, or a method that defines `interval`, gives intervals; "
            f"got {model.label}."
        )
    responses = prepare_photograph(model, image, **settings)
    bounds = model.interval(responses, level)
    for name in ("lower", "upper"):
        method = f"The {name} bound of a {100 * level:g}% interval. {responses.attrs['method']}"
        bounds[name] = _attach_metadata(bounds[name], responses).assign_attrs(method=method)
    return bounds


def unfamiliar_mask(model: Method, image: xr.DataArray, **settings: Any) -> xr.DataArray:
    """Flag the pixels whose responses are outside the model's training distribution.

    Parameters
    ----------
    model : `Auto`, or another method that defines `unfamiliar(responses)`
    image, **settings : as for `reconstruct_cube`

    Returns
    -------
    mask : (y, x), true where the estimate is an extrapolation, for `write_mask`

    >>> import specrec_core as sr
    >>> from specrec_core.experiments import unfamiliar_mask
    >>> camera, spectra = sr.load_camera(), sr.load_reflectances("colorchecker24")
    >>> model = sr.Auto().fit(camera.capture(spectra), spectra)
    >>> unfamiliar_mask(model, camera.capture(sr.load_scene("garden", (32, 32)))).shape
    (32, 32)
    """
    if not isinstance(model, SupportsUnfamiliar):
        raise ValueError(
            "Only the method Auto, or a method that defines `unfamiliar`, flags unfamiliar pixels; "
            f"got {model.label}."
        )
    responses = prepare_photograph(model, image, **settings)
    return _attach_metadata(model.unfamiliar(responses), responses)


def region_spectra(
    model: Method,
    image: xr.DataArray,
    regions: Mapping[str, Box] | Sequence[Box],
    level: float = 0.9,
    **settings: Any,
) -> xr.Dataset:
    """Estimate the mean spectrum of each rectangle in `regions`, excluding masked pixels.

    Parameters
    ----------
    model, image, **settings : as for `reconstruct_cube`
    regions : a list, or a dict by name. Each is (left, top, right, bottom) in pixels, with the
        right and bottom exclusive, or one pixel's (x, y)
    level : of the interval

    Returns
    -------
    spectra : along `patch`: the mean `estimate`, for `write_spectra`, the standard `deviation`
        of the pixels, and their count, `pixels`. A method with `interval`, such as `Auto`, adds
        the means of the pixels' `lower` and `upper` bounds

    >>> from specrec_core import experiments as ex
    >>> model = ex.calibrate(ex.chart_from_photograph(ex.load_example("chart")), "pca")
    >>> regions = {"leaf": (10, 20, 30, 25)}
    >>> ex.region_spectra(model, ex.load_example("painting"), regions)["pixels"].item()
    100
    """
    if not isinstance(regions, Mapping):
        regions = {
            f"{n} ({', '.join(f'{v:g}' for v in box)})": box for n, box in enumerate(regions, 1)
        }
    if not regions:
        raise ValueError("regions must have at least one (left, top, right, bottom); got none.")
    responses = prepare_photograph(model, image, **settings)
    crops = [_crop_region(name, box, responses) for name, box in regions.items()]
    rows = [_estimate_region(model, crop, level) for crop in crops]
    table = xr.concat(rows, "patch").assign_coords(patch=list(regions))
    table = table.map(_attach_metadata, args=[responses], keep_attrs=False)
    return _attach_metadata(table, responses)


def _estimate_region(model: Method, responses: xr.DataArray, level: float) -> xr.Dataset:
    responses = responses if responses.chunks else responses.chunk(y=256)
    cube = model.predict(responses)
    statistics = compute_region_statistics(cube)
    variables = {"estimate": statistics["mean"]}
    if isinstance(model, SupportsInterval):
        for name, bound in model.interval(responses, level).items():
            variables[str(name)] = compute_region_statistics(bound)["mean"]
    variables["deviation"] = statistics["std"]
    variables["pixels"] = cube.isel(wavelength=0, drop=True).count()
    return xr.Dataset(variables).compute()


def _crop_region(name: str, box: Box, image: xr.DataArray) -> xr.DataArray:
    values, size = np.array(box, dtype=float), (image.sizes["x"], image.sizes["y"])
    if values.shape == (2,):
        values = np.r_[np.floor(values), np.floor(values) + 1]
    if values.shape != (4,):
        raise ValueError(
            f"The region {name} must be (left, top, right, bottom) or (x, y); got {box}."
        )
    start, stop = np.sort(values.reshape(2, 2), axis=0).round()
    if not ((start >= 0) & (start < stop) & (stop <= size)).all():
        raise ValueError(
            f"The region {name} is empty or reaches outside the {size[0]} × {size[1]} photograph; "
            f"got {box}."
        )
    return image.isel(x=slice(int(start[0]), int(stop[0])), y=slice(int(start[1]), int(stop[1])))


def _attach_metadata[Data: (xr.DataArray, xr.Dataset)](
    result: Data, responses: xr.DataArray
) -> Data:
    result = result.assign_attrs({key: responses.attrs[key] for key in _METADATA_ATTRS})
    result.attrs.pop("prepared", None)
    return result
