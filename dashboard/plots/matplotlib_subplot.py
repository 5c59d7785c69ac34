"""Drawing of one HoloViews subplot on Matplotlib axes, with its Bokeh options translated."""

from dataclasses import replace
from typing import Any

import holoviews as hv
import numpy as np

from specrec_dashboard.plots.matplotlib_text import draw_table
from specrec_dashboard.plots.palette import FOREGROUND_COLOUR
from specrec_dashboard.rendering.figure_decomposition import Layer, Subplot
from specrec_dashboard.server.process import PROCESS

_POINTS_PER_PIXEL = 0.65  # for line widths and marker sizes
_PRINT_FOREGROUND_COLOUR = "#30343b"
_AXIS_OPTIONS = "xlabel", "ylabel", "invert_axes", "logy", "ylim", "stacked"
_MARKERS = {"diamond": "d", "star": "*", "square": "s", "triangle": "^", "x": "x", "cross": "+"}


def draw_subplot(subplot: Subplot, axes: Any) -> None:
    if isinstance(subplot.layers[0].element, hv.Table):
        draw_table(subplot.layers[0].element, axes)
    elif subplot.options.get("subcoordinate_y"):
        _draw_ridgeline(subplot, axes)
    elif _is_grouped(subplot.layers[0].element):
        _draw_grouped(subplot, axes)
    else:
        _draw_layers(subplot, axes)
    axes.set_title("")
    axes.set_title(subplot.title, loc="left")
    _rotate_tick_labels(subplot, axes)


def _rotate_tick_labels(subplot: Subplot, axes: Any) -> None:
    for side, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        if angle := subplot.options.get(f"{side}rotation"):
            # The end of a slanted label, not its centre, is aligned with the tick.
            axis.set_tick_params(labelrotation=angle, labelrotation_mode=f"{side}tick")


def _is_grouped(element: hv.Element) -> bool:
    is_bars = isinstance(element, hv.Bars) and element.ndims > 1
    return is_bars or isinstance(element, hv.BoxWhisker | hv.Violin)


def _draw_grouped(subplot: Subplot, axes: Any) -> None:
    """Draw grouped bars, boxes or violins, whose axes HoloViews configures itself."""
    for layer in subplot.layers:
        element = layer.element.clone(layer.element.columns()).redim(dataset="data set")
        axis_options = {
            name: value for name, value in subplot.options.items() if name in _AXIS_OPTIONS
        }
        _render_element(
            element, axes, axis_options | {"multi_level": False}, overlaid=0, show_legend=True
        )
    axes.set_aspect("auto")
    axes.spines[["top", "right"]].set_visible(False)


def _draw_layers(subplot: Subplot, axes: Any) -> None:
    inverted = subplot.options.get("invert_axes", False)
    categories = _list_categories(subplot)
    legend: dict[str, Any] = {}
    for layer_index, layer in enumerate(subplot.layers):
        element = _encode_categories(layer.element, categories)
        cycle_index = sum(
            type(other.element) is type(element) for other in subplot.layers[:layer_index]
        )
        styles = _convert_style_options(layer) | {"invert_axes": inverted}
        artists = _render_element(
            element, axes, styles, zorder=layer_index + 2, cyclic_index=cycle_index
        )
        if isinstance(element, hv.Bars):  # HoloViews would paint them all in the first colour
            colours = layer.get_mapped_styles().get("color", ())
            for bar, colour in zip(artists, colours, strict=False):
                bar.set_color(colour)
        has_legend_entry = artists and not isinstance(element, hv.Image)
        if has_legend_entry and (name := layer.get_legend_label(subplot)):
            legend.setdefault(name, artists[0])
        if layer.options.get("colorbar"):
            _add_colour_bar(layer, artists[0], axes)
    _configure_axes(subplot, axes, categories)
    if len(legend) > 1:
        axes.legend(legend.values(), legend)


def _list_categories(subplot: Subplot) -> list[str]:
    """Return the labels along the first dimension, or [] if it is not categorical."""
    first = subplot.layers[0].element
    is_chart = isinstance(first, hv.element.Chart | hv.Segments)
    if not is_chart or first.dimension_values(0).dtype.kind not in "OU":
        return []
    values = (value for layer in subplot.layers for value in layer.element.dimension_values(0))
    return list(dict.fromkeys(value for value in values if isinstance(value, str)))


def _draw_ridgeline(subplot: Subplot, axes: Any) -> None:
    """Draw each histogram offset into its own row, because Matplotlib has no subcoordinates."""
    for row, layer in enumerate(subplot.layers):
        heights = 0.92 * layer.element.dimension_values(1) / layer.element.range(1)[1]
        steps = (
            np.repeat(layer.element.edges, 2)[1:-1],
            row + np.repeat(heights, 2),
            np.full(2 * len(heights), row),
        )
        area = hv.Area(steps, vdims=["top", "floor"])
        _render_element(area, axes, _convert_style_options(replace(layer, element=area)))
    names = [(row + 0.3, layer.element.label) for row, layer in enumerate(subplot.layers)]
    subplot.options |= {"ylim": (-0.1, len(names)), "yticks": names}
    _configure_axes(subplot, axes, [])


def _render_element(
    element: hv.Element, axes: Any, options: dict[str, Any], **plot_options: int
) -> list[Any]:
    """Draw `element` on `axes`, and return the artists that were added."""
    plot_class = hv.Store.registry["matplotlib"][type(element)]
    supported = {
        name: value
        for name, value in options.items()
        if name in (*plot_class.style_opts, *plot_class.param)
    }
    with PROCESS.holoviews_lock:
        element = element.opts(**supported, backend="matplotlib", clone=True)
    existing_artists = set(axes.get_children())
    renderer = hv.Store.renderers["matplotlib"]
    settings = {"overlaid": 1, "show_legend": False} | plot_options
    plot_class(element, fig=axes.figure, axis=axes, renderer=renderer, **settings).initialize_plot()
    return [artist for artist in axes.get_children() if artist not in existing_artists]


def _convert_style_options(layer: Layer) -> dict[str, Any]:
    """Translate the Bokeh options of `layer` to their Matplotlib equivalents."""
    element, options = layer.element, dict(layer.options)
    for name, value in layer.options.items():
        if name in layer.get_mapped_styles():
            options[name] = hv.dim(value)
        elif value is FOREGROUND_COLOUR:
            options[name] = _PRINT_FOREGROUND_COLOUR
    colour = options.get("color", options.get("text_color"))
    fill, line = options.get("fill_color", colour), options.get("line_color", colour)
    opacity = options.get("fill_alpha", options.get("alpha"))
    width = options.get("line_width", 2 if isinstance(element, hv.Curve) else 1)
    styles = {name: options.get(name) for name in ("cmap", "clim", "cnorm")} | {"alpha": opacity}
    stroke = {"linewidth": 0 if options.get("line_alpha") == 0 else _POINTS_PER_PIXEL * width}
    stroke["linestyle"] = options.get("line_dash")
    match element:
        case hv.Image() | hv.HeatMap():
            styles |= {"colorbar": False, "show_values": False}
        case hv.Labels():
            styles |= {"color": colour, "size": 8, "weight": options.get("text_font_style")}
            styles["horizontalalignment"] = options.get("text_align")
        case hv.Scatter() | hv.Points():
            styles |= stroke | {
                "s": (_POINTS_PER_PIXEL * options.get("size", 6)) ** 2,
                "edgecolors": line,
            }
            styles["marker"] = _MARKERS.get(options.get("marker", ""))
            styles |= {"color": fill} if opacity != 0 else {"facecolors": "none", "alpha": 1}
        case hv.Area():
            styles |= stroke | {"color": fill, "facecolor": fill}
        case hv.Rectangles() | hv.Histogram():
            styles |= stroke | {"edgecolor": line, "facecolor": fill}
            styles |= {"facecolor": "none", "alpha": 1} if opacity == 0 else {}
        case hv.Bars() | hv.Polygons():
            styles |= stroke | {
                "color": fill,
                "edgecolor": "none",
                "bar_padding": 1 - options.get("bar_width", 0.8),
            }
        case _:
            styles |= stroke | {"color": line, "alpha": options.get("line_alpha", opacity)}
    return {name: value for name, value in styles.items() if value is not None}


def _encode_categories(element: hv.Element, categories: list[str]) -> hv.Element:
    """Replace categorical keys by their index in `categories`, so that layers share one axis."""
    if not categories:
        return element
    columns = element.columns()
    for key in element.kdims:
        if columns[key.name].dtype.kind in "OU":
            columns[key.name] = np.array([categories.index(name) for name in columns[key.name]])
    # Matplotlib's bars select by this name, and `dataset` cannot be selected from a DataFrame.
    return element.clone(columns).redim(dataset="position")


def _configure_axes(subplot: Subplot, axes: Any, categories: list[str]) -> None:
    options, first = subplot.options, subplot.layers[0].element
    inverted = options.get("invert_axes", False)
    axes.set_aspect("equal" if isinstance(first, hv.Image) else "auto")
    axes.set_anchor("NW")
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_axisbelow(True)
    for side, axis, spine in (("x", axes.xaxis, "bottom"), ("y", axes.yaxis, "left")):
        index = int((side == "y") != inverted)
        name = "xy"[index]
        axes.set(**{f"{side}scale": "log" if options.get(f"log{side}") else "linear"})
        ticks: Any
        if categories and not index:
            limits, ticks = (-0.6, len(categories) - 0.4), list(enumerate(categories))
        else:
            limits = options.get(f"{name}lim") or _compute_axis_limits(subplot, index)
            ticks = options.get(f"{side}ticks")
        _set_ticks(axis, ticks)
        axes.set(**{f"{side}lim": limits[::-1] if options.get(f"invert_{side}axis") else limits})
        axis.set_label_text(options.get(f"{name}label", first.get_dimension(index).pprint_label))
        axis.grid(bool(index and options.get("show_grid")))
        if options.get(f"{side}axis", True) is None:
            axis.set_visible(False)
            axes.spines[spine].set_visible(False)
    if options.get("bgcolor"):
        axes.set_facecolor((options["bgcolor"], 0.3))


def _compute_axis_limits(subplot: Subplot, index: int) -> tuple[float, float]:
    ranges = np.array([layer.element.range(index) for layer in subplot.layers], dtype=float)
    low, high = np.nanmin(ranges), np.nanmax(ranges)
    margin = 0 if subplot.options.get(f"log{'xy'[index]}") else 0.04 * (high - low) or 0.5
    return low - margin, high + margin


def _set_ticks(axis: Any, ticks: Any) -> None:
    if isinstance(ticks, list):
        pairs = [tick if isinstance(tick, tuple) else (tick, f"{tick:g}") for tick in ticks]
        axis.set_ticks([position for position, _ in pairs], [text for _, text in pairs])
        axis.set_ticks([], minor=True)
    elif axis.get_scale() == "log":  # the default labels need mathtext, which export disables
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("")


def _add_colour_bar(layer: Layer, image: Any, axes: Any) -> None:
    label = layer.element.vdims[0].pprint_label
    bar = axes.figure.colorbar(image, cax=axes.inset_axes((1.04, 0, 0.04, 1)), label=label)
    bar.outline.set_visible(False)
    _set_ticks(bar.ax.yaxis, layer.options.get("cticks"))
