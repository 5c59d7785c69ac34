"""Base classes of ridge methods: selection of γ, and changing γ without refitting."""

from abc import abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from numbers import Real
from typing import Literal, Self

import numpy as np

from specrec_core._utils.blas import limit_blas_threads
from specrec_core._utils.blockwise import apply_in_blocks
from specrec_core._utils.progress import track_progress
from specrec_core.equations import Array
from specrec_core.methods.base import Method
from specrec_core.methods.least_squares import LeastSquares
from specrec_core.methods.pairs import Pairs
from specrec_core.methods.white_level import estimate_white_level
from specrec_core.metrics import select_error_kernel

type Gamma = float | Literal["auto"]

GAMMA_GRID = tuple(float(f"1e{power}") for power in range(-12, 4))
_MAX_VALIDATION_SAMPLES = 100_000


class RidgeMethod(Method):
    """With `gamma="auto"`, γ is the value of `GAMMA_GRID` with the lowest validation MRAE."""

    gamma: Gamma
    seed: int
    problem_: LeastSquares
    gamma_: float
    operator_: Array

    def with_gamma(self, gamma: float) -> Self:
        """Return a fitted copy with another γ. Reusing the factorisation takes microseconds.

        Parameters
        ----------
        gamma : float
            The new ridge penalty, >= 0.

        Returns
        -------
        model : Method
            Fitted to the same data.

        Examples
        --------
        >>> import specrec_core as sr
        >>> chart, camera = sr.load_reflectances("cie99"), sr.load_camera()
        >>> sr.Pseudoinverse().fit(camera.capture(chart), chart).with_gamma(0.1).gamma_
        0.1
        """
        self._require_fitted()
        model = copy(self)
        model.gamma = gamma
        model._solve(gamma)
        return model

    @abstractmethod
    def _factorise(self, training: Pairs) -> None:
        """Set `problem_`, and any other attribute that does not depend on γ."""

    def _compute_operator(self, gamma: float) -> Array:
        return self.problem_.solve(gamma)

    def _get_gamma_grid(self, training: Pairs) -> Sequence[float]:
        """Scale the grid by the squared white level, since γ is added to squared responses."""
        return (np.array(GAMMA_GRID) * estimate_white_level(training) ** 2).tolist()

    def _solve(self, gamma: Gamma) -> None:
        self.gamma_ = validate_gamma(gamma)
        self.operator_ = self._compute_operator(self.gamma_)

    @limit_blas_threads()
    def _fit(self, training: Pairs, validation: Pairs | None) -> None:
        self._factorise(training)
        if self.gamma != "auto":
            return self._solve(self.gamma)
        gammas = self._get_gamma_grid(training)
        errors = np.zeros(len(gammas))
        if validation:
            errors += self._compute_validation_errors(gammas, validation)
        else:
            for held_out in training.make_validation_masks(self.seed):
                fold_model = copy(self)
                fold_model._factorise(training.take(~held_out))
                errors += fold_model._compute_validation_errors(gammas, training.take(held_out))
        self._solve(gammas[int(errors.argmin())])

    def _compute_validation_errors(self, gammas: Sequence[float], validation: Pairs) -> Array:
        validation = validation.subsample(_MAX_VALIDATION_SAMPLES, self.seed)
        kernel, errors = select_error_kernel("mrae", len(validation)), []
        for gamma in track_progress("Choosing γ", gammas):
            self._solve(gamma)
            estimates = self.predict_pairs(validation)
            errors.append(apply_in_blocks(kernel, estimates, validation.spectra, width=None).sum())
        return np.array(errors)

    def _has_consistent_state(self) -> bool:
        expected, directions = self.problem_.solve(self.gamma_), self.problem_.directions
        return bool(
            np.allclose(np.vecdot(directions, directions), 1, rtol=0, atol=1e-9)
            and self.operator_.shape == (*expected.shape[:-1], len(self.wavelengths_))
            and np.abs(self.operator_ - expected).max() <= 1e-9 * np.abs(expected).max()
        )


@dataclass(eq=False)
class FeatureRegression(RidgeMethod):
    """r ≈ Mᵀφ(x) for fixed features φ, with M = (ΦᵀΦ + γI)⁻¹ΦᵀR (Lin, equation 4)."""

    @abstractmethod
    def _expand_features(self, responses: Array) -> Array:
        """Return Φ, as (sample, feature)."""

    def _build_problem(self, pairs: Pairs) -> LeastSquares:
        return LeastSquares.factorise_in_blocks(
            self._expand_features, pairs.responses, pairs.spectra
        )

    def _factorise(self, training: Pairs) -> None:
        self.channels_ = training.channels
        self.problem_ = self._build_problem(training)


def validate_gamma(gamma: Gamma) -> float:
    if not isinstance(gamma, Real) or not 0 <= float(gamma) < np.inf:
        raise ValueError(f"gamma must be a finite number >= 0, or 'auto'; got {gamma!r}.")
    return float(gamma)
