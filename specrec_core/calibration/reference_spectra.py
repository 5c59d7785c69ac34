"""Select a chart's reference spectra, and match them to a grid or to a table of responses."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from specrec_core._utils.validation import (
    describe_grid,
    format_labels,
    get_wavelengths,
    require_dim,
)
from specrec_core.calibration.camera_model_fit import MIN_PATCH_COUNT
from specrec_core.calibration.chart_geometry import GridShape
from specrec_core.calibration.errors import CaptureError, describe_input
from specrec_core.datasets.catalogue import load_reflectances
from specrec_core.spectra import resample

# Saved models contain this text, and `summarise` searches for it, so it must not change.
AVERAGE_SPECTRA_WARNING = (
    "The spectra are those of an average ColorChecker, not measured on this chart, so the errors "
    "leave out how this chart differs."
)


def select_patches(spectra: xr.DataArray, patches: str | tuple[str, str] | None) -> xr.DataArray:
    """Select a chart's spectra from a file that has others before or after them.

    Parameters
    ----------
    spectra : (patch, wavelength)
    patches : "FIRST..LAST" or (FIRST, LAST), each a name, a name's prefix, or a position from 1.
        None selects all

    Returns
    -------
    spectra : from the first to the last, inclusive

    >>> import specrec_core as sr
    >>> from specrec_core.experiments import select_patches
    >>> select_patches(sr.load_reflectances("colorchecker24"), "white..21").sizes["patch"]
    3
    """
    if not patches:
        return spectra
    names = [str(name) for name in spectra["patch"].values]
    bounds = [key.strip() for key in patches.split("..")] if isinstance(patches, str) else patches
    if len(bounds) != 2:
        raise ValueError(f"patches must have the form FIRST..LAST; got {patches!r}.")
    first, last = (_find_patch_index(names, key) for key in bounds)
    if first > last:
        raise ValueError(
            f"The first patch, {names[first]!r}, comes after the last, {names[last]!r}: swap them."
        )
    return spectra.isel(patch=slice(first, last + 1))


def resolve_spectra(spectra: xr.DataArray | None, wavelengths: ArrayLike) -> xr.DataArray:
    """Return `spectra`, or else the average ColorChecker's, as (patch, wavelength) on the grid."""
    spectra = load_reflectances("colorchecker24") if spectra is None else spectra
    require_dim(spectra, "patch", "spectra")
    measured_wavelengths = get_wavelengths(spectra)
    try:
        resampled = resample(spectra, wavelengths)
    except ValueError as error:
        raise CaptureError(
            f"The {describe_input('spectra', spectra)} have {describe_grid(measured_wavelengths)}, "
            f"which cannot give {describe_grid(np.asarray(wavelengths))}. "
            "Choose wavelengths within their range.",
            "wavelengths",
        ) from error
    return resampled.transpose("patch", "wavelength").assign_attrs(spectra.attrs)


def is_average_colorchecker(spectra: xr.DataArray) -> bool:
    datasets = spectra.coords.get("dataset")
    return datasets is not None and bool((datasets == "colorchecker24").all())


def list_grid_shapes(
    spectra: xr.DataArray, rows: int | None, columns: int | None
) -> list[GridShape]:
    """Return each (rows, columns) that the chart may have in a photograph."""
    patch_count, names = len(spectra), spectra["patch"].values
    if rows is None and columns is None:
        if patch_count >= MIN_PATCH_COUNT:
            divisors = [n for n in range(2, patch_count) if patch_count % n == 0]
            return sorted(((n, patch_count // n) for n in divisors or [1, patch_count]), key=sum)
        rows = 1
    rows = max(patch_count // (columns or 1), 1) if rows is None else rows
    columns = max(patch_count // (rows or 1), 1) if columns is None else columns
    if min(rows, columns) < 1 or rows * columns < MIN_PATCH_COUNT:
        raise CaptureError(
            f"rows × columns must be positive and give {MIN_PATCH_COUNT} patches or more; "
            f"got {rows} × {columns}.",
            "grid",
        )
    if patch_count != rows * columns:
        advice = "Check"
        if is_average_colorchecker(spectra):
            advice = "Those are an average ColorChecker's: give this chart's own, or check"
        elif patch_count > rows * columns:
            advice = "Choose the chart's first and last patch, or check"
        raise CaptureError(
            f"A chart of {rows} × {columns} has {rows * columns} patches, but there are "
            f"{patch_count} {describe_input('spectra', spectra)}, from '{names[0]}' to "
            f"'{names[-1]}'. {advice} the rows and columns.",
            "grid",
        )
    return list(dict.fromkeys([(rows, columns), (columns, rows)]))


def match_spectra_to_table(
    responses: xr.DataArray, spectra: xr.DataArray
) -> tuple[xr.DataArray, str]:
    """Return `spectra` in the patch order of `responses`, and how they were matched."""
    table_names = responses["patch"].values.astype(str).tolist()
    spectrum_names = spectra["patch"].values.astype(str).tolist()
    has_labels = "patch" in responses.coords
    if has_labels and set(table_names) <= set(spectrum_names):
        indices = np.array([spectrum_names.index(name) for name in table_names])
        return spectra.isel(patch=indices), "matched by name"
    is_unnamed = not has_labels or table_names == [str(n + 1) for n in range(len(table_names))]
    if len(table_names) == len(spectrum_names) and (is_unnamed or is_average_colorchecker(spectra)):
        return spectra, "matched by order"
    missing = format_labels(name for name in table_names if name not in spectrum_names)
    raise CaptureError(
        f"No spectrum is named {missing}. The {describe_input('table', responses)} has "
        f"{len(table_names)} patches, and the {len(spectrum_names)} "
        f"{describe_input('spectra', spectra)} are {format_labels(spectrum_names)}. "
        "Use the same names in both files.",
        "spectra",
    )


def _find_patch_index(names: list[str], key: str) -> int:
    if key in names:
        return names.index(key)
    if key.isdecimal() and 1 <= int(key) <= len(names):
        return int(key) - 1
    matches = [name for name in names if name.casefold().startswith(key.casefold())]
    if len(matches) != 1:
        problem = "could be" if matches else f"is none of the {len(names)} spectra:"
        raise ValueError(f"The patch {key!r} {problem} {format_labels(matches or names, 40)}.")
    return names.index(matches[0])
