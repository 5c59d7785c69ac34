"""Text labels: creation, truncation, margins and overlap removal."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import holoviews as hv
import numpy as np
from bokeh.models import Text
from numpy.typing import ArrayLike

from specrec_core.equations import Array
from specrec_dashboard.plots.palette import FOREGROUND_COLOUR
from specrec_dashboard.plots.style import (
    LABEL_FONT_SIZE,
    Options,
    apply_bokeh_style,
    create_annotation,
)


def create_labels(
    x: ArrayLike,
    y: ArrayLike,
    texts: ArrayLike,
    colours: str | Sequence[str] = FOREGROUND_COLOUR,
    keys: dict[str, Any] | None = None,
    **options: Any,
) -> hv.Labels:
    """Return `texts`, left-aligned at (x, y). `.select` filters them by the columns in `keys`."""
    columns = {"text": texts, **(keys or {})}
    if not isinstance(colours, str):
        columns["colour"], colours = colours, "colour"
    style = {"text_color": colours, "text_align": "left", "text_font_size": LABEL_FONT_SIZE}
    data = tuple(map(np.ravel, np.broadcast_arrays(x, y, *columns.values())))
    return create_annotation(hv.Labels, data, None, list(columns), **style | options)


def reserve_label_margin(width: int, multiline: bool = False) -> Options:
    """Return figure options that let labels extend `width` pixels beyond the frame's right edge.

    A margin in pixels leaves the rest to the data at any figure width. Single-line labels grow
    with the page's font, so anchor them 5–10% inside the frame. `multiline` labels have a fixed
    font size, because Bokeh spaces lines wrongly when the size is in rem.
    """
    return {"hooks": [apply_bokeh_style, _LabelMarginHook(width, multiline)]}


@dataclass(frozen=True)
class _LabelMarginHook:
    """A HoloViews hook. Equal fields give equal reprs, by which figure templates are cached."""

    width: int
    multiline: bool

    def __call__(self, plot: Any, _: Any) -> None:
        plot.state.min_border_right = self.width
        for renderer in plot.state.renderers:
            if isinstance(getattr(renderer, "glyph", None), Text):
                renderer.level = "annotation"  # Bokeh clips the glyph level to the frame
                if self.multiline:
                    renderer.glyph.update(text_font_size="12px", text_line_height=0.82)


def separate_positions(positions: ArrayLike, gap: float) -> Array:
    """Return the closest positions to `positions` that keep their order and are `gap` apart."""
    values = np.nan_to_num(np.asarray(positions, dtype=float))
    order, offsets = np.argsort(values), gap * np.arange(len(values))
    # Isotonic regression by the max-min formula. Importing SciPy's would slow start-up.
    sums, ends = np.r_[0, np.cumsum(values[order] - offsets)], np.arange(len(values) + 1)
    lengths = ends[1:] - ends[:-1, None]
    means = (sums[1:] - sums[:-1, None]) / np.maximum(lengths, 1)
    suffix_minima = np.minimum.accumulate(means[:, ::-1], axis=1)[:, ::-1]
    fitted = np.where(lengths > 0, suffix_minima, -np.inf).max(axis=0, initial=-np.inf)
    return (fitted + offsets)[np.argsort(order)]


def separate_log_positions(
    positions: ArrayLike, limits: tuple[float, float], line_count: int
) -> Array:
    """Return label positions near `positions`, on a log axis that fits `line_count` text lines."""
    low, high = np.log(limits)
    gap = (high - low) / max(line_count, np.size(positions))
    spaced = separate_positions(np.log(np.clip(positions, *limits)), gap)
    top = high - gap / 2 - gap * np.argsort(np.argsort(-spaced))
    return np.exp(np.clip(spaced, top - high + low + gap * np.size(positions), top))


def truncate_text(text: str, max_length: int = 22) -> str:
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def deduplicate_labels(labels: ArrayLike) -> list[Any]:
    """Return unique overlay keys. A repeated label gets its one-based position as a suffix."""
    names = np.asarray(labels).tolist()
    counts = Counter(names)
    if len(counts) == len(names):
        return names
    return [
        f"{name} ({position})" if counts[name] > 1 else str(name)
        for position, name in enumerate(names, 1)
    ]
