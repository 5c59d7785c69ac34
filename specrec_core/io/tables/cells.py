"""A grid of text cells, parsed as numbers with either decimal mark."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import islice

import numpy as np

from specrec_core.io.checks import MAX_TABLE_CELLS, FileFormatError, check_limit, check_option

NUMBER = re.compile(
    r"[-+−]?(\d[\d.,]*\d|\d\.?|[.,]\d+|\d{1,3}([\s'’]\d{3})+([.,]\d+)?)([eE][-+]?\d+)?\s?%?"
)
_MISSING_VALUE = re.compile(r"|[-–—?.]+|[-+]?(nan|inf|infinity|∞)|n/?a|null|none|#.+", re.I)
_GROUPED_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([, '’]\d{3})+")
_DECIMAL_OR_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,]\d{3})+")
_CELL_SEPARATOR = "\x1f"


class TableNotFoundError(FileFormatError):
    """The cells contain no table of the requested kind, as in a sheet of notes."""


class CellGrid:
    """The non-blank rows of a file, as text and as `numbers` (NaN for non-numeric cells).

    `rows` yields (line number, cells). `decimal` overrides the detected decimal mark.
    `ambiguous_number` is a cell such as 1,234 whose mark is not the `expected_mark`, if no other
    cell shows which mark is the decimal one.
    """

    def __init__(
        self, rows: Iterable[tuple[int, list[str]]], decimal: str | None, expected_mark: str = "."
    ) -> None:
        check_option("decimal", decimal, (".", ","))
        self.line_numbers: list[int] = []
        self.comments: list[str] = []
        self._rows: list[str] = []  # A string per row takes a tenth of the memory of one per cell.
        for line_number, cells in rows:
            if (joined := _CELL_SEPARATOR.join(cells)).strip():
                self.line_numbers.append(line_number)
                self._rows.append(joined)
        if not self._rows:
            raise FileFormatError("found no table, only blank lines")
        self.widths = np.array([row.count(_CELL_SEPARATOR) + 1 for row in self._rows])
        check_limit(len(self) * int(self.widths.max()), MAX_TABLE_CELLS, "cells")
        self.ambiguous_number: str | None = None
        self.decimal = decimal or self._detect_decimal_mark(expected_mark)
        self.numbers = np.full((len(self), self.widths.max()), np.nan)
        for numbers, row in zip(self.numbers, self._rows, strict=True):
            if self.decimal == ",":  # Swap the marks; str.translate is ten times slower.
                row = row.replace(".", "\x1e").replace(",", ".").replace("\x1e", ",")
            values = _parse_numbers(row.split(_CELL_SEPARATOR))
            numbers[: len(values)] = values
        self.numbers[np.isinf(self.numbers)] = np.nan

    def __len__(self) -> int:
        return len(self._rows)

    def get_row(self, index: int) -> list[str]:
        cells = [cell.strip() for cell in self._rows[index].split(_CELL_SEPARATOR)]
        return cells + [""] * (self.numbers.shape[1] - len(cells))

    def get_column(self, index: int, rows: Iterable[int]) -> list[str]:
        return [
            self._rows[row].split(_CELL_SEPARATOR, index + 1)[index].strip()
            if index < self.widths[row]
            else ""
            for row in rows
        ]

    def get_text_lines(self, rows: Iterable[int]) -> list[str]:
        """Return the text of each of `rows`, followed by the file's comments."""
        lines = (self._rows[row][:500].replace(_CELL_SEPARATOR, " ") for row in islice(rows, 1000))
        return [" ".join(line.split()) for line in (*lines, *self.comments)]

    def get_values(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the numbers at `rows` × `columns`. Empty cells give NaN; other text raises."""
        values = self.numbers[np.ix_(rows, columns)]
        for row in rows[np.isnan(values).any(axis=1)]:
            line_number, cells = self.line_numbers[row], self.get_row(row)
            for column in columns[np.isnan(self.numbers[row, columns])]:
                if not _MISSING_VALUE.fullmatch(cells[column]):
                    raise FileFormatError(
                        f"line {line_number}, column {column + 1} must be a number or empty; "
                        f"got {cells[column][:40]!r}"
                    )
            if self.widths[row] <= columns.max():
                raise FileFormatError(
                    f"line {line_number} has {self.widths[row]} cells where {columns.max() + 1} "
                    "are expected; a value is missing or the file is truncated"
                )
        return values

    def has_percent_signs(self, row: int) -> bool:
        """Return whether `row` has cells such as 45%, which `numbers` stores as fractions."""
        cells = [cell for cell in self.get_row(row)[1:] if NUMBER.fullmatch(cell)]
        return sum(cell.endswith("%") for cell in cells) >= len(cells) / 2 > 0

    def _detect_decimal_mark(self, expected_mark: str) -> str:
        rows = self._rows[:: len(self) // 200 + 1]
        cells = [cell.strip() for row in rows for cell in row.split(_CELL_SEPARATOR, 50)[:50]]
        marked = [cell for cell in cells if NUMBER.fullmatch(cell) and re.search("[.,]", cell)]
        unambiguous = [
            cell
            for cell in marked
            if not _DECIMAL_OR_THOUSANDS.fullmatch(cell) or ("." in cell and "," in cell)
        ]
        if not unambiguous:
            self.ambiguous_number = next((c for c in marked if expected_mark not in c), None)
        marks = [re.findall("[.,]", cell)[-1] for cell in unambiguous or marked]
        return "," if marks.count(",") > marks.count(".") else "."


def _parse_numbers(cells: list[str]) -> list[float]:
    """Parse `cells` with `map(float)` for speed, and use the slow parser only where it fails."""
    values: list[float] = []
    remaining = iter(cells)
    while len(values) < len(cells):
        try:
            values.extend(map(float, remaining))
        except ValueError:
            values.append(_parse_formatted_number(cells[len(values)]))
    return values


def _parse_formatted_number(cell: str) -> float:
    """Parse a number as a spreadsheet displays it (1,234.5, 45 % or −0.1), or return NaN."""
    text = unicodedata.normalize("NFKC", cell).strip().replace("−", "-")
    integer, point, fraction = text.removesuffix("%").strip().partition(".")
    is_grouped = _GROUPED_THOUSANDS.fullmatch(integer)
    integer = re.sub(r"[^-\d]", "", integer) if is_grouped else integer.replace(",", ".")
    try:
        return float(integer + point + fraction) / (100 if text.endswith("%") else 1)
    except ValueError:
        return np.nan
