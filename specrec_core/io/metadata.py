"""Metadata that readers collect from a file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from specrec_core.io.vocabulary import detect_quantity, detect_scale

type SpectralTable = tuple[np.ndarray, SpectralMetadata]  # The array is (patch, wavelength).
TEXT_ATTRIBUTES = ("method", "limits", "provenance")
FRACTION_QUANTITY_LABEL = "reflectance (0-1)"  # Written by `write_spectra` in its quantity column.


@dataclass
class SpectralMetadata:
    """What a file states about its values, with `notes` on what the reader inferred."""

    wavelengths: np.ndarray | None = None
    units: str | None = None
    names: list[str] | None = None
    quantity: str | None = None
    scale: float | None = None  # The stored value that means 1.
    missing_value_code: float = np.nan
    is_specrec_output: bool = False  # If so, the scale is not checked for plausibility.
    has_percent_formatting: bool = False  # The format can display a stored 0.45 as 45%.
    attrs: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def parse_statements(self, *statements: str) -> None:
        """Set `quantity` and `scale`, if unset, from the first statement that gives each.

        >>> from specrec_core.io.metadata import SpectralMetadata
        >>> metadata = SpectralMetadata()
        >>> metadata.parse_statements("Reflectance", "[%]")
        >>> metadata.quantity, metadata.scale
        ('reflectance', 100.0)
        """
        for statement in statements:
            quantity = detect_quantity(statement)
            self.quantity = self.quantity or quantity
            if quantity in (None, self.quantity):
                self.scale = self.scale or detect_scale(statement)

    def parse_specrec_attributes(self, attributes: Mapping[str, Any]) -> None:
        """Copy the `attributes` that specrec's writers store."""
        self.attrs |= {key: str(attributes[key]) for key in TEXT_ATTRIBUTES if key in attributes}
        if (quantity := str(attributes.get("quantity"))) in ("reflectance", "radiance"):
            self.quantity, self.scale, self.is_specrec_output = quantity, 1.0, True

    def build_attrs(self) -> dict[str, Any]:
        """Return the result's `attrs`, with the distinct notes joined in `inferred`."""
        return self.attrs | {"inferred": "; ".join(dict.fromkeys(self.notes))}


def build_source_attrs(path: Path, **overrides: object) -> dict[str, Any]:
    """Return `attrs` that record `path` and the `overrides` that are not None, for provenance."""
    text = "; ".join(f"{name}={value}" for name, value in overrides.items() if value is not None)
    return {"paths": [str(path.absolute())]} | ({"overrides": text} if text else {})
