"""Reproduction of Ribés and Schmitt's Tables 1–4, on downloaded or built-in data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from specrec_core._utils.progress import track_progress
from specrec_core._utils.validation import match_samples, require_dim
from specrec_core.camera import Camera
from specrec_core.datasets.catalogue import list_reflectances, load_reflectances
from specrec_core.experiments.bootstrap import bootstrap_study
from specrec_core.methods.base import Method
from specrec_core.methods.bootstrap import Bootstrap
from specrec_core.methods.chart_fitting import fit_chart
from specrec_core.methods.pca import PCA
from specrec_core.methods.pseudoinverse import Pseudoinverse
from specrec_core.methods.registry import METHODS
from specrec_core.metrics import improvement, mae

# For each data set of the paper: (the closest public set, a built-in fallback).
_SUBSTITUTE_SETS = {
    "MacbethDC": ("colorchecker_dc", "aces190"),
    "Kremer": ("kremer", "cie99"),
    "Selected Artists": ("artists", "colorchecker24"),
    "Restoration": ("restoration", "soils"),
    "Munsell": ("munsell", "built"),
    "Pine Tree": ("leaves", "leaves"),
}
_BOOTSTRAP_TITLES = {
    "bootstrap-on-test": "Bootstrap, chosen on the test half",
    "bootstrap": "Bootstrap, chosen without it",
}


def stand_ins() -> dict[str, str]:
    """Return a substitute for each of Ribés and Schmitt's data sets, downloaded or built in.

    Returns
    -------
    names : dict
        By the paper's name: the training set, the selection set, then the held-out ones.

    Examples
    --------
    >>> from specrec_core import experiments
    >>> experiments.stand_ins()["Pine Tree"]
    'leaves'
    """
    available = list_reflectances()
    return {
        paper_name: preferred if preferred in available else fallback
        for paper_name, (preferred, fallback) in _SUBSTITUTE_SETS.items()
    }


def bootstrap_tables(sets: dict[str, str], seeds: Sequence[int] = range(20)) -> xr.Dataset:
    """Run `bootstrap_study` with the paper's settings (Tables 1–3 and Figures 1–2).

    Parameters
    ----------
    sets : dict
        The result of `stand_ins`.
    seeds : list of int
        The bootstrap runs once for each.

    Returns
    -------
    study : Dataset
        With the `improvement` in MSE after every round. Tables 1 and 2 are round 1, and Table 3 is
        round 5.

    Examples
    --------
    >>> from specrec_core import experiments
    >>> experiments.bootstrap_tables(experiments.stand_ins(), seeds=[0]).improvement.dims
    ('seed', 'round', 'dataset')
    """
    training, selection, *held_out = sets.values()
    spectra = (
        load_reflectances(training),
        load_reflectances(selection),
        load_reflectances(*held_out),
    )
    camera = Camera.gaussian(filters=7, bits=12)
    study = bootstrap_study(camera, *spectra, iterations=100, rounds=20, seeds=seeds)
    initial_mse = study["mse"].isel(round=0, drop=True)
    study["improvement"] = improvement(initial_mse, study["mse"]).transpose(*study["mse"].dims)
    return study.assign_coords(stands_for=("dataset", list(sets)))


def noisy_chart(spectra: xr.DataArray, pixels: int = 64, noise: float = 0.01) -> xr.DataArray:
    """Simulate the noisy pixels of a chart, through seven filters at 12 bits.

    Parameters
    ----------
    spectra : DataArray
        (patch, wavelength).
    pixels : int
        The number of pixels per patch.
    noise : float
        The shot noise at a response of 1.

    Returns
    -------
    responses : DataArray
        (patch, pixel, channel).

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core import experiments
    >>> experiments.noisy_chart(sr.load_reflectances("cie99"), pixels=4).shape
    (99, 4, 7)
    """
    camera = Camera.gaussian(filters=7, bits=12, noise=noise)
    return camera.capture(spectra.expand_dims(pixel=pixels)).transpose("patch", "pixel", "channel")


def chart_study(
    pixels: xr.DataArray,
    spectra: xr.DataArray,
    seeds: Sequence[int] = range(20),
    methods: Sequence[Any] = (),
) -> xr.Dataset:
    """Train operators on the even patches and test them on the odd (Table 4 and Figure 3).

    The bootstrap runs one round, and has two rows. "bootstrap-on-test" selects its resample on
    the test half, as the paper's pseudo-code does. "bootstrap" selects on a fifth of the training
    half, so only that row measures generalisation.

    Parameters
    ----------
    pixels : DataArray
        Responses, as (patch, pixel, channel).
    spectra : DataArray
        (patch, wavelength).
    seeds : list of int
        The bootstrap runs once for each.
    methods : list
        Additional rows: registered names, methods, or anything with `fit(X, Y)` and `predict(X)`.

    Returns
    -------
    study : Dataset
        `mae` (method, seed, set) is the table. `pixel_mae` has the first seed's error for each test
        pixel.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core import experiments
    >>> chart = sr.load_reflectances("cie99")
    >>> experiments.chart_study(experiments.noisy_chart(chart, 4), chart, seeds=[0]).mae.shape
    (5, 1, 3)
    """
    require_dim(pixels, "pixel", "chart's responses")
    pixels = pixels.transpose("patch", "pixel", "channel")
    spectra, means = match_samples(spectra, pixels, "spectra", "pixels"), pixels.mean("pixel")
    even, odd = ({"patch": slice(start, None, 2)} for start in (0, 1))
    sets = {
        "train": (means[even], spectra[even]),
        "averaged test": (means[odd], spectra[odd]),
        "non-averaged test": (pixels[odd], spectra[odd]),
    }
    models: dict[str, list[Method]] = {
        "pseudoinverse": [Pseudoinverse().fit(*sets["train"])],
        "pca": [PCA().fit(*sets["train"])],
        "non-averaged": [Pseudoinverse().fit(pixels[even], spectra[even])],
    }
    for name, selection in {"bootstrap-on-test": sets["averaged test"], "bootstrap": None}.items():
        models[name] = [
            Bootstrap(rounds=1, seed=seed).fit(*sets["train"], selection=selection)
            for seed in track_progress("Repeating over seeds", seeds)
        ]
    for method in methods:
        model = fit_chart(
            method, spectra[even], means=means[even], pixels=pixels[even], scored=spectra
        )
        name = method if isinstance(method, str) else model.label
        if name in models:
            raise ValueError(f"methods must not repeat a row of {list(models)}; got {name!r}.")
        models[name] = [model]
    titles = {name: entry.title for name, entry in METHODS.items()} | _BOOTSTRAP_TITLES
    table, pixel_errors = np.empty((len(models), len(seeds), len(sets))), []
    for row, fits in zip(table, models.values(), strict=True):
        errors = [
            [mae(fit.predict(responses), truth) for responses, truth in sets.values()]
            for fit in fits
        ]
        row[:] = [[float(set_errors.mean()) for set_errors in run] for run in errors]
        pixel_errors.append(errors[0][-1])
    return xr.Dataset(
        {"mae": (("method", "seed", "set"), table), "pixel_mae": xr.concat(pixel_errors, "method")},
        {"method": list(models), "seed": list(seeds), "set": list(sets)},
    ).assign_coords(title=("method", [titles.get(name, name) for name in models]))
