"""Estimate and apply the warps that register sequentially captured channels.

A warp is a 3 × 3 matrix from the reference channel's (x, y, 1) to another channel's.
"""

from functools import partial
from itertools import pairwise

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from specrec_core.calibration.edge_registration import (
    COARSE_SIZE,
    compute_edge_map,
    extract_edge_tiles,
    make_translation,
    refine_warp_on_tiles,
    register_edge_maps,
)
from specrec_core.calibration.image_sampling import as_photograph, downsample_by_mean
from specrec_core.calibration.records import Alignment
from specrec_core.equations import Array
from specrec_core.io.raster.block_reading import compute_block_height

# In pixels. Chromatic aberration alone shifts the bands of a static camera by nearly this much at
# the centre, and displaces them by nearly this much as an RMS over the image.
_MAX_ABERRATION_SHIFT, _MAX_ABERRATION_DISPLACEMENT = 0.35, 0.8
_MIN_CORRECTED_DISPLACEMENT = 0.15  # RMS pixels; below it, resampling costs more than it gains


def align_channels(image: xr.DataArray) -> xr.DataArray:
    """Register each shot to the middle one, by a shift, a scale and a rotation.

    Channels from one file share a warp. A stack that is aligned to about a third of a pixel keeps
    its values exactly. Border pixels that a warped shot does not cover become NaN.

    Parameters
    ----------
    image : (y, x, channel), with the channels in spectral order

    Returns
    -------
    aligned : like `image`, and lazy if that is. `attrs` has each channel's original offset:
        `shift_x` and `shift_y` in pixels at the centre, `scale`, and `rotation` in degrees
        clockwise. `attrs["alignment"]` summarises them in a sentence

    >>> from specrec_core import experiments
    >>> image = experiments.load_example("painting")
    >>> image[..., 0] = image[..., 0].roll(x=2)
    >>> [round(shift) for shift in experiments.align_channels(image).attrs["shift_x"]]
    [2, 0, 0, 0, 0, 0, 0]
    """
    photograph = as_photograph(image)
    warps = estimate_warps(photograph)
    attrs = describe_warps(warps, photograph).to_dict()
    return apply_warps(photograph, warps).assign_attrs(attrs).transpose(*image.dims)


def should_align(image: xr.DataArray, align: bool | None) -> bool:
    """Return `align`, which defaults to True for a stack of files that is not yet aligned."""
    is_stack = len(image.attrs.get("channels_per_file", ())) > 1
    return is_stack and "alignment" not in image.attrs if align is None else align


def estimate_warps(image: xr.DataArray) -> Array:
    """Return (channel, 3, 3) warps from the middle channel, with NaN where registration fails.

    Each shot is registered to its neighbour on the side of the middle one: first on a downsampled
    copy, then on tiles at full resolution.
    """
    channel_count = image.sizes["channel"]
    per_file = image.attrs.get("channels_per_file", ())
    shot_indices = np.arange(channel_count)
    if len(per_file) > 1 and sum(per_file) == channel_count:
        shot_indices = np.repeat(np.arange(len(per_file)), per_file)
    shots = [np.flatnonzero(shot_indices == shot) for shot in range(shot_indices.max() + 1)]
    coarse, factor = downsample_by_mean(image, COARSE_SIZE, shots)
    edge_maps = [compute_edge_map(plane) for plane in np.moveaxis(coarse, 2, 0)]
    tiles = extract_edge_tiles(image, shots) if factor > 1 else []
    reference = shot_indices[channel_count // 2]
    warps = np.full((len(shots), 3, 3), np.nan)
    warps[reference] = np.eye(3)
    for chain in (range(reference + 1, len(shots)), range(reference - 1, -1, -1)):
        anchor = reference
        for shot in chain:
            shift_to_reference = -_compute_centre_shifts(warps[[anchor]], image)[:, 0] / factor
            warp = register_edge_maps(edge_maps[anchor], edge_maps[shot], shift_to_reference)
            if warp is not None:
                warp = refine_warp_on_tiles(tiles, anchor, shot, _upscale_warp(warp, factor), image)
                warps[shot], anchor = warp @ warps[anchor], shot
    displacements = _compute_rms_displacements(warps, image)
    shifts = np.hypot(*_compute_centre_shifts(warps, image))
    is_misaligned = (displacements > _MAX_ABERRATION_DISPLACEMENT) | (
        shifts > _MAX_ABERRATION_SHIFT
    )
    threshold = _MIN_CORRECTED_DISPLACEMENT if is_misaligned.any() else np.inf
    warps[displacements < threshold] = np.eye(3)
    return warps[shot_indices]


def is_warped(warps: Array) -> NDArray[np.bool_]:
    """Return, for each channel, whether its warp is known and differs from the identity."""
    return np.abs(warps - np.eye(3)).max(axis=(1, 2)) > 0


def apply_warps(image: xr.DataArray, warps: Array) -> xr.DataArray:
    if not is_warped(warps).any():
        return image
    height, width, channel_count = image.shape
    if not image.chunks:
        return image.copy(deep=False, data=_warp_rows(warps, 0, 0, height, image.values))
    import dask.array

    corners = np.array([[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]])
    overlap = int(np.nanmax(np.abs(warps @ corners - corners))) + 4
    block_height = max(compute_block_height(width, channel_count), 2 * overlap)
    meta, blocks = np.empty((0, 0, 0), np.result_type(image.dtype, np.float32)), []
    for start, stop in pairwise([*range(0, height, block_height), height]):
        source_start = max(start - overlap, 0)
        source = image.data[source_start : stop + overlap].rechunk(-1)
        warp_block = partial(_warp_rows, warps, source_start, start, stop)
        chunks = (stop - start, width, channel_count)
        blocks.append(source.map_blocks(warp_block, chunks=chunks, meta=meta))
    return image.copy(deep=False, data=dask.array.concatenate(blocks))


def describe_warps(warps: Array, image: xr.DataArray) -> Alignment:
    x, y = _compute_centre_shifts(warps, image)
    complex_scale = warps[:, 0, 0] + 1j * warps[:, 1, 0]
    scale, rotation = np.abs(complex_scale), np.angle(complex_scale, deg=True)
    names = image["channel"].values
    offsets = "; ".join(
        f"channel {names[c]} by ({x[c]:.2f}, {y[c]:.2f}) pixels, "
        f"{scale[c] - 1:+.2%} in size and {rotation[c]:+.2f}°"
        for c in np.flatnonzero(is_warped(warps))
    )
    summary = f"Aligned shots that were off: {offsets}." if offsets else "No shot was moved."
    if (has_failed := np.isnan(x)).any():
        summary += f" Too little detail to align channel {', '.join(map(str, names[has_failed]))}."
    return Alignment(summary, *(values.round(5).tolist() for values in (x, y, scale, rotation)))


def _warp_rows(warps: Array, source_start: int, start: int, stop: int, source: Array) -> Array:
    """Return rows `start:stop` of the aligned image. `source` begins at row `source_start`."""
    import cv2

    dtype = np.result_type(source, np.float32)
    rows = source[start - source_start : stop - source_start].astype(dtype)
    coverage = np.ones(source.shape[:2], np.uint8)
    for channel in np.flatnonzero(is_warped(warps)):
        matrix = make_translation(0, -source_start) @ warps[channel] @ make_translation(0, start)
        resample = partial(cv2.warpAffine, M=matrix[:2], dsize=rows.shape[1::-1])
        plane = np.ascontiguousarray(source[..., channel], np.float32)
        flags = cv2.WARP_INVERSE_MAP
        warped = resample(plane, flags=flags | cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        warped[resample(coverage, flags=flags | cv2.INTER_NEAREST) == 0] = np.nan
        rows[..., channel] = warped
    return rows


def _compute_centre_shifts(warps: Array, image: xr.DataArray) -> Array:
    """Return the (xy, warp) displacement of the image centre."""
    centre = np.array([(image.sizes["x"] - 1) / 2, (image.sizes["y"] - 1) / 2, 1])
    return (warps @ centre - centre).T[:2]


def _compute_rms_displacements(warps: Array, image: xr.DataArray) -> Array:
    x, y = np.meshgrid(*(np.linspace(0.1, 0.9, 5) * image.sizes[dim] for dim in "xy"))
    points = np.array([x.ravel(), y.ravel(), np.ones(x.size)])
    return np.sqrt(((warps @ points - points) ** 2).sum(axis=1).mean(axis=1))


def _upscale_warp(warp: Array, factor: int) -> Array:
    upscale = make_translation((factor - 1) / 2, (factor - 1) / 2) @ np.diag([factor, factor, 1])
    return upscale @ warp @ np.linalg.inv(upscale)
