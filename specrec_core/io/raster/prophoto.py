"""ProPhoto RGB (ROMM RGB, ISO 22028-2) with a gamma of 1.8, and its ICC profile."""

import struct

import numpy as np
from numpy.typing import ArrayLike

_GAMMA = 461 / 256  # The closest value to 1.8 that a version 2 profile can represent.
_D50 = np.array([0.9642, 1.0, 0.8249])  # The white point of every ICC profile.
_CHROMATICITIES = np.array([[0.7347, 0.2653, 0], [0.1596, 0.8404, 0], [0.0366, 0.0001, 0.9633]])
_PROPHOTO_TO_XYZ = _CHROMATICITIES * np.linalg.solve(_CHROMATICITIES.T, _D50)[:, None]
RELATIVE_XYZ_TO_PROPHOTO = _D50[:, None] * np.linalg.inv(_PROPHOTO_TO_XYZ)


def encode_uint16(linear: np.ndarray) -> np.ndarray:
    """Return `linear` gamma-encoded in 16 bits. Values are clipped to 0–1, and NaN becomes 0."""
    clipped = np.fmin(np.fmax(linear, 0), 1)
    return (65535 * clipped ** (1 / _GAMMA) + 0.5).astype("<u2")


def build_icc_profile() -> bytes:
    """Return a version 2.1 display profile, the version with the widest support.

    `imagecodecs.cms_profile` writes only version 4, under the name "RGB built-in".
    """
    name = b"ProPhoto RGB\0"
    curve = b"curv" + struct.pack(">4xIH", 1, round(256 * _GAMMA))
    tags = {
        b"desc": b"desc" + struct.pack(">4xI", len(name)) + name + bytes(78),
        b"cprt": b"text" + bytes(4) + b"No copyright\0",
        b"wtpt": b"XYZ " + bytes(4) + _pack_fixed_point(_D50),
    }
    for letter, xyz in zip((b"r", b"g", b"b"), _PROPHOTO_TO_XYZ, strict=True):
        tags[letter + b"XYZ"] = b"XYZ " + bytes(4) + _pack_fixed_point(xyz)
        tags[letter + b"TRC"] = curve
    table, body = struct.pack(">I", len(tags)), b""
    body_offset = 132 + 12 * len(tags)
    for tag, data in tags.items():
        table += struct.pack(">4sII", tag, body_offset + len(body), len(data))
        body += data + bytes(-len(data) % 4)
    version, date = 0x02100000, (2027, 1, 1, 0, 0, 0)  # A fixed date keeps files reproducible.
    header = struct.pack(
        ">I4xI12s6H4s28x", body_offset + len(body), version, b"mntrRGB XYZ ", *date, b"acsp"
    )
    return (header + _pack_fixed_point(_D50)).ljust(128, b"\0") + table + body


def _pack_fixed_point(values: ArrayLike) -> bytes:
    return np.round(np.multiply(values, 65536)).astype(">i4").tobytes()
