"""Dark-frame and flat-field correction, and the capture conditions of a photograph."""

from typing import Any, Literal

import numpy as np
import xarray as xr

from specrec_core._utils.validation import match_channels
from specrec_core.calibration.errors import CaptureError, describe_input, get_file_names
from specrec_core.calibration.image_sampling import (
    as_photograph,
    get_finite_pixels,
    is_clipped,
    sample_rows,
)
from specrec_core.calibration.records import CaptureConditions, ToneCurve
from specrec_core.calibration.tone_curve import apply_tone_curve, get_file_transfer
from specrec_core.io.raster.orientation import match_orientation
from specrec_core.io.raster.primaries import convert_primaries

type Frames = dict[str, xr.DataArray]  # by role: "photograph", then optionally "dark" and "flat"

FRAME_LABELS = {"photograph": "photograph", "dark": "dark frame", "flat": "flat field"}
_MIN_FLAT_LEVEL = 0.01  # fraction of its median; dividing by less would only amplify noise
_ENCODING_ATTRS = ("transfer", "transfer_source", "primaries", "saturation")


def correct(
    image: xr.DataArray, dark: xr.DataArray | None = None, flat: xr.DataArray | None = None
) -> xr.DataArray:
    """Remove the black level and uneven illumination: (image − dark) / (flat − dark).

    Parameters
    ----------
    image : (y, x, channel) linear light
    dark : a photograph taken with the lens capped
    flat : a photograph of a uniform white board. Both frames are matched to the image's sensor
        pixels, whatever their EXIF rotation, and to its ICC primaries

    Returns
    -------
    corrected : (y, x, channel). Dask-backed input stays lazy, and NaN stays NaN

    >>> import xarray as xr
    >>> from specrec_core.experiments import correct
    >>> frame = lambda *values: xr.DataArray([[[v] for v in values]], dims=("y", "x", "channel"))
    >>> correct(frame(0.5, 0.3), dark=frame(0.1, 0.1), flat=frame(0.9, 0.5)).values.ravel().round(6)
    array([0.5, 0.5])
    """
    frames = orient_and_validate_frames(image, dark, flat)
    return compute_responses(frames, None, image.attrs.get("primaries"))


def orient_and_validate_frames(
    image: xr.DataArray, dark: xr.DataArray | None, flat: xr.DataArray | None
) -> Frames:
    """Return the frames on the pixel grid of `image`. Raise CaptureError for an unusable one."""
    image = as_photograph(image)
    frames = {"photograph": image}
    black_level = np.zeros(())
    if dark is not None:
        frames["dark"] = _match_frame(dark, image, "dark")
        black_level = sample_rows(frames["dark"]).values
        pixels = get_finite_pixels(sample_rows(image))
        if pixels.size and np.nanmean(black_level) > 0.99 * pixels.mean():
            raise CaptureError(
                f"The {describe_input('dark frame', dark)} must be darker than the "
                f"{describe_input('photograph', image)}; got means of "
                f"{np.nanmean(black_level):.3g} and {pixels.mean():.3g}. Take it with the lens "
                "capped, and check that it is not swapped with another file.",
                "dark",
            )
    if flat is not None:
        frames["flat"] = _match_frame(flat, image, "flat")
        rows, name = sample_rows(frames["flat"]), describe_input("flat field", flat)
        if (clipped_fraction := is_clipped(rows.values, flat).mean()) > 0.02:
            raise CaptureError(
                f"{clipped_fraction:.0%} of the {name} is clipped, and the limit is 2%. "
                "Take it again with less exposure.",
                "flat",
            )
        if not ((medians := _compute_channel_medians(rows - black_level)) > 0).all():
            raise CaptureError(
                f"The {name} is black in channel {image['channel'].values[medians.argmin()]}. "
                "It must be a photograph of a uniform white board.",
                "flat",
            )
    return frames


def compute_responses(
    frames: Frames, tone_curve: ToneCurve | None, primaries: list[float] | None
) -> xr.DataArray:
    """Linearise each frame with `tone_curve`, convert it to `primaries`, and apply the frames."""
    linear = {
        role: convert_primaries(apply_tone_curve(frame, tone_curve), primaries)
        for role, frame in frames.items()
    }
    image = linear["photograph"]
    values = apply_dark_and_flat(image.dims, **{role: frame.data for role, frame in linear.items()})
    return image.copy(deep=False, data=values)


def apply_dark_and_flat(dims: Any, photograph: Any, dark: Any = None, flat: Any = None) -> Any:
    """Return (photograph − dark) / (flat − dark), for NumPy or Dask arrays along `dims`."""
    if dark is not None:
        photograph = photograph.astype(np.result_type(photograph, np.float32), copy=False) - dark
    if flat is None:
        return photograph
    gain = flat if dark is None else flat.astype(photograph.dtype, copy=False) - dark
    medians = 1e-30
    if "y" in dims:
        medians = _compute_channel_medians(sample_rows(xr.DataArray(gain, dims=dims)))
    return photograph / np.maximum(gain, _MIN_FLAT_LEVEL * medians)


def read_capture_conditions(frames: Frames) -> CaptureConditions:
    image = frames["photograph"]
    exposures = _get_exposures(image)
    if "flat" in frames:  # Dividing by the flat field also divides by its exposure.
        flat_exposures = _get_exposures(frames["flat"])
        is_comparable = len(exposures) == len(flat_exposures)
        exposures = exposures / flat_exposures if is_comparable else exposures[:0]
    return CaptureConditions(
        has_dark_frame="dark" in frames,
        has_flat_field="flat" in frames,
        exposures=exposures.tolist(),
        transfer="{} ({})".format(*get_file_transfer(image)) if "transfer" in image.attrs else "",
        primaries=image.attrs.get("primaries"),
        file_names=get_file_names(image),
        encoding_attrs=get_encoding_attrs(frames),
    )


def get_encoding_attrs(frames: Frames) -> dict[str, dict[str, Any]]:
    """Return the attrs of each frame that `compute_responses` reads."""
    return {
        role: {key: frame.attrs[key] for key in _ENCODING_ATTRS if key in frame.attrs}
        for role, frame in frames.items()
    }


def _get_exposures(frame: xr.DataArray) -> np.ndarray:
    return np.array(frame.attrs.get("exposure", []), dtype=float, ndmin=1)


def _compute_channel_medians(rows: xr.DataArray) -> Any:
    pixels = get_finite_pixels(rows)
    return np.median(pixels, axis=0) if len(pixels) else np.zeros(rows.sizes["channel"], rows.dtype)


def _match_frame(
    frame: xr.DataArray, image: xr.DataArray, role: Literal["dark", "flat"]
) -> xr.DataArray:
    """Return `frame` in the orientation and channel order of `image`."""
    frame = as_photograph(frame, FRAME_LABELS[role])
    oriented = match_orientation(frame, image)
    # A frame that was saved upright without its orientation tag matches the image unrotated.
    frame = oriented if oriented.shape == image.shape else frame
    if frame.shape != image.shape:
        actual, expected = (
            f"{width} × {height} pixels in {channel_count} channels"
            for height, width, channel_count in (frame.shape, image.shape)
        )
        raise CaptureError(
            f"The {describe_input(FRAME_LABELS[role], frame)} has {actual} and the "
            f"{describe_input('photograph', image)} {expected}. "
            "Take both with the same camera, and do not crop or rotate them.",
            role,
        )
    return match_channels(frame, image["channel"].values, "photograph")
