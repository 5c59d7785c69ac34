"""Decomposition of a HoloViews figure into subplots and layers, with the options of each."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import holoviews as hv

_UPDATABLE_OPTIONS = {"xlim", "ylim", "clim", "xticks", "yticks", "cticks", "title", "bgcolor"}
_UPDATABLE_OPTIONS |= {"color", "text_color", "line_width", "legend_labels"}


@dataclass(frozen=True, eq=False)
class Layer:
    """An element, with its key in any NdOverlay and its options."""

    element: hv.Element
    key: dict[str, Any]
    options: dict[str, Any]

    def get_column(self, name: str) -> Any:
        """Return a dimension's values: one for each row, or one for each path."""
        if isinstance(self.element, hv.Path):
            return [path[name] for path in self.element.data]
        return self.element.dimension_values(name)

    def build_bokeh_source_data(self, plot: Any) -> dict[str, Any]:
        """Return the columns of Bokeh's source, as HoloViews' `plot` would give them."""
        if isinstance(self.element, hv.Contours):  # HoloViews takes a millisecond for each path
            xs, ys, *rest = (self.get_column(item.name) for item in self.element.dimensions())
            if isinstance(self.element, hv.Polygons):
                xs, ys = ([[[ring]] for ring in rings] for rings in (xs, ys))
            data = dict(
                zip(["xs", "ys", *map(str, self.element.vdims)], [xs, ys, *rest], strict=True)
            )
        elif self._can_reuse_curve_data(plot):
            data = self.element.data
        else:
            data = plot.get_data(
                self.element,
                getattr(plot, "current_ranges", {}),
                get_options(self.element, "style"),
            )[0]
        row_count = len(next(iter(data.values())))
        return (
            data
            | self.get_mapped_styles()
            | {name: [value] * row_count for name, value in self.key.items()}
        )

    def _can_reuse_curve_data(self, plot: Any) -> bool:
        """Return whether Bokeh can use the element's columns unchanged, avoiding a slow call."""
        element, required_columns = (
            self.element,
            plot.handles["source"].data.keys() - self.key.keys(),
        )
        is_line = type(element) is hv.Curve and "interpolation" not in self.options
        return (
            is_line and isinstance(element.data, dict) and required_columns <= element.data.keys()
        )

    def get_mapped_styles(self) -> dict[str, Any]:
        """Return the values of each style that is taken from a dimension."""
        value_names = {dimension.name for dimension in self.element.vdims}
        return {
            name: self.get_column(value)
            for name, value in self.options.items()
            if name.endswith(("color", "alpha", "size", "width"))
            and isinstance(value, str)
            and value in value_names
        }

    def get_legend_label(self, subplot: Subplot) -> str:
        """Return the layer's legend label, or ""."""
        if not (subplot.options.get("show_legend", True) and self.options.get("show_legend", True)):
            return ""
        name = ", ".join(map(str, self.key.values())) or self.element.label
        return subplot.legend_labels.get(name, name)

    def get_template_key(self, subplot: Subplot) -> str:
        """Return a key for the layer's properties that cannot change once it is drawn."""
        # HoloViews copies an overlay's options to its first layer.
        options = {
            name: item
            for name, item in self.options.items()
            if (name, item) not in subplot.overlay_options
        }
        element, static = self.element, _replace_updatable_options_with_flags(options)
        for name, values in self.get_mapped_styles().items():
            # HoloViews turns identical values into a constant, and strings into a colour map.
            unique_values = list(dict.fromkeys(values))
            is_categorical = (
                isinstance(unique_values[0], str) and not unique_values[0].startswith("#")
                if unique_values
                else False
            )
            static[name] = unique_values if len(unique_values) == 1 or is_categorical else None
        static["legend"] = self.get_legend_label(subplot)
        if self.options.get("subcoordinate_y"):
            static["row"] = element.label
        if isinstance(element, hv.Annotation):  # an annotation has no data source
            static["data"] = element.data
        elif not isinstance(element, hv.Image | hv.Path):
            # Categories define the axis factors, and the keys set the width of bars and cells.
            is_width_from_keys = isinstance(element, hv.Bars | hv.HeatMap)
            key_columns = (
                self.get_column(item.name)
                for item in (*element.kdims, *element.vdims)[: max(2, element.ndims)]
            )
            static["keys"] = [
                list(dict.fromkeys(item.tolist()))
                for item in key_columns
                if item.dtype.kind in "OUT"
            ]
            static["keys"] += [
                self.get_column(key.name).tolist() for key in element.kdims if is_width_from_keys
            ]
        names = [(item.name, item.label, item.unit) for item in (*element.kdims, *element.vdims)]
        return repr([type(element), names, list(self.key), static])


class Subplot:
    """One pair of axes: an element or an overlay."""

    def __init__(self, figure: Any) -> None:
        self.layers = list(_iterate_layers(figure, {}))
        self.options = {
            name: value
            for layer in reversed(self.layers)
            for name, value in layer.options.items()
            if name != "show_legend"
        } | get_options(figure)
        self.legend_labels = self.options.get("legend_labels", {})
        self.title = self.options.get("title", "").format(
            label="", group="", type="", dimensions=""
        )
        overlay_options = {} if isinstance(figure, hv.Element) else get_options(figure)
        self.overlay_options, self.template_key = (
            overlay_options.items(),
            repr(_replace_updatable_options_with_flags(overlay_options)),
        )
        self.layer_template_keys = [layer.get_template_key(self) for layer in self.layers]


def list_subplots(figure: Any) -> list[Subplot]:
    """Return the panels of a layout, row by row, or else the figure itself."""
    return [
        Subplot(panel) for panel in (figure.values() if count_layout_columns(figure) else [figure])
    ]


def get_options(figure: Any, *groups: str) -> dict[str, Any]:
    """Return the Bokeh options of `figure`: `.opts.get(defaults=False)`, but much faster."""
    option_groups = (
        hv.Store.lookup_options("bokeh", figure, group, defaults=False)
        for group in groups or ("plot", "style")
    )
    return {name: value for group in option_groups for name, value in group.kwargs.items()}


def _replace_updatable_options_with_flags(options: dict[str, Any]) -> dict[str, Any]:
    return {
        name: bool(value) if name in _UPDATABLE_OPTIONS else value
        for name, value in options.items()
    }


def count_layout_columns(figure: Any) -> int:
    """Return the column count of a layout, or 0 for any other figure."""
    return figure.shape[1] if isinstance(figure, hv.Layout | hv.NdLayout) else 0


def _iterate_layers(figure: Any, key: dict[str, Any]) -> Iterator[Layer]:
    if isinstance(figure, hv.Element):
        yield Layer(figure, key, get_options(figure))
    else:
        names = [dimension.name for dimension in figure.kdims]
        for values, part in figure.data.items():
            yield from _iterate_layers(part, key | dict(zip(names, values, strict=False)))
