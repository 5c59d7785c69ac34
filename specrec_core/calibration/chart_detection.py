"""Detect a chart: of all grids in a photograph, the one whose colours best fit the spectra."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view

from specrec_core.calibration.camera_model_fit import (
    MAX_MISFIT,
    MIN_PATCHES_FOR_VALIDATION,
    find_best_match,
)
from specrec_core.calibration.chart_geometry import (
    UNIT_SQUARE,
    GridShape,
    list_patch_orders,
    make_sample_grid,
    project_cell_points,
)
from specrec_core.calibration.errors import CaptureError, describe_input
from specrec_core.calibration.image_sampling import downsample_by_mean
from specrec_core.calibration.lattice_detection import Lattice, find_blobs, find_lattices
from specrec_core.equations import Array

_MAX_SEARCH_SIZE = 3200  # pixels on the longer side
_PREFERRED_SEARCH_SIZE = 700  # most charts are detected at this size
_MAX_PLANE_COUNT = 6
_MIN_COVERAGE = 0.4  # fraction of the patches detected as blobs; dark ones merge with the frame
_MAX_TEXTURE = 0.3  # variation within a patch, relative to the variation between patches
_MIN_CONTRAST = 0.25  # relative to the spectra's, to reject tiles and peg boards
_MAX_LATTICE_COUNT = 8
_MAX_PATCHES_PER_LATTICE = 3000  # summed over its windows


class LatticeWindow(NamedTuple):
    coverage: float  # the fraction of its cells that contain a blob
    first_cell: Array
    shape: GridShape


class ChartDetection(NamedTuple):
    misfit: float
    coverage: float
    corners: Array
    shape: GridShape
    lattice_shape: GridShape  # the chart may be only a part of the lattice
    is_complete: bool  # whether the lattice has the chart's shape, and nearly all of its patches


def detect_chart(
    image: xr.DataArray, spectra: xr.DataArray, shapes: list[GridShape]
) -> ChartDetection:
    """Return the best chart with one of `shapes`. If no colours fit, a complete grid qualifies."""
    channels = np.arange(image.sizes["channel"])
    channel_groups = np.array_split(channels, min(len(channels), _MAX_PLANE_COUNT))
    planes, factor = downsample_by_mean(image, _MAX_SEARCH_SIZE, channel_groups)
    planes[~np.isfinite(planes)] = 0
    candidates: list[ChartDetection] = []
    dense_grids: list[GridShape] = []
    is_fit_reliable = len(spectra) >= MIN_PATCHES_FOR_VALIDATION  # Fewer colours fit by chance.
    for scaled, zoom in _iterate_scales(planes):
        for detection in _iterate_detections(scaled, spectra, shapes, dense_grids):
            detection = detection._replace(corners=detection.corners * factor / zoom)
            if detection.misfit < MAX_MISFIT / 2 and detection.coverage > 0.7 and is_fit_reliable:
                return detection
            if (detection.misfit < MAX_MISFIT and is_fit_reliable) or detection.is_complete:
                candidates.append(detection)
        if is_fit_reliable and any(c.misfit < MAX_MISFIT and c.is_complete for c in candidates):
            break
    if candidates:
        coverage_weight = 0.3 if is_fit_reliable else 3
        return min(
            candidates,
            key=lambda c: min(c.misfit, 1) - coverage_weight * c.coverage - 0.2 * c.is_complete,
        )
    advice = "Check that all of it is in view, or give its four corners."
    if dense_grids:
        advice = (
            "There is a grid of {} × {} whose colours do not fit. If that is the chart, give its "
            "spectra, rows and columns; otherwise give the chart's four corners."
        ).format(*max(dense_grids, key=np.prod))
    raise CaptureError(
        f"No chart of {len(spectra)} patches was found in the "
        f"{describe_input('photograph', image)}. {advice}"
    )


def _iterate_scales(planes: Array) -> Iterator[tuple[Array, float]]:
    """Yield (resized planes, zoom), starting nearest to the preferred search size."""
    import cv2

    size = max(planes.shape[:2])
    zooms = [z for z in (2, 1, 1 / 2, 1 / 4, 1 / 8) if z == 1 or 150 < z * size < 1700]
    for zoom in sorted(zooms, key=lambda z: abs(np.log(z * size / _PREFERRED_SEARCH_SIZE))):
        if zoom * min(planes.shape[:2]) >= 8:
            interpolation = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
            yield np.atleast_3d(cv2.resize(planes, None, None, zoom, zoom, interpolation)), zoom


def _iterate_detections(
    planes: Array, spectra: xr.DataArray, shapes: list[GridShape], dense_grids: list[GridShape]
) -> Iterator[ChartDetection]:
    """Yield each lattice's best windows, and append the shapes of dense ones to `dense_grids`."""
    patch_count = len(spectra)
    min_blob_count = max(int(_MIN_COVERAGE * patch_count), min(patch_count - 1, 7))
    lattices = sorted(
        find_lattices(find_blobs(planes), min_blob_count, min(map(min, shapes)) == 1),
        key=lambda lattice: abs(np.log(len(lattice.cells) / patch_count)),
    )
    max_window_count = max(_MAX_PATCHES_PER_LATTICE // patch_count, 12)
    for lattice in lattices[:_MAX_LATTICE_COUNT]:
        if len(lattice.cells) > 0.7 * np.prod(lattice.sorted_shape):
            dense_grids.append(lattice.sorted_shape)
        windows = _list_windows(lattice, shapes, min_blob_count)[:max_window_count]
        for batch in (windows[:4], windows[4:]):
            if detection := _select_best_window(planes, lattice, batch, spectra):
                yield detection


def _list_windows(
    lattice: Lattice, shapes: list[GridShape], min_blob_count: int
) -> list[LatticeWindow]:
    """Return the chart-sized windows by descending coverage. They may extend past the lattice."""
    occupancy = np.zeros(lattice.cells.max(axis=0) + 1)
    occupancy[*lattice.cells.T] = 1
    blob_counts = {}
    for rows, columns in shapes:
        padded = np.pad(occupancy, [[columns - 1], [rows - 1]])
        blob_counts[rows, columns] = sliding_window_view(padded, (columns, rows)).sum(axis=(2, 3))
    threshold = max(min_blob_count, 0.6 * max(counts.max() for counts in blob_counts.values()))
    windows = [
        LatticeWindow(counts[*last_cell] / np.prod(shape), last_cell + 1 - shape[::-1], shape)
        for shape, counts in blob_counts.items()
        for last_cell in np.argwhere(counts >= threshold)
    ]
    return sorted(windows, key=lambda window: -window.coverage)


def _select_best_window(
    planes: Array, lattice: Lattice, windows: list[LatticeWindow], spectra: xr.DataArray
) -> ChartDetection | None:
    responses, centres, detections = [], [], []
    lattice_shape = lattice.sorted_shape
    for coverage, first_cell, shape in windows:
        if (corners := _estimate_corners(lattice, first_cell, shape)) is None:
            continue
        outlines = project_cell_points(corners, *shape, UNIT_SQUARE)
        if not ((outlines >= 0).all() and (outlines < planes.shape[1::-1]).all()):
            continue
        points = project_cell_points(corners, *shape, 0.2 + 0.6 * make_sample_grid(3))
        x, y = np.moveaxis(points.astype(int), -1, 0)
        samples = planes[y, x].reshape(len(spectra), 9, -1).astype(float)
        means = samples.mean(axis=1)
        texture = np.quantile(samples.std(axis=1), 0.75, axis=0)
        min_contrast = _MIN_CONTRAST * _compute_contrast(spectra.values)
        is_textured = (texture > _MAX_TEXTURE * means.std(axis=0)).all()
        if _compute_contrast(means) < min_contrast or is_textured:
            continue
        is_complete = (
            coverage > 0.7 and lattice_shape == tuple(sorted(shape)) and not first_cell.any()
        )
        detection = ChartDetection(np.inf, coverage, corners, shape, lattice_shape, is_complete)
        for order in list_patch_orders(*shape).values():
            responses.append(means[order])
            centres.append(points[:, :, 4].reshape(-1, 2)[order])
            detections.append(detection)
    if not detections:
        return None
    index, misfit = find_best_match(np.array(responses), spectra, np.array(centres))
    best = detections[index]
    if misfit >= MAX_MISFIT or len(spectra) < MIN_PATCHES_FOR_VALIDATION:
        best = next((detection for detection in detections if detection.is_complete), best)
    return best._replace(misfit=misfit)


def _compute_contrast(patches: Array) -> float:
    """Return the mean difference between consecutive (patch, band) rows, relative to their mean."""
    differences = np.abs(np.diff(patches, axis=0))
    return float(np.nanmean(differences) / (np.nanmean(np.abs(patches)) + 1e-30))


def _estimate_corners(lattice: Lattice, first_cell: Array, shape: GridShape) -> Array | None:
    """Return a window's corners from the homography of its blobs, or None if it is degenerate."""
    import cv2

    size = np.array(shape[::-1])
    is_inside = ((lattice.cells >= first_cell) & (lattice.cells < first_cell + size)).all(axis=1)
    cells, centres = lattice.cells[is_inside] - first_cell + 0.5, lattice.centres[is_inside]
    if not np.ptp(cells[:, 1]) and shape[0] == 1:
        cells = np.vstack([cells, cells + np.array([0, 1])])
        centres = np.vstack([centres, centres + lattice.row_step])
    if len(cells) < 4 or not np.ptp(cells, axis=0).all():
        return None
    pitch = float(np.linalg.norm(lattice.row_step))
    homography = cv2.findHomography(cells, centres, cv2.RANSAC, 0.12 * pitch)[0]
    if homography is None:
        return None
    corners = cv2.perspectiveTransform(UNIT_SQUARE[None] * size, homography)[0]
    contour = corners.astype(np.float32)
    is_valid = cv2.isContourConvex(contour) and cv2.contourArea(contour) > size.prod()
    return corners if is_valid else None
