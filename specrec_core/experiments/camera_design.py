"""Camera design: error by filter count and bit depth, and filter optimisation."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import xarray as xr

from specrec_core._utils.blas import limit_blas_threads
from specrec_core._utils.progress import track_progress
from specrec_core._utils.validation import get_wavelengths
from specrec_core.camera import Camera, compute_gaussian_curves
from specrec_core.equations import Array, improvement, pseudoinverse, quantise
from specrec_core.experiments.model_fitting import create_unfitted_method
from specrec_core.methods.base import Method
from specrec_core.methods.pairs import Pairs

MIN_FWHM, MAX_FWHM = 15.0, 200.0  # nm, full width at half maximum
_START_COUNT = 4


@limit_blas_threads()
def design_map(
    materials: xr.DataArray,
    held_out: xr.DataArray,
    noise: float = 0.0,
    filters: Sequence[int] = range(3, 17),
    bits: Sequence[int] = range(4, 17),
    method: str | Method | None = None,
) -> xr.Dataset:
    """Return the held-out error for each number of Gaussian filters and each bit depth.

    Parameters
    ----------
    materials : the (patch, wavelength) training spectra
    held_out : the spectra that are scored
    noise : the camera's shot noise, as in `Camera`
    filters, bits : the filter counts and bit depths to evaluate
    method : a name in `METHODS` or an unfitted method, in place of the pseudo-inverse

    Returns
    -------
    Dataset
        `rms` (filters, bits), over all held-out values.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core.experiments import design_map
    >>> chart, leaves = sr.load_reflectances("aces190"), sr.load_reflectances("leaves")
    >>> errors = design_map(chart, leaves, filters=[3, 7], bits=[12]).rms
    >>> int(errors.sel(bits=12).idxmin())
    7
    """
    errors = np.empty((len(filters), len(bits)))
    for row, count in enumerate(track_progress("Trying cameras", filters)):
        camera = Camera.gaussian(count, wavelengths=get_wavelengths(materials), noise=noise)
        noisy = _capture_sets(camera, materials, held_out)
        for column, depth in enumerate(bits):
            training, test = (
                replace(pairs, responses=quantise(pairs.responses, depth)) for pairs in noisy
            )
            model = (
                None
                if method is None
                else create_unfitted_method(method, camera.replace(bits=depth), held_out)
            )
            errors[row, column] = _compute_rms(_fit_predictor(model, training)(test), test)
    labels = {"filters": list(filters), "bits": list(bits)}
    return xr.Dataset({"rms": (("filters", "bits"), errors)}, labels)


def optimise_filters(
    materials: xr.DataArray,
    held_out: xr.DataArray,
    filters: int = 7,
    bits: int | None = 12,
    noise: float = 0.0,
    seed: int = 0,
    method: str | Method | None = None,
) -> xr.Dataset:
    """Optimise Gaussian filters for `materials`, and compare them with equally spaced filters.

    The search minimises the expected error of the linear operator, tr(R − RS(SᵀRS + Σ)⁻¹SᵀR),
    where R is the materials' second moment and Σ the camera's noise. Each filter's exposure is
    normalised to white, so a narrow filter needs a longer exposure but adds no noise.

    Parameters
    ----------
    materials : the (patch, wavelength) spectra to optimise for
    held_out : spectra that are only scored
    filters, bits, noise : the camera, as in `Camera.gaussian`
    seed : seeds the optimiser's starting points
    method : scores the two designs in place of the pseudo-inverse, by name or unfitted

    Returns
    -------
    Dataset
        Each design's `centre`, `width`, `curves` and `rms`. `gain` is the improvement in RMS on
        the materials and on each held-out set.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core.experiments import optimise_filters
    >>> chart, leaves = sr.load_reflectances("aces190"), sr.load_reflectances("leaves")
    >>> optimise_filters(leaves, chart, filters=3).centre.dims
    ('design', 'channel')
    """
    from scipy.optimize import minimize

    wavelengths = get_wavelengths(materials)
    baseline = Camera.gaussian(filters, bits, wavelengths=wavelengths, noise=noise)
    spectra = Pairs.from_labelled(baseline.capture(materials), materials).spectra
    moment, mean = spectra.T @ spectra / len(spectra), spectra.mean(axis=0)

    def compute_log_errors(designs: Array) -> Array:
        curves = compute_gaussian_curves(wavelengths, designs[:, :filters], designs[:, filters:])
        cross_moment = moment @ curves
        noise_power = (baseline.variance(mean @ curves) + 1e-12)[..., None] * np.eye(filters)
        explained = (
            np.linalg.solve(curves.mT @ cross_moment + noise_power, cross_moment.mT)
            * cross_moment.mT
        )
        return np.log(np.maximum(moment.trace() - explained.sum(axis=(1, 2)), 1e-15))

    def compute_loss_and_gradient(design: Array, step: float = 1e-2) -> tuple[float, Array]:
        offsets = step * np.eye(len(design))
        values = compute_log_errors(np.vstack([design, design + offsets, design - offsets]))
        return 1e3 * values[0], 1e3 * np.subtract(*np.split(values[1:], 2)) / (2 * step)

    spacing = np.ptp(wavelengths) / filters
    equal_design = np.r_[
        wavelengths[0] + (np.arange(filters) + 0.5) * spacing, np.full(filters, spacing)
    ]
    jitter = np.random.default_rng(seed).normal(
        0, spacing / 4, (_START_COUNT - 1, len(equal_design))
    )
    bounds = [wavelengths[[0, -1]]] * filters + [(MIN_FWHM, MAX_FWHM)] * filters
    results = [
        minimize(compute_loss_and_gradient, start, jac=True, bounds=bounds, options={"maxiter": 60})
        for start in track_progress("Moving filters", [equal_design, *(equal_design + jitter)])
    ]
    best = min(results, key=lambda result: result.fun).x.round(1).reshape(2, filters)
    designs = np.array([equal_design.reshape(2, filters), best[:, best[0].argsort()]])

    cameras = [
        Camera.gaussian(
            bits=bits, centres=centres, widths=widths, wavelengths=wavelengths, noise=noise
        )
        for centres, widths in designs
    ]
    errors = [_compute_rms_by_dataset(camera, materials, held_out, method) for camera in cameras]
    rms = np.array([list(by_name.values()) for by_name in errors])
    return xr.Dataset(
        {
            "centre": (("design", "channel"), designs[:, 0]),
            "width": (("design", "channel"), designs[:, 1]),
            "curves": (
                ("design", "wavelength", "channel"),
                [camera.weights.values for camera in cameras],
            ),
            "rms": (("design", "dataset"), rms),
            "gain": ("dataset", improvement(*rms)),
        },
        {"design": ["equal", "optimised"], "dataset": list(errors[0]), "wavelength": wavelengths},
    )


def _compute_rms_by_dataset(
    camera: Camera, materials: xr.DataArray, held_out: xr.DataArray, method: str | Method | None
) -> dict:
    training, test = _capture_sets(camera, materials, held_out)
    parts = {f"{name} (training)": part for name, part in training.split_by_dataset().items()}
    predict = _fit_predictor(
        None if method is None else create_unfitted_method(method, camera, held_out), training
    )
    return {
        name: _compute_rms(predict(part), part)
        for name, part in (parts | test.split_by_dataset()).items()
    }


def _capture_sets(camera: Camera, *sets: xr.DataArray) -> list[Pairs]:
    return [
        Pairs.from_labelled(camera.capture(spectra, seed), spectra, "design")
        for seed, spectra in enumerate(sets)
    ]


def _fit_predictor(model: Method | None, training: Pairs) -> Callable[[Pairs], Array]:
    if model is not None:
        return model.fit_pairs(training).predict_pairs
    operator = pseudoinverse(training.responses, training.spectra)
    return lambda test: test.responses @ operator


def _compute_rms(estimates: Array, test: Pairs) -> float:
    return float(np.linalg.norm(estimates - test.spectra) / np.sqrt(estimates.size))
