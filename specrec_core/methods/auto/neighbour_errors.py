"""The error model for training materials: weighted held-out errors of neighbouring responses."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from specrec_core.equations import Array
from specrec_core.methods.auto._kernels.distances import (
    compute_squared_distances,
    convert_distances_to_weights,
)
from specrec_core.methods.auto.novelty_detection import compute_response_scale, embed_responses
from specrec_core.methods.auto.prediction_intervals import (
    compute_conformal_quantiles,
    compute_gaussian_deviation,
    get_quantile,
)

_MAX_ANCHORS, _MAX_CALIBRATION_SAMPLES = 512, 4_000
_NEIGHBOUR_COUNT = 10
_TILE_SIZE = 128


class NeighbourErrorModel(NamedTuple):
    """Held-out errors, each located at its embedded response and divided by its brightness."""

    response_scale: Array  # (channel)
    anchors: Array  # (anchor, channel)
    errors: Array  # (anchor, wavelength)
    bandwidth: float  # the squared distance over which errors are similar
    error_quantiles: Array  # of |error| / standard deviation

    @classmethod
    def fit(cls, responses: Array, errors: Array, folds: NDArray, user_count: int) -> Self:
        """Fit to all rows, and calibrate the width on the first `user_count`: the user's data."""
        scale = compute_response_scale(responses[:user_count])
        errors = errors / _compute_brightness(responses, scale)
        rows = _select_evenly(len(errors), _MAX_ANCHORS)
        anchors = embed_responses(responses[rows], scale)
        sorted_distances = np.sort(compute_squared_distances(anchors, anchors))
        bandwidth = np.median(sorted_distances[:, min(_NEIGHBOUR_COUNT, len(rows) - 1)]) + 1e-9

        tested = _select_evenly(user_count, _MAX_CALIBRATION_SAMPLES)
        distances = compute_squared_distances(embed_responses(responses[tested], scale), anchors)
        distances[folds[tested, None] == folds[rows]] = np.inf  # exclude anchors of the same fold
        weights = convert_distances_to_weights(distances, bandwidth)
        ratios = np.abs(errors[tested]) / np.sqrt(weights @ errors[rows] ** 2 + 1e-200)
        quantiles = compute_conformal_quantiles(ratios, user_count)
        return cls(scale, anchors, errors[rows], float(bandwidth), quantiles)

    @property
    def normal_count(self) -> int:
        """The number of standard normals that `draw_errors` takes."""
        return len(self.anchors)

    def compute_half_width(self, level: float, responses: Array) -> Array:
        """Return half the width of the interval at `level`, in the dtype of `responses`."""
        scale = np.abs(self.errors).max() + 1e-300  # low radiance would underflow in float32
        squares = ((self.errors / scale) ** 2).astype(responses.dtype)
        variances = np.concatenate([tile @ squares for tile in self._iterate_weights(responses)])
        scale *= get_quantile(level, self.error_quantiles)
        return np.sqrt(variances) * (scale * _compute_brightness(responses, self.response_scale))

    def draw_errors(self, normals: Array, responses: Array) -> Array:
        """Map standard `normals` to Gaussian errors that match the 90% interval."""
        errors = normals[:, None] * self.errors * compute_gaussian_deviation(self.error_quantiles)
        tiles = [np.sqrt(weights) @ errors for weights in self._iterate_weights(responses)]
        return np.concatenate(tiles) * _compute_brightness(responses, self.response_scale)

    def _iterate_weights(self, responses: Array) -> Iterator[Array]:
        """Yield the (response, anchor) weights of each tile of `responses`."""
        points = embed_responses(responses, self.response_scale)
        anchors = self.anchors.astype(responses.dtype)
        for start in range(0, len(points), _TILE_SIZE):
            tile = points[start : start + _TILE_SIZE].astype(responses.dtype)
            distances = compute_squared_distances(tile, anchors)
            yield convert_distances_to_weights(distances, self.bandwidth)


def _compute_brightness(responses: Array, scale: Array) -> Array:
    return np.sqrt(np.abs(responses / scale).mean(axis=1, keepdims=True) + 0.01)


def _select_evenly(row_count: int, max_count: int) -> NDArray:
    """Return at most `max_count` evenly spaced indices below `row_count`."""
    return np.linspace(0, row_count - 1, min(row_count, max_count)).astype(int)
