"""An image as the browser needs it: the part in view, no finer than its figure can show."""

from hashlib import blake2b
from typing import Any

import holoviews as hv
import numpy as np
from matplotlib.colors import to_rgba_array

type Limits = tuple[float, float]
type Assets = dict[str, bytes]  # by id: one letter for the type of content, then its hash

_OVERSAMPLING = 1.3  # pixels sent for each pixel of the figure's usual width
_MARGIN = 0.3  # fraction of the viewport added on each side, so that a short drag shows no gap
_NAN_INDEX = 255  # the last entry of a palette


def add_asset(assets: Assets, prefix: str, content: bytes) -> str:
    """Add `content` to `assets`, and return its id."""
    asset_id = prefix + blake2b(content, digest_size=8).hexdigest()
    assets[asset_id] = content
    return asset_id


def encode_palette(colours: Any) -> bytes:
    """Return 256 RGBA entries: 255 that span `colours`, and a transparent one for NaN."""
    rgba = to_rgba_array(colours)[np.linspace(0, len(colours) - 1, _NAN_INDEX).round().astype(int)]
    return np.rint(255 * rgba).astype(np.uint8).tobytes() + bytes(4)


class Raster:
    """The pixels of an RGB, or of an Image whose `palette` spans `colour_limits`."""

    def __init__(
        self,
        element: hv.Image,
        width: int | None,
        palette: bytes = b"",
        colour_limits: Limits = (0, 1),
    ) -> None:
        self._max_columns = _OVERSAMPLING * (width or 600)
        self._planes = [element.dimension_values(name, flat=False) for name in element.vdims]
        self._bounds = element.bounds.lbrt()
        self._palette, self._colour_limits = palette, colour_limits

    def encode(self, x: Limits, y: Limits, assets: Assets) -> dict[str, Any]:
        """Return the geometry and asset ids of the pixels within the limits `x` and `y`."""
        left, bottom, right, top = map(float, self._bounds)
        height, width = self._planes[0].shape
        dx, dy = (right - left) / width, (top - bottom) / height
        step = max(1, round(abs(x[1] - x[0]) / dx / self._max_columns))
        rows = _slice_visible((np.array(y) - bottom) / dy, height, step)
        columns = _slice_visible((np.array(x) - left) / dx, width, step)
        planes = [plane[rows, columns] for plane in self._planes]
        shape = planes[0].shape
        if self._palette:
            ids = {
                "values": add_asset(assets, "v", planes[0].astype("<f4").tobytes()),
                "indices": add_asset(assets, "i", self._compute_indices(planes[0]).tobytes()),
                "palette": add_asset(assets, "c", self._palette),
            }
        else:
            pixels = np.full((*shape, 4), 255, np.uint8)
            for index, plane in enumerate(planes):
                pixels[..., index] = plane if plane.dtype.kind in "ui" else 255 * plane
            ids = {"pixels": add_asset(assets, "p", pixels.tobytes())}
        box = {"x": left + dx * columns.start, "y": bottom + dy * rows.start}
        box |= {"dw": dx * step * shape[1], "dh": dy * step * shape[0]}
        return {"shape": shape, "box": box, "assets": ids}

    def _compute_indices(self, values: np.ndarray) -> np.ndarray:
        low, high = self._colour_limits
        levels = ((values - low) * (_NAN_INDEX / ((high - low) or 1))).clip(0, _NAN_INDEX - 1)
        return np.where(np.isnan(levels), _NAN_INDEX, levels).astype(np.uint8)


def _slice_visible(limits: np.ndarray, size: int, step: int) -> slice:
    margin = _MARGIN * np.ptp(limits)
    start = int(np.clip(limits.min() - margin, 0, size - 1))
    return slice(start, max(start + 1, int(limits.max() + margin) + 1), step)
