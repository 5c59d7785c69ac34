"""`compare`: fits and scores each method on each fold."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np
import xarray as xr

from specrec_core._utils.validation import get_quantity, get_wavelengths, match_samples, require_dim
from specrec_core.camera import Camera
from specrec_core.colour.colorimetry import Observer
from specrec_core.colour.illuminants import Illuminants
from specrec_core.comparison.execution import run_jobs
from specrec_core.comparison.measures import compute_image_measures, compute_sample_measures
from specrec_core.comparison.result import Comparison
from specrec_core.comparison.splits import Splits, make_splits
from specrec_core.fidelity import colour_fidelity
from specrec_core.methods.base import Method
from specrec_core.methods.chart_fitting import fit_chart
from specrec_core.methods.pairs import get_sample_dims, require_same_sample_dims
from specrec_core.methods.registry import METHODS, Takes, make_method
from specrec_core.methods.regressor import is_estimator


def compare(
    methods: Mapping[str, Any] | Iterable[Any],
    responses: xr.DataArray,
    spectra: xr.DataArray,
    folds: int | str = 5,
    *,
    camera: Camera | None = None,
    illuminant: Illuminants = "D65",
    observer: Observer = 2,
    seed: int = 0,
    keep_estimates: bool | None = None,
    progress: bool = True,
) -> Comparison:
    """Cross-validate methods on the same folds. Each sample is scored while it is held out.

    Duplicates of a held-out patch are never trained on, and the scored spectra are excluded from
    `Auto`'s prior. If a Dask `Client` is open, the fits run on its cluster.

    Parameters
    ----------
    methods : dict or list
        A dict by name, or a list. Each is a `Method`, a registered name, or anything with `fit(X,
        Y)` and `predict(X)`. Copies are fitted.
    responses, spectra : DataArray
        As for `fit`: patches, patches with their pixels, scenes or one image.
    folds : int or str
        A count, or a coordinate such as "dataset" or "scene" whose values are left out in turn. A
        count assigns patches or whole scenes at random, and cuts one image into strips.
    camera : Camera, optional
        For the methods that are given by name. It also adds `fidelity`, in ΔE76.
    illuminant : str or DataArray, or a list or dict of them
        The illuminant of the colour differences. Several add the dimension `illuminant`.
    observer : {2, 10}
        The CIE observer of the colour differences and the metamerism index, in degrees.
    seed : int
        Seeds the assignment of samples to folds.
    keep_estimates : bool, optional
        Whether to return `estimate` and `truth`. By default yes, except for images.
    progress : bool
        Whether to draw a bar, if the work takes over a second.

    Returns
    -------
    result : Comparison
        A Dataset with a `summary()`. Along `method` and the samples it holds `rmse`, `mse`, `mae`,
        `mrae`, `gfc`, `spectral_angle` and `psnr`; for reflectance `delta_e` (2000), `delta_e76`,
        `delta_e94` and `metamerism_index`; and for images `ssim`. `fit_seconds` and
        `predict_seconds` are (method, fold), and `held_out_in` names each sample's fold.

    Examples
    --------
    >>> import specrec_core as sr
    >>> spectra = sr.load_reflectances("cie99", "soils")
    >>> responses = sr.load_camera(bits=12).capture(spectra)
    >>> methods = {"linear": sr.Pseudoinverse(), "cubic": sr.Polynomial(3)}
    >>> sr.compare(methods, responses, spectra).summary().index.tolist()
    ['cubic', 'linear']
    """
    responses, spectra = _align_inputs(responses, spectra)
    if keep_estimates is None:
        keep_estimates = not {"y", "x"} <= set(responses.dims)
    splits = make_splits(spectra, folds, seed)
    candidates = _make_candidates(methods, responses, spectra, camera)
    peak = 1.0 if get_quantity(spectra) == "reflectance" else float(spectra.max())
    context = _Context(
        responses, spectra, splits, camera, illuminant, observer, peak, keep_estimates
    )

    # Order the jobs by fold, so that a failing method raises early.
    jobs = [(candidate, fold) for fold in range(len(splits.names)) for candidate in candidates]
    scores = run_jobs(_score_fold, context, jobs, progress)
    rows = [
        _concatenate_folds(context, scores[index :: len(candidates)])
        for index in range(len(candidates))
    ]
    result = xr.concat(rows, "method", data_vars="all", coords="minimal", compat="override")
    labels = {
        "method": [candidate.name for candidate in candidates],
        "fold": splits.names,
        "held_out_in": (splits.dim, splits.names[splits.folds]),
        "group": (splits.dim, splits.groups),
    }
    result = result.assign(truth=spectra) if keep_estimates else result
    result = result.assign_coords(labels)
    return Comparison(result.data_vars, result.coords)


@dataclass(frozen=True, eq=False)
class _Candidate:
    name: str
    method: Method
    takes: Takes  # "means" averages each patch's pixels; "pixels" uses the responses unchanged


@dataclass(frozen=True, eq=False)
class _Context:
    responses: xr.DataArray
    spectra: xr.DataArray
    splits: Splits
    camera: Camera | None
    illuminant: Illuminants
    observer: Observer
    peak: float
    keep_estimates: bool


def _align_inputs(
    responses: xr.DataArray, spectra: xr.DataArray
) -> tuple[xr.DataArray, xr.DataArray]:
    """Load both arrays, order their samples alike, and copy the sample labels to `spectra`."""
    require_dim(responses, "channel", "responses")
    get_wavelengths(spectra)
    require_same_sample_dims(responses, spectra, "compared")
    responses = match_samples(responses, spectra, "responses", "spectra").compute()
    labels = {
        name: coord.variable
        for name, coord in responses.coords.items()
        if coord.dims
        and set(coord.dims) <= set(get_sample_dims(spectra))
        and name not in spectra.coords
    }
    spectra = spectra.assign_coords(labels).transpose(*get_sample_dims(spectra), "wavelength")
    return responses.transpose(*get_sample_dims(spectra), ..., "channel"), spectra.compute()


def _make_candidates(
    methods: Any, responses: xr.DataArray, spectra: xr.DataArray, camera: Camera | None
) -> list[_Candidate]:
    if isinstance(methods, str) or is_estimator(methods):
        methods = [methods]
    named = methods.items() if isinstance(methods, Mapping) else ((None, item) for item in methods)
    candidates: dict[str, _Candidate] = {}
    for key, specification in named:
        method = make_method(specification, responses.sizes["channel"], camera).unaware_of(spectra)
        is_registered_name = isinstance(specification, str)
        name = (
            str(key) if key is not None else specification if is_registered_name else method.label
        )
        if name in candidates:
            raise ValueError(
                f"methods must have unique names; got {name!r} twice. Name them in a dict."
            )
        has_pixels = "pixel" in responses.dims and "pixel" not in spectra.dims
        takes_means = has_pixels and is_registered_name and METHODS[specification].takes == "means"
        candidates[name] = _Candidate(name, method, "means" if takes_means else "pixels")
    if not candidates:
        raise ValueError(f"methods must contain at least one method; got {methods!r}.")
    return list(candidates.values())


def _score_fold(context: _Context, candidate: _Candidate, fold: int) -> xr.Dataset:
    training, held_out = (
        {context.splits.dim: indices} for indices in context.splits.get_indices(fold)
    )
    responses, truth = context.responses[held_out], context.spectra[held_out]
    pixels, spectra = context.responses[training], context.spectra[training]
    try:
        start_time = perf_counter()
        model = fit_chart(candidate.method, spectra, pixels=pixels, takes=candidate.takes)
        fit_end_time = perf_counter()
        estimate = model.predict(responses)
        predict_end_time = perf_counter()
        if (estimate.isnull().any("wavelength") & responses.notnull().all("channel")).any():
            raise ValueError("The method predicts NaN for responses that contain no NaN.")
    except Exception as error:
        error.add_note(
            f"Raised by {candidate.name}, with fold {context.splits.names[fold]} held out."
        )
        raise
    scores = compute_sample_measures(estimate, truth, context.illuminant, context.observer)
    if not context.splits.is_spatial:  # otherwise the images are complete only after the last fold
        scores |= compute_image_measures(estimate, truth, context.peak)
    if context.camera is not None:
        scores["fidelity"] = colour_fidelity(model, responses, context.camera)
    if context.keep_estimates or context.splits.is_spatial:
        scores["estimate"] = estimate
    times = {
        "fit_seconds": fit_end_time - start_time,
        "predict_seconds": predict_end_time - fit_end_time,
    }
    colour = scores.get("delta_e", xr.DataArray())
    coords = {"illuminant": colour["illuminant"].values} if "illuminant" in colour.dims else None
    return xr.Dataset({name: score.variable for name, score in scores.items()}, coords, times)


def _concatenate_folds(context: _Context, fold_scores: list[xr.Dataset]) -> xr.Dataset:
    """Concatenate one method's folds, and restore the order of the samples."""
    dim, fold_order = context.splits.dim, np.argsort(context.splits.folds, kind="stable")
    joined = xr.concat(fold_scores, dim, data_vars="all").isel({dim: np.argsort(fold_order)})
    for source in (context.responses, context.spectra):
        shared = {
            name: coord
            for name, coord in source.coords.items()
            if set(coord.dims) <= set(joined.dims)
        }
        joined = joined.assign_coords({name: coord.variable for name, coord in shared.items()})
    if context.splits.is_spatial:
        joined = joined.assign(
            compute_image_measures(joined["estimate"], context.spectra, context.peak)
        )
        joined = joined if context.keep_estimates else joined.drop_dims("wavelength")
    times = {
        name: ("fold", [scores.attrs[name] for scores in fold_scores])
        for name in fold_scores[0].attrs
    }
    return joined.assign(times)
