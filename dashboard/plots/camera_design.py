"""Plots of the camera design studies."""

import holoviews as hv
import numpy as np
import xarray as xr

from specrec_dashboard.plots.axis_limits import round_up_limit
from specrec_dashboard.plots.labels import create_labels, reserve_label_margin
from specrec_dashboard.plots.palette import FOREGROUND_COLOUR, TRUTH_COLOUR, assign_colours
from specrec_dashboard.plots.spectral_elements import (
    create_filter_areas,
    create_spectrum_curve,
    create_wavelength_plot,
)
from specrec_dashboard.plots.style import (
    HOVER,
    LABEL_FONT_SIZE,
    Options,
    create_annotation,
    create_grid_layout,
    create_keyed_overlay,
    framed,
    styled,
)

_RMS = hv.Dimension("rms", label="RMS error in reflectance")
_SENSITIVITY = hv.Dimension("sensitivity", label="Share of the peak")


def design_grid(errors: xr.Dataset, filters: int = 7, bits: int = 12) -> hv.Overlay:
    """Plot the RMS error in thousandths by filter count and bit depth, outlining one camera.

    Parameters
    ----------
    errors : from `design_map`
    filters, bits : the camera to outline

    Returns
    -------
    figure : a HeatMap of `rms` over `filters` and `bits`, with a text label in each cell

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core import experiments as ex
    >>> from specrec_dashboard import plots
    >>> chart, leaves = sr.load_reflectances("aces190"), sr.load_reflectances("leaves")
    >>> errors = ex.design_map(chart, leaves, filters=[3, 7], bits=[8, 12])
    >>> plots.design_grid(errors).HeatMap.I.dframe().columns.tolist()
    ['filters', 'bits', 'rms']
    """
    filter_counts, bit_depths = errors["filters"].values, errors["bits"].values
    rms = errors["rms"].transpose("bits", "filters").values
    axes = ["filters", "bits"]
    low, high = _compute_colour_limits(errors["rms"])
    text_colours = np.where(rms > low * (high / low) ** 0.58, "#000000", "#ffffff")
    texts = [_format_thousandths(value) for value in rms.ravel()]
    cells = [
        *zip(
            *map(np.ravel, (*np.meshgrid(filter_counts, bit_depths), texts, text_colours)),
            strict=True,
        )
    ]
    # An empty label in each colour: a constant colour column would need another figure template.
    cells += [(filter_counts[0], bit_depths[0], "", colour) for colour in ("#000000", "#ffffff")]
    outline = [(filters - 0.5, bits - 0.5, filters + 0.5, bits + 0.5)]
    return framed(
        styled(
            hv.HeatMap,
            (filter_counts, bit_depths, rms),
            axes,
            _RMS,
            cmap="magma",
            cnorm="log",
            clim=(low, high),
            optimize_gridded=False,
            line_color="white",
            line_alpha=0.15,
            **HOVER,
        ),
        create_annotation(
            hv.Labels,
            tuple(map(np.array, zip(*cells, strict=True))),
            axes,
            ["text", "colour"],
            text_color="colour",
            text_font_size=LABEL_FONT_SIZE,
        ),
        create_annotation(hv.Rectangles, outline, fill_alpha=0, line_color="#35e0ff", line_width=3),
        xlabel="Filters",
        ylabel="Bit depth",
        xlim=(filter_counts.min() - 0.6, filter_counts.max() + 0.6),
        ylim=(bit_depths.min() - 0.6, bit_depths.max() + 0.6),
        xticks=filter_counts.tolist(),
        yticks=bit_depths.tolist(),
        show_grid=False,
        width=530,
        height=550,
    )


def _compute_colour_limits(rms: xr.DataArray) -> tuple[float, float]:
    """Return limits whose upper end is the next half decade above the coarsest camera's error.

    That error depends on the materials, but little on noise or on overfitting. Smooth
    materials, which have a low upper end, gain more from a better camera and get a wider range.
    """
    reference = np.fmax(rms.sel(filters=rms["filters"].min(), bits=rms["bits"].min()).item(), 1e-6)
    high = float(10 ** (np.ceil(2 * np.log10(reference)) / 2))
    return high / (200 if high < 0.05 else 70), high


def _format_thousandths(rms: float) -> str:
    """Format 1000 * `rms` in three characters, to fit a narrow cell: .16, 4.7, 18, 580 or 6k."""
    value = 1000 * rms
    if value < 0.995:
        return f"{value:.2f}".removeprefix("0")
    if value < 9.95:
        return f"{value:.1f}"
    return f"{rms:.0f}k" if value >= 999.5 else f"{value:.0f}"


def filter_designs(design: xr.Dataset) -> hv.Layout:
    """Plot the optimised filters above equally spaced ones, each normalised to its peak.

    Parameters
    ----------
    design : from `optimise_filters`

    Returns
    -------
    figure : two overlays, with a Curve for each `design` and `channel`
    """
    wavelengths, panels = design["wavelength"].values, []
    for name, title in (("optimised", "Optimised"), ("equal", "Equally spaced")):
        curves = design["curves"].sel(design=name).transpose("wavelength", "channel").values
        curves = curves / curves.max(axis=0)
        lines = {
            (name, channel): create_spectrum_curve(
                wavelengths, curve, _SENSITIVITY, color=FOREGROUND_COLOUR, line_width=1
            )
            for channel, curve in enumerate(curves.T)
        }
        layers = (
            create_keyed_overlay(lines, "design", "channel"),
            create_filter_areas(wavelengths, curves, alpha=0.45),
        )
        axis: Options = {"xaxis": None, "height": 135} if name == "optimised" else {"height": 195}
        options: Options = {
            "title": title,
            "yaxis": None,
            "show_grid": False,
            "show_legend": False,
            "border": 14,
        }
        panels.append(create_wavelength_plot(wavelengths, (0, 1), *layers, **options, **axis))
    return create_grid_layout(panels, 1)


def design_gains(design: xr.Dataset) -> hv.Overlay:
    """Plot each set's RMS error with equally spaced filters (grey) and with optimised filters.

    Parameters
    ----------
    design : from `optimise_filters`

    Returns
    -------
    figure : Bars of `rms` by `dataset` for each `design`, the optimised inside the equal

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core import experiments as ex
    >>> from specrec_dashboard import plots
    >>> chart, leaves = sr.load_reflectances("aces190"), sr.load_reflectances("leaves")
    >>> design = ex.optimise_filters(chart, leaves, filters=3)
    >>> plots.design_gains(design).NdOverlay.I.keys()
    ['equal', 'optimised']
    """
    sets, (equal, optimised) = design["dataset"].values.astype(str), design["rms"].values
    top, gain = round_up_limit(design["rms"].values.max()), design["gain"].values
    style: Options = {"line_alpha": 0, "hover_tooltips": ["design", "dataset", "rms", "gain"]}
    bars = {
        name: styled(
            hv.Bars,
            (sets, errors, improvements, colours),
            "dataset",
            [_RMS, "gain", "colour"],
            color="colour",
            bar_width=width,
            **style,
        )
        for name, errors, improvements, colours, width in (
            ("equal", equal, 0 * gain, [TRUTH_COLOUR] * len(sets), 0.75),
            ("optimised", optimised, gain, assign_colours(sets), 0.4),
        )
    }
    texts = [f"{abs(value):.0f}% {'less' if value >= 0 else 'more'}" for value in gain]
    return framed(
        create_keyed_overlay(bars, "design"),
        create_labels(sets, 1.01 * top, texts, keys={"dataset": sets}),
        invert_axes=True,
        invert_yaxis=True,
        xlabel="",
        ylim=(0, 1.08 * top),
        xticks=[(float(tick), f"{tick:.3g}") for tick in np.linspace(0, top, 3)],
        show_legend=False,
        height=285,
        **reserve_label_margin(48),
    )
