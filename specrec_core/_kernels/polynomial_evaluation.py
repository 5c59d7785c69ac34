"""Prediction kernel of polynomial regression. It holds the terms of one tile of pixels only."""

import numpy as np
from numpy.typing import NDArray

from specrec_core._kernels.jit import compiled
from specrec_core._kernels.matmul import MATMUL_COLUMNS, MATMUL_ROWS, multiply_transposed
from specrec_core._kernels.polynomial_terms import run_program
from specrec_core.equations import Array

# Pixels per tile, to fit in cache. A power of two would cause cache conflicts between rows.
_TILE_SIZE = 3 * MATMUL_ROWS * MATMUL_COLUMNS


@compiled
def substitute_variables(
    program: NDArray[np.int64], product_indices: NDArray[np.int64], affine_map: Array
) -> Array:
    """Return each term's coefficients in 1 and the terms of z, for x = `affine_map` @ (1, z).

    `product_indices[term, axis]` is the index of that term multiplied by z[axis].
    """
    channel_count = len(affine_map)
    terms = np.zeros((channel_count + len(program), 1 + channel_count + len(program)))
    for channel in range(channel_count):
        for index in range(channel_count + 1):
            terms[channel, index] = affine_map[channel, index]
    for step in range(len(program)):
        result, operand = terms[program[step, 1]], terms[program[step, 2]]
        factor = affine_map[program[step, 3]]
        for index in range(len(product_indices)):
            result[index] += operand[index] * factor[0]
            for axis in range(channel_count):
                result[product_indices[index, axis]] += operand[index] * factor[1 + axis]
    return terms


@compiled
def evaluate_polynomial(
    program: NDArray[np.int64],
    centre: Array,
    axes: Array,
    operator: Array,
    gain: float,
    tolerance: float,
    responses: Array,
    out: Array,
) -> None:
    """Set `out` to [1, Φ((responses − centre) @ axes)] @ operator.

    A tile is summed in float32 if its estimated rounding error is below `tolerance` times its
    largest output, which is estimated from `gain`. A `tolerance` of 0 forces float64.
    """
    channel_count = len(centre)
    tile_size = min(_TILE_SIZE, len(out) + -len(out) % (MATMUL_ROWS * MATMUL_COLUMNS))
    slot_count = 1 + channel_count + len(program)
    centred, rotated = np.zeros((channel_count, tile_size)), np.empty((axes.shape[1], tile_size))
    coordinates = rotated[:channel_count]  # without the padding
    float64_workspace = _allocate_workspace(operator, slot_count, tile_size)
    float32_workspace = _allocate_workspace(operator.astype(np.float32), slot_count, tile_size)
    coefficients = np.array([_compute_max_abs(row) for row in operator])  # each term's largest
    for start in range(0, len(out), _TILE_SIZE):
        pixels = responses[start : start + tile_size]
        for channel in range(channel_count):
            for i in range(len(pixels)):
                centred[channel, i] = pixels[i, channel] - centre[channel]
        multiply_transposed(axes, centred, rotated)
        max_error = tolerance and tolerance * min(gain * _compute_max_abs(pixels.reshape(-1)), 1.0)
        tile_out = out[start : start + tile_size]
        if max_error and _estimate_float32_error(program, coefficients, coordinates) < max_error:
            _sum_terms(program, coordinates, *float32_workspace, tile_out)
        else:
            _sum_terms(program, coordinates, *float64_workspace, tile_out)


@compiled
def _allocate_workspace(
    operator: Array, slot_count: int, tile_size: int
) -> tuple[Array, Array, Array]:
    """Return a copy of `operator` and buffers for terms and sums, aligned to cache lines."""
    term_count, width = operator.shape
    memory = np.ones((slot_count + width) * tile_size + term_count * width + 16, operator.dtype)
    terms_start = (64 - np.int64(memory.ctypes.data % 64)) // memory.itemsize
    sums_start = terms_start + slot_count * tile_size
    operator_start = sums_start + width * tile_size
    aligned = memory[operator_start : operator_start + term_count * width].reshape(
        term_count, width
    )
    _copy_top_left(operator, aligned)
    return (
        aligned,
        memory[terms_start:sums_start].reshape(slot_count, tile_size),
        memory[sums_start:operator_start].reshape(width, tile_size),
    )


@compiled
def _estimate_float32_error(
    program: NDArray[np.int64], max_coefficients: Array, coordinates: Array
) -> float:
    """Estimate the rounding error from the largest terms that `coordinates` can produce."""
    max_terms = np.ones((1 + len(coordinates) + len(program), 1))
    for axis in range(len(coordinates)):
        max_terms[1 + axis, 0] = _compute_max_abs(coordinates[axis])
    run_program(program, max_terms[1:])
    total = 0.0
    for term in range(len(max_coefficients)):
        total += max_terms[term, 0] * max_coefficients[term]
    return total * 2.0**-24


@compiled
def _compute_max_abs(values: Array) -> float:
    """Compare bit patterns, which sort as the magnitudes do, since integer max vectorises."""
    bits, largest = values.view(np.int64), 0
    for i in range(len(bits)):
        largest = max(largest, bits[i] & (2**63 - 1))
    return np.int64(largest).view(np.float64)


@compiled
def _sum_terms(
    program: NDArray[np.int64],
    coordinates: Array,
    operator: Array,
    slots: Array,
    sums: Array,
    out: Array,
) -> None:
    for axis in range(len(coordinates)):
        for i in range(coordinates.shape[1]):
            slots[1 + axis, i] = coordinates[axis, i]
    run_program(program, slots[1:])
    if len(sums) % MATMUL_COLUMNS == 0:  # a pixel's outputs fill whole vectors: no transpose
        by_pixel = sums.reshape(-1, len(sums))
        multiply_transposed(slots[: len(operator)], operator, by_pixel)
        _copy_top_left(by_pixel, out)
    else:
        multiply_transposed(operator, slots[: len(operator)], sums)
        _copy_top_left(sums.T, out)


@compiled
def _copy_top_left(values: Array, out: Array) -> None:
    for row in range(len(out)):
        for column in range(out.shape[1]):
            out[row, column] = values[row, column]
