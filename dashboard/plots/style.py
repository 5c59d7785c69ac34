"""Shared figure style, and fast constructors for styled HoloViews objects."""

from functools import cache
from typing import Any

import holoviews as hv
from bokeh.models import CustomJS, WheelZoomTool
from bokeh.models.annotations.legends import ColorBar
from holoviews.core.data import DictInterface, Interface
from holoviews.operation import chain

from specrec_dashboard.plots.palette import FOREGROUND_COLOUR
from specrec_dashboard.rendering.elements import create_element
from specrec_dashboard.rendering.options import apply_options

Options = dict[str, Any]

ANNOTATION_GROUP = "Guide"  # the HoloViews group of elements that contain no results
HOVER: Options = {"tools": ["hover"]}
LABEL_FONT_SIZE = "0.72rem"  # rem scales with the page's font; Bokeh fixes an em at 13 pixels

_MAX_UNBATCHED_CURVES = 100
# Bokeh reserves space for axes and titles only if their size is in pixels. A page may override it.
_SMALL_FONT_SIZE, _LARGE_FONT_SIZE = "var(--small-text, 11.5px)", "var(--large-text, 12.5px)"
# Bokeh reads these CSS variables where they are defined, which is in JupyterLab.
_JUPYTER_TEXT_COLOURS = {
    f"--bk-{part}text-color": "var(--jp-ui-font-color1)"
    for part in ("", "major-label-", "axis-label-", "label-", "title-")
}
_LEGEND_OPTIONS: Options = {"background_fill_alpha": 0, "border_line_alpha": 0, "padding": 0}
_LEGEND_OPTIONS |= {"margin": 2, "glyph_height": 12, "label_height": 12, "spacing": 10, "title": ""}
_COLOUR_BAR_OPTIONS: Options = {"width": 10, "padding": 6, "background_fill_alpha": 0}
_COLOUR_BAR_OPTIONS |= {"bar_line_alpha": 0, "major_tick_line_alpha": 0, "title_standoff": 0}
_COLOUR_BAR_OPTIONS |= {"title_text_font_style": "normal"}
# Shared instances, which HoloViews would otherwise construct for each element.
_get_dimension, _EMPTY_PIPELINE = cache(hv.Dimension), chain.instance()


class _ColumnInterface(DictInterface):
    """A DictInterface that can select on `dataset`, which HoloViews uses as a parameter name."""

    datatype = "columns with a dataset"

    @classmethod
    def select(cls, table: Any, /, selection_mask: Any = None, **selection: Any) -> Any:
        if "dataset" in selection:
            selection_mask, selection = cls.select_mask(table, selection), {}
        return super().select(table, selection_mask, **selection)


Interface.register(_ColumnInterface)


def styled(
    kind: Any,
    data: Any,
    kdims: Any = None,
    vdims: Any = None,
    *,
    group: str = "",
    label: str = "",
    **options: Any,
) -> Any:
    """Return `kind(data, kdims, vdims).opts(**options)`, fast enough for live slider updates."""
    params: Options = {"kdims": _as_dimensions(kdims or kind.kdims), "vdims": _as_dimensions(vdims)}
    params |= {"group": group, "label": label, "pipeline": _EMPTY_PIPELINE}
    if issubclass(kind, hv.Image | hv.HeatMap | hv.Histogram):
        datatype = ["grid", "dictionary", "dataframe"]
    elif issubclass(kind, hv.Path):
        datatype = ["multitabular", "dictionary"]
    else:
        datatype = [_ColumnInterface.datatype, "dictionary", "dataframe", "grid"]
    non_empty = {name: value for name, value in params.items() if value}
    return apply_options(create_element(kind, data, datatype=datatype, **non_empty), **options)


def _as_dimensions(dimensions: Any) -> list[hv.Dimension]:
    specs = (
        dimensions if isinstance(dimensions, list) else [] if dimensions is None else [dimensions]
    )
    return [spec if isinstance(spec, hv.Dimension) else _get_dimension(spec) for spec in specs]


def create_annotation(kind: Any, data: Any, *dimensions: Any, **options: Any) -> Any:
    """Return an element that `plots.numbers` skips, such as a label or a swatch."""
    return styled(
        kind, data, *dimensions, group=ANNOTATION_GROUP, **Options(show_legend=False) | options
    )


def framed(*layers: Any, **options: Any) -> Any:
    """Overlay `layers` as one figure in the shared style, skipping None and empty layers."""
    elements = [layer for layer in layers if layer is not None and _has_data(layer)]
    size = {} if "frame_width" in options else {"width": 660, "height": 340}
    defaults = {"title": "", "hooks": [apply_bokeh_style], "show_grid": True, "active_tools": []}
    options = size | defaults | {"autohide_toolbar": True} | options
    legend = {name: options.pop(name) for name in list(options) if name.startswith("legend_")}
    # `figure * other` creates a new overlay, which inherits its options from its elements.
    if isinstance(elements[0], hv.NdOverlay):
        apply_options(elements[0].values()[0], **options)
        if isinstance(elements[-1], hv.Element):  # `.select` may have dropped the first
            apply_options(elements[-1], **options | {"show_legend": False})
    else:
        apply_options(elements[0], **options)
    if len(elements) == 1 and isinstance(elements[0], hv.Element):
        return elements[0]
    legend = {"legend_position": "top", "legend_opts": _LEGEND_OPTIONS} | legend
    figure = hv.Overlay(elements) if len(elements) > 1 else elements[0]
    return apply_options(figure, **options, **legend)


def _has_data(layer: Any) -> bool:
    return bool(len(layer.data if isinstance(layer, hv.Path) else layer))  # len(hv.Path) is slow


def create_keyed_overlay(elements: dict[Any, Any], *dimensions: str) -> hv.NdOverlay:
    """Return an unsorted NdOverlay of `elements`, which `.select` filters by `dimensions`."""
    overlay = hv.NdOverlay(elements, list(dimensions), sort=False)
    # Batched curves render faster, but have no hover values.
    return apply_options(overlay, batched=len(elements) > _MAX_UNBATCHED_CURVES)


def create_grid_layout(panels: Any, column_count: int, title: str = "") -> Any:
    """Arrange `panels`, a list of figures or an NdLayout, in rows of `column_count`."""
    layout = hv.Layout(panels) if isinstance(panels, list) else panels
    return apply_options(
        layout.cols(column_count), title=escape_braces(title), fontsize={"title": "13px"}
    )


def escape_braces(text: str) -> str:
    """Escape `text` for a title, which HoloViews treats as a format string."""
    return text.replace("{", "{{").replace("}", "}}")


def apply_bokeh_style(plot: Any, _: Any) -> None:
    """HoloViews hook: set Bokeh properties that make a figure suit any theme and screen size."""
    figure = plot.state
    figure.update(output_backend="canvas", outline_line_color=None, border_fill_alpha=0)
    figure.background_fill_alpha = 0.3 if plot.bgcolor else 0
    figure.toolbar.logo = None
    title_size = _SMALL_FONT_SIZE if "\n" in figure.title.text else _LARGE_FONT_SIZE
    # CSS variables survive a theme change, which resets the sizes in the Bokeh models.
    sizes = {"": title_size, "axis-label-": _LARGE_FONT_SIZE}
    sizes |= dict.fromkeys(("major-label-", "label-", "title-"), _SMALL_FONT_SIZE)
    figure.styles = {
        f"--bk-{part}text-font-size": font_size for part, font_size in sizes.items()
    } | _JUPYTER_TEXT_COLOURS
    figure.title.update(text_font_style="normal", standoff=2)
    hidden_grid, value_grid = figure.xgrid, figure.ygrid
    hidden_grid, value_grid = (
        (value_grid, hidden_grid) if plot.invert_axes else (hidden_grid, value_grid)
    )
    hidden_grid.visible, value_grid.visible = False, plot.show_grid
    value_grid.grid_line_color, value_grid.grid_line_alpha = FOREGROUND_COLOUR, 0.18
    for axis in figure.axis:
        axis.update(minor_tick_line_color=None, major_tick_in=0, major_tick_out=4)
        axis.update(
            axis_line_color=FOREGROUND_COLOUR,
            major_tick_line_color=FOREGROUND_COLOUR,
            axis_label_standoff=3,
        )
        axis.update(axis_label_text_font_style="normal")
    for bar in figure.right:
        if isinstance(bar, ColorBar):
            bar.update(**_COLOUR_BAR_OPTIONS)


def enable_zoom(plot: Any, _: Any) -> None:
    """HoloViews hook: zoom on Ctrl+wheel, so that the wheel alone scrolls; reset on double tap."""
    figure = plot.state
    for wheel in figure.select(WheelZoomTool):
        wheel.update(modifiers="ctrl", zoom_on_axis=False)
    if not figure.js_event_callbacks.get("doubletap"):
        figure.js_on_event("doubletap", CustomJS(code="cb_obj.origin.reset.emit()"))
