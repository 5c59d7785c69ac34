"""Read row samples, downsampled copies and thumbnails of an image without loading all of it."""

from functools import partial, reduce

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from specrec_core._utils.validation import require_dim
from specrec_core.colour.colorimetry import encode_srgb
from specrec_core.equations import Array

_CLIPPING_THRESHOLD = 0.99  # of the saturation level, which demosaicing and compression blur


def as_photograph(image: xr.DataArray, role: str = "photograph") -> xr.DataArray:
    """Return `image` as (y, x, channel). `role` names it in errors."""
    for dim in ("y", "x", "channel"):
        require_dim(image, dim, f"pixels of the {role}")
    return image.transpose("y", "x", "channel")


def is_clipped(pixels: Array, image: xr.DataArray) -> Array:
    """Return whether each of the (..., channel) `pixels` reaches the saturation of `image`."""
    return (pixels >= _CLIPPING_THRESHOLD * image.attrs.get("saturation", np.inf)).any(axis=-1)


def sample_rows(image: xr.DataArray) -> xr.DataArray:
    """Load up to 500 pixels from each of 12 evenly spaced rows."""
    rows = np.unique(((np.arange(12) + 0.5) * image.sizes["y"] / 12).astype(int))
    columns = slice(None, None, 1 + image.sizes["x"] // 500)
    return as_photograph(image).isel(y=rows, x=columns).compute()


def get_finite_pixels(image: xr.DataArray) -> Array:
    """Return the (pixel, channel) values of the pixels that are finite in every channel."""
    pixels = image.values.reshape(-1, image.sizes["channel"])
    return pixels[np.isfinite(pixels).all(axis=1)]


def downsample_by_stride(
    image: xr.DataArray, max_size: int, box: Array | None = None
) -> xr.DataArray:
    """Load every nth pixel of `image`, or of a `box` of two (x, y) corners.

    The `x` and `y` coordinates of the result are the original pixel indices.
    """
    size = np.array([image.sizes["x"], image.sizes["y"]])
    start, stop = (0 * size, size) if box is None else np.clip(box, 0, size).astype(int)
    stride = int(-(-max(stop - start) // max_size))
    slices = {dim: slice(start[axis], stop[axis], stride) for axis, dim in enumerate("xy")}
    strided = image.isel(slices).transpose("y", "x", ...)
    if strided.chunks:  # A slice is a view, which would keep each whole chunk in memory.
        strided = strided.copy(deep=False, data=strided.data.map_blocks(np.copy))
    coords = {dim: np.arange(image.sizes[dim])[slices[dim]] for dim in slices}
    return strided.compute().assign_coords(coords)


def downsample_by_mean(
    image: xr.DataArray, max_size: int, channel_groups: list[NDArray]
) -> tuple[Array, int]:
    """Return the (y, x, group) means over pixel blocks and channel groups, and the block size."""
    factor = min(-(-max(image.shape[:2]) // max_size), *image.shape[:2])
    mixing = np.zeros((image.sizes["channel"], len(channel_groups)), np.float32)
    for column, channels in enumerate(channel_groups):
        mixing[channels, column] = 1 / len(channels)
    height, width = (size // factor for size in image.shape[:2])
    pixels = image.data[: height * factor, : width * factor]
    average = partial(_average_blocks, factor, mixing)
    if not image.chunks:
        return average(pixels), factor
    pixels = pixels.rechunk((max(pixels.chunksize[0] // factor, 1) * factor, -1, -1))
    chunks = (tuple(rows // factor for rows in pixels.chunks[0]), (width,), (len(channel_groups),))
    return pixels.map_blocks(average, chunks=chunks, meta=mixing[:0, :0, None]).compute(), factor


def render_thumbnail(image: xr.DataArray) -> xr.DataArray:
    """Render three planes of the last axis as 8-bit sRGB, with grey-world white balance."""
    names = image[image.dims[-1]].values.tolist()
    if {"R", "G", "B"} <= set(names):
        indices = [names.index(name) for name in "RGB"]
    else:  # Bands are usually ordered from blue to red.
        indices = [int(len(names) * fraction) for fraction in (0.75, 0.5, 0.2)]
    planes = np.nan_to_num(image.values[..., indices], posinf=0, neginf=0).astype(np.float32)
    if "primaries" not in image.attrs:  # A developed file is already white-balanced.
        planes /= np.maximum(planes[::4, ::4].mean(axis=(0, 1)), 1e-3 * planes.max() + 1e-30)
    white = 1.4 * max(float(np.quantile(planes[::4, ::4], 0.99)), 1e-30)  # headroom for highlights
    rgb = np.rint(255 * encode_srgb(planes / white)).astype(np.uint8)
    return xr.DataArray(rgb, {dim: image[dim].values for dim in "yx"}, ("y", "x", "rgb"))


def _average_blocks(factor: int, mixing: Array, pixels: Array) -> Array:
    values = pixels.astype(np.float32, copy=False)
    rows = reduce(np.add, (values[start::factor] for start in range(factor)))
    blocks = reduce(np.add, (rows[:, start::factor] for start in range(factor)))
    with np.errstate(invalid="ignore"):
        means = blocks.reshape(-1, len(mixing)) @ (mixing / factor**2)  # type: ignore[attr-defined]
    return means.reshape(len(pixels) // factor, -1, mixing.shape[1])
