"""Reading of spectral cubes: wavelengths, quantity and scale, for every format."""

from pathlib import Path

import numpy as np
import xarray as xr

from specrec_core.io.checks import FileFormatError, FilePath, wrap_read_errors
from specrec_core.io.quantities import convert_to_reflectance, resolve_quantity
from specrec_core.io.raster.backend_types import ReadOptions
from specrec_core.io.raster.block_reading import select_sample_rows
from specrec_core.io.raster.cube_backends import open_cube
from specrec_core.io.scaling import compute_peak_levels, infer_scale, parse_scale
from specrec_core.io.wavelengths import (
    WavelengthsLike,
    check_unique_wavelengths,
    parse_wavelengths,
    resolve_wavelengths,
    select_nonoverlapping_bands,
)


def read_cube(
    path: FilePath,
    *,
    lazy: bool = False,
    scale: str | float | None = None,
    units: str | None = None,
    wavelengths: WavelengthsLike | None = None,
    quantity: str | None = None,
    variable: str | None = None,
    transfer: str | float | None = None,
    band_axis: str | None = None,
    missing_chunks: str | None = None,
) -> xr.DataArray:
    """Read a spectral image as float32 (y, x, wavelength), with `scene` first if it has several.

    Parameters
    ----------
    path
        An ENVI, MATLAB, NumPy, TIFF or netCDF file, a Zarr store, or a directory with an image
        for each band, such as CAVE's.
    lazy
        Return Dask chunks of whole rows.
    scale
        "fraction", "percent" or the stored value that means 1.
    units
        The units of the wavelengths: "nm", "um", "angstrom", "m" or "cm-1".
    wavelengths
        An array, "400:700:10", or "400-700" to spread that range over the bands.
    quantity
        The stored quantity: "reflectance", "radiance", or "absorbance" or "kubelka-munk", which
        are converted to reflectance.
    variable
        Which array of a MATLAB, netCDF or Zarr file to read.
    transfer
        The transfer function of TIFF or PNG bands, as in `read_image`.
    band_axis
        Whether the bands of a MATLAB or NumPy array are its "first" or "last" axis.
    missing_chunks
        "empty" reads a Zarr store whose writer omitted empty chunks.

    Returns
    -------
    xarray.DataArray
        Reflectance on 0–1, or radiance in the file's units, with NaN for missing values and bad
        bands. Keywords default to the file's metadata; `attrs["inferred"]` lists the choices.

    Examples
    --------
    >>> import numpy as np
    >>> import specrec_core as sr
    >>> np.save("scan.npy", np.full((12, 12, 31), 37.5))
    >>> cube = sr.read_cube("scan.npy", wavelengths="400-700")  # in percent
    >>> cube.shape, float(cube.max())
    ((12, 12, 31), 0.375)
    """
    path = Path(path)
    with wrap_read_errors(path):
        wavelength_list = None if wavelengths is None else parse_wavelengths(wavelengths)
        options = ReadOptions(
            lazy=lazy,
            transfer=transfer,
            scale=scale,
            variable=variable,
            band_axis=band_axis,
            band_count=None if wavelength_list is None else len(wavelength_list),
            missing_chunks=missing_chunks,
        )
        cube, metadata = open_cube(path, options)
        nanometres = resolve_wavelengths(
            metadata, cube.sizes["wavelength"], wavelengths, units, allow_duplicates=True
        )
        if not (is_kept := select_nonoverlapping_bands(nanometres)).all():
            metadata.notes.append(f"left out: {(~is_kept).sum()} bands where detectors overlap")
            cube, nanometres = cube.isel(wavelength=is_kept), nanometres[is_kept]
        check_unique_wavelengths(nanometres)
        is_reflectance = resolve_quantity(metadata, quantity) == "reflectance"
        # `make_linear_layer` sets this attribute on the integer images that it has scaled.
        is_scaled = metadata.attrs.pop("saturation", None)
        divisor = 1.0
        if not is_scaled and scale is not None:
            divisor = parse_scale(scale)
        elif not is_scaled and is_reflectance:
            divisor = infer_scale(
                metadata, lambda: _reject_integer_levels(_sample_peak_levels(cube, nanometres))
            )
        elif scale is None and is_reflectance and not metadata.scale:
            _check_full_scale(_sample_peak_levels(cube, nanometres).max())
    if divisor != 1:
        cube /= np.float32(divisor)
    cube = convert_to_reflectance(cube, metadata).assign_coords(wavelength=nanometres).rename(None)
    if np.any(np.diff(nanometres) < 0):
        cube = cube.sortby("wavelength")
    cube.attrs = metadata.build_attrs()  # `drop_attrs` would copy the pixels.
    return cube


def _check_full_scale(max_level: float) -> None:
    """Reject a very dark 16-bit image, which may be reflectance × 10,000 or 12-bit counts."""
    if max_level < 0.16:
        raise FileFormatError(
            f"its integers reach only {max_level:.0%} of their range",
            "set scale= to the stored value of white, such as 10000, 4095 or 65535",
            ["scale"],
        )


def _reject_integer_levels(levels: np.ndarray) -> np.ndarray:
    """Return `levels`, unless they are integers, which may be percent, 8-bit values or counts."""
    if 3 < levels.max() <= 200 and not np.any(levels % 1):
        raise FileFormatError(
            f"its values are whole numbers up to about {levels.max():g}, so the scale is ambiguous",
            'set scale= to the value of white, such as 255, or quantity="radiance"',
            ["scale", "quantity"],
        )
    return levels


def _sample_peak_levels(cube: xr.DataArray, nanometres: np.ndarray) -> np.ndarray:
    """Return the peak level of each pixel in a few rows, excluding highlights and black borders."""
    first_scene = cube[(0,) * (cube.ndim - 3)]
    rows = [
        first_scene[row].compute(scheduler="synchronous").values[0]
        for row in select_sample_rows(cube.sizes["y"])
    ]
    levels = compute_peak_levels(np.concatenate(rows), nanometres)
    levels = levels[levels > 0] if np.any(levels > 0) else levels
    return np.minimum(levels, np.quantile(levels, 0.99, method="higher"))
