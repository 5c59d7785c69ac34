"""Training of `Auto`'s network: on pixels directly, or on paints simulated from patches."""

from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from specrec_core._utils.progress import track_progress
from specrec_core.camera import Camera
from specrec_core.equations import Array
from specrec_core.methods.auto.augmentation import (
    augment_scene_spectra,
    estimate_white_spectrum,
    simulate_paints,
)
from specrec_core.methods.auto.noise import PixelNoise
from specrec_core.methods.auto.perceptron import Perceptron
from specrec_core.methods.auto.prior import describe_prior, resample_prior
from specrec_core.methods.auto.ridge_cv import fit_ridge_cv
from specrec_core.methods.auto.sensor_model import SensorModel, fit_sensor_model
from specrec_core.methods.folds import assign_folds
from specrec_core.methods.pairs import Pairs
from specrec_core.methods.root_polynomial import RootPolynomial

_MAX_PATCHES = 4_000  # a set with more distinct spectra is treated as pixels
_MAX_SPECTRAL_VALUES = 10_000_000  # samples × bands used for training
_MAX_VALIDATION_SAMPLES = 10_000
_NETWORK_FOLDS, _RIDGE_FOLDS = 4, 24
_NOISY_COPY_COUNT = 200  # of all patches together
_PIXEL_STEPS = 4_000
_STEPS_PER_PATCH, _MIN_STEPS, _MAX_STEPS = 6, 200, 3_000
_MAX_ERROR_INFLATION, _SINGLE_IMAGE_ERROR_INFLATION = 2.0, 3.0
# The error after full training, divided by that of the shorter cross-validation runs.
_FULL_TRAINING_ERROR_RATIO = 0.88


@dataclass(frozen=True, eq=False)
class TrainingResult:
    network: Perceptron
    sensor: SensorModel
    summary: str  # a clause of `Auto.approach_`
    validation: Pairs  # the user's samples with pixel noise, followed by the prior's
    errors: Array  # the held-out error of each sample of `validation`
    user_count: int  # the number of the user's samples in `validation`
    error_inflation: float  # the minimum ratio of errors on unseen materials to held-out errors
    simulated_spectra: Array | None = None  # the paints that the network was trained on
    regression: RootPolynomial | None = None
    regression_weight: float = 0.0

    @property
    def squared_error(self) -> float:
        """The mean held-out squared error of the user's spectra, summed over the bands."""
        return _compute_squared_error(self.errors[: self.user_count])


def train_model(
    training: Pairs,
    camera: Camera | None,
    noise: PixelNoise | None,
    prior: xr.DataArray | None,
    seed: int,
) -> TrainingResult:
    rng = np.random.default_rng(seed)
    has_many_scenes = training.sizes.get("scene", 1) >= _NETWORK_FOLDS
    training = training.subsample(_MAX_SPECTRAL_VALUES // len(training.wavelengths), seed)
    hashes = (training.spectra * rng.random(len(training.wavelengths))).sum(axis=1)
    if (spectrum_count := len(np.unique(hashes))) < 2:
        raise ValueError(
            f"Auto needs at least two samples with different spectra; got {spectrum_count}."
        )
    if spectrum_count > _MAX_PATCHES:
        result = _train_on_pixels(training, camera, noise, rng, seed)
        return replace(result, error_inflation=1.0) if has_many_scenes else result
    # One fold for each patch, with its pixels and duplicates. Later steps merge folds by modulo.
    folds = assign_folds(hashes, spectrum_count, rng)
    training = replace(training, groups=folds).subsample(_MAX_VALIDATION_SAMPLES, seed)
    sensor = fit_sensor_model(camera, noise, training, training.groups % _RIDGE_FOLDS)
    return _train_on_patches(training, sensor, prior, rng, seed)


def _train_on_pixels(
    training: Pairs,
    camera: Camera | None,
    noise: PixelNoise | None,
    rng: np.random.Generator,
    seed: int,
) -> TrainingResult:
    # A fold consists of whole scenes, or is one strip of a single image.
    scenes = np.unique(training.groups, return_inverse=True)[1]
    training = replace(training, groups=scenes * _NETWORK_FOLDS // (scenes.max() + 1))
    validation = training.subsample(_MAX_VALIDATION_SAMPLES, seed)
    sensor = fit_sensor_model(camera, noise, validation, validation.groups)
    augmented = training
    summary = f"trained a small network on {len(training):,} pixels"
    if sensor.relative_residual < 0.1:  # above that, new responses cannot be simulated
        spectra = augment_scene_spectra(training.spectra, training.wavelengths, rng)
        responses = training.responses + (spectra - training.spectra) @ sensor.weights
        augmented = replace(training, responses=responses, spectra=spectra)
        summary += " at varied exposures and tints"
    augmented = _add_pixel_noise(augmented, sensor, rng)
    validation = _add_pixel_noise(validation, sensor, rng)
    network = Perceptron(_PIXEL_STEPS, relative=True, seed=seed).fit_pairs(augmented)
    errors = _cross_validate_network(network, augmented, validation)
    return TrainingResult(
        network, sensor, summary, validation, errors, len(validation), _SINGLE_IMAGE_ERROR_INFLATION
    )


def _train_on_patches(
    training: Pairs,
    sensor: SensorModel,
    prior: xr.DataArray | None,
    rng: np.random.Generator,
    seed: int,
) -> TrainingResult:
    user_count, patch_count = len(training), len(np.unique(training.groups))
    white, prior_spectra, prior_clause = estimate_white_spectrum(training), training.spectra[:0], ""
    if prior is not None and (white == 1).all():
        prior_spectra = resample_prior(prior, training.wavelengths, training.spectra)
        prior_clause = f", {describe_prior(prior)}" if len(prior_spectra) else ""
    user_responses = sensor.add_missing_noise(sensor.modelled + sensor.residuals, rng.spawn(1)[0])
    measured = replace(
        training,
        responses=np.vstack([user_responses, sensor.simulate_responses(prior_spectra, rng)]),
        spectra=np.vstack([training.spectra, prior_spectra]),
        groups=np.append(training.groups, np.arange(len(prior_spectra))) % _NETWORK_FOLDS,
    )
    step_count = min(max(_STEPS_PER_PATCH * patch_count, _MIN_STEPS), _MAX_STEPS)
    paint_count = min(12 * step_count, _MAX_SPECTRAL_VALUES // 4 // len(training.wavelengths))
    parents = _select_parent_pairs(measured.groups, user_count, paint_count, rng)
    spectra = white * simulate_paints(measured.spectra / white, training.wavelengths, parents, rng)
    responses, groups = sensor.simulate_responses(spectra, rng), measured.groups[parents[0]]
    augmented = replace(measured, responses=responses, spectra=spectra, groups=groups)

    network = Perceptron(step_count, seed=seed).fit_pairs(augmented)
    errors = _FULL_TRAINING_ERROR_RATIO * _cross_validate_network(network, augmented, measured)
    summary = (
        f"trained a small network on {patch_count:,} samples{prior_clause} and simulated mixtures"
    )
    inflation = 0.0
    if not len(prior_spectra):
        # Held-out errors decrease with the number of patches, but errors on other materials do not.
        inflation = np.clip((patch_count / 12) ** 0.25, 1, _MAX_ERROR_INFLATION)
    result = TrainingResult(
        network, sensor, summary, measured, errors, user_count, inflation, spectra
    )
    return _blend_regression(result, _make_noisy_copies(training, sensor, rng))


def _blend_regression(result: TrainingResult, training: Pairs) -> TrainingResult:
    """Blend in a regression if the sensor model fits badly, or a linear map rivals the network.

    Held-out errors alone cannot decide: they favour a regression that fails on new materials.
    """
    is_sensor_reliable = result.sensor.uses_camera or result.sensor.relative_residual <= 0.02
    if is_sensor_reliable:
        network_errors = result.network.predict_pairs(training) - training.spectra
        linear_errors = _cross_validate_regression(training, 1)[1]
        if _compute_squared_error(linear_errors) >= 1.3 * _compute_squared_error(network_errors):
            return result
    degree = 2 if len(training.channels) <= 10 else 1
    regression, regression_errors = _cross_validate_regression(training, degree)
    errors, user_rows = result.errors.copy(), slice(result.user_count)
    difference = regression_errors[user_rows] - errors[user_rows]
    best_weight = -(errors[user_rows] * difference).sum() / ((difference**2).sum() + 1e-200)
    if not (weight := float(np.clip(best_weight, 0, 1).round(2))):
        return result
    errors[user_rows] += weight * difference
    blend_clause = f"blended in {weight:.0%} of a regression on the samples alone"
    return replace(
        result,
        summary=f"{result.summary} and {blend_clause}",
        errors=errors,
        regression=regression.fit_pairs(training),
        regression_weight=weight,
    )


def _add_pixel_noise(pairs: Pairs, sensor: SensorModel, rng: np.random.Generator) -> Pairs:
    return replace(pairs, responses=sensor.add_missing_noise(pairs.responses, rng))


def _make_noisy_copies(patches: Pairs, sensor: SensorModel, rng: np.random.Generator) -> Pairs:
    """Repeat `patches` with pixel noise, which a regression fitted on means would amplify."""
    if sensor.missing_noise_fraction.mean() < 0.5:
        return patches
    repeats = max(1, _NOISY_COPY_COUNT // len(patches))
    return _add_pixel_noise(patches.take(np.tile(np.arange(len(patches)), repeats)), sensor, rng)


def _select_parent_pairs(
    folds: NDArray, user_count: int, pair_count: int, rng: np.random.Generator
) -> NDArray:
    """Return (2, pair_count) row indices to mix, at least half of them below `user_count`.

    Both rows of a pair are in the same fold, so that a held-out fold cannot leak into the others.
    """
    weights = np.ones(len(folds))
    weights[:user_count] = max(1, (len(folds) - user_count) / user_count)
    bases = rng.choice(len(folds), pair_count, p=weights / weights.sum())
    bases = bases[np.argsort(folds[bases], kind="stable")]
    return np.stack([bases, bases[np.lexsort((rng.random(pair_count), folds[bases]))]])


def _cross_validate_network(network: Perceptron, training: Pairs, validation: Pairs) -> Array:
    """Return each `validation` sample's error after a short training run without its fold."""
    fold_network, errors = replace(network, steps=network.steps // 8), -validation.spectra
    for fold in track_progress("Validating", np.unique(validation.groups).tolist()):
        other_folds = training.take(training.groups != fold)
        fold_network.fit_pairs(other_folds.subsample(40 * fold_network.steps))
        rows = validation.groups == fold
        errors[rows] += fold_network.predict_pairs(validation.take(rows))
    return errors


def _cross_validate_regression(training: Pairs, degree: int) -> tuple[RootPolynomial, Array]:
    """Return an unfitted root-polynomial regression with the best γ, and its held-out errors."""
    regression = RootPolynomial(degree)
    features = regression.features(len(training.channels)).expand(training.responses)
    fit = fit_ridge_cv(features, training.spectra, training.groups % _RIDGE_FOLDS)
    return replace(regression, gamma=fit.penalty), fit.held_out - training.spectra


def _compute_squared_error(errors: Array) -> float:
    return float((errors**2).sum(axis=1).mean())
