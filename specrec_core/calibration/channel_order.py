"""Detect that a subject's channels are stacked in a different order from the chart's."""

import re
from itertools import combinations, permutations

import numpy as np
from numpy.typing import NDArray

from specrec_core.equations import Array

_MAX_CHANNEL_COUNT = 32
_MAX_PIXEL_COUNT = 400
_MIN_DISTANCE_RATIO = 4  # of the given order's squared distance to the best order's
_MAX_TYPICAL_DISTANCE = 1.5  # squared distance per channel, for pixels that resemble the chart's


def infer_order_from_names(subject_files: list[str], chart_files: list[str]) -> NDArray | None:
    """Return the permutation of `subject_files` that matches the chart's band names, or None."""
    actual, expected = _extract_band_tokens(subject_files), _extract_band_tokens(chart_files)
    if actual == expected or sorted(actual) != sorted(expected) or len(set(actual)) < len(actual):
        return None
    return np.array([actual.index(tokens) for tokens in expected])


def infer_order_from_colours(pixels: Array, chart_responses: Array) -> NDArray | None:
    """Return the channel permutation that `pixels` need to resemble the chart's, or None.

    Real spectra are smooth, so responses lie near a low-dimensional subspace, which the chart's
    patches span.
    """
    channel_count = chart_responses.shape[1]
    if not 2 < channel_count <= _MAX_CHANNEL_COUNT or len(pixels) < 8 or len(chart_responses) < 12:
        return None
    levels = np.maximum(np.abs(chart_responses).mean(axis=0), 1e-30)
    brightness = np.abs(pixels).mean(axis=1)
    pixels = pixels[brightness >= np.median(brightness)]  # Shadows are mostly noise.
    pixels = pixels[:: 1 + len(pixels) // _MAX_PIXEL_COUNT]

    def to_chromaticity(responses: Array) -> Array:
        relative = responses / levels
        return relative / np.maximum(np.abs(relative).mean(axis=1, keepdims=True), 1e-30)

    reference = to_chromaticity(chart_responses)
    # The ridge allows for noise and for materials that lie slightly outside the subspace.
    precision = np.linalg.inv(np.cov(reference.T) + 0.02**2 * np.eye(channel_count))

    def compute_distance(order: NDArray) -> float:
        offsets = to_chromaticity(pixels[:, order]) - reference.mean(axis=0)
        squared_distances = np.vecdot(offsets @ precision, offsets)
        return float(np.quantile(squared_distances, 0.6)) / (channel_count - 1)

    if (given_distance := compute_distance(np.arange(channel_count))) < _MAX_TYPICAL_DISTANCE:
        return None
    best = min(_list_initial_orders(pixels, levels), key=compute_distance)
    for _ in range(channel_count):
        neighbour = min(_list_neighbour_orders(best), key=compute_distance)
        if compute_distance(neighbour) >= compute_distance(best):
            break
        best = neighbour
    best_distance = max(compute_distance(best), _MAX_TYPICAL_DISTANCE / 3)
    return best if given_distance > _MIN_DISTANCE_RATIO * best_distance else None


def _list_initial_orders(pixels: Array, levels: Array) -> list[NDArray]:
    identity = np.arange(len(levels))
    if len(identity) <= 5:
        return [np.array(order) for order in permutations(identity)]
    by_level = np.argsort(pixels.mean(axis=0))[np.argsort(np.argsort(levels))]
    lexicographic = np.argsort(np.argsort((identity + 1).astype(str)))  # 1, 10, 11, 2, ...
    rotations = (np.roll(identity, shift) for shift in identity)
    return [by_level, lexicographic, identity[::-1], *rotations]


def _list_neighbour_orders(order: NDArray) -> list[NDArray]:
    """Return `order` with each pair of channels swapped, and with each slice reversed."""
    neighbours = []
    for first, last in combinations(range(len(order)), 2):
        swapped, flipped = order.copy(), order.copy()
        swapped[[first, last]] = order[[last, first]]
        flipped[first : last + 1] = order[first : last + 1][::-1]
        neighbours += [swapped, flipped]
    return neighbours


def _extract_band_tokens(names: list[str]) -> list[tuple[str, ...]]:
    """Return the words and numbers of each name, without those that all names have."""
    token_lists = [re.findall(r"\d+|[^\W\d_]+", name.casefold()) for name in names]
    common = set.intersection(*map(set, token_lists)) if token_lists else set()
    return [tuple(token for token in tokens if token not in common) for tokens in token_lists]
