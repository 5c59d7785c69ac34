"""A fitted polynomial regression as a block kernel."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from specrec_core.equations import Array, principal_components, pseudoinverse
from specrec_core.methods.least_squares import LeastSquares
from specrec_core.methods.polynomial_terms import Features

# The permitted float32 rounding error, as a fraction of a tile's largest output. It is lower for
# colours, because CIELAB amplifies an error in a dark pixel by a factor of 1,000.
_SPECTRUM_TOLERANCE, _COLOUR_TOLERANCE = 5e-5, 1e-6


@dataclass(frozen=True, eq=False)
class PolynomialPredictor:
    """out = [1, Φ((responses − centre) @ axes)] @ operator"""

    features: Features
    centre: Array
    axes: Array
    operator: Array
    gain: float  # the typical magnitude of an output, for responses of 1

    @classmethod
    def from_solution(
        cls, features: Features, problem: LeastSquares, operator: Array, weights: Array
    ) -> Self:
        """Return the predictor Φ(responses) @ operator @ weights. `operator` solves `problem`."""
        channel_count, (terms, spectra) = len(features.exponents[0]), problem.condensed
        power = max(float((terms[:, :channel_count] ** 2).mean()), 1e-300)
        gain = np.sqrt(((spectra @ weights) ** 2).mean() / power)
        with_constant = np.vstack([np.zeros(weights.shape[1]), operator @ weights])
        return cls(features, np.zeros(channel_count), np.eye(channel_count), with_constant, gain)

    def recentre(self, problem: LeastSquares) -> Self:
        """Return the same polynomial, expanded about the mean of the training responses.

        Along their principal axes the terms are small, with little cancellation. This is not valid
        for a root-polynomial.
        """
        from specrec_core._kernels.polynomial_evaluation import substitute_variables

        channel_count, terms = len(self.centre), problem.condensed[0]
        if terms.shape[1] == channel_count:
            return self
        # The terms R and R², RG, RB give the mean and covariance of the responses, weighted by R².
        weight, weighted = terms[:, :1], terms[:, channel_count : 2 * channel_count]
        (centre,) = pseudoinverse(weight, weighted)
        axes = principal_components(weighted - weight * centre, channel_count)
        new_terms = substitute_variables(
            self.features.program,
            _compute_product_indices(self.features),
            np.column_stack([centre, axes]),
        )
        return replace(self, centre=centre, axes=axes, operator=new_terms.T @ self.operator[1:])

    def rescale(self, unit: float) -> Self:
        """Return the predictor for responses that are `unit` times as large."""
        return replace(
            self, centre=self.centre * unit, axes=self.axes / unit, gain=self.gain / unit
        )

    def __call__(self, responses: Array, out: Array) -> None:
        """Fill `out`. Float32 output is summed in float32, twice as fast, where that is safe."""
        from specrec_core._kernels.matmul import MATMUL_COLUMNS, MATMUL_ROWS, pad_columns
        from specrec_core._kernels.polynomial_evaluation import evaluate_polynomial

        width = out.shape[1]
        is_colour = width <= max(3, len(self.centre))
        tolerance = _COLOUR_TOLERANCE if is_colour else _SPECTRUM_TOLERANCE
        multiple = MATMUL_COLUMNS if -width % MATMUL_COLUMNS < width / 4 else MATMUL_ROWS
        evaluate_polynomial(
            self.features.program,
            self.centre,
            pad_columns(self.axes),
            pad_columns(self.operator, multiple=multiple),
            self.gain,
            tolerance if out.dtype == np.float32 else 0.0,
            np.ascontiguousarray(responses),
            out,
        )


@lru_cache(maxsize=64)
def _compute_product_indices(features: Features) -> NDArray[np.int64]:
    """Return the index of term × channel, for 1 and for each term below the highest degree."""
    channel_count = len(features.exponents[0])
    terms = np.array([(0,) * channel_count, *features.exponents], dtype=int)
    indices = {tuple(term): index for index, term in enumerate(terms)}
    lower_terms = terms[terms.sum(axis=1) < terms[-1].sum()]
    identity = np.eye(channel_count, dtype=int)
    return np.array(
        [[indices[tuple(product)] for product in term + identity] for term in lower_terms]
    )
