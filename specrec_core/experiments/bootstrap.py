"""Simulation of Ribés and Schmitt's bootstrap: errors by round, and example estimates."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any

import numpy as np
import xarray as xr

from specrec_core._utils.progress import track_progress
from specrec_core.camera import Camera
from specrec_core.colour.colorimetry import compute_relative_xyz_weights, to_lab
from specrec_core.colour.rendering import to_srgb
from specrec_core.equations import Array, improvement
from specrec_core.experiments.model_fitting import create_unfitted_method
from specrec_core.experiments.relighting import compute_delta_e_map
from specrec_core.methods.base import Method
from specrec_core.methods.bootstrap import (
    Bootstrap,
    compute_mean_squared_errors,
    split_roles_by_dataset,
)
from specrec_core.methods.pairs import Pairs
from specrec_core.methods.pseudoinverse import Pseudoinverse
from specrec_core.metrics import colour_accuracy

STAGES = ["before", "after"]
_PLATEAU_FRACTION = 0.9  # of the total decrease in the selection error


def bootstrap_study(
    camera: Camera,
    training: xr.DataArray,
    selection: xr.DataArray,
    held_out: xr.DataArray,
    iterations: int = 100,
    rounds: int = 20,
    gamma: float = 0.0,
    seeds: Sequence[int] = (0,),
    method: str | Method | None = None,
) -> xr.Dataset:
    """Return the error on each data set after each bootstrap round, for each seed.

    Parameters
    ----------
    camera : captures all three sets
    training : the (patch, wavelength) spectra that are resampled
    selection : the spectra that select each round's best resample
    held_out : spectra that are only scored
    iterations, rounds : the resamples in a round, and the number of rounds
    gamma : the pseudo-inverse's γ
    seeds : the bootstrap runs once per seed
    method : another method to resample, by name or unfitted. It keeps its own γ

    Returns
    -------
    Dataset
        `mse` (seed, round, dataset). `stop` is the first round with 90% of the total decrease in
        the selection error, and `gain` is the improvement in MSE at that round. `pooled` is the
        control: one ordinary fit on the training and selection sets together. `counts` (round,
        patch) and the pseudo-inverse's `operator`, at rounds 0 and `stop`, are from the first seed.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core.experiments import bootstrap_study
    >>> sets = [sr.load_reflectances(name) for name in ("aces190", "cie99", "leaves")]
    >>> camera = sr.Camera.gaussian(filters=7, bits=12)
    >>> bool(bootstrap_study(camera, *sets).gain.sel(seed=0, dataset="cie99") > 0)
    True
    """
    spectra_by_role = {"training": training, "selection": selection, "held out": held_out}
    roles = {
        role: Pairs.from_labelled(camera.capture(spectra, seed), spectra, role)
        for seed, (role, spectra) in enumerate(spectra_by_role.items())
    }
    training_pairs, selection_pairs, _ = roles.values()
    base_method = (
        Pseudoinverse(gamma) if method is None else create_unfitted_method(method, camera, held_out)
    )
    models = [
        Bootstrap(base_method, iterations, rounds, seed).fit_pairs(training_pairs, selection_pairs)
        for seed in track_progress("Repeating over seeds", seeds)
    ]
    control = copy(base_method).fit_pairs(training_pairs.concatenate(selection_pairs))
    fits = [control, *(winner for model in models for winner in model.winners_)]
    sets, labels = split_roles_by_dataset(roles)
    pooled, *fit_errors = np.transpose([compute_mean_squared_errors(fits, pairs) for pairs in sets])
    errors = np.reshape(fit_errors, (len(seeds), rounds + 1, len(sets)))
    is_selection = np.array(labels["role"][1]) == "selection"
    stops = np.array([_find_plateau_round(run[:, is_selection].mean(1)) for run in errors])
    fit_state: dict[str, Any]
    if method is None:
        operators = [vars(models[0].at_round(index))["operator_"] for index in (0, stops[0])]
        fit_state = {"operator": (("stage", "channel", "wavelength"), operators)}
    else:  # A Dataset cannot store models, so store the data that `_refit_stages` needs.
        fit_state = {
            "responses": (("patch", "channel"), training_pairs.responses),
            "spectra": (("patch", "wavelength"), training_pairs.spectra),
        }
    final_errors = errors[np.arange(len(errors)), stops]
    return xr.Dataset(
        {
            "mse": (("seed", "round", "dataset"), errors),
            "pooled": ("dataset", pooled),
            "stop": ("seed", stops),
            "gain": (("seed", "dataset"), improvement(errors[:, 0], final_errors)),
            "counts": models[0].history_["counts"].variable,
            **fit_state,
            "swatch": (("patch", "rgb"), to_srgb(training).transpose("patch", "rgb").values),
        },
        coords={
            **labels,
            **({"patch": training["patch"].values} if "patch" in training.coords else {}),
            "round": np.arange(rounds + 1),
            "seed": list(seeds),
            "stage": STAGES,
            "wavelength": camera.wavelengths,
        },
    )


def bootstrap_spectra(
    study: xr.Dataset, camera: Camera, spectra: xr.DataArray, method: str | Method | None = None
) -> xr.Dataset:
    """Return `spectra` with their estimates before and after the bootstrap.

    Parameters
    ----------
    study : the result of `bootstrap_study`
    camera, method : as passed to `bootstrap_study`
    spectra : the (patch, wavelength) spectra to show

    Returns
    -------
    Dataset
        `spectra` (stage, patch, wavelength), their sRGB `swatch`, and the camera's `filters`.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core.experiments import bootstrap_spectra, bootstrap_study
    >>> sets = [sr.load_reflectances(name) for name in ("aces190", "cie99", "leaves")]
    >>> camera = sr.Camera.gaussian(filters=7, bits=12)
    >>> bootstrap_spectra(bootstrap_study(camera, *sets), camera, sets[2][:3]).stage.values.tolist()
    ['true', 'before', 'after']
    """
    truth = spectra.transpose("patch", "wavelength")
    responses = camera.capture(truth)
    if method is None:
        estimates = list(responses.values @ study["operator"].values)
    else:
        estimates = [
            model.predict(responses).values for model in _refit_stages(study, camera, method)
        ]
    labels = {"stage": ["true", *STAGES], "patch": truth["patch"].values}
    curves = xr.DataArray([truth.values, *estimates], {**labels, "wavelength": camera.wavelengths})
    return xr.Dataset({"spectra": curves, "swatch": to_srgb(curves), "filters": camera.weights})


def bootstrap_maps(
    study: xr.Dataset, camera: Camera, scene: xr.Dataset, method: str | Method | None = None
) -> xr.Dataset:
    """Return the colour error of `scene` before and after the bootstrap.

    Parameters
    ----------
    study : the result of `bootstrap_study`
    camera, method : as passed to `bootstrap_study`
    scene : the result of `scene_colours`

    Returns
    -------
    Dataset
        `delta_e` (stage, y, x), as ΔE2000 under D65, and the scene's `picture`.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core.experiments import bootstrap_maps, bootstrap_study
    >>> sets = [sr.load_reflectances(name) for name in ("aces190", "cie99", "leaves")]
    >>> camera = sr.Camera.gaussian(filters=7, bits=12)
    >>> scene = sr.experiments.scene_colours(sr.load_scene("garden"))
    >>> bootstrap_maps(bootstrap_study(camera, *sets), camera, scene).delta_e.dims
    ('stage', 'y', 'x')
    """
    responses = camera.capture(scene["reflectance"])
    if method is None:
        to_relative_xyz = study["operator"].values @ compute_relative_xyz_weights(
            camera.wavelengths
        )
        maps = [
            compute_delta_e_map(responses, matrix, scene["lab_values"])
            for matrix in to_relative_xyz
        ]
    else:
        estimates = (model.predict(responses) for model in _refit_stages(study, camera, method))
        maps = [colour_accuracy(estimate, scene["reflectance"]).values for estimate in estimates]
    return xr.Dataset(
        {"delta_e": (("stage", "y", "x"), maps), "picture": scene["picture"]}, {"stage": STAGES}
    )


def example_patches(spectra: xr.DataArray, seed: int = 0) -> xr.DataArray:
    """Return three high-chroma patches with different hues.

    Parameters
    ----------
    spectra : (patch, wavelength) reflectances
    seed : seeds the random choice

    Returns
    -------
    DataArray
        Three of the spectra.
    """
    _, a, b = to_lab(spectra).transpose("lab", "patch").values
    high_chroma = np.flatnonzero(np.hypot(a, b) >= np.percentile(np.hypot(a, b), 75))
    hue_groups = np.array_split(high_chroma[np.argsort(np.arctan2(b, a)[high_chroma])], 3)
    rng = np.random.default_rng(seed)
    return spectra.isel(patch=[rng.choice(group) for group in hue_groups if len(group)])


def _refit_stages(study: xr.Dataset, camera: Camera, method: str | Method) -> Iterator[Method]:
    """Yield `method` fitted on the first seed's resamples at rounds 0 and `stop`."""
    for counts in study["counts"].values[[0, study["stop"].values[0]]]:
        resample = study[["responses", "spectra"]].isel(patch=np.arange(len(counts)).repeat(counts))
        yield create_unfitted_method(method, camera).fit(resample["responses"], resample["spectra"])


def _find_plateau_round(errors: Array) -> int:
    decrease = errors[0] - errors
    return int(np.argmax(decrease >= _PLATEAU_FRACTION * decrease.max()))
