"""Backend for CGATS, as written by ArgyllCMS, X-Rite, BabelColor and colorSpec."""

import re

import numpy as np
import xarray as xr

from specrec_core.io.checks import FileFormatError
from specrec_core.io.metadata import SpectralMetadata, SpectralTable
from specrec_core.io.tables.cells import CellGrid
from specrec_core.io.tables.formats.delimited_text import split_rows
from specrec_core.io.tables.response_layout import extract_responses
from specrec_core.io.tables.row_layout import extract_row_spectra
from specrec_core.io.tables.source import TableSource
from specrec_core.io.tables.statements import parse_text_lines
from specrec_core.io.wavelengths import parse_label_numbers

_QUANTITY_KEYWORD = re.compile(r"QUANTITY|UNITS?$|(MEAS\w*|DATA|SPECTR\w*)_?(TYPE|MODE)", re.I)


def can_open(source: TableSource) -> bool:
    return bool(re.search(r"^[ \t]*BEGIN_DATA_FORMAT", source.text[:1_000_000], re.MULTILINE))


def read_spectra(source: TableSource) -> SpectralTable:
    grid, keywords = _parse_first_table(source.text, source.decimal)
    wavelengths = parse_label_numbers(grid.get_row(0))
    if np.sum(wavelengths >= 100) < 2:
        raise FileFormatError(
            "the CGATS table has no spectral fields; export it with spectral data"
        )
    metadata = SpectralMetadata(units="nm")
    values = extract_row_spectra(grid, 0, wavelengths, metadata)
    if grid.line_numbers != sorted(grid.line_numbers):
        metadata.notes.append("order: by SAMPLE_ID")
    if "SPECTRAL_START_NM" in keywords and "SPECTRAL_END_NM" in keywords:
        # Field names are rounded to whole nanometres; the keywords give the exact wavelengths.
        first, last = (float(keywords[f"SPECTRAL_{end}_NM"]) for end in ("START", "END"))
        exact_wavelengths = np.linspace(first, last, values.shape[1])
        if np.abs(exact_wavelengths - wavelengths[np.isfinite(wavelengths)]).max() < 1:
            metadata.wavelengths = exact_wavelengths
    _parse_quantity_and_scale(metadata, source.text.split(maxsplit=1)[0], keywords)
    return values, metadata


def read_responses(source: TableSource) -> xr.DataArray:
    grid, _ = _parse_first_table(source.text, source.decimal)
    return extract_responses(grid, source)


def _parse_first_table(text: str, decimal: str | None) -> tuple[CellGrid, dict[str, str]]:
    """Return (the first table, headed by its field names; the keywords above it)."""
    preamble, _, rest = text.partition("BEGIN_DATA_FORMAT")
    data_format, _, rest = rest.partition("END_DATA_FORMAT")
    table_preamble, _, rest = rest.partition("BEGIN_DATA")
    data, end_marker, _ = rest.partition("END_DATA")
    if not end_marker:
        raise FileFormatError("the CGATS file is truncated (no END_DATA); export it again")
    keywords = dict(re.findall(r'^[ \t]*(\w+)[ \t]+"?([^"\n#]*)', preamble + table_preamble, re.M))
    fields = data_format.replace('"', "").split()
    first_line = (preamble + data_format + table_preamble).count("\n")
    data = re.sub(r"^[ \t]*#.*", "", data, flags=re.MULTILINE)
    data = "\n".join(line.strip(" \t") for line in data.split("\n"))
    # The standard quotes names with spaces, but tab-separated files often omit the quotes.
    for separator in "\t ":
        rows = [(first_line + number, row) for number, row in split_rows(data, separator) if row]
        if all(len(row) == len(fields) for _, row in rows):
            break
    for line_number, row in rows:
        if len(row) != len(fields):
            raise FileFormatError(
                f"line {line_number} has {len(row)} values, but there are {len(fields)} fields"
            )
    declared_count = int(keywords.get("NUMBER_OF_SETS", len(rows)))
    if declared_count != len(rows):
        raise FileFormatError(
            f"NUMBER_OF_SETS is {declared_count}, but {len(rows)} rows follow; correct it"
        )
    if "SAMPLE_ID" in fields:  # Some files list a chart by columns; the IDs give its order.
        column = fields.index("SAMPLE_ID")
        if all(row[column].isdecimal() for _, row in rows):
            rows.sort(key=lambda entry: int(entry[1][column]))
    return CellGrid([(first_line, fields), *rows], decimal), keywords


def _parse_quantity_and_scale(
    metadata: SpectralMetadata, file_type: str, keywords: dict[str, str]
) -> None:
    norm = float(keywords.get("SPECTRAL_NORM", "nan"))
    if (
        file_type in ("CCSS", "CMF")
        or keywords.get("DEVICE_CLASS") in ("DISPLAY", "EMISINPUT")
        or "Illumination=Emission" in keywords.get("MEASUREMENT_SOURCE", "")
    ):
        metadata.quantity = "radiance"
    metadata.parse_statements(
        *(value.strip() for keyword, value in keywords.items() if _QUANTITY_KEYWORD.search(keyword))
    )
    if file_type == "SPECT":  # ArgyllCMS uses this type for both illuminants and reflectances.
        metadata.quantity = metadata.quantity or ("ambiguous" if norm in (1, 100) else "radiance")
    parse_text_lines(metadata, [keywords.get("DESCRIPTOR", "")])
    if metadata.quantity != "radiance" and (norm > 0 or file_type == "CTI3"):
        metadata.scale = norm if norm > 0 else 100.0
