"""Numba kernels for distances from pixels to a few hundred reference points."""

import numpy as np
from numpy.typing import NDArray

from specrec_core._kernels.jit import compiled
from specrec_core.equations import Array


def compute_squared_distances(points: Array, references: Array) -> Array:
    """Return the (point, reference) squared Euclidean distances between rows."""
    out = np.empty((len(points), len(references)), points.dtype)
    _fill_distance_matrix(points, references.T.copy(), out)
    return out


@compiled
def _fill_distance_matrix(points: Array, columns: Array, out: Array) -> None:
    for row in range(len(points)):
        _fill_distance_row(points[row], columns, out[row])


@compiled(inline="always")
def _fill_distance_row(point: Array, columns: Array, out: Array) -> None:
    for column in range(len(out)):
        out[column] = 0
    for channel in range(len(columns)):
        coordinate = point[channel]
        for column in range(len(out)):
            out[column] += (coordinate - columns[channel, column]) ** 2


@compiled
def convert_distances_to_weights(distances: Array, bandwidth: float) -> Array:
    """Overwrite each row with weights (bandwidth / (bandwidth + distance))³ that sum to 1."""
    scalar = distances.dtype.type
    for index in range(len(distances)):
        row, total = distances[index], scalar(0)
        for i in range(len(row)):
            similarity = scalar(bandwidth) / (scalar(bandwidth) + row[i])
            row[i] = similarity * similarity * similarity
            total += row[i]
        scale = scalar(1 / total if total else 0)
        for i in range(len(row)):
            row[i] *= scale
    return distances


@compiled
def flag_distant_points(
    points: Array, landmarks: Array, squared_radius: float, out: NDArray[np.bool_]
) -> None:
    """Flag each point whose squared distance from every landmark exceeds `squared_radius`."""
    # A pixel is usually near the same landmark as the previous pixel, so test that one first.
    columns, distances, nearest = landmarks.T.copy(), np.empty(len(landmarks)), 0
    for row in range(len(points)):
        distance = 0.0
        for channel in range(len(columns)):
            distance += (points[row, channel] - columns[channel, nearest]) ** 2
        if distance > squared_radius:
            _fill_distance_row(points[row], columns, distances)
            nearest = int(distances.view(np.int64).argmin())  # floats >= 0 sort as their bits do
            distance = distances[nearest]
        out[row] = distance > squared_radius
