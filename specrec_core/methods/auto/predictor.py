"""Estimates, interval bounds and random draws of a fitted `Auto`, on (pixel, channel) arrays."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from specrec_core._kernels.matmul import pad_columns
from specrec_core._utils.blas import limit_blas_threads
from specrec_core.equations import Array
from specrec_core.methods.auto._kernels.fused_prediction import (
    IntervalWeights,
    ModelWeights,
    predict_rows,
)
from specrec_core.methods.auto._kernels.metamer_projection import MetamerConstraint
from specrec_core.methods.auto.neighbour_errors import NeighbourErrorModel
from specrec_core.methods.auto.perceptron import Perceptron
from specrec_core.methods.auto.prediction_intervals import LinearErrorModel, get_quantile
from specrec_core.methods.base import Method

type ErrorModel = LinearErrorModel | NeighbourErrorModel

_BATCH_SIZE = 8_192  # pixels
_NO_OFFSETS = np.empty((0, 0))


@dataclass(frozen=True, eq=False)
class Predictor:
    """A snapshot of a fitted `Auto`, so that a later fit cannot change a lazy result.

    Each public method is a blockwise kernel that fills `out`.
    """

    network: Perceptron
    regression: Method | None
    regression_weight: float
    directions: Array  # (direction, wavelength): along these, an estimate matches its response
    response_to_targets: Array  # (channel, direction): gives the required value along each
    spike_threshold: float  # no band may exceed this only to keep the other bands >= 0

    def predict_spectra(self, responses: Array, out: Array) -> None:
        self._run_fused_kernel(responses, out)

    def integrate_spectra(self, weights: Array, responses: Array, out: Array) -> None:
        for rows, estimates in self._iterate_estimates(responses):
            out[rows] = estimates @ weights

    def predict_bounds(
        self, error_model: ErrorModel, level: float, responses: Array, out: Array
    ) -> None:
        """Fill each row of `out` with the lower bounds, followed by the upper bounds."""
        if isinstance(error_model, LinearErrorModel):
            factor = get_quantile(level, error_model.error_quantiles)
            interval = IntervalWeights(
                pad_columns(error_model.axes, extra_columns=1),
                factor * pad_columns(error_model.global_weights),
                factor * error_model.local_weights,
                error_model.lightness_offset,
            )
            return self._run_fused_kernel(responses, out, interval=interval)
        lower, upper = np.hsplit(out, 2)
        for rows, estimates in self._iterate_estimates(responses):
            half_width = error_model.compute_half_width(level, responses[rows].astype(out.dtype))
            lower[rows] = estimates - np.minimum(half_width, estimates.clip(min=0))
            upper[rows] = estimates + half_width

    def draw_spectra(
        self, error_model: ErrorModel, normals: Array, responses: Array, out: Array
    ) -> None:
        for rows, estimates in self._iterate_estimates(responses):
            if isinstance(error_model, LinearErrorModel):
                errors = error_model.draw_errors(normals, responses[rows], estimates)
            else:
                errors = error_model.draw_errors(normals, responses[rows])
            self._run_fused_kernel(responses[rows], out[rows], errors=errors)

    def _iterate_estimates(self, responses: Array) -> Iterator[tuple[slice, Array]]:
        for rows in _iterate_batches(len(responses)):
            estimates = np.empty((len(responses[rows]), self.directions.shape[1]))
            self.predict_spectra(responses[rows], estimates)
            yield rows, estimates

    @limit_blas_threads()
    def _run_fused_kernel(
        self,
        responses: Array,
        out: Array,
        interval: IntervalWeights | None = None,
        errors: Array | None = None,
    ) -> None:
        """Sum the weighted network and regression and any `errors`, and project onto a metamer."""
        network, network_weight = self.network, 1 - self.regression_weight
        *hidden_layers, output_layer = network.layers_
        scale = np.abs(output_layer).max() + 1e-300  # low radiance would underflow in float32
        band_count = self.directions.shape[1]
        model = ModelWeights(
            (
                *(pad_columns(layer, np.float32, extra_columns=1) for layer in hidden_layers),
                pad_columns(output_layer / scale, np.float32),
            ),
            pad_columns(network_weight * network.linear_ / network.response_scale_[:, None]),
            pad_columns(self.response_to_targets),
            band_count,
        )
        constraint = None
        if len(self.directions):
            constraint = MetamerConstraint.from_directions(self.directions, self.spike_threshold)
        regress = self.regression and self.regression._kernel(
            self.regression_weight * np.eye(band_count)
        )
        for rows in _iterate_batches(len(responses)):
            batch, offsets = responses[rows], _NO_OFFSETS if errors is None else errors[rows]
            if regress:
                regress(batch, regressed := np.empty((len(batch), band_count)))
                offsets = regressed if errors is None else regressed + offsets
            features, gains = network.compute_features(batch)
            gains = network_weight * scale * gains
            predict_rows(model, constraint, interval, batch, features, gains, offsets, out[rows])


def _iterate_batches(row_count: int) -> Iterator[slice]:
    return (slice(start, start + _BATCH_SIZE) for start in range(0, row_count, _BATCH_SIZE))
