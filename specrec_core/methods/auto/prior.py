"""Loading, filtering and resampling of the prior: reflectances added to `Auto`'s training set."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from specrec_core._utils.validation import get_wavelengths, require_finite
from specrec_core.datasets.catalogue import load_reflectances
from specrec_core.equations import Array
from specrec_core.methods.auto.augmentation import interpolate_rows

type Prior = bool | Sequence[str] | xr.DataArray

_DEFAULT_PRIOR_SETS = ("aces190", "cie99")
# RMS differences that resampling or rounding can cause in a spectrum, and that float32 can cause.
_RESAMPLING_TOLERANCE, _FLOAT32_TOLERANCE = 0.003, 1e-6
_BLOCK_SIZE = 4_096


def load_prior(prior: Prior) -> xr.DataArray | None:
    """Return the (patch, wavelength) reflectances that the setting `prior` selects, if any."""
    if isinstance(prior, xr.DataArray):
        get_wavelengths(prior, "prior's spectra")
        require_finite(prior.values, "prior's spectra")
        return prior.transpose("patch", "wavelength") if prior.size else None
    if not prior:
        return None
    if isinstance(prior, bool):
        return _load_default_prior()
    if not isinstance(prior, Sequence):
        raise TypeError(f"prior must be True, False, names of sets or spectra; got {prior!r}.")
    return load_reflectances(*([prior] if isinstance(prior, str) else prior))


@cache
def _load_default_prior() -> xr.DataArray:
    return load_reflectances(*_DEFAULT_PRIOR_SETS)


def exclude_scored_spectra(prior: Prior, scored: xr.DataArray) -> Prior:
    """Return `prior` without the spectra in `scored` and without the sets that `scored` names."""
    if (spectra := load_prior(prior)) is None:
        return prior
    wavelengths, grid = get_wavelengths(scored, "scored spectra"), spectra["wavelength"].values
    in_range = (wavelengths >= grid[0]) & (wavelengths <= grid[-1])
    if not in_range.any():
        return prior
    table = scored.transpose(..., "wavelength").values.reshape(-1, len(wavelengths))
    resampled = interpolate_rows(spectra.values, grid, wavelengths[None, in_range])
    is_excluded = _flag_matches(resampled, table[:, in_range], _RESAMPLING_TOLERANCE)
    if "dataset" in scored.coords and "dataset" in spectra.coords:
        is_excluded |= np.isin(spectra["dataset"].values, scored["dataset"].values)
    return spectra[~is_excluded] if is_excluded.any() else prior


def resample_prior(prior: xr.DataArray, wavelengths: Array, training_spectra: Array) -> Array:
    """Return `prior` on `wavelengths`, or no rows unless most of those lie within its range.

    Beyond each end, a spectrum is extended with the training spectrum that is nearest at that end.
    Duplicates of `training_spectra` are dropped, since they would leak into cross-validation.
    """
    grid = prior["wavelength"].values
    inside = np.flatnonzero((wavelengths >= grid[0]) & (wavelengths <= grid[-1]))
    if 2 * len(inside) <= len(wavelengths):
        return training_spectra[:0]
    spectra = interpolate_rows(prior.values, grid, wavelengths[None])
    for outside, edge in (
        (wavelengths < grid[0], inside[:3]),
        (wavelengths > grid[-1], inside[::-1][:3]),
    ):
        if outside.any():
            distances = ((spectra[:, None, edge] - training_spectra[:, edge]) ** 2).sum(axis=2)
            nearest = training_spectra[distances.argmin(axis=1)]
            spectra[:, outside] += nearest[:, outside] - nearest[:, edge[:1]]
    return spectra[~_flag_matches(spectra, training_spectra, _FLOAT32_TOLERANCE)].clip(0)


def describe_prior(prior: xr.DataArray) -> str:
    if "dataset" not in prior.coords:
        return f"{len(prior):,} prior reflectances"
    names = dict.fromkeys(np.ravel(prior["dataset"].values).tolist())
    return f"the {' and '.join(map(str, names))} reflectances"


def _flag_matches(spectra: Array, references: Array, tolerance: float) -> NDArray[np.bool_]:
    """Flag each row of `spectra` whose RMS difference from some reference is below `tolerance`."""
    is_match = np.zeros(len(spectra), bool)
    for start in range(0, len(references), _BLOCK_SIZE):
        block = references[start : start + _BLOCK_SIZE].astype(float)
        squared_distances = np.vecdot(spectra, spectra) - 2 * block @ spectra.T
        squared_distances += np.vecdot(block, block)[:, None]
        is_match |= (squared_distances < tolerance**2 * spectra.shape[1]).any(axis=0)
    return is_match
