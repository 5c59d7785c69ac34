"""Unpacking of stored values: gain, offset and masking of missing values."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from specrec_core.io.metadata import SpectralMetadata
from specrec_core.io.missing_values import is_sentinel
from specrec_core.io.vocabulary import extract_statement

_QUANTITY_NAME = re.compile(r"reflectance|absorbance|radiance|counts|\bDN\b|log ?\(", re.I)


@dataclass
class Packing:
    """A file's encoding: measurement = gain × stored + offset, or = stored if `gain` is None."""

    gain: ArrayLike | None = None
    offset: ArrayLike = 0.0
    fill_values: tuple[float, ...] = ()
    valid_range: tuple[float, float] | None = None  # Of stored values.
    bad_bands: np.ndarray | None = None
    is_unsigned: bool = False  # Whether stored signed integers represent unsigned ones.

    def unpack(
        self, stored: np.ndarray, dtype: DTypeLike = np.float32, copy: bool = True
    ) -> np.ndarray:
        """Return the measurements. If `copy` is false, `stored` may be overwritten."""
        copy |= self.gain is not None or not stored.flags.writeable
        if self.is_unsigned and stored.dtype.kind == "i":
            stored = stored.astype(f"u{stored.itemsize}")
        with np.errstate(over="ignore"):  # Only fill values overflow.
            values = stored.astype(dtype, copy=copy)
            if self.gain is not None and np.any(np.not_equal(self.gain, 1)):
                values *= np.asarray(self.gain, dtype)
            if np.any(self.offset):
                values += np.asarray(self.offset, dtype)
        return self.mask_missing(values, stored)

    def mask_missing(self, values: np.ndarray, stored: np.ndarray) -> np.ndarray:
        """Set `values` to NaN, in place, wherever `stored` is not a measurement."""
        with np.errstate(over="ignore"):
            for fill_value in self.fill_values:
                values[stored == fill_value] = np.nan
        if self.valid_range is not None:
            values[(stored < self.valid_range[0]) | (stored > self.valid_range[1])] = np.nan
        if self.bad_bands is not None:
            np.copyto(values, np.nan, where=self.bad_bands)
        if stored.dtype.kind == "f":
            minimum, maximum = float(stored.min()), float(stored.max())
            if np.isnan(minimum):  # The reductions that skip NaN are several times slower.
                minimum = float(np.fmin.reduce(stored, axis=None))
                maximum = float(np.fmax.reduce(stored, axis=None))
            if minimum <= -99 or maximum >= 1e30:
                values[is_sentinel(stored)] = np.nan
        # In integer data -99 can be noise, and with an offset any value can be a measurement.
        elif stored.dtype.kind == "i" and not np.any(self.offset) and stored.min() <= -999:
            values[is_sentinel(stored) & (stored <= -999)] = np.nan
        return values

    def reconcile_metadata(self, metadata: SpectralMetadata) -> None:
        """Record this packing in `metadata.notes`, and reset a scale that duplicates the gain."""
        if self.bad_bands is not None and self.bad_bands.any():
            metadata.notes.append(f"bad bands: {self.bad_bands.sum()}, read as NaN")
        if metadata.scale == 10_000:  # The 16-bit maxima are far above white: they are fill values.
            self.fill_values += (32767, 65535)
        if self.gain is not None:
            metadata.notes.append("gain and offset: stated in the file")
            scale = metadata.scale
            if scale and scale > 100 and np.allclose(self.gain, 1 / scale):
                metadata.scale = 1.0


def parse_description(metadata: SpectralMetadata, text: str) -> None:
    """Update `metadata` from the lines of free `text` that name a quantity.

    Other lines, such as "lamp at half power", would give false matches.
    """
    statements = map(extract_statement, text.splitlines())
    metadata.parse_statements(*filter(_QUANTITY_NAME.search, statements))
