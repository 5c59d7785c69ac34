"""Goodness of fit between a chart's responses and its spectra, for an unknown linear camera.

Each patch is predicted by the camera with smooth sensitivities that fits the other patches. These
leave-one-out residuals select the chart's orientation, its tone curve and its outlier patches.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from specrec_core.equations import Array, pseudoinverse
from specrec_core.methods.auto.augmentation import compute_matern_basis
from specrec_core.methods.least_squares import LeastSquares

MIN_PATCH_COUNT = 6
MIN_PATCHES_FOR_VALIDATION = 12  # with fewer, the other patches cannot identify an outlier
MAX_MISFIT = 0.5  # above this, the responses do not belong to the spectra
_PENALTIES = 10.0 ** np.array([-8, -6, -5, -4, -3, -2])  # fractions of the features' total power
_DARK_FLOOR = 0.1  # fraction of white; errors are relative to the patch's level plus this floor
_MIN_OUTLIER_RATIO = 4.5  # relative to the median patch's error
_MIN_OUTLIER_ERROR = 0.08  # fraction of the patch's level
_MAX_MASKED_OUTLIERS = 4  # outliers that may mask each other


@dataclass(frozen=True, eq=False)
class LinearCameraModel:
    """Leave-one-out ridge regression from fixed spectra to any (patch, channel) responses."""

    weights: Array  # (patch, 1)
    basis: Array  # (patch, component)
    shrinkage: Array  # (penalty, component, 1)
    residual_freedom: Array  # (penalty, patch, 1): 1 - leverage
    illumination_basis: Array | None  # (term, patch, 1): spatial variation over the chart

    @classmethod
    def from_spectra(cls, spectra: xr.DataArray, centres: Array | None = None) -> Self:
        """Factorise `spectra`. The (patch, xy) `centres` enable a model of uneven illumination."""
        values = spectra.values / max(np.abs(spectra.values).mean(axis=1).max(), 1e-30)
        weights = 1 / (np.abs(values).mean(axis=1, keepdims=True) + _DARK_FLOOR)
        smooth = values @ compute_matern_basis(spectra["wavelength"].values, 40).T
        features = weights * np.column_stack([smooth, np.full(len(smooth), np.abs(smooth).max())])
        problem, basis = LeastSquares.factorise_with_basis(features, weights)
        power = problem.singular**2
        shrinkage = (power / (power + _PENALTIES[:, None] * power.sum()))[..., None]
        illumination_basis = None
        if centres is not None and len(centres) >= MIN_PATCHES_FOR_VALIDATION:
            x, y = ((centres - centres.mean(axis=0)) / np.ptp(centres, axis=0).max()).T
            terms = np.array([x, y, x * x + y * y])[..., None]
            illumination_basis = terms - terms.mean(axis=1, keepdims=True)
        return cls(weights, basis, shrinkage, 1 - basis**2 @ shrinkage, illumination_basis)

    def compute_residuals(self, responses: Array) -> tuple[Array, Array]:
        """Return `responses` minus their predictions, and the factor that standardises each."""
        white, gain = _estimate_white_level(responses), self.estimate_illumination_gain(responses)
        residuals = self._cross_validate(responses * gain / white) / gain
        penalty = (residuals**2).sum(axis=(1, 2)).argmin()
        precision = self.weights * np.sqrt(self.residual_freedom[penalty])
        return residuals[penalty] * white / self.weights, precision

    def estimate_illumination_gain(self, responses: Array) -> Array | float:
        """Return the factor for each patch that best compensates for uneven illumination."""
        if (terms := self.illumination_basis) is None:
            return 1
        normalised = responses / _estimate_white_level(responses)
        residuals = self._cross_validate(normalised)
        penalty = (residuals**2).sum(axis=(1, 2)).argmin()
        jacobian = self._cross_validate(terms * normalised)[:, penalty].reshape(len(terms), -1)
        coefficients = pseudoinverse(jacobian.T, -residuals[penalty].reshape(-1, 1), 1e-3)
        return (1 + np.tensordot(coefficients[:, 0], terms, 1)).clip(0.3, 3)

    def compute_misfit(self, responses: Array) -> Array:
        """Return the unexplained fraction of the variation in each (..., patch, channel) table."""
        mean = np.average(responses, axis=-2, weights=self.weights[:, 0] ** 2, keepdims=True)
        variation = np.linalg.norm(self.weights * (responses - mean), axis=-2)[..., None, :]
        residual = np.linalg.norm(self._cross_validate(responses), axis=-2)
        is_varying = variation > 1e-6 * np.abs(mean)
        fractions = np.divide(residual, variation, out=np.ones_like(residual), where=is_varying)
        return np.median(fractions, axis=-1).min(axis=-1)

    def _cross_validate(self, responses: Array) -> Array:
        """Return the weighted leave-one-out residuals, as (..., penalty, patch, channel)."""
        weighted = (self.weights * responses)[..., None, :, :]
        fitted = self.basis @ (self.shrinkage * (self.basis.T @ weighted))
        return (weighted - fitted) / self.residual_freedom


def build_subset_model(
    spectra: xr.DataArray, centres: Array | None, indices: NDArray
) -> LinearCameraModel:
    """Return the camera model for the patches at `indices`."""
    return LinearCameraModel.from_spectra(
        spectra[indices], None if centres is None else centres[indices]
    )


def find_best_match(
    candidates: Array, spectra: xr.DataArray, centres: Array | None = None
) -> tuple[int, float]:
    """Return (index, misfit) of the (candidate, patch, channel) table that best fits `spectra`.

    The match is robust to a wrong tone curve, uneven illumination and a few outlier patches. NaN
    marks an unusable patch. `centres` is (candidate, patch, xy).
    """
    has_spectrum = np.isfinite(spectra.values).all(axis=1)
    candidates, spectra = candidates[:, has_spectrum], spectra[has_spectrum]
    is_usable = np.isfinite(candidates).all(axis=2)
    if is_usable.sum(axis=1).max(initial=0) < MIN_PATCH_COUNT:
        return 0, np.inf
    imputed = np.where(is_usable[..., None], candidates, np.median(candidates[is_usable], axis=0))
    gamma_variants = apply_candidate_gammas(imputed)
    camera = LinearCameraModel.from_spectra(spectra)
    coarse_misfits = np.array([camera.compute_misfit(variant) for variant in gamma_variants])
    matches = []
    for index in coarse_misfits.min(axis=0).argsort()[: 1 if len(spectra) > 50 else 4]:
        if (mask := is_usable[index]).sum() >= MIN_PATCH_COUNT:
            usable_centres = None if centres is None else centres[index, has_spectrum][mask]
            misfit, _ = select_gamma(gamma_variants[:, index, mask], spectra[mask], usable_centres)
            # Outlier removal also halves the misfit of mismatched spectra, so scale it by 2.
            misfit = min(2 * misfit, float(coarse_misfits[:, index].min()))
            matches.append((misfit, index))
            if misfit < MAX_MISFIT / 2:
                break
    misfit, index = min(matches, default=(np.inf, 0))
    return int(index), misfit


def apply_candidate_gammas(responses: Array) -> Array:
    """Stack `responses` unchanged, gamma-encoded and gamma-decoded along a new first axis."""
    return np.array([np.sign(responses) * np.abs(responses) ** g for g in (1, 1 / 2.2, 2.2)])


def select_gamma(
    gamma_variants: Array, spectra: xr.DataArray, centres: Array | None
) -> tuple[float, int]:
    """Return (misfit, index) of the best (gamma, patch, channel) variant, excluding outliers."""
    patch_count = len(spectra)
    trim_count = min(patch_count // 8, 4) if patch_count >= MIN_PATCHES_FOR_VALIDATION else 0
    misfits, full_model = [], LinearCameraModel.from_spectra(spectra, centres)
    for responses in gamma_variants:
        camera, inliers = full_model, np.arange(patch_count)
        for _ in range(trim_count):
            residuals, precision = camera.compute_residuals(responses[inliers])
            scores = _compute_rms(residuals * precision / _estimate_white_level(responses))
            inliers = np.delete(inliers, scores.argmax())
            camera = build_subset_model(spectra, centres, inliers)
        gain = camera.estimate_illumination_gain(responses[inliers])
        misfits.append(float(camera.compute_misfit(responses[inliers] * gain)))
    return min(misfits), int(np.argmin(misfits))


def compute_outlier_residuals(
    responses: Array, spectra: xr.DataArray, centres: Array | None = None
) -> Array:
    """Return (patch, channel) residuals for outlier patches, and 0 for inliers.

    The worst patches are removed one at a time, so that two outliers cannot mask each other. Each
    candidate is then tested against the inliers alone.
    """
    patch_count, outlier_residuals = len(responses), np.zeros_like(responses)
    if patch_count < MIN_PATCHES_FOR_VALIDATION:
        return outlier_residuals
    white = _estimate_white_level(responses)

    def score_patches(indices: NDArray) -> tuple[Array, Array, NDArray]:
        camera = build_subset_model(spectra, centres, indices)
        residuals, precision = camera.compute_residuals(responses[indices])
        errors = np.abs(residuals * precision) / white
        scores = _compute_rms(errors / (np.median(errors, axis=0) + np.median(errors) + 1e-6))
        relative = residuals / (np.abs(responses[indices] - residuals) + _DARK_FLOOR * white)
        is_extreme = scores > _MIN_OUTLIER_RATIO * np.median(scores)
        return residuals, scores, is_extreme & (_compute_rms(relative) > _MIN_OUTLIER_ERROR)

    remaining, removed, candidate_count = np.arange(patch_count), [], 0
    for step in range(min(patch_count // 5, 16)):
        _, scores, is_outlier = score_patches(remaining)
        if is_outlier[worst := scores.argmax()]:
            candidate_count = step + 1
        if step >= candidate_count + _MAX_MASKED_OUTLIERS:
            break
        removed.append(remaining[worst])
        remaining = np.delete(remaining, worst)
    inliers = np.setdiff1d(np.arange(patch_count), removed[:candidate_count])
    for patch in removed[:candidate_count]:
        residuals, _, is_outlier = score_patches(np.append(inliers, patch))
        outlier_residuals[patch] = is_outlier[-1] * residuals[-1]
    return outlier_residuals


def _estimate_white_level(responses: Array) -> Array:
    return np.maximum(np.quantile(np.abs(responses), 0.95, axis=0), 1e-30)


def _compute_rms(values: Array) -> Array:
    return np.sqrt((values**2).mean(axis=-1))
