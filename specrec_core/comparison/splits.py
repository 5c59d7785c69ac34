"""Training and held-out indices for each fold of `compare`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from specrec_core._utils.validation import format_labels
from specrec_core.methods.folds import DUPLICATE_TOLERANCE, assign_folds, group_duplicates
from specrec_core.methods.pairs import get_sample_dims

_COPY_TOLERANCE = 1e-4  # as `DUPLICATE_TOLERANCE`, for one measurement copied into two data sets
_IMAGE_DIMS = ("scene", "y", "x")


@dataclass(frozen=True, eq=False)
class Splits:
    dim: str  # the only dimension that is split, so that images remain rectangular
    names: NDArray  # of the folds
    folds: NDArray  # along `dim`: the index of the fold in which each element is held out
    groups: NDArray  # along `dim`: elements that are not independent share an index
    duplicates: NDArray  # along `dim`: a fold never trains on the index of a held-out element

    @property
    def is_spatial(self) -> bool:
        """Whether the folds cut through images."""
        return self.dim in ("y", "x")

    def get_indices(self, fold: int) -> tuple[NDArray, NDArray]:
        """Return the (training, held-out) indices along `dim`."""
        held_out = self.folds == fold
        training = ~np.isin(self.duplicates, self.duplicates[held_out])
        if not training.any():
            raise ValueError(
                f"Fold {self.names[fold]} and its duplicates contain every sample, so the "
                "training set is empty."
            )
        return np.flatnonzero(training), np.flatnonzero(held_out)


def make_splits(spectra: xr.DataArray, folds: int | str, seed: int) -> Splits:
    if isinstance(folds, str):
        return _split_by_coordinate(spectra, folds)
    dim = next((dim for dim in get_sample_dims(spectra) if spectra.sizes[dim] > 1), None)
    if dim is None:
        raise ValueError(
            f"Cross-validation needs at least two samples; got sizes {dict(spectra.sizes)}."
        )
    groups = _find_groups(spectra, dim, DUPLICATE_TOLERANCE)
    group_count = groups.max() + 1
    if not isinstance(folds, int | np.integer) or not 2 <= folds <= group_count:
        raise ValueError(
            f"folds must be a coordinate's name, or an integer from 2 to {group_count} (the number "
            f"of distinct samples along '{dim}'); got {folds!r}."
        )
    if dim in ("y", "x"):  # neighbouring rows of one image are nearly duplicates, so take strips
        groups = fold_indices = groups * folds // group_count
    else:
        fold_indices = assign_folds(groups, folds, seed)
    return Splits(dim, np.arange(folds), fold_indices, groups, groups)


def _split_by_coordinate(spectra: xr.DataArray, name: str) -> Splits:
    sample_dims = get_sample_dims(spectra)
    sample_coords = [
        str(key)
        for key, coord in spectra.coords.items()
        if coord.ndim == 1 and coord.dims[0] in sample_dims
    ]
    if name not in (choices := sorted({*sample_dims, *sample_coords})):
        raise ValueError(
            f"folds={name!r} is not a coordinate along one dimension of the samples. "
            f"Give a count, or one of: {format_labels(choices, 8)}."
        )
    fold_indices, names = pd.factorize(spectra[name].values, use_na_sentinel=False)
    if len(names) < 2:
        raise ValueError(f"folds={name!r} needs at least two distinct values; all are {names[0]}.")
    dim = str(spectra[name].dims[0])
    groups = _find_groups(spectra, dim, DUPLICATE_TOLERANCE)
    # Similar spectra from other data sets may be trained on, but copies of held-out ones may not.
    duplicates = groups if name == dim else _find_groups(spectra, dim, _COPY_TOLERANCE)
    groups = fold_indices if dim in ("y", "x") else groups
    return Splits(dim, names, fold_indices, groups, duplicates)


def _find_groups(spectra: xr.DataArray, dim: str, tolerance: float) -> NDArray:
    """Return group indices along `dim`, joining equal spectra and equal (label, dataset) pairs."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = spectra.sizes[dim]
    spectrum_groups = np.arange(size)
    if dim not in _IMAGE_DIMS:
        means = spectra.mean([other for other in get_sample_dims(spectra) if other != dim])
        spectrum_groups = group_duplicates(means.transpose(dim, "wavelength").values, tolerance)
    labels = [spectra[dim].values]
    if "dataset" in spectra.coords and spectra["dataset"].dims == (dim,):
        labels.append(spectra["dataset"].values)
    label_groups = pd.factorize(pd.Index(zip(*labels, strict=True)))[0]
    graph = coo_array(
        (np.ones(size), (spectrum_groups, size + label_groups)), shape=(2 * size, 2 * size)
    )
    return np.unique(connected_components(graph)[1][spectrum_groups], return_inverse=True)[1]
