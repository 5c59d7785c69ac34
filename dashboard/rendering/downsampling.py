"""Incremental reading of a downsampled window of a large image."""

import time
from collections import deque
from itertools import pairwise, product

import numpy as np
import xarray as xr

_MAX_BATCH_PIXELS = 2_000_000  # of the whole image, however few of them are kept


class DownsampledImage:
    """`image` holds at most `max_side` pixels on each side, and is NaN where not yet read.

    `source` is (y, x, ...) with pixel numbers as coordinates, and `window` gives a slice of each.
    """

    def __init__(self, source: xr.DataArray, window: dict[str, slice], max_side: int) -> None:
        part = source.isel(window)
        self.window, self.step = window, -(-max(part.shape[:2]) // max_side)
        self._source = part[:: self.step, :: self.step]
        self.image = self._source.copy(data=np.full(self._source.shape, np.nan, np.float32))
        rows = max(1, _MAX_BATCH_PIXELS // (part.shape[1] * self.step))
        height, width = self._source.shape[:2]
        chunks = self._source.chunks or ([rows] * -(-height // rows), [width])
        edges = (pairwise(np.cumsum([0, *sizes]).tolist()) for sizes in chunks[:2])
        self._pending_blocks = deque(
            (slice(*row_range), slice(*column_range)) for row_range, column_range in product(*edges)
        )
        self._block_count = len(self._pending_blocks)
        self._batch_size = max(
            1, _MAX_BATCH_PIXELS * self._block_count // (part.shape[0] * part.shape[1])
        )

    @property
    def fraction_read(self) -> float:
        """The fraction that has been read."""
        return 1 - len(self._pending_blocks) / self._block_count

    def read(self, seconds: float) -> None:
        """Read more blocks into `image`, for about `seconds`."""
        import dask  # here, because a notebook that has no lazy data never needs it

        deadline = time.monotonic() + seconds
        while self._pending_blocks and time.monotonic() < deadline:
            parts = list(self._pending_blocks)[: self._batch_size]
            pieces = dask.compute(*(self._source.variable[part].data for part in parts))
            for part, piece in zip(parts, pieces, strict=True):
                self.image.values[part] = piece
                self._pending_blocks.popleft()
