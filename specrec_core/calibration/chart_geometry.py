"""Image coordinates of a chart's patches, from its four corners."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from specrec_core.calibration.errors import CaptureError
from specrec_core.equations import Array

type GridShape = tuple[int, int]  # rows and columns

SAMPLED_FRACTION = 0.5  # of a cell's width and height, to avoid its borders
UNIT_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], dtype=float)


def sort_corners_clockwise(corners: ArrayLike) -> Array:
    """Validate four (x, y) `corners`, and sort them clockwise from the top left.

    >>> from specrec_core.calibration.chart_geometry import sort_corners_clockwise
    >>> sort_corners_clockwise([(9, 8), (1, 2), (2, 7), (8, 1)]).tolist()
    [[1.0, 2.0], [8.0, 1.0], [9.0, 8.0], [2.0, 7.0]]
    """
    points = np.array(corners, dtype=float)
    if points.shape != (4, 2) or not np.isfinite(points).all():
        raise CaptureError(
            f"A chart needs four corners as finite (x, y) pixels; got {points.tolist()}.", "corners"
        )
    x_offsets, y_offsets = (points - points.mean(axis=0)).T
    points = points[np.argsort(np.arctan2(y_offsets, x_offsets))]
    points = np.roll(points, -points.sum(axis=1).argmin(), axis=0)
    edges = np.roll(points, -1, axis=0) - points
    next_edges = np.roll(edges, -1, axis=0)
    if (edges[:, 0] * next_edges[:, 1] <= edges[:, 1] * next_edges[:, 0]).any():
        raise CaptureError(
            "corners must be convex, like those of a rectangle in perspective; got "
            f"{points.tolist()}. Put them on the outer corners of the four corner patches.",
            "corners",
        )
    return points


def project_cell_points(corners: Array, rows: int, columns: int, unit_points: Array) -> Array:
    """Return the (row, column, point, xy) image coordinates of `unit_points` in each cell.

    `unit_points` is (point, xy), from 0 to 1 over the sampled part of a cell.
    """
    cells = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1)
    offsets = SAMPLED_FRACTION * (unit_points - 0.5)
    chart_points = (cells[:, :, None] + 0.5 + offsets) / (columns, rows)
    # The homography of the unit square, in float64. OpenCV rounds the corners to float32, which
    # moves points that lie on a pixel boundary into the adjacent pixel.
    homogeneous = np.column_stack([corners, np.ones(4)])
    weights = np.linalg.solve(homogeneous[[0, 1, 3]].T, homogeneous[2])
    origin, right, below = weights[:, None] * homogeneous[[0, 1, 3]]
    projected = chart_points @ np.array([right + origin, below + origin]) - origin
    return projected[..., :2] / projected[..., 2:]


def make_sample_grid(side: int) -> Array:
    """Return (side², xy) evenly spaced points in the unit square, in row-major order."""
    steps = (np.arange(side) + 0.5) / side
    return np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)


def list_patch_orders(rows: int, columns: int) -> dict[tuple[str, str], NDArray]:
    """Return the eight orderings of a grid's cells, keyed by (first corner, direction)."""
    cells, orders = np.arange(rows * columns).reshape(rows, columns), {}
    for vertical, row_step in (("top", 1), ("bottom", -1)):
        for horizontal, column_step in (("left", 1), ("right", -1)):
            flipped = cells[::row_step, ::column_step]
            orders[f"{vertical} {horizontal}", "rows"] = flipped.ravel()
            orders[f"{vertical} {horizontal}", "columns"] = flipped.T.ravel()
    return orders
