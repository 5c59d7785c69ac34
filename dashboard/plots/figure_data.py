"""Extraction of a figure's data as a DataFrame."""

from collections.abc import Iterator
from typing import Any

import holoviews as hv
import pandas as pd

from specrec_dashboard.plots.style import ANNOTATION_GROUP

# Columns that only set the colour or position of a glyph.
_STYLE_COLUMNS = ["colour", "bar", "beside", "to", "x0", "y0", "x1", "y1"]


def numbers(figure: hv.core.Dimensioned) -> pd.DataFrame:
    """Return the data that `figure` shows, as one table.

    Parameters
    ----------
    figure : from any plot. RGB images, swatches and text labels are omitted

    Returns
    -------
    table : a row for each point. `series` names its element, where that has a label

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_dashboard import plots
    >>> plots.numbers(plots.spectra(sr.load_reflectances("cie99"))).columns.tolist()
    ['patch', 'wavelength', 'reflectance']
    """
    tables = [table for table in _iterate_tables(figure, {}) if len(table)]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _iterate_tables(figure: Any, keys: dict[str, Any]) -> Iterator[pd.DataFrame]:
    if isinstance(figure, hv.NdMapping):
        for key, child in figure.data.items():
            yield from _iterate_tables(
                child, keys | dict(zip(figure.dimensions("key", label="name"), key, strict=False))
            )
    elif not isinstance(figure, hv.Element):
        for child in figure.values():
            yield from _iterate_tables(child, keys)
    elif figure.group != ANNOTATION_GROUP and not isinstance(figure, hv.RGB):
        table = figure.dframe()
        if "x0" in table:  # rows with NaN positions are line separators
            table = table.dropna(subset="x0")
        table = table.drop(columns=_STYLE_COLUMNS, errors="ignore")
        if isinstance(figure, hv.Image):
            table = table.dropna()
        elif isinstance(figure, hv.Histogram):
            table = table.assign(start=figure.edges[:-1], end=figure.edges[1:])
        label_columns = ({"series": figure.label} if figure.label else {}) | keys
        yield table.assign(**label_columns)[list(dict.fromkeys([*label_columns, *table.columns]))]
