"""Extraction of spectra from tables with the wavelengths in a column."""

import re

import numpy as np

from specrec_core.io.checks import MAX_TABLE_CELLS, FileFormatError, check_limit, format_names
from specrec_core.io.metadata import SpectralMetadata
from specrec_core.io.names import normalize_name
from specrec_core.io.tables.cells import CellGrid, TableNotFoundError
from specrec_core.io.tables.statements import parse_text_lines, select_result_spectra
from specrec_core.io.tables.structure import (
    find_name_column,
    find_quantity_label_columns,
    has_total_label,
    is_index_sequence,
    make_extra_cells_error,
)
from specrec_core.io.tables.wavelength_axis import WavelengthAxis, find_longest_run
from specrec_core.io.vocabulary import WAVELENGTH_HEADING, detect_quantity


def extract_column_spectra(
    grid: CellGrid, axis: WavelengthAxis, metadata: SpectralMetadata
) -> np.ndarray:
    """Return the spectra beside the wavelength column `axis`, and fill in `metadata`."""
    rows = find_longest_run(np.isfinite(axis.wavelengths))
    # A spreadsheet also sums the wavelengths. A label that repeats is a sample's name instead.
    if has_total_label(grid, rows[-1]) and not any(
        has_total_label(grid, row) for row in rows[-1000:-1]
    ):
        rows = rows[:-1]
    metadata.wavelengths = axis.wavelengths[rows]
    body = grid.numbers[rows]
    is_axis_copy = np.all(body == metadata.wavelengths[:, None], axis=0)
    is_index = np.array([column[0] <= 1 and is_index_sequence(column) for column in body.T])
    is_spectrum = np.isfinite(body).any(axis=0) & ~is_axis_copy & ~is_index
    is_spectrum[axis.index] = False
    columns = np.flatnonzero(is_spectrum)
    if not len(columns):
        raise TableNotFoundError(
            f"there are no values beside the wavelengths in column {axis.index + 1}"
        )
    _check_contiguous_rows(grid, axis, rows, columns)
    headers = _find_header_rows(grid, axis, rows, columns)
    labels = [[header[column] for column in columns] for header in headers]
    # Prefer a row of names to a row of units, which repeat, or of peak wavelengths.
    ranked = sorted(labels, key=lambda row: (len(set(row)) < len(row), "".join(row).isdigit()))
    metadata.names = ranked[0] if ranked else None
    empty_columns = np.setdiff1d(np.flatnonzero(np.isnan(body).all(axis=0)), [axis.index])
    if unused := [header[c] for header in headers[:1] for c in empty_columns if header[c]]:
        metadata.notes.append(f"columns without numbers: {format_names(unused)}")
    if any(re.match(r"wave\s?length", label, re.IGNORECASE) for row in labels for label in row):
        raise FileFormatError(
            "the spectra have different wavelength columns; save each one in a separate file"
        )
    metadata.scale = 1.0 if grid.has_percent_signs(rows[0]) else None
    if any(set(row) <= {"A", "AU"} for row in labels):  # PerkinElmer's headings for absorbance.
        metadata.quantity = "absorbance"
    if len(np.unique(metadata.wavelengths)) <= len(rows) / 2:
        metadata.parse_statements(*(row[-1] for row in labels))
        spectra = _pivot_long_table(grid, headers, rows, columns, axis, metadata)
    else:
        headings = list(zip(*labels, strict=True))
        spectra = select_result_spectra(grid.get_values(rows, columns).T, headings, metadata)
    for column in find_quantity_label_columns(headers[0] if headers else []):
        if len({detect_quantity(text) for text in grid.get_column(column, rows)}) > 1:
            raise FileFormatError(
                f"column {column + 1} states several quantities; keep one quantity per file"
            )
        metadata.parse_statements(*grid.get_column(column, rows[:1]))
    surrounding_rows = [*range(rows[0] - len(headers)), *range(rows[-1] + 1, len(grid))]
    parse_text_lines(metadata, grid.get_text_lines(surrounding_rows))
    return spectra


def _check_contiguous_rows(
    grid: CellGrid, axis: WavelengthAxis, rows: np.ndarray, columns: np.ndarray
) -> None:
    """Raise for data outside `rows`, which indicates a mistyped wavelength or a second table."""
    other_rows = np.setdiff1d(np.arange(len(grid)), rows)
    values = grid.numbers[np.ix_(other_rows, columns)]
    ratios = axis.wavelengths[other_rows] / np.median(axis.wavelengths[rows])
    is_band = np.isfinite(values).all(axis=1) & (ratios > 0.25) & (ratios < 4)
    is_adjacent = (other_rows == rows[0] - 1) | (other_rows == rows[-1] + 1)
    for row, numbers in zip(other_rows[is_adjacent], values[is_adjacent], strict=True):
        label = grid.get_row(row)[axis.index]
        is_data = np.isfinite(numbers).all() and np.any(numbers % 1 != 0)
        is_mistyped = is_data and (not label or re.search(r"\d|^#|^n/?an?$|^inf", label, re.I))
        is_beyond = other_rows < row if row < rows[0] else other_rows > row
        if (is_mistyped and not has_total_label(grid, row)) or np.any(is_band & is_beyond):
            raise FileFormatError(
                f"line {grid.line_numbers[row]} has {label[:40]!r} where a wavelength is expected; "
                "correct it, and keep one table per file"
            )


def _find_header_rows(
    grid: CellGrid, axis: WavelengthAxis, rows: np.ndarray, columns: np.ndarray
) -> list[list[str]]:
    """Return the rows directly above `rows` that label most `columns`, nearest first."""
    headers: list[list[str]] = []
    width = grid.widths[rows].max()
    for row in range(rows[0] - 1, max(rows[0] - 4, -1), -1):
        header = grid.get_row(row)
        if 1 < grid.widths[row] <= columns[-1] and not headers:
            if axis.index == 1 and grid.widths[row] == columns[-1]:
                header = ["", *header]  # R omits the heading of its row numbers.
            # Avantes writes a short row of units that starts with "[nm]".
            elif WAVELENGTH_HEADING.search(header[0]) and header[0] != "[nm]":
                is_wider = grid.widths[rows] > grid.widths[row]
                raise make_extra_cells_error(grid, rows[is_wider.argmax()])
        if headers and len(columns) > 1 and all(header[c - 1] and not header[c] for c in columns):
            header = ["", *header[:-1]]  # Cary names each pair of columns above its wavelengths.
        if any(header[width:]) or np.mean([bool(header[c]) for c in columns]) < 0.5:
            break
        headers.append(header)
    return headers


def _pivot_long_table(
    grid: CellGrid,
    headers: list[list[str]],
    rows: np.ndarray,
    columns: np.ndarray,
    axis: WavelengthAxis,
    metadata: SpectralMetadata,
) -> np.ndarray:
    """Return the spectra of a table with a name, a wavelength and a value in each row."""
    header = headers[0] if headers else [""] * grid.numbers.shape[1]
    candidates = [c for c in range(len(header)) if c not in (axis.index, columns[-1])]
    name_column = find_name_column(grid, header, rows, candidates)
    names = [""] * len(rows) if name_column is None else grid.get_column(name_column, rows)
    names = list(map(normalize_name, names))
    metadata.names = list(dict.fromkeys(names))
    patch_indices = {name: index for index, name in enumerate(metadata.names)}
    metadata.wavelengths, bands = np.unique(axis.wavelengths[rows], return_inverse=True)
    has_duplicates = len(set(zip(names, bands, strict=True))) < len(rows)
    if has_duplicates or len(set(columns) - {name_column}) > 1:
        raise FileFormatError(
            f"the wavelengths in column {axis.index + 1} repeat; "
            "a long table needs one name, one wavelength and one value in each line"
        )
    shape = len(patch_indices), len(metadata.wavelengths)
    check_limit(shape[0] * shape[1], MAX_TABLE_CELLS, "cells")
    values = np.full(shape, np.nan)
    patches = [patch_indices[name] for name in names]
    values[patches, bands] = grid.get_values(rows, columns[-1:])[:, 0]
    return values
