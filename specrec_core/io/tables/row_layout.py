"""Extraction of spectra from tables with one spectrum per row."""

import re

import numpy as np

from specrec_core.io.checks import FileFormatError, format_names
from specrec_core.io.metadata import FRACTION_QUANTITY_LABEL, TEXT_ATTRIBUTES, SpectralMetadata
from specrec_core.io.tables.cells import CellGrid, TableNotFoundError
from specrec_core.io.tables.statements import parse_text_lines, select_result_spectra
from specrec_core.io.tables.structure import (
    align_header,
    drop_total_row,
    find_name_column,
    find_quantity_label_columns,
    make_extra_cells_error,
)

# These resemble typos for 710, 750 or 400.
_COLORIMETRY_HEADING = re.compile(r"[XYZLab]10|D[567][05]|E00", re.I)


def extract_row_spectra(
    grid: CellGrid, header_row: int, wavelengths: np.ndarray, metadata: SpectralMetadata
) -> np.ndarray:
    """Return the spectra below `header_row`, and fill in `metadata`.

    `wavelengths` has one value per column, which is NaN where the heading is not a wavelength.
    """
    columns = np.flatnonzero(np.isfinite(wavelengths))
    metadata.wavelengths = wavelengths[columns]
    body_rows = np.arange(header_row + 1, len(grid))
    body = grid.numbers[header_row + 1 :]
    has_values = np.isfinite(body)[:, columns].any(axis=1)
    is_repeated_header = (body == grid.numbers[header_row])[:, columns].all(axis=1)
    rows = body_rows[has_values & ~is_repeated_header]
    if not len(rows):
        raise TableNotFoundError(
            f"there are no numbers below the wavelengths in line {grid.line_numbers[header_row]}"
        )
    header, shift = align_header(grid, header_row, rows)
    if shift and columns[0] > 0:
        raise make_extra_cells_error(grid, rows[0])
    columns += shift
    _check_wavelength_headings(grid, header, rows, columns, metadata.wavelengths)
    rows = drop_total_row(grid, rows, columns)
    if len(skipped_rows := np.setdiff1d(body_rows, rows)):
        first_line = grid.line_numbers[skipped_rows[0]]
        metadata.notes.append(f"lines left out: {len(skipped_rows)} (first {first_line})")

    other_columns = np.setdiff1d(np.arange(len(header)), columns).tolist()
    attribute_columns = {header[c]: c for c in other_columns if header[c] in TEXT_ATTRIBUTES}
    for name, column in attribute_columns.items():
        if text := max(grid.get_column(column, rows), key=len):
            metadata.parse_specrec_attributes({name: text.removeprefix("'")})
    quantity_columns = find_quantity_label_columns(header)
    candidates = [
        c for c in other_columns if header[c] not in attribute_columns and c not in quantity_columns
    ]
    name_column = find_name_column(grid, header, rows, candidates)
    metadata.names = None if name_column is None else grid.get_column(name_column, rows)
    if unused := [header[c] for c in candidates if c != name_column and header[c]]:
        metadata.notes.append(f"columns left out: {format_names(unused)}")

    metadata.scale = 1.0 if grid.has_percent_signs(rows[0]) else None
    for row in range(header_row, rows[0]):  # The wavelengths, as in "Abs400", and any units row.
        text = re.sub(r"\d{3,}[.\d]*[ _]?(nm)?", " ", grid.get_row(row)[columns[0] - shift])
        metadata.parse_statements("absorbance" if text.strip("_ ") == "A" else text)
    metadata.parse_statements(header[name_column or 0])
    labels = [grid.get_column(c, rows) for c in (*quantity_columns, name_column) if c is not None]
    metadata.is_specrec_output = bool(quantity_columns) and labels[0][0] == FRACTION_QUANTITY_LABEL
    headings = list(zip(*labels, strict=True))
    spectra = select_result_spectra(grid.get_values(rows, columns), headings, metadata)
    parse_text_lines(metadata, grid.get_text_lines([*range(header_row), *skipped_rows]))
    return spectra


def _check_wavelength_headings(
    grid: CellGrid,
    header: list[str],
    rows: np.ndarray,
    columns: np.ndarray,
    wavelengths: np.ndarray,
) -> None:
    """Raise if a column of data within or beside `columns` has a mistyped wavelength."""
    nearby = np.arange(max(columns[0] - 1, 1), min(columns[-1] + 2, len(header)))
    for column in np.setdiff1d(nearby, columns):
        inwards = slice(None, None, 1 if column < columns[0] else -1)
        is_mistyped = columns[0] < column < columns[-1] or _is_mistyped_wavelength(
            header[column], header[columns[inwards][0]], wavelengths[inwards]
        )
        if is_mistyped and np.any(grid.numbers[rows, column] % 1 > 0):
            raise FileFormatError(
                f"column {column + 1} lies among the wavelengths but is headed "
                f"{header[column]!r}; correct or delete it"
            )


def _is_mistyped_wavelength(heading: str, adjacent_heading: str, wavelengths: np.ndarray) -> bool:
    """Return whether `heading` resembles the value that would precede `wavelengths`.

    >>> import numpy as np
    >>> from specrec_core.io.tables.row_layout import _is_mistyped_wavelength
    >>> wavelengths = np.array([410, 420])
    >>> [_is_mistyped_wavelength(text, "R410", wavelengths) for text in ("R4OO", "Ru00", "D65")]
    [True, True, False]
    """
    expected = f"{2 * wavelengths[0] - wavelengths[1]:g}"
    prefix = re.split(r"\d", adjacent_heading)[0]
    is_similar = heading.startswith(prefix + expected[0]) or expected in heading
    if len(expected) > 2 and not _COLORIMETRY_HEADING.match(heading):
        is_similar |= bool(re.match(re.escape(prefix) + "." + re.escape(expected[1:]), heading))
    return is_similar or bool(re.match(r"\d\d|#\w|nan$|n/a$|inf(inity)?$|$", heading, re.I))
