"""Backends for MATLAB and NumPy files, whose arrays have no dimension names."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from specrec_core.io.checks import (
    FileFormatError,
    check_image_size,
    check_memory,
    check_option,
    format_shape,
    select_single_candidate,
)
from specrec_core.io.metadata import SpectralMetadata
from specrec_core.io.raster.backend_types import CubeBackend, ImageBackend, OpenedCube, ReadOptions
from specrec_core.io.raster.band_detection import find_band_axis, is_wavelength_vector
from specrec_core.io.raster.block_reading import stack_layers
from specrec_core.io.raster.hdf5 import check_hdf5_file
from specrec_core.io.raster.linearization import make_cube_layer
from specrec_core.io.raster.packing import Packing
from specrec_core.io.raster.stored_image import StoredImage
from specrec_core.io.vocabulary import detect_units

MATLAB_NUMPY_SUFFIXES = (".mat", ".npy")


def open_array_image(path: Path, options: ReadOptions) -> StoredImage:
    array, metadata = read_array(path, options.variable, (3, 2), "images")
    band_count = 3 if 3 in array.shape[::2] else None
    return _make_stored_image(array, metadata, band_count, options.band_axis)


def open_array_cube(path: Path, options: ReadOptions) -> OpenedCube:
    array, metadata = read_array(path, options.variable, (3,), "cubes")
    image = _make_stored_image(array, metadata, options.band_count, options.band_axis)
    image.packing = Packing(gain=1.0)  # Integers are measurements, not fractions of full scale.
    layer = make_cube_layer(path, image, replace(options, transfer=options.transfer or "linear"))
    return stack_layers([layer], "wavelength", options.lazy), metadata


def read_array(
    path: Path, variable: str | None, ranks: tuple[int, ...], description: str
) -> tuple[np.ndarray, SpectralMetadata]:
    """Return the array named `variable`, and metadata from the file's other arrays.

    `variable` defaults to the only array of the first of `ranks` that occurs. `description` is a
    plural noun for error messages.
    """
    arrays = _read_variables(path)
    numeric_arrays = {
        name: array
        for name, array in arrays.items()
        if array.dtype.kind in "fiu" and array.size > 1 and not is_wavelength_vector(name, array)
    }
    check_option("variable", variable, numeric_arrays)
    metadata = SpectralMetadata()
    if variable is None:
        names_by_rank = (
            [name for name, array in numeric_arrays.items() if array.ndim == rank] for rank in ranks
        )
        candidates = next(filter(None, names_by_rank), [])
        # ICVL and ARAD files have an RGB preview as well as the cube.
        preferred = [name for name in candidates if name in ("rad", "cube") and ranks == (3,)]
        variable = select_single_candidate(preferred or candidates, description, "variable")
        metadata.notes.append(f"variable: {variable}")
    array = numeric_arrays[variable]
    if array.ndim not in ranks:
        raise FileFormatError(
            f"variable {variable!r} has {array.ndim} dimensions, "
            f"but {description} have {' or '.join(map(str, sorted(ranks)))}"
        )
    for name, other in arrays.items():
        if is_wavelength_vector(name, other) and len(other) in array.shape:
            metadata.wavelengths, metadata.units = other.astype(float), detect_units(name)
        elif other.dtype.kind == "U" and other.ndim == 1 and len(other) in array.shape:
            metadata.names = other.tolist()
    is_arad = variable == "cube" and "norm_factor" in arrays
    metadata.parse_statements("radiance" if is_arad else variable)
    return array, metadata


def _make_stored_image(
    array: np.ndarray, metadata: SpectralMetadata, band_count: int | None, band_axis: str | None
) -> StoredImage:
    check_option("band_axis", band_axis, ("first", "last"))
    pixels = np.atleast_3d(array)
    if array.ndim == 3:
        if metadata.wavelengths is not None:
            band_count = len(metadata.wavelengths)
        axis = {"first": 0, "last": 2}.get(band_axis or "", find_band_axis(array.shape, band_count))
        if axis is None:
            raise FileFormatError(
                f"its array is {format_shape(array.shape)}, so the band axis is ambiguous",
                'set band_axis="first" or band_axis="last"',
                ["band_axis"],
            )
        metadata.notes.append(f"bands: along axis {axis + 1} of 3")
        pixels = np.moveaxis(array, axis, 2)
    check_image_size(pixels.shape, in_memory=True)
    if pixels.dtype.kind in "iu" and pixels.itemsize > 2:
        pixels = pixels.astype(np.float32)  # These are counts: no camera has a 32-bit full scale.
    return StoredImage(pixels, 8 * pixels.itemsize, metadata)


def _read_variables(path: Path) -> dict[str, np.ndarray]:
    """Return the numeric and string arrays by name, in MATLAB's axis order."""
    import h5py
    from scipy.io import loadmat, whosmat

    if path.suffix.lower() == ".npy":
        array = np.load(path, mmap_mode="r", allow_pickle=False)
        check_memory(array.size)
        # An image stays memory-mapped, because it is copied block by block later.
        return {path.stem: np.asarray(array) if array.ndim == 3 else np.array(array)}
    if h5py.is_hdf5(path):
        check_memory(check_hdf5_file(path))
        with h5py.File(path, "r") as file:
            return dict(_iter_hdf5_variables(file))
    check_memory(sum(math.prod(shape) for _, shape, _ in whosmat(path, appendmat=False)))
    return dict(_flatten_struct(loadmat(path, appendmat=False, simplify_cells=True)))


def _flatten_struct(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _flatten_struct(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray | float | int):
            array = np.asarray(value)
            is_text = array.dtype == object and all(isinstance(item, str) for item in array.flat)
            yield prefix + name, array.astype(str) if is_text else array


def _iter_hdf5_variables(file: Any) -> Iterator[tuple[str, np.ndarray]]:
    import h5py

    items: dict[str, Any] = {}
    file.visititems(items.__setitem__)
    for name, item in items.items():
        if name.startswith("#") or not isinstance(item, h5py.Dataset):
            continue
        matlab_class = item.attrs.get("MATLAB_class")
        if matlab_class == b"cell" and item.dtype == h5py.ref_dtype:
            cells = [file[reference] for reference in item[()].ravel()]
            if all(cell.attrs.get("MATLAB_class") == b"char" for cell in cells):
                texts = [cell[()].astype("<u2").tobytes().decode("utf-16-le") for cell in cells]
                yield name.replace("/", "."), np.array(texts)
        elif item.dtype.kind in "fiu" and matlab_class not in (b"char", b"logical"):
            yield name.replace("/", "."), np.squeeze(item[()].T)


IMAGE_BACKEND = ImageBackend(
    "MATLAB or NumPy",
    can_open=lambda signature: signature.suffix in MATLAB_NUMPY_SUFFIXES,
    open=open_array_image,
)
CUBE_BACKEND = CubeBackend(
    "MATLAB or NumPy",
    can_open=lambda path: path.suffix.lower() in MATLAB_NUMPY_SUFFIXES,
    open=open_array_cube,
)
