"""Backend for matrices of spectra in MATLAB and NumPy files."""

import numpy as np

from specrec_core.io.checks import MAX_TABLE_CELLS, FileFormatError, check_limit, format_shape
from specrec_core.io.metadata import SpectralTable
from specrec_core.io.raster.formats.matlab_numpy import MATLAB_NUMPY_SUFFIXES, read_array
from specrec_core.io.tables.source import TableSource
from specrec_core.io.tables.spectra_layout import orient_spectra
from specrec_core.io.tables.wavelength_axis import score_wavelengths
from specrec_core.io.wavelengths import parse_wavelengths


def can_open(source: TableSource) -> bool:
    return source.suffix in MATLAB_NUMPY_SUFFIXES


def read_spectra(source: TableSource) -> SpectralTable:
    array, metadata = read_array(source.path, source.variable, (2, 1), "tables of spectra")
    check_limit(array.size, MAX_TABLE_CELLS, "values")
    matrix = np.atleast_2d(array).astype(float)
    if source.wavelengths is None and metadata.wavelengths is None:
        # The first column or row may be the wavelengths.
        for orientation, rows in (("columns", matrix.T), ("rows", matrix)):
            has_axis = len(rows) > 1 and score_wavelengths(rows[0], None, has_heading=False) > 1
            if has_axis and source.orientation in (None, orientation):
                metadata.wavelengths = rows[0]
                metadata.notes.append(f"orientation: {orientation}")
                return rows[1:], metadata
        raise FileFormatError(
            f"the {format_shape(matrix.shape)} values have no wavelengths",
            'set wavelengths=, such as "400:700:10"',
            ["wavelengths"],
        )
    wavelengths = metadata.wavelengths
    if source.wavelengths is not None:
        wavelengths = parse_wavelengths(source.wavelengths)
    return orient_spectra(matrix, wavelengths, source.orientation, metadata), metadata
