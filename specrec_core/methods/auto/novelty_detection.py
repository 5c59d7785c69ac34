"""Detection of responses that lie far from all training responses."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from specrec_core.equations import Array
from specrec_core.methods.auto._kernels.distances import (
    compute_squared_distances,
    flag_distant_points,
)

_MAX_LANDMARKS, _NOISE_SAMPLE_COUNT = 400, 500
# RMS differences over the channels of `embed_responses`. 0.05 is a tenth of a typical response.
_MAX_RADIUS, _CHROMA_RADIUS_LIMITS = 0.4, (0.035, 0.2)


class NoveltyDetector(NamedTuple):
    """The training responses, subsampled to landmarks, with an ellipsoid around each landmark.

    A grey ramp has wide gaps in lightness and none in chroma, so the two have separate radii.
    """

    response_scale: Array  # (channel)
    landmarks: Array  # (landmark, channel), embedded and with chroma scaled
    squared_radius: float  # a point farther than this from every landmark is novel
    chroma_weight: float = 1.0  # of a difference in chroma, relative to one in lightness

    @classmethod
    def fit(cls, responses: Array, add_noise: Callable[[Array], Array]) -> Self:
        """Fit to training `responses`, which `add_noise` converts to those of single pixels."""
        scale, channel_count = compute_response_scale(responses), responses.shape[1]
        landmarks = _sample_farthest_points(embed_responses(responses, scale))
        # Both radii are squared.
        radius = 1.5**2 * np.quantile(_compute_neighbour_distances(landmarks), 0.95)
        radius = min(radius, _MAX_RADIUS**2 * channel_count)
        chroma_radius = 4**2 * np.median(_compute_neighbour_distances(_get_chroma(landmarks)))
        chroma_radius = np.clip(chroma_radius, *channel_count * np.square(_CHROMA_RADIUS_LIMITS))
        sample = responses[np.linspace(0, len(responses) - 1, _NOISE_SAMPLE_COUNT).astype(int)]
        noise = embed_responses(add_noise(sample), scale) - embed_responses(sample, scale)
        radius += _compute_noise_radius(noise) + 1e-9
        chroma_radius += _compute_noise_radius(_get_chroma(noise))
        weight = max(np.sqrt(radius / chroma_radius), 1)
        return cls(scale, _scale_chroma(landmarks, weight), float(radius), float(weight))

    def flag_novel(self, responses: Array, out: NDArray[np.bool_]) -> None:
        points = _scale_chroma(embed_responses(responses, self.response_scale), self.chroma_weight)
        flag_distant_points(points, self.landmarks, self.squared_radius, out)


def compute_response_scale(responses: Array) -> Array:
    """Return the mean magnitude of each channel, or 1 for a channel that is all zero."""
    magnitudes = np.abs(responses).mean(axis=0)
    return np.where(magnitudes > 0, magnitudes, 1.0)


def embed_responses(responses: Array, scale: Array) -> Array:
    """Return signed square roots, in which dark and light colours are about equally dense."""
    return responses / scale / np.sqrt(np.abs(responses / scale) + 0.01)


def _sample_farthest_points(points: Array) -> Array:
    """Select points greedily, each as far as possible from those already selected."""
    selected: list[int] = []
    min_distances = np.full(len(points), np.inf)
    while len(selected) < _MAX_LANDMARKS and min_distances.max() > 1e-12:
        selected.append(int(min_distances.argmax()))
        distances = compute_squared_distances(points, points[selected[-1:]])[:, 0]
        min_distances = np.minimum(min_distances, distances)
    return points[selected]


def _get_chroma(points: Array) -> Array:
    """Return each point minus its mean over the channels."""
    return points @ (np.eye(points.shape[1]) - 1 / points.shape[1])


def _scale_chroma(points: Array, weight: float) -> Array:
    return points if weight == 1 else points + (weight - 1) * _get_chroma(points)


def _compute_neighbour_distances(points: Array) -> Array:
    """Return the squared distance from each point to its nearest neighbour."""
    return np.sort(compute_squared_distances(points, points))[:, min(1, len(points) - 1)]


def _compute_noise_radius(noise: Array) -> float:
    """Return the 99th percentile of the squared norms of the rows of `noise`."""
    return float(np.quantile(np.vecdot(noise, noise), 0.99))
