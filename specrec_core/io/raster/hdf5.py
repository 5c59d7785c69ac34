"""Validation of HDF5 containers, which netCDF 4 and MATLAB v7.3 both use."""

import math
from pathlib import Path
from typing import Any

from specrec_core.io.checks import MAX_TABLE_CELLS, FileFormatError, check_limit


def check_hdf5_file(path: Path) -> int:
    """Reject references to other files and oversized vectors. Return the number of values."""
    import h5py

    with h5py.File(path, "r") as file:
        links: dict[str, Any] = {}
        file.visititems_links(links.__setitem__)
        if any(isinstance(link, h5py.ExternalLink) for link in links.values()):
            raise FileFormatError("it links to other files; save a self-contained copy")
        arrays = [item for name in links if isinstance(item := file.get(name), h5py.Dataset)]
        if any(array.external or array.is_virtual for array in arrays):
            raise FileFormatError("its data are stored in other files; save a self-contained copy")
        sizes = [(array.size or 0) * math.ceil(array.dtype.itemsize / 8) for array in arrays]
        for array, size in zip(arrays, sizes, strict=True):
            if array.ndim < 2:  # Coordinates are loaded on opening.
                check_limit(size, MAX_TABLE_CELLS, "values along one axis")
        return sum(sizes)
