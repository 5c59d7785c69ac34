"""Backend for ENVI spectral libraries."""

import math

from specrec_core.io.checks import MAX_TABLE_CELLS, FileFormatError, check_limit
from specrec_core.io.metadata import SpectralTable
from specrec_core.io.raster.formats.envi import find_envi_header, open_envi
from specrec_core.io.tables.source import TableSource


def can_open(source: TableSource) -> bool:
    return find_envi_header(source.path) is not None


def read_spectra(source: TableSource) -> SpectralTable:
    header_path = find_envi_header(source.path)
    assert header_path is not None  # Checked by `can_open`.
    layer, metadata, is_library = open_envi(source.path, header_path)
    if not is_library:
        raise FileFormatError(
            "the file is an ENVI image, not a spectral library", "read it with read_cube"
        )
    check_limit(math.prod(layer.rows.shape), MAX_TABLE_CELLS, "values")
    return layer.read(slice(None))[..., 0], metadata
