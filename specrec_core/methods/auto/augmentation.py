"""Data augmentation: physically plausible variants of measured paints and scene pixels."""

import numpy as np
from numpy.typing import NDArray

from specrec_core.equations import Array
from specrec_core.methods.pairs import Pairs

# Standard deviations of the changes to a paint. All but the shift are natural logs of factors.
_SHIFT_SIGMA = 14  # nm
_CONCENTRATION_SIGMA, _BAND_DEPTH_SIGMA, _TINT_SIGMA = 1.0, 0.2, 0.5
_SURFACE_SIGMA, _LIGHTNESS_SIGMA = 0.3, 0.2
_STRENGTH_SIGMA = 0.65  # scales all of those, so that some variants stay close to their parent
_MIXTURE_PROBABILITY, _TITANIUM_PROBABILITY = 0.35, 0.45
# The corresponding values for a pixel of a scene.
_EXPOSURE_SIGMA, _SCENE_TINT_SIGMA, _SCENE_TINT_PROBABILITY = 0.3, 0.35, 0.6
_TINT_LENGTH_SCALE = 200  # nm


def compute_matern_basis(wavelengths: Array, length_scale: float) -> Array:
    """Return curves, as rows, whose sum with standard normal weights is a Matérn 3/2 process."""
    knots = np.linspace(wavelengths[0], wavelengths[-1], min(len(wavelengths), 48))

    def compute_covariance(points: Array) -> Array:
        distance = np.sqrt(3) * np.abs(knots[:, None] - points) / length_scale
        return (1 + distance) * np.exp(-distance)

    factor = np.linalg.cholesky(compute_covariance(knots) + 1e-9 * np.eye(len(knots)))
    return np.linalg.solve(factor, compute_covariance(wavelengths))


def estimate_white_spectrum(training: Pairs) -> Array:
    """Return ones for reflectance. Otherwise estimate the illuminant from each band's maximum."""
    if training.quantity == "reflectance" and training.spectra.max() < 2:
        return np.ones(len(training.wavelengths))
    return np.abs(training.spectra).max(axis=0) / 0.9 + 1e-100


def simulate_paints(
    reflectances: Array, wavelengths: Array, parents: NDArray, rng: np.random.Generator
) -> Array:
    """Return a paint for each column of `parents`: the row indices of a base and an admixture.

    The two are mixed by Kubelka–Munk theory and their absorption bands are shifted. The
    concentration, the band depth, the surface reflection and the lightness are also varied.
    """
    shape = (parents.shape[1], 1)
    strength = np.minimum(rng.lognormal(-(_STRENGTH_SIGMA**2) / 2, _STRENGTH_SIGMA, shape), 2.5)

    def draw_change(sigma: float) -> Array:
        return strength * rng.normal(0, sigma, shape)

    def draw_amount(probability: float) -> Array:
        """Return values that are uniform in 0–1 with `probability`, and otherwise 0."""
        return rng.random(shape) * (rng.random(shape) < probability)

    reflectances = reflectances.clip(0.004, 0.97)
    surface = np.minimum(0.7 * reflectances.min(axis=1, keepdims=True), 0.035)
    body = (reflectances - surface) / (1 - surface)
    base, admixture = ((1 - body) ** 2 / (2 * body))[parents]  # K/S
    log_ratio = np.log(base + draw_amount(_MIXTURE_PROBABILITY) ** 2 * (admixture - base))
    # Titanium white absorbs below 420 nm in any paint that contains it, so that edge never shifts.
    shift_weight = np.clip((wavelengths - 400) / 60, 0, 1)
    titanium = draw_amount(_TITANIUM_PROBABILITY) * np.exp(np.minimum(400.0 - wavelengths, 10) / 7)
    shifted = wavelengths + shift_weight * draw_change(_SHIFT_SIGMA)
    log_ratio = interpolate_rows(log_ratio, wavelengths, shifted)
    mean = log_ratio.mean(axis=1, keepdims=True)
    log_ratio = mean + (log_ratio - mean) * np.exp(draw_change(_BAND_DEPTH_SIGMA))
    log_ratio += draw_change(_CONCENTRATION_SIGMA)
    ratio = np.exp(log_ratio + _draw_tints(_TINT_SIGMA * strength, wavelengths, rng)) + titanium
    surface = np.minimum(surface[parents[0]] * np.exp(draw_change(_SURFACE_SIGMA)), 0.2)
    paints = surface + (1 - surface) / (1 + ratio + np.sqrt(ratio * (ratio + 2)))
    max_gain = 1 / paints.max(axis=1, keepdims=True)
    return paints * np.minimum(np.exp(draw_change(_LIGHTNESS_SIGMA)), max_gain)


def augment_scene_spectra(spectra: Array, wavelengths: Array, rng: np.random.Generator) -> Array:
    """Return each spectrum at a random exposure, and a random subset of them with a smooth tint."""
    shape = (len(spectra), 1)
    is_tinted = rng.random(shape) < _SCENE_TINT_PROBABILITY
    tints = _draw_tints(_SCENE_TINT_SIGMA * is_tinted, wavelengths, rng)
    return spectra * np.exp(tints + rng.normal(0, _EXPOSURE_SIGMA, shape))


def _draw_tints(sigmas: Array, wavelengths: Array, rng: np.random.Generator) -> Array:
    basis = compute_matern_basis(wavelengths, _TINT_LENGTH_SCALE)
    return sigmas * rng.standard_normal((len(sigmas), len(basis))) @ basis


def interpolate_rows(spectra: Array, wavelengths: Array, new_wavelengths: Array) -> Array:
    """Interpolate each spectrum at its row of `new_wavelengths`, clamping beyond the ends."""
    positions = np.interp(new_wavelengths, wavelengths, np.arange(len(wavelengths)))
    lower = positions.astype(int)
    slopes = np.diff(spectra, append=spectra[:, -1:])
    flat_indices = lower + len(wavelengths) * np.arange(len(spectra))[:, None]
    return spectra.take(flat_indices) + slopes.take(flat_indices) * (positions - lower)
