"""netCDF and Zarr backends."""

import io
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from specrec_core.io.atomic import open_atomic_path, raise_on_termination_signals
from specrec_core.io.checks import (
    MAX_TABLE_CELLS,
    FileFormatError,
    check_image_size,
    check_limit,
    check_option,
)
from specrec_core.io.metadata import SpectralMetadata
from specrec_core.io.raster.backend_types import CubeBackend, CubeWriter, OpenedCube, ReadOptions
from specrec_core.io.raster.block_reading import compute_block_height
from specrec_core.io.raster.block_writing import iter_row_blocks, write_pixel_interleaved
from specrec_core.io.raster.cf_conventions import select_packed_variable
from specrec_core.io.raster.hdf5 import check_hdf5_file

_NETCDF_SUFFIXES = (".nc", ".nc4", ".netcdf")
NETCDF_ZARR_SUFFIXES = (*_NETCDF_SUFFIXES, ".zarr")
_ZARR_KEY = re.compile(
    r"([^/]+/)?(\.z(array|attrs|group|metadata)|zarr\.json|\.DS_Store)"
    r"|[^/]+/(c|\d+)([./]\d+)*"
)


def is_zarr_store(path: Path) -> bool:
    has_metadata = any((path / name).is_file() for name in ("zarr.json", ".zgroup"))
    return has_metadata or path.suffix.lower() == ".zarr"


def open_packed_dataset(path: Path) -> xr.Dataset:
    """Open netCDF or Zarr without loading or unpacking its arrays."""
    import h5py

    options: dict[str, Any] = dict.fromkeys(
        ("decode_times", "decode_timedelta", "mask_and_scale"), False
    )
    if path.is_dir():
        _check_zarr_metadata(path)
        return xr.open_dataset(path, engine="zarr", consolidated=False, **options)
    if h5py.is_hdf5(path):
        check_hdf5_file(path)
        return xr.open_dataset(path, engine="h5netcdf", phony_dims="sort", **options)
    return xr.open_dataset(path, engine="scipy", **options)


def read_unpacked_variable(
    dataset: xr.Dataset, variable: str | None, ranks: tuple[int, ...], description: str
) -> tuple[xr.DataArray, SpectralMetadata]:
    """Load a table as float64. The parameters are those of `select_packed_variable`."""
    array, metadata, packing = select_packed_variable(dataset, variable, ranks, description)
    check_limit(array.size, MAX_TABLE_CELLS, "values")
    if problem := _describe_missing_chunks(dataset, str(array.name)):
        raise FileFormatError(problem)
    return array.copy(data=packing.unpack(array.values, float)), metadata


def open_dataset_cube(path: Path, options: ReadOptions) -> OpenedCube:
    check_option("missing_chunks", options.missing_chunks, ("empty",))
    with open_packed_dataset(path) as dataset:
        cube, metadata, packing = select_packed_variable(dataset, options.variable, (3, 4), "cubes")
        check_image_size(cube.shape, in_memory=not options.lazy)
        if not options.missing_chunks and (
            problem := _describe_missing_chunks(dataset, str(cube.name))
        ):
            advice = 'or set missing_chunks="empty" if its writer omitted empty chunks'
            raise FileFormatError(problem, advice, ["missing_chunks"])
        cube = _standardize_dims(cube)
        if options.lazy:
            block_height = compute_block_height(*cube.shape[-2:])
            chunks = {"scene": 1, "y": block_height, "x": -1, "wavelength": -1}
            cube = cube.chunk({dim: chunks[str(dim)] for dim in cube.dims})
            values = cube.data.map_blocks(packing.unpack, meta=np.empty((0,) * cube.ndim, "f4"))
        else:
            values = packing.unpack(cube.values, copy=False)
        cube = cube.copy(deep=False, data=values)
        return cube if options.lazy else cube.load(), metadata


def _standardize_dims(cube: xr.DataArray) -> xr.DataArray:
    """Rename the dimensions to ([scene,] y, x, wavelength), and drop the band coordinates."""
    band_dim = cube.dims[-1]
    if {"y", "x"} <= set(cube.dims[:-1]):
        cube = cube.transpose(..., "y", "x", band_dim)
    cube = cube.drop_vars([name for name, coord in cube.coords.items() if band_dim in coord.dims])
    names = dict(zip(cube.dims[::-1], ("wavelength", "x", "y", "scene"), strict=False))
    return cube.rename({old: new for old, new in names.items() if old != new}).drop_encoding()


def _check_zarr_metadata(path: Path) -> None:
    """Reject pickle codecs and oversized vectors."""
    for name in (".zarray", "zarr.json"):
        for file in path.rglob(name):
            metadata = json.loads(file.read_bytes())
            metadata.pop("attributes", None)
            metadata.pop("consolidated_metadata", None)
            if "pickle" in json.dumps(metadata).lower():
                raise FileFormatError(
                    "it contains pickled objects, which could run code; save plain arrays"
                )
            if len(shape := metadata.get("shape", ())) == 1:
                check_limit(shape[0], MAX_TABLE_CELLS, "values along one axis")


def _describe_missing_chunks(dataset: xr.Dataset, variable: str) -> str | None:
    """Return an error message if `variable` lacks chunks, which Zarr would read as fill values."""
    store = Path(dataset.encoding.get("source", "."), variable)
    if not store.is_dir():
        return None
    import zarr

    array = zarr.open_array(store, mode="r")
    if missing_count := array.nchunks - array.nchunks_initialized:
        return (
            f"{missing_count} of the {array.nchunks} chunks of {variable!r} are missing; "
            "copy the whole directory again"
        )
    return None


def write_netcdf_cube(
    cube: xr.DataArray, path: Path, attrs: dict[str, str], overwrite: bool
) -> None:
    with open_atomic_path(path, overwrite) as temporary_path:
        offset = _write_netcdf_header(cube, temporary_path, attrs)
        write_pixel_interleaved(
            cube, temporary_path, offset, lambda block: block.astype("<f4", copy=False)
        )


def _write_netcdf_header(cube: xr.DataArray, path: Path, attrs: dict[str, str]) -> int:
    """Write everything but the pixels, and return the byte offset at which they belong."""
    import h5netcdf
    import h5py

    header, name = io.BytesIO(), attrs["quantity"]
    with raise_on_termination_signals():
        # xarray's `to_netcdf` cannot write to memory while a Dask cluster is active.
        with h5netcdf.File(header, "w") as file:
            file.dimensions = dict(cube.sizes)
            for dim, labels in _extract_coordinates(cube).coords.items():
                values = labels.values
                if values.dtype.kind not in "fiu":
                    values = np.array([str(value) for value in values], h5py.string_dtype())
                file.create_variable(dim, (dim,), values.dtype, values).attrs.update(labels.attrs)
            file.create_variable(name, cube.dims, "<f4").attrs.update(attrs)
        with h5py.File(header, "r+") as file:
            file[name][(0,) * cube.ndim] = 0  # HDF5 allocates an array at the first write.
            offset = file[name].id.get_offset()
    path.write_bytes(header.getbuffer())
    return offset


def write_zarr_cube(cube: xr.DataArray, path: Path, attrs: dict[str, str], overwrite: bool) -> None:
    with open_atomic_path(path, overwrite) as temporary_path:
        _require_only_zarr_files(path)
        _write_zarr_store(cube, temporary_path, attrs)
        _require_only_zarr_files(path)  # A file may have been added during a long write.


def _write_zarr_store(cube: xr.DataArray, path: Path, attrs: dict[str, str]) -> None:
    """Encode into a memory store, and move each completed chunk to `path`."""
    import zarr

    buffers: dict[str, Any] = {}
    store, name = zarr.storage.MemoryStore(buffers), attrs["quantity"]
    chunk_height = min(cube.sizes["y"], max(1, compute_block_height(*cube.shape[-2:]) // 8))
    # Format 2 has a standard for string coordinates and consolidated metadata.
    _extract_coordinates(cube).to_zarr(store, zarr_format=2, consolidated=False)
    variable = zarr.open_group(store, mode="a").create_array(
        name,
        shape=cube.shape,
        chunks=(*[1] * (cube.ndim - 3), chunk_height, *cube.shape[-2:]),
        dtype="float32",
        fill_value=np.nan,
        attributes={**attrs, "_ARRAY_DIMENSIONS": [str(dim) for dim in cube.dims]},
        config={"write_empty_chunks": True},  # A missing chunk then always means data loss.
    )
    zarr.consolidate_metadata(store)
    for (*scene, rows), block in iter_row_blocks(cube):
        variable[*scene, rows] = block
        incomplete_key = f"{name}/" + ".".join(map(str, (*scene, rows.stop // chunk_height, 0, 0)))
        for key in list(buffers):
            if key != incomplete_key or rows.stop == cube.sizes["y"]:
                (path / key).parent.mkdir(parents=True, exist_ok=True)
                (path / key).write_bytes(buffers.pop(key).as_numpy_array().data)


def _extract_coordinates(cube: xr.DataArray) -> xr.Dataset:
    coords = {dim: (dim, cube[dim].values) for dim in cube.dims if dim in cube.coords}
    dataset = xr.Dataset(coords=coords)
    dataset["wavelength"].attrs["units"] = "nm"
    return dataset


def _require_only_zarr_files(path: Path) -> None:
    """Raise FileExistsError if `path` contains anything but the arrays of one Zarr store."""
    keys = sorted(
        file.relative_to(path).as_posix() for file in path.rglob("*") if not file.is_dir()
    )
    directories = {key.partition("/")[0] for key in keys if "/" in key}
    arrays = {name for name in directories if {f"{name}/.zarray", f"{name}/zarr.json"} & set(keys)}
    for key in keys:
        directory, separator, _ = key.partition("/")
        if not _ZARR_KEY.fullmatch(key) or (separator and directory not in arrays):
            raise FileExistsError(
                f"{path} contains {key}, which is not part of a Zarr cube and would be deleted. "
                "Move it out, or choose another name."
            )


NETCDF_BACKEND = CubeBackend(
    "netCDF",
    can_open=lambda path: path.suffix.lower() in _NETCDF_SUFFIXES,
    open=open_dataset_cube,
    writer=CubeWriter((".nc",), write_netcdf_cube, supports_scenes=True),
)
ZARR_BACKEND = CubeBackend(
    "Zarr",
    can_open=is_zarr_store,
    open=open_dataset_cube,
    writer=CubeWriter((".zarr",), write_zarr_cube, supports_scenes=True),
)
