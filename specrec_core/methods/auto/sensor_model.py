"""A forward model from spectra to noisy responses, fitted so that `Auto` can simulate pairs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from specrec_core._utils.validation import match_channels
from specrec_core.camera import Camera
from specrec_core.equations import Array
from specrec_core.methods.auto.augmentation import compute_matern_basis
from specrec_core.methods.auto.noise import PixelNoise, draw_noise, reorder_noise_channels
from specrec_core.methods.auto.ridge_cv import fit_ridge_cv
from specrec_core.methods.camera_gains import fit_camera_gains
from specrec_core.methods.pairs import Pairs

_SENSITIVITY_LENGTH_SCALE = 40  # nm
# Multiples of the mean response. They range from noise that is proportional to the signal, as from
# uneven illumination, to constant noise.
_NOISE_FLOORS = (0.03, 0.15, 0.6, 3.0, 100.0)


@dataclass(frozen=True, eq=False)
class SensorModel:
    weights: Array  # (wavelength, channel)
    offset: Array  # (channel): flare and black level
    residuals: Array  # (sample, channel): of the training responses, while held out
    modelled: Array  # (sample, channel): the model's values for the training responses
    uses_camera: bool  # whether `weights` come from the given camera
    description: str  # the source of `weights`, as a clause of `Auto.approach_`
    noise: PixelNoise  # of single pixels; zero if unknown
    is_fitted_on_means: bool  # whether the training responses are known to be free of `noise`

    @property
    def relative_residual(self) -> float:
        """The RMS residual as a fraction of the RMS response."""
        return float(np.linalg.norm(self.residuals) / (np.linalg.norm(self.modelled) + 1e-200))

    @cached_property
    def variance(self) -> Array:
        """The mean variance of each channel of a single pixel, from noise and residuals."""
        combine = np.add if self.is_fitted_on_means else np.maximum
        return combine(self._residual_variance, self._pixel_variance)

    @cached_property
    def missing_noise_fraction(self) -> Array:
        """The fraction of each channel's pixel variance that the training responses lack."""
        return (self.variance - self._residual_variance) / (self._pixel_variance + 1e-300)

    def simulate_responses(self, spectra: Array, rng: np.random.Generator) -> Array:
        """Return responses with pixel noise, plus any excess variance of the training residuals."""
        clean = spectra @ self.weights + self.offset
        floor, mixing = self._excess_noise_model
        excess = rng.standard_normal((len(clean), len(mixing))) @ mixing * (np.abs(clean) + floor)
        return clean + excess + draw_noise(self.noise, clean, rng)

    def add_missing_noise(self, responses: Array, rng: np.random.Generator) -> Array:
        """Return the training `responses` with as much noise as single pixels have."""
        noise = draw_noise(self.noise, responses, rng)
        return responses + np.sqrt(self.missing_noise_fraction) * noise

    @cached_property
    def _residual_variance(self) -> Array:
        return (self.residuals**2).mean(axis=0)

    @cached_property
    def _pixel_variance(self) -> Array:
        return self.noise.variance(self.modelled).mean(axis=0)

    @cached_property
    def _excess_noise_model(self) -> tuple[Array, Array]:
        """(floor, mixing): residuals beyond pixel noise are normals @ mixing·(response + floor)."""
        level = np.maximum(np.abs(self.modelled).mean(axis=0), 1e-100)
        floors = (multiple * level for multiple in _NOISE_FLOORS)
        floor = min(floors, key=self._compute_negative_log_likelihood)
        relative = self.residuals / (np.abs(self.modelled) + floor)
        # Few samples overestimate the correlation of the channels, so shrink it towards zero.
        shrinkage = len(level) / (len(level) + len(relative))
        correlated = np.linalg.qr(relative, mode="r") * np.sqrt((1 - shrinkage) / len(relative))
        independent = np.diag(np.sqrt(shrinkage * (relative**2).mean(axis=0)))
        excess = (self.variance - self._pixel_variance) / (self._residual_variance + 1e-300)
        return floor, np.vstack([correlated, independent]) * np.sqrt(excess)

    def _compute_negative_log_likelihood(self, floor: Array) -> float:
        """Score the residuals as noise whose deviation is proportional to response + `floor`."""
        scales = np.abs(self.modelled) + floor
        variances = ((self.residuals / scales) ** 2).mean(axis=0)
        return float(np.log(scales).mean() + np.log(variances + 1e-200).mean() / 2)


def fit_sensor_model(
    camera: Camera | None, noise: PixelNoise | None, training: Pairs, folds: NDArray
) -> SensorModel:
    """Use `camera` if it explains `training`, or else estimate smooth sensitivities.

    The pixel noise is `noise` if given, or else the camera's, on the scale of the responses.
    """
    responses, fit = training.responses, camera and fit_camera_gains(camera, training)
    on_means = noise is not None and len(np.unique(training.groups)) == len(training)
    zeros = np.zeros(len(training.channels))
    if noise:
        noise = reorder_noise_channels(noise, training.channels)
    elif camera and fit:
        noise = _scale_camera_noise(camera, fit.weights, training.channels)
    else:
        noise = PixelNoise(zeros, zeros, np.eye(len(zeros)), training.channels)
    if fit and fit.is_consistent:
        modelled = training.spectra @ fit.weights
        is_clipped = (responses == responses.max()) & (modelled > responses)
        residuals = np.where(is_clipped, 0, responses - modelled)
        source = "the camera's sensitivities, which explain the training responses"
        return SensorModel(fit.weights, zeros, residuals, modelled, True, source, noise, on_means)
    reason = "no camera was given"
    if fit:
        reason = f"the camera misses the training responses by {fit.misfit:.1%}"
    source = f"sensitivities estimated from the samples, because {reason}"
    return SensorModel(*_estimate_sensitivities(training, folds), False, source, noise, on_means)


def _scale_camera_noise(camera: Camera, weights: Array, channels: NDArray) -> PixelNoise:
    """Return the camera's noise for responses that have the gain of `weights`."""
    white = match_channels(camera.weights, channels, "training set").values.sum(axis=0)
    gains = np.abs(weights.sum(axis=0)) / np.maximum(np.abs(white), 1e-300)
    return reorder_noise_channels(PixelNoise.of(camera), channels).scaled(gains)


def _estimate_sensitivities(training: Pairs, folds: NDArray) -> tuple[Array, Array, Array, Array]:
    """Return (weights, offset, residuals, modelled), as `SensorModel` defines them."""
    responses, spectra = training.responses, training.spectra
    basis = compute_matern_basis(training.wavelengths, _SENSITIVITY_LENGTH_SCALE)
    features = spectra @ basis.T
    constant = 0.1 * np.sqrt((features**2).sum(axis=1).mean())
    features = np.column_stack([features, np.full(len(features), constant)])
    # Each channel has a separate penalty, so that one noisy channel does not over-smooth the rest.
    fits = [fit_ridge_cv(features, channel[:, None], folds) for channel in responses.T]
    operator = np.hstack([fit.operator for fit in fits])
    residuals = responses - np.hstack([fit.held_out for fit in fits])
    return basis.T @ operator[:-1], constant * operator[-1], residuals, features @ operator
