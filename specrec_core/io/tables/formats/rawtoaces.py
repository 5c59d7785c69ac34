"""Backend for the spectral JSON files of rawtoaces."""

import json

import numpy as np

from specrec_core.io.checks import FileFormatError
from specrec_core.io.metadata import SpectralMetadata, SpectralTable
from specrec_core.io.tables.source import TableSource


def can_open(source: TableSource) -> bool:
    return source.suffix == ".json"


def read_spectra(source: TableSource) -> SpectralTable:
    document = json.loads(source.text)
    if not isinstance(document, dict) or "spectral_data" not in document:
        raise FileFormatError('the JSON has no "spectral_data", so it is not in rawtoaces format')
    rows = document["spectral_data"]["data"]["main"]
    names = [str(name) for name in document["spectral_data"]["index"]["main"]]
    for wavelength, row in rows.items():
        if np.size(row) != len(names):
            raise FileFormatError(
                f"there are {np.size(row)} values at {wavelength} nm for {len(names)} names"
            )
    metadata = SpectralMetadata(np.array(list(rows), dtype=float), "nm", names)
    metadata.quantity = "radiance" if names == ["power"] else None
    return np.array(list(rows.values()), dtype=float).reshape(len(rows), -1).T, metadata
