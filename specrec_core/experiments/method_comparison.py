"""Comparison of methods on identical spectra and noise."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from specrec_core._utils.progress import track_progress
from specrec_core.camera import Camera
from specrec_core.experiments.model_fitting import fit_on_chart
from specrec_core.methods.base import Method
from specrec_core.methods.folds import assign_folds, group_duplicates
from specrec_core.methods.protocols import SupportsInterval
from specrec_core.methods.registry import METHODS
from specrec_core.metrics import colour_accuracy, mae, mrae, rmse


def chart_methods() -> list[str]:
    """Return the names of the methods that train on a chart and need no whole images.

    Returns
    -------
    list of str
        Keys of `METHODS`, including user-registered methods.

    Examples
    --------
    >>> from specrec_core.experiments import chart_methods
    >>> "auto" in chart_methods(), "hscnn" in chart_methods()
    (True, False)
    """
    return [name for name, entry in METHODS.items() if entry.takes != "images"]


def split_patches(spectra: xr.DataArray, parts: int = 2, seed: int = 0) -> list[xr.DataArray]:
    """Partition the patches of `spectra` at random, for example into training and test sets.

    Parameters
    ----------
    spectra : (patch, wavelength). Repeated measurements of one sample stay in one part
    parts : the number of parts
    seed : seeds the random partition

    Returns
    -------
    list of DataArray
        Parts of about equal size, each in the order of `spectra`.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core.experiments import split_patches
    >>> [len(half) for half in split_patches(sr.load_reflectances("colorchecker24"))]
    [12, 12]
    """
    groups = group_duplicates(spectra.transpose("patch", "wavelength").values)
    if (count := groups.max() + 1) < parts:
        raise ValueError(
            f"Splitting into {parts} parts needs {parts} different spectra; got {count}."
        )
    folds = assign_folds(groups, parts, seed)
    return [spectra.isel(patch=folds == part) for part in range(parts)]


def method_study(
    camera: Camera,
    training: xr.DataArray,
    held_out: xr.DataArray,
    methods: Sequence[str | Method] | Mapping[str, Method] | None = None,
) -> xr.Dataset:
    """Return each method's estimates and errors for one noisy pixel per held-out patch.

    Parameters
    ----------
    camera : captures both sets
    training : the (patch, wavelength) chart that every method is fitted on
    held_out : the spectra that are scored. No method's prior includes them
    methods : names in `METHODS` and unfitted methods, or a dict from display name to method.
        By default, all of `chart_methods()`

    Returns
    -------
    Dataset
        `truth`, `estimate`, and `rmse`, `mae`, `mrae` and `delta_e` for each method and patch.
        `lower` and `upper` are a 90% interval, or NaN for a method that has no `interval`.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core.experiments import method_study
    >>> chart, leaves = sr.load_reflectances("aces190"), sr.load_reflectances("leaves")
    >>> camera = sr.Camera.gaussian(filters=7, noise=0.01)
    >>> method_study(camera, chart, leaves, {"ridge": sr.Pseudoinverse(0.01)}).rmse.dims
    ('method', 'patch')
    """
    specs = list(methods.values() if isinstance(methods, Mapping) else methods or chart_methods())
    truth = held_out.transpose("patch", "wavelength")
    responses = camera.capture(truth, seed=1)
    models = [
        fit_on_chart(spec, camera, training, truth)
        for spec in track_progress("Fitting methods", specs)
    ]
    values = np.array([model.predict(responses).values for model in models])
    estimate = xr.DataArray(values, truth.coords, ("method", *truth.dims))
    bounds = np.full((2, *values.shape), np.nan)
    for index, model in enumerate(models):
        if isinstance(model, SupportsInterval):
            bounds[:, index] = model.interval(responses)[["lower", "upper"]].to_dataarray().values
    names, titles = map(
        list, zip(*map(_get_name_and_title, specs, models, strict=True), strict=True)
    )
    if isinstance(methods, Mapping):
        names = titles = list(methods)
    return xr.Dataset(
        {
            "truth": truth,
            "estimate": estimate,
            "lower": (estimate.dims, bounds[0]),
            "upper": (estimate.dims, bounds[1]),
            **{metric.__name__: metric(estimate, truth) for metric in (rmse, mae, mrae)},
            "delta_e": colour_accuracy(estimate, truth),
            "spectral_rms": (
                ("method", "wavelength"),
                np.mean((values - truth.values) ** 2, 1) ** 0.5,
            ),
        },
        {"method": names, "title": ("method", titles)},
    )


def join_methods(studies: Sequence[xr.Dataset]) -> xr.Dataset:
    """Concatenate studies of different methods on the same data.

    Parameters
    ----------
    studies : results of `method_study` or of `fidelity_study`

    Returns
    -------
    Dataset
        The studies, joined along `method`.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core.experiments import join_methods, method_study
    >>> chart, leaves = sr.load_reflectances("aces190"), sr.load_reflectances("leaves")
    >>> camera = sr.Camera.gaussian(filters=7, noise=0.01)
    >>> studies = [method_study(camera, chart, leaves, [name]) for name in ("pca", "bootstrap")]
    >>> join_methods(studies)["method"].values.tolist()
    ['pca', 'bootstrap']
    """
    return xr.concat(studies, "method", data_vars="minimal", coords="minimal", compat="override")


def rename_method(study: xr.Dataset, name: str) -> xr.Dataset:
    """Return a single-method `study` with its method renamed to `name`.

    Parameters
    ----------
    study : any result with a `method` dimension of size 1
    name : the label for tables and legends

    Returns
    -------
    Dataset
        The same values.

    Examples
    --------
    >>> import xarray as xr
    >>> from specrec_core.experiments import rename_method
    >>> rename_method(xr.Dataset(coords={"method": ["LR"]}), "Mine")["method"].item()
    'Mine'
    """
    labels = {"method", "title"} & set(study.coords)
    return study.assign_coords(dict.fromkeys(labels, ("method", [name])))


def _get_name_and_title(method: str | Method, model: Method) -> tuple[str, str]:
    if not isinstance(method, str):
        return model.label, model.label
    degree = getattr(getattr(model, "method", model), "degree", None)
    return str(method), METHODS[method].title + (f", degree {degree}" if degree else "")
