"""Validate that a subject was photographed under the same conditions as the model's chart."""

import numpy as np
import xarray as xr

from specrec_core.calibration.channel_order import infer_order_from_colours, infer_order_from_names
from specrec_core.calibration.errors import CaptureError, Culprit, describe_input
from specrec_core.calibration.frame_correction import FRAME_LABELS
from specrec_core.calibration.image_sampling import is_clipped, sample_rows
from specrec_core.calibration.records import CalibrationRecord, CaptureConditions
from specrec_core.calibration.tone_curve import is_curve_applicable
from specrec_core.equations import Array
from specrec_core.methods.base import Method
from specrec_core.methods.protocols import SupportsUnfamiliar

_EXPOSURE_TOLERANCE = 0.03  # nominal shutter times and apertures are rounded


def get_calibration_record(model: Method) -> CalibrationRecord | None:
    """Return the record that `calibrate` stored, or None if `model` was fitted directly."""
    return getattr(model, "calibration_", None)


def get_chart_conditions(model: Method) -> CaptureConditions:
    record = get_calibration_record(model)
    return record.conditions if record else CaptureConditions()


def resolve_exposure(model: Method, subject: CaptureConditions, exposure: float | None) -> float:
    """Return the divisor for the subject's responses. Raise CaptureError if the scales differ."""
    if exposure is not None and not 0 < exposure < np.inf:
        raise CaptureError(
            f"exposure is a multiple of the chart's, and must be finite and above 0; "
            f"got {exposure}.",
            "exposure",
        )
    chart = get_chart_conditions(model)
    _require_matching_frame("dark", chart.has_dark_frame, subject.has_dark_frame)
    _require_matching_frame("flat", chart.has_flat_field, subject.has_flat_field)
    if exposure is None and len(subject.exposures) == len(chart.exposures):
        ratios = np.divide(subject.exposures, chart.exposures)
        if (np.abs(ratios - 1) > _EXPOSURE_TOLERANCE).any():
            distinct_ratios = list(dict.fromkeys(f"{ratio:.3g}" for ratio in ratios))
            advice = f"Set the exposure to {distinct_ratios[0]} to correct for it"
            if len(distinct_ratios) > 1:
                advice = "Give each photograph a flat field taken with its own settings"
            name = subject.file_names[0] if subject.file_names else "the photograph"
            raise CaptureError(
                f"By shutter time, aperture and ISO, {name} has {', '.join(distinct_ratios)} times "
                f"the chart's exposure. {advice}, or set it to 1 if the illumination compensated.",
                "exposure",
            )
    return float(exposure or 1)


def validate_channel_order(
    model: Method, file_names: list[str], channels: Array, pixels: Array, force: bool
) -> list[str]:
    """Raise CaptureError if the file names or the (pixel, channel) `pixels` show a wrong order.

    With `force`, return the message as a warning instead.
    """
    record = get_calibration_record(model)
    if record is None:
        return []
    order, evidence = infer_order_from_names(file_names, record.conditions.file_names), "names"
    is_matched_by_name = isinstance(channels[0], str)
    if order is None and not is_matched_by_name and record.responses is not None:
        order, evidence = infer_order_from_colours(pixels, record.responses), "colours"
    if order is None:
        return []
    names = file_names if len(file_names) == len(order) else [str(n + 1) for n in range(len(order))]
    message = (
        f"By their {evidence}, the shots are stacked in another order than the chart's. Stack them "
        f"as the chart's were, which seems to be: {', '.join(names[n] for n in order)}."
    )
    if not force:
        raise CaptureError(message, "mismatch")
    return [message]


def list_capture_warnings(
    model: Method, image: xr.DataArray, subject: CaptureConditions, pixels: Array
) -> list[str]:
    """Return warnings about the encoding, clipping and level of `image`.

    `pixels` is a (pixel, channel) sample of its corrected responses.
    """
    chart, name, warnings = get_chart_conditions(model), describe_input("photograph", image), []
    expected, actual = chart.transfer, subject.transfer
    if chart.tone_curve and not is_curve_applicable(chart.tone_curve, image):
        expected = chart.tone_curve.name
    if expected and actual and _classify_transfer(expected) != _classify_transfer(actual):
        warnings.append(
            f"The chart's file is {expected} and the {name} is {actual}. "
            "Develop both in the same way, or their colours will differ."
        )
    if (fraction := float(is_clipped(sample_rows(image).values, image).mean())) > 0.005:
        warnings.append(
            f"About {fraction:.0%} of the {name} is clipped, and its spectra there wrong."
        )
    if model.spatial or model.quantity_ != "reflectance" or not len(pixels):
        return warnings
    sample = xr.DataArray(pixels, dims=("pixel", "channel"))
    reflectance = model.predict(sample).mean("wavelength")
    hint = "Were the exposure, the lights and the order of the channels those of the chart?"
    if (fraction := float((reflectance > 1.1).mean())) > 0.02:
        warnings.append(f"About {fraction:.0%} of the {name} comes out brighter than white. {hint}")
    elif reflectance.quantile(0.99) < 0.05:
        warnings.append(f"Nearly all of the {name} comes out darker than black paint. {hint}")
    elif isinstance(model, SupportsUnfamiliar):
        fraction = float(model.unfamiliar(sample).mean())
        if fraction > 0.5:
            warnings.append(f"About {fraction:.0%} of the {name} is unlike any patch. {hint}")
    return warnings


def _require_matching_frame(role: Culprit, in_chart: bool | None, in_subject: bool | None) -> None:
    if in_chart is None or in_subject is None or in_chart == in_subject:
        return
    with_frame, without_frame = ("chart", "photograph") if in_chart else ("photograph", "chart")
    raise CaptureError(
        f"The {with_frame} has a {FRAME_LABELS[role]} and the {without_frame} has none, so they "
        f"are on different scales. Give a {FRAME_LABELS[role]} for both, or for neither.",
        role,
    )


def _classify_transfer(transfer: str) -> tuple[bool, bool]:
    """Return (is raw, is linear)."""
    return "raw" in transfer, transfer.startswith("linear")
