"""ONNX Runtime inference on images of any size, in overlapping tiles."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import product
from typing import Any

import numpy as np

from specrec_core._utils.progress import track_progress
from specrec_core.camera import Camera
from specrec_core.equations import Array

TILE_SIZE = 384  # pixels, excluding the margin
_PROBE_SHAPE = 37, 383  # odd sizes, to detect a network that accepts only some sizes
_MAX_STRIDE = 16


@contextmanager
def _translate_runtime_errors(advice: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # ONNX Runtime's errors have no narrower base class
        cause = " ".join(str(error).split())
        raise ValueError(f"ONNX Runtime cannot run the network. {advice} ({cause})") from error


@lru_cache(maxsize=4)
def open_session(onnx_bytes: bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # errors are raised, so they need no logging
    options.enable_mem_pattern = False  # it would cache a plan, and its memory, for each tile shape
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # A model file is untrusted input, so its network must not read weights from other files.
    key = "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(key, os.devnull)
    advice = "The file must be complete, and from an exporter no newer than ONNX Runtime."
    with _translate_runtime_errors(advice):
        return onnxruntime.InferenceSession(onnx_bytes, options, ["CPUExecutionProvider"])


def _run_session(onnx_bytes: bytes, planes: Array) -> Array:
    """Map (channel, y, x) `planes` to (wavelength, y, x) spectra."""
    session = open_session(onnx_bytes)
    batch = np.ascontiguousarray(planes[None], dtype=np.float32)
    advice = f"It must accept float32 {batch.shape}: export it with dynamic height and width."
    with _translate_runtime_errors(advice):
        return session.run(None, {session.get_inputs()[0].name: batch})[0][0]


def predict_tiles(onnx_bytes: bytes, margin: int | None, weights: Array, images: Array) -> Array:
    """Return the spectra @ `weights` of (..., y, x, channel) `images`, one tile at a time."""
    out = np.empty((*images.shape[:-1], weights.shape[1]), weights.dtype)
    height, width = images.shape[-3:-1]
    size, margin = (max(height, width, 1), 0) if margin is None else (TILE_SIZE, margin)
    corners = product(np.ndindex(images.shape[:-3]), range(0, height, size), range(0, width, size))
    for index, y, x in track_progress("Running the network", list(corners)):
        # A tile ends at the image border, so the network pads there as it would without tiling.
        top, left = max(y - margin, 0), max(x - margin, 0)
        tile = images[index][top : y + size + margin, left : x + size + margin]
        if np.isinf(tile).any():
            raise ValueError(
                f"responses must be finite or NaN; got {tile[np.isinf(tile)][0]}. "
                "Mask infinite values with NaN."
            )
        bands = _run_session(onnx_bytes, np.moveaxis(fill_missing_pixels(tile), -1, 0))
        bands[:, np.isnan(tile).any(axis=-1)] = np.nan
        bands = bands[:, y - top :, x - left :][:, :size, :size]
        out[index][y : y + size, x : x + size] = np.tensordot(bands, weights, (0, 0))
    return out


def fill_missing_pixels(image: Array) -> Array:
    """Replace each NaN pixel with its nearest valid neighbour, so that NaN does not propagate."""
    is_missing = np.isnan(image).any(axis=-1)
    if not is_missing.any():
        return image
    if is_missing.all():
        return np.nan_to_num(image)
    from scipy.ndimage import distance_transform_edt

    return image[*distance_transform_edt(is_missing, return_distances=False, return_indices=True)]


def map_with_overlap(
    predict: Callable[[Array], Array], images: Any, margin: int | None, output_size: int, dtype: Any
) -> Any:
    """Return `predict(images)`. A Dask array is mapped lazily, with `margin` pixels of overlap."""
    if isinstance(images, np.ndarray):
        return predict(images)
    from dask.array.overlap import overlap, trim_internal

    y, x, channel = range(images.ndim - 3, images.ndim)
    tiled_axes = [axis for axis in (y, x) if margin is not None and images.shape[axis] > margin]
    rechunked = images.rechunk({axis: -1 for axis in (y, x, channel) if axis not in tiled_axes})
    depth = dict.fromkeys(tiled_axes, margin)
    padded = overlap(rechunked, depth, boundary="none")
    chunks = (*padded.chunks[:-1], (output_size,))
    result = padded.map_blocks(predict, chunks=chunks, meta=np.empty((0,) * images.ndim, dtype))
    return trim_internal(result, depth, boundary="none").rechunk((*images.chunks[:-1], -1))


def measure_margin(onnx_bytes: bytes, camera: Camera) -> int | None:
    """Return the radius of the receptive field, or None if that spans the probe image.

    It is rounded up to a multiple of `_MAX_STRIDE`, so that strided layers align across tiles.
    """
    probe = np.random.default_rng(0).uniform(0.1, 0.5, (len(camera.channels), *_PROBE_SHAPE))
    run = partial(_run_session, onnx_bytes)
    shape, expected_shape = run(probe).shape, (len(camera.wavelengths), *_PROBE_SHAPE)
    if shape != expected_shape:
        raise ValueError(
            f"The network's output must have shape {expected_shape} (band, y, x) for this camera; "
            f"got {shape}. Give a camera on the network's wavelengths."
        )
    centre, radius = probe.shape[-1] // 2, 0
    perturbed = probe.copy()
    perturbed[..., centre] = 4
    for orient in (np.asarray, partial(np.swapaxes, axis1=1, axis2=2)):
        is_changed = orient(run(orient(probe)) != run(orient(perturbed))).any(axis=(0, 1))
        radius = max(radius, np.abs(np.flatnonzero(is_changed) - centre).max(initial=0))
    return None if radius == centre else int(radius // _MAX_STRIDE + 2) * _MAX_STRIDE
