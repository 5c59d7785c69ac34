"""Plots that compare methods."""

from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr
from bokeh.models.widgets.tables import HTMLTemplateFormatter, NumberFormatter

from specrec_core.comparison.result import Comparison
from specrec_core.experiments import chart_methods
from specrec_dashboard.plots.axis_limits import (
    compute_log_axis,
    compute_value_limits,
    round_up_limit,
)
from specrec_dashboard.plots.labels import (
    create_labels,
    deduplicate_labels,
    reserve_label_margin,
    separate_log_positions,
    truncate_text,
)
from specrec_dashboard.plots.palette import FOREGROUND_COLOUR, assign_colours
from specrec_dashboard.plots.spectral_elements import (
    TRUTH_STYLE,
    compute_wavelength_ticks,
    create_interval_area,
    create_spectrum_curve,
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

# (column label, decimal places) by variable name.
_TABLE_METRICS = {
    "rmse": ("RMS", 4),
    "mae": ("MAE", 4),
    "mrae": ("MRAE", 3),
    "delta_e": ("ΔE2000", 2),
}
_AXIS_LABELS = {
    "rmse": "RMS error",
    "delta_e": "ΔE2000",
    "delta_e76": "ΔE76",
    "delta_e94": "ΔE94",
    "spectral_angle": "Spectral angle (°)",
    "psnr": "PSNR (dB)",
    "fidelity": "Fidelity (ΔE76)",
}
_FORMATTERS = {digits: f"{{:.{digits}f}}".format for digits in (2, 3, 4)}
_BIN_COUNT = 40
_ROW_HEIGHT = 21  # pixels
_NAME_CELL_TEMPLATE = """<div style="font-weight: 600; border-left: 5px solid <%- colour %>;
  padding-left: 6px;
  background: linear-gradient(to right, <%- colour %>55 <%- 100 * bar %>%, transparent 0)"
><%- value %></div>"""
_TABLE_STYLE = """
.slick-cell, .slick-header-column { font-size: 0.75rem !important }
:host { color: var(--jp-ui-font-color1, inherit) }
.slick-row, .slick-header, .slick-header-columns, .slick-header-column {
  background: none !important; color: inherit }
.slick-header-columns { border-bottom: 1px solid #888 }
.slick-header-column { font-weight: bold; border: none !important; padding: 4px; cursor: pointer }
.slick-cell { padding-block: 0; line-height: 20px; border-color: transparent;
  font-variant-numeric: tabular-nums }
.slick-cell.selected { background: #8884 }
"""


def method_table(study: xr.Dataset) -> hv.Table:
    """Tabulate the mean errors on the held-out patches, with a bar for the RMS.

    Parameters
    ----------
    study : from `method_study` or `compare`

    Returns
    -------
    figure : a Table with a row for each `method`. Tap a heading to sort

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core import experiments as ex
    >>> from specrec_dashboard import plots
    >>> chart, leaves = sr.load_reflectances("aces190"), sr.load_reflectances("leaves")
    >>> study = ex.method_study(sr.Camera.gaussian(7), chart, leaves, ["pca", "polynomial"])
    >>> plots.method_table(study).sort("rmse")["method"].tolist()
    ['polynomial', 'pca']
    """
    means = [study[name].mean("patch").values for name in _TABLE_METRICS]
    methods, bars = study["method"].values, means[0] / round_up_limit(np.nanmax(means[0]))
    measures = [
        hv.Dimension(name, label=label, value_format=_FORMATTERS[digits])
        for name, (label, digits) in _TABLE_METRICS.items()
    ]
    return styled(
        hv.Table,
        (methods, _get_titles(study), *means, bars, assign_colours(methods)),
        "method",
        [hv.Dimension("title", label="Method"), *measures, "bar", "colour"],
        width=560,
        height=32 + _ROW_HEIGHT * max(len(methods), len(chart_methods())),
        index_position=None,
        selectable=True,
        hooks=[_format_table],
    )


def _format_table(plot: Any, _: Any) -> None:
    table = plot.handles["table"]
    table.columns = [
        column for column in table.columns if column.field in ("title", *_TABLE_METRICS)
    ]
    for column in table.columns:
        if column.field == "title":
            column.update(formatter=HTMLTemplateFormatter(template=_NAME_CELL_TEMPLATE), width=390)
        else:
            number_format = "0." + "0" * _TABLE_METRICS[column.field][1]
            column.update(formatter=NumberFormatter(format=number_format), width=110)
    table.update(stylesheets=[_TABLE_STYLE], row_height=_ROW_HEIGHT)


def error_histograms(study: xr.Dataset) -> hv.Overlay:
    """Plot the distribution of each method's RMS error over the held-out patches.

    Parameters
    ----------
    study : from `method_study` or `compare`

    Returns
    -------
    figure : a Histogram of `rmse` for each method, in logarithmic bins that hold every error

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core import experiments as ex
    >>> from specrec_dashboard import plots
    >>> chart, leaves = sr.load_reflectances("aces190"), sr.load_reflectances("leaves")
    >>> study = ex.method_study(sr.Camera.gaussian(7), chart, leaves, ["pca", "polynomial"])
    >>> int(plots.error_histograms(study).Histogram.PCA["patches"].sum()) == len(leaves)
    True
    """
    errors, methods = study["rmse"].transpose("method", ...).values, study["method"].values.tolist()
    error_dim = hv.Dimension("rmse", label="RMS error of a patch")
    axis = compute_log_axis("x", error_dim.label, errors)
    edges = np.geomspace(axis["xlim"][0], axis["xlim"][1], _BIN_COUNT + 1)
    counts = np.array([np.histogram(row, edges)[0] for row in errors])
    titles = deduplicate_labels(_get_short_titles(study))
    style: Options = {"subcoordinate_y": True, "subcoordinate_scale": 0.92, "line_alpha": 0}
    style |= HOVER
    count_dim = hv.Dimension("patches", range=(0, int(counts.max(initial=1))))
    rows = [
        styled(hv.Histogram, (edges, row), error_dim, count_dim, label=title, color=colour, **style)
        for colour, title, row in zip(assign_colours(methods), titles, counts, strict=True)
    ]
    return framed(*rows[::-1], ylabel="", show_grid=False, show_legend=False, **axis)


def error_by_wavelength(study: xr.Dataset, method: str = "auto") -> hv.Overlay:
    """Plot each method's RMS error in each band, with `method` in bold.

    Parameters
    ----------
    study : from `method_study` or `compare`
    method : the method to draw in bold

    Returns
    -------
    figure : a Curve of `spectral_rms` for each `method`

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core import experiments as ex
    >>> from specrec_dashboard import plots
    >>> chart, leaves = sr.load_reflectances("aces190"), sr.load_reflectances("leaves")
    >>> study = ex.method_study(sr.Camera.gaussian(7), chart, leaves, ["pca", "polynomial"])
    >>> plots.error_by_wavelength(study, "pca").NdOverlay.I.keys()
    ['pca', 'polynomial']
    """
    if "spectral_rms" not in study:
        if "estimate" not in study:
            raise ValueError(
                "study must come from method_study or compare(keep_estimates=True); "
                f"got only the variables {list(study.data_vars)}."
            )
        squares = (study["estimate"] - study["truth"]) ** 2
        sample_dims = [dim for dim in squares.dims if dim not in ("method", "wavelength")]
        study = study.assign(spectral_rms=squares.mean(sample_dims) ** 0.5)
    wavelengths, errors = study["wavelength"].values, study["spectral_rms"].values
    error_dim = hv.Dimension("spectral_rms", label="RMS error")
    methods = study["method"].values.tolist()
    curves = {
        name: create_spectrum_curve(
            wavelengths, row, error_dim, color=colour, line_width=4 if name == method else 1.5
        )
        for name, row, colour in zip(methods, errors, assign_colours(methods), strict=True)
    }
    axis, (start, end) = (
        compute_log_axis("y", error_dim.label, errors),
        wavelengths[[0, -1]].tolist(),
    )
    heights = separate_log_positions(errors[:, -1], axis["ylim"], line_count=16)
    return framed(
        create_keyed_overlay(curves, "method"),
        create_labels(
            end + 0.015 * (end - start),
            heights,
            _get_short_titles(study),
            assign_colours(curves),
            {"method": list(curves)},
        ),
        xlim=(start, end + 0.14 * (end - start)),
        xticks=compute_wavelength_ticks(wavelengths),
        show_legend=False,
        **reserve_label_margin(72),
        **axis,
    )


def _get_short_titles(study: xr.Dataset) -> list[str]:
    return [truncate_text(title.split(", degree")[0], 17) for title in _get_titles(study)]


def _get_titles(study: xr.Dataset) -> list[str]:
    titles = study["title" if "title" in study.coords else "method"]
    return titles.values.astype(str).reshape(-1).tolist()


def worst_patches(study: xr.Dataset, method: str = "auto") -> hv.Layout:
    """Plot the three worst estimates of `method` and the median one, with any 90% intervals.

    Parameters
    ----------
    study : from `method_study` or `compare`
    method : a label of the study's `method` dimension

    Returns
    -------
    figure : four overlays, each with Curves by `patch` and `stage` and any interval as an Area
    """
    if method not in (methods := study["method"].values.tolist()):
        raise ValueError(f"method must be one of {methods}; got {method!r}.")
    result = study.sel({"method": method})
    order = np.argsort(result["rmse"].values)[::-1]
    examples = result.isel(patch=np.r_[order[:3], order[len(order) // 2]])
    wavelengths, colour = study["wavelength"].values, assign_colours(methods)[methods.index(method)]
    nan_spectra = examples["truth"] * np.nan
    curves = np.array(
        [examples.get(name, nan_spectra) for name in ("truth", "estimate", "lower", "upper")]
    )
    limits, has_interval = compute_value_limits(curves), np.isfinite(curves[2]).any()
    ticks = np.round(np.interp([1 / 6, 5 / 6], [0, 1], wavelengths[[0, -1]]), -1).tolist()
    panels = []
    for index, (true, estimate, lower, upper) in enumerate(curves.swapaxes(0, 1)):
        patch, error = str(examples["patch"].values[index]), examples["rmse"].values[index]
        name = truncate_text(patch, 14) if index < len(examples["patch"]) - 1 else "A typical patch"
        lines = {
            (patch, "true"): create_spectrum_curve(wavelengths, true, **TRUTH_STYLE),
            (patch, "estimate"): create_spectrum_curve(wavelengths, estimate, color=colour),
        }
        band = (
            {patch: create_interval_area(wavelengths, lower, upper, color=colour)}
            if has_interval
            else {}
        )
        options: Options = {
            "xticks": ticks,
            "xlabel": "nm",
            "ylabel": "",
            "width": 165,
            "height": 310,
        }
        options |= {
            "title": escape_braces(f"{name}\nRMS {error:.3f}"),
            "show_legend": False,
            "border": 2,
        }
        layers = create_keyed_overlay(lines, "patch", "stage"), create_keyed_overlay(band, "patch")
        panels.append(create_wavelength_plot(wavelengths, limits, *layers, **options))
    title = f"True reflectance in grey, and {_get_titles(result)[0]}"
    title += " in its 90% interval" if has_interval else ""
    return create_grid_layout(panels, 4, title)


def comparison(result: xr.Dataset, measure: str = "rmse") -> hv.Overlay:
    """Plot the percentiles of each method's held-out errors, from the best mean to the worst.

    Parameters
    ----------
    result : from `compare`
    measure : such as "rmse", "delta_e" or "gfc"

    Returns
    -------
    figure : Segments of percentiles by `method`, and a Scatter of the means

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_dashboard import plots
    >>> chart = sr.load_reflectances("cie99")
    >>> result = sr.compare(["pca", "polynomial"], sr.load_camera().capture(chart), chart)
    >>> plots.comparison(result, "delta_e").Scatter.Mean.dframe().columns.tolist()
    ['method', 'delta_e', 'median']
    """
    if measure not in result or "method" not in result[measure].dims:
        measures = [str(name) for name, values in result.items() if "method" in values.dims]
        raise ValueError(f"measure must be one of {measures}; got {measure!r}.")
    if "illuminant" in result[measure].dims:
        raise ValueError(
            f"result must have one illuminant; got {result['illuminant'].values.tolist()}. "
            'Select one, as in result.sel(illuminant="A").'
        )
    table = Comparison(result.data_vars, result.coords).summary(measure)
    methods, means = np.array(table.index, dtype=str), table["mean"].to_numpy()
    scores = result[measure].sel({"method": table.index.tolist()}).transpose("method", ...)
    errors = scores.where(np.isfinite(scores)).values.reshape(len(methods), -1)
    p5, p25, median, p75, p95 = np.nanpercentile(errors, [5, 25, 50, 75, 95], axis=1)
    score_dim = hv.Dimension(
        measure, label=_AXIS_LABELS.get(measure, measure.upper().replace("_", " "))
    )
    colours = assign_colours(methods)

    def create_range_bars(
        label: str, bound_names: list[str], low: np.ndarray, high: np.ndarray, width: int
    ) -> hv.Segments:
        key_dims = ["method", bound_names[0], "to", bound_names[1]]
        style: Options = {"color": "colour", "line_width": width, "label": label}
        return styled(
            hv.Segments, (methods, low, methods, high, colours), key_dims, "colour", **style
        )

    mean_data = methods, means, median
    low, high = float(np.nanmin([p5, means])), float(np.nanmax([p95, means]))
    span = (high - low) or 1.0
    mean = styled(
        hv.Scatter,
        mean_data,
        "method",
        [score_dim, "median"],
        label="Mean",
        color=FOREGROUND_COLOUR,
        marker="diamond",
        size=11,
        **HOVER,
    )
    return framed(
        create_range_bars("Middle 90%", ["p5", "p95"], p5, p95, 2),
        create_range_bars("Middle half", ["p25", "p75"], p25, p75, 14),
        mean,
        create_labels(
            methods,
            high + 0.04 * span,
            [f"{value:#.3g}" if abs(value - 1) > 0.01 else f"{value:.5f}" for value in means],
        ),
        title="◆ is the mean. Bars hold half of the held-out samples, and lines 90%",
        invert_axes=True,
        invert_yaxis=True,
        xlabel="",
        ylim=(low - 0.04 * span, high + 0.2 * span),
        ylabel=score_dim.label,
        show_legend=False,
        height=90 + 30 * len(methods),
    )
