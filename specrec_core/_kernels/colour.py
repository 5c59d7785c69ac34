"""Compiled kernels for CIELAB, ΔE76, CIEDE2000 and 8-bit encoding."""

import math

import numpy as np
from numpy.typing import NDArray

from specrec_core._kernels.jit import compiled
from specrec_core._kernels.roots import LOG_INTERCEPT_BITS
from specrec_core.equations import Array

_INVERSE_ROOT_BITS = np.int32(LOG_INTERCEPT_BITS * 4 / 3)
_TILE_SIZE = 264  # pixels; with a power of two, the planes would conflict in the CPU cache
_COS_30, _SIN_30 = math.cos(math.radians(30)), math.sin(math.radians(30))
_COS_6, _SIN_6 = math.cos(math.radians(6)), math.sin(math.radians(6))
_COS_63, _SIN_63 = math.cos(math.radians(63)), math.sin(math.radians(63))


def compute_lab(rows: Array, weights: Array) -> Array:
    """Return `equations.cielab(rows @ weights)`, with L, a and b each contiguous."""
    return _convert_planes_to_lab(weights.T @ rows.T).T


@compiled
def _convert_planes_to_lab(planes: Array) -> Array:
    x, y, z = planes[0], planes[1], planes[2]
    for i in range(len(x)):
        x[i], y[i], z[i] = _convert_xyz_to_lab(x[i], y[i], z[i])
    return planes


@compiled(inline="always")
def _convert_xyz_to_lab(x: float, y: float, z: float) -> tuple[float, float, float]:
    x, y, z = _apply_lab_curve(x), _apply_lab_curve(y), _apply_lab_curve(z)
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)


@compiled(inline="always")
def _apply_lab_curve(value: float) -> float:
    """Return CIELAB's f(value). The cube root is a scalar `compute_roots`, so that it inlines."""
    cube = min(max(value, 0.008), 1e38)
    third_of_bits = np.int32(np.float32(np.float32(cube).view(np.int32)) * np.float32(1 / 3))
    inverse = np.float64(np.int32(_INVERSE_ROOT_BITS - third_of_bits).view(np.float32))
    for _ in range(2):
        residual = 1 - cube * (inverse * inverse * inverse)
        inverse += inverse * residual * (1 / 3 + residual * (2 / 9 + residual * (14 / 81)))
    return cube * inverse * inverse if value > (6 / 29) ** 3 else value * (841 / 108) + 4 / 29


def compute_rgb_delta_e76(weights: Array, first: Array, second: Array, out: Array) -> None:
    """Fuse `compute_lab` and `compute_delta_e76` for three channels, which is twice as fast."""
    _compute_flat_rgb_delta_e76(tuple(map(tuple, weights.T)), first.ravel(), second.ravel(), out)


@compiled
def _compute_flat_rgb_delta_e76(matrix: tuple, first: Array, second: Array, out: Array) -> None:
    for i in range(len(out)):
        l1, a1, b1 = _convert_rgb_to_lab(matrix, first[3 * i], first[3 * i + 1], first[3 * i + 2])
        l2, a2, b2 = _convert_rgb_to_lab(
            matrix, second[3 * i], second[3 * i + 1], second[3 * i + 2]
        )
        out[i] = math.sqrt((l1 - l2) ** 2 + (a1 - a2) ** 2 + (b1 - b2) ** 2)


@compiled(inline="always")
def _convert_rgb_to_lab(matrix: tuple, r: float, g: float, b: float) -> tuple[float, float, float]:
    x, y, z = matrix
    return _convert_xyz_to_lab(
        x[0] * r + x[1] * g + x[2] * b,
        y[0] * r + y[1] * g + y[2] * b,
        z[0] * r + z[1] * g + z[2] * b,
    )


@compiled
def compute_delta_e76(first: Array, second: Array, out: Array) -> None:
    for i in range(len(out)):
        lightness = first[i, 0] - second[i, 0]
        a, b = first[i, 1] - second[i, 1], first[i, 2] - second[i, 2]
        out[i] = math.sqrt(lightness * lightness + a * a + b * b)


@compiled(inline="always")
def _compute_chroma_weight(chroma: float) -> float:
    cube = chroma * chroma * chroma
    seventh = cube * cube * chroma
    return math.sqrt(seventh / (seventh + 25.0**7))


@compiled
def compute_delta_e2000(first: Array, second: Array, out: Array) -> None:
    planes = np.empty((10, _TILE_SIZE))
    for start in range(0, len(out), _TILE_SIZE):
        count = min(_TILE_SIZE, len(out) - start)
        for i in range(count):
            for axis in range(3):
                planes[axis, i] = first[start + i, axis]
                planes[3 + axis, i] = second[start + i, axis]
        _compute_delta_e2000_terms(planes.ravel(), count)
        for i in range(count):
            total, interaction, x, y = planes[6, i], planes[7, i], planes[8, i], planes[9, i]
            if y < 0 or x < -0.97:  # the rotation term is negligible for hues below 166°
                angle = np.degrees(math.atan2(-y, -x)) + 180
                total -= interaction * math.sin(
                    math.pi / 3 * math.exp(-(((angle - 275) / 25) ** 2))
                )
            out[start + i] = math.sqrt(total)


@compiled
def _compute_delta_e2000_terms(planes: Array, count: int) -> None:
    """Compute all but the rotation term. Hues are unit vectors, which avoids trigonometry.

    It reads six planes of Lab, and writes the sum of squares, the rotation's factor, and the mean
    hue. With no branch and no call, it compiles to vector instructions.
    """
    step = _TILE_SIZE
    for i in range(count):
        l1, a1, b1 = planes[i], planes[step + i], planes[2 * step + i]
        l2, a2, b2 = planes[3 * step + i], planes[4 * step + i], planes[5 * step + i]
        unscaled_chroma = (math.sqrt(a1 * a1 + b1 * b1) + math.sqrt(a2 * a2 + b2 * b2)) / 2
        a_scale = 1.5 - _compute_chroma_weight(unscaled_chroma) / 2
        a1, a2 = a1 * a_scale, a2 * a_scale
        chroma1, chroma2 = math.sqrt(a1 * a1 + b1 * b1), math.sqrt(a2 * a2 + b2 * b2)
        chroma = (chroma1 + chroma2) / 2
        offset = ((l1 + l2) / 2 - 50) ** 2
        delta_l = (l2 - l1) / (1 + 0.015 * offset / math.sqrt(20 + offset))
        delta_c = (chroma2 - chroma1) / (1 + 0.045 * chroma)
        x1, y1, x2, y2 = a1 / chroma1, b1 / chroma1, a2 / chroma2, b2 / chroma2
        cross = x1 * y2 - y1 * x2
        is_opposite = (abs(cross) < 1e-12) & (x1 * x2 + y1 * y2 < 0)
        is_first_lower = (y1 > 0) | ((y1 == 0) & (x1 > 0))
        sign = 1.0 if (is_opposite & is_first_lower) | (~is_opposite & (cross >= 0)) else -1.0
        # The sum and the rotated difference both point at the mean hue, and never both vanish.
        x, y = x1 + x2 + sign * (y2 - y1), y1 + y2 - sign * (x2 - x1)
        length = math.sqrt(x * x + y * y)
        x, y = x / length, y / length
        chord = math.sqrt(((x2 - x1) ** 2 + (y2 - y1) ** 2) * chroma1 * chroma2)
        delta_h = sign * chord / (1 + 0.015 * chroma * _compute_hue_weight(x, y))
        delta_h = delta_h if chroma1 * chroma2 > 0 else 0.0  # zero chroma gave NaN above
        planes[6 * step + i] = delta_l * delta_l + delta_c * delta_c + delta_h * delta_h
        planes[7 * step + i] = 2 * _compute_chroma_weight(chroma) * delta_c * delta_h
        planes[8 * step + i], planes[9 * step + i] = x, y


@compiled(inline="always")
def _compute_hue_weight(cos1: float, sin1: float) -> float:
    cos2, sin2 = cos1 * cos1 - sin1 * sin1, 2 * sin1 * cos1
    cos3, sin3 = cos2 * cos1 - sin2 * sin1, sin2 * cos1 + cos2 * sin1
    cos4, sin4 = cos2 * cos2 - sin2 * sin2, 2 * sin2 * cos2
    return (
        1
        - 0.17 * (cos1 * _COS_30 + sin1 * _SIN_30)
        + 0.24 * cos2
        + 0.32 * (cos3 * _COS_6 - sin3 * _SIN_6)
        - 0.20 * (cos4 * _COS_63 + sin4 * _SIN_63)
    )


@compiled
def look_up_nearest(values: Array, table: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Compiled version of `rendering.look_up_nearest`."""
    out = np.empty(len(values), np.uint8)
    for i, value in enumerate(values):
        out[i] = table[int(min(value, 1.0) * (len(table) - 1) + 0.5) if value > 0 else 0]
    return out
