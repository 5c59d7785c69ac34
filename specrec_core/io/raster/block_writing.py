"""Writing of pixel data in blocks of rows.

Libraries create each file's header, and Python's file API writes the pixels. HDF5 can crash when
the disk is full and loses Ctrl-C, and Zarr's threads keep writing after an error.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from specrec_core._utils.dask_client import find_dask_client
from specrec_core._utils.progress import track_progress
from specrec_core.io.raster.block_reading import compute_block_height

_MIN_BATCH_SIZE = 2
_MAX_BATCH_SIZE = 8  # Enough for a small cluster. Every block passes through this process.


def iter_row_blocks(cube: xr.DataArray) -> Iterator[tuple[tuple[Any, ...], np.ndarray]]:
    """Yield (index, values) for each block of rows, computed in small batches to bound memory."""
    block_height = compute_block_height(*cube.shape[-2:])
    chunk_heights = cube.chunksizes.get("y", ())
    # Use the Dask chunks where possible, because a chunk that spans two blocks is computed twice.
    if chunk_heights and block_height / 2 <= max(chunk_heights) <= block_height * 2:
        edges = np.cumsum([0, *chunk_heights]).tolist()
    else:
        edges = [*range(0, cube.sizes["y"], block_height), cube.sizes["y"]]
    indices = [
        (*scene, slice(*rows)) for scene in np.ndindex(cube.shape[:-3]) for rows in pairwise(edges)
    ]
    batch_size = _choose_batch_size()
    for start in track_progress("Writing", range(0, len(indices), batch_size)):
        batch = indices[start : start + batch_size]
        blocks = [cube.data[index] for index in batch]
        if cube.chunks:
            import dask

            blocks = list(dask.compute(*blocks))
        for index in batch:
            yield index, blocks.pop(0)


def _choose_batch_size() -> int:
    client = find_dask_client()
    thread_count = 0 if client is None else sum(client.nthreads().values())
    return max(_MIN_BATCH_SIZE, min(thread_count, _MAX_BATCH_SIZE))


def write_band_sequential(cube: xr.DataArray, path: Path, offset: int) -> None:
    """Write `cube` as float32 in (band, y, x) order, at byte `offset` of an existing file."""
    height, width, _ = cube.shape
    with path.open("r+b") as file:
        for (rows,), block in iter_row_blocks(cube):
            for start in range(0, len(block), 4):  # Four rows transpose within the CPU cache.
                planes = np.ascontiguousarray(block[start : start + 4].transpose(2, 0, 1), "<f4")
                for band, plane in enumerate(planes):
                    file.seek(offset + 4 * width * (band * height + rows.start + start))
                    file.write(plane.data)


def write_pixel_interleaved(
    image: xr.DataArray, path: Path, offset: int, encode: Callable[[np.ndarray], np.ndarray]
) -> None:
    """Write `encode(block)` in (y, x, band) order, at byte `offset` of an existing file."""
    with path.open("r+b") as file:
        file.seek(offset)
        for _, block in iter_row_blocks(image):
            file.write(np.ascontiguousarray(encode(block)).data)
