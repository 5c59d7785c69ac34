"""Colours of methods, data sets and wavelengths, from Okabe and Ito's and Paul Tol's palettes."""

from collections.abc import Iterable
from functools import cache
from zlib import crc32

import numpy as np
from numpy.typing import ArrayLike

from specrec_core.colour.colorimetry import SRGB_TO_XYZ, encode_srgb
from specrec_core.methods.registry import METHODS
from specrec_data import load_builtin_table

# Legible on light and dark backgrounds. The dashboard substitutes a stronger colour per theme.
FOREGROUND_COLOUR = "#767b85"
# A thick line is visible on both backgrounds, and does not obscure thin lines above it.
TRUTH_COLOUR = "#a4a9b1"

BLUE, ORANGE, GREEN, RED, PINK = "#1f7fc1", "#d99000", "#009e73", "#d55e00", "#cc79a7"
SKY, OLIVE, PURPLE, WINE, TEAL = "#44a8e0", "#999933", "#9467d6", "#c2476f", "#44aa99"
POINT_COLOURS = (BLUE, RED, GREEN, PURPLE, ORANGE, PINK)
# For user-defined names. No built-in method has one of these colours.
_FALLBACK_COLOURS = ["#e8537a", "#5fa832", "#00a3b4", "#b8860b", "#6a6fe0"]
_FALLBACK_COLOURS += ["#e07b53", "#8a7f99", "#c23fb0", "#2f8f6f", "#d23c3c"]
_PRIMARIES = {"r": "#e0352b", "g": "#1fa33c", "b": "#3b78f0"}
_PRIMARIES |= dict(zip(("red", "green", "blue"), _PRIMARIES.values(), strict=True))

_COLOURS = {
    **{"pseudoinverse": BLUE, "pca": SKY, "non-averaged": TEAL, "bootstrap": RED},
    **{"polynomial": ORANGE, "root-polynomial": PINK, "aplus": GREEN, "hscnn": WINE},
    **{"colour-exact": OLIVE, "auto": PURPLE, "bootstrap-on-test": WINE},
    **{"wiener": "#a9745b", "matrix-r": "#6f8fa8", "gaussian-process": "#c455c4"},
    **{"aces190": BLUE, "cie99": RED, "colorchecker24": PINK, "leaves": GREEN, "flowers": PURPLE},
    **{"soils": OLIVE, "built": SKY, "munsell": ORANGE, "colorchecker_dc": BLUE, "kremer": RED},
    **{"artists": PINK, "restoration": SKY, "colorchecker_sg": TEAL},
}
_LABEL_TO_NAME = {"LR": "pseudoinverse", "PR6": "polynomial", "RPR6": "root-polynomial"}
_LABEL_TO_NAME |= {"A+": "aplus", "HSCNN-R": "hscnn", "Wiener": "wiener", "Matrix R": "matrix-r"}
_LABEL_TO_NAME |= {"GP": "gaussian-process"}


def get_colour(name: str) -> str:
    """Return the colour of a method or data set. An unknown `name` is hashed to a fallback."""
    titles = {entry.title: registered for registered, entry in METHODS.items()}
    key = (titles | _LABEL_TO_NAME).get(name, name).split(" (")[0]
    return _COLOURS.get(key, _FALLBACK_COLOURS[crc32(key.encode()) % len(_FALLBACK_COLOURS)])


def assign_colours(names: Iterable[str]) -> list[str]:
    """Return `get_colour` of each name, resolving collisions with the next unused fallback."""
    texts, assigned = [str(name) for name in names], dict[str, str]()
    for name in sorted(set(texts)):
        colour = get_colour(name)
        if colour in _FALLBACK_COLOURS:
            start = _FALLBACK_COLOURS.index(colour)
            candidates = _FALLBACK_COLOURS[start:] + _FALLBACK_COLOURS
            colour = next((other for other in candidates if other not in assigned.values()), colour)
        assigned[name] = colour
    return [assigned[name] for name in texts]


def to_hex_colours(srgb: ArrayLike) -> list[str]:
    """Convert encoded `srgb` (0–1, along the last axis) to a flat list of "#rrggbb"."""
    levels = (
        np.rint(255 * np.nan_to_num(np.asarray(srgb)).clip(0, 1)).astype(np.uint8).reshape(-1, 3)
    )
    return ["#" + row.tobytes().hex() for row in levels]


def to_line_colours(srgb: ArrayLike) -> list[str]:
    """Return hex colours with `srgb` compressed, so that they are visible on white and black."""
    return to_hex_colours(0.2 + 0.66 * np.nan_to_num(np.asarray(srgb), nan=0.5))


def get_channel_colours(channels: Iterable[object], defaults: Iterable[str]) -> list[str]:
    """Return red, green and blue for `channels` so named, and `defaults` for the others."""
    pairs = zip(channels, defaults, strict=True)
    return [_PRIMARIES.get(str(name).lower(), colour) for name, colour in pairs]


def get_wavelength_colours(wavelengths: ArrayLike) -> list[str]:
    grid, srgb = _compute_spectrum_srgb()
    return to_hex_colours(
        np.transpose([np.interp(np.asarray(wavelengths), grid, channel) for channel in srgb])
    )


@cache
def _compute_spectrum_srgb() -> tuple[np.ndarray, np.ndarray]:
    observer = load_builtin_table("cie/observer", "wavelength", "xyz")
    linear = np.clip(observer.values @ np.linalg.inv(SRGB_TO_XYZ), 0, None)
    # Partly normalise brightness, so that the ends of the spectrum are dim but not black.
    linear /= 1.6 * np.maximum(linear.max(axis=1, keepdims=True), 1e-9) ** 0.55
    return observer["wavelength"].values, encode_srgb(linear).T


def get_point_colours(count: int) -> list[str]:
    return [POINT_COLOURS[index % len(POINT_COLOURS)] for index in range(count)]
