"""Build a camera from measured sensitivities, on the wavelengths to estimate."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from specrec_core._utils.errors import InputError
from specrec_core._utils.validation import describe_grid, get_wavelengths
from specrec_core.calibration.errors import CaptureError, describe_input
from specrec_core.camera import Camera
from specrec_core.colour.illuminants import Illuminant
from specrec_core.spectra import VISIBLE, resample


def camera_from_curves(
    curves: xr.DataArray,
    wavelengths: ArrayLike = VISIBLE,
    illuminant: Illuminant | None = None,
    cut: bool = False,
) -> Camera:
    """Return a camera on `wavelengths`. Substantial sensitivity outside them requires `cut`.

    Parameters
    ----------
    curves : (wavelength, channel), from `read_sensitivities`
    wavelengths : those to estimate, in nanometres
    illuminant : as for `Camera`
    cut : whether a filter or the illuminant excludes all light outside `wavelengths`

    Returns
    -------
    camera : which keeps the path of its file, for a model's provenance

    >>> import specrec_core as sr
    >>> from specrec_core.experiments import camera_from_curves
    >>> camera_from_curves(sr.load_camera().sensitivities, [450, 500, 550], cut=True).weights.shape
    (3, 3)
    """
    measured, grid = get_wavelengths(curves, "sensitivities"), np.asarray(wavelengths)
    subject = f"The {describe_input('sensitivities', curves)} have {describe_grid(measured)}"
    try:
        resampled = resample(curves, grid, cut=True)
    except ValueError as error:
        raise CaptureError(
            f"{subject}, which cannot give {describe_grid(grid)}. "
            "Choose wavelengths within their range.",
            "camera",
        ) from error
    try:
        resampled = resampled if cut else resample(curves, grid)
    except ValueError as error:
        cause = InputError(
            f"{subject}, and are sensitive outside {describe_grid(grid)}. Choose a wider range of "
            "wavelengths, or cut the curves if a filter or the illuminant excludes that light",
            "to cut them, pass cut=True.",
            ("cut",),
        )
        raise CaptureError.from_error(cause, "camera") from error
    return Camera(resampled, illuminant)
