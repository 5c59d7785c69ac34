"""Evaluate a model on a chart. The result is a check: a Dataset with all that a report shows."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from specrec_core._utils.validation import describe_grid, get_quantity, make_quantity_attrs
from specrec_core.calibration.capture_validation import (
    get_calibration_record,
    get_chart_conditions,
    resolve_exposure,
    validate_channel_order,
)
from specrec_core.calibration.chart_dataset import recompute_responses
from specrec_core.calibration.errors import CaptureError
from specrec_core.calibration.preprocessing import format_limits
from specrec_core.calibration.provenance import (
    create_provenance,
    format_model_provenance,
    format_result_provenance,
)
from specrec_core.calibration.records import CaptureConditions
from specrec_core.calibration.reference_spectra import AVERAGE_SPECTRA_WARNING
from specrec_core.colour.colorimetry import has_colour, to_lab
from specrec_core.methods.base import Method
from specrec_core.metrics import colour_accuracy, rmse

_STATISTICS = {"mean": "mean", "p90": "90th percentile", "worst": "worst"}  # labels, by parameter


def calibration_check(model: Method) -> xr.Dataset:
    """Return the cross-validation errors of a model on its own chart.

    The scheme is leave-one-out, or ten folds above 40 patches. Duplicate patches share a fold.

    Parameters
    ----------
    model : from `calibrate`, or from `load_model` of one

    Returns
    -------
    check : each patch's `measured` spectrum, `estimate`, `rmse`, `delta_e` (ΔE2000 under D65),
        `fault` and `clipped` flag. Under D50, `measured_lab`, `estimate_lab`, `delta_e_d50` and its
        `statistics`. For a photograph, the `picture` and each `outline`. `attrs` has the `scheme`,
        `layout`, lists of `warnings` and `notes`, and the `provenance` as JSON

    >>> from specrec_core import experiments as ex
    >>> model = ex.calibrate(ex.chart_from_photograph(ex.load_example("chart")), "pca")
    >>> ex.calibration_check(model)["statistic"].values.tolist()
    ['mean', '90th percentile', 'worst']
    """
    if (record := get_calibration_record(model)) is None:
        raise ValueError(
            f"model must be calibrated on a chart to have a check; got a {model.label} that was "
            "not calibrated."
        )
    check = record.check.copy()
    for name in ("measured", "estimate"):
        check[name] = check[name].assign_attrs(make_quantity_attrs(model.quantity_))
    return _add_report_fields(
        check,
        scheme=record.scheme,
        provenance_json=format_model_provenance(record.provenance),
        layout=record.layout,
        mismatch_warning=record.mismatch_warning,
        warnings=record.warnings,
        notes=record.notes,
    )


def verify(
    model: Method, chart: xr.Dataset, exposure: float | None = None, force: bool = False
) -> xr.Dataset:
    """Score a model on a second chart, which is corrected like a subject.

    Parameters
    ----------
    model : fitted
    chart : from `chart_from_photograph`, `chart_from_responses` or `chart_from_camera`
    exposure : this chart's, as a multiple of the first one's
    force : continue with a warning if its spectra or the order of its shots do not match

    Returns
    -------
    check : as from `calibration_check`

    >>> from specrec_core import experiments as ex
    >>> model = ex.calibrate(ex.chart_from_photograph(ex.load_example("chart")), "pca")
    >>> second = ex.chart_from_photograph(*map(ex.load_example, ["second_chart", "second_spectra"]))
    >>> ex.verify(model, second).attrs["scheme"]
    'Verification'
    """
    usable, record = select_usable_patches(chart, 1, force), get_calibration_record(model)
    conditions: CaptureConditions = chart.attrs["conditions"]
    responses = recompute_responses(usable, get_chart_conditions(model))
    scheme = "Verification"
    if record and record.responses is not None and np.array_equal(responses, record.responses):
        scheme = "Training error (this is the fitted chart)"
    if conditions.is_simulated:
        responses = usable["pixels"].isel(pixel=0)
    responses = model._validate_responses(responses)
    order_warnings = validate_channel_order(
        model, conditions.file_names, responses["channel"].values, responses.values, force
    )
    estimate = model.predict(responses / resolve_exposure(model, conditions, exposure))
    settings = chart.attrs["settings"].to_dict() | {"exposure": exposure, "force": force}
    provenance = create_provenance(chart.attrs["inputs"], settings)
    chart = chart.assign_attrs(warnings=chart.attrs["warnings"] + order_warnings)
    return build_check(chart, estimate, scheme, format_result_provenance(provenance, record))


def summarise(check: xr.Dataset) -> str:
    """Summarise a check in one sentence.

    Parameters
    ----------
    check : from `calibration_check` or `verify`

    Returns
    -------
    text : the mean and worst errors, the excluded patches, and whether the spectra were assumed

    >>> from specrec_core import experiments as ex
    >>> model = ex.calibrate(ex.chart_from_photograph(ex.load_example("chart")), "pca")
    >>> ex.summarise(ex.calibration_check(model))
    'Leave-one-out check on 24 patches: RMS error ... average ColorChecker.'
    """
    error, delta_e, clipped_count = check["rmse"], check["delta_e"], int(check["clipped"].sum())
    text = (
        f"{check.attrs['scheme']} on {int(error.count())} patches: "
        f"RMS error {error.mean():.3f} (worst {error.max():.3f})"
    )
    if delta_e.count():
        text += f", ΔE2000 {delta_e.mean():.1f} (worst {delta_e.max():.1f})"
    counts = {"clipped": clipped_count, "faulty": int((check["fault"] != "").sum()) - clipped_count}
    if excluded := [f"{count} {kind}" for kind, count in counts.items() if count]:
        text += f"; {', '.join(excluded)} and left out"
    if AVERAGE_SPECTRA_WARNING in check.attrs["warnings"]:
        text += ". It assumes the spectra of an average ColorChecker"
    return f"{text}."


def judge(
    check: xr.Dataset,
    mean: float | None = None,
    p90: float | None = None,
    worst: float | None = None,
) -> xr.Dataset:
    """Pass or fail a check against limits on its ΔE2000 under D50.

    Parameters
    ----------
    check : from `calibration_check` or `verify`
    mean, p90, worst : upper limits for the mean, the 90th percentile and the worst patch

    Returns
    -------
    verdict : the `value`, `limit` and `passed` of each `statistic` that has a limit

    >>> from specrec_core import experiments as ex
    >>> model = ex.calibrate(ex.chart_from_photograph(ex.load_example("chart")), "pca")
    >>> ex.judge(ex.calibration_check(model), mean=20, worst=0.01)["passed"].values
    array([ True, False])
    """
    arguments = zip(_STATISTICS, (mean, p90, worst), strict=True)
    limits = {name: limit for name, limit in arguments if limit is not None}
    for name, limit in limits.items():
        if not limit >= 0:
            raise ValueError(f"The ΔE2000 limit {name} must be >= 0; got {limit}.")
    if limits and check["statistics"].isnull().any():
        raise ValueError(
            "These spectra have no colour: a ΔE2000 limit requires reflectance over 420–680 nm; "
            f"got {get_quantity(check['measured'])} on {describe_grid(check['wavelength'].values)}."
        )
    values = check["statistics"].isel(statistic=[list(_STATISTICS).index(name) for name in limits])
    thresholds = values.copy(data=np.array([*limits.values()], float))
    return xr.Dataset({"value": values, "limit": thresholds, "passed": values <= thresholds})


def select_usable_patches(chart: xr.Dataset, min_count: int, force: bool) -> xr.Dataset:
    """Drop the faulty patches. Raise CaptureError for too few, or a mismatch without `force`."""
    if chart.attrs["warning"] and not force:
        raise CaptureError(chart.attrs["warning"], "mismatch")
    usable = chart.isel(patch=_is_usable(chart))
    if (usable_count := usable.sizes["patch"]) < min_count:
        clipped_count = int(chart["clipped"].sum())
        faulty_count = chart.sizes["patch"] - usable_count - clipped_count
        faulty = f" and {faulty_count} masked or faulty" if faulty_count else ""
        advice = "Photograph it with less exposure" if clipped_count else "Use a larger chart"
        raise CaptureError(
            f"The chart must have at least {min_count} usable patches; got {usable_count}, with "
            f"{clipped_count} clipped{faulty}. {advice}."
        )
    return usable


def build_check(
    chart: xr.Dataset, estimate: xr.DataArray, scheme: str, provenance_json: str
) -> xr.Dataset:
    """Score the `estimate` of the usable patches. Excluded patches keep their index, with NaN."""
    padded_estimate = np.full(chart["spectra"].shape, np.nan)
    padded_estimate[_is_usable(chart)] = estimate.values
    names = ("spectra", "clipped", "fault", "outline", "picture")
    check = chart[[name for name in names if name in chart]].rename(spectra="measured")
    check["estimate"] = check["measured"].copy(data=padded_estimate)
    check["rmse"] = rmse(check["estimate"], check["measured"])
    check["delta_e"] = check["rmse"] * np.nan
    if has_colour(check["measured"]):
        check["delta_e"] = colour_accuracy(check["estimate"], check["measured"])
    return _add_report_fields(
        check,
        scheme=scheme,
        provenance_json=provenance_json,
        layout=chart.attrs["layout"],
        mismatch_warning=chart.attrs["warning"],
        warnings=chart.attrs["warnings"],
        notes=chart.attrs["notes"],
    )


def _is_usable(chart: xr.Dataset) -> NDArray[np.bool_]:
    return (chart["fault"].values == "") & ~chart["clipped"].values


def _add_report_fields(
    check: xr.Dataset,
    *,
    scheme: str,
    provenance_json: str,
    layout: str,
    mismatch_warning: str,
    warnings: Sequence[str],
    notes: Sequence[str],
) -> xr.Dataset:
    """Add the attrs, which model files omit, and the D50 colours, which format 1 omits."""
    measured, estimate = check["measured"], check["estimate"]
    delta_e = check["rmse"] * np.nan
    if has_colour(measured):
        delta_e = colour_accuracy(estimate, measured, "D50")
        check["measured_lab"] = to_lab(measured, "D50")
        check["estimate_lab"] = to_lab(estimate, "D50")
    finite = delta_e.dropna("patch")
    p90 = float(np.quantile(finite, 0.9)) if finite.size else np.nan
    statistics = xr.DataArray(
        np.array([delta_e.mean(), p90, delta_e.max()], float),
        {"statistic": list(_STATISTICS.values())},
    )
    warnings = [mismatch_warning, *warnings] if mismatch_warning else list(warnings)
    check = check.assign(delta_e_d50=delta_e, statistics=statistics, limits=format_limits(warnings))
    check.attrs = {
        "scheme": scheme,
        "layout": layout,
        "warning": mismatch_warning,
        "warnings": warnings,
        "notes": list(notes),
        "provenance": provenance_json,
    }
    return check
