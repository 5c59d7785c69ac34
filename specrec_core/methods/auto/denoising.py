"""Edge-preserving denoising of photographs with a guided filter."""

from collections.abc import Callable
from functools import partial

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from specrec_core._utils.validation import match_channels, require_dim
from specrec_core.camera import Camera
from specrec_core.equations import Array
from specrec_core.methods.auto.noise import PixelNoise

_WINDOW_SIZE, _BIAS_WINDOW_SIZE = 5, 15  # pixels
_MARGIN = 3 * (_WINDOW_SIZE // 2) + _BIAS_WINDOW_SIZE // 2  # the support of four box filters
_MIN_EDGE_VARIANCE = 4  # of a window's lightness, in noise variances: lower counts as flat
_TILE_SIZE = 256


def denoise(image: xr.DataArray, noise: PixelNoise | Camera) -> xr.DataArray:
    """Smooth a photograph in proportion to its noise.

    A guided filter (He, Sun and Tang) preserves the edges of the lightness in every channel. Any
    detail that it removes in excess of the noise is restored. The remaining noise is about that of
    a mean of 6 pixels, so `Auto(noise=noise.averaged(6))` suits the result best.

    Parameters
    ----------
    image : linear responses with `y`, `x`, `channel` and any other axes. Lazy input stays lazy
    noise : on the scale of the image, or a camera that specifies it

    Returns
    -------
    image : with the same axes and labels. A pixel that holds NaN is unchanged

    Examples
    --------
    >>> import specrec_core as sr
    >>> camera, scene = sr.load_camera(noise=0.04), sr.load_scene("marbles", (48, 64))
    >>> noisy, exact = camera.capture(scene), camera.replace(noise=0).capture(scene)
    >>> bool(abs(sr.denoise(noisy, camera) - exact).mean() < 0.8 * abs(noisy - exact).mean())
    True
    """
    for dim in ("y", "x", "channel"):
        require_dim(image, dim, "photograph's responses")
    if not isinstance(noise, PixelNoise | Camera):
        raise TypeError(f"noise must be a PixelNoise or a Camera; got {noise!r}.")
    noise = PixelNoise.of(noise) if isinstance(noise, Camera) else noise
    ordered = match_channels(image, noise.channels, "noise").transpose(..., "y", "x", "channel")
    chunks = dict.fromkeys(ordered.dims[:-3], 1) | {"channel": -1}
    if not image.chunks:
        chunks |= {"y": _TILE_SIZE, "x": _TILE_SIZE}
    tiles = ordered.chunk(chunks).data
    depth = {ordered.get_axis_num(dim): min(_MARGIN, image.sizes[dim]) for dim in ("y", "x")}
    meta = np.empty((0,) * image.ndim, np.result_type(image.dtype, np.float32))
    tiles = tiles.map_overlap(partial(_denoise_tile, noise), depth, boundary="none", meta=meta)
    result = ordered.copy(data=tiles if image.chunks else tiles.compute(scheduler="threads"))
    return match_channels(result, image["channel"].values, "photograph").transpose(*image.dims)


def _denoise_tile(noise: PixelNoise, tile: Array) -> Array:
    from scipy.fft import dct

    out = tile.astype(np.result_type(tile.dtype, np.float32))
    responses, is_noisy = out.reshape(out.shape[-3:]), (noise.shot > 0) | (noise.read > 0)
    if not is_noisy.any():
        return out
    is_valid = np.isfinite(responses).all(axis=2)
    planes = np.where(is_valid, np.moveaxis(responses, 2, 0)[is_noisy], 0).astype(float, order="C")
    # The Anscombe transform gives the noise a variance of 1 at every level.
    slope = noise.shot[is_noisy, None, None] ** 2
    read = np.maximum(noise.read[is_noisy, None, None], slope / 10)
    values = 2 * planes / (np.sqrt(slope * planes.clip(0) + read**2) + read)
    # Whitening maps the channels to lightness and colour differences, with independent noise.
    cosines = dct(np.eye(len(read)), axis=0, norm="ortho")
    correlation = cosines @ noise.correlation[np.ix_(is_noisy, is_noisy)] @ cosines.T
    whitening = np.linalg.solve(np.linalg.cholesky(correlation), cosines)
    values = np.tensordot(whitening, values, 1)
    values = _apply_guided_filter(values, _make_box_filter(is_valid, _WINDOW_SIZE))
    values = np.tensordot(np.linalg.inv(whitening), values, 1)
    smooth = read * values + slope / 4 * values.clip(0) ** 2
    # Averaging square roots biases the result low, so restore the local mean.
    smooth += _make_box_filter(is_valid, _BIAS_WINDOW_SIZE)(planes - smooth)
    responses[..., is_noisy] = np.where(
        is_valid[..., None], np.moveaxis(smooth, 0, 2), responses[..., is_noisy]
    )
    return responses.reshape(tile.shape)


def _apply_guided_filter(planes: Array, box_filter: Callable[[Array], Array]) -> Array:
    """Filter (component, y, x) `planes` with unit noise variance, using `planes[0]` as guide."""
    means = box_filter(planes)
    covariances = box_filter(planes * planes[0]) - means * means[0]
    slopes = covariances / (covariances[0].clip(0) + _MIN_EDGE_VARIANCE)
    removed = planes - box_filter(slopes) * planes[0] - box_filter(means - slopes * means[0])
    return planes - removed / np.maximum(box_filter(removed**2), 1)


def _make_box_filter(is_valid: NDArray[np.bool_], width: int) -> Callable[[Array], Array]:
    """Return a function that averages each plane over the valid pixels of a square window."""
    import cv2

    blur = partial(cv2.blur, ksize=(width, width))
    valid_fraction = np.maximum(blur(is_valid.astype(float)), 1e-9)
    return lambda planes: np.stack([blur(plane * is_valid) for plane in planes]) / valid_fraction
