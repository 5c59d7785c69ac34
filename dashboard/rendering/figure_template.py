"""A HoloViews figure as two parts: a template of Bokeh models, and the properties that change.

HoloViews takes a few tenths of a second to draw a figure. So each kind of figure is drawn once for
the whole process, and every other figure of that kind is a set of changes to that template. Data,
limits, ticks, titles, plain colours and line widths may differ within a kind, and elements may be
absent. Any other difference makes a new kind.
"""

import json
import weakref
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import bokeh
import holoviews as hv
import numpy as np
from bokeh.core.serialization import Serializer
from bokeh.document import Document
from bokeh.models import HoverTool, LinearColorMapper, Model, Range1d
from bokeh.models.annotations.legends import Legend
from bokeh.models.glyphs import ImageRGBA

from specrec_dashboard.rendering.figure_decomposition import (
    Layer,
    Subplot,
    count_layout_columns,
    get_options,
    list_subplots,
)
from specrec_dashboard.rendering.grid import arrange_figures
from specrec_dashboard.rendering.raster import Assets, Raster, add_asset, encode_palette
from specrec_dashboard.server.calls import Given
from specrec_dashboard.server.process import PROCESS

type Changes = dict[str, dict[str, Any]]  # properties, by the id of a model of the template


class _TemplateKey(NamedTuple):
    kind: tuple
    layer_kinds: tuple  # for each subplot
    owners: frozenset[weakref.ref[Given]]  # the uploads that its legends or axes may name


def find_template(figure: Any, givens: Collection[Given]) -> tuple[FigureTemplate, Changes]:
    """Return a template that fits `figure`, drawing one if none does, and the figure's changes.

    `givens` are the figure's uploads. A template with spare layers fits only if it has no others.
    """
    subplots = list_subplots(figure)
    required = _TemplateKey(
        (count_layout_columns(figure), *(subplot.template_key for subplot in subplots)),
        tuple(tuple(subplot.layer_template_keys) for subplot in subplots),
        frozenset(map(weakref.ref, givens)),
    )

    def is_fitting(key: _TemplateKey) -> bool:
        is_allowed = key.owners <= required.owners or key.layer_kinds == required.layer_kinds
        is_same_kind = is_allowed and key.kind == required.kind
        return is_same_kind and bool(_match_layers(key.layer_kinds, required.layer_kinds))

    with PROCESS.holoviews_lock:
        cache = PROCESS.figure_templates
        key = next(filter(is_fitting, cache), required)
        if key not in cache:
            cache[key] = FigureTemplate(figure, subplots)
        indices = _match_layers(key.layer_kinds, required.layer_kinds)
        return cache[key], cache[key].compute_changes(figure, subplots, indices)


def _match_layers(available: tuple, required: tuple) -> list[list[int]]:
    """Return each subplot's indices of its `required` kinds in `available`, or [] if any lack."""
    indices = []
    for available_kinds, required_kinds in zip(available, required, strict=True):
        rest = enumerate(available_kinds)
        indices.append([next((i for i, k in rest if k == kind), -1) for kind in required_kinds])
    return [] if any(-1 in subplot for subplot in indices) else indices


class FigureTemplate:
    """What HoloViews drew for one kind of figure. `assets[id]` is that document, without data."""

    def __init__(self, figure: Any, subplots: list[Subplot]) -> None:
        # `hv.render` would use Bokeh's current document, which belongs to some session.
        drawn = hv.renderer("bokeh").instance(mode="server").get_plot(figure, Document())
        self._figure_plots = list(_iterate_figure_plots(drawn))
        self._layer_plots = [list(_iterate_layer_plots(plot)) for plot in self._figure_plots]
        root, self._heading = arrange_figures(
            [plot.state for plot in self._figure_plots], count_layout_columns(figure)
        )
        self._styled_properties, self._palettes = {}, {}
        for subplot, figure_plot, plots in zip(
            subplots, self._figure_plots, self._layer_plots, strict=True
        ):
            _remove_unused_legend_items(subplot, figure_plot.state)
            for layer, plot in zip(subplot.layers, plots, strict=True):
                self._styled_properties[plot] = _find_styled_properties(layer, plot)
                if isinstance(layer.element, hv.Image) and "color_mapper" in plot.handles:
                    self._palettes[plot] = _replace_image_glyph(plot, figure_plot.state)
                if source := plot.handles.get("source"):
                    source.data = {name: [] for name in source.data}
        document = Serializer(deferred=False).encode(root)
        indices = [list(range(len(subplot.layers))) for subplot in subplots]
        _remove_properties(document, self.compute_changes(figure, subplots, indices))
        self.assets: Assets = {}
        text = json.dumps({"version": bokeh.__version__, "roots": [document]})
        self.id = add_asset(self.assets, "t", text.encode())

    def compute_changes(
        self, figure: Any, subplots: list[Subplot], indices: list[list[int]]
    ) -> Changes:
        """`indices` gives, for each layer of each subplot, the template's layer that draws it."""
        changes: Changes = {}
        for arguments in zip(subplots, self._figure_plots, self._layer_plots, indices, strict=True):
            for model, properties in self._iterate_changes(*arguments):
                changes.setdefault(model.id, {}).update(properties)
        if count_layout_columns(figure):
            heading = get_options(figure).get("title", "").format()
            changes[self._heading.id] = {"text": heading, "visible": bool(heading)}
        return changes

    def _iterate_changes(
        self, subplot: Subplot, figure_plot: Any, plots: list[Any], indices: list[int]
    ) -> Iterator[tuple[Model, dict]]:
        layers = {plots[index]: layer for index, layer in zip(indices, subplot.layers, strict=True)}
        for plot in plots:
            if "glyph_renderer" in plot.handles:
                yield plot.handles["glyph_renderer"], {"visible": plot in layers}
            if plot in layers and "source" in plot.handles:
                yield from _iterate_layer_changes(layers[plot], plot, self._styled_properties[plot])
                yield plot.handles["source"], self._get_data(subplot, layers[plot], plot)
        yield from _iterate_axis_changes(subplot, figure_plot)
        renderers = [plot.handles.get("glyph_renderer") for plot in layers]
        for item in (item for legend in figure_plot.state.legend for item in legend.items):
            yield item, {"visible": any(renderer in renderers for renderer in item.renderers)}

    def _get_data(self, subplot: Subplot, layer: Layer, plot: Any) -> dict[str, Any]:
        element = layer.element
        if not isinstance(element, hv.Image):
            data = layer.build_bokeh_source_data(plot)
            return {"data": {name: data[name] for name in plot.handles["source"].data}}
        colours = (self._palettes[plot], _get_clim(layer)) if plot in self._palettes else ()
        limits = _get_limits(subplot, 0), _get_limits(subplot, 1)
        return {"raster": (Raster(element, layer.options.get("frame_width"), *colours), limits)}


def _iterate_figure_plots(plot: Any) -> Iterator[Any]:
    if isinstance(plot, hv.plotting.plot.GenericElementPlot):
        yield plot
    else:
        for part in plot.subplots.values():
            yield from _iterate_figure_plots(part) if part is not None else ()


def _iterate_layer_plots(plot: Any) -> Iterator[Any]:
    if plot.subplots:
        for part in plot.subplots.values():
            yield from _iterate_layer_plots(part)
    else:
        yield plot


def _remove_unused_legend_items(subplot: Subplot, figure: Any) -> None:
    entries = {layer.get_legend_label(subplot) for layer in subplot.layers}
    for legend in figure.select({"type": Legend}):
        legend.items = [
            item
            for item in legend.items
            if not hasattr(item.label, "value") or item.label.value in entries
        ]


def _replace_image_glyph(plot: Any, figure: Any) -> bytes:
    """Draw a map as RGBA pixels, with its `values` for hovering. Return its palette."""
    renderer, mapper = plot.handles["glyph_renderer"], plot.handles["color_mapper"]
    if not isinstance(mapper, LinearColorMapper):
        raise ValueError(f'An Image on a page must have cnorm="linear"; got {plot.cnorm!r}.')
    names = "x", "y", "dw", "dh", "image", "anchor", "origin", "global_alpha"
    renderer.glyph = ImageRGBA(**{name: getattr(renderer.glyph, name) for name in names})
    for hover in figure.select(HoverTool):
        if isinstance(hover.tooltips, list):
            hover.tooltips = [
                (label, field.replace("@image", "@values")) for label, field in hover.tooltips
            ]
    return encode_palette(mapper.palette)


def _remove_properties(node: Any, changes: Changes) -> None:
    """Delete from serialised models what every frame sets: the first figure may be private."""
    if isinstance(node, dict) and "attributes" in node:
        for name in changes.get(node.get("id", ""), {}).keys() - {"data", "low", "high"}:
            node["attributes"].pop(name, None)
    for child in node.values() if isinstance(node, dict) else node:
        if isinstance(child, dict | list | tuple):
            _remove_properties(child, changes)


def _find_styled_properties(layer: Layer, plot: Any) -> dict[str, str]:
    """Return the glyph's properties that an option sets to a constant, each with that option."""
    targets = {
        "line_color": "color",
        "fill_color": "color",
        "text_color": "text_color",
        "line_width": "line_width",
    }
    return {
        name: option
        for name, option in targets.items()
        if option in layer.options
        and option not in layer.get_mapped_styles()
        and getattr(plot.handles.get("glyph"), name, None) == layer.options[option]
    }


def _iterate_layer_changes(
    layer: Layer, plot: Any, styled_properties: dict[str, str]
) -> Iterator[tuple[Model, dict]]:
    element, handles, options = layer.element, plot.handles, layer.options
    yield handles["glyph_renderer"], {"name": element.label or type(element).__name__}
    if styled_properties:
        yield handles["glyph"], {name: options[key] for name, key in styled_properties.items()}
    if "color_mapper" in handles:
        yield handles["color_mapper"], dict(zip(("low", "high"), _get_clim(layer), strict=True))
    if "colorbar" in handles:
        yield from _iterate_tick_changes(handles["colorbar"], options.get("cticks"))
    if options.get("subcoordinate_y"):
        yield (
            handles["glyph_renderer"].coordinates.y_source,
            dict(zip(("start", "end"), element.range(1), strict=True)),
        )


def _get_clim(layer: Layer) -> tuple[float, float]:
    return layer.options.get("clim") or layer.element.range(layer.element.vdims[0])


def _get_limits(subplot: Subplot, dimension_index: int) -> tuple[float, float]:
    limits = subplot.options.get(f"{'xy'[dimension_index]}lim") or [
        layer.element.range(dimension_index) for layer in subplot.layers
    ]
    return float(np.nanmin(limits)), float(np.nanmax(limits))


def _iterate_axis_changes(subplot: Subplot, plot: Any) -> Iterator[tuple[Model, dict]]:
    figure, options = plot.state, subplot.options
    if figure.title:
        yield figure.title, {"text": subplot.title}
    if "bgcolor" in options:
        yield figure, {"background_fill_color": options["bgcolor"]}
    for side, span in (("x", figure.x_range), ("y", figure.y_range)):
        # With inverted axes, limits follow the element's dimensions, and ticks the screen's sides.
        index = int((side == "y") != plot.invert_axes)
        if not isinstance(span, Range1d) or (index and options.get("subcoordinate_y")):
            continue
        for axis in getattr(figure, f"{side}axis")[:1]:
            yield from _iterate_tick_changes(axis, options.get(f"{side}ticks"))
        low, high = _get_limits(subplot, index)
        start, end = (high, low) if options.get(f"invert_{side}axis") else (low, high)
        if isinstance(image := subplot.layers[0].element, hv.Image):
            # These bounds keep it from being panned out of view.
            edges = image.bounds.lbrt()[index::2]
            yield span, {"bounds": (min(low, float(edges[0])), max(high, float(edges[1])))}
        yield span, {"start": start, "end": end, "reset_start": start, "reset_end": end}


def _iterate_tick_changes(axis: Any, ticks: Any) -> Iterator[tuple[Model, dict]]:
    if isinstance(ticks, list):
        labels: dict[float, str] = dict(tick for tick in ticks if isinstance(tick, tuple))
        yield axis.ticker, {"ticks": list(labels or ticks)}
        yield axis, {"major_label_overrides": labels}
