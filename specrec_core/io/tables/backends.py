"""The backends for tables of spectra and of responses.

To add a format, write a module in `formats/` and add one line here. The first backend whose
`can_open` accepts a file reads it. Binary formats come first, since the others decode the file as
text, and delimited text comes last, since it accepts every file.
"""

from collections.abc import Callable

import xarray as xr

from specrec_core.io.backend import Backend, find_backend
from specrec_core.io.metadata import SpectralTable
from specrec_core.io.tables.formats import (
    cgats,
    cxf,
    delimited_text,
    envi_library,
    jcamp,
    matlab_numpy,
    netcdf_zarr,
    rawtoaces,
    workbook,
)
from specrec_core.io.tables.source import TableSource

type TableBackend[Table] = Backend[TableSource, Callable[[TableSource], Table]]

SPECTRA_BACKENDS: list[TableBackend[SpectralTable]] = [
    Backend("Excel", workbook.can_open, workbook.read_spectra),
    Backend("MATLAB or NumPy", matlab_numpy.can_open, matlab_numpy.read_spectra),
    Backend("netCDF or Zarr", netcdf_zarr.can_open, netcdf_zarr.read_spectra),
    Backend("ENVI library", envi_library.can_open, envi_library.read_spectra),
    Backend("rawtoaces JSON", rawtoaces.can_open, rawtoaces.read_spectra),
    Backend("CGATS", cgats.can_open, cgats.read_spectra),
    Backend("JCAMP-DX", jcamp.can_open, jcamp.read_spectra),
    Backend("CxF3", cxf.can_open, cxf.read_spectra),
    Backend("delimited text", delimited_text.can_open, delimited_text.read_spectra),
]
RESPONSE_BACKENDS: list[TableBackend[xr.DataArray]] = [
    Backend("Excel", workbook.can_open, workbook.read_responses),
    Backend("CGATS", cgats.can_open, cgats.read_responses),
    Backend("delimited text", delimited_text.can_open, delimited_text.read_responses),
]


def read_table[Table](backends: list[TableBackend[Table]], source: TableSource) -> Table:
    backend = find_backend(backends, source)
    assert backend is not None  # Delimited text accepts every file.
    return backend.open(source)
