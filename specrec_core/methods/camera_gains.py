"""Per-channel gains of a camera model, and its consistency with the measured responses."""

import warnings
from dataclasses import dataclass

import numpy as np
import xarray as xr

from specrec_core._utils.validation import match_channels, require_wavelengths
from specrec_core.camera import Camera
from specrec_core.equations import Array
from specrec_core.methods.least_squares import LeastSquares
from specrec_core.methods.pairs import Pairs

_MAX_SAMPLES = 20_000
_MAX_COMPONENTS = 10


@dataclass(frozen=True, eq=False)
class CameraGainFit:
    weights: Array  # (wavelength, channel): the camera's, times its gain on the training data
    residual: Array  # (channel): the RMS residual of those weights
    stated_variance: Array  # (channel): of the camera's own noise, on the training data's scale
    misfit: float  # the largest residual, as a fraction of its channel's RMS response
    is_consistent: bool

    def warn_if_inconsistent(self, consequence: str) -> None:
        if not self.is_consistent:
            warnings.warn(
                f"The camera model differs from the training responses by {self.misfit:.1%}, so "
                f"{consequence}. Check that its sensitivities and illuminant match the photograph.",
                stacklevel=5,
            )


def fit_camera_gains(camera: Camera, training: Pairs) -> CameraGainFit:
    """Estimate a gain per channel, since exposure and white balance are rarely the camera's own.

    The camera is consistent with the data if the residual is small, is within the camera's stated
    noise, or is close to the residual of the best-fitting sensitivities.
    """
    if not isinstance(camera, Camera):
        raise TypeError(f"camera must be a Camera, as from load_camera; got {camera!r}.")
    require_wavelengths(training.wavelengths, camera.wavelengths, "training spectra", "camera")
    channel_indices = xr.DataArray(
        np.arange(len(training.channels)), {"channel": training.channels}
    )
    order = np.argsort(match_channels(channel_indices, camera.channels, "camera").values)
    weights = camera.weights.values[:, order]

    training = training.subsample(_MAX_SAMPLES)
    is_maximum = training.responses == training.responses.max()
    if camera.bits is not None and (is_maximum.sum() > 1 or training.responses.max() == 1):
        unclipped = np.flatnonzero(~is_maximum.any(axis=1))
        training = training.take(unclipped) if len(unclipped) > 1 else training
    measured, modelled = training.responses, training.spectra @ weights
    power = np.maximum((modelled**2).sum(axis=0), 1e-300)
    gains = (measured * modelled).sum(axis=0) / power
    residual = _compute_rms(measured - gains * modelled)
    # Round gains to 1 within their uncertainty, to keep colour exact for the stated camera.
    gains[np.abs(gains - 1) < np.maximum(4 * residual / np.sqrt(power), 1e-4)] = 1

    signal = np.maximum(_compute_rms(measured), 1e-300)
    scale = np.where(gains > 0, gains, 1)
    stated_variance = scale**2 * camera.variance(measured / scale).mean(axis=0)
    # Cap the stated noise at the observed noise, since patch means have far less than pixels.
    noise_floor = _estimate_noise_floor(training)
    max_residual = np.hypot(
        0.005 * signal, np.minimum(2 * np.sqrt(stated_variance), 3 * noise_floor)
    )
    max_residual = np.maximum(max_residual, np.minimum(1.5 * noise_floor, 0.2 * signal))
    is_consistent = bool((residual <= max_residual).all() and (gains > 0).all())
    return CameraGainFit(
        weights * gains, residual, stated_variance, float((residual / signal).max()), is_consistent
    )


def _estimate_noise_floor(training: Pairs) -> Array:
    """Return the RMS residual of the best-fitting sensitivities, for each channel."""
    count = min(_MAX_COMPONENTS, len(training) // 3, len(training.wavelengths))
    problem, basis = LeastSquares.factorise_with_basis(training.spectra, training.responses)
    residuals = training.responses - basis[:, :count] @ problem.projected[:count]
    return _compute_rms(residuals) * np.sqrt(len(training) / (len(training) - count))


def _compute_rms(values: Array) -> Array:
    return np.sqrt((values**2).mean(axis=0))
