"""Plots of the bootstrap study."""

from typing import Literal

import holoviews as hv
import numpy as np
import xarray as xr

from specrec_core.equations import improvement
from specrec_dashboard.plots.axis_limits import (
    compute_log_axis,
    compute_value_limits,
    round_up_limit,
)
from specrec_dashboard.plots.image_elements import (
    DELTA_E2000,
    compute_view_limits,
    create_heat_map,
    create_image_panel,
    create_rgb_image,
)
from specrec_dashboard.plots.labels import (
    create_labels,
    deduplicate_labels,
    reserve_label_margin,
    separate_log_positions,
    separate_positions,
    truncate_text,
)
from specrec_dashboard.plots.palette import (
    FOREGROUND_COLOUR,
    assign_colours,
    get_colour,
    to_hex_colours,
)
from specrec_dashboard.plots.spectral_elements import (
    TRUTH_STYLE,
    create_filter_areas,
    create_spectrum_curve,
    create_swatches,
    create_wavelength_plot,
)
from specrec_dashboard.plots.style import (
    HOVER,
    Options,
    create_annotation,
    create_grid_layout,
    create_keyed_overlay,
    framed,
    styled,
)

type Metric = Literal["RMS", "MSE"]

_ROUND = hv.Dimension("round", label="Round")
_STAGE_STYLES = {
    "true": TRUTH_STYLE,
    "before": {"color": get_colour("pseudoinverse"), "line_dash": "dashed"},
    "after": {"color": get_colour("bootstrap")},
}


def _convert_mse(mse: xr.DataArray, metric: Metric) -> np.ndarray:
    return mse.values ** (0.5 if metric == "RMS" else 1)


def plateaus(study: xr.Dataset, metric: Metric = "RMS") -> hv.Overlay:
    """Plot each set's error by round: the first seed, the range over seeds and the pooled fit.

    Parameters
    ----------
    study : from `bootstrap_study`
    metric : "RMS" or "MSE"

    Returns
    -------
    figure : for each `dataset` a Curve over `round` and an Area, and a Scatter of the pooled fit

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core import experiments as ex
    >>> from specrec_dashboard import plots
    >>> sets = [sr.load_reflectances(name) for name in ("aces190", "cie99", "leaves")]
    >>> camera = sr.Camera.gaussian(filters=7, bits=12)
    >>> study = ex.bootstrap_study(camera, *sets, iterations=10, rounds=5)
    >>> plots.plateaus(study).NdOverlay.I["leaves"].dframe().columns.tolist()
    ['round', 'rms']
    """
    errors = _convert_mse(study["mse"].transpose("seed", "dataset", "round"), metric)
    pooled, rounds = _convert_mse(study["pooled"], metric), study["round"].values
    sets, roles = study["dataset"].values.tolist(), study["role"].values
    colours, last_round, stop = (
        assign_colours(sets),
        max(rounds[-1], 1),
        int(study["stop"].values[0]),
    )
    error_dim = hv.Dimension(metric.lower(), label=f"Error in reflectance ({metric})")
    curves, bands = {}, {}
    for name, colour, runs in zip(sets, colours, errors.swapaxes(0, 1), strict=True):
        curves[name] = styled(
            hv.Curve, (rounds, runs[0]), _ROUND, error_dim, color=colour, line_width=2.5, **HOVER
        )
        if len(runs) > 1:
            seed_range = rounds, runs.min(axis=0), runs.max(axis=0)
            bands[name] = styled(
                hv.Area,
                seed_range,
                _ROUND,
                ["lowest", "highest"],
                label="Over seeds",
                color=colour,
                fill_alpha=0.16,
                line_alpha=0,
            )
    pooled_points = np.full(len(sets), 1.035 * last_round), pooled, sets, colours
    values = np.r_[errors.ravel(), pooled]
    largest = np.nanmax(values)
    smallest = values.min(where=values > 0, initial=largest) or 1.0
    headroom = largest * (largest / smallest) ** 0.06  # for the label "levels off"
    axis = compute_log_axis("y", error_dim.label, np.r_[values, headroom])
    low, high = axis["ylim"]
    heights = separate_log_positions(errors[0, :, -1], (low, high), line_count=8)
    texts = [
        f"{truncate_text(name.split(' (')[0], 14)}\n{role}"
        for name, role in zip(sets, roles, strict=True)
    ]
    return framed(
        create_keyed_overlay(curves, "dataset"),
        create_keyed_overlay(bands, "dataset"),
        styled(
            hv.Scatter,
            pooled_points,
            "beside",
            [error_dim, "dataset", "colour"],
            label="Pooled",
            color="colour",
            marker="diamond",
            size=11,
            hover_tooltips=["dataset", ("Pooled fit", f"@{error_dim.name}")],
        ),
        create_annotation(
            hv.Segments,
            ([stop], [low], [stop], [high * (low / high) ** 0.08]),
            color=FOREGROUND_COLOUR,
            line_dash="dashed",
        ),
        create_labels(1.075 * last_round, heights, texts, colours, {"dataset": sets}),
        create_labels(
            np.clip(stop, 0.15 * last_round, 0.9 * last_round),
            high * (low / high) ** 0.04,
            "levels off",
            text_align="center",
        ),
        xlabel="Round (0 is no bootstrap)",
        xlim=(0, 1.08 * last_round),
        xticks=rounds[:: 1 if last_round <= 10 else 5].tolist(),
        show_legend=False,
        height=max(340, 42 * len(sets)),
        **reserve_label_margin(86, multiline=True),
        **axis,
    )


def estimated_spectra(examples: xr.Dataset) -> hv.Overlay:
    """Plot true and estimated spectra with their colour swatches, above the camera's filters.

    Parameters
    ----------
    examples : from `bootstrap_spectra`

    Returns
    -------
    figure : a Curve for each `stage` and `patch`
    """
    if "stage" not in examples.dims:
        raise ValueError(
            "examples must be a result of bootstrap_spectra, with a `stage` dimension; got "
            f"dimensions {list(examples.dims)}. For other results, use worst_patches."
        )
    wavelengths = examples["wavelength"].values
    patches = deduplicate_labels(examples["patch"].values)
    values = examples["spectra"].transpose("stage", "patch", "wavelength").values
    curves = {
        (stage, patch): create_spectrum_curve(
            wavelengths, row, show_legend=patch == patches[0], **style
        )
        for (stage, style), rows in zip(_STAGE_STYLES.items(), values, strict=True)
        for patch, row in zip(patches, rows, strict=True)
    }
    low, top = compute_value_limits(values, 1.1 * values[0], min_upper=0.3)
    filters, swatch_width = examples["filters"].values, 0.075 * np.ptp(wavelengths)
    lefts = wavelengths[-1] + swatch_width * (0.25 + np.arange(3))[:, None]
    heights = top * separate_positions((values[0, :, -1] / top).clip(0.2, 0.7), 0.17)
    colours = np.reshape(
        to_hex_colours(examples["swatch"].transpose("stage", "patch", ...)), (3, -1)
    )
    stage_colours = [style["color"] for style in _STAGE_STYLES.values()]
    return create_wavelength_plot(
        wavelengths,
        (low, top),
        create_keyed_overlay(curves, "stage", "patch"),
        create_filter_areas(wavelengths, 0.16 * top * filters / filters.max(), alpha=0.22),
        create_swatches(
            lefts, heights - top / 14, lefts + swatch_width, heights + top / 14, colours
        ),
        create_labels(
            lefts.ravel() + swatch_width / 2,
            heights.max() + top / 8,
            ["━", "┅", "─"],
            stage_colours,
            text_align="center",
        ),
        right_margin=0.25,
        legend_labels={f"{stage}, {patches[0]}": stage for stage in _STAGE_STYLES},
    )


def accuracy_maps(maps: xr.Dataset) -> hv.Layout:
    """Plot the scene and its ΔE2000 maps before and after the bootstrap.

    Parameters
    ----------
    maps : from `bootstrap_maps`

    Returns
    -------
    figure : an RGB and two Images of `delta_e`, which zoom together
    """
    errors, panel_options = (
        maps["delta_e"],
        Options(width=280, limits=compute_view_limits(maps["delta_e"])),
    )
    means = errors.values.mean(axis=(1, 2))
    # Use only three colour limits, so that the scale is constant over most of a slider's range.
    top = 1.5 if means[0] < 0.9 else 6 if means[0] < 4 else 40
    scene = create_rgb_image(maps["picture"], "Scene")
    panels = [create_image_panel(scene, title="Synthetic scene", **panel_options)]
    for stage, values, mean in zip(("Before", "After"), errors, means, strict=True):
        image = create_heat_map(values, DELTA_E2000, top, stage, colour_bar=stage == "After")
        panels.append(
            create_image_panel(image, title=f"{stage}: mean ΔE {mean:.2f}", **panel_options)
        )
    return create_grid_layout(panels, 3)


def gains(study: xr.Dataset, metric: Metric = "RMS") -> hv.Overlay:
    """Plot each set's improvement at the `stop` round, beside that of the pooled fit.

    Parameters
    ----------
    study : from `bootstrap_study`
    metric : "RMS" or "MSE"

    Returns
    -------
    figure : Bars of `gain` by `dataset` for the first seed, the range over seeds, and the pooled
        fit

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core import experiments as ex
    >>> from specrec_dashboard import plots
    >>> sets = [sr.load_reflectances(name) for name in ("aces190", "cie99", "leaves")]
    >>> camera = sr.Camera.gaussian(filters=7, bits=12)
    >>> study = ex.bootstrap_study(camera, *sets, iterations=10, rounds=5)
    >>> plots.gains(study).Bars.I["dataset"].tolist()
    ['aces190', 'cie99', 'leaves']
    """
    before = _convert_mse(study["mse"].isel(seed=0, round=0), metric)
    gain = improvement(before, _convert_mse(study["mse"].isel(round=study["stop"]), metric))
    pooled = improvement(before, _convert_mse(study["pooled"], metric))
    sets, roles = study["dataset"].values.astype(str), study["role"].values
    dimension = hv.Dimension("gain", label=f"Improvement in {metric}", unit="%")
    limit = round_up_limit(np.nanmax(np.abs([*gain, pooled]), initial=20))
    bars = sets, gain[0], roles, assign_colours(sets)
    seed_range = sets, gain.min(axis=0), sets, gain.max(axis=0)
    texts = [f"{value:+z.0f}%\n{role}" for value, role in zip(gain[0], roles, strict=True)]
    return framed(
        styled(
            hv.Bars,
            bars,
            "dataset",
            [dimension, "role", "colour"],
            color="colour",
            line_alpha=0,
            bar_width=0.6,
            hover_tooltips=["dataset", "role", "gain"],
        ),
        styled(
            hv.Segments,
            seed_range,
            ["dataset", "lowest", "to", "highest"],
            label="Over seeds",
            color=FOREGROUND_COLOUR,
            line_width=2,
        ),
        styled(
            hv.Scatter,
            (sets, pooled),
            "dataset",
            dimension,
            label="Pooled",
            color=FOREGROUND_COLOUR,
            marker="diamond",
            size=12,
            **HOVER,
        ),
        create_labels(sets, 1.1 * limit, texts, keys={"dataset": sets}),
        invert_axes=True,
        invert_yaxis=True,
        xlabel="",
        ylim=(-1.05 * limit, 1.11 * limit),
        xticks=[
            (fraction * limit, f"{fraction * limit:+g}" if fraction else "0")
            for fraction in (-1, -0.5, 0, 0.5, 1)
        ],
        show_legend=False,
        height=max(275, 64 + 38 * len(sets)),
        **reserve_label_margin(52, multiline=True),
    )


def survivors(study: xr.Dataset) -> hv.Overlay:
    """Plot each round's resample as a row of training patches, with width equal to count.

    Parameters
    ----------
    study : from `bootstrap_study`

    Returns
    -------
    figure : Rectangles, each with its `round`, `patch` and `counts`

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core import experiments as ex
    >>> from specrec_dashboard import plots
    >>> sets = [sr.load_reflectances(name) for name in ("aces190", "cie99", "leaves")]
    >>> camera = sr.Camera.gaussian(filters=7, bits=12)
    >>> study = ex.bootstrap_study(camera, *sets, iterations=10, rounds=5)
    >>> int(plots.survivors(study).Rectangles.I.select(round=5)["counts"].sum())
    190
    """
    srgb = study["swatch"].values
    order = np.argsort(np.arctan2(srgb @ [0, 1, -1], srgb @ [2, -1, -1]))  # by hue
    counts = study["counts"].values[:, order]
    rounds, patches = np.nonzero(counts)
    ends, widths = counts.cumsum(axis=1)[rounds, patches], counts[rounds, patches]
    boxes = ends - widths, rounds - 0.5, ends, rounds + 0.5
    value_columns = (
        rounds,
        study["patch"].values[order][patches],
        widths,
        np.array(to_hex_colours(srgb[order]))[patches],
    )
    total, unique_counts = int(counts[0].sum()), (counts > 0).sum(axis=1)
    tick_rounds = np.unique(np.linspace(0, len(counts) - 1, 5).astype(int))
    hover_dims = ["round", "patch", "counts"]
    return framed(
        styled(
            hv.Rectangles,
            (*boxes, *value_columns),
            None,
            [*hover_dims, "colour"],
            color="colour",
            line_alpha=0,
            hover_tooltips=hover_dims,
        ),
        create_labels(
            1.015 * total, tick_rounds, [f"{unique_counts[tick]}\npatches" for tick in tick_rounds]
        ),
        xlabel="Places in the resample",
        ylabel="Round",
        xlim=(0, 1.02 * total),
        ylim=(-0.5 - len(counts) / 14, len(counts) - 0.5 + len(counts) / 14),
        yticks=tick_rounds.tolist(),
        show_grid=False,
        height=275,
        **reserve_label_margin(46, multiline=True),
    )
