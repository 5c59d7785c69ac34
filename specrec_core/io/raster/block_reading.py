"""Reading of images in blocks of rows, into a NumPy array or as Dask chunks."""

import tempfile
import uuid
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import xarray as xr

from specrec_core._utils.blockwise import map_in_threads
from specrec_core.io.checks import FileFormatError, check_image_size, wrap_read_errors


class RowSource(Protocol):
    """Stored values, (y, x, band), that can be sliced along y. An ndarray is one."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype: ...
    def __getitem__(self, rows: slice, /) -> np.ndarray: ...


@dataclass
class MemoryMappedRows:
    """A `RowSource` for uncompressed data. Each slice has its own mapping, to bound memory use."""

    path: Path
    dtype: np.dtype
    shape: tuple[int, ...]
    offset: int = 0
    axis_order: tuple[int, ...] = (0, 1, 2)  # As stored, slowest first.

    def __getitem__(self, rows: slice) -> np.ndarray:
        stored_shape = tuple(self.shape[axis] for axis in self.axis_order)
        values = np.memmap(self.path, self.dtype, "r", self.offset, stored_shape)
        return np.array(values.transpose(np.argsort(self.axis_order))[rows])


@dataclass
class Layer:
    """The bands that one file contributes. `convert` maps stored `rows` to float32."""

    path: Path
    rows: RowSource
    convert: Callable[[np.ndarray], np.ndarray]
    band_count: int

    def read(self, rows: slice) -> np.ndarray:
        with wrap_read_errors(self.path):
            return self.convert(self.rows[rows])


def compute_block_height(width: int, band_count: int) -> int:
    """Return the row count of a block of about one megapixel and at most 128 MB."""
    return max(1, min(2**20, 2**25 // band_count) // width)


def select_sample_rows(height: int) -> list[slice]:
    """Return up to nine evenly spaced rows, from which to estimate statistics of the values."""
    return [slice(row, row + 1) for row in np.unique(np.linspace(0, height - 1, 9, dtype=int))]


def read_sample_rows(source: RowSource) -> np.ndarray:
    return np.concatenate([source[rows] for rows in select_sample_rows(source.shape[0])])


def spool_to_temporary_file(array: np.ndarray) -> MemoryMappedRows:
    """Copy `array` to a temporary file, which is deleted when the result is garbage-collected."""
    try:
        with tempfile.NamedTemporaryFile(prefix="specrec-", delete=False) as file:
            mapped = MemoryMappedRows(Path(file.name), array.dtype, array.shape)
            weakref.finalize(mapped, mapped.path.unlink, missing_ok=True)
            for row in array:
                file.write(np.ascontiguousarray(row).data)
    except OSError as error:
        raise FileFormatError(
            f"its pixels cannot be written to the temporary directory ({error.strerror}); "
            "free some space there, or set TMPDIR"
        ) from error
    return mapped


def check_last_layer(layers: Sequence[Layer], lazy: bool) -> None:
    """Check that the last layer is the size of the first, and that the stack is within limits."""
    height, width = layers[-1].rows.shape[:2]
    first_height, first_width = layers[0].rows.shape[:2]
    if (height, width) != (first_height, first_width):
        raise FileFormatError(
            f"it is {width} × {height} pixels, but {layers[0].path.name} is {first_width} × "
            f"{first_height}; stacked images must be the same size"
        )
    check_image_size((height, width, sum(layer.band_count for layer in layers)), in_memory=not lazy)


def stack_layers(layers: Sequence[Layer], band_dim: str, lazy: bool) -> xr.DataArray:
    """Concatenate `layers` as float32 (y, x, `band_dim`), backed by Dask if `lazy`."""
    height, width = layers[0].rows.shape[:2]
    shape = (height, width, sum(layer.band_count for layer in layers))
    with wrap_read_errors(layers[0].path):
        check_image_size(shape, in_memory=not lazy)
    values = _build_dask_array(layers, shape) if lazy else _load_array(layers, shape)
    return xr.DataArray(values, dims=("y", "x", band_dim)).rename(None)


def _build_dask_array(layers: Sequence[Layer], shape: tuple[int, int, int]) -> Any:
    import dask.array as da

    height, width, band_count = shape
    blocks = _split_rows(height, compute_block_height(width, band_count))
    name = f"read-{uuid.uuid4().hex}"
    graph = {
        (name, i, 0, 0): (partial(_read_block, layers, rows),) for i, rows in enumerate(blocks)
    }
    chunks = (tuple(rows.stop - rows.start for rows in blocks), (width,), (band_count,))
    return da.Array(graph, name, chunks, meta=np.empty((0, 0, 0), np.float32))


def _load_array(layers: Sequence[Layer], shape: tuple[int, int, int]) -> np.ndarray:
    out = image = np.empty(shape, np.float32)
    stored = layers[0].rows
    if len(layers) == 1 and isinstance(stored, np.ndarray) and np.isfortran(stored):
        # MATLAB arrays are column-major: reading by rows would miss the cache at every value.
        out, layers = image.swapaxes(0, 1), [replace(layers[0], rows=stored.swapaxes(0, 1))]
    block_height = compute_block_height(*out.shape[1:])
    if all(isinstance(layer.rows, MemoryMappedRows | np.ndarray) for layer in layers):
        # Slicing has no overhead here, so use blocks that fit in the CPU cache.
        blocks = _split_rows(len(out), -(-block_height // 32))
        map_in_threads(
            "Reading", lambda i: _read_block(layers, blocks[i], out[blocks[i]]), len(blocks)
        )
    else:
        for rows in _split_rows(len(out), block_height):
            _read_block(layers, rows, out[rows])
    return image


def _split_rows(height: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, height)) for start in range(0, height, step)]


def _read_block(layers: Sequence[Layer], rows: slice, out: np.ndarray | None = None) -> np.ndarray:
    """Read `rows` of all layers. This is the only step that interleaves the bands in memory."""
    parts = [layer.read(rows) for layer in layers]
    if len(parts) > 1:
        parts = [np.concatenate([part.transpose(2, 0, 1) for part in parts]).transpose(1, 2, 0)]
    if out is None:
        return np.ascontiguousarray(parts[0])
    out[:] = parts[0]
    return out
