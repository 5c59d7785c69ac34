"""The record that an image backend returns: stored pixel values and their tags."""

from dataclasses import dataclass, field

import numpy as np

from specrec_core.io.metadata import SpectralMetadata
from specrec_core.io.raster.block_reading import RowSource
from specrec_core.io.raster.packing import Packing


@dataclass
class ColourTags:
    """The tags of a file that specify its transfer function and its primaries."""

    cicp: bytes | None = None
    icc_profile: bytes | None = None
    transfer_tables: np.ndarray | None = None
    chromaticities: list[float] | None = None  # x and y of white, red, green and blue.
    # Transfer function names or gammas, keyed by the tag that declares them. The first wins.
    declared_transfers: dict[str, str | float] = field(default_factory=dict)


@dataclass
class StoredImage:
    """An image before linearization and rotation."""

    rows: RowSource
    bit_depth: int
    metadata: SpectralMetadata = field(default_factory=SpectralMetadata)
    tags: ColourTags = field(default_factory=ColourTags)
    is_rgb: bool = False
    has_alpha: bool = False  # In the last band.
    orientation: int = 1  # The EXIF code.
    packing: Packing = field(default_factory=Packing)

    @property
    def is_normalized_integer(self) -> bool:
        """Whether the values are integers that represent fractions of full scale."""
        return self.rows.dtype.kind != "f" and self.packing.gain is None
