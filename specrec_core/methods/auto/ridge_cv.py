"""Ridge regression with closed-form cross-validation of its penalty."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from specrec_core.equations import Array
from specrec_core.methods.least_squares import LeastSquares

_RELATIVE_PENALTIES = 10.0 ** np.arange(-12, 0)  # fractions of the features' total power


class RidgeCVResult(NamedTuple):
    operator: Array  # (feature, target), fitted on all samples
    held_out: Array  # (sample, target), each row predicted without its fold
    penalty: float  # the selected γ


def fit_ridge_cv(features: Array, targets: Array, folds: NDArray) -> RidgeCVResult:
    """Fit with the penalty of lowest held-out error. `folds` holds each sample's fold index."""
    problem, basis = LeastSquares.factorise_with_basis(features, targets)
    power = problem.singular**2
    penalties = _RELATIVE_PENALTIES * max(float(power.sum()), 1e-200)
    # A fold's held-out residual is (I − H)⁻¹ times its fitted residual, where H is its block of
    # the hat matrix. The Woodbury identity inverts whichever of the two sides is smaller.
    shrinkage = (power / (power + penalties[:, None]))[:, :, None]
    residuals = targets - basis @ (shrinkage * problem.projected)
    for fold in np.unique(folds):
        rows = folds == fold
        block, fitted = basis[rows], residuals[:, rows]
        shrunk = shrinkage * block.T
        if len(block) <= len(power):
            residuals[:, rows] = np.linalg.solve(np.eye(len(block)) - block @ shrunk, fitted)
        else:
            inner = np.eye(len(power)) - shrunk @ block
            residuals[:, rows] += block @ np.linalg.solve(inner, shrunk @ fitted)
    best = (residuals**2).sum(axis=(1, 2)).argmin()
    penalty = float(penalties[best])
    return RidgeCVResult(problem.solve(penalty), targets - residuals[best], penalty)
