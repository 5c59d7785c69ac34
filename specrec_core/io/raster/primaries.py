"""RGB primaries from a file's tags, as a matrix from linear RGB to XYZ under D50."""

import struct
from typing import Any

import numpy as np
import xarray as xr

from specrec_core.io.raster.stored_image import ColourTags

_CICP_PRIMARIES = {1: "srgb", 9: "rec2020", 12: "displayp3"}  # As numbered in ITU-T H.273.


def parse_icc_tags(profile: bytes) -> dict[bytes, bytes]:
    (count,) = struct.unpack_from(">I", profile, 128)
    table = struct.iter_unpack(">4sII", profile[132 : 132 + 12 * min(count, 100)])
    return {tag: profile[start : start + size] for tag, start, size in table}


def read_icc_primaries(profile: bytes) -> np.ndarray | None:
    """Return rows of XYZ for red, green and blue; None for a greyscale or lookup-table profile."""
    tags, names = parse_icc_tags(profile), (b"rXYZ", b"gXYZ", b"bXYZ")
    if not all(name in tags for name in names):
        return None
    return np.array([np.frombuffer(tags[name], ">i4", 3, 8) for name in names]) / 65536


def detect_primaries(tags: ColourTags, transfer_name: str) -> np.ndarray | None:
    """Return the primaries of the most specific tag, or else sRGB's if the transfer is sRGB."""
    from imagecodecs import cms_profile

    if tags.cicp is not None:
        name: Any = _CICP_PRIMARIES.get(tags.cicp[0])
        return name and read_icc_primaries(cms_profile(name))
    if tags.icc_profile:
        return read_icc_primaries(tags.icc_profile)
    if tags.chromaticities is not None:
        white, colours = tags.chromaticities[:2], tags.chromaticities[2:]
        return read_icc_primaries(cms_profile("rgb", whitepoint=white, primaries=colours, gamma=1))
    if "EXIF Adobe RGB" in tags.declared_transfers:
        return read_icc_primaries(cms_profile("adobergb"))
    return read_icc_primaries(cms_profile("srgb")) if transfer_name == "srgb" else None


def convert_primaries(image: xr.DataArray, primaries: list[float] | None) -> xr.DataArray:
    """Convert `image` from its `attrs["primaries"]` to `primaries`, if both are known."""
    current = image.attrs.get("primaries")
    if current is None or primaries is None or len(current) != len(primaries):
        return image
    if np.allclose(current, primaries, atol=1e-3):  # Profiles of one space differ by rounding.
        return image
    from scipy.linalg import block_diag

    source, target = np.reshape(current, (-1, 3, 3)), np.reshape(primaries, (-1, 3, 3))
    matrix = block_diag(*source @ np.linalg.inv(target)).astype(np.float32)
    image = image.transpose(..., "channel")
    converted = image.copy(deep=False, data=image.data @ matrix)
    return converted.assign_attrs(primaries=list(primaries))
