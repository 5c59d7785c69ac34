"""Camera raw image backend, through LibRaw."""

from pathlib import Path
from typing import Any

import numpy as np

from specrec_core.colour.colorimetry import SRGB_TO_XYZ
from specrec_core.io.checks import check_image_size
from specrec_core.io.metadata import SpectralMetadata
from specrec_core.io.raster.backend_types import ImageBackend, ReadOptions
from specrec_core.io.raster.exif import compute_exposure
from specrec_core.io.raster.stored_image import ColourTags, StoredImage

_EXTENSIONS = (
    "3fr arw cr2 cr3 crw dcr dng erf fff iiq kdc mef mos mrw nef nrw orf pef raf rw2 rwl sr2 srw"
)
_SUFFIXES = tuple(f".{extension}" for extension in _EXTENSIONS.split())
_EXIF_ORIENTATION_BY_FLIP = (1, 2, 4, 3, 5, 8, 6, 7)  # Indexed by LibRaw's `flip`.
_PHOTOMETRIC_LINEAR_RAW = 34892


def open_raw(path: Path, options: ReadOptions) -> StoredImage:
    """Return the sensor channels minus the black level, with no white balance, matrix or curve."""
    import rawpy

    with rawpy.RawPy() as raw, path.open("rb") as file:
        raw.open_buffer(file)  # Given a file name, LibRaw would search for a JPEG next to it.
        check_image_size((raw.sizes.raw_height, raw.sizes.raw_width, 4), in_memory=True)
        raw.unpack()
        attrs, orientation = _read_sensor_attrs(raw), _EXIF_ORIENTATION_BY_FLIP[raw.sizes.flip]
        white_level = _read_linear_dng_white_level(path) if path.suffix.lower() == ".dng" else None
        pixels = (
            _demosaic(raw) if white_level is None else _scale_linear_dng(raw, white_level, attrs)
        )
    return StoredImage(
        pixels,
        bit_depth=16,
        metadata=SpectralMetadata(attrs=attrs),
        tags=ColourTags(declared_transfers={"raw sensor data": "linear"}),
        is_rgb=pixels.shape[2] == 3,
        orientation=orientation,
    )


def read_raw_exposure(path: Path) -> float | None:
    import rawpy

    with rawpy.RawPy() as raw, path.open("rb") as file:
        raw.open_buffer(file)
        return compute_exposure(raw.other.shutter_speed, raw.other.iso_speed, raw.other.aperture)


def _demosaic(raw: Any) -> np.ndarray:
    import rawpy

    return raw.postprocess(
        # The adaptive algorithms mix channels in ways that depend on the scene.
        demosaic_algorithm=rawpy.DemosaicAlgorithm.LINEAR,
        output_color=rawpy.ColorSpace.raw,
        user_wb=[1, 1, 1, 1],
        gamma=(1, 1),
        no_auto_bright=True,
        adjust_maximum_thr=0,
        output_bps=16,
        user_flip=0,
    )


def _read_linear_dng_white_level(path: Path) -> np.ndarray | None:
    """Return the white level of a DNG with demosaiced integer pixels; None for any other DNG."""
    import tifffile

    with tifffile.TiffFile(path) as file:
        first_page = file.pages.first
        for page in (frame.aspage() for frame in (first_page, *(first_page.pages or ()))):
            is_linear = page.photometric == _PHOTOMETRIC_LINEAR_RAW
            if is_linear and not page.subfiletype and page.sampleformat == 1:
                return np.ravel(page.tags.valueof("WhiteLevel", 2**page.bitspersample - 1))
    return None


def _scale_linear_dng(raw: Any, white_level: np.ndarray, attrs: dict[str, Any]) -> np.ndarray:
    """Return pixels with black at 0 and `white_level` at 65535, and update `attrs` to match.

    LibRaw's scaling gives the wrong white if the black level is not 0.
    """
    black_level = np.array(raw.black_level_per_channel[: raw.num_colors], np.float32)
    stored = np.atleast_3d(raw.raw_image_visible)[..., : raw.num_colors]
    span = white_level - black_level
    pixels = np.empty(stored.shape, np.uint16)
    for row, values in zip(pixels, stored, strict=True):
        row[:] = ((values - black_level) * np.float32(65535 / span)).clip(0, 65535).round()
    attrs["saturation"] = 1.0
    if "white" in attrs:  # LibRaw's white balance includes the channel spans, which are now equal.
        attrs["white"] = (attrs["white"] / span / np.max(attrs["white"] / span)).tolist()
    return pixels


def _read_sensor_attrs(raw: Any) -> dict[str, Any]:
    """Return the `saturation` attribute, and `white` and `matrix` where the file has them."""
    black_levels = raw.black_level_per_channel
    # Many sensors clip below the nominal white level, and record the actual level.
    clip_level = min(raw.camera_white_level_per_channel or [raw.white_level])
    # LibRaw scales all channels equally, so the one with the highest black level clips first.
    saturation = (clip_level - max(black_levels)) / (raw.white_level - min(black_levels))
    attrs: dict[str, Any] = {"saturation": saturation if 0.5 < saturation < 1 else 1.0}
    if raw.num_colors != 3:
        return attrs
    for gains in (raw.camera_whitebalance[:3], raw.daylight_whitebalance[:3]):
        if min(gains) > 0:
            attrs.setdefault("white", [min(gains) / gain for gain in gains])
    matrix = raw.color_matrix[:, :3]
    if not matrix.any() and raw.rgb_xyz_matrix.any():
        srgb_to_camera = raw.rgb_xyz_matrix[:3] @ SRGB_TO_XYZ.T
        matrix = np.linalg.inv(srgb_to_camera / srgb_to_camera.sum(axis=1, keepdims=True))
    if matrix.any():
        attrs["matrix"] = matrix.ravel().tolist()
    return attrs


IMAGE_BACKEND = ImageBackend(
    "camera raw",
    can_open=lambda signature: signature.suffix in _SUFFIXES,
    open=open_raw,
    directory_suffixes=_SUFFIXES,
    read_exposure=read_raw_exposure,
)
