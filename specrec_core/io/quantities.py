"""Resolution of a file's measured quantity, and its conversion to reflectance."""

from collections.abc import Callable
from typing import Any

from specrec_core._utils.validation import make_quantity_attrs
from specrec_core.io.checks import FileFormatError, check_option
from specrec_core.io.metadata import SpectralMetadata

_CONVERSIONS_TO_REFLECTANCE: dict[str, Callable[[Any], Any]] = {
    "absorbance": lambda absorbance: 10**-absorbance,
    "log(1/R)": lambda absorbance: 10**-absorbance,
    "kubelka-munk": lambda k_over_s: 1 + k_over_s - (k_over_s**2 + 2 * k_over_s).clip(0) ** 0.5,
}
# (problem, advice) for each stated quantity that is rejected unless the caller passes `quantity`.
_QUANTITY_ERRORS = {
    "absorbance": (
        "the stated quantity is absorbance, not reflectance",
        'set quantity="absorbance" to convert it, or quantity="reflectance" if it is mislabelled',
    ),
    "unconvertible": (
        "the stated quantity, such as emissivity, mAU or a derivative, cannot be converted; "
        "export reflectance",
        'set quantity="reflectance" if it is mislabelled',
    ),
    "kubelka-munk": (
        "the stated quantity is K/S, not reflectance",
        'set quantity="kubelka-munk" to convert it',
    ),
    "counts": (
        "the values are raw counts; export reflectance",
        'set quantity="radiance" to keep the counts',
    ),
    "ambiguous": (
        "the values could be an illuminant or a reflectance",
        'set quantity="radiance" or quantity="reflectance"',
    ),
}


def resolve_quantity(metadata: SpectralMetadata, quantity: str | None) -> str:
    """Return the result's quantity: "reflectance" or "radiance".

    `quantity` overrides the stored quantity that `metadata` states.
    """
    check_option("quantity", quantity, ("reflectance", "radiance", "absorbance", "kubelka-munk"))
    if quantity is None:
        if metadata.quantity in _QUANTITY_ERRORS:
            raise FileFormatError(*_QUANTITY_ERRORS[metadata.quantity], ["quantity"])
        metadata.notes.append(f"quantity: {metadata.quantity or 'reflectance (assumed)'}")
    metadata.quantity = quantity or metadata.quantity or "reflectance"
    if metadata.quantity in _CONVERSIONS_TO_REFLECTANCE:
        metadata.notes.append(f"converted to reflectance from {metadata.quantity}")
        metadata.scale = metadata.scale or 1.0
    result_quantity = "radiance" if metadata.quantity == "radiance" else "reflectance"
    metadata.attrs |= make_quantity_attrs(result_quantity)
    return result_quantity


def convert_to_reflectance[Values](values: Values, metadata: SpectralMetadata) -> Values:
    """Convert scaled absorbance or K/S, after `resolve_quantity`. Other `values` are unchanged."""
    convert = _CONVERSIONS_TO_REFLECTANCE.get(metadata.quantity or "")
    return convert(values) if convert else values
