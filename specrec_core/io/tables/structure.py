"""Detection of a table's header, name column, index column and total row."""

import re

import numpy as np

from specrec_core.io.checks import FileFormatError
from specrec_core.io.tables.cells import CellGrid

# Headings of a name column, in order of preference.
_NAME_HEADINGS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"((sample|patch|colou?r|data)[\W_]*)?(name|nom|nombre|nome)",
        r"patch|sample|label|colou?r|pigment|channel|probe|échantillon",
        r"((sample|patch)[\W_]*)?(id|loc|no\.?|nr\.?|number|index|#)",
    )
]
_QUANTITY_HEADING = re.compile(r"quantity|units?|(measurement )?mode|data type|measurement", re.I)
_TOTAL_LABEL = re.compile(r"total|gesamt|(?<![a-z])(sum(s|me|m?a)?|average|mean)(?![a-z])", re.I)


def is_name_heading(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in _NAME_HEADINGS)


def is_index_sequence(numbers: np.ndarray) -> bool:
    """Return whether `numbers` increase by 1, as row or column numbers do."""
    return len(numbers) > 2 and bool(np.all(np.diff(numbers) == 1))


def find_quantity_label_columns(header: list[str]) -> list[int]:
    """Return the columns that state each row's quantity or units."""
    return [column for column, text in enumerate(header) if _QUANTITY_HEADING.fullmatch(text)]


def find_name_column(
    grid: CellGrid, header: list[str], rows: np.ndarray, candidates: list[int]
) -> int | None:
    """Return the column among `candidates` that names `rows`, or None."""
    nonempty = [column for column in candidates if any(grid.get_column(column, rows[:100]))]
    with_name_heading = [
        c for pattern in _NAME_HEADINGS for c in nonempty if pattern.fullmatch(header[c])
    ]
    with_text = [c for c in nonempty if np.isnan(grid.numbers[rows, c]).mean() > 0.5]
    with_integers = [
        c for c in nonempty[:1] if c == 0 and np.mean(grid.numbers[rows, c] % 1 == 0) > 0.5
    ]
    with_unique_values = [
        c
        for c in with_name_heading + with_text
        if len(set(grid.get_column(c, rows))) > len(rows) / 2
    ]
    return next(iter(with_unique_values + with_name_heading + with_integers + with_text), None)


def has_total_label(grid: CellGrid, row: int) -> bool:
    return bool(_TOTAL_LABEL.search(" ".join(grid.get_row(row))))


def drop_total_row(grid: CellGrid, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return `rows` without the last one, if it is labelled as a total and sums the others."""
    if len(rows) < 2 or not has_total_label(grid, rows[-1]):
        return rows
    values = grid.numbers[np.ix_(rows, columns)]
    is_sum = np.isclose(np.nansum(values[:-1], axis=0), values[-1], rtol=0.01)
    # A spreadsheet's AutoSum includes a numeric heading, such as a wavelength.
    is_sum |= np.isclose(np.nansum(grid.numbers[: rows[-1], columns], axis=0), values[-1], 0.01)
    return rows[:-1] if np.all(is_sum | np.isnan(values[-1])) else rows


def align_header(grid: CellGrid, header_row: int, rows: np.ndarray) -> tuple[list[str], int]:
    """Return (header, shift) over `rows`. The shift is 1 if R's row names have no header cell."""
    header, width = grid.get_row(header_row), grid.widths[header_row]
    has_extra_cells = np.isfinite(grid.numbers[rows, width:]).any(axis=1)
    if not has_extra_cells.any():
        return header, 0
    if np.all(grid.widths[rows] == width + 1) and not is_name_heading(header[0]):
        return ["", *header[:-1]], 1
    raise make_extra_cells_error(grid, rows[has_extra_cells][0])


def make_extra_cells_error(grid: CellGrid, row: int) -> FileFormatError:
    return FileFormatError(
        f"line {grid.line_numbers[row]} has {grid.widths[row]} cells, more than the header; "
        "a name or a number probably contains the separator, so quote it or separate cells with "
        "semicolons"
    )
