"""Extraction of camera responses from a grid of cells."""

import re

import numpy as np
import xarray as xr

from specrec_core.io.checks import FileFormatError, check_option, format_names
from specrec_core.io.missing_values import is_sentinel
from specrec_core.io.names import make_unique_names, normalize_channel_names
from specrec_core.io.tables.cells import CellGrid, TableNotFoundError
from specrec_core.io.tables.source import TableSource
from specrec_core.io.tables.structure import (
    align_header,
    drop_total_row,
    find_name_column,
    is_index_sequence,
    is_name_heading,
)

_CHANNEL_HEADINGS = ("channel", "band", "filter")
_POSITION_HEADING = re.compile(
    r"row|col(umn)?|left|top|width|height|(n[\W_]?)?pixels|(pixel[\W_])?count|area|spec_.*", re.I
)
_STATISTIC_HEADING = re.compile(
    r"\b(s ?d|st(an)?d\w*|st dev\w*|dev\w*|sigma|σ|var(iance)?|sem?|err(or)?|cv|min|max|snr)\b"
    r"|±|^[rgb](sd|std\w*)$|^(sd|σ)[rgb]$"
)
_LAB_HEADING = re.compile(
    r"\b(cie)?(lab|lch|luv)\b|^cie ?[labch]\b|^[labchuv] ?[*°]|^(d|δ|delta )e\b|^de\d"
)
_XYZ_HEADING = re.compile(r"\b(cie)?(xyz|xyy)\b|^(cie ?)?[xyz]( ?(2|10|d\d\d|\(.*\)))?$")


def extract_responses(grid: CellGrid, source: TableSource) -> xr.DataArray:
    """Return the (patch, channel) responses in `grid`, with notes in `attrs["inferred"]`."""
    if grid.ambiguous_number:
        raise FileFormatError(
            f"{grid.ambiguous_number} could have a decimal mark or a thousands separator",
            'set decimal="," or decimal="."',
            ["decimal"],
        )
    notes = ["decimal: comma"] if grid.decimal == "," else []
    header, rows = _find_header_and_data_rows(grid)
    if _is_long_table(grid, header, rows):
        raise FileFormatError(
            "the table has one line per patch and channel; give each channel a column"
        )
    channels = [label.strip() for label in source.channels.split(",")] if source.channels else []
    is_channel = _find_channel_columns(grid, header, rows) | np.isin(header, channels)
    name_column = find_name_column(grid, header, rows, np.flatnonzero(~is_channel).tolist())
    columns = np.flatnonzero(is_channel)
    if not len(columns):
        raise TableNotFoundError("found no numeric column that could be a channel")
    rows = drop_total_row(grid, rows, columns)
    row_labels = [""] * len(rows) if name_column is None else grid.get_column(name_column, rows)
    column_labels = [header[column] for column in columns]

    orientation = source.orientation
    if orientation is None:
        has_channel_rows = header[name_column or 0].lower() in _CHANNEL_HEADINGS or (
            normalize_channel_names(_select_channel_labels(row_labels)) == list("RGB")
            and normalize_channel_names(column_labels) != list("RGB")
        )
        orientation = "columns" if has_channel_rows else "rows"
        notes.append(f"orientation: {orientation}")
    is_transposed = orientation == "columns"
    patches = make_unique_names(column_labels if is_transposed else row_labels, notes)
    labels = make_unique_names(row_labels if is_transposed else column_labels, notes)
    channels = channels or _select_channel_labels(labels)
    if not channels:
        raise TableNotFoundError(f"none of {format_names(labels)} is a camera channel")
    for channel in channels:
        check_option("channels", channel, labels)
    if not source.channels:
        notes.append(f"channels: {format_names(channels, 16)}".replace("'", ""))
        if unused := [label for label in labels if label not in channels]:
            notes.append(f"not channels: {format_names(unused)}")
    indices = [labels.index(channel) for channel in channels]
    if is_transposed:
        values = grid.get_values(rows[indices], columns).T
    else:
        values = grid.get_values(rows, columns[indices])
    _check_response_values(values, patches, channels)
    coords = {"patch": patches, "channel": normalize_channel_names(channels)}
    return xr.DataArray(values, coords, ("patch", "channel"), attrs={"inferred": "; ".join(notes)})


def _check_response_values(values: np.ndarray, patches: list[str], channels: list[str]) -> None:
    if (is_missing := np.isnan(values) | is_sentinel(values)).any():
        patch, channel = np.argwhere(is_missing)[0]
        raise FileFormatError(
            f"patch {patches[patch]!r} has no value for channel {channels[channel]!r}; "
            "fill it in or delete the patch"
        )
    if not values.any():
        raise FileFormatError("every response is zero, so the file probably contains only spectra")


def _is_long_table(grid: CellGrid, header: list[str], rows: np.ndarray) -> bool:
    """Return whether a column names each row's channel, and those names repeat."""
    return any(
        1 < len(set(grid.get_column(column, rows)) - {""}) <= len(rows) / 2
        for column, heading in enumerate(header)
        if heading.lower() in _CHANNEL_HEADINGS
    )


def _select_channel_labels(labels: list[str]) -> list[str]:
    """Return `labels` without statistics and Lab. X, Y and Z are kept only if nothing else is."""
    texts = [re.sub(r"[_.\s]+", " ", label.lower()).strip() for label in labels]
    stems = [re.split(r"\W|star", text)[0] for text in texts]  # "l" for "L*", "Lstar" and "L D50".
    lab_starts = [i for i in range(len(stems)) if stems[i : i + 3] in (list("lab"), list("lch"))]
    lab_indices = {start + offset for start in lab_starts for offset in range(3)}
    candidates = {
        label: text
        for index, (label, text) in enumerate(zip(labels, texts, strict=True))
        if not (
            index in lab_indices or _STATISTIC_HEADING.search(text) or _LAB_HEADING.search(text)
        )
    }
    xyz = [label for label, text in candidates.items() if _XYZ_HEADING.search(text)]
    others = [label for label in candidates if len(xyz) < 3 or label not in xyz]  # Y may be yellow.
    return others or xyz


def _find_channel_columns(grid: CellGrid, header: list[str], rows: np.ndarray) -> np.ndarray:
    """Return a mask of the numeric columns, except a patch's identifier, position and size."""
    sample_rows = rows[:1000]
    filled_counts = np.sum([list(map(bool, grid.get_row(row))) for row in sample_rows], axis=0)
    is_channel = np.isfinite(grid.numbers[sample_rows]).sum(axis=0) > filled_counts / 2
    headings = [heading.lower() for heading in header]
    for column, heading in enumerate(headings):
        is_coordinate = heading in ("x", "y") and "x" in headings and "z" not in headings
        if is_coordinate or is_name_heading(heading) or _POSITION_HEADING.fullmatch(heading):
            is_channel[column] = False
    if is_index_sequence(grid.numbers[rows, 0]) or (any(header) and not header[0]):
        is_channel[0] = False
    return is_channel


def _find_header_and_data_rows(grid: CellGrid) -> tuple[list[str], np.ndarray]:
    """Return (header, indices of the data rows). The header is blank if the table has none."""
    is_number = np.isfinite(grid.numbers)
    number_counts = is_number.sum(axis=1)
    if not number_counts.any():
        raise TableNotFoundError("found no table of numbers")
    median_count = np.median(number_counts[number_counts > 0])
    first_row, last_row = np.flatnonzero(number_counts >= median_count)[[0, -1]]

    def is_header(row: int) -> bool:
        labels, numbers = grid.get_row(row), grid.numbers[row, is_number[row]]
        if len(numbers):  # Channels may be named by number or wavelength.
            has_corner = not labels[0] or is_name_heading(labels[0])
            is_integral = bool(np.all(numbers % 1 == 0))
            return has_corner and len(numbers) >= median_count - 1 and is_integral
        return sum(map(bool, labels)) >= max(median_count - 1, 2)

    candidates = [row for row in range(first_row + 1) if is_header(row)]
    text_rows = [row for row in candidates if row < first_row and not number_counts[row]]
    header_row = text_rows[-1] if text_rows else None
    if candidates and (header_row is None or grid.get_row(candidates[-1])[0]):
        header_row = candidates[-1]
    start = first_row if header_row is None else header_row + 1
    if header_row and header_row - 1 in candidates:  # A row of units, which repeat, may follow.
        header_row -= len(set(grid.get_row(header_row - 1))) > len(set(grid.get_row(header_row)))
    rows = np.array(
        [
            row
            for row in range(start, len(grid))
            # Keep a name beside empty cells, so that its missing values raise an error.
            if number_counts[row]
            or (row < last_row and grid.widths[row] > 1 and not is_header(row))
        ]
    )
    if not len(rows):
        raise TableNotFoundError("there are no numbers below the header")
    if header_row is None:
        return [""] * grid.numbers.shape[1], rows
    return align_header(grid, header_row, rows)[0], rows
