"""Export of HoloViews figures as SVG, PDF or PNG, through Matplotlib."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

import holoviews as hv
import numpy as np

from specrec_core.io.atomic import open_atomic_path
from specrec_dashboard.plots.matplotlib_subplot import draw_subplot
from specrec_dashboard.plots.matplotlib_text import fit_text
from specrec_dashboard.rendering.figure_decomposition import (
    Subplot,
    count_layout_columns,
    get_options,
    list_subplots,
)

EXPORT_FORMATS = ("svg", "pdf", "png")

_PIXELS_PER_INCH = 100
_MIN_IMAGE_WIDTH, _MIN_CHART_WIDTH = 140, 300  # pixels; rows wrap to respect these
_RC_PARAMS: dict[Any, Any] = {"font.size": 9, "axes.titlesize": 8.5, "axes.labelsize": 9}
_RC_PARAMS |= {"legend.fontsize": 9, "xtick.labelsize": 8, "ytick.labelsize": 8, "pdf.fonttype": 42}
_RC_PARAMS |= {"text.parse_math": False, "grid.color": "#e4e6ea", "grid.linewidth": 0.6}
_rc_params_lock = threading.Lock()  # rcParams are global to the process


def save(figure: Any, path: str | PathLike[str], dpi: int = 300, overwrite: bool = False) -> Path:
    """Write `figure` as SVG, PDF or PNG, without a browser.

    Parameters
    ----------
    figure : HoloViews object
        From any plot, also after `.select`, `.opts`, `*` or `+`. Its colours, lines, limits, titles
        and size are kept, at 100 pixels to the inch. For `explore`, the current view is written.
    path : str or Path
        Its suffix chooses the format.
    dpi : int
        The resolution of a PNG, and of the images in the other formats.
    overwrite : bool
        Whether to replace an existing file.

    Returns
    -------
    Path
        The file that was written.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_dashboard import plots
    >>> plots.save(plots.spectra(sr.load_reflectances("cie99")[:3]), "spectra.pdf").name
    'spectra.pdf'
    """
    with open_atomic_path(path, overwrite) as temporary_path:
        temporary_path.write_bytes(
            export_figure(figure, temporary_path.suffix.removeprefix(".").lower(), dpi)
        )
    return Path(path)


def export_figure(figure: Any, suffix: str, dpi: int = 300) -> bytes:
    """Return the file contents of `figure` in the format `suffix`."""
    if suffix not in EXPORT_FORMATS:
        raise ValueError(f"The file suffix must be .svg, .pdf or .png; got .{suffix}.")
    with open_matplotlib_figure(figure) as mpl_figure:
        file = BytesIO()
        mpl_figure.savefig(file, format=suffix, dpi=dpi, bbox_inches="tight", pad_inches=0.04)
    return file.getvalue()


@contextmanager
def open_matplotlib_figure(figure: Any) -> Iterator[Any]:
    """Draw `figure` on a Matplotlib Figure, and yield that while `_RC_PARAMS` apply."""
    figure = figure.figure() if hasattr(figure, "figure") else figure
    if not isinstance(figure, hv.core.Dimensioned):
        raise TypeError(f"figure must be a HoloViews object; got {type(figure).__name__}.")
    figure = figure.map(lambda frames: frames.last, [hv.HoloMap])
    with _rc_params_lock:
        import holoviews.plotting.mpl  # noqa: F401  # slow, so imported on first use
        import matplotlib.pyplot as plt
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        # HoloViews turns Matplotlib's interactive mode off, and `ioff` restores it on exit.
        with plt.ioff(), plt.rc_context(_RC_PARAMS):
            subplots, column_count = list_subplots(figure), count_layout_columns(figure)
            layout_options = get_options(figure) if column_count else {}
            mpl_figure = Figure(layout="constrained", dpi=_PIXELS_PER_INCH)
            FigureCanvasAgg(mpl_figure)  # to measure text
            _draw_subplots(mpl_figure, subplots, column_count or 1, layout_options.get("width"))
            fit_text(mpl_figure, layout_options.get("title", "").format())
            yield mpl_figure


def _draw_subplots(
    mpl_figure: Any, subplots: list[Subplot], column_count: int, total_width: int | None
) -> None:
    panels: Sequence[Subplot | None] = subplots
    panel_width = None
    if total_width:
        min_width = max(_get_min_width(subplot.options) for subplot in subplots)
        panels, column_count = _wrap_rows(subplots, column_count, max(1, total_width // min_width))
        panel_width = total_width / column_count
    row_count = -(-len(panels) // column_count)
    sizes = np.zeros((row_count * column_count, 2))
    sizes[: len(panels)] = [
        _compute_size(subplot.options, panel_width) if subplot else (0, 0) for subplot in panels
    ]
    widths, heights = sizes.reshape(row_count, column_count, 2).transpose(2, 0, 1)
    widths, heights = widths.max(axis=0), heights.max(axis=1)
    mpl_figure.set_size_inches(widths.sum() / _PIXELS_PER_INCH, heights.sum() / _PIXELS_PER_INCH)
    cells = mpl_figure.add_gridspec(
        row_count, column_count, width_ratios=widths, height_ratios=heights
    )
    for index, subplot in enumerate(panels):
        if subplot is not None:
            draw_subplot(subplot, mpl_figure.add_subplot(cells[divmod(index, column_count)]))


def _get_min_width(options: dict[str, Any]) -> int:
    if options.get("frame_width"):
        return _MIN_IMAGE_WIDTH
    return min(options.get("width") or _MIN_CHART_WIDTH, _MIN_CHART_WIDTH)


def _wrap_rows(
    subplots: list[Subplot], column_count: int, max_columns: int
) -> tuple[Sequence[Subplot | None], int]:
    """Return (panels, column_count) with at most `max_columns`. None is an empty cell."""
    if column_count <= max_columns:
        return subplots, column_count
    if not subplots[-1].layers[0].options.get("colorbar"):
        return subplots, max_columns
    if len(subplots) == 2 * column_count:  # each image stays beside its map
        pairs = zip(subplots[:column_count], subplots[column_count:], strict=True)
        return [subplot for pair in pairs for subplot in pair], max(1, max_columns // 2 * 2)
    # Empty cells after the first image keep the colour bar in the last column.
    return [subplots[0], *[None] * (-len(subplots) % max_columns), *subplots[1:]], max_columns


def _compute_size(options: dict[str, Any], width: float | None) -> tuple[float, float]:
    """Return a panel's size in pixels. `width` overrides its own; images keep their aspect."""
    if options.get("frame_width") and options.get("frame_height"):
        scale = width / (1.1 * options["frame_width"]) if width else 1
        return 1.1 * scale * options["frame_width"], scale * options["frame_height"] + 30
    return width or options.get("width") or 400, options.get("height") or 300
