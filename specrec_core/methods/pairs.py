"""Training data as matrices, with one row of responses and one of spectra per sample."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from specrec_core._utils.validation import (
    get_quantity,
    get_wavelengths,
    match_channels,
    match_samples,
    require_dim,
    require_wavelengths,
)
from specrec_core.equations import Array
from specrec_core.methods.folds import assign_folds

type LabelledPair = tuple[xr.DataArray, xr.DataArray]

_FOLD_COUNT = 5
_MAX_CROSS_VALIDATION_SAMPLES = 2_000
# The sort key for flattening dimensions. Others have key 0, and ties are sorted by name.
_DIM_ORDER = {"scene": -1, "y": 1, "x": 2, "pixel": 3}


@dataclass(frozen=True, eq=False)
class Pairs:
    responses: Array  # (sample, channel), float64
    spectra: Array  # (sample, wavelength), float64
    groups: NDArray  # samples of one scene, or pixels of one patch, share an index
    sizes: dict[str, int]  # the dimensions that were flattened into samples, in order
    channels: NDArray
    wavelengths: Array
    quantity: str
    datasets: NDArray  # the name of each group's data set
    valid_mask: NDArray[np.bool_] | None = None  # rows without NaN; None if all are valid

    @classmethod
    def from_labelled(
        cls,
        responses: xr.DataArray,
        spectra: xr.DataArray,
        role: str = "training",
        like: Pairs | None = None,
    ) -> Self:
        """Match responses to spectra by label, and drop the samples that contain NaN."""
        require_dim(responses, "channel", f"{role} responses")
        wavelengths = get_wavelengths(spectra, f"{role} spectra")
        if like:
            responses = match_channels(responses, like.channels, "training set")
            require_wavelengths(wavelengths, like.wavelengths, f"{role} spectra", "training set")
        sizes = {dim: responses.sizes[dim] for dim in get_sample_dims(responses)}
        spectra_dims = get_sample_dims(spectra)
        require_same_sample_dims(responses, spectra, role)
        spectra = match_samples(spectra, responses, f"{role} spectra", "responses")
        if responses.size == 0 or spectra.size == 0:
            raise ValueError(
                f"The {role} set is empty: it needs at least one sample; got sizes {sizes}."
            )

        def to_matrix(values: xr.Variable, last_dim: str, size: int) -> NDArray:
            broadcast = values.set_dims({**sizes, last_dim: size}).transpose(*sizes, last_dim)
            return np.array(broadcast.values, dtype=float, order="C").reshape(-1, size)

        group_dims = ["scene"] if sizes.get("scene", 1) > 1 else spectra_dims
        shape = [sizes[dim] for dim in group_dims]
        groups = xr.Variable(group_dims, np.arange(np.prod(shape, dtype=int)).reshape(shape))
        names = spectra.coords.variables.get("dataset")
        if names is None or not set(names.dims) <= set(group_dims):
            names = xr.Variable((), role)
        pairs = cls(
            to_matrix(responses.variable, "channel", responses.sizes["channel"]),
            to_matrix(spectra.variable, "wavelength", len(wavelengths)),
            to_matrix(groups, "wavelength", 1).ravel().astype(int),
            sizes,
            responses["channel"].values,
            wavelengths,
            get_quantity(spectra),
            names.set_dims(groups.sizes).transpose(*group_dims).values.ravel(),
        )
        return pairs._drop_missing(role)

    def _drop_missing(self, role: str) -> Self:
        valid_mask = np.ones(len(self), bool)
        for name, table in {"responses": self.responses, "spectra": self.spectra}.items():
            if np.isfinite(table).all():
                continue
            if np.isinf(table).any():
                raise ValueError(
                    f"The {role} {name} contain infinite values. Repair those samples, or "
                    "mask them with NaN."
                )
            valid_mask &= ~np.isnan(table).any(axis=1)
            if not valid_mask.any():
                raise ValueError(
                    f"The {role} {name} contain NaN in all {len(self)} samples. "
                    "If a band or a channel is missing throughout, drop it."
                )
        return (
            self
            if valid_mask.all()
            else replace(self.take(valid_mask), sizes=self.sizes, valid_mask=valid_mask)
        )

    def unflatten(self, table: NDArray, fill_value: float = np.nan) -> NDArray:
        """Reshape (sample, column) to the dimensions in `sizes`, filling the dropped rows."""
        if self.valid_mask is not None:
            rows, table = (
                table,
                np.full((len(self.valid_mask), table.shape[1]), fill_value, table.dtype),
            )
            table[self.valid_mask] = rows
        return table.reshape(*self.sizes.values(), -1)

    def flatten(self, values: NDArray) -> NDArray:
        """Invert `unflatten`."""
        table = values.reshape(-1, values.shape[-1])
        return table if self.valid_mask is None else table[self.valid_mask]

    def __len__(self) -> int:
        return len(self.responses)

    def take(self, rows: NDArray) -> Self:
        groups = self.groups[rows]
        return replace(
            self,
            responses=self.responses[rows],
            spectra=self.spectra[rows],
            groups=groups,
            sizes={"sample": len(groups)},
            valid_mask=None,
        )

    def concatenate(self, other: Self) -> Self:
        return replace(
            self,
            responses=np.vstack([self.responses, other.responses]),
            spectra=np.vstack([self.spectra, other.spectra]),
            groups=np.r_[self.groups, other.groups + len(self.datasets)],
            sizes={"sample": len(self) + len(other)},
            datasets=np.r_[self.datasets, other.datasets],
            valid_mask=None,
        )

    def split_by_dataset(self) -> dict[str, Self]:
        names = dict.fromkeys(self.datasets[np.unique(self.groups)].tolist())
        return {str(name): self.take((self.datasets == name)[self.groups]) for name in names}

    def subsample(self, count: int, seed: int = 0) -> Self:
        if len(self) <= count:
            return self
        return self.take(np.sort(np.random.default_rng(seed).choice(len(self), count, False)))

    def make_validation_masks(self, seed: int = 0) -> list[NDArray[np.bool_]]:
        """Return a mask for each of 5 folds of the groups, or only the first for a large set."""
        if (group_count := len(np.unique(self.groups))) < 2:
            raise ValueError(f"A validation split needs at least two samples; got {group_count}.")
        folds = assign_folds(self.groups, _FOLD_COUNT, seed)
        is_large = len(self) > _MAX_CROSS_VALIDATION_SAMPLES
        return [folds == fold for fold in range(1 if is_large else min(_FOLD_COUNT, group_count))]


def get_sample_dims(array: xr.DataArray) -> list[str]:
    """Return the dimensions other than `channel` and `wavelength`, in flattening order."""
    names = {str(dim) for dim in array.dims} - {"channel", "wavelength"}
    return sorted(names, key=lambda name: (_DIM_ORDER.get(name, 0), name))


def require_same_sample_dims(responses: xr.DataArray, spectra: xr.DataArray, role: str) -> None:
    """Raise unless `responses` has each sample dimension of `spectra`. It may have more."""
    response_dims, spectra_dims = get_sample_dims(responses), get_sample_dims(spectra)
    if not set(spectra_dims) <= set(response_dims) or (response_dims and not spectra_dims):
        raise ValueError(
            f"The {role} spectra and responses must have the same sample dimensions; "
            f"got {spectra_dims} and {response_dims}."
        )


def is_plain_table(values: Any) -> bool:
    """Return whether `values` is an unlabelled 2-D array, as scikit-learn passes."""
    return not isinstance(values, xr.DataArray | xr.Dataset) and np.ndim(values) == 2


def label_plain_table(
    values: Any, column_dim: str, wavelengths: Array | None = None, row_dim: str = "patch"
) -> xr.DataArray:
    """Label a plain table as (row_dim, column_dim). Return any other input unchanged."""
    if not is_plain_table(values):
        return values
    table = xr.DataArray(np.asarray(values), dims=(row_dim, column_dim))
    if column_dim != "wavelength":
        return table
    if wavelengths is None or len(wavelengths) != table.shape[1]:
        wavelengths = np.linspace(400, 700, table.shape[1])
    return table.assign_coords(wavelength=wavelengths)
