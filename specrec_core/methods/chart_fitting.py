"""Fitting of a method to a chart's patch means or pixels."""

from typing import TYPE_CHECKING, Any

import xarray as xr

from specrec_core.camera import Camera
from specrec_core.methods.base import Method
from specrec_core.methods.protocols import SupportsPixelNoise
from specrec_core.methods.registry import METHODS, Takes, make_method

if TYPE_CHECKING:
    from specrec_core.methods.auto.noise import PixelNoise


def fit_chart(
    method: str | Any,
    spectra: xr.DataArray,
    *,
    means: xr.DataArray | None = None,
    pixels: xr.DataArray | None = None,
    camera: Camera | None = None,
    scored: xr.DataArray | None = None,
    noise: PixelNoise | None = None,
    prefer_pixels: bool = False,
    takes: Takes | None = None,
) -> Method:
    """Return a new instance of `method`, fitted to a chart's patch means or pixels.

    Parameters
    ----------
    method : str, Method or estimator
        As for `make_method`. An instance is not modified.
    spectra : DataArray
        (patch, wavelength).
    means, pixels : DataArray, optional
        The responses, as (patch, channel) and (patch, pixel, channel). At least one is required.
        `means` defaults to `pixels.mean("pixel")`.
    camera : Camera, optional
        For a method that is given by name.
    scored : DataArray, optional
        Spectra that the model will be scored on. They are excluded from its prior.
    noise : PixelNoise, optional
        Passed to a method that implements `SupportsPixelNoise`, and ignored by any other.
    prefer_pixels : bool
        Whether to fit on `pixels` if the method does not implement `SupportsPixelNoise`, and so
        can learn the noise only from the data.
    takes : {"means", "pixels"}, optional
        The input to fit on. Defaults to `METHODS[method].takes` for a name, and otherwise "means".

    Raises
    ------
    ValueError
        If the method requires images, or requires pixels and `pixels` is None.
    """
    responses = pixels if means is None else means
    if responses is None:
        raise TypeError("means or pixels must be given; got None for both.")
    model = make_method(method, responses.sizes["channel"], camera)
    entry = METHODS[method] if isinstance(method, str) else None
    takes = takes or (entry.takes if entry else "means")
    if takes == "images" or (takes == "pixels" and pixels is None):
        raise ValueError(
            f"{entry.title if entry else model.label} learns from {takes}, which this chart does "
            "not provide. Choose another method, such as auto."
        )
    if scored is not None:
        model = model.unaware_of(scored)
    if isinstance(model, SupportsPixelNoise):
        model = model._with_pixel_noise(noise)
    elif prefer_pixels:
        takes = "pixels"
    if takes == "pixels" and pixels is not None:
        return model.fit(pixels, spectra)
    return model.fit(responses.mean("pixel") if means is None else means, spectra)
