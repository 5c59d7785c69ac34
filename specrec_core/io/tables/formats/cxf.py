"""Backend for CxF3 (ISO 17972), the XML format of X-Rite's and Pantone's programs."""

import re

import numpy as np

from specrec_core.io.checks import MAX_TABLE_CELLS, FileFormatError, check_limit
from specrec_core.io.metadata import SpectralMetadata, SpectralTable
from specrec_core.io.tables.source import TableSource

_QUANTITY_BY_ELEMENT = {
    "ReflectanceSpectrum": "reflectance",
    "TransmittanceSpectrum": "reflectance",
    "EmissiveSpectrum": "radiance",
}


def can_open(source: TableSource) -> bool:
    return bool(re.match(r"\s*<(\?xml|(\w+:)?CxF)", source.text))


def read_spectra(source: TableSource) -> SpectralTable:
    """Read the spectra of the first element type in `_QUANTITY_BY_ELEMENT` that the file has."""
    from defusedxml.ElementTree import fromstring

    root = fromstring(source.text.lstrip())
    for element in _QUANTITY_BY_ELEMENT:
        spectrum_path = f"{{*}}ColorValues/{{*}}{element}"
        measurements = [
            (patch, spectrum)
            for patch in root.iterfind(".//{*}Object")
            for spectrum in patch.iterfind(spectrum_path)
        ]
        if measurements:
            break
    else:
        raise FileFormatError(
            "the XML has no CxF3 spectra; export it as CxF3 with spectral data, or as CSV"
        )
    wavelength_ranges = {
        specification.get("Id"): specification.find(".//{*}WavelengthRange")
        for specification in root.iterfind(".//{*}ColorSpecification")
    }
    names, axes, spectra = [], [], []
    for patch, spectrum in measurements:
        name, specification = patch.get("Name", ""), spectrum.get("ColorSpecification")
        if (wavelength_range := wavelength_ranges.get(specification)) is None:
            raise FileFormatError(f"{name!r} has no WavelengthRange; export the file again")
        spectra.append(np.array((spectrum.text or "").split(), dtype=float))
        start = float(spectrum.get("StartWL") or wavelength_range.attrib["StartWL"])
        step = float(wavelength_range.attrib["Increment"])
        axes.append(start + step * np.arange(len(spectra[-1])))
        # A patch may be measured under several conditions, such as M0, M1 and M2.
        has_conditions = len(patch.findall(spectrum_path)) > 1
        names.append(f"{name} {specification}" if has_conditions else name)
    wavelengths = np.unique(np.concatenate(axes))
    check_limit(len(names) * len(wavelengths), MAX_TABLE_CELLS, "cells")
    values = np.full((len(names), len(wavelengths)), np.nan)
    for row, axis, spectrum_values in zip(values, axes, spectra, strict=True):
        row[np.searchsorted(wavelengths, axis)] = spectrum_values
    return values, SpectralMetadata(
        wavelengths, "nm", names, _QUANTITY_BY_ELEMENT[element], scale=1.0
    )
