"""Gaussian-process regression on the residuals of the linear operator."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from specrec_core import equations
from specrec_core._utils.blas import limit_blas_threads
from specrec_core._utils.progress import track_progress
from specrec_core.equations import Array
from specrec_core.methods.base import Method
from specrec_core.methods.pairs import Pairs

LENGTH_GRID = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
NOISE_GRID = tuple(float(f"1e{power}") for power in range(-8, 2))
_MAX_SELECTION_SAMPLES = 400


@dataclass(eq=False)
class GaussianProcess(Method):
    """r = Θx + k(x, X)·(k(X, X) + σ²I)⁻¹(R − ΘX), with k = exp(−‖x − x′‖² / 2ℓ²).

    The process models the residuals of the pseudo-inverse Θ, so far from the training responses X
    the estimate falls back to that of Θ.

    Parameters
    ----------
    length : float, optional
        ℓ, in units of the training responses' RMS distance from their mean.
    noise : float, optional
        σ², as a fraction of the process's variance. If `length` or `noise` is None, it is selected
        by leave-one-out error.
    most_samples : int
        The process is fitted on at most this many, drawn at random. The time to fit grows with its
        cube, and the time to predict in proportion.
    seed : int
        Seeds that draw.

    Attributes
    ----------
    length_, noise_
        The values that were used.

    Examples
    --------
    >>> import specrec_core as sr
    >>> chart, camera = sr.load_reflectances("aces190"), sr.load_camera()
    >>> pair = camera.capture(chart), chart
    >>> sr.GaussianProcess().fit(*pair).score(*pair) > sr.Pseudoinverse().fit(*pair).score(*pair)
    True
    """

    length: float | None = None
    noise: float | None = None
    most_samples: int = 1_500
    seed: int = 0

    @property
    def label(self) -> str:
        return "GP"

    @limit_blas_threads()
    def _fit(self, training: Pairs, validation: Pairs | None) -> None:
        for name in ("length", "noise", "most_samples"):
            if (value := getattr(self, name)) is not None and not 0 < value < np.inf:
                raise ValueError(f"{name} must be a finite number > 0; got {value}.")
        self.operator_ = equations.pseudoinverse(training.responses, training.spectra)
        self.spread_ = float(np.sqrt(training.responses.var(axis=0).sum())) or 1.0
        subset = training.subsample(min(self.most_samples, _MAX_SELECTION_SAMPLES), self.seed)
        self.length_, self.noise_ = self._select_hyperparameters(subset)
        self.points_, residuals = self._compute_inputs_and_residuals(
            training.subsample(self.most_samples, self.seed)
        )
        self.coefficients_ = equations.gaussian_process(
            self.points_, residuals, self.length_, self.noise_
        )

    def _predict(self, responses: Array) -> Array:
        covariances = equations.gaussian_kernel(
            responses / self.spread_, self.points_, self.length_
        )
        return responses @ self.operator_ + covariances @ self.coefficients_

    def _compute_inputs_and_residuals(self, pairs: Pairs) -> tuple[Array, Array]:
        return pairs.responses / self.spread_, pairs.spectra - pairs.responses @ self.operator_

    def _select_hyperparameters(self, pairs: Pairs) -> tuple[float, float]:
        """Return the (length, noise) with the lowest leave-one-out error.

        A sample's residual is its row of K⁻¹R, divided by its diagonal entry of K⁻¹.
        """
        lengths = LENGTH_GRID if self.length is None else (self.length,)
        noises = NOISE_GRID if self.noise is None else (self.noise,)
        # Drop duplicates, which would make the leave-one-out error too low.
        distinct = np.unique(pairs.spectra, axis=0, return_index=True)[1]
        points, residuals = self._compute_inputs_and_residuals(pairs.take(np.sort(distinct)))
        errors = []
        for length in track_progress("Choosing the length", lengths):
            eigenvalues, eigenvectors = np.linalg.eigh(
                equations.gaussian_kernel(points, points, length)
            )
            rotated = eigenvectors.T @ residuals
            for noise in noises:
                inverse = eigenvectors / (eigenvalues.clip(0) + noise)
                loo_residuals = inverse @ rotated / np.vecdot(inverse, eigenvectors)[:, None]
                errors.append(np.linalg.norm(loo_residuals, axis=1).mean())
        return list(product(lengths, noises))[np.argmin(errors)]
