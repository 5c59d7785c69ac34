"""Trilinear interpolation in a cubic table whose nodes are evenly spaced in the square root."""

import numpy as np
from numpy.typing import NDArray

from specrec_core._kernels.jit import compiled
from specrec_core.equations import Array

type Cell = tuple[int, float, float, float]  # its first node's flat index, and three offsets


@compiled(inline="always")
def _find_interval(value: float, node_count: int) -> tuple[int, float]:
    """Return the index of the node below `value` (0–1), and the fractional offset from it."""
    position = np.sqrt(min(max(value, 0.0), 1.0)) * (node_count - 1)
    index = min(int(position), node_count - 2)
    return index, position - index


@compiled(inline="always")
def _find_cell(colours: Array, row: int, node_count: int) -> Cell:
    i, u = _find_interval(colours[row, 0], node_count)
    j, v = _find_interval(colours[row, 1], node_count)
    k, w = _find_interval(colours[row, 2], node_count)
    return (i * node_count + j) * node_count + k, u, v, w


@compiled(inline="always")
def _get_corner(cell: Cell, corner: int, node_count: int) -> tuple[int, float]:
    """Return the flat index and the trilinear weight of `corner` (0–7) of `cell`."""
    origin, u, v, w = cell
    a, b, c = corner >> 2, corner >> 1 & 1, corner & 1
    weight = (u if a else 1 - u) * (v if b else 1 - v) * (w if c else 1 - w)
    return origin + (a * node_count + b) * node_count + c, weight


@compiled
def compute_trilinear_weights(colours: Array, node_count: int) -> tuple[NDArray[np.int32], Array]:
    """Return the (colour, 8) node indices and weights of `colours` on a scale of 0–1."""
    indices, weights = np.empty((len(colours), 8), np.int32), np.empty((len(colours), 8))
    for row in range(len(colours)):
        cell = _find_cell(colours, row, node_count)
        for corner in range(8):
            indices[row, corner], weights[row, corner] = _get_corner(cell, corner, node_count)
    return indices, weights


@compiled
def interpolate_table(table: Array, peak: float, colours: Array, out: Array) -> None:
    """Write the values of `table` at `colours / peak` to `out`, clipped to 0–1."""
    normalised, entries = colours * (1 / peak), table.reshape(-1, 3)
    for row in range(len(out)):
        cell, red, green, blue = _find_cell(normalised, row, len(table)), 0.0, 0.0, 0.0
        for corner in range(8):
            index, weight = _get_corner(cell, corner, len(table))
            node = np.uintp(index)  # unsigned, which skips numba's check for negative indices
            red += weight * entries[node, 0]
            green += weight * entries[node, 1]
            blue += weight * entries[node, 2]
        for channel, value in enumerate((red, green, blue)):
            out[row, channel] = min(max(value, 0.0), 1.0)
