"""Ridge regression from one SVD, after which solving for any γ is cheap."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from specrec_core._utils.blockwise import BLOCK_ROWS, map_in_threads
from specrec_core.equations import RANK_CUTOFF, Array

_MAX_DIRECT_SVD_ROWS = 512


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """min ‖ΦM − R‖² + γ‖M‖², stored as the SVD Φ = U·diag(s)·Vᵀ and UᵀR.

    Normal equations would square a condition number that reaches 1e16. The arrays may have leading
    axes, for a batch of problems.
    """

    singular: Array  # s
    directions: Array  # Vᵀ
    projected: Array  # UᵀR

    @classmethod
    def factorise_with_basis(cls, features: Array, spectra: Array) -> tuple[Self, Array]:
        """Return the factorised problem and U."""
        basis, singular, directions = np.linalg.svd(features, full_matrices=False)
        return cls(singular, directions, basis.mT @ spectra), basis

    @classmethod
    def factorise(cls, features: Array, spectra: Array, counts: NDArray | None = None) -> Self:
        """Return the factorised problem. `counts` is the multiplicity of each sample."""
        if counts is not None:
            is_used = counts > 0
            scale = np.sqrt(counts[is_used], dtype=float)[:, None]
            features, spectra = scale * features[is_used], scale * spectra[is_used]
        row_count, term_count = features.shape
        if row_count > max(term_count, _MAX_DIRECT_SVD_ROWS):  # QR avoids forming the tall U
            from scipy.linalg.lapack import dgemqrt, dgeqrt  # recursive: fast on tall matrices

            reflectors, factors, _ = dgeqrt(min(term_count, 32), np.asarray_chkfinite(features))
            rotated, _ = dgemqrt(reflectors, factors, spectra.T, side="R")
            features, spectra = np.triu(reflectors[:term_count]), rotated.T[:term_count]
        return cls.factorise_with_basis(features, spectra)[0]

    @classmethod
    def factorise_in_blocks(
        cls, expand: Callable[[Array], Array], responses: Array, spectra: Array
    ) -> Self:
        """Factorise `expand(responses)` in parallel blocks, without expanding all rows at once."""
        if len(responses) <= BLOCK_ROWS:
            return cls.factorise(expand(responses), spectra)

        def condense_block(index: int) -> tuple[Array, Array]:
            rows = slice(index * BLOCK_ROWS, (index + 1) * BLOCK_ROWS)
            return cls.factorise(expand(responses[rows]), spectra[rows]).condensed

        values_per_block = BLOCK_ROWS * (expand(responses[:1]).size + spectra.shape[1])
        parts = map_in_threads(
            "Fitting", condense_block, -(-len(responses) // BLOCK_ROWS), values_per_block
        )
        return cls.factorise(
            np.vstack([part[0] for part in parts]), np.vstack([part[1] for part in parts])
        )

    @classmethod
    def stack(cls, problems: Sequence[Self]) -> Self:
        """Stack problems of equal shape along a new first axis."""
        return cls(
            np.stack([problem.singular for problem in problems]),
            np.stack([problem.directions for problem in problems]),
            np.stack([problem.projected for problem in problems]),
        )

    @property
    def condensed(self) -> tuple[Array, Array]:
        """diag(s)·Vᵀ and UᵀR: an equivalent training set with one row per feature.

        Any operator's squared error on it equals that on the original samples, minus a constant.
        """
        return self.singular[..., None] * self.directions, self.projected

    def solve(self, gamma: float) -> Array:
        """Return M = (ΦᵀΦ + γI)⁻¹ΦᵀR, which at γ = 0 is pinv(Φ)·R."""
        is_used = self.singular > RANK_CUTOFF * self.singular[..., :1]
        gains = np.zeros_like(self.singular)
        np.divide(self.singular, self.singular**2 + gamma, out=gains, where=is_used)
        return self.directions.mT @ (gains[..., None] * self.projected)

    def compute_squared_errors(self, operators: Array) -> Array:
        """Return ‖ΦM − R‖² for each M, excluding the part of R outside the column space of Φ."""
        features, spectra = self.condensed
        return ((features @ operators - spectra) ** 2).sum(axis=(-2, -1))
