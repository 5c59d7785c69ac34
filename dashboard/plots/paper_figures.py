"""Figures from the two papers that appear only in the report."""

from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr
from bokeh.models import RangeTool

from specrec_dashboard.plots.image_elements import (
    DELTA_E76,
    create_heat_map,
    create_image_panel,
    create_rgb_image,
    get_extent,
)
from specrec_dashboard.plots.palette import get_colour
from specrec_dashboard.plots.style import (
    HOVER,
    Options,
    apply_bokeh_style,
    create_grid_layout,
    enable_zoom,
    framed,
    styled,
)
from specrec_dashboard.rendering.options import apply_options

_BIN_COUNT = 30
_PANEL_WIDTH = 168


def operator_histogram(study: xr.Dataset, method: str) -> hv.Histogram:
    """Plot one panel of Ribés and Schmitt's Figure 3. All panels of `study` have the same axes.

    Parameters
    ----------
    study : from `chart_study`
    method : a label of the study's `method` dimension

    Returns
    -------
    figure : a Histogram of `pixel_mae`, whose title gives the percentage of errors beyond its axis
    """
    errors = study["pixel_mae"].transpose("method", ...).values.reshape(study.sizes["method"], -1)
    edges = np.linspace(0, np.percentile(errors, 99), _BIN_COUNT + 1)
    percentages = 100 * np.array([np.histogram(row, edges)[0] for row in errors]) / errors.shape[1]
    row = study.indexes["method"].get_loc(method)
    axes = (
        hv.Dimension("pixel_mae", label="Mean absolute error"),
        hv.Dimension("share", label="Test pixels", unit="%"),
    )
    return framed(
        styled(
            hv.Histogram,
            (edges, percentages[row]),
            *axes,
            color=get_colour(method),
            line_alpha=0,
            **HOVER,
        ),
        title=f"{study['title'].values[row]}\n{100 - percentages[row].sum():z.1f}% lie beyond",
        xlim=(0, float(edges[-1])),
        ylim=(0, 1.1 * float(percentages.max())),
        xticks=[(float(tick), f"{tick:.2g}") for tick in edges[:-1:10]],
        width=218,
        height=240,
    )


def end_of_pipe_images(example: xr.Dataset, top: float = 5) -> hv.Layout:
    """Plot the original, and the rendered images above their ΔE76 maps (Lin's Figures 3 and 4).

    Parameters
    ----------
    example : from `end_of_pipe`
    top : the ΔE at the upper limit of the colour scale

    Returns
    -------
    figure : RGBs and Images of `delta_e`. A box on the overview sets the other panels' range
    """
    full_limits = {f"{dim}lim": get_extent(example, dim) for dim in "xy"}
    centre_limits = {
        key: ((3 * start + end) / 4, (start + 3 * end) / 4)
        for key, (start, end) in full_limits.items()
    }
    panel_options, methods = (
        Options(width=_PANEL_WIDTH, limits=centre_limits),
        example["method"].values.tolist(),
    )
    top_row = [
        create_image_panel(
            create_rgb_image(example["original"], "Original"), title="Original", **panel_options
        )
    ]
    bottom_row = []
    for name, pixels, errors in zip(methods, example["rendered"], example["delta_e"], strict=True):
        top_row.append(
            create_image_panel(create_rgb_image(pixels, name), title=name, **panel_options)
        )
        image = create_heat_map(
            errors.astype(np.float32), DELTA_E76, top, name, colour_bar=name == methods[-1]
        )
        bottom_row.append(
            create_image_panel(image, title=f"Mean ΔE {errors.values.mean():.2f}", **panel_options)
        )
    # Renamed dimensions are not linked to the other panels, so the overview does not zoom.
    overview = create_rgb_image(example["original"], "Whole").redim(x="across", y="down")
    no_tools: Options = {"default_tools": [], "active_tools": []}
    overview = create_image_panel(
        overview, title="Drag or resize the box", width=_PANEL_WIDTH, limits=full_limits, **no_tools
    )
    _link_range_tool(overview, top_row[0])
    return apply_options(
        create_grid_layout([*top_row, overview, *bottom_row], len(top_row)), toolbar=None
    )


def _link_range_tool(overview: hv.RGB, region: hv.RGB) -> None:
    """Add a RangeTool to `overview` that sets the ranges of `region`, which must render first."""
    # HoloViews' RangeToolLink also adds its tool to a toolbar picked at random. If it picks the
    # overview's, Bokeh rejects the duplicate and the figure stays blank.
    ranges: dict[str, Any] = {}

    def capture_ranges(plot: Any, _: Any) -> None:
        ranges.update(x_range=plot.state.x_range, y_range=plot.state.y_range)

    def add_range_tool(plot: Any, _: Any) -> None:
        tool = RangeTool(**ranges)
        tool.overlay.update(fill_alpha=0, line_color="white", line_dash="solid", line_width=2)
        tool.overlay.use_handles = False
        plot.state.add_tools(tool)

    region.opts(hooks=[apply_bokeh_style, enable_zoom, capture_ranges], backend="bokeh")
    overview.opts(hooks=[apply_bokeh_style, add_range_tool], backend="bokeh")
