"""Plots of relighting and metamers."""

import holoviews as hv
import numpy as np
import xarray as xr

from specrec_dashboard.plots.axis_limits import compute_value_limits, round_up_limit
from specrec_dashboard.plots.image_elements import (
    DELTA_E2000,
    RelativePosition,
    compute_view_limits,
    create_focus_marker,
    create_heat_map,
    create_image_panel,
    create_rgb_image,
)
from specrec_dashboard.plots.labels import create_labels
from specrec_dashboard.plots.palette import FOREGROUND_COLOUR, ORANGE, get_colour, to_hex_colours
from specrec_dashboard.plots.spectral_elements import (
    REFLECTANCE,
    WAVELENGTH,
    create_spectrum_curve,
    create_swatches,
    create_wavelength_plot,
)
from specrec_dashboard.plots.style import (
    Options,
    create_annotation,
    create_grid_layout,
    create_keyed_overlay,
    framed,
    styled,
)

_PREDICTION_TITLES = "From spectra", "White balance"


def relit_scene(
    study: xr.Dataset, focus: RelativePosition | None = None, top: float = 8
) -> hv.Layout:
    """Plot the scene under the new illuminant, its two predictions and their ΔE2000 maps.

    Parameters
    ----------
    study : from `relighting_study`
    focus : a (y, x) position to mark, as fractions of the image's height and width
    top : the ΔE at the upper limit of the colour scale

    Returns
    -------
    figure : three RGBs and two Images of `delta_e`, which zoom together
    """
    errors = study["delta_e"]
    panel_options = Options(width=180, limits=compute_view_limits(errors))
    marker = create_focus_marker(errors, focus)
    images = zip(
        ("Truth (synthetic)", *_PREDICTION_TITLES), (study["picture"], *study["relit"]), strict=True
    )
    panels = [
        create_image_panel(create_rgb_image(pixels, name), marker, title=name, **panel_options)
        for name, pixels in images
    ]
    for name, values in zip(_PREDICTION_TITLES, errors, strict=True):
        image = create_heat_map(
            values, DELTA_E2000, top, name, colour_bar=name == _PREDICTION_TITLES[-1]
        )
        title = f"{name.removeprefix('From ').capitalize()}: mean {values.values.mean():.2f}"
        panels.append(create_image_panel(image, marker, title=title, **panel_options))
    return create_grid_layout(panels, 5)


def metamer_spectra(study: xr.Dataset) -> hv.Overlay:
    """Plot the metamers, the truth and the estimate, above the new illuminant's spectrum.

    Parameters
    ----------
    study : from `metamer_study`

    Returns
    -------
    figure : a Curve for each `draw`, and those of the truth and the estimate
    """
    wavelengths, draws = study["wavelength"].values, study["metamers"].values
    truth, estimate, colour = study["truth"].values, study["estimate"].values, get_colour("auto")
    limits = compute_value_limits(draws, truth, estimate, min_upper=0.1)
    metamer_style = {"color": colour, "line_width": 1, "line_alpha": 0.45}
    metamers = {
        draw: create_spectrum_curve(
            wavelengths, row, label="metamers", show_legend=draw == 0, **metamer_style
        )
        for draw, row in enumerate(draws)
    }
    illuminant = wavelengths, 0.45 * limits[1] * study["lamp"].values
    return create_wavelength_plot(
        wavelengths,
        limits,
        create_annotation(
            hv.Area,
            illuminant,
            WAVELENGTH,
            REFLECTANCE,
            label="new lamp",
            color=ORANGE,
            fill_alpha=0.25,
            line_alpha=0,
            show_legend=True,
        ),
        create_keyed_overlay(metamers, "draw"),
        create_spectrum_curve(
            wavelengths, truth, label="true", color=FOREGROUND_COLOUR, line_width=4
        ),
        create_spectrum_curve(wavelengths, estimate, label="estimate", color=colour, line_width=3),
        legend_labels={"0": "metamers"},
        show_legend=True,
        height=440,
    )


def metamer_swatches(study: xr.Dataset) -> hv.Overlay:
    """Plot the metamers' colours for the camera and the new illuminant, with their ΔE2000.

    Parameters
    ----------
    study : from `metamer_study`

    Returns
    -------
    figure : Bars of each `draw`'s `delta_e` in ascending order, under two rows of swatches
    """
    order = np.argsort(study["delta_e"].values)
    errors, ranks = study["delta_e"].values[order], np.arange(len(order))
    unit = round_up_limit(max(2.0, errors.max())) / 2.4  # one tenth of the figure's height
    fills = [
        to_hex_colours(study[name].values[order]) for name in ("as_photographed", "under_lamp")
    ]
    bottoms = unit * np.array([[6.5], [3.5]])
    titles = ["To the camera", "Under the new lamp", "ΔE2000 from the true spectrum there"]
    texts = [f"{error:.1f}" if error < 9.95 else f"{error:.0f}" for error in errors]
    return framed(
        styled(
            hv.Bars,
            (ranks, errors, order),
            "rank",
            [DELTA_E2000, "draw"],
            color=get_colour("auto"),
            line_alpha=0,
            bar_width=0.7,
            hover_tooltips=["draw", "delta_e"],
        ),
        create_swatches(ranks - 0.5, bottoms, ranks + 0.53, bottoms + 2 * unit, fills),
        create_labels(-0.47, unit * np.array([8.9, 5.9, 2.9]), titles),
        create_labels(ranks, -0.4 * unit, texts, text_align="center"),
        xlim=(-0.5, len(order) - 0.5),
        ylim=(-0.7 * unit, 9.3 * unit),
        xaxis=None,
        yaxis=None,
        show_grid=False,
        show_legend=False,
        height=440,
    )
