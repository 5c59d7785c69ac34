"""Conversion of a stored image to a layer of linear values."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from specrec_core.io.checks import FileFormatError, check_memory, check_option
from specrec_core.io.raster.backend_types import ReadOptions
from specrec_core.io.raster.block_reading import Layer, read_sample_rows, spool_to_temporary_file
from specrec_core.io.raster.orientation import apply_orientation
from specrec_core.io.raster.packing import Packing
from specrec_core.io.raster.stored_image import StoredImage
from specrec_core.io.raster.transfer_functions import (
    Curve,
    TransferFunction,
    detect_transfer_function,
    linearize_values,
    parse_transfer_function,
)
from specrec_core.io.scaling import NAMED_SCALES, parse_scale

_MIN_BINARY_ALPHA_FRACTION = 0.8  # Of pixels that are fully transparent or opaque, in a mask.


def make_linear_layer(
    path: Path, image: StoredImage, options: ReadOptions
) -> tuple[Layer, TransferFunction]:
    """Return `image` as an oriented linear layer without alpha, and the transfer function used.

    Each inferred choice is appended to `image.metadata.notes`.
    """
    rows, metadata = image.rows, image.metadata
    is_signed = rows.dtype.kind == "i"
    full_scale: float = 2 ** (image.bit_depth - is_signed) - 1 if image.is_normalized_integer else 1
    band_count = _count_output_bands(image, full_scale, options.alpha)
    if options.transfer is None:
        transfer = detect_transfer_function(image.tags, rows.dtype, image.bit_depth)
        metadata.notes.append(f"transfer: {transfer.name} ({transfer.reason})")
    else:
        transfer = parse_transfer_function(options.transfer)
    if options.scale is not None:
        full_scale = parse_scale(options.scale)
    elif image.is_normalized_integer and metadata.scale:
        full_scale = metadata.scale
    if image.is_normalized_integer:
        metadata.attrs.setdefault("saturation", 1.0)
        if options.scale is None:
            metadata.notes.append(f"scale: {full_scale:.10g}")
    if 2 <= image.orientation <= 8:
        check_memory(int(np.prod(rows.shape)))
        rows = apply_orientation(rows[:], image.orientation)
        metadata.notes.append(f"turned upright (EXIF orientation {image.orientation})")
    if options.lazy and isinstance(rows, np.ndarray):
        rows = spool_to_temporary_file(rows)
    convert = partial(_linearize_block, band_count, image.packing, transfer.curves, full_scale)
    return Layer(path.absolute(), rows, convert, band_count), transfer


def make_cube_layer(path: Path, image: StoredImage, options: ReadOptions) -> Layer:
    """Return a linear layer. Only normalized integers are scaled: `read_cube` scales the others."""
    if not image.is_normalized_integer:
        options = replace(options, scale=None)
    return make_linear_layer(path, image, options)[0]


def drop_overridden_gain(image: StoredImage, scale: str | float | None) -> None:
    """Clear the file's gain and offset if `scale` is a number, which is the stored white value."""
    if scale is not None and scale not in NAMED_SCALES:
        image.packing.gain, image.packing.offset = None, 0.0


def _linearize_block(
    band_count: int, packing: Packing, curves: list[Curve], full_scale: float, stored: np.ndarray
) -> np.ndarray:
    if packing.gain is not None:
        return linearize_values(curves, full_scale, packing.unpack(stored)[..., :band_count])
    stored = stored[..., :band_count]
    return packing.mask_missing(linearize_values(curves, full_scale, stored), stored)


def _count_output_bands(image: StoredImage, opaque_value: float, alpha: str | None) -> int:
    """Return the band count without any dropped alpha band. Raise if that band may be data."""
    check_option("alpha", alpha, ("drop", "channel"))
    if image.has_alpha and alpha is None:
        sample = read_sample_rows(image.rows)[..., -1]
        if np.mean((sample == 0) | (sample == opaque_value)) < _MIN_BINARY_ALPHA_FRACTION:
            raise FileFormatError(
                "its last band is marked as transparency but varies like image data",
                'set alpha="channel" to keep it or alpha="drop"',
                ["alpha"],
            )
        image.metadata.notes.append("alpha: drop")
    return image.rows.shape[2] - (image.has_alpha and alpha != "channel")
