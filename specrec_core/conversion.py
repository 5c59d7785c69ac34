"""Conversion of arrays, pandas tables and colour-science objects to labelled DataArrays."""

import re
from collections.abc import Hashable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from specrec_core._utils.errors import InputError
from specrec_core._utils.validation import (
    format_labels,
    get_declared_quantity,
    get_wavelengths,
    make_quantity_attrs,
)

_SAMPLE_DIMS = [(), ("patch",), ("y", "x"), ("scene", "y", "x")]
_MIN_WAVELENGTH = 100  # nm
_MAX_MEAN_REFLECTANCE = 1.5  # a higher mean is in percent, or is not a reflectance
_WAVELENGTH_LABEL = re.compile(r"\s*(?:nm[ _]?)?(\d+(?:\.\d*)?)\s*(?:nm)?\s*", re.IGNORECASE)
_WAVELENGTH_HEADER = re.compile(r"\s*(wavelengths?|wl|lambda|λ|nm)(?![a-z0-9]).*", re.IGNORECASE)


def as_spectra(
    values: Any,
    wavelengths: ArrayLike | None = None,
    *,
    names: Sequence[Hashable] | None = None,
    dims: Sequence[str] | None = None,
    quantity: Literal["reflectance", "radiance", "sensitivity"] | None = None,
) -> xr.DataArray:
    """Convert in-memory spectra to the labelled DataArray that specrec's functions take.

    Parameters
    ----------
    values : array-like, DataFrame, Series, DataArray or colour-science spectra
        An array has its bands on the last axis, or else on the only axis of that length. A
        DataFrame has wavelengths as its columns, as its index or in a column named "wavelength".
        colour-science distributions may be single, or in a list or dict. Dask arrays stay lazy.
    wavelengths : array-like, optional
        In nanometres. Required unless `values` has wavelength labels.
    names : list, optional
        The name of each spectrum in a table.
    dims : list of str, optional
        A name for every axis of an array, one of them "wavelength". By default the other axes are
        `patch`, or `y` and `x`, or `scene`, `y` and `x`.
    quantity : {"reflectance", "radiance", "sensitivity"}, optional
        By default reflectance, which is rejected if its mean exceeds 1.5. Illuminants are radiance.
        Sensitivities have `channel` in place of `patch`, as `Camera` requires.

    Returns
    -------
    DataArray
        Floating-point values with an ascending `wavelength` coordinate.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import specrec_core as sr
    >>> sr.as_spectra(np.full((5, 31), 0.2), sr.VISIBLE).dims
    ('patch', 'wavelength')
    >>> table = pd.DataFrame({"wavelength": [400, 550, 700], "moss": [0.03, 0.12, 0.2]})
    >>> float(sr.as_spectra(table).sel(patch="moss", wavelength=550))
    0.12
    """
    if quantity not in (None, "reflectance", "radiance", "sensitivity"):
        raise ValueError(
            f"quantity must be 'reflectance', 'radiance' or 'sensitivity'; got {quantity!r}."
        )
    if type(values).__name__ == "RGB_CameraSensitivities":
        quantity = quantity or "sensitivity"
    spectra = _cast_to_float(_convert_spectra(values, wavelengths, dims))
    if (minimum := spectra["wavelength"].values.min()) < _MIN_WAVELENGTH:
        raise ValueError(
            f"wavelengths must be in nanometres, and >= {_MIN_WAVELENGTH}; got {minimum:g}."
        )
    if not spectra.indexes["wavelength"].is_monotonic_increasing:
        spectra = spectra.sortby("wavelength")
    get_wavelengths(spectra)  # rejects duplicates
    spectra = _assign_labels(spectra, "patch", names)
    if quantity == "sensitivity":
        curves = spectra.rename(patch="channel") if "patch" in spectra.dims else spectra
        return curves.drop_attrs().transpose("wavelength", ...)
    declared = quantity or get_declared_quantity(spectra)
    if not (declared or spectra.chunks) and (mean := float(spectra.mean())) > _MAX_MEAN_REFLECTANCE:
        raise InputError(
            f"Reflectance must be on a scale of 0–1; got values with mean {mean:.3g}.",
            'Divide percent by 100, or set quantity="radiance" for an illuminant or other light.',
            ("quantity",),
        )
    attrs = {key: value for key, value in spectra.attrs.items() if key != "lit"}
    spectra = spectra.copy(deep=False)
    spectra.attrs = attrs | make_quantity_attrs(declared or "reflectance")
    return spectra


def as_responses(
    values: Any,
    channels: Sequence[Hashable] | None = None,
    *,
    names: Sequence[Hashable] | None = None,
    dims: Sequence[str] | None = None,
) -> xr.DataArray:
    """Convert in-memory linear responses to a labelled DataArray, without scaling or decoding.

    Parameters
    ----------
    values : array-like, DataFrame or DataArray
        An array has its channels on the last axis. A DataFrame has a column for each channel, and
        the patch names in its index or in a text column.
    channels : list, optional
        The channel names. Without them, channels are matched by position.
    names : list, optional
        The name of each patch in a table.
    dims : list of str, optional
        A name for every axis of an array, one of them "channel". By default the other axes are
        `patch`, or `y` and `x`, or `scene`, `y` and `x`.

    Returns
    -------
    DataArray
        Floating-point values with a `channel` dimension.

    Examples
    --------
    >>> import numpy as np
    >>> import specrec_core as sr
    >>> sr.as_responses(np.zeros((4, 6, 3)), ["R", "G", "B"]).dims
    ('y', 'x', 'channel')
    """
    if isinstance(values, pd.Series):
        responses = _convert_table(values.to_frame().T, "channel").squeeze("patch", drop=True)
    elif isinstance(values, pd.DataFrame):
        responses = _convert_table(_set_text_index(values), "channel")
    else:
        channel_count = None if channels is None else len(channels)
        responses = _convert_array(values, "channel", channel_count, dims)
    responses = _assign_labels(_cast_to_float(responses), "channel", channels)
    return _assign_labels(responses, "patch", names)


def _convert_spectra(
    values: Any, wavelengths: ArrayLike | None, dims: Sequence[str] | None
) -> xr.DataArray:
    grid = None if wavelengths is None else np.array(wavelengths, ndmin=1)
    values = _convert_colour_science(values)
    if isinstance(values, pd.Series) and values.index.nlevels > 1:
        values = values.unstack()
    if isinstance(values, pd.Series):
        spectra = _convert_spectral_table(values.to_frame(), grid).squeeze("patch", drop=True)
        spectra.name = values.name
    elif isinstance(values, pd.DataFrame):
        spectra = _convert_spectral_table(values, grid)
    else:
        spectra = _convert_array(values, "wavelength", None if grid is None else len(grid), dims)
    if "wavelength" not in spectra.coords:
        if grid is None:
            raise InputError(
                "wavelengths is required for values without wavelength labels; got None.",
                "Give them in nanometres, as in as_spectra(values, range(400, 701, 10)).",
                ("wavelengths",),
            )
        return _assign_labels(spectra, "wavelength", grid)
    labels = spectra["wavelength"].values
    if grid is not None and (labels.shape != grid.shape or not np.allclose(labels, grid)):
        raise InputError(
            f"wavelengths must equal the labels of values ({format_labels(labels)}); "
            f"got {format_labels(grid)}.",
            "Omit `wavelengths`, and use resample() to change the grid.",
            ("wavelengths",),
        )
    return spectra


def _convert_colour_science(values: Any) -> Any:
    """Convert colour-science objects to pandas, by duck typing. Return other `values` unchanged."""
    if hasattr(values, "wavelengths") and hasattr(values, "labels"):
        return pd.DataFrame(values.values, values.wavelengths, values.labels).rename_axis("nm")
    if hasattr(values, "wavelengths") and hasattr(values, "domain"):
        return pd.Series(values.values, values.wavelengths, name=values.name)
    items = list(values.values()) if isinstance(values, Mapping) else values
    if not (isinstance(items, list | tuple) and items and hasattr(items[0], "domain")):
        return values
    labels = list(values) if isinstance(values, Mapping) else [item.name for item in items]
    for label, item in zip(labels, items, strict=True):
        if not np.array_equal(item.domain, items[0].domain):
            raise InputError(
                f"The distributions {labels[0]!r} and {label!r} have different wavelengths.",
                "Convert and resample() each, and then use join_sets().",
            )
    table = pd.DataFrame([item.values for item in items], labels, items[0].domain)
    return table.T.rename_axis("nm")


def _convert_spectral_table(table: pd.DataFrame, grid: np.ndarray | None) -> xr.DataArray:
    """Return (patch, wavelength), with a wavelength coordinate only if `table` has one."""
    if headers := [name for name in table.columns if _WAVELENGTH_HEADER.fullmatch(str(name))]:
        table = table.set_index(headers[0])
    elif _WAVELENGTH_HEADER.fullmatch(str(table.columns.name)):
        table = _set_text_index(table).T
    if _WAVELENGTH_HEADER.fullmatch(str(table.index.name)):
        spectra = _convert_table(table.T, "wavelength")
        return spectra.assign_coords(wavelength=_parse_wavelengths(table.index))
    table = _set_text_index(table)
    in_columns, in_index = _is_wavelength_axis(table.columns), _is_wavelength_axis(table.index)
    if in_columns and in_index:
        raise InputError(
            f"Both the columns ({format_labels(table.columns)}) and the index "
            f"({format_labels(table.index)}) of values could be wavelengths.",
            'Use .rename_axis(columns="wavelength") or .rename_axis(index="wavelength").',
        )
    if in_columns or in_index:
        return _convert_spectral_table((table.T if in_columns else table).rename_axis("nm"), grid)
    if grid is None and any(_is_wavelength_axis([name]) for name in table.columns):
        invalid = [name for name in table.columns if not _is_wavelength_axis([name])]
        raise ValueError(f"The columns {format_labels(invalid)} are not wavelengths. Drop them.")
    is_transposed = grid is not None and table.shape[1] != len(grid)
    spectra = _convert_table(table.T if is_transposed else table, "wavelength")
    return spectra.drop_vars("wavelength", errors="ignore")


def _parse_wavelengths(labels: Any) -> np.ndarray:
    matches = [_WAVELENGTH_LABEL.fullmatch(str(label)) for label in labels]
    if not all(matches):
        raise ValueError(f"The wavelengths must be numbers; got {format_labels(labels)}.")
    return pd.to_numeric([match[1] for match in matches if match])


def _is_wavelength_axis(labels: Any) -> bool:
    matches = (_WAVELENGTH_LABEL.fullmatch(str(label)) for label in labels)
    return all(match and float(match[1]) >= _MIN_WAVELENGTH for match in matches)


def _set_text_index(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with its text column, if any, as the index."""
    columns = table.select_dtypes(exclude="number").columns
    if len(columns) > 1:
        raise ValueError(
            f"values must have at most one text column, for names; got {format_labels(columns)}."
        )
    return table.set_index(columns[0]) if len(columns) else table


def _convert_table(table: pd.DataFrame, dim: str) -> xr.DataArray:
    """Return (patch, `dim`). A default RangeIndex gives no labels, so it is matched by position."""
    axes = {"patch": table.index, dim: table.columns}
    labels = {
        name: axis.tolist()
        for name, axis in axes.items()
        if not axis.equals(pd.RangeIndex(len(axis)))
    }
    return xr.DataArray(table.to_numpy(float, na_value=np.nan), labels, list(axes))


def _convert_array(
    values: Any, dim: str, size: int | None, dims: Sequence[str] | None
) -> xr.DataArray:
    """Name the axes of `values`. Without `dims`, `dim` is the axis of `size`, or else the last."""
    if isinstance(values, xr.DataArray) and dim in values.dims:
        return values
    if isinstance(values, str | PathLike | Mapping):
        raise TypeError(
            f"values must be an array or a pandas table; got {type(values).__name__}. For a file, "
            "use read_spectra, read_cube, read_responses or read_image."
        )
    array = xr.DataArray(values.data if isinstance(values, xr.DataArray) else values)
    if dims is None:
        if not 1 <= array.ndim <= len(_SAMPLE_DIMS):
            raise ValueError(f"Without dims, values must have 1 to 4 axes; got {array.shape}.")
        candidates = [axis for axis, length in enumerate(array.shape) if length == size]
        if len(candidates) > 1 and array.shape[-1] != size:
            problem = f"Two axes of shape {array.shape} could be '{dim}'."
            raise InputError(problem, "Name them with `dims`.", ("dims",))
        dims = list(_SAMPLE_DIMS[array.ndim - 1])
        dims.insert(candidates[-1] if candidates else len(dims), dim)
    elif dim not in dims or len(dims) != array.ndim:
        raise ValueError(f"dims must name all {array.ndim} axes, one of them '{dim}'; got {dims}.")
    result = xr.DataArray(array.data, dims=list(dims)).rename(None)
    if not isinstance(values, xr.DataArray):
        return result
    axes = zip(values.dims, dims, strict=True)
    labels = {new: values[old].values for old, new in axes if old in values.coords and new != dim}
    return result.assign_coords(labels).assign_attrs(values.attrs)


def _assign_labels(array: xr.DataArray, dim: str, labels: Any) -> xr.DataArray:
    if labels is None:
        return array
    if array.sizes.get(dim) != len(labels):
        raise ValueError(
            f"There are {len(labels)} labels for '{dim}', but values has sizes {dict(array.sizes)}."
        )
    return array.assign_coords({dim: list(labels)})


def _cast_to_float(array: xr.DataArray) -> xr.DataArray:
    return array if array.dtype in (np.float32, np.float64) else array.astype(float)
