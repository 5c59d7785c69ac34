"""Backend for Excel workbooks."""

import io
import re
import zipfile
from collections.abc import Callable
from pathlib import Path

import xarray as xr

from specrec_core.io.checks import (
    MAX_TABLE_BYTES,
    MAX_TABLE_CELLS,
    FileFormatError,
    check_limit,
    check_option,
    select_single_candidate,
)
from specrec_core.io.metadata import SpectralTable
from specrec_core.io.tables.cells import CellGrid, TableNotFoundError
from specrec_core.io.tables.response_layout import extract_responses
from specrec_core.io.tables.source import TableSource
from specrec_core.io.tables.spectra_layout import extract_spectra


def can_open(source: TableSource) -> bool:
    return source.suffix in (".xlsx", ".xlsm", ".xls")


def read_spectra(source: TableSource) -> SpectralTable:
    values, metadata = _extract_single_table(source, extract_spectra)
    metadata.has_percent_formatting = True
    return values, metadata


def read_responses(source: TableSource) -> xr.DataArray:
    return _extract_single_table(source, extract_responses)


def _extract_single_table[Table](
    source: TableSource, extract: Callable[[CellGrid, TableSource], Table]
) -> Table:
    """Return the result of `extract` for the only sheet in which it finds a table."""
    grids = _read_sheets(source)
    tables = {}
    for name, grid in grids.items():
        try:
            tables[name] = extract(grid, source)
        except TableNotFoundError:
            if len(grids) == 1:
                raise
        except FileFormatError as error:
            advice, parameters = error.advice, error.parameters
            if len(grids) > 1:
                advice = f"{advice}, or " * bool(advice) + "choose another sheet with sheet="
                parameters = (*parameters, "sheet")
            raise FileFormatError(
                f"in sheet {name!r}, {error.problem}", advice, parameters
            ) from None
    name = select_single_candidate(tables, "sheets with such a table", "sheet")
    source.notes.append(f"sheet: {name}")
    return tables[name]


def _read_sheets(source: TableSource) -> dict[str, CellGrid]:
    """Read `source.sheet` (a name, or a number from 1), or else every sheet that is not blank."""
    from python_calamine import CalamineWorkbook

    check_limit(source.path.stat().st_size, MAX_TABLE_BYTES, "bytes")
    if zipfile.is_zipfile(source.path):
        _check_unpacked_size(source.path)
    with CalamineWorkbook.from_filelike(io.BytesIO(source.path.read_bytes())) as workbook:
        names = workbook.sheet_names
        if source.sheet is not None:
            names_by_number = {str(number): name for number, name in enumerate(names, 1)}
            key = str(source.sheet)
            check_option("sheet", key, [*names, *names_by_number])
            names = [key if source.sheet in names else names_by_number[key]]
        sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names]
        rows_by_sheet = {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in sheets}
    return {
        name: CellGrid(enumerate((list(map(_format_cell, row)) for row in rows), 1), source.decimal)
        for name, rows in rows_by_sheet.items()
        if any(str(cell).strip() for row in rows for cell in row)
    }


def _format_cell(value: object) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _check_unpacked_size(path: Path) -> None:
    """Limit each sheet's extent. Sheets load densely, so one distant cell can cost gigabytes."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        check_limit(sum(member.file_size for member in members), MAX_TABLE_BYTES, "bytes unpacked")
        for member in members:
            height = width = 0
            for cell in re.finditer(rb"""\sr\s*=\s*["']([A-Za-z]*)(\d+)""", archive.read(member)):
                column = 0
                for letter in cell[1].upper():
                    column = 26 * column + letter - ord("A") + 1
                height, width = max(height, int(cell[2])), max(width, column)
            check_limit(height * width, MAX_TABLE_CELLS, "cells", "delete cells far from the table")
