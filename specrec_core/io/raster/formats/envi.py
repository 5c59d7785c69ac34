"""ENVI backend for cubes and spectral libraries: a text header and a binary data file."""

import math
import re
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
import xarray as xr

from specrec_core.io.atomic import open_atomic_path
from specrec_core.io.checks import FileFormatError, check_image_size, format_shape
from specrec_core.io.metadata import SpectralMetadata
from specrec_core.io.raster.backend_types import CubeBackend, CubeWriter, OpenedCube, ReadOptions
from specrec_core.io.raster.block_reading import Layer, MemoryMappedRows, stack_layers
from specrec_core.io.raster.block_writing import write_band_sequential
from specrec_core.io.raster.packing import Packing, parse_description
from specrec_core.io.vocabulary import detect_units
from specrec_core.io.wavelengths import parse_label_numbers

_DATA_SUFFIXES = (".img", ".sli", ".raw", ".dat", ".bsq", ".bil", ".bip", ".bin", "")
_ENVI_ONLY_SUFFIXES = (".hdr", ".img", ".sli", ".bsq", ".bil", ".bip")
_AXIS_ORDER_BY_INTERLEAVE = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}
_TO_NANOMETRES = {
    **dict.fromkeys(("millimeters", "mm"), lambda values: 1e6 * values),
    **dict.fromkeys(("centimeters", "cm"), lambda values: 1e7 * values),
    "ghz": lambda values: 299_792_458 / values,
    "mhz": lambda values: 299_792_458e3 / values,
}


def is_envi_file(path: Path) -> bool:
    return path.suffix.lower() in _ENVI_ONLY_SUFFIXES or find_envi_header(path) is not None


def find_envi_header(path: Path) -> Path | None:
    """Return the header of `path`, or None if it is not ENVI. Raise if ENVI data have no header."""
    suffix = path.suffix.lower()
    if suffix == ".hdr":
        return path
    if suffix not in _DATA_SUFFIXES or path.is_dir():
        return None
    header_path = _find_sibling(path, [f"{path.name}.hdr", f"{path.stem}.hdr"])
    if header_path is None and suffix in _ENVI_ONLY_SUFFIXES:
        raise FileFormatError(
            f"its ENVI header is missing; put {path.stem}.hdr in the same directory"
        )
    return header_path


def open_envi_cube(path: Path, options: ReadOptions) -> OpenedCube:
    header_path = find_envi_header(path)
    assert header_path is not None
    layer, metadata, is_library = open_envi(path, header_path)
    if is_library:
        raise FileFormatError("it is an ENVI spectral library, not an image", "use read_spectra()")
    return stack_layers([layer], "wavelength", options.lazy), metadata


def open_envi(path: Path, header_path: Path) -> tuple[Layer, SpectralMetadata, bool]:
    """Return (layer, metadata, is_library). `path` is the data file or `header_path`."""
    from spectral.io import envi

    fields = _read_header(header_path)
    envi.check_compatibility(fields)
    layout = envi.gen_params(fields)
    shape, dtype = (layout.nrows, layout.ncols, layout.nbands), np.dtype(layout.dtype)
    check_image_size(shape, in_memory=False)
    if dtype.kind == "c":
        raise FileFormatError(f"its data type must be real, but is {dtype.name}")
    # Only the header's name locates the data file, never a path in the header's content.
    data_names = [header_path.stem + suffix for suffix in _DATA_SUFFIXES]
    data_path = _find_sibling(path, data_names) if path == header_path else path
    if data_path is None:
        raise FileFormatError(
            f"its data file is missing; put {header_path.stem}.img (or .sli, .raw) "
            "in the same directory"
        )
    expected_size = layout.offset + math.prod(shape) * dtype.itemsize
    if not expected_size <= (actual_size := data_path.stat().st_size) < 2 * expected_size:
        raise FileFormatError(
            f"the header describes {format_shape(shape)} values in {expected_size:,} bytes, "
            f"but {data_path.name} has {actual_size:,}"
        )

    metadata, is_library = _parse_metadata(fields), "library" in fields.get("file type", "").lower()
    packing = _parse_packing(fields, metadata, shape, is_library)
    axis_order = _AXIS_ORDER_BY_INTERLEAVE[fields["interleave"].lower()]
    rows = MemoryMappedRows(data_path.absolute(), dtype, shape, layout.offset, axis_order)
    layer = Layer(rows.path, rows, partial(packing.unpack, copy=False), shape[2])
    return layer, metadata, is_library


def _find_sibling(path: Path, names: list[str]) -> Path | None:
    """Return the first of `names` that is a file in the directory of `path`, ignoring case."""
    files = {file.name.lower(): file for file in path.parent.iterdir()}
    candidates = (files.get(name.lower()) for name in names)
    return next((file for file in candidates if file and file.is_file()), None)


def _read_header(path: Path) -> dict[str, Any]:
    """Return the fields as strings.

    spectral's `read_envi_header` rejects a byte order mark or Latin-1 text, and misreads indented
    comments and the square-bracketed lists that some cameras write.
    """
    text = re.sub(r"(?m)^[ \t]*;.*", "", path.read_text("utf-8-sig", errors="replace"))
    if not text.lstrip().startswith("ENVI"):
        raise FileFormatError(
            f"an ENVI header must begin with 'ENVI', but this begins with {text.lstrip()[:10]!r}"
        )
    pairs = re.findall(r"(?m)^([^=\n]{1,100})=[ \t]*(\{[^{}]*\}|\[[-+\d.,eE\s]*\]|.*)", text)
    fields = {
        " ".join(key.lower().split()): re.sub(r"(?s)^[{\[](.*)[}\]]$", r"\1", value).strip()
        for key, value in pairs
    }
    if missing := {"samples", "lines", "bands", "data type"} - fields.keys():
        raise FileFormatError(f"its header lacks required fields: {', '.join(sorted(missing))}")
    return {"byte order": "0", "interleave": "bsq"} | fields


def _parse_strings(text: str) -> list[str]:
    return [item.strip() for item in text.rstrip(", \n").split(",")]


def _parse_numbers(text: str) -> np.ndarray:
    return np.array(text.replace(",", " ").split(), dtype=float)


def _parse_metadata(fields: dict[str, str]) -> SpectralMetadata:
    units = fields.get("wavelength units", "").lower()
    band_names = _parse_strings(fields.get("band names", ""))
    metadata = SpectralMetadata(units=detect_units(units))
    if "wavelength" in fields and units != "index":
        metadata.wavelengths = _parse_numbers(fields["wavelength"])
        if units in _TO_NANOMETRES:
            metadata.wavelengths, metadata.units = _TO_NANOMETRES[units](metadata.wavelengths), "nm"
    elif (numbers := parse_label_numbers(band_names)).min() >= 100 or 0 < numbers.min() < 1:
        metadata.wavelengths = numbers
        metadata.units = detect_units(band_names[0]) or metadata.units
    if "spectra names" in fields:
        metadata.names = _parse_strings(fields["spectra names"])
    metadata.parse_specrec_attributes(fields)
    if "provenance" in fields:
        metadata.attrs["provenance"] = unquote(fields["provenance"])
    if (factor := float(fields.get("reflectance scale factor", 0))) > 0:
        metadata.quantity, metadata.scale = "reflectance", factor
    keys = ("quantity", "data units", "z plot titles")
    metadata.parse_statements(*(fields.get(key, "") for key in keys))
    parse_description(metadata, f"{band_names[0]}\n{fields.get('description', '')}")
    return metadata


def _parse_packing(
    fields: dict[str, str], metadata: SpectralMetadata, shape: tuple[int, ...], is_library: bool
) -> Packing:
    band_count = shape[1] if is_library else shape[2]  # A library stores its bands as `samples`.

    def parse_band_values(key: str, default: str) -> np.ndarray:
        values = _parse_numbers(fields.get(key, default))
        if len(values) not in (1, band_count):
            raise FileFormatError(
                f"it has {band_count} bands, but its header lists {len(values)} in {key!r}"
            )
        return values[:, None] if is_library else values

    prefix = "data"
    if "data reflectance gain values" in fields:
        prefix, metadata.quantity, metadata.scale = "data reflectance", "reflectance", 1.0
    packing = Packing(
        fill_values=tuple(_parse_numbers(fields.get("data ignore value", "")).tolist())
    )
    gain = parse_band_values(f"{prefix} gain values", "1")
    offset = parse_band_values(f"{prefix} offset values", "0")
    if (gain != 1).any() or offset.any():
        packing.gain, packing.offset = gain, offset
    if "bbl" in fields:
        packing.bad_bands = parse_band_values("bbl", "1") == 0
    packing.reconcile_metadata(metadata)
    return packing


def write_envi_cube(cube: xr.DataArray, path: Path, attrs: dict[str, str], overwrite: bool) -> None:
    with (
        open_atomic_path(path.with_suffix(".hdr"), overwrite) as header_path,
        open_atomic_path(path.with_suffix(".img"), overwrite) as data_path,
    ):
        header_path.write_text(_format_header(cube, attrs), encoding="utf-8")
        data_path.touch()
        write_band_sequential(cube, data_path, offset=0)


def _format_header(cube: xr.DataArray, attrs: dict[str, str]) -> str:
    """Return the header for band-sequential little-endian float32 data."""
    texts = {key: re.sub(r"[{}\s]+", " ", text).strip() for key, text in attrs.items()}
    description = " ".join(f"{key}: {text}." for key, text in texts.items() if key != "provenance")
    if "provenance" in attrs:  # Braces would end the value, so they are percent-encoded.
        texts["provenance"] = quote(attrs["provenance"], safe=' ":,()')
    wavelengths = cube["wavelength"].values.astype(float).tolist()
    fields = {
        "description": "{" + description + "}",
        "samples": cube.sizes["x"],
        "lines": cube.sizes["y"],
        "bands": len(wavelengths),
        "header offset": 0,
        "file type": "ENVI Standard",
        "data type": 4,
        "interleave": "bsq",
        "byte order": 0,
        "wavelength units": "Nanometers",
        "wavelength": "{" + ", ".join(map(str, wavelengths)) + "}",
    } | texts
    return "ENVI\n" + "".join(f"{key} = {value}\n" for key, value in fields.items())


CUBE_BACKEND = CubeBackend(
    "ENVI",
    can_open=is_envi_file,
    open=open_envi_cube,
    writer=CubeWriter((".hdr", ".img"), write_envi_cube),
)
