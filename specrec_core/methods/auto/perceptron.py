"""A linear map plus a small multilayer perceptron, trained with Adam in NumPy."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from specrec_core._utils.progress import track_progress
from specrec_core.equations import Array
from specrec_core.methods.auto._kernels.perceptron import (
    apply_activation,
    apply_adam_update,
    backpropagate_activation,
)
from specrec_core.methods.base import Method
from specrec_core.methods.least_squares import LeastSquares
from specrec_core.methods.pairs import Pairs

_HIDDEN_UNITS = (64, 64)
_BATCH_SIZE = 128
_MAX_LEARNING_RATE = 0.015
_STEPS_PER_REPORT = 50

# Returns the gradient of the loss, given the errors of a batch and the indices of its rows.
type LossGradient = Callable[[Array, NDArray], Array]


@dataclass(eq=False)
class Perceptron(Method):
    """r = Mᵀx + gain·f(features of x), where f has two hidden layers.

    For patches, the features are square roots, the gain is 1 and the loss is each spectrum's RMS
    error, which is less sensitive to rare spectra than its square. With `relative`, for pixels, the
    features are chromaticity and log brightness, the gain is the brightness and the loss is MRAE.
    """

    steps: int = 2_000
    relative: bool = False
    seed: int = 0

    def _fit(self, training: Pairs, validation: Pairs | None) -> None:
        responses, spectra = training.responses, training.spectra
        rms = np.sqrt((responses**2).mean(axis=0))
        self.response_scale_ = np.where(rms > 0, rms, 1.0)
        features, gains = self.compute_features(responses)
        features, gains = features.T, gains[:, None]
        responses = responses / self.response_scale_
        # The small penalty prevents huge, cancelling coefficients for collinear channels.
        gamma = 1e-14 * ((responses / gains) ** 2).sum()
        self.linear_ = LeastSquares.factorise(responses / gains, spectra / gains).solve(gamma)
        targets = (spectra - responses @ self.linear_) / gains
        target_scale = max(targets.std(), 1e-100)

        centre = features.mean(axis=0)
        whitening = _compute_whitening(features - centre)
        inputs = ((features - centre) @ whitening).astype(np.float32)
        loss_gradient: LossGradient = _compute_rms_gradient
        if self.relative:
            weights = gains / np.maximum(spectra, max(1e-3 * float(spectra.max()), 1e-100))
            weights = (weights / weights.mean()).astype(np.float32)
            loss_gradient = partial(_compute_mrae_gradient, weights)
        targets, rng = (targets / target_scale).astype(np.float32), np.random.default_rng(self.seed)
        layers = _train_layers(inputs, targets, loss_gradient, self.steps, rng)
        input_weights = whitening @ layers[0][:-1]
        layers[0] = np.vstack([input_weights, layers[0][-1] - centre @ input_weights])
        self.layers_ = [layer.astype(float) for layer in layers]
        self.layers_[-1] *= target_scale

    def compute_features(self, responses: Array) -> tuple[Array, Array]:
        """Return the (feature, sample) inputs of the network, and the gain of each sample."""
        scaled = np.divide(responses.T, self.response_scale_[:, None], order="C")
        if not self.relative:
            return np.sqrt(np.maximum(scaled, 0) + 1e-3), np.ones(len(responses))
        brightness = np.abs(scaled).mean(axis=0) + 1e-4
        return np.vstack([scaled / brightness, np.log(brightness)]), brightness

    def _predict(self, responses: Array) -> Array:
        features, gains = self.compute_features(responses)
        hidden, output_layer = _compute_activations(self.layers_, features.T)[-1], self.layers_[-1]
        outputs = hidden @ output_layer[:-1] + output_layer[-1]
        return responses / self.response_scale_ @ self.linear_ + gains[:, None] * outputs


def _compute_whitening(centred: Array) -> Array:
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    return axes / np.sqrt(np.maximum(variances, 1e-4 * variances[-1] + 1e-12))


def _compute_rms_gradient(errors: Array, rows: NDArray) -> Array:
    return errors / np.sqrt(np.vecdot(errors, errors)[:, None] / errors.shape[1] + 0.03)


def _compute_mrae_gradient(weights: Array, errors: Array, rows: NDArray) -> Array:
    return np.sign(errors) * weights[rows]


def _compute_activations(layers: list[Array], inputs: Array) -> list[Array]:
    """Return `inputs` and the output of each hidden layer. A layer's last row is its bias."""
    activations = [inputs]
    for layer in layers[:-1]:
        activations.append(activations[-1] @ layer[:-1])
        apply_activation(activations[-1], layer[-1])
    return activations


def _compute_learning_rates(step_count: int) -> Array:
    """Return a linear warm-up over 10% of the steps, and then a linear decay to zero."""
    step_numbers = np.arange(1, step_count + 1)
    fractions = step_numbers / (step_count + 1)
    rates = _MAX_LEARNING_RATE * np.minimum(10 * fractions, (1 - fractions) / 0.9)
    return (rates * np.sqrt(1 - 0.99**step_numbers)).astype(np.float32)  # Adam's bias correction


def _train_layers(
    inputs: Array,
    targets: Array,
    loss_gradient: LossGradient,
    step_count: int,
    rng: np.random.Generator,
) -> list[Array]:
    widths = inputs.shape[1], *_HIDDEN_UNITS, targets.shape[1]
    shapes = [(fan_in + 1, fan_out) for fan_in, fan_out in pairwise(widths)]
    ends = np.cumsum([rows * columns for rows, columns in shapes])
    # The weights, their gradients and Adam's two moments, each as one flat vector.
    adam_state = tuple(np.zeros((4, ends[-1]), np.float32))
    layers, gradients = (
        [part.reshape(shape) for part, shape in zip(np.split(flat, ends[:-1]), shapes, strict=True)]
        for flat in adam_state[:2]
    )
    for layer in layers[:-1]:
        layer[:] = rng.normal(0, 0.5 / np.sqrt(len(layer)), layer.shape)
    batches = rng.integers(len(inputs), size=(step_count, _BATCH_SIZE))
    ones, rates = np.ones(_BATCH_SIZE, np.float32), _compute_learning_rates(step_count)
    for start in track_progress("Training", range(0, step_count, _STEPS_PER_REPORT)):
        for step, rows in enumerate(batches[start : start + _STEPS_PER_REPORT], start):
            activations = _compute_activations(layers, inputs.take(rows, axis=0))
            errors = activations[-1] @ layers[-1][:-1]
            errors += layers[-1][-1]
            errors -= targets.take(rows, axis=0)
            deltas = loss_gradient(errors, rows)
            for depth in reversed(range(len(layers))):
                np.matmul(activations[depth].T, deltas, out=gradients[depth][:-1])
                np.matmul(ones, deltas, out=gradients[depth][-1])
                if depth:
                    deltas = deltas @ layers[depth][:-1].T
                    backpropagate_activation(deltas.ravel(), activations[depth].ravel())
            apply_adam_update(*adam_state, rates[step])
    return layers
