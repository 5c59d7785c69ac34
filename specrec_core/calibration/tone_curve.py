"""Estimate from a chart, and apply, the tone curve from stored values to linear light."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr

from specrec_core.calibration.camera_model_fit import MIN_PATCHES_FOR_VALIDATION, LinearCameraModel
from specrec_core.calibration.records import ToneCurve
from specrec_core.equations import Array
from specrec_core.io.raster.transfer_functions import (
    encode_transfer_function,
    parse_transfer_function,
)

# The standard curves and their approximate gammas. The last undoes the decoding of linear values.
_STANDARD_GAMMAS = {
    "linear": 1,
    "srgb": 2.2,
    "bt709": 2,
    "gamma 2.2": 2.2,
    "gamma 1.8": 1.8,
    "gamma 0.455": 0.455,
}
_DISPLAY_NAMES = {"srgb": "sRGB", "bt709": "BT.709", "table": "its own curve"}
_FULL_SCALES = (1, 100, 255, 1023, 4095, 16383, 65535)
# To replace the file's curve, a curve must reduce the held-out error to this fraction. The keys
# are the sources of the file's curve, in ascending order of authority.
_MAX_ERROR_RATIOS = {"assumed": 0.75, "stated": 0.5, "given": 0.5, "raw": 0}
_MIN_IMPROVEMENT = 0.01  # fraction of a stored value
_OVERFITTING_PENALTY = 1.2  # a fitted curve must beat a standard one by this factor
_MIN_PATCHES_FOR_FITTING = 18
_DERIVATIVE_STEP = 0.05  # fraction of a stored value


def get_file_transfer(image: xr.DataArray) -> tuple[str, str]:
    """Return (name, source) of the transfer function that `image` was read with."""
    names = set(image.attrs.get("transfer", ["linear"]))
    sources = set(image.attrs.get("transfer_source", ["assumed"]))
    return names.pop() if len(names) == 1 else "table", max(sources, key=[*_MAX_ERROR_RATIOS].index)


def is_curve_applicable(curve: ToneCurve, image: xr.DataArray) -> bool:
    """Return False if `image` declares a transfer function that the chart's file did not."""
    name, source = get_file_transfer(image)
    is_same = (name, source) == (curve.file_transfer, curve.file_transfer_source)
    return source == "assumed" or is_same


def apply_tone_curve(image: xr.DataArray, curve: ToneCurve | None) -> xr.DataArray:
    """Decode `image` with `curve` instead of its file's transfer function, if it is applicable."""
    if curve is None or not is_curve_applicable(curve, image):
        return image
    decode = partial(_decode_values, curve, image.attrs.get("saturation", curve.full_scale))
    return xr.apply_ufunc(decode, _get_stored_values(image), dask="parallelized", keep_attrs=True)


def select_tone_curve(
    frame_means: list[xr.DataArray], combine_frames: Callable[..., Array], camera: LinearCameraModel
) -> tuple[ToneCurve | None, bool]:
    """Return the curve with the lowest held-out error, and whether it should replace the file's.

    `frame_means` has the (patch, channel) means of a photograph, then of its dark frame and flat
    field. `combine_frames` computes responses from their linear values.
    """
    photograph = frame_means[0]
    file_transfer, source = get_file_transfer(photograph)
    if not _MAX_ERROR_RATIOS[source] or len(photograph) < MIN_PATCHES_FOR_VALIDATION:
        return None, False
    stored, *stored_frames = (_get_stored_values(frame).values for frame in frame_means)
    maximum = max(values.max() for values in (stored, *stored_frames))
    full_scale = photograph.attrs.get("saturation") or next(
        (scale for scale in _FULL_SCALES if maximum <= 1.1 * scale), float(maximum)
    )
    make_curve = partial(
        ToneCurve, full_scale=full_scale, file_transfer=file_transfer, file_transfer_source=source
    )
    floor = _DERIVATIVE_STEP * np.abs(stored).max()
    perturbed = stored + _DERIVATIVE_STEP * (np.abs(stored) + floor + 1e-30)

    def compute_residuals(curve: ToneCurve) -> Array:
        # Relative to the stored values, so that no curve gains by flattening the chart.
        decode = partial(_decode_values, curve, full_scale)
        frames = [decode(values) for values in stored_frames]
        responses = combine_frames(decode(stored), *frames)
        slopes = np.maximum(combine_frames(decode(perturbed), *frames) - responses, 1e-30)
        residuals = camera.compute_residuals(responses)[0]
        return (_DERIVATIVE_STEP * residuals / slopes).clip(-0.5, 0.5).ravel()

    def compute_error(curve: ToneCurve) -> float:
        return float(np.abs(compute_residuals(curve)).mean())

    errors = {name: compute_error(make_curve(name)) for name in _STANDARD_GAMMAS}
    name, error = list(errors.items())[np.argmin(list(errors.values()))]
    curve = make_curve(name)
    if len(photograph) >= _MIN_PATCHES_FOR_FITTING:
        fitted = _fit_tone_curve(compute_residuals, curve)
        fitted_error = compute_error(fitted)
        if _OVERFITTING_PENALTY * fitted_error + _MIN_IMPROVEMENT / 10 < error:
            curve, error = fitted, fitted_error
    file_error = compute_error(make_curve("linear" if file_transfer == "table" else file_transfer))
    is_significant = error < min(
        _MAX_ERROR_RATIOS[source] * file_error, file_error - _MIN_IMPROVEMENT
    )
    return replace(curve, held_out_errors=[file_error, error]), is_significant


def describe_tone_curve(curve: ToneCurve) -> str:
    actual, assumed = (_DISPLAY_NAMES.get(name, name) for name in (curve.name, curve.file_transfer))
    if curve.fitted_parameters:
        gamma, toe, shoulder = curve.fitted_parameters
        actual = f"on a curve of gamma {gamma:.2f}, toe {toe:.2f} and shoulder {shoulder:.2f}"
    before, after = curve.held_out_errors
    return (
        f"the chart shows that its values are {actual}, not {assumed}: the error on held-out "
        f"patches falls from {before:.1%} to {after:.1%}"
    )


def _fit_tone_curve(
    compute_residuals: Callable[[ToneCurve], Array], initial_curve: ToneCurve
) -> ToneCurve:
    from scipy.optimize import least_squares

    def make_curve(parameters: Array) -> ToneCurve:
        return replace(initial_curve, name="fitted", fitted_parameters=parameters.tolist())

    solution = least_squares(
        lambda parameters: compute_residuals(make_curve(parameters)),
        (_STANDARD_GAMMAS[initial_curve.name], 0.02, 0),
        bounds=([0.35, 0, -0.15], [5, 0.3, 2]),
        loss="soft_l1",
        f_scale=0.02,
        x_scale=[1, 0.1, 1],
        ftol=1e-3,
        max_nfev=15,
    )
    return make_curve(solution.x)


def _get_stored_values(image: xr.DataArray) -> xr.DataArray:
    return encode_transfer_function(image, get_file_transfer(image)[0])


def _decode_values(curve: ToneCurve, saturation: float, stored: Array) -> Array:
    """Return linear light. A fitted curve is ((v + toe)^γ − toe^γ) · exp(shoulder · v²), scaled."""
    values = stored / np.float32(saturation)
    magnitude = np.abs(values)  # Noise makes some black values negative.
    if curve.fitted_parameters:
        gamma, toe, shoulder = curve.fitted_parameters
        roll_off = np.exp(shoulder * (magnitude.clip(0, 1) ** 2 - 1))
        magnitude = ((magnitude + toe) ** gamma - toe**gamma) * roll_off
        magnitude /= (1 + toe) ** gamma - toe**gamma  # so that 1 maps to 1
    elif decoders := parse_transfer_function(curve.name).curves:
        magnitude = decoders[0](magnitude)
    return (np.copysign(magnitude, values) * curve.full_scale).astype(values.dtype, copy=False)
