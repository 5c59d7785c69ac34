"""Detection of the row or column of a table that contains the wavelengths."""

from dataclasses import dataclass

import numpy as np

from specrec_core.io.tables.cells import CellGrid
from specrec_core.io.tables.structure import is_name_heading
from specrec_core.io.vocabulary import WAVELENGTH_HEADING, detect_units
from specrec_core.io.wavelengths import (
    check_mistyped_wavelength,
    convert_to_nanometres,
    parse_label_numbers,
    select_nonoverlapping_bands,
)

_MAX_PREAMBLE_ROWS = 500
_MAX_SCORE = 6


@dataclass
class WavelengthAxis:
    """A row or column that is a candidate for the wavelengths."""

    orientation: str  # Of the spectra: "rows" or "columns".
    index: int
    wavelengths: np.ndarray  # One per cell; NaN where the cell is not a wavelength.
    heading: str
    units: str | None
    score: int  # From `score_wavelengths`.


def score_wavelengths(values: np.ndarray, units: str | None, has_heading: bool) -> int:
    """Rate `values` as wavelengths, from 0 (implausible) to 6 (ordered and across the visible)."""
    if len(values) < (2 if has_heading or units else 3):
        return 0
    steps, gaps = np.diff(values), np.diff(np.unique(values))
    is_ordered = bool(np.all(steps >= 0) or np.all(steps <= 0))
    is_ordered = is_ordered or not select_nonoverlapping_bands(values).all()
    # A long series may drift, as a spectrometer's pixels do. A short one must be evenly spaced.
    drift = np.abs(gaps / np.median(gaps) - 1) if len(gaps) > 2 else np.ones(1)
    is_even = np.mean(drift < (0.25 if len(gaps) > 20 else 0.01)) >= 0.8
    if has_heading or units or (is_ordered and (is_even or values.min() >= 100)):
        is_ordered = True
    elif not (is_even and values.min() >= 100):
        return 0
    nanometres = convert_to_nanometres(values, units or ("um" if values.max() < 100 else "nm"))
    if not 100 <= nanometres.min() < (3000 if units or values.min() >= 100 else 1000):
        return 0
    if not units and values.max() < 100:
        return 1  # An increasing reflectance also resembles micrometres.
    visible = np.clip(nanometres, 380, 780)
    return 2 + (visible.max() > visible.min()) + (np.ptp(visible) >= 100) + 2 * is_ordered


def find_wavelength_row(
    grid: CellGrid, units: str | None, check_typos: bool
) -> WavelengthAxis | None:
    """Return the row with the most wavelengths, searching down to the first row of data."""
    candidates: list[tuple[int, WavelengthAxis]] = []
    is_number = np.isfinite(grid.numbers[:_MAX_PREAMBLE_ROWS])
    width = is_number.sum(axis=1).max()
    for index in range(len(is_number) - 1):
        labels = grid.get_row(index)
        wavelengths = parse_label_numbers(labels)
        wavelengths[wavelengths <= 0] = np.nan
        columns = np.flatnonzero(np.isfinite(wavelengths))
        if len(columns) and is_number[index + 1 : index + 4, columns].mean() > 0.25:
            if check_typos:
                check_mistyped_wavelength(wavelengths[columns])
            heading = " ".join(
                label
                for label in labels[: columns[0]]
                if WAVELENGTH_HEADING.search(label) or is_name_heading(label)
            )
            stated_units = detect_units(labels[columns[0]]) or detect_units(heading)
            score = score_wavelengths(wavelengths[columns], stated_units or units, bool(heading))
            if score:
                axis = WavelengthAxis("rows", index, wavelengths, heading, stated_units, score)
                candidates.append((len(columns), axis))
        if is_number[index].sum() >= 0.75 * width:
            break
    if not candidates:
        return None
    return max(candidates, key=lambda pair: (pair[1].score > 1, pair[0]))[1]


def find_wavelength_column(grid: CellGrid, units: str | None) -> WavelengthAxis | None:
    """Return the best candidate: column 0, the first three numeric columns or the last one."""
    axes = []
    is_number = np.isfinite(grid.numbers)
    number_counts = is_number.sum(axis=1)
    data_row_count = np.sum(number_counts > number_counts.max() / 2)
    numeric_columns = np.flatnonzero(is_number.sum(axis=0) > data_row_count / 2).tolist()
    for index in dict.fromkeys([0, *numeric_columns[:3], *numeric_columns[-1:]]):
        labels = grid.get_column(index, range(len(grid)))
        numbers = grid.numbers[:, index].copy()
        label_numbers = parse_label_numbers(labels) if is_number[:, index].mean() < 0.5 else numbers
        is_textual = is_number[:, index].sum() < np.isfinite(label_numbers).sum() / 2
        wavelengths = label_numbers if is_textual else numbers
        wavelengths[wavelengths <= 0] = np.nan
        rows = find_longest_run(np.isfinite(wavelengths))
        if not len(rows):
            continue
        labels_above = labels[max(rows[0] - 3, 0) : rows[0]]
        heading = " ".join(label for label in labels_above if WAVELENGTH_HEADING.search(label))
        stated_units = detect_units(labels[rows[0]]) or detect_units(heading)
        score = score_wavelengths(wavelengths[rows], stated_units or units, bool(heading))
        # Patch names may contain increasing numbers, but seldom in all rows or over the visible.
        is_name_column = len(rows) < data_row_count / 2 or (is_textual and score < _MAX_SCORE)
        is_likely = not is_name_column and (score > 1 or index == 0)
        if score and (heading or stated_units or is_likely):
            axes.append(WavelengthAxis("columns", index, wavelengths, heading, stated_units, score))
    return max(axes, key=lambda axis: (bool(axis.heading), axis.score > 1), default=None)


def find_longest_run(mask: np.ndarray) -> np.ndarray:
    """Return the indices of the longest run of True in `mask`."""
    indices = np.flatnonzero(mask)
    return max(np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1), key=len)
