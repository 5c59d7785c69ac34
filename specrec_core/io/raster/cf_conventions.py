"""Selection of a spectral variable, and parsing of its attributes by the CF conventions.

xarray's CF decoding is not used: it ignores `valid_range`, and can unpack integers as float64.
"""

from contextlib import suppress
from typing import Any

import numpy as np
import xarray as xr

from specrec_core.io.checks import (
    FileFormatError,
    check_option,
    format_names,
    select_single_candidate,
)
from specrec_core.io.metadata import SpectralMetadata
from specrec_core.io.raster.band_detection import is_wavelength_vector
from specrec_core.io.raster.packing import Packing, parse_description
from specrec_core.io.vocabulary import detect_scale, detect_units


def select_packed_variable(
    dataset: xr.Dataset, variable: str | None, ranks: tuple[int, ...], description: str
) -> tuple[xr.DataArray, SpectralMetadata, Packing]:
    """Return the stored array named `variable` with its bands last, its metadata and its packing.

    `variable` defaults to the only array with one of `ranks`. `description` is a plural noun for
    error messages.
    """
    arrays = {str(name): array for name, array in dataset.data_vars.items()}
    check_option("variable", variable, arrays)
    metadata = SpectralMetadata()
    wavelengths_by_dim = {
        dataset[name].dims[0]: dataset[name]
        for name in dataset.variables
        if _is_wavelength_variable(dataset[name])
    }
    if variable is None:
        candidates = [
            name
            for name, array in arrays.items()
            if array.ndim in ranks and array.dtype.kind in "fiu"
            if not _is_wavelength_variable(array)
            if not wavelengths_by_dim or wavelengths_by_dim.keys() & set(array.dims)
        ]
        variable = select_single_candidate(candidates, description, "variable")
        metadata.notes.append(f"variable: {variable}")
    array = arrays[variable]
    if array.ndim not in ranks:
        raise FileFormatError(
            f"variable {variable!r} has {array.ndim} dimensions ({format_names(array.dims)}), "
            f"but {description} have {' or '.join(map(str, sorted(ranks)))}"
        )
    band_dims = [
        dim
        for dim in array.dims
        if dim in wavelengths_by_dim or str(dim).lower() in ("band", "channel")
    ]
    array = array.transpose(..., *band_dims[:1])
    if (wavelengths := wavelengths_by_dim.get(array.dims[-1])) is not None:
        # Convert via str, so that a float32 0.41 µm becomes 410 nm and not 409.999996.
        stored = wavelengths.values.astype(str).astype(float)
        metadata.wavelengths = _parse_packing(wavelengths).unpack(stored, float)
        units = str(wavelengths.attrs.get("units", ""))
        metadata.units = detect_units(units) or detect_units(str(wavelengths.name))
    _parse_quantity(metadata, variable, dataset.attrs | array.attrs)
    packing = _parse_packing(array)
    packing.reconcile_metadata(metadata)
    return array, metadata, packing


def _is_wavelength_variable(array: xr.DataArray) -> bool:
    names = [array.name]
    if array.name in array.coords:
        names += [array.attrs.get(key) for key in ("standard_name", "long_name")]
    if array.name in ("band", "channel"):
        names.append(array.attrs.get("units"))
    return any(is_wavelength_vector(str(name), array) for name in names)


def _parse_quantity(metadata: SpectralMetadata, variable: str, attrs: dict[Any, Any]) -> None:
    units = str(attrs.get("units", ""))
    metadata.parse_specrec_attributes(attrs)
    metadata.scale = detect_scale(units) or metadata.scale
    with suppress(ValueError):  # CF units can be a plain number, such as 1e-4.
        if 0 < float(units) < 1:
            metadata.scale = 1 / float(units)
    names = (str(attrs.get(key, "")) for key in ("quantity", "standard_name", "long_name"))
    metadata.parse_statements(units, *names, variable)
    parse_description(metadata, str(attrs.get("description", "")))


def _parse_packing(array: xr.DataArray) -> Packing:
    attrs = array.attrs
    packing = Packing(offset=float(attrs.get("add_offset", 0)))
    if "scale_factor" in attrs or "add_offset" in attrs:
        packing.gain = float(attrs.get("scale_factor", 1))
    # netCDF 3 has only signed integers, and marks those that represent unsigned ones.
    packing.is_unsigned = str(attrs.get("_Unsigned")).lower() == "true"

    def parse_stored_values(values: Any) -> list[float]:
        numbers = np.ravel(values)
        if packing.is_unsigned and numbers.dtype.kind == "i":
            numbers = numbers.astype(np.int64) % 256**array.dtype.itemsize
        return numbers.astype(float).tolist()

    packing.fill_values = tuple(
        value
        for key in ("_FillValue", "missing_value")
        for value in parse_stored_values(attrs.get(key, []))
        if not np.isnan(value)
    )
    defaults = {"valid_min": -np.inf, "valid_max": np.inf}
    if "valid_range" in attrs:
        attrs = attrs | dict(zip(defaults, attrs["valid_range"], strict=True))
    if declared := [np.asarray(attrs[key]) for key in defaults if key in attrs]:
        limits = np.array(
            [parse_stored_values(attrs.get(key, default))[0] for key, default in defaults.items()]
        )
        # CF specifies a packed range, but many writers give it unpacked, as floating point.
        if packing.gain and array.dtype.kind != "f" and declared[0].dtype.kind == "f":
            limits = np.sort(np.round((limits - packing.offset) / packing.gain))
        packing.valid_range = float(limits[0]), float(limits[1])
    return packing
