"""Convert a subject's photograph to linear responses on the scale of the model's chart."""

from collections.abc import Sequence

import xarray as xr

from specrec_core.calibration.capture_validation import (
    get_calibration_record,
    get_chart_conditions,
    list_capture_warnings,
    resolve_exposure,
    validate_channel_order,
)
from specrec_core.calibration.channel_alignment import (
    apply_warps,
    describe_warps,
    estimate_warps,
    should_align,
)
from specrec_core.calibration.errors import CaptureError, describe_input
from specrec_core.calibration.frame_correction import (
    compute_responses,
    orient_and_validate_frames,
    read_capture_conditions,
)
from specrec_core.calibration.image_sampling import as_photograph, get_finite_pixels, sample_rows
from specrec_core.calibration.provenance import (
    create_provenance,
    format_result_provenance,
    list_frame_files,
)
from specrec_core.calibration.records import Alignment
from specrec_core.methods.auto.noise import PixelNoise
from specrec_core.methods.base import Method

LIMITS = (
    "These spectra are estimates from a few camera channels, not measurements, and cannot identify "
    "a pigment. Gloss and fluorescence break the model. Errors on a chart are smaller than those "
    "on paint. A calibration holds only for the camera, lights and geometry of its chart."
)
_SIMULATION_WARNING = (
    "The model was fitted to simulated responses, so the scale is right only if a perfect white "
    "reads 1 in the strongest channel. Give what it reads as the exposure."
)


def prepare_photograph(
    model: Method,
    image: xr.DataArray,
    *,
    dark: xr.DataArray | None = None,
    flat: xr.DataArray | None = None,
    exposure: float | None = None,
    align: bool | None = None,
    denoise: bool | None = None,
    force: bool = False,
) -> xr.DataArray:
    """Correct a photograph like the model's chart, and validate its capture conditions.

    The steps are the chart's tone curve and primaries, the frames, denoising, exposure and
    alignment, in that order. `reconstruct_cube` and the related functions accept the result.

    Parameters
    ----------
    model : from `calibrate` or `load_model`
    image : (y, x, channel), from `read_image`
    dark, flat : a dark frame and a flat field, if the chart had them
    exposure : as a multiple of the chart's: 2 if the shutter was open twice as long
    align : whether to register the channels. By default, true for stacked files
    denoise : whether to apply edge-preserving smoothing, scaled to the chart's noise. By default,
        the value that was passed to `calibrate`
    force : continue with a warning if the shots seem to be stacked in a different order

    Returns
    -------
    responses : the input for the model's `predict`, `interval` and `unfamiliar`, lazy if `image`
        is. `attrs` has the `method`, `limits`, lists of `warnings` and `notes`, and the
        `provenance` as JSON

    >>> from specrec_core import experiments as ex
    >>> model = ex.calibrate(ex.chart_from_photograph(ex.load_example("chart")), "pca")
    >>> ex.prepare_photograph(model, ex.load_example("painting"), denoise=True).dims
    ('y', 'x', 'channel')
    """
    if "prepared" in image.attrs:
        is_set = {"dark": dark is not None, "flat": flat is not None, "exposure": exposure}
        is_set |= {"align": align, "denoise": denoise}
        if names := [name for name, value in is_set.items() if value]:
            raise ValueError(
                f"image is prepared already, and takes no more settings; got {', '.join(names)}."
            )
        return image
    frames = orient_and_validate_frames(_match_model_channels(model, image), dark, flat)
    image, record = frames["photograph"], get_calibration_record(model)
    chart, subject = get_chart_conditions(model), read_capture_conditions(frames)
    responses = compute_responses(frames, chart.tone_curve, chart.primaries or subject.primaries)
    pixels = get_finite_pixels(sample_rows(responses))
    channels = image["channel"].values
    order_warnings = validate_channel_order(model, subject.file_names, channels, pixels, force)
    exposure_ratio = resolve_exposure(model, subject, exposure)
    if denoise := bool(record and record.denoise if denoise is None else denoise):
        responses = _denoise_responses(model, responses)
    if exposure_ratio != 1:
        responses = responses / exposure_ratio
    alignment = Alignment.from_attrs(image.attrs)
    if should_align(image, align):
        warps = estimate_warps(responses)
        responses, alignment = apply_warps(responses, warps), describe_warps(warps, image)

    warnings = list_capture_warnings(model, image, subject, pixels / exposure_ratio)
    warnings += order_warnings
    if exposure is None and chart.is_simulated:
        warnings.append(_SIMULATION_WARNING)
    mismatch_warnings = [record.mismatch_warning] if record and record.mismatch_warning else []
    settings = {"exposure": exposure, "denoise": denoise, "force": force}
    settings |= alignment.to_dict() if alignment else {}
    provenance = create_provenance(list_frame_files(frames), settings)
    responses = responses.copy(deep=False)
    responses.attrs = {
        "prepared": 1,
        "method": record.summary if record else model.label,
        "limits": format_limits(mismatch_warnings + (record.warnings if record else []) + warnings),
        "warnings": mismatch_warnings + warnings,
        "notes": [alignment.summary] if alignment else [],
        "provenance": format_result_provenance(provenance, record),
    }
    return responses


def pixel_noise(model: Method) -> PixelNoise | None:
    """Return the noise of the pixels of a model's chart, which sets the strength of denoising.

    Parameters
    ----------
    model : fitted

    Returns
    -------
    noise : None if it is unknown, as after a table of responses. Such a model cannot denoise

    >>> from specrec_core import experiments as ex
    >>> model = ex.calibrate(ex.chart_from_photograph(ex.load_example("chart")), "pca")
    >>> float(ex.pixel_noise(model).shot.mean().round(2))
    0.01
    """
    record = get_calibration_record(model)
    return record.noise if record and record.noise else getattr(model, "noise_", None)


def format_limits(warnings: Sequence[str]) -> str:
    return " ".join([LIMITS, *(f"Warning: {warning}" for warning in warnings)])


def _match_model_channels(model: Method, image: xr.DataArray) -> xr.DataArray:
    image = as_photograph(image)
    if model.is_fitted and (count := image.sizes["channel"]) != len(model.channels_):
        raise CaptureError(
            f"The {describe_input('photograph', image)} has {count} channels and the model has "
            f"{len(model.channels_)}. Use the chart's camera, and stack all of its shots."
        )
    return model._validate_responses(image)


def _denoise_responses(model: Method, responses: xr.DataArray) -> xr.DataArray:
    from specrec_core.methods.auto.denoising import denoise

    if (noise := pixel_noise(model)) is None:
        raise ValueError(
            f"denoise requires the noise of a chart's photograph, and this {model.label} model has "
            "none. Calibrate again from a photograph, or disable denoising."
        )
    return denoise(responses, noise)
