"""The list of spectral cube formats, and dispatch to the one that opens a file."""

from pathlib import Path

from specrec_core.io.backend import find_backend
from specrec_core.io.checks import FileFormatError
from specrec_core.io.raster.backend_types import OpenedCube, ReadOptions
from specrec_core.io.raster.formats import band_directory, envi, matlab_numpy, netcdf_zarr, tiff

# The first match wins. A Zarr store is also a directory.
CUBE_BACKENDS = (
    netcdf_zarr.NETCDF_BACKEND,
    netcdf_zarr.ZARR_BACKEND,
    band_directory.CUBE_BACKEND,
    envi.CUBE_BACKEND,
    matlab_numpy.CUBE_BACKEND,
    tiff.CUBE_BACKEND,
)
CUBE_WRITERS = {
    suffix: backend.writer
    for backend in CUBE_BACKENDS
    if backend.writer
    for suffix in backend.writer.suffixes
}


def open_cube(path: Path, options: ReadOptions) -> OpenedCube:
    if backend := find_backend(CUBE_BACKENDS, path):
        return backend.open(path, options)
    names = ", ".join(backend.name for backend in CUBE_BACKENDS)
    raise FileFormatError(
        f"it is not in a supported cube format ({names}); export ENVI from the camera's software"
    )
