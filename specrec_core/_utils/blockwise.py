"""Apply array kernels to labelled data: by dimension name, in row blocks, on a thread pool."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from operator import length_hint
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from specrec_core._utils.blas import limit_blas_threads
from specrec_core._utils.progress import report_progress
from specrec_core.equations import Array

BLOCK_ROWS = 16_384
MIN_IMAGE_SAMPLES = 5_000  # about 70 × 70 pixels; more than all built-in reflectances together
_MAX_BLOCK_VALUES = 2**18
_MAX_CONCURRENT_VALUES = 2**24

# Called as kernel(*inputs, out): float64 blocks (rows, size) in, and one block of `out` to fill.
type Kernel = Callable[..., Any]
type Coord = tuple[str, NDArray]  # a dimension's name and labels


def is_image_sized(sample_count: int) -> bool:
    """Return whether to use a numba kernel. Smaller inputs use NumPy, and never import numba."""
    return sample_count >= MIN_IMAGE_SAMPLES


def count_samples(dim: str, *arrays: xr.DataArray) -> int:
    """Return the number of vectors along `dim` after broadcasting `arrays`."""
    sizes = {name: size for array in arrays for name, size in array.sizes.items() if name != dim}
    return math.prod(sizes.values())


def apply_in_blocks(
    kernel: Kernel,
    *arrays: NDArray,
    width: int | None,
    dtype: Any = float,
    name: str = "values",
    nan_kernel: Kernel | None = None,
) -> Array:
    """Map the last axis of `arrays` to `width` values, or to a scalar if `width` is None.

    `kernel` never receives NaN. A row with NaN gives NaN, or False, unless `nan_kernel` is given
    to process its block. `name` identifies the input in error messages.
    """
    shape = np.broadcast_shapes(*(array.shape[:-1] for array in arrays))
    tables = [
        np.broadcast_to(array, (*shape, array.shape[-1])).reshape(-1, array.shape[-1])
        for array in arrays
    ]
    row_shape = () if width is None else (width,)
    out = np.empty((len(tables[0]), *row_shape), dtype)

    # Each block has interpreter overhead, so a large image with few channels uses taller blocks.
    column_count = sum(table.shape[1] for table in tables)
    height = max(BLOCK_ROWS, min(len(out) // 16, _MAX_BLOCK_VALUES // max(column_count, 4)))

    def process_block(index: int) -> None:
        rows = slice(index * height, (index + 1) * height)
        blocks = [np.array(table[rows], dtype=float, order="C") for table in tables]
        if all(np.isfinite(block).all() for block in blocks):
            kernel(*blocks, out[rows])
        elif any(np.isinf(block).any() for block in blocks):
            raise ValueError(
                f"The {name} must be finite or NaN; got infinite values. "
                "Repair them, or set them to NaN."
            )
        else:
            (nan_kernel or partial(_apply_to_valid_rows, kernel))(*blocks, out[rows])

    map_in_threads("Processing pixels", process_block, math.ceil(len(out) / height))
    return out.reshape((*shape, *row_shape))


def _apply_to_valid_rows(kernel: Kernel, *blocks_and_out: NDArray) -> None:
    *blocks, out = blocks_and_out
    is_valid = ~np.any([np.isnan(block).any(axis=1) for block in blocks], axis=0)
    results = out[is_valid]
    if len(results):
        kernel(*(block[is_valid] for block in blocks), results)
    out[is_valid], out[~is_valid] = results, np.nan if out.dtype.kind == "f" else 0


def make_kernel(function: Callable[..., Array]) -> Kernel:
    """Return a kernel that writes `function(*blocks)` to its output block."""
    return partial(_write_result, function)


def _write_result(function: Callable[..., Array], *blocks_and_out: Array) -> None:
    *blocks, out = blocks_and_out
    out[:] = function(*blocks)


def get_thread_count() -> int:
    """Return the environment's NUMBA_NUM_THREADS, or else the number of usable CPUs."""
    setting = os.environ.get("NUMBA_NUM_THREADS", "").strip()
    return max(1, int(setting) if setting.isdecimal() else os.process_cpu_count() or 1)


def map_in_threads[Result](
    task: str, function: Callable[[int], Result], count: int, values_per_call: int = 1
) -> list[Result]:
    """Return `function(index)` for each index below `count`. `function` should release the GIL.

    A large `values_per_call` lowers the thread count, so that memory does not grow with the CPUs.
    """
    if count < 2:
        return [function(index) for index in range(count)]
    max_threads = max(1, _MAX_CONCURRENT_VALUES // values_per_call)
    thread_count, results = min(get_thread_count(), max_threads, count), {}
    # Interleave the indices: threads on adjacent blocks contend for the output's page faults.
    pending = sorted(range(count), key=lambda index: index % math.ceil(count / thread_count))
    queue = iter(pending)

    def process_queue() -> None:
        try:
            for index in queue:
                results[index] = function(index)
                report_progress(task, 1 - length_hint(queue) / count)
        finally:
            pending.clear()  # after an error, this stops the other threads

    with limit_blas_threads(), ThreadPoolExecutor(thread_count) as pool:
        futures = [pool.submit(process_queue) for _ in range(thread_count - 1)]
        process_queue()
    for future in futures:
        future.result()
    report_progress(task, 1.0)
    return [results[index] for index in range(count)]


def apply_along_dimension(
    dim: str,
    kernel: Kernel,
    *arrays: xr.DataArray,
    output_coord: Coord | None = None,
    name: str = "values",
    dtype: Any = None,
    nan_kernel: Kernel | None = None,
) -> xr.DataArray:
    """Replace `dim` by `output_coord`, or reduce it if that is None. Axes keep their order.

    Dask-backed input stays lazy. Arithmetic is float64, and by default float32 input gives float32
    output. NaN propagates as in `apply_in_blocks`.
    """
    if dtype is None:
        dtype = np.float32 if all(array.dtype == np.float32 for array in arrays) else np.float64
    sizes = {output_coord[0]: len(output_coord[1])} if output_coord else {}
    width = len(output_coord[1]) if output_coord else None
    # Callers have matched the labels. Aligning them again would cost more than a small kernel.
    result = xr.apply_ufunc(
        partial(
            apply_in_blocks, kernel, width=width, dtype=dtype, name=name, nan_kernel=nan_kernel
        ),
        *((array.chunk({dim: -1}) if array.chunks else array).variable for array in arrays),
        input_core_dims=[[dim]] * len(arrays),
        output_core_dims=[list(sizes)],
        exclude_dims={dim},
        dask="parallelized",
        dask_gufunc_kwargs={"output_sizes": sizes, "meta": np.empty((0,), dtype)},
        keep_attrs=False,
    )
    order = list(arrays[0].dims)
    index = order.index(dim)
    order[index : index + 1] = list(sizes)
    return xr.DataArray(result.transpose(*order, ...), _merge_coords(arrays, dim, output_coord))


def _merge_coords(
    arrays: tuple[xr.DataArray, ...], dim: str, output_coord: Coord | None
) -> xr.Coordinates:
    """Return the coordinates of `arrays` that do not depend on `dim`, plus `output_coord`."""
    variables: dict = {}
    indexes: dict = {}
    for coords in (array.coords for array in reversed(arrays)):
        variables |= {
            name: variable
            for name, variable in coords.variables.items()
            if dim not in variable.dims
        }
        indexes |= {name: index for name, index in coords.xindexes.items() if name in variables}
    if output_coord:
        labels = np.asarray(output_coord[1])
        added = _make_coords(output_coord[0], tuple(labels.tolist()), labels.dtype)
        variables |= added.variables
        indexes |= added.xindexes
    return xr.Coordinates(variables, indexes)


# Building an index costs more than a small kernel. Sharing is safe: a DataArray copies its coords.
@lru_cache(maxsize=64)
def _make_coords(dim: str, labels: tuple, dtype: np.dtype) -> xr.Coordinates:
    return xr.Coordinates({dim: np.array(labels, dtype)})


def multiply_along_dimension(
    array: xr.DataArray,
    dim: str,
    matrix: Array,
    output_coord: Coord,
    name: str = "values",
    dtype: Any = None,
) -> xr.DataArray:
    """Return `array @ matrix` along `dim`. NaN propagates only through nonzero weights."""
    matrix = np.ascontiguousarray(matrix)
    return apply_along_dimension(
        dim,
        partial(_multiply_rows, matrix),
        array,
        output_coord=output_coord,
        name=name,
        dtype=dtype,
        nan_kernel=partial(_multiply_rows_with_nan, matrix),
    )


def _multiply_rows(matrix: Array, rows: Array, out: Array) -> None:
    out[:] = rows @ matrix


def _multiply_rows_with_nan(matrix: Array, rows: Array, out: Array) -> None:
    is_nan = np.isnan(rows)
    depends_on_nan = is_nan.astype(float) @ np.abs(matrix) > 0
    out[:] = np.where(depends_on_nan, np.nan, np.where(is_nan, 0, rows) @ matrix)
