"""Sample a chart's patches from four corners, in the order of its spectra."""

from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from specrec_core.calibration.camera_model_fit import find_best_match
from specrec_core.calibration.channel_alignment import is_warped
from specrec_core.calibration.chart_geometry import (
    SAMPLED_FRACTION,
    UNIT_SQUARE,
    GridShape,
    list_patch_orders,
    make_sample_grid,
    project_cell_points,
)
from specrec_core.calibration.errors import CaptureError, describe_input
from specrec_core.calibration.frame_correction import Frames, compute_responses
from specrec_core.calibration.image_sampling import is_clipped
from specrec_core.calibration.region_statistics import compute_patch_means
from specrec_core.equations import Array

_MIN_CELL_SIZE = 4  # pixels
_MAX_SAMPLES_PER_SIDE = 32
_FALLBACK_SAMPLE_SCALE = 0.6  # for charts whose patches are small relative to their spacing
_MAX_BORDER_CONTRAST = 0.015
_MAX_QUADRANT_CONTRAST = 0.15


class PatchSamples(NamedTuple):
    frames: Frames  # uncorrected, with one patch per row
    is_clipped: NDArray[np.bool_]
    outlines: Array  # (patch, corner, xy)
    shape: GridShape
    layout: str
    misfit: float
    crosses_borders: bool


def sample_patches(
    frames: Frames,
    warps: Array | None,
    corners: Array,
    shapes: list[GridShape],
    spectra: xr.DataArray,
    sample_scale: float = 1,
) -> PatchSamples:
    """Return the samples for the shape and patch order that fit `spectra` best.

    `sample_scale` multiplies the size of the square that is sampled in each cell.
    """
    image = frames["photograph"]
    side = _choose_samples_per_side(corners, shapes, sample_scale)
    unit_points = 0.5 + sample_scale * (make_sample_grid(side) - 0.5)
    shapes, points = _project_visible_grids(corners, shapes, unit_points, image)
    samples = {role: _sample_pixels(frame, points, warps) for role, frame in frames.items()}
    pixels = compute_responses(samples, None, image.attrs.get("primaries")).values
    samples_by_shape = np.split(samples["photograph"].values, len(shapes))
    clipped = np.concatenate([_detect_clipped_cells(cells, image) for cells in samples_by_shape])
    means = np.where(clipped[:, None], np.nan, compute_patch_means(pixels))
    layouts = [
        (shape, orientation, shape_index * len(spectra) + order)
        for shape_index, shape in enumerate(shapes)
        for orientation, order in list_patch_orders(*shape).items()
    ]
    orders = np.array([order for *_, order in layouts])
    index, misfit = find_best_match(means[orders], spectra, points.mean(axis=1)[orders])
    shape, (first_corner, direction), order = layouts[index]
    border_contrast, quadrant_contrast = _measure_nonuniformity(pixels[order], side)
    crosses_borders = quadrant_contrast > _MAX_QUADRANT_CONTRAST
    is_nonuniform = crosses_borders or border_contrast > _MAX_BORDER_CONTRAST
    if sample_scale == 1 and side > 2 and is_nonuniform:
        fallback = sample_patches(frames, warps, corners, [shape], spectra, _FALLBACK_SAMPLE_SCALE)
        if not fallback.crosses_borders:
            return fallback
    outlines = project_cell_points(corners, *shape, 0.5 + sample_scale * (UNIT_SQUARE - 0.5))
    return PatchSamples(
        {role: frame.isel(y=order) for role, frame in samples.items()},
        clipped[order],
        outlines.reshape(-1, 4, 2)[order % len(spectra)],
        shape,
        f"{shape[0]} rows of {shape[1]}; '{spectra['patch'].values[0]}' is at the {first_corner}, "
        f"and the spectra are listed by {direction}",
        misfit,
        crosses_borders,
    )


def _choose_samples_per_side(corners: Array, shapes: list[GridShape], sample_scale: float) -> int:
    width, height = np.hypot(*(corners - np.roll(corners, -1, axis=0)).T).reshape(2, 2).min(axis=0)
    cell_size = max(min(height / rows, width / columns) for rows, columns in shapes)
    if cell_size < _MIN_CELL_SIZE:
        raise CaptureError(
            f"The patches must be at least {_MIN_CELL_SIZE} pixels wide; got {cell_size:.1f}. "
            "Check the corners.",
            "corners",
        )
    even_count = 2 * int(sample_scale * SAMPLED_FRACTION * cell_size / 2)
    return int(np.clip(even_count, 2, _MAX_SAMPLES_PER_SIDE))


def _project_visible_grids(
    corners: Array, shapes: list[GridShape], unit_points: Array, image: xr.DataArray
) -> tuple[list[GridShape], Array]:
    """Return the shapes that are sampled inside `image`, and their (cell, point, xy) points."""
    grids = [project_cell_points(corners, *shape, unit_points) for shape in shapes]
    points = np.stack([grid.reshape(-1, *unit_points.shape) for grid in grids])
    size = np.array([image.sizes["x"], image.sizes["y"]])
    is_visible = ((points >= 0) & (points < size)).all(axis=(1, 2, 3))
    if not is_visible.any():
        x, y = corners[np.abs(corners / size - 0.5).max(axis=1).argmax()]
        raise CaptureError(
            f"The corner ({x:g}, {y:g}) is outside the {size[0]} × {size[1]} "
            f"{describe_input('photograph', image)}. Give x, then y, in pixels from the top left.",
            "corners",
        )
    visible_shapes = [shapes[index] for index in np.flatnonzero(is_visible)]
    return visible_shapes, points[is_visible].reshape(-1, *unit_points.shape)


def _sample_pixels(frame: xr.DataArray, points: Array, warps: Array | None) -> xr.DataArray:
    """Sample by nearest neighbour, which preserves the noise. `warps` move `points` per channel."""
    indexers = {}
    if warps is not None and (has_warp := is_warped(warps)).any():
        warps = np.where(has_warp[:, None, None], warps, np.eye(3))
        points = np.einsum("cij,abj->abci", warps[:, :2, :2], points - 0.5) + warps[:, :2, 2] + 0.5
        indexers["channel"] = xr.Variable("band", np.arange(len(warps)))
    for axis, dim in enumerate("xy"):
        indices = points[..., axis].astype(int).clip(0, frame.sizes[dim] - 1)
        indexers[dim] = xr.Variable(("cell", "pixel", "band")[: indices.ndim], indices)
    values = frame.variable.isel(indexers).transpose("cell", "pixel", ...).values
    values = np.where(np.isfinite(values), values, np.float32(np.nan))
    return xr.DataArray(values, {"channel": frame["channel"].values}, frame.dims, attrs=frame.attrs)


def _detect_clipped_cells(pixels: Array, image: xr.DataArray) -> NDArray[np.bool_]:
    """Return which cells of (cell, pixel, channel) saturate, at a stated or an unstated level."""
    # An unstated level, such as 4095 in a 16-bit file, appears as a plateau among noisy patches.
    maxima = np.fmax.reduce(pixels, axis=1)
    tie_fractions = (pixels == maxima[:, None]).mean(axis=1)
    is_noisy = np.quantile(np.where(np.isnan(maxima), 1, tie_fractions), 0.25, axis=0) < 0.05
    is_plateau = (maxima == np.fmax.reduce(maxima)) & (tie_fractions > 0.3) & is_noisy
    return is_plateau.any(axis=1) | (is_clipped(pixels, image).mean(axis=1) > 0.02)


def _measure_nonuniformity(pixels: Array, side: int) -> tuple[float, float]:
    """Return the contrast between a patch's border and centre, and between its quadrants.

    Both are relative to the standard deviation between patches.
    """
    means = compute_patch_means(pixels)
    if not (has_mean := np.isfinite(means).all(axis=1)).any():
        return 0, 0
    pixels = np.where(np.isfinite(pixels), pixels, means[:, None])[has_mean]
    grey = (pixels / np.maximum(np.abs(pixels).mean(axis=(0, 1)), 1e-30)).mean(axis=2)
    deviation = grey.mean(axis=1).std() + 1e-30
    quadrants = grey.reshape(-1, 2, side // 2, 2, side // 2).mean(axis=(2, 4))
    inner = slice(side // 4, side - side // 4)
    centres = grey.reshape(-1, side, side)[:, inner, inner].mean(axis=(1, 2))
    border_contrast = np.median(np.abs(centres - grey.mean(axis=1)))
    quadrant_contrast = np.quantile(np.ptp(quadrants, axis=(1, 2)), 0.75)
    return border_contrast / deviation, quadrant_contrast / deviation
