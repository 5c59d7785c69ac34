"""Fitting of methods to simulated captures of a chart or of scenes."""

import xarray as xr

from specrec_core.camera import Camera
from specrec_core.methods.base import Method
from specrec_core.methods.chart_fitting import fit_chart
from specrec_core.methods.registry import make_method

PIXELS_PER_PATCH = 16


def create_unfitted_method(
    method: str | Method, camera: Camera, scored: xr.DataArray | None = None
) -> Method:
    """Return a new `method` for `camera`, with the `scored` spectra excluded from its prior."""
    model = make_method(method, len(camera.channels), camera)
    return model if scored is None else model.unaware_of(scored)


def fit_on_chart(
    method: str | Method, camera: Camera, chart: xr.DataArray, scored: xr.DataArray | None = None
) -> Method:
    """Capture `chart` with 16 noisy pixels per patch, and fit `method` to the responses.

    Parameters
    ----------
    method : a name in `METHODS`, or an unfitted method
    camera : captures the chart
    chart : (patch, wavelength) reflectances
    scored : spectra that the model will be scored on, which are excluded from its prior

    Returns
    -------
    Method
        Fitted on the patch means, or on the pixels if its `METHODS` entry has `takes="pixels"`.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core.experiments import fit_on_chart
    >>> chart, leaves = sr.load_reflectances("aces190"), sr.load_reflectances("leaves")
    >>> camera = sr.Camera.gaussian(filters=7, noise=0.01)
    >>> fit_on_chart("pseudoinverse", camera, chart).operator_.shape
    (7, 31)
    """
    pixels = camera.capture(chart.expand_dims(pixel=PIXELS_PER_PATCH))
    return fit_chart(method, chart, pixels=pixels, camera=camera, scored=scored)


def fit_on_scenes(
    method: str | Method,
    camera: Camera,
    scenes: xr.DataArray,
    validation: xr.DataArray,
    step: int = 1,
) -> Method:
    """Capture `scenes` with `camera`, and fit `method` to the responses.

    Parameters
    ----------
    method : a name in `METHODS`, or an unfitted method, which is not modified
    camera : captures the scenes
    scenes : the spectral training images
    validation : other scenes, on which γ or the best epoch is chosen
    step : the subsampling stride along `y` and `x`

    Returns
    -------
    Method
        A fitted copy.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core.experiments import fit_on_scenes
    >>> scenes = sr.training_scenes(3)
    >>> fit_on_scenes(sr.Polynomial(2), sr.load_camera(), scenes[:2], scenes[2:]).label
    'PR2'
    """
    scenes, validation = (images.thin(y=step, x=step) for images in (scenes, validation))
    validation_pair = camera.capture(validation), validation
    return create_unfitted_method(method, camera).fit(
        camera.capture(scenes), scenes, validation=validation_pair
    )
