"""Validation of dimensions, labels and quantities, which xarray would align or drop silently."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from specrec_core._utils.errors import InputError
from specrec_core.equations import Array

WAVELENGTH_TOLERANCE = 1e-3  # nm; above the rounding error of micrometres stored as float32

_LABELLING_ADVICE = {
    "wavelength": "Label them with as_spectra(values, wavelengths).",
    "channel": "Label them with as_responses(values).",
}


def require_dim(array: xr.DataArray, dim: str, name: str) -> None:
    advice = _LABELLING_ADVICE.get(dim, "")
    if not isinstance(array, xr.DataArray):
        raise TypeError(
            f"The {name} must be an xarray.DataArray with a '{dim}' dimension; "
            f"got {type(array).__name__}. {advice}".rstrip()
        )
    if dim not in array.dims:
        raise InputError(f"The {name} need a '{dim}' dimension; got {array.dims}.", advice)


def require_finite(values: NDArray, name: str) -> None:
    if count := np.count_nonzero(~np.isfinite(values)):
        raise ValueError(
            f"The {name} must be finite; got {count} NaN or infinite values. "
            "Drop or repair those samples."
        )


def get_wavelengths(spectra: xr.DataArray, name: str = "spectra") -> Array:
    """Return the `wavelength` coordinate, after checking that it is strictly ascending."""
    require_dim(spectra, "wavelength", name)
    if "wavelength" not in spectra.coords:
        raise InputError(
            f"The {name} need a 'wavelength' coordinate, in nanometres; "
            f"got coordinates: {format_labels(spectra.coords)}.",
            _LABELLING_ADVICE["wavelength"],
        )
    wavelengths = spectra.coords.variables["wavelength"].values
    if not (is_ascending := wavelengths[1:] > wavelengths[:-1]).all():
        index = is_ascending.argmin()
        raise InputError(
            f"The wavelengths of the {name} must ascend without repeats; "
            f"got {wavelengths[index + 1]} after {wavelengths[index]}.",
            "Sort them with .sortby('wavelength').",
        )
    return wavelengths


def make_quantity_attrs(quantity: str) -> dict[str, str]:
    """Return the attributes that declare `quantity`.

    xarray's arithmetic drops conflicting attributes and keeps those of only one operand. So `lit`
    survives every product with an illuminant, and the other two are kept or dropped together.
    """
    lit = {"lit": "yes"} if quantity == "radiance" else {}
    return {"quantity": quantity, "quantity_as_made": quantity} | lit


def get_declared_quantity(spectra: xr.DataArray) -> str | None:
    quantity, original = spectra.attrs.get("quantity"), spectra.attrs.get("quantity_as_made")
    if quantity not in (None, original):
        return quantity  # set by the user
    is_dropped = quantity != original  # by an illuminant whose only attribute is `quantity`
    return "radiance" if is_dropped or "lit" in spectra.attrs else quantity


def get_quantity(spectra: xr.DataArray) -> str:
    return str(get_declared_quantity(spectra) or "reflectance")


def require_reflectance(spectra: xr.DataArray) -> None:
    if (quantity := get_quantity(spectra)) != "reflectance":
        raise InputError(
            f"An illuminant applies only to reflectance, but the spectra are {quantity}.",
            "Divide them by their illuminant, and label them with "
            'as_spectra(…, quantity="reflectance").',
            ("quantity",),
        )


def require_wavelengths(actual: Array, expected: Array, name: str, expected_name: str) -> None:
    if (
        len(actual) != len(expected)
        or np.abs(actual - expected.astype(float)).max() > WAVELENGTH_TOLERANCE
    ):
        raise InputError(
            f"The wavelengths of the {name} ({describe_grid(actual)}) differ from those of the "
            f"{expected_name} ({describe_grid(expected)}).",
            "Put both on one grid with resample().",
            ("wavelengths",),
        )


def describe_grid(wavelengths: Array) -> str:
    if len(wavelengths) == 0:
        return "no bands"
    return f"{wavelengths[0]:g}–{wavelengths[-1]:g} nm in {len(wavelengths)} bands"


def format_labels(labels: Iterable[Hashable], max_count: int = 4) -> str:
    """Join the first `max_count` labels, for an error message."""
    names = [str(label) for label in labels]
    suffix = f" and {len(names) - max_count} more" if len(names) > max_count else ""
    return (", ".join(names[:max_count]) + suffix) or "none"


def match_samples(
    array: xr.DataArray, reference: xr.DataArray, name: str, reference_name: str
) -> xr.DataArray:
    """Return `array` in the sample order of `reference`. Raise if their labels differ."""
    for dim in set(array.dims) & set(reference.dims) - {"wavelength", "channel"}:
        actual, expected = array.indexes.get(dim), reference.indexes.get(dim)
        if actual is not None and expected is not None and not actual.equals(expected):
            if not _is_permutation(actual, expected):
                extra = format_labels(actual.difference(expected, sort=False))
                missing = format_labels(expected.difference(actual, sort=False))
                raise ValueError(
                    f"The {name} and the {reference_name} differ along '{dim}' ({len(actual)} and "
                    f"{len(expected)} labels). Only in the {name}: {extra}. Only in the "
                    f"{reference_name}: {missing}. "
                    f"Select the same, uniquely named {dim} labels in both."
                )
            array = array.isel({dim: actual.get_indexer(expected)})
        elif array.sizes[dim] != reference.sizes[dim]:
            raise ValueError(
                f"The {name} have {array.sizes[dim]} along '{dim}' and the {reference_name} have "
                f"{reference.sizes[dim]}. Give the same samples in both."
            )
    return array


def match_spectra(truth: xr.DataArray, estimate: xr.DataArray) -> xr.DataArray:
    """Return `truth` in the order of `estimate`. Their grids, quantities and samples must agree."""
    grids = get_wavelengths(estimate, "estimates"), get_wavelengths(truth, "true spectra")
    require_wavelengths(*grids, "estimates", "true spectra")
    actual, expected = get_declared_quantity(estimate), get_declared_quantity(truth)
    if actual and expected and actual != expected:
        raise ValueError(
            "The estimates and the true spectra must have the same quantity; "
            f"got {actual} and {expected}."
        )
    return match_samples(truth, estimate, "true spectra", "estimates")


def match_channels(responses: xr.DataArray, channels: NDArray, reference_name: str) -> xr.DataArray:
    """Return `responses` in the order of `channels`. Names must agree; numbers go by position."""
    require_dim(responses, "channel", "responses")
    actual, expected = responses.indexes.get("channel"), pd.Index(channels)
    if responses.sizes["channel"] != len(expected):
        raise ValueError(
            f"The responses have {responses.sizes['channel']} channels and the {reference_name} "
            f"has {len(expected)}. Both must come from the same camera."
        )
    if actual is None or actual.equals(expected):
        return responses
    if _is_permutation(actual, expected):
        return responses.isel(channel=actual.get_indexer(expected))
    if isinstance(actual[0], str) and isinstance(expected[0], str):
        raise InputError(
            f"The responses have channels {format_labels(actual)} and the {reference_name} has "
            f"{format_labels(expected)}.",
            "If they are the same, rename them with .assign_coords(channel=...).",
            ("channel",),
        )
    return responses


def _is_permutation(actual: pd.Index, expected: pd.Index) -> bool:
    return actual.is_unique and len(actual) == len(expected) and set(actual) == set(expected)
