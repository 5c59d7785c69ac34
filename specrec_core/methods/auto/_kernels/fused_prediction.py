"""A numba kernel that computes `Auto`'s estimate and interval in one pass over tiles of pixels.

A tile fits in the CPU cache, and its pixels are columns. The network runs in float32, as it was
trained. The later steps run in float64, which keeps colour exact.
"""

from typing import NamedTuple

import numpy as np

from specrec_core._kernels.jit import compiled
from specrec_core._kernels.matmul import MATMUL_COLUMNS, multiply_transposed
from specrec_core.equations import Array
from specrec_core.methods.auto._kernels.metamer_projection import (
    MetamerConstraint,
    project_onto_metamers,
)
from specrec_core.methods.auto._kernels.perceptron import run_forward_pass

_TILE_SIZE = 320  # a multiple of MATMUL_COLUMNS; a power of two would cause cache conflicts


class ModelWeights(NamedTuple):
    """The estimate linear·x + gain·network(features). The arrays come from `pad_columns`."""

    layers: tuple[Array, ...]
    linear: Array  # (channel, wavelength)
    response_to_targets: Array  # (channel, direction)
    band_count: int


class IntervalWeights(NamedTuple):
    """The fields of a `LinearErrorModel`, scaled to give the half-width of an interval."""

    axes: Array  # (channel, component), padded
    global_weights: Array  # (component and 1, wavelength), padded
    local_weights: Array  # (2, wavelength): of the estimate's slope and curvature
    lightness_offset: float


@compiled
def predict_rows(
    model: ModelWeights,
    constraint: MetamerConstraint | None,
    interval: IntervalWeights | None,
    responses: Array,
    features: Array,
    gains: Array,
    offsets: Array,
    out: Array,
) -> None:
    """Fill each row of `out` with an estimate or, given `interval`, its lower and upper bounds.

    `features` is (feature, pixel). The (pixel, wavelength) `offsets`, unless empty, are added to
    the estimate. That is then projected onto `constraint`, or without one is clipped at zero.
    numba does not compile the branch of an argument that is None.
    """
    layers, linear, response_to_targets, band_count = model
    width = min(_TILE_SIZE, len(out) + -len(out) % MATMUL_COLUMNS)
    inputs = np.empty((len(features) + 1, width), np.float32)
    for feature in range(len(inputs)):
        for pixel in range(width):
            inputs[feature, pixel] = 1
    hidden = np.empty((2, layers[0].shape[1], width), np.float32)
    outputs = np.empty((layers[-1].shape[1], width), np.float32)
    columns, padded_spectra = np.empty((len(linear), width)), np.empty(outputs.shape)
    targets, upper = np.empty((response_to_targets.shape[1], width)), np.empty(outputs.shape)
    spectra = padded_spectra[:band_count]
    for start in range(0, len(out), _TILE_SIZE):
        rows = slice(start, start + width)
        _load_tile(responses[rows], columns)
        for feature in range(len(features)):
            values = features[feature][rows]
            for pixel in range(len(values)):
                inputs[feature, pixel] = values[pixel]
        run_forward_pass(layers, inputs, hidden, outputs)
        multiply_transposed(linear, columns, padded_spectra)
        tile_gains, tile_offsets = gains[rows], offsets[rows]
        for band in range(band_count):
            for pixel in range(len(tile_gains)):
                spectra[band, pixel] += tile_gains[pixel] * outputs[band, pixel]
        for pixel in range(len(tile_offsets)):
            for band in range(band_count):
                spectra[band, pixel] += tile_offsets[pixel, band]
        if constraint is None:
            for band in range(band_count):
                for pixel in range(width):
                    spectra[band, pixel] = max(spectra[band, pixel], 0.0)
        if constraint is not None:
            multiply_transposed(response_to_targets, columns, targets)
            project_onto_metamers(constraint, targets, spectra)
        if interval is not None:
            _compute_half_widths(interval, columns, spectra, upper)
            _convert_to_bounds(spectra.ravel(), upper.ravel())
            _store_tile(upper[:band_count], out[rows], band_count)
        _store_tile(spectra, out[rows], np.int64(0))  # a literal would compile a second version


@compiled
def _compute_half_widths(
    interval: IntervalWeights, responses: Array, spectra: Array, out: Array
) -> None:
    """The column-wise version of `LinearErrorModel.compute_error_scale`."""
    axes, global_weights, local_weights, lightness_offset = interval
    (band_count, pixel_count), component_count = spectra.shape, len(global_weights) - 1
    features, scales = np.empty((axes.shape[1], pixel_count)), np.zeros(pixel_count)
    multiply_transposed(axes, responses, features)
    for band in range(band_count):
        for pixel in range(pixel_count):
            scales[pixel] += spectra[band, pixel]
    for pixel in range(pixel_count):
        scales[pixel] = 1 / np.sqrt(max(scales[pixel] / band_count, 0.0) + lightness_offset)
        features[component_count, pixel] = 1
    for component in range(component_count):
        for pixel in range(pixel_count):
            features[component, pixel] = abs(features[component, pixel]) * scales[pixel]
    multiply_transposed(global_weights, features[: component_count + 1], out)
    for band in range(band_count):
        before, after = spectra[max(band - 1, 0)], spectra[min(band + 1, band_count - 1)]
        current, total = spectra[band], out[band]
        slope_weight, curvature_weight = local_weights[0, band], local_weights[1, band]
        for pixel in range(pixel_count):
            left, right = current[pixel] - before[pixel], after[pixel] - current[pixel]
            slope, curvature = abs(left) + abs(right), abs(right - left)
            total[pixel] += slope_weight * slope + curvature_weight * curvature


@compiled
def _convert_to_bounds(estimates: Array, half_widths: Array) -> None:
    """Overwrite `estimates` with the lower bounds, and `half_widths` with the upper bounds."""
    for i in range(len(estimates)):
        estimate, half_width = estimates[i], half_widths[i]
        estimates[i] = estimate - min(half_width, max(estimate, 0.0))
        half_widths[i] = estimate + half_width


@compiled
def _load_tile(rows: Array, columns: Array) -> None:
    """Transpose `rows` into `columns`, and fill the remaining columns with zeros."""
    for channel in range(len(columns)):
        for pixel in range(len(rows)):
            columns[channel, pixel] = rows[pixel, channel]
        for pixel in range(len(rows), columns.shape[1]):
            columns[channel, pixel] = 0


@compiled
def _store_tile(columns: Array, out: Array, first_column: int) -> None:
    """Transpose `columns` into `out[:, first_column:]`."""
    for pixel in range(len(out)):
        values = out[pixel, first_column:]
        for band in range(len(columns)):
            values[band] = columns[band, pixel]
