"""Extraction of spectra from a grid of cells whose orientation is unknown."""

import numpy as np

from specrec_core.io.checks import FileFormatError
from specrec_core.io.metadata import SpectralMetadata, SpectralTable
from specrec_core.io.tables.cells import CellGrid, TableNotFoundError
from specrec_core.io.tables.column_layout import extract_column_spectra
from specrec_core.io.tables.row_layout import extract_row_spectra
from specrec_core.io.tables.source import TableSource
from specrec_core.io.tables.statements import (
    find_stated_units,
    parse_text_lines,
    select_result_spectra,
)
from specrec_core.io.tables.structure import is_index_sequence
from specrec_core.io.tables.wavelength_axis import find_wavelength_column, find_wavelength_row
from specrec_core.io.wavelengths import parse_wavelengths

_ORIENTATION_ADVICE = 'set orientation="rows" (one spectrum per row) or orientation="columns"'


def extract_spectra(grid: CellGrid, source: TableSource) -> SpectralTable:
    """Locate the wavelengths in `grid`, and return the spectra below or beside them."""
    stated_units = find_stated_units(grid.get_text_lines(range(min(len(grid), 100))))
    column_axis = find_wavelength_column(grid, source.units or stated_units)
    row_units = source.units or (None if column_axis else stated_units)
    needs_row = source.wavelengths is None and not (column_axis and column_axis.score > 1)
    axes = [
        axis
        for axis in (find_wavelength_row(grid, row_units, check_typos=needs_row), column_axis)
        if axis and source.orientation in (None, axis.orientation)
        if source.wavelengths is None or axis.score > 1 or axis.heading
    ]
    if not axes:
        return _extract_spectra_without_axis(grid, source)
    if len(axes) == 2 and axes[0].score == axes[1].score:
        line_number, column_number = grid.line_numbers[axes[0].index], axes[1].index + 1
        axes = [axis for axis in axes if axis.heading][-1:]
        if not axes:
            problem = f"both line {line_number} and column {column_number} could be the wavelengths"
            raise FileFormatError(problem, _ORIENTATION_ADVICE, ["orientation"])
    axis = max(axes, key=lambda axis: axis.score)
    metadata = SpectralMetadata(units=axis.units or stated_units)
    if source.orientation is None:
        metadata.notes.append(f"orientation: {axis.orientation}")
    if grid.decimal == ",":
        metadata.notes.append("decimal: comma")
    if axis.orientation == "rows":
        return extract_row_spectra(grid, axis.index, axis.wavelengths, metadata), metadata
    return extract_column_spectra(grid, axis, metadata), metadata


def _extract_spectra_without_axis(grid: CellGrid, source: TableSource) -> SpectralTable:
    """Extract a table of values only, with an optional name for each row or column."""
    is_number = np.isfinite(grid.numbers)
    number_counts = is_number.sum(axis=1)
    rows = np.flatnonzero(number_counts > number_counts.max() / 2)
    if len(rows) < 1 or is_number[rows].sum() < 3:
        raise TableNotFoundError("found no table of numbers")
    if source.wavelengths is None:
        raise TableNotFoundError(
            f"found {len(rows)} lines of {number_counts.max()} numbers, "
            "but no row or column of wavelengths",
            'set wavelengths=, such as "400:700:10", or units= if the file has them',
            ["wavelengths", "units"],
        )
    rows = rows[0] + np.flatnonzero(number_counts[rows[0] :])
    if len(rows) > 1 and is_index_sequence(grid.numbers[rows[0], is_number[rows[0]]]):
        rows = rows[1:]  # A header of column numbers.
    has_row_names = is_index_sequence(grid.numbers[rows, 0]) or not is_number[rows, 0].all()
    is_number[:, 0] &= not has_row_names
    if np.ptp(is_number[rows].sum(axis=1)) == 0:  # Tabs used for alignment are not empty cells.
        values = grid.numbers[rows][is_number[rows]].reshape(len(rows), -1)
    else:
        values = grid.get_values(rows, np.flatnonzero(is_number[rows].any(axis=0)))
    metadata = SpectralMetadata(scale=1.0 if grid.has_percent_signs(rows[0]) else None)
    wavelengths = parse_wavelengths(source.wavelengths)
    spectra = orient_spectra(values, wavelengths, source.orientation, metadata)
    if spectra is values and has_row_names:
        metadata.names = grid.get_column(0, rows)
    elif spectra is not values and rows[0] > 0:
        metadata.names = np.array(grid.get_row(rows[0] - 1))[is_number[rows[0]]].tolist()
    spectra = select_result_spectra(spectra, [[name] for name in metadata.names or []], metadata)
    parse_text_lines(metadata, grid.get_text_lines(range(rows[0])))
    return spectra, metadata


def orient_spectra(
    values: np.ndarray,
    wavelengths: np.ndarray | None,
    orientation: str | None,
    metadata: SpectralMetadata,
) -> np.ndarray:
    """Return `values` or its transpose, whichever has one spectrum per row."""
    if orientation is None:
        band_counts = {"rows": values.shape[1], "columns": values.shape[0]}
        candidates = [
            name
            for name, band_count in band_counts.items()
            if (band_count > 1 if wavelengths is None else band_count == len(wavelengths))
        ]
        if len(candidates) != 1:
            size = f"the table has {values.shape[0]} rows of {values.shape[1]} values"
            if not candidates and wavelengths is not None:
                problem = f"{size} but {len(wavelengths)} wavelengths"
                raise FileFormatError(problem, "set wavelengths=", ["wavelengths"])
            problem = f"{size}, and either its rows or its columns could be the spectra"
            raise FileFormatError(problem, _ORIENTATION_ADVICE, ["orientation"])
        orientation = candidates[0]
        metadata.notes.append(f"orientation: {orientation}")
    return values if orientation == "rows" else values.T
