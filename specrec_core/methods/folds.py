"""Assignment of samples to cross-validation folds, with duplicates kept together."""

import numpy as np
from numpy.typing import NDArray

from specrec_core.equations import Array

# Spectra are duplicates if their RMS difference, as a fraction of the peak value, is below this.
DUPLICATE_TOLERANCE = 0.004


def assign_folds(groups: NDArray, fold_count: int, seed: int | np.random.Generator = 0) -> NDArray:
    """Return a random fold index for each sample. Samples of one group get the same fold.

    `groups` has one label per sample, as from `group_duplicates`. The numbers of groups in any two
    folds differ by at most 1. With fewer than `fold_count` groups the last folds are empty, so
    callers check the group count.
    """
    labels, group_indices = np.unique(groups, return_inverse=True)
    return np.random.default_rng(seed).permutation(len(labels))[group_indices] % fold_count


def group_duplicates(spectra: Array, tolerance: float = DUPLICATE_TOLERANCE) -> NDArray:
    """Return a group index, from 0, for each row of (sample, wavelength) `spectra`.

    Duplicates share an index. Holding out one while training on another underestimates the error.
    """
    from scipy.spatial import KDTree

    valid_rows = np.flatnonzero(~np.isnan(spectra).any(axis=1))
    radius = tolerance * np.sqrt(spectra.shape[1]) * np.abs(spectra[valid_rows]).max(initial=0)
    tree, representatives = KDTree(spectra[valid_rows]), np.arange(len(spectra))
    is_unassigned = np.ones(len(spectra), bool)
    for row in valid_rows:
        if is_unassigned[row]:
            neighbours = valid_rows[tree.query_ball_point(spectra[row], radius)]
            representatives[neighbours[is_unassigned[neighbours]]] = row
            is_unassigned[neighbours] = False
    return np.unique(representatives, return_inverse=True)[1]
