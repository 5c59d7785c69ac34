"""EXIF tags: transfer function, orientation and exposure."""

import math
from collections.abc import Mapping
from typing import Any

from specrec_core.io.raster.stored_image import StoredImage

EXIF_IFD = 0x8769
EXPOSURE_TAGS = {"ExposureTime": 0x829A, "ISOSpeedRatings": 0x8827, "FNumber": 0x829D}
_INTEROPERABILITY_IFD = 0xA005
_ORIENTATION_TAG, _COLOUR_SPACE_TAG, _GAMMA_TAG = 0x0112, 0xA001, 0xA500


def parse_exif_transfer(
    colour_space: Any, gamma: Any, interoperability_index: Any = None
) -> dict[str, str | float]:
    """Return the transfer function that EXIF declares, as `ColourTags.declared_transfers`."""
    if colour_space == 1:
        return {"EXIF colour space": "srgb"}
    if interoperability_index == "R03":
        return {"EXIF Adobe RGB": 563 / 256}
    return {"EXIF gamma": float(gamma)} if gamma else {}


def apply_exif_tags(image: StoredImage, exif_bytes: bytes) -> None:
    """Set the orientation and the declared transfer function of `image`, in place."""
    from PIL import Image

    exif = Image.Exif()
    exif.load(exif_bytes)
    tags: Mapping[int, Any] = exif.get_ifd(EXIF_IFD)
    interoperability = exif.get_ifd(_INTEROPERABILITY_IFD) if _INTEROPERABILITY_IFD in tags else {}
    image.tags.declared_transfers |= parse_exif_transfer(
        tags.get(_COLOUR_SPACE_TAG), tags.get(_GAMMA_TAG), interoperability.get(1)
    )
    image.orientation = exif.get(_ORIENTATION_TAG, 1)


def compute_exposure(shutter_seconds: Any, iso: Any, f_number: Any) -> float | None:
    """Return shutter time × ISO / f-number² from tag values, or None if one of the first two is 0.

    A manual lens records no f-number, which then counts as 1.
    """
    if isinstance(iso, tuple) and iso:
        iso = iso[0]  # The first item of an ISO list is the speed.
    shutter_seconds, iso, f_number = map(_parse_rational, (shutter_seconds, iso, f_number))
    exposure = shutter_seconds * iso / (f_number if f_number > 0 else 1) ** 2
    return exposure if 0 < exposure < math.inf else None


def _parse_rational(value: Any) -> float:
    if isinstance(value, tuple):  # tifffile returns (numerator, denominator).
        return value[0] / value[1] if len(value) == 2 and value[1] else 0.0
    return float(value)
