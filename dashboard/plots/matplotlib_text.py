"""Layout of titles, legends and tables, measured to fit the width of a Matplotlib figure."""

from typing import Any

import holoviews as hv
import numpy as np

_FONT_SIZE, _MIN_FONT_SIZE = 9, 6  # points
_CELL_PADDING = 10  # pixels between a table's columns
_MIN_ROW_HEIGHT = 16  # pixels, at `_FONT_SIZE`
_ROW_HEIGHT = 20  # pixels, before the layout enlarges the axes
_PAGE_MARGIN = 5  # pixels
_MAX_LEGEND_COLUMNS = 5


def fit_text(figure: Any, title: str) -> None:
    """Add `title` to the Matplotlib `figure`, and fit its titles, legends and tables."""
    if title:
        heading = figure.suptitle(title, x=0.01, ha="left", fontsize=_FONT_SIZE)
        _wrap_text(heading, 0.99 * figure.bbox.width - _PAGE_MARGIN)
    for axes in figure.axes:
        if legend := axes.get_legend():
            legend.set_in_layout(False)
    figure.draw_without_rendering()  # computes the extents of the axes
    for axes in figure.axes:
        for table in axes.tables:
            _fit_table(table)
        frame = axes.get_window_extent()
        is_last_column = axes.get_subplotspec().is_last_col()
        width = (figure.bbox.width - _PAGE_MARGIN if is_last_column else frame.x1) - frame.x0
        legend_height = _fit_legend(axes, frame.width) if axes.get_legend() else 0
        padding = 6 + 72 * legend_height / figure.dpi
        _wrap_text(axes.set_title(axes.get_title("left"), loc="left", pad=padding), width)


def _wrap_text(text: Any, max_width: float) -> None:
    """Break the lines of a Matplotlib Text between words, at `max_width` pixels."""
    lines = []
    for paragraph in text.get_text().split("\n"):
        line, *words = paragraph.split(" ")
        for word in words:
            text.set_text(f"{line} {word}")
            if text.get_window_extent().width <= max_width:
                line = text.get_text()
            else:
                lines.append(line)
                line = word
        lines.append(line)
    text.set_text("\n".join(lines))


def _fit_legend(axes: Any, max_width: float) -> float:
    """Move the legend above `axes`, in as many columns as fit. Return its height in pixels."""
    legend = axes.get_legend()
    handles, labels = legend.legend_handles, [text.get_text() for text in legend.get_texts()]
    options = {"loc": "lower right", "bbox_to_anchor": (1, 1), "frameon": False}
    options |= {"borderaxespad": 0, "columnspacing": 1, "handlelength": 1.5, "handletextpad": 0.4}
    for column_count in range(min(len(labels), _MAX_LEGEND_COLUMNS), 0, -1):
        extent = axes.legend(handles, labels, ncols=column_count, **options).get_window_extent()
        if extent.width <= max_width:
            break
    return extent.height


def draw_table(table: hv.Table, axes: Any) -> None:
    """Draw the labelled columns of `table` between rules. `fit_text` sets their widths."""
    labelled = [dimension for dimension in table.dimensions() if dimension.label != dimension.name]
    columns = [
        [dimension.pprint_label, *map(dimension.pprint_value, table.dimension_values(dimension))]
        for dimension in labelled or table.dimensions()
    ]
    height = min(1, _ROW_HEIGHT * (len(table) + 1) / axes.bbox.height)
    artist = axes.table(list(zip(*columns, strict=True)), bbox=(0, 1 - height, 1, height))
    artist.auto_set_font_size(False)
    for (row, column), cell in artist.get_celld().items():
        cell.PAD, cell.visible_edges = 0, {0: "TB", len(table): "B"}.get(row, "")
        cell.set_linewidth(0.6)
        cell.set_text_props(fontsize=_FONT_SIZE, weight="normal" if row else "bold")
        cell.set_text_props(horizontalalignment="right" if column else "left")
    axes.set_axis_off()


def _fit_table(table: Any) -> None:
    """Size the columns of a Matplotlib Table by their text, and shrink the font to fit its axes.

    If the smallest font does not fit either, the page grows.
    """
    cells = table.get_celld()
    row_count, column_count = np.add(max(cells), 1)
    widths = np.zeros(column_count)
    for (_, column), cell in cells.items():
        text_width = cell.get_text().get_window_extent().width
        widths[column] = max(widths[column], text_width + _CELL_PADDING * bool(column))
    for (_, column), cell in cells.items():
        cell.set_width(widths[column] / widths.sum())
    frame, figure = table.axes.bbox, table.figure
    required_size = np.array([widths.sum(), _MIN_ROW_HEIGHT * row_count])
    scales = frame.size / required_size
    font_size = np.clip(scales.min() * _FONT_SIZE, _MIN_FONT_SIZE, _FONT_SIZE)
    table.set_fontsize(font_size)
    figure.set_size_inches(
        figure.get_size_inches() * np.maximum(1, font_size / _FONT_SIZE / scales)
    )
