"""The error model for unseen materials, and the conformal quantiles that set interval widths."""

from typing import NamedTuple, Self

import numpy as np

from specrec_core.equations import Array, principal_components
from specrec_core.methods.auto.novelty_detection import compute_response_scale

_QUANTILE_LEVELS = np.linspace(0, 1, 1001)
_LIGHTNESS_OFFSET = 0.03  # a fraction of white
_MIN_COMPONENT_NORM = 1e-5  # relative to the largest
_ITERATION_COUNT = 12


class LinearErrorModel(NamedTuple):
    """The error scale at each wavelength, as a linear function of features with weights >= 0.

    The local features are the slope and the curvature of the estimate at that wavelength. The
    global features are a constant, and the magnitude of each principal component of the response,
    which is amplified for a dark sample. Rough spectra excite the weak components, so they get
    wider intervals than smooth spectra.
    """

    axes: Array  # (channel, component)
    global_weights: Array  # (component and 1, wavelength)
    local_weights: Array  # (2, wavelength)
    lightness_offset: float  # the components are divided by √(mean estimate + lightness_offset)
    error_quantiles: Array  # of |error| / error scale
    correlation_factor: Array  # (normal, wavelength): normals @ this correlate as the errors do

    @classmethod
    def fit(
        cls, measured_responses: Array, responses: Array, estimates: Array, truth: Array
    ) -> Self:
        """Fit to the errors of `estimates`. `measured_responses` define the principal axes."""
        scale = compute_response_scale(measured_responses)
        axes = principal_components(measured_responses / scale, len(scale)) / scale[:, None]
        norms = np.linalg.norm(responses @ axes, axis=0)
        axes = axes[:, norms > _MIN_COMPONENT_NORM * norms.max()]
        offset = _LIGHTNESS_OFFSET * float(np.quantile(np.abs(truth).mean(axis=1), 0.99)) + 1e-100
        errors, features = truth - estimates, _compute_features(axes, offset, responses, estimates)
        weights = _fit_laplace_weights(*features, np.abs(errors) + 1e-6 * offset)
        relative = errors / _combine_features(*features, *weights)
        moments = (clipped := relative.clip(-4, 4)).T @ clipped + 1e-9 * np.eye(errors.shape[1])
        factor = np.linalg.cholesky(moments, upper=True) / np.sqrt(moments.diagonal())
        quantiles = compute_conformal_quantiles(np.abs(relative), len(errors))
        return cls(axes, *weights, offset, quantiles, factor)

    @property
    def normal_count(self) -> int:
        """The number of standard normals that `draw_errors` takes."""
        return len(self.correlation_factor)

    def widen_intervals(
        self, factor: float, responses: Array, estimates: Array, truth: Array
    ) -> Self:
        """Return a copy whose intervals are at least `factor` times what `estimates` require."""
        relative = np.abs(truth - estimates) / self.compute_error_scale(responses, estimates)
        required = factor * compute_conformal_quantiles(relative, len(relative))
        return self._replace(error_quantiles=np.maximum(self.error_quantiles, required))

    def compute_error_scale(self, responses: Array, estimates: Array) -> Array:
        features = _compute_features(self.axes, self.lightness_offset, responses, estimates)
        return _combine_features(*features, self.global_weights, self.local_weights)

    def draw_errors(self, normals: Array, responses: Array, estimates: Array) -> Array:
        """Map standard `normals` to Gaussian errors that match the 90% interval."""
        deviation = compute_gaussian_deviation(self.error_quantiles)
        relative = deviation * normals @ self.correlation_factor
        return relative * self.compute_error_scale(responses, estimates)


def compute_conformal_quantiles(values: Array, sample_count: int) -> Array:
    """Return quantiles in steps of 0.001, raised for a small `sample_count` to keep coverage."""
    levels = _QUANTILE_LEVELS ** (sample_count / (sample_count + 1))
    return np.interp(levels, np.linspace(0, 1, values.size), np.sort(values, axis=None))


def get_quantile(level: float, quantiles: Array) -> float:
    return float(np.interp(level, _QUANTILE_LEVELS, quantiles))


def compute_gaussian_deviation(quantiles: Array) -> float:
    """Return the standard deviation of the Gaussian that has the same 90% interval."""
    return get_quantile(0.9, quantiles) / 1.645


def _compute_features(
    axes: Array, lightness_offset: float, responses: Array, estimates: Array
) -> tuple[Array, Array]:
    """Return the global (sample, feature) and the local (2, sample, wavelength) features."""
    lightness = estimates.mean(axis=1, keepdims=True).clip(0) + lightness_offset
    components = np.abs(responses @ axes) / np.sqrt(lightness)
    differences = np.diff(estimates, prepend=estimates[:, :1], append=estimates[:, -1:])
    left, right = differences[:, :-1], differences[:, 1:]
    slope, curvature = np.abs(left) + np.abs(right), np.abs(right - left)
    return np.column_stack([components, np.ones(len(responses))]), np.stack([slope, curvature])


def _combine_features(
    global_features: Array, local_features: Array, global_weights: Array, local_weights: Array
) -> Array:
    local_sum = np.einsum("isw,iw->sw", local_features, local_weights)
    return global_features @ global_weights + local_sum


def _fit_laplace_weights(
    global_features: Array, local_features: Array, absolute_errors: Array
) -> tuple[Array, Array]:
    """Maximise the Laplace likelihood by multiplicative updates, which keep the weights > 0."""
    initial_term = absolute_errors.mean(axis=0) / (global_features.shape[1] + 2)
    global_weights = initial_term / global_features.mean(axis=0)[:, None]
    global_weights[-1] /= 10  # the constant is only a floor for black; it separates no samples
    local_weights = initial_term / (local_features.mean(axis=1) + 1e-3 * initial_term)
    for _ in range(_ITERATION_COUNT):
        scales = _combine_features(global_features, local_features, global_weights, local_weights)
        inverse = 1 / scales
        ratios = absolute_errors * inverse * inverse
        global_weights *= (global_features.T @ ratios) / (global_features.T @ inverse)
        numerator = np.einsum("isw,sw->iw", local_features, ratios)
        local_weights *= numerator / (np.einsum("isw,sw->iw", local_features, inverse) + 1e-300)
    return global_weights, local_weights
