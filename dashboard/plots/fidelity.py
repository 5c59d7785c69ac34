"""Plots of the colour fidelity study."""

from collections.abc import Sequence
from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr

from specrec_dashboard.plots.axis_limits import compute_log_axis, compute_value_limits
from specrec_dashboard.plots.image_elements import (
    DELTA_E76,
    RelativePosition,
    compute_view_limits,
    create_focus_marker,
    create_heat_map,
    create_image_panel,
    create_rgb_image,
)
from specrec_dashboard.plots.labels import (
    create_labels,
    deduplicate_labels,
    reserve_label_margin,
    truncate_text,
)
from specrec_dashboard.plots.palette import assign_colours, to_hex_colours
from specrec_dashboard.plots.spectral_elements import (
    TRUTH_STYLE,
    create_spectrum_curve,
    create_swatches,
    create_wavelength_plot,
)
from specrec_dashboard.plots.style import (
    HOVER,
    Options,
    create_grid_layout,
    create_keyed_overlay,
    escape_braces,
    framed,
    styled,
)

_MIN_DELTA_E = 1e-4  # the lower limit of the logarithmic ΔE axis
_MRAE = hv.Dimension("mrae", label="Spectral error (MRAE)")


def fidelity_maps(
    study: xr.Dataset,
    focus: RelativePosition | None = None,
    zoom: float = 1,
    top: float = 3,
    missing: str | Sequence[str] = "",
) -> hv.Layout:
    """Plot each method's rendered image above its ΔE76 map (Lin's Figures 3 and 4).

    Parameters
    ----------
    study : from `fidelity_study`
    focus : a (y, x) position to mark, as fractions of the image's height and width
    zoom : the magnification about `focus`
    top : the ΔE at the upper limit of the colour scale
    missing : the titles of placeholder panels, for methods that are not yet fitted

    Returns
    -------
    figure : a row of RGBs above a row of Images of `delta_e`, labelled by method, which zoom
        together

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core import experiments as ex
    >>> from specrec_dashboard import plots
    >>> camera, garden = sr.load_camera(illuminant="D65"), sr.load_scene("garden", (32, 48))
    >>> model = sr.Pseudoinverse(0.1).fit(camera.capture(garden), garden)
    >>> photograph = ex.raw_photograph(garden, camera)
    >>> study = ex.fidelity_study([model], photograph, camera, ex.fit_rendering(photograph))
    >>> plots.fidelity_maps(study).Image.LR.dframe().columns.tolist()
    ['x', 'y', 'delta_e']
    """
    errors, methods = study["delta_e"], study["method"].values.tolist()
    images, maps = list(study["rendered"]), list(errors)
    statistics = zip(study["mean"].values, study["p99"].values, strict=True)
    captions = [f"mean {mean:.2f} · 99th {p99:.2f}" for mean, p99 in statistics]
    pending = [name for name in ([missing] if isinstance(missing, str) else missing) if name]
    for name in pending:  # placeholders keep the layout fixed until these methods are fitted
        images.append(xr.full_like(images[0], 128))
        maps.append(xr.full_like(maps[0], np.nan))
        methods, captions = [*methods, name], [*captions, "no map"]
    panel_options = Options(width=180, limits=compute_view_limits(errors, focus, zoom))
    marker = create_focus_marker(errors, focus)
    panels = [
        create_image_panel(create_rgb_image(pixels, name), marker, title=name, **panel_options)
        for name, pixels in zip(methods, images, strict=True)
    ]
    for name, values, caption in zip(methods, maps, captions, strict=True):
        quantity = DELTA_E76.clone(range=(0, top)) if name in pending else DELTA_E76
        image = create_heat_map(values, quantity, top, name, colour_bar=values is maps[-1])
        panels.append(create_image_panel(image, marker, title=caption, **panel_options))
    return create_grid_layout(panels, len(methods))


def colour_loop(loop: xr.Dataset) -> hv.Overlay:
    """Plot one pixel's estimates, each with its input colour and its reintegrated colour.

    Parameters
    ----------
    loop : from `fidelity_loop`

    Returns
    -------
    figure : a Curve for each `method`, and one for the true spectrum if it is known

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core import experiments as ex
    >>> from specrec_dashboard import plots
    >>> camera, garden = sr.load_camera(illuminant="D65"), sr.load_scene("garden", (32, 48))
    >>> model = sr.Pseudoinverse(0.1).fit(camera.capture(garden), garden)
    >>> photograph = ex.raw_photograph(garden, camera)
    >>> loop = ex.fidelity_loop([model], photograph, camera, ex.fit_rendering(photograph))
    >>> plots.colour_loop(loop).NdOverlay.I.keys()
    ['true', 'LR']
    """
    wavelengths, methods = loop["wavelength"].values, deduplicate_labels(loop["method"].values)
    estimates, colours = loop["estimate"].values, assign_colours(methods)
    truth = [loop["truth"].values] if "truth" in loop else []
    curves = {"true": create_spectrum_curve(wavelengths, *truth, **TRUTH_STYLE)} if truth else {}
    curves |= {
        name: create_spectrum_curve(wavelengths, row, color=colour)
        for name, row, colour in zip(methods, estimates, colours, strict=True)
    }
    low, top = compute_value_limits(estimates, truth, min_upper=0.1)
    swatch_width, row_height = 0.09 * np.ptp(wavelengths), 0.9 * (top - low) / max(5, len(methods))
    middle, row_centres = (
        wavelengths[-1] + 1.3 * swatch_width,
        top - row_height * (1.05 + np.arange(len(methods))),
    )
    lefts = np.array([[middle - swatch_width], [middle]])
    fills = [to_hex_colours(loop["swatch"]) * len(methods), to_hex_colours(loop["swatch_again"])]
    errors = zip(methods, loop["delta_e"].values, strict=True)
    texts = [f"{truncate_text(name, 9)}\nΔE {error:.2f}" for name, error in errors]
    response = " ".join(f"{value:.3f}" for value in loop["response"].values)
    return create_wavelength_plot(
        wavelengths,
        (low, top),
        create_keyed_overlay(curves, "method"),
        create_swatches(
            lefts,
            row_centres - 0.44 * row_height,
            lefts + swatch_width,
            row_centres + 0.44 * row_height,
            fills,
        ),
        create_labels(
            middle + 1.15 * swatch_width,
            row_centres,
            texts,
            colours,
            {"method": methods},
            text_font_style="bold",
        ),
        create_labels(middle, top - 0.2 * row_height, "   in | back", text_align="center"),
        right_margin=0.225,
        title=f"RGB {response}" + "; the true spectrum is grey" * len(truth),
        show_legend=False,
        height=320,
        **reserve_label_margin(62, multiline=True),
    )


def price_of_gamma(tradeoff: xr.Dataset, gamma: float = 1.0) -> hv.Overlay:
    """Plot spectral error against colour error over γ, marking the best and the current γ.

    Parameters
    ----------
    tradeoff : from `gamma_tradeoff`
    gamma : the value to mark on each curve. Markers whose ΔE is below the axis are omitted, and
        the title names their methods

    Returns
    -------
    figure : a Curve of `mrae` over `delta_e` for each `method`, with the `gamma` of each point

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core import experiments as ex
    >>> from specrec_dashboard import plots
    >>> camera, garden = sr.load_camera(illuminant="D65"), sr.load_scene("garden", (32, 48))
    >>> model = sr.Pseudoinverse(0.1).fit(camera.capture(garden), garden)
    >>> figure = plots.price_of_gamma(ex.gamma_tradeoff([model], camera, garden), gamma=0.1)
    >>> figure.Scatter.Now["gamma"].tolist()
    [0.1]
    """
    methods = np.array(deduplicate_labels(tradeoff["method"].values))
    gammas = tradeoff["gamma"].values
    spectral_errors, colour_errors = tradeoff["mrae"].values, tradeoff["delta_e"].values
    colours, rows = assign_colours(methods), np.arange(len(methods))
    curves = {
        name: styled(hv.Curve, (x, y, gammas), DELTA_E76, [_MRAE, "gamma"], color=colour, **HOVER)
        for name, x, y, colour in zip(
            methods.tolist(), colour_errors, spectral_errors, colours, strict=True
        )
    }

    def create_markers(label: str, targets: np.ndarray, **style: Any) -> hv.Scatter:
        indices = np.abs(gammas - targets[:, None]).argmin(axis=1)
        errors = colour_errors[rows, indices]
        # A marker just below the axis would still show at its edge, so move it far outside.
        positions = np.where(errors < _MIN_DELTA_E, _MIN_DELTA_E / 100, errors)
        data = positions, spectral_errors[rows, indices], errors, gammas[indices], methods, colours
        value_dims = [_MRAE, DELTA_E76, "gamma", "method", "colour"]
        return styled(
            hv.Scatter,
            data,
            "beside",
            value_dims,
            label=label,
            color="colour",
            show_legend=False,
            hover_tooltips=["method", "gamma", "delta_e", "mrae"],
            **style,
        )

    current = create_markers("Now", np.full(len(methods), gamma), size=10)
    best = create_markers("Best", tradeoff["best"].values, size=17, marker="star", fill_alpha=0)
    title_lines = (
        _describe_markers(f"● γ = {current['gamma'][0]:g}", current),
        _describe_markers("☆ best γ", best),
    )
    x_axis = compute_log_axis(
        "x", "Mean fidelity error (ΔE76)", [_MIN_DELTA_E, colour_errors.max(initial=10)]
    )
    return framed(
        create_keyed_overlay(curves, "method"),
        best,
        current,
        title=escape_braces("\n".join(title_lines)),
        legend_position="top_left",
        legend_cols=len(methods),
        height=320,
        **x_axis,
        **compute_log_axis("y", _MRAE.label, spectral_errors, steps=(1, 1.5, 2, 3, 4, 6, 8)),
    )


def _describe_markers(key: str, markers: hv.Scatter) -> str:
    """Return the title line `key`, with the methods whose markers are omitted."""
    omitted = markers["method"][markers["delta_e"] < _MIN_DELTA_E]
    if not len(omitted):
        return key
    methods = "all" if len(omitted) == len(markers) > 1 else ", ".join(omitted)
    return f"{key}: {methods} off scale (ΔE < {_MIN_DELTA_E:g})"
