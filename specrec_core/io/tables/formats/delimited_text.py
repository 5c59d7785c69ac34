"""Backend for text tables separated by commas, semicolons, tabs, bars or spaces."""

import csv
import re
from collections.abc import Iterable, Iterator

import xarray as xr

from specrec_core.io.checks import MAX_TABLE_CELLS, check_limit
from specrec_core.io.metadata import SpectralTable
from specrec_core.io.tables.cells import NUMBER, CellGrid
from specrec_core.io.tables.instruments import insert_explicit_headings
from specrec_core.io.tables.response_layout import extract_responses
from specrec_core.io.tables.source import TableSource
from specrec_core.io.tables.spectra_layout import extract_spectra
from specrec_core.io.vocabulary import WAVELENGTH_HEADING

_NO_BREAK_THOUSANDS_SEPARATOR = re.compile(r"(?<=\d)[\u00a0\u2009\u202f](?=\d{3}\b)")
# Excludes a data line whose name starts with a comment mark, such as "#ff0000,0.1,0.2".
_COMMENT_LINE = re.compile(
    r"^ *(?:#+|//|%+)(?!.*(?:[\t ,;]+[-\d.]+){3})( +[^\d\s].*|[a-zA-Z]{2}[^\d\n]*$)", re.MULTILINE
)


def can_open(source: TableSource) -> bool:
    return True  # Delimited text has no signature, so it is the fallback.


def read_spectra(source: TableSource) -> SpectralTable:
    grid = _parse_grid(insert_explicit_headings(source.text), source.decimal)
    return extract_spectra(grid, source)


def read_responses(source: TableSource) -> xr.DataArray:
    return extract_responses(_parse_grid(source.text, source.decimal), source)


def split_rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield (line number, cells) for each row. A `separator` of " " means any whitespace."""
    lines: Iterable[str] = (match[0] for match in re.finditer(r".*\n?", text))
    if separator == " ":
        lines = map(_collapse_whitespace, lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, cells) for cells in reader)


def _collapse_whitespace(line: str) -> str:
    if not line.isascii() and re.search("[ \t]", line.strip()):
        line = _NO_BREAK_THOUSANDS_SEPARATOR.sub("'", line)
    return " ".join(line.split())


def _parse_grid(text: str, decimal: str | None) -> CellGrid:
    check_limit(text.count("\n"), MAX_TABLE_CELLS // 10, "lines")
    text, comments = _strip_comments(text)
    separator = _detect_separator(text)
    if separator != " ":
        check_limit(text.count(separator), MAX_TABLE_CELLS, "cells")
    grid = CellGrid(split_rows(text, separator), decimal, "," if separator == ";" else ".")
    grid.comments = comments
    return grid


def _detect_separator(text: str) -> str:
    """Return the separator that yields the most numbers in a sample of the lines."""
    lines = text.split("\n")
    sample = "\n".join(line[:1000] for line in lines[:: len(lines) // 100 + 1])

    def score_separator(separator: str) -> int:
        rows = [cells for _, cells in split_rows(sample, separator) if len(cells) > 1]
        counts = [sum(bool(NUMBER.fullmatch(cell.strip())) for cell in cells) for cells in rows]
        if separator == " ":  # Ignore numbers among words, as in "Band 1".
            return sum(n for n, cells in zip(counts, rows, strict=True) if n >= len(cells) / 2)
        # Splitting at decimal commas doubles the count, so double it for the other separators.
        return sum(counts) if separator == "," else 2 * sum(counts)

    return max("\t;| ,", key=score_separator)


def _strip_comments(text: str) -> tuple[str, list[str]]:
    """Return (text with blank comment lines, comments). NumPy's commented header is kept."""
    if not any(mark in text for mark in ("#", "//", "%")):
        return text, []
    comments: list[str] = []
    first_data = re.search(r"^ *[-+.\d]", text, re.MULTILINE)

    def replace_comment(comment: re.Match[str]) -> str:
        precedes_data = first_data and 0 < first_data.start() - comment.end() < 4
        if precedes_data and (
            WAVELENGTH_HEADING.match(comment[1].strip())
            or not _COMMENT_LINE.sub("", text[: comment.start()]).strip()
        ):
            return comment[1].strip()
        comments.append(comment[1][:500])
        return ""

    return _COMMENT_LINE.sub(replace_comment, text), comments[:1000]
