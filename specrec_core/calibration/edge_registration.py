"""Register two image planes by their edges, which spectral bands share despite their brightness."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from specrec_core.equations import Array

COARSE_SIZE = 640  # pixels on the longer side of the downsampled copy that is registered first
_TILE_SIZE, _TILES_PER_SIDE = 160, 4
_MAX_SHEAR = 0.05
_MIN_CORRELATION = 0.25  # of two edge maps; a lower one can occur by chance


class EdgeTile(NamedTuple):
    origin: Array  # (x, y)
    edge_maps: list[Array]  # one per shot


def compute_edge_map(plane: Array) -> Array:
    """Return the gradient magnitude, normalised locally so that faint edges count too."""
    import cv2

    smooth = cv2.GaussianBlur(np.ascontiguousarray(plane, np.float32), (0, 0), 1)
    gradient = cv2.magnitude(*(cv2.Sobel(smooth, -1, *axis) for axis in ((1, 0), (0, 1))))
    gradient[~np.isfinite(gradient)] = 0
    return gradient / (cv2.GaussianBlur(gradient, (0, 0), 6) + 0.5 * gradient.mean() + 1e-30)


def register_edge_maps(fixed: Array, moving: Array, initial_shift: Array) -> Array | None:
    """Return the similarity warp from `fixed` to `moving`, or None if they do not correlate."""
    import cv2

    if min(fixed.shape) < 16:
        return None
    pyramid: list[tuple[Any, Any]] = [(fixed, moving)]
    while min(pyramid[-1][0].shape) >= 128:
        pyramid.append((cv2.pyrDown(pyramid[-1][0]), cv2.pyrDown(pyramid[-1][1])))
    coarsest = pyramid.pop()
    warp: Array
    # Phase correlation finds large shifts, but a chart's periodic grid can offset it by one patch.
    window = cv2.createHanningWindow(coarsest[0].shape[::-1], cv2.CV_32F)
    phase_shift = cv2.phaseCorrelate(coarsest[0].copy(), coarsest[1].copy(), window)[0]
    correlation, warp = 0.0, np.eye(3)
    for shift in ((0, 0), phase_shift, initial_shift / 2 ** len(pyramid)):
        result = _maximise_correlation(*coarsest, make_translation(*shift), cv2.MOTION_AFFINE)
        if result[0] > correlation + 0.02:
            correlation, warp = result
    for fixed_level, moving_level in reversed(pyramid):
        upscaled = np.diag([2, 2, 1]) @ warp @ np.diag([0.5, 0.5, 1])
        correlation, warp = _maximise_correlation(
            fixed_level, moving_level, upscaled, cv2.MOTION_AFFINE
        )
    if correlation < _MIN_CORRELATION:
        return None
    height, width = fixed.shape
    corners = np.array([(0, 0), (width, 0), (0, height), (width, height)], float)
    return _fit_similarity(corners, corners @ warp[:2, :2].T + warp[:2, 2], np.ones(4))


def extract_edge_tiles(image: xr.DataArray, shots: list[NDArray]) -> list[EdgeTile]:
    """Return a grid of full-resolution tiles. `shots` lists the channel indices of each shot."""
    spans = []
    for size in image.shape[:2]:
        side = min(_TILE_SIZE, size)
        starts = np.linspace(0.05, 0.95, _TILES_PER_SIDE) * (size - side)
        spans.append(np.unique(starts.astype(int))[:, None] + np.arange(side))
    pixels = image.isel(y=spans[0].ravel(), x=spans[1].ravel()).values
    pixels = pixels.reshape(*spans[0].shape, *spans[1].shape, -1)
    return [
        EdgeTile(
            np.array([x, y]),
            [compute_edge_map(pixels[row, :, column][..., shot].mean(-1)) for shot in shots],
        )
        for row, y in enumerate(spans[0][:, 0])
        for column, x in enumerate(spans[1][:, 0])
    ]


def refine_warp_on_tiles(
    tiles: list[EdgeTile], fixed_shot: int, moving_shot: int, warp: Array, image: xr.DataArray
) -> Array:
    """Return a robust fit to the tiles' shifts, or `warp` if too few tiles have detail."""
    import cv2

    # The coarse warp is accurate to half a pixel of the downsampled copy.
    max_correction = 1 + max(image.shape) / COARSE_SIZE / 2
    source_points, target_points, tile_weights = [], [], []
    for origin, edge_maps in tiles:
        fixed, moving = edge_maps[fixed_shot], edge_maps[moving_shot]
        initial = make_translation(*-origin) @ warp @ make_translation(*origin)
        correlation, refined = _maximise_correlation(fixed, moving, initial, cv2.MOTION_TRANSLATION)
        centre = np.array([*fixed.shape[::-1], 2]) / 2
        if correlation > 0.5 and np.abs(refined - initial).max() < max_correction:
            source_points.append(origin + centre[:2])
            target_points.append(origin + (refined @ centre)[:2])
            tile_weights.append(correlation**2 / (1.05 - correlation**2))
    if len(source_points) < 5:
        return warp
    sources, targets, weights = map(np.array, (source_points, target_points, tile_weights))
    for _ in range(4):  # iteratively reweighted least squares
        warp = _fit_similarity(sources, targets, weights)
        residuals = np.linalg.norm(sources @ warp[:2, :2].T + warp[:2, 2] - targets, axis=1)
        weights = tile_weights / (1 + (residuals / (2 * np.median(residuals) + 0.02)) ** 2)
    return warp


def make_translation(x: float, y: float) -> Array:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], dtype=float)


def _maximise_correlation(
    fixed: Array, moving: Array, initial_warp: Array, motion_type: int
) -> tuple[float, Array]:
    """Return (correlation, warp) from OpenCV's ECC, or (0, `initial_warp`) if it diverges."""
    import cv2

    criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-5)
    matrix, empty_mask = initial_warp[:2].astype(np.float32), np.empty(0, np.uint8)
    try:
        correlation, warp = cv2.findTransformECC(
            fixed, moving, matrix, motion_type, criteria, empty_mask, 1
        )
    except cv2.error:
        return 0, initial_warp
    (a, b), (c, d) = warp[:, :2]
    is_plausible = np.hypot(a - d, b + c) < _MAX_SHEAR and 0.8 < np.hypot(a, c) < 1.25
    return (correlation, np.vstack([warp, [0, 0, 1]])) if is_plausible else (0, initial_warp)


def _fit_similarity(sources: Array, targets: Array, weights: Array) -> Array:
    """Return the least-squares shift, scale and rotation, as a linear fit to complex points."""
    slope, shift = np.polyfit(sources @ (1, 1j), targets @ (1, 1j), 1, w=np.sqrt(weights))
    return np.array(
        [[slope.real, -slope.imag, shift.real], [slope.imag, slope.real, shift.imag], [0, 0, 1]]
    )
