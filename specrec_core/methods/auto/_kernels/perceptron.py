"""Numba kernels for `Auto`'s perceptron: its training steps and its forward pass."""

import numpy as np

from specrec_core._kernels.jit import compiled
from specrec_core._kernels.matmul import multiply_transposed
from specrec_core.equations import Array


@compiled(inline="always")
def _compute_squareplus(z: float) -> float:
    """Return z + √(z² + ¼), a smooth ReLU that needs no exponential."""
    return z + np.sqrt(z * z + np.float32(0.25))


@compiled
def apply_activation(values: Array, bias: Array) -> None:
    """Overwrite the (sample, unit) `values` with squareplus(values + bias)."""
    for row in range(len(values)):
        for unit in range(len(bias)):
            values[row, unit] = _compute_squareplus(values[row, unit] + bias[unit])


@compiled
def backpropagate_activation(deltas: Array, activations: Array) -> None:
    """Multiply `deltas` by the derivative of squareplus, given its output `activations`."""
    for i in range(len(deltas)):
        square = activations[i] * activations[i]
        deltas[i] *= (square + square) / (square + np.float32(0.25))


@compiled
def apply_adam_update(
    weights: Array, gradient: Array, mean: Array, mean_square: Array, learning_rate: float
) -> None:
    for i in range(len(weights)):
        mean[i] += np.float32(0.1) * (gradient[i] - mean[i])
        mean_square[i] += np.float32(0.01) * (gradient[i] * gradient[i] - mean_square[i])
        weights[i] -= learning_rate * mean[i] / (np.sqrt(mean_square[i]) + np.float32(1e-8))


@compiled(inline="always")
def run_forward_pass(layers: tuple[Array, ...], inputs: Array, scratch: Array, out: Array) -> None:
    """Fill `out` from (feature and 1, pixel) `inputs`. `scratch` is (2, unit, pixel).

    `layers` come from `pad_columns`. A hidden layer has an extra unit, for the next layer's bias.
    """
    for depth in range(len(layers) - 1):
        activations, unit_count = scratch[depth % 2], len(layers[depth + 1]) - 1
        multiply_transposed(layers[depth], inputs, activations)
        flat = activations.ravel()
        for i in range(unit_count * activations.shape[1]):
            flat[i] = _compute_squareplus(flat[i])
        for pixel in range(activations.shape[1]):
            activations[unit_count, pixel] = 1
        inputs = activations[: unit_count + 1]
    multiply_transposed(layers[-1], inputs, out)
