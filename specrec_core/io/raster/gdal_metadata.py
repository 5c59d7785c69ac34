"""Parsing of a TIFF's GDAL_METADATA and GDAL_NODATA tags, and of its .aux.xml sidecar file."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from specrec_core.io.metadata import SpectralMetadata
from specrec_core.io.raster.packing import Packing, parse_description
from specrec_core.io.vocabulary import detect_units

type BandItems = dict[str, str]  # Keyed by the item's role, or else by its name.


def read_gdal_band_items(pages: list[Any]) -> list[BandItems]:
    """Return the metadata items of each band. They override the items of the band's page."""
    bands = []
    for page in pages:
        items_by_sample: dict[str | None, BandItems] = {}
        for item in ElementTree.fromstring(page.tags.valueof("GDAL_METADATA") or "<none/>"):
            key = item.get("role", item.get("name", "")).lower().replace(" ", "_")
            items_by_sample.setdefault(item.get("sample"), {})[key] = (item.text or "").strip()
        page_items = items_by_sample.get(None, {})
        for sample in range(page.samplesperpixel):
            bands.append(page_items | items_by_sample.get(str(sample), {}))
    sidecar = Path(f"{pages[0].parent.filehandle.path}.aux.xml")
    if sidecar.is_file():  # GDAL stores here what it could not write into the TIFF.
        for entry in ElementTree.parse(sidecar).iterfind("PAMRasterBand"):
            sidecar_items = {item.tag.lower(): (item.text or "").strip() for item in entry}
            bands[int(entry.attrib["band"]) - 1] |= sidecar_items
    return bands


def parse_gdal_packing(
    bands: list[BandItems], nodata: str | None, metadata: SpectralMetadata
) -> Packing:
    """Return the packing of `bands`, and set the quantity and scale of `metadata`."""
    first_band = bands[0]
    if (factor := float(first_band.get("reflectance_scale_factor", 0))) > 0:
        metadata.quantity, metadata.scale = "reflectance", factor
    unit_keys = ("unittype", "units", "quantity", "long_name")
    metadata.parse_statements(*(first_band.get(key, "") for key in unit_keys))
    parse_description(metadata, first_band.get("description", ""))

    def parse_band_values(*keys: str, default: float) -> np.ndarray:
        values = [next((band[key] for key in keys if key in band), default) for band in bands]
        return np.array(values, float)

    gain = parse_band_values("scale", "scale_factor", default=1)
    offset = parse_band_values("offset", "add_offset", default=0)
    is_good_band = parse_band_values("bbl", default=1)
    nodata = first_band.get("nodatavalue", nodata)
    packing = Packing(fill_values=(float(nodata),) if nodata else ())
    if (gain != 1).any() or offset.any():  # GDAL also writes a gain of 1 and an offset of 0.
        packing.gain, packing.offset = gain, offset
    if not is_good_band.all():
        packing.bad_bands = is_good_band == 0
    packing.reconcile_metadata(metadata)
    return packing


def list_gdal_wavelength_labels(bands: list[BandItems]) -> list[list[str]]:
    """Return candidate lists of one wavelength label per band, the most specific first."""
    declared_units = detect_units(bands[0].get("wavelength_units", "")) or ""
    units_by_key = {
        "wavenumber": "wavenumber",  # "cm-1" would put a second number in the label.
        "wavelength": declared_units.replace("cm-1", "wavenumber"),
        "central_wavelength_um": "um",
        "description": "",
    }
    return [
        [f"{band.get(key, '')} {units}" for band in bands] for key, units in units_by_key.items()
    ]
