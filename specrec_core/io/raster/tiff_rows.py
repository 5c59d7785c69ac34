"""Decoding of a range of rows from TIFF strips and tiles.

tifffile's `aszarr` is slower, and reads a whole uncompressed strip for any row of it.
"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from specrec_core.io.raster.block_reading import MemoryMappedRows


def open_tiff_file(path: Path) -> Any:
    """Return a `TiffFile`. Use only its pages: its series follow OME references to other files."""
    from tifffile import TiffFile

    return TiffFile(path, is_lsm=False, is_ndpi=False, is_scanimage=False)


def get_segment_shape(page: Any) -> tuple[int, int]:
    """Return (height, width) of a tile or strip."""
    if page.is_tiled:
        return page.tilelength, page.tilewidth
    return min(page.rowsperstrip, page.imagelength), page.imagewidth


@dataclass
class TiffRows:
    """A `RowSource` that concatenates equally sized TIFF pages along the band axis."""

    path: Path
    page_indices: list[int]
    shape: tuple[int, ...]
    dtype: np.dtype

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(self.shape[0])
        page_count = len(self.page_indices)
        axis_order = (2, 0, 1) if page_count > 1 else (0, 1, 2)  # As stored, slowest first.
        stored_shape = np.take((stop - start, *self.shape[1:]), axis_order)
        values = np.zeros(stored_shape, self.dtype).transpose(np.argsort(axis_order))
        with open_tiff_file(self.path) as file:
            for index, out in zip(self.page_indices, np.split(values, page_count, 2), strict=True):
                page = file.pages[index]
                if page.is_final:  # Uncompressed and contiguous.
                    out[:] = self._map_page(page)[start:stop]
                else:
                    self._decode_segments(page, start, stop, out)
        return values

    def _map_page(self, page: Any) -> MemoryMappedRows:
        dtype = page.dtype.newbyteorder(page.parent.byteorder)
        axis_order = (2, 0, 1) if page.planarconfig == 2 else (0, 1, 2)
        shape = (*self.shape[:2], page.samplesperpixel)
        return MemoryMappedRows(self.path, dtype, shape, page.dataoffsets[0], axis_order)

    def _decode_segments(self, page: Any, start: int, stop: int, out: np.ndarray) -> None:
        """Decode the tiles or strips that overlap rows `start:stop` into `out`."""
        segment_height, segment_width = get_segment_shape(page)
        grid_shape = (
            page.shaped[0],
            math.ceil(self.shape[0] / segment_height),
            math.ceil(self.shape[1] / segment_width),
        )
        grid_rows = slice(start // segment_height, math.ceil(stop / segment_height))
        indices = np.arange(math.prod(grid_shape)).reshape(grid_shape)[:, grid_rows]
        handle = page.parent.filehandle
        for index in indices.ravel().tolist():
            handle.seek(page.dataoffsets[index])
            data = handle.read(page.databytecounts[index]) or None  # A sparse file omits some.
            segment, (band, _, y, x, _), size = page.decode(data, index, jpegtables=page.jpegtables)
            del data  # One strip can be the whole image.
            if segment is None:
                segment = np.full(size, page.nodata, self.dtype)
            overlap = segment[0, max(start - y, 0) : stop - y, : self.shape[1] - x]
            height, width, band_count = overlap.shape
            top = max(y - start, 0)
            out[top : top + height, x : x + width, band : band + band_count] = overlap
