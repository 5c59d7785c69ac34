"""Fit a method to a chart, cross-validate it, and store the calibration record."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from specrec_core._utils.progress import track_progress, watch_progress
from specrec_core._utils.validation import match_channels
from specrec_core.calibration.camera_model_fit import MIN_PATCH_COUNT
from specrec_core.calibration.errors import CaptureError
from specrec_core.calibration.model_evaluation import build_check, select_usable_patches, summarise
from specrec_core.calibration.provenance import (
    create_provenance,
    format_model_provenance,
    list_input_files,
)
from specrec_core.calibration.records import CalibrationRecord, InputFile
from specrec_core.camera import Camera
from specrec_core.equations import Array
from specrec_core.methods.auto.noise import PixelNoise
from specrec_core.methods.base import Method
from specrec_core.methods.chart_fitting import fit_chart
from specrec_core.methods.folds import assign_folds, group_duplicates
from specrec_core.methods.registry import METHODS

_MAX_LEAVE_ONE_OUT_PATCHES = 40
_FOLD_COUNT = 10
_DENOISED_PIXEL_COUNT = 6  # denoising leaves about the noise of a mean of this many pixels
_MIN_PIXELS_FOR_NOISE = 16  # per patch


def calibrate(
    chart: xr.Dataset,
    method: str | Any = "auto",
    camera: Camera | None = None,
    force: bool = False,
    denoise: bool = False,
) -> Method:
    """Fit a method to a chart's usable patches, and cross-validate it.

    Parameters
    ----------
    chart : from `chart_from_photograph`, `chart_from_responses` or `chart_from_camera`
    method : a name in `METHODS`, a `Method`, or anything with `fit(X, Y)` and `predict(X)`.
        `Auto` receives the noise of the chart's pixels
    camera : its sensitivities and illuminant, if they are known
    force : continue, with a warning in every result, if the spectra do not match the chart
    denoise : whether subjects are denoised by default. "auto" then fits for the remaining noise

    Returns
    -------
    model : fitted. It stores its `calibration_check`, its provenance, the tone curve, the noise
        and the capture conditions, so that `reconstruct_cube` can correct a subject the same way

    >>> from specrec_core import experiments as ex
    >>> model = ex.calibrate(ex.chart_from_photograph(ex.load_example("chart")), "pca")
    >>> ex.calibration_check(model).attrs["scheme"]
    'Leave-one-out check'
    """
    usable = select_usable_patches(chart, MIN_PATCH_COUNT, force)
    inputs: list[InputFile] = list(chart.attrs["inputs"])
    settings: dict[str, Any] = {"force": force, "denoise": denoise}
    if camera is not None:
        inputs += [file for file in _list_camera_files(camera) if file not in inputs]
        settings["camera"] = repr(camera)
        camera = _match_camera_to_chart(camera, chart)
    folds, scheme = _choose_folds(usable["spectra"].values)
    noise = _measure_noise(usable)
    if denoise and noise is None:
        raise CaptureError(
            f"Denoising requires at least {_MIN_PIXELS_FOR_NOISE} pixels per patch to measure the "
            f"noise; the chart has {usable.sizes.get('pixel', 1)}."
        )
    training_noise = noise.averaged(_DENOISED_PIXEL_COUNT) if denoise and noise else noise
    model = _fit_model(method, usable, camera, training_noise)
    estimate = _cross_validate(method, usable, camera, noise, folds)

    is_registered, wavelengths = isinstance(method, str), chart["wavelength"].values
    settings["method"] = method if is_registered else model.label
    settings["wavelengths"] = (
        f"{wavelengths[0]:g}–{wavelengths[-1]:g} nm in {len(wavelengths)} bands"
    )
    provenance = create_provenance(inputs, settings | chart.attrs["settings"].to_dict())
    if noise is not None:
        chart = chart.assign_attrs(notes=[*chart.attrs["notes"], _describe_noise(noise, usable)])
    check = build_check(chart, estimate, scheme, format_model_provenance(provenance))
    vars(model)["calibration_"] = CalibrationRecord(
        summary=f"{METHODS[method].title if is_registered else model.label}. {summarise(check)}",
        check=check,
        scheme=scheme,
        mismatch_warning=chart.attrs["warning"],
        conditions=chart.attrs["conditions"],
        responses=usable["responses"].values,
        noise=noise,
        denoise=denoise,
        provenance=provenance,
        warnings=chart.attrs["warnings"],
        notes=chart.attrs["notes"],
        layout=chart.attrs["layout"],
    )
    return model


def _list_camera_files(camera: Camera) -> list[InputFile]:
    curves = {"camera": camera.sensitivities, "illuminant": camera.illuminant}
    return list_input_files(
        {role: curve for role, curve in curves.items() if isinstance(curve, xr.DataArray)}
    )


def _match_camera_to_chart(camera: Camera, chart: xr.Dataset) -> Camera:
    try:
        match_channels(chart["responses"], camera.channels, "camera")
        return camera.resample(chart["wavelength"].values)
    except ValueError as error:
        raise CaptureError.from_error(error, "camera") from error


def _choose_folds(spectra: Array) -> tuple[NDArray, str]:
    """Return each patch's fold and the scheme's name. Duplicates share a fold, to avoid leakage."""
    groups = group_duplicates(spectra)
    if (group_count := groups.max() + 1) < MIN_PATCH_COUNT:
        raise ValueError(
            f"The chart must have at least {MIN_PATCH_COUNT} distinct spectra; got {group_count}."
        )
    suffix = " (repeated patches left out together)" if group_count < len(spectra) else ""
    if group_count <= _MAX_LEAVE_ONE_OUT_PATCHES:
        return groups, f"Leave-one-out check{suffix}"
    return assign_folds(groups, _FOLD_COUNT), f"{_FOLD_COUNT}-fold check{suffix}"


def _measure_noise(chart: xr.Dataset) -> PixelNoise | None:
    if "pixels" not in chart or chart.sizes["pixel"] < _MIN_PIXELS_FOR_NOISE:
        return None
    return PixelNoise.measure(chart["pixels"])


def _describe_noise(noise: PixelNoise, chart: xr.Dataset) -> str:
    white = np.quantile(chart["responses"], 0.95, axis=0)
    relative_noise = np.median(np.sqrt(noise.variance(white)) / np.maximum(white, 1e-30))
    return f"A pixel of the lightest patches has {relative_noise:.1%} of noise."


def _fit_model(
    method: Any, chart: xr.Dataset, camera: Camera | None, noise: PixelNoise | None
) -> Method:
    return fit_chart(
        method,
        chart["spectra"],
        means=chart["responses"],
        pixels=chart.get("pixels"),
        camera=camera,
        noise=noise,
        prefer_pixels=chart.attrs["conditions"].is_simulated,
    )


def _cross_validate(
    method: Any, chart: xr.Dataset, camera: Camera | None, noise: PixelNoise | None, folds: NDArray
) -> xr.DataArray:
    """Return each patch's estimate from a fit without its fold."""
    # A photograph is scored on patch means. In a simulation those would hide the sensor noise.
    is_simulated = chart.attrs["conditions"].is_simulated
    responses = chart["pixels"].isel(pixel=0) if is_simulated else chart["responses"]
    estimate = chart["spectra"].copy()
    for fold in track_progress("Checking", range(folds.max() + 1)):
        with watch_progress(lambda *_: None):  # Suppress the progress of the individual fits.
            training = chart.isel(patch=folds != fold)
            model = _fit_model(method, training, camera, noise if is_simulated else None)
        estimate[folds == fold] = model.predict(responses[folds == fold]).values
    return estimate
