"""Plots of a calibration chart: its position in the photograph, and its patch errors."""

from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from specrec_core import to_srgb
from specrec_dashboard.plots.axis_limits import compute_value_limits
from specrec_dashboard.plots.image_elements import (
    ASPECT_RATIO,
    X,
    Y,
    create_image_panel,
    create_rgb_image,
)
from specrec_dashboard.plots.labels import create_labels, deduplicate_labels, truncate_text
from specrec_dashboard.plots.palette import FOREGROUND_COLOUR, RED, to_hex_colours
from specrec_dashboard.plots.spectral_elements import (
    TRUTH_STYLE,
    WAVELENGTH,
    create_quantity_dimension,
)
from specrec_dashboard.plots.style import (
    apply_bokeh_style,
    create_annotation,
    create_keyed_overlay,
    framed,
    styled,
)

_WIDTH = 600
_ROW_COUNT, _COLUMN_COUNT = 4, 6
_MARKER_COLOUR, _FAULT_COLOUR = "#ffd84d", "#ff3b30"


def marked_chart(
    preview: xr.Dataset,
    corners: ArrayLike | None = None,
    chart: xr.Dataset | None = None,
    zoom: bool = False,
) -> hv.Overlay:
    """Plot the photograph with the chart's corners and the sampled area of each patch.

    Parameters
    ----------
    preview : from `preview_photograph`
    corners : four (x, y) pixels. By default, those of `chart`
    chart : from `chart_from_photograph`. It adds the squares, in red for excluded patches
    zoom : whether to zoom to the corners

    Returns
    -------
    figure : an RGB under the squares and the Points of the corners

    Examples
    --------
    >>> from specrec_core import experiments as ex
    >>> from specrec_dashboard import plots
    >>> photograph = ex.load_example("chart")
    >>> chart = ex.chart_from_photograph(photograph)
    >>> len(plots.marked_chart(ex.preview_photograph(photograph), chart=chart).Points.Corners)
    4
    """
    if corners is None and chart is None:
        raise ValueError("corners or chart must be given; got None for both.")
    points = np.array(
        chart.attrs["corners"] if corners is None and chart is not None else corners, float
    )
    low, high = np.zeros(2), np.array(preview.attrs["size"], dtype=float)
    pixel_size = round(max(high) / max(preview["picture"].shape[:2]))
    # Corner coordinates start at the image edge, but pixel coordinates are pixel centres.
    pixels = preview["picture"].assign_coords({dim: preview[dim] + pixel_size / 2 for dim in "xy"})
    if zoom:
        margin = 0.2 * np.ptp(points, axis=0).max() + 10
        low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
    x, y = ((low + high) / 2).tolist()
    half_width = 0.51 * float(max(high[0] - low[0], ASPECT_RATIO * (high[1] - low[1])))
    limits = {
        "xlim": (x - half_width, x + half_width),
        "ylim": (y - half_width / ASPECT_RATIO, y + half_width / ASPECT_RATIO),
    }
    dx, dy = (points - points.mean(axis=0)).T
    outline = points[np.argsort(np.arctan2(dy, dx))[[0, 1, 2, 3, 0]]]
    return create_image_panel(
        create_rgb_image(pixels),
        *(() if chart is None else _create_patch_outlines(chart)),
        # rendering/interaction.js finds these two renderers by their labels.
        create_annotation(
            hv.Curve, tuple(outline.T), X, Y, label="Outline", color=_MARKER_COLOUR, line_width=1.5
        ),
        styled(
            hv.Points,
            tuple(points.T),
            [X, Y],
            label="Corners",
            color=_MARKER_COLOUR,
            size=18,
            fill_alpha=0.3,
            line_width=2,
        ),
        title="",
        width=_WIDTH,
        limits=limits,
        show_legend=False,
        active_tools=[],
        hooks=[apply_bokeh_style],
    )


def _create_patch_outlines(chart: xr.Dataset) -> list[hv.Element]:
    squares, faults = chart["outline"].values[:, [0, 1, 2, 3, 0]], chart["fault"].values
    colours = np.where((faults != "") | bool(chart.attrs["warning"]), _FAULT_COLOUR, "#ffffff")
    paths = [
        {
            "x": square[:, 0],
            "y": square[:, 1],
            "patch": f"{name} ({fault})" if fault else str(name),
            "colour": colour,
        }
        for square, name, fault, colour in zip(
            squares, chart["patch"].values, faults, colours.tolist(), strict=True
        )
    ]
    x, y = squares[0, :4].mean(axis=0)
    return [
        styled(
            hv.Contours,
            paths,
            [X, Y],
            ["patch", "colour"],
            color="colour",
            line_width=1.5,
            hover_tooltips=["patch"],
        ),
        create_labels(x, y, "1", _MARKER_COLOUR, text_align="center", text_font_style="bold"),
    ]


def checked_patches(check: xr.Dataset) -> hv.Overlay:
    """Plot the measured and estimated spectrum of each patch, or of the worst 24.

    Parameters
    ----------
    check : from `calibration_check`, or a verification

    Returns
    -------
    figure : a cell for each `patch`. One Curve for each `stage` spans all the cells

    Examples
    --------
    >>> from specrec_core import experiments as ex
    >>> from specrec_dashboard import plots
    >>> model = ex.calibrate(ex.chart_from_photograph(ex.load_example("chart")), "pca")
    >>> plots.numbers(plots.checked_patches(ex.calibration_check(model))).columns.tolist()
    ['stage', 'patch', 'wavelength', 'reflectance']
    """
    max_count, patch_count = _ROW_COUNT * _COLUMN_COUNT, check.sizes["patch"]
    if patch_count > max_count:
        check = check.isel(patch=np.argsort(-check["rmse"].fillna(-1).values)[:max_count])
    wavelengths, measured, estimate = (
        check[name].values for name in ("wavelength", "measured", "estimate")
    )
    rmse, delta_e, faults = (check[name].values for name in ("rmse", "delta_e", "fault"))
    has_colour = bool(np.isfinite(delta_e).any())
    quantity = create_quantity_dimension(check["measured"])
    cell_colours = (
        to_hex_colours(to_srgb(check["measured"]))
        if has_colour
        else [FOREGROUND_COLOUR] * len(rmse)
    )
    low, top = compute_value_limits(measured, estimate)
    patches = deduplicate_labels(check["patch"].values)
    rows, lefts = np.divmod(np.arange(len(patches)), _COLUMN_COUNT)
    bottoms = -1.0 - rows

    def create_cell_curves(values: np.ndarray, **style: Any) -> hv.Curve:
        """Return one NaN-separated Curve for all cells, which renders far faster than many."""
        fractions = (
            (wavelengths - wavelengths[0]) / np.ptp(wavelengths),
            (values - low) / (top - low),
        )
        x, y = (
            lefts[:, None] + 0.03 + 0.94 * fractions[0],
            bottoms[:, None] + 0.05 + 0.57 * fractions[1],
        )
        x, y, bands, values = (
            np.c_[np.broadcast_to(column, y.shape), np.full(len(y), np.nan)].ravel()
            for column in (x, y, wavelengths, values)
        )
        columns = x, y, np.repeat(patches, len(wavelengths) + 1), bands, values
        value_dims = ["patch", WAVELENGTH, quantity]
        return styled(
            hv.Curve,
            columns,
            "x0",
            ["y0", *value_dims],
            hover_tooltips=["patch", WAVELENGTH.name, quantity.name],
            **style,
        )

    captions = []
    for index, fault in enumerate(faults):
        scores = f"{rmse[index]:.3f}" + f" · {delta_e[index]:.1f}" * has_colour
        captions.append(
            f"▲ {fault}" if fault else "▲ " * bool(rmse[index] == np.nanmax(rmse)) + scores
        )
    title = (
        f"Measured in grey, estimated in red, {wavelengths[0]:g}–{wavelengths[-1]:g} nm. RMS"
        + " · ΔE2000" * has_colour
    )
    title += (
        ".\n▲ is the worst"
        + f" of these {max_count}, the worst of {patch_count}" * (patch_count > max_count)
        + "."
    )
    lines = {
        "measured": create_cell_curves(measured, **TRUTH_STYLE | {"line_width": 4}),
        "estimate": create_cell_curves(estimate, color=RED, line_width=1.5),
    }
    cells = lefts + 0.03, bottoms + 0.03, lefts + 0.97, bottoms + 0.64, cell_colours
    titles = [truncate_text(str(patch), 13) for patch in patches]
    return framed(
        create_annotation(
            hv.Rectangles, cells, None, "colour", color="colour", fill_alpha=0.3, line_alpha=0
        ),
        create_keyed_overlay(lines, "stage"),
        create_labels(lefts + 0.03, bottoms + np.array([[0.89], [0.73]]), [titles, captions]),
        title=title,
        xlim=(0, _COLUMN_COUNT),
        ylim=(float(bottoms[-1]), 0),
        xaxis=None,
        yaxis=None,
        show_grid=False,
        show_legend=False,
        height=40 + 105 * (int(rows[-1]) + 1),
        hooks=[apply_bokeh_style, _set_min_width],
    )


def _set_min_width(plot: Any, _: Any) -> None:
    plot.state.styles["min-width"] = "29.5rem"  # a phone shows a partial cell and scrolls
