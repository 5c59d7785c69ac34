"""Fitting of `Auto`'s two error models, on held-out and on simulated samples."""

from collections.abc import Callable

import numpy as np

from specrec_core.equations import Array
from specrec_core.methods.auto.augmentation import estimate_white_spectrum
from specrec_core.methods.auto.neighbour_errors import NeighbourErrorModel
from specrec_core.methods.auto.prediction_intervals import LinearErrorModel
from specrec_core.methods.auto.training import TrainingResult

_SAMPLE_COUNT = 1_000
_MAX_USER_WEIGHT = 100  # the total weight of the user's samples; each prior sample has weight 1
_SIMULATED_PAINT_FRACTION = 0.1
# Cloth, plants and field measurements have rougher spectra than the paints of a chart. The standard
# deviation of each band, as a fraction of white, is log-normal between samples.
_MEDIAN_ROUGHNESS, _ROUGHNESS_SIGMA, _MAX_ROUGHNESS = 0.0027, 1.0, 0.02


def fit_training_error_model(result: TrainingResult) -> NeighbourErrorModel:
    responses, folds = result.validation.responses, result.validation.groups
    return NeighbourErrorModel.fit(responses, result.errors, folds, result.user_count)


def fit_unseen_error_model(
    result: TrainingResult, predict: Callable[[Array], Array], rng: np.random.Generator
) -> LinearErrorModel:
    """Model the errors of `predict` on simulated materials, or for pixels on held-out samples."""
    validation, user_rows = result.validation, slice(result.user_count)
    responses, truth = validation.responses[user_rows], validation.spectra[user_rows]
    held_out = responses, truth + result.errors[user_rows], truth
    if result.simulated_spectra is None:
        model = LinearErrorModel.fit(validation.responses, *held_out)
    else:
        truth = _simulate_unseen_spectra(result, result.simulated_spectra, rng)
        responses = result.sensor.simulate_responses(truth, rng)
        model = LinearErrorModel.fit(validation.responses, responses, predict(responses), truth)
    if result.error_inflation:
        return model.widen_intervals(result.error_inflation, *held_out)
    return model


def _simulate_unseen_spectra(
    result: TrainingResult, paints: Array, rng: np.random.Generator
) -> Array:
    """Draw from the measured spectra and the simulated `paints`, and add noise to each band."""
    measured = result.validation.spectra
    paint_count = int(_SIMULATED_PAINT_FRACTION * _SAMPLE_COUNT)
    weights = np.ones(len(measured))
    weights[: result.user_count] = min(1, _MAX_USER_WEIGHT / result.user_count)
    selected = rng.choice(measured, _SAMPLE_COUNT - paint_count, p=weights / weights.sum())
    spectra = np.vstack([selected, rng.choice(paints, paint_count)])
    roughness = _MEDIAN_ROUGHNESS * rng.lognormal(0, _ROUGHNESS_SIGMA, (_SAMPLE_COUNT, 1))
    noise = roughness.clip(max=_MAX_ROUGHNESS) * rng.standard_normal(spectra.shape)
    return (spectra + estimate_white_spectrum(result.validation) * noise).clip(0)
