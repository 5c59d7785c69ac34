"""Backend for tables of spectra in netCDF and Zarr."""

import numpy as np

from specrec_core.io.metadata import SpectralTable
from specrec_core.io.raster.formats.netcdf_zarr import (
    NETCDF_ZARR_SUFFIXES,
    open_packed_dataset,
    read_unpacked_variable,
)
from specrec_core.io.tables.source import TableSource


def can_open(source: TableSource) -> bool:
    return source.suffix in NETCDF_ZARR_SUFFIXES


def read_spectra(source: TableSource) -> SpectralTable:
    with open_packed_dataset(source.path) as dataset:
        array, metadata = read_unpacked_variable(
            dataset, source.variable, (2, 1), "tables of spectra"
        )
        if array.ndim == 2 and array.dims[0] in array.coords:
            metadata.names = list(map(str, array[array.dims[0]].values))
        return np.atleast_2d(array.values), metadata
