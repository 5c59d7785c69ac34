"""Readers for spectra, camera sensitivities and illuminants."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from specrec_core._utils.validation import make_quantity_attrs
from specrec_core.io.checks import FilePath, check_option, select_single_candidate, wrap_read_errors
from specrec_core.io.metadata import SpectralMetadata, build_source_attrs
from specrec_core.io.missing_values import find_missing_values
from specrec_core.io.names import make_unique_names, normalize_channel_names, sort_rgb_channels
from specrec_core.io.quantities import convert_to_reflectance, resolve_quantity
from specrec_core.io.scaling import (
    check_scale_plausibility,
    compute_peak_levels,
    infer_scale,
    parse_scale,
)
from specrec_core.io.tables.backends import SPECTRA_BACKENDS, read_table
from specrec_core.io.tables.source import TableSource
from specrec_core.io.wavelengths import (
    WAVELENGTH_UNITS,
    WavelengthsLike,
    check_unique_wavelengths,
    resolve_wavelengths,
    select_nonoverlapping_bands,
)


def read_spectra(
    path: FilePath,
    *,
    scale: str | float | None = None,
    units: str | None = None,
    orientation: str | None = None,
    wavelengths: WavelengthsLike | None = None,
    quantity: str | None = None,
    variable: str | None = None,
    sheet: str | int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> xr.DataArray:
    """Read a table of spectra, on the file's own wavelengths.

    Reads text, Excel, CGATS, CxF3, JCAMP-DX, spectrometers' text exports, ENVI libraries, MATLAB,
    NumPy, netCDF and rawtoaces JSON. Each keyword overrides what the file says or implies.

    Parameters
    ----------
    path : str or path
    scale : {"fraction", "percent"} or float, optional
        The stored value that means 1.
    units : {"nm", "um", "angstrom", "m", "cm-1"}, optional
        The units of the wavelengths.
    orientation : {"rows", "columns"}, optional
        Whether each row or each column is a spectrum.
    wavelengths : str or array-like, optional
        As "400:700:10" (first, last, step), "400-700", "400,442,500" or numbers.
    quantity : {"reflectance", "radiance", "absorbance", "kubelka-munk"}, optional
        The stored quantity. Radiance is not rescaled. The last two are converted to reflectance.
    variable : str, optional
        The array to read from a MATLAB or netCDF file.
    sheet : str or int, optional
        A workbook's sheet, by name or by number from 1.
    decimal : {".", ","}, optional
    encoding : str, optional
        Such as "cp1251". UTF-8, UTF-16 and Windows-1252 need none.

    Returns
    -------
    DataArray (patch, wavelength)
        Wavelengths in nanometres, and reflectance on 0–1. Missing values are NaN.
        `attrs["inferred"]` lists what the reader inferred.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from pathlib import Path
    >>> _ = Path("a.csv").write_text("nm,tile\\n400,10\\n550,25\\n700,40")
    >>> sr.read_spectra("a.csv").values
    array([[0.1 , 0.25, 0.4 ]])
    """
    if isinstance(path, list | tuple):
        raise TypeError(
            f"path must be one file; got a {type(path).__name__} of {len(path)}. "
            "Read each file, and join the results with join_sets."
        )
    path = Path(path)
    source_attrs = build_source_attrs(**locals())
    source = TableSource(
        path,
        orientation,
        sheet,
        decimal,
        encoding,
        wavelengths=wavelengths,
        units=units,
        variable=variable,
    )
    with wrap_read_errors(path):
        check_option("orientation", orientation, ("rows", "columns"))
        check_option("units", units, WAVELENGTH_UNITS)
        values, metadata = read_table(SPECTRA_BACKENDS, source)
        metadata.notes += source.notes
        if metadata.names is None or len(metadata.names) != len(values):
            metadata.names = [path.stem] if len(values) == 1 else [""] * len(values)
        metadata.names = names = make_unique_names(metadata.names, metadata.notes)
        values, nanometres = _sort_bands(values, metadata, wavelengths, units)
        is_reflectance = resolve_quantity(metadata, quantity) == "reflectance"
        is_missing = find_missing_values(values, is_reflectance)
        is_missing |= values == metadata.missing_value_code
        if is_missing.any():
            patch, band = np.unravel_index(is_missing.argmax(), is_missing.shape)
            location = f"{names[patch]!r} at {nanometres[band]:g} nm"
            metadata.notes.append(f"empty cells: {is_missing.sum()} (first {location})")
        values = np.where(is_missing, np.nan, values.astype(float, copy=False))
        if scale is not None:
            values /= parse_scale(scale)
        elif is_reflectance:
            divisor = infer_scale(metadata, lambda: compute_peak_levels(values, nanometres))
            values /= divisor
        values = convert_to_reflectance(values, metadata)
        if scale is None and is_reflectance and not metadata.is_specrec_output:
            check_scale_plausibility(values, nanometres, metadata, divisor)
    coords = {
        "patch": names,
        "wavelength": nanometres,
        "dataset": ("patch", [path.stem] * len(values)),
    }
    attrs = metadata.build_attrs() | source_attrs
    return xr.DataArray(values, coords, ("patch", "wavelength"), attrs=attrs)


def read_sensitivities(path: FilePath, **overrides: Any) -> xr.DataArray:
    """Read a camera's spectral sensitivities.

    Parameters
    ----------
    path : str or path
    **overrides
        The keywords of `read_spectra`, which reads the same formats.

    Returns
    -------
    DataArray (wavelength, channel)
        At the file's own scale and wavelengths.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from pathlib import Path
    >>> _ = Path("a.csv").write_text("nm,blue,red\\n450,80,2\\n600,1,90")
    >>> sr.read_sensitivities("a.csv").channel.values.tolist()
    ['B', 'R']
    """
    curves = _read_unscaled_spectra(path, overrides)
    for name in make_quantity_attrs("radiance"):
        del curves.attrs[name]
    curves = curves.drop_vars("dataset").rename(patch="channel").transpose()
    channels = normalize_channel_names(curves.channel.values.tolist())
    return sort_rgb_channels(curves.assign_coords(channel=channels))


def read_illuminant(path: FilePath, *, name: str | None = None, **overrides: Any) -> xr.DataArray:
    """Read an illuminant's spectrum.

    Parameters
    ----------
    path : str or path
    name : str, optional
        The spectrum to read, if the file has several.
    **overrides
        The keywords of `read_spectra`, which reads the same formats.

    Returns
    -------
    DataArray (wavelength)
        At the file's own scale and wavelengths.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from pathlib import Path
    >>> _ = Path("a.csv").write_text("nm,lamp\\n400,15\\n550,93\\n700,198")
    >>> sr.read_illuminant("a.csv").values
    array([ 15.,  93., 198.])
    """
    illuminants = _read_unscaled_spectra(path, overrides).drop_vars("dataset")
    with wrap_read_errors(Path(path)):
        names = illuminants.patch.values.tolist()
        check_option("name", name, names)
        name = name or select_single_candidate(names, "spectra", "name")
        return illuminants.sel(patch=name, drop=True)


def _read_unscaled_spectra(path: FilePath, overrides: dict[str, Any]) -> xr.DataArray:
    curves = read_spectra(path, **overrides | {"quantity": "radiance"})
    del curves.attrs["overrides"]  # Record only the caller's overrides, without `quantity`.
    return curves.assign_attrs(build_source_attrs(Path(path), **overrides))


def _sort_bands(
    values: np.ndarray,
    metadata: SpectralMetadata,
    wavelengths: WavelengthsLike | None,
    units: str | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return (values, nanometres) in ascending order of wavelength, without detector overlaps."""
    nanometres = resolve_wavelengths(
        metadata, values.shape[1], wavelengths, units, allow_duplicates=True
    )
    bands = np.flatnonzero(select_nonoverlapping_bands(nanometres))
    if dropped_count := len(nanometres) - len(bands):
        metadata.notes.append(f"overlapping detectors: {dropped_count} bands left out")
    check_unique_wavelengths(nanometres[bands])
    bands = bands[np.argsort(nanometres[bands])]
    return values[:, bands], nanometres[bands]
