"""The Dataset that `compare` returns, and its summary table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from specrec_core.comparison.measures import HIGHER_IS_BETTER
from specrec_core.equations import Array

_TIMING_VARIABLES = ("fit_seconds", "predict_seconds")


class Comparison(xr.Dataset):
    """The Dataset that `compare` returns, with a `summary`.

    Parameters
    ----------
    data_vars, coords, attrs
        As for any Dataset. After `where` or a netCDF file, `Comparison(plain.data_vars)` gives the
        plain Dataset its `summary` back.

    Examples
    --------
    >>> import specrec_core as sr
    >>> chart = sr.load_reflectances("cie99")
    >>> result = sr.compare(["pca"], sr.Camera.gaussian(7).capture(chart), chart)
    >>> result.rmse.dims
    ('method', 'patch')
    """

    __slots__ = ()

    def summary(self, measure: str | Sequence[str] = "rmse", level: float = 0.95) -> pd.DataFrame:
        """Return a row for each method, from the best mean to the worst.

        Parameters
        ----------
        measure : str or list of str
            Such as "mrae" or "delta_e". A list gives rows of (measure, method), and so do several
            illuminants, as "delta_e (D65)" and "delta_e (A)".
        level : float
            The confidence level of the intervals.

        Returns
        -------
        table : DataFrame
            `mean`, `median`, `p95` and `worst` of the samples; the mean's `difference` from the
            best method's, with its paired interval from `lower` to `upper`; and a fold's median
            `fit_seconds` and `predict_seconds`. Where higher is better, `p95` is the value that 95%
            of the samples reach. The interval counts a scene, or a patch and its duplicates, once.

        Examples
        --------
        >>> import specrec_core as sr
        >>> chart = sr.load_reflectances("cie99")
        >>> result = sr.compare(["pca", "polynomial"], sr.load_camera().capture(chart), chart)
        >>> list(result.summary("delta_e").columns[:7])
        ['mean', 'median', 'p95', 'worst', 'difference', 'lower', 'upper']
        """
        if not 0 < level < 1:
            raise ValueError(f"level must be between 0 and 1, such as 0.95; got {level}.")
        result = self if "method" in self.dims else self.expand_dims("method")
        available = [
            str(name) for name in self if name not in (*_TIMING_VARIABLES, "estimate", "truth")
        ]
        tables = {}
        for name in [measure] if isinstance(measure, str) else measure:
            if name not in available:
                raise ValueError(f"measure must be one of {', '.join(available)}; got {name!r}.")
            if "illuminant" in result[name].dims:
                for illuminant in result["illuminant"].values:
                    tables[f"{name} ({illuminant})"] = _summarise_measure(
                        result.sel(illuminant=illuminant), name, level
                    )
            else:
                tables[name] = _summarise_measure(result, name, level)
        if isinstance(measure, str) and measure in tables:
            return tables[measure]
        return pd.concat(tables, names=["measure"])


def _summarise_measure(result: xr.Dataset, measure: str, level: float) -> pd.DataFrame:
    values, groups = _flatten_scores(result[measure].transpose("method", ...))
    sign = -1 if measure in HIGHER_IS_BETTER else 1
    order = np.argsort(sign * values.mean(axis=1), kind="stable")
    differences = values - values[order[0]]
    difference, margin = differences.mean(axis=1), _compute_margins(differences, groups, level)
    columns = {
        "mean": values.mean(axis=1),
        "median": np.median(values, axis=1),
        "p95": sign * np.percentile(sign * values, 95, axis=1),
        "worst": sign * (sign * values).max(axis=1),
        "difference": difference,
        "lower": difference - margin,
        "upper": difference + margin,
        **{
            name: result[name].median("fold").values for name in _TIMING_VARIABLES if name in result
        },
    }
    return pd.DataFrame(columns, pd.Index(result["method"].values, name="method")).iloc[order]


def _flatten_scores(scores: xr.DataArray) -> tuple[Array, NDArray]:
    """Return (method, sample) scores and each sample's group, dropping samples with any NaN."""
    first = scores.isel({"method": 0})
    groups = first.coords.get("group", xr.DataArray(0)).broadcast_like(first).values.ravel()
    values = scores.values.reshape(len(scores), -1).astype(float)
    is_scored = ~np.isnan(values).any(axis=0)
    if not is_scored.any():
        raise ValueError(f"{scores.name} is NaN for at least one method in every sample.")
    return values[:, is_scored], groups[is_scored]


def _compute_margins(differences: Array, groups: NDArray, level: float) -> Array:
    """Return the half-width of Student's interval for each row's mean, with groups as the units."""
    from scipy.special import stdtrit

    names, group_indices = np.unique(groups, return_inverse=True)
    if (group_count := len(names)) < 2:
        return np.full(len(differences), np.nan)
    totals = np.array([np.bincount(group_indices, row - row.mean()) for row in differences])
    standard_error = (
        np.sqrt((totals**2).sum(axis=1) * group_count / (group_count - 1)) / differences.shape[1]
    )
    return stdtrit(group_count - 1, (1 + level) / 2) * standard_error
