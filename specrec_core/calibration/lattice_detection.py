"""Detect uniform, compact blobs in an image, and group them into regular lattices."""

from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from specrec_core.equations import Array

_EDGE_THRESHOLDS = (1.5, 3, 6, 12, 24, 48)  # multiples of the noise level
_MOMENT_KEYS = ("m00", "m10", "m01", "mu20", "mu11", "mu11", "mu02")
_MIN_BLOB_AREA = 9
# area / √det(covariance) is 12.6 for ellipses, 12 for rectangles and 10.4 for triangles.
_MIN_COMPACTNESS = 11.3
_MAX_SIZE_RATIO = 1.8  # between adjacent patches
_POSITION_TOLERANCE = 0.2  # fraction of a lattice step


class Blobs(NamedTuple):
    centres: Array  # (blob, xy)
    covariances: Array  # (blob, xy, xy)
    sizes: Array  # √area


class Lattice(NamedTuple):
    cells: NDArray  # (blob, 2) zero-based indices
    centres: Array  # (blob, xy)
    row_step: Array  # along the second axis, which a single row of blobs does not determine

    @property
    def sorted_shape(self) -> tuple[int, int]:
        """The cell counts along the shorter and the longer side."""
        shorter, longer = sorted((self.cells.max(axis=0) + 1).tolist())
        return shorter, longer


def find_blobs(planes: Array) -> Blobs:
    """Return the rectangles and ellipses that contain no edge, in a linear (y, x, plane) image."""
    import cv2
    from scipy.spatial import KDTree

    edge_strength, rows = _compute_edge_strength(planes), []
    for threshold in _EDGE_THRESHOLDS:
        mask = (edge_strength < threshold).view(np.uint8)
        opened = cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
        for contour in cv2.findContours(opened, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
            if _MIN_BLOB_AREA <= cv2.contourArea(contour) < edge_strength.size / 5:
                moments = cv2.moments(contour)
                rows.append([moments[key] for key in _MOMENT_KEYS])
    table = np.array(rows).reshape(-1, 7)
    table = table[np.argsort(-table[:, 0])]
    areas, means = table[:, 0], table[:, 1:] / table[:, :1]
    covariances = means[:, 2:].reshape(-1, 2, 2)
    minor, major = np.linalg.eigvalsh(covariances).T
    is_compact = (areas**2 > _MIN_COMPACTNESS**2 * minor * major) & (major < 36 * minor)
    centres, sizes = means[is_compact, :2] + 0.5, np.sqrt(areas[is_compact])
    # Non-maximum suppression: a patch is detected at several thresholds, so keep its largest blob.
    is_kept = np.ones(len(sizes), bool)
    for blob, neighbours in enumerate(KDTree(centres).query_ball_point(centres, 0.3 * sizes)):
        if is_kept[blob]:
            is_kept[[n for n in neighbours if n > blob and 2 * sizes[n] > sizes[blob]]] = False
    return Blobs(centres[is_kept], covariances[is_compact][is_kept], sizes[is_kept])


def find_lattices(blobs: Blobs, min_blob_count: int, allow_single_row: bool) -> Iterator[Lattice]:
    """Yield each distinct lattice of similar blobs, grown from a seed and two of its neighbours."""
    from scipy.spatial import KDTree

    if len(blobs.sizes) < min_blob_count:
        return
    tree, use_counts, yielded = KDTree(blobs.centres), np.zeros(len(blobs.sizes), int), set()
    for seed, steps in _find_seeds(blobs, tree, allow_single_row):
        if use_counts[seed] < 2:
            blob_by_cell = _grow_lattice(blobs, tree, seed, steps)
            indices = list(blob_by_cell.values())
            use_counts[indices] += 1
            if len(indices) >= min_blob_count and frozenset(indices) not in yielded:
                yielded.add(frozenset(indices))
                cells = np.array(list(blob_by_cell))
                yield Lattice(cells - cells.min(axis=0), blobs.centres[indices], steps[1])


def _compute_edge_strength(planes: Array) -> Array:
    """Return the RMS over planes of the gradient magnitude, in units of each plane's noise."""
    import cv2

    total = np.zeros(planes.shape[:2], np.float32)
    for plane in np.moveaxis(planes, 2, 0):
        level = max(float(np.quantile(plane[::4, ::4], 0.9)), float(plane.max()) / 100, 1e-30)
        smooth = cv2.sqrt(cv2.GaussianBlur(plane, (0, 0), 0.8).clip(0) / level + 0.003)
        gradient = cv2.magnitude(*(cv2.Sobel(smooth, -1, *axis) for axis in ((1, 0), (0, 1))))
        noise = np.quantile(cv2.blur(gradient, (7, 7))[::4, ::4], 0.1)
        total += (gradient / max(float(noise), 0.01)) ** 2
    return np.sqrt(total / planes.shape[2])


def _find_seeds(blobs: Blobs, tree: Any, allow_single_row: bool) -> Iterator[tuple[int, Array]]:
    """Return (blob index, steps), with the steps to its nearest similar neighbour on each axis."""
    indices = np.arange(len(blobs.sizes))
    neighbours = tree.query(blobs.centres, min(16, len(indices)))[1][:, 1:]
    offsets = blobs.centres[neighbours] - blobs.centres[:, None]
    # Whitening makes each blob a unit square, however it is foreshortened.
    cholesky = np.linalg.cholesky(12 * blobs.covariances)
    whitened = offsets @ np.linalg.inv(cholesky).mT
    lengths = np.linalg.norm(whitened, axis=2) + 1e-9
    is_candidate = _has_similar_size(blobs.sizes[neighbours], blobs.sizes[:, None])
    is_candidate &= (lengths > 0.8) & (lengths < 4)
    first = np.where(is_candidate, lengths, np.inf).argmin(axis=1)
    directions = whitened / lengths[..., None]
    cosines = np.vecdot(directions, directions[indices, first, None])
    is_orthogonal = is_candidate & (np.abs(cosines) < 0.4)
    second = np.where(is_orthogonal, lengths, np.inf).argmin(axis=1)
    steps = np.stack([offsets[indices, first], offsets[indices, second]], axis=1)
    diagonal_residuals = tree.query(blobs.centres + steps.sum(axis=1))[0]
    tolerances = _POSITION_TOLERANCE * np.linalg.norm(steps, axis=2).min(axis=1)
    is_seed = is_orthogonal.any(axis=1) & (diagonal_residuals < tolerances)
    if allow_single_row:
        normals = np.matvec(cholesky, whitened[indices, first, ::-1] * (-1, 1))
        steps[~is_seed, 1] = normals[~is_seed]
        is_seed = is_candidate.any(axis=1)
    return zip(indices[is_seed], steps[is_seed], strict=True)


def _grow_lattice(blobs: Blobs, tree: Any, seed: int, steps: Array) -> dict[tuple[int, int], int]:
    """Return the blob index of each cell, by breadth-first search. Steps adapt to perspective."""
    moves = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (2, 0), (-2, 0), (0, 2), (0, -2)])
    blob_by_cell, visited, queue = {(0, 0): seed}, {seed}, deque([((0, 0), seed, steps)])
    while queue:
        cell, blob, steps = queue.popleft()
        residuals, nearest = tree.query(blobs.centres[blob] + moves @ steps)
        is_match = residuals < _POSITION_TOLERANCE * np.linalg.norm(steps, axis=1).min()
        is_match &= _has_similar_size(blobs.sizes[nearest], blobs.sizes[blob])
        for move, neighbour in zip(moves[is_match], nearest[is_match].tolist(), strict=True):
            next_cell = (cell[0] + int(move[0]), cell[1] + int(move[1]))
            if next_cell not in blob_by_cell and neighbour not in visited:
                offset = blobs.centres[neighbour] - blobs.centres[blob]
                measured_steps = steps.copy()
                measured_steps[int(move[0] == 0)] = offset / move.sum()
                blob_by_cell[next_cell] = neighbour
                visited.add(neighbour)
                queue.append((next_cell, neighbour, (steps + measured_steps) / 2))
    return blob_by_cell


def _has_similar_size(sizes: Array, other_sizes: Array) -> NDArray:
    return (sizes < _MAX_SIZE_RATIO * other_sizes) & (other_sizes < _MAX_SIZE_RATIO * sizes)
