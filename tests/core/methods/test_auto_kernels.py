"""Tests of `Auto`'s numba kernels against plain NumPy and SciPy implementations."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls
from scipy.spatial.distance import cdist

import specrec_core as sr
from specrec_core.methods.auto._kernels.distances import (
    compute_squared_distances,
    convert_distances_to_weights,
    flag_distant_points,
)
from specrec_core.methods.auto._kernels.metamer_projection import (
    MetamerConstraint,
    project_onto_metamers,
)
from specrec_core.methods.auto._kernels.perceptron import (
    apply_activation,
    apply_adam_update,
    backpropagate_activation,
)

SEEDS = st.integers(0, 2**16)


def project_with_scipy(directions, targets, spectra, spike_threshold=np.inf):
    """The plain version of `project_onto_metamers`, with pixels as rows."""
    system = np.vstack([1e6 * directions, np.eye(spectra.shape[1])])
    projected = spectra + (targets - spectra @ directions.T) @ directions
    for target, spectrum in zip(targets, projected, strict=True):
        nonnegative, peak = nnls(system, np.r_[1e6 * target, spectrum])[0], abs(spectrum).max()
        is_feasible = np.allclose(directions @ nonnegative, target, rtol=0, atol=3e-6 * peak)
        if is_feasible and nonnegative.max() <= max(spike_threshold, 10 * peak):
            spectrum[:] = nonnegative
    return projected


def project_with_kernel(directions, targets, spectra, spike_threshold=np.inf):
    constraint = MetamerConstraint.from_directions(directions, spike_threshold)
    columns = spectra.T.copy()
    project_onto_metamers(constraint, targets.T.copy(), columns)
    return columns.T


def get_directions(camera):
    return np.linalg.qr(camera.weights.values)[0].T


@pytest.mark.parametrize("filters", [1, 3, 7, 16])
def test_projection_finds_nearest_nonnegative_metamer(filters):
    rng, directions = np.random.default_rng(filters), get_directions(sr.Camera.gaussian(filters))
    problem = directions, rng.random((128, 31)) ** 6 @ directions.T, rng.normal(0.1, 0.3, (128, 31))
    actual = project_with_kernel(*problem)
    np.testing.assert_allclose(actual, project_with_scipy(*problem), atol=1e-5)
    assert actual.min() == 0


@pytest.mark.parametrize("filters", [3, 7])
def test_projection_keeps_response_of_infeasible_targets(filters):
    rng, directions = np.random.default_rng(filters), get_directions(sr.Camera.gaussian(filters))
    targets, spectra = rng.normal(0.2, 0.6, (128, 31)) @ directions.T, rng.random((128, 31))
    expected = project_with_scipy(directions, targets, spectra, 3.0)
    assert 10 < (expected.min(axis=1) < 0).sum() < 118
    actual = project_with_kernel(directions, targets, spectra, 3.0)
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize(("spike_threshold", "allows_spike"), [(3.0, False), (1e3, True)])
def test_projection_allows_spike_only_below_threshold(spike_threshold, allows_spike):
    # Only a large value in the last band, which is weakly observed, gives these responses.
    weights = np.array([[1, 1], [1, 0.5], [0, 0.01]])
    directions = np.linalg.qr(weights)[0].T
    targets = np.linspace([0.1, 0, 20], [0.1, 0, 50], 32) @ directions.T
    problem = directions, targets, np.zeros((32, 3)), spike_threshold
    actual = project_with_kernel(*problem)
    np.testing.assert_allclose(actual, project_with_scipy(*problem), atol=1e-4)
    assert ((actual.min(axis=1) >= 0) == allows_spike).all()


def test_projection_without_directions_clips_at_zero():
    spectra = np.random.default_rng(0).normal(size=(32, 31))
    actual = project_with_kernel(np.empty((0, 31)), np.empty((32, 0)), spectra)
    np.testing.assert_array_equal(actual, spectra.clip(0))


@pytest.fixture(scope="module", params=["chart", "blend", "pixels"])
def fitted(request):
    """A camera, and an `Auto` from each training path."""
    if request.param == "blend":
        camera, spectra = sr.Camera.gaussian(7), sr.load_reflectances("soils")[:300:5]
    elif request.param == "pixels":
        camera, spectra = sr.load_camera(), sr.load_scene("marbles", (72, 96))
    else:
        camera, spectra = sr.load_camera(), sr.load_reflectances("colorchecker24")
    model = sr.Auto(camera).fit(camera.capture(spectra), spectra)
    assert (model.regression_ is not None) == (request.param == "blend")
    assert model.network_.relative == (request.param == "pixels")
    return camera, model


@given(seed=SEEDS, pixel_count=st.integers(1, 400))
def test_fused_kernel_matches_plain_estimate_and_interval(fitted, seed, pixel_count):
    (camera, model), rng = fitted, np.random.default_rng(seed)
    responses = rng.random((pixel_count, 31)) ** rng.uniform(1, 12) @ camera.weights.values
    labelled = xr.DataArray(responses, dims=("patch", "channel"))
    blend = (1 - model.regression_weight_) * model.network_.predict(labelled).values
    if model.regression_:
        blend += model.regression_weight_ * model.regression_.predict(labelled).values
    expected = project_with_scipy(model.directions_, responses @ model.response_to_targets_, blend)
    assert expected.min() >= 0
    np.testing.assert_allclose(model.predict(labelled), expected, atol=1e-4)
    error_model, bounds = model.unseen_error_model_, model.interval(labelled, 0.8)
    error_scale = error_model.compute_error_scale(responses, expected)
    half_width = error_model.error_quantiles[800] * error_scale
    np.testing.assert_allclose(bounds["upper"], expected + half_width, atol=1e-4)
    np.testing.assert_allclose(bounds["lower"], (expected - half_width).clip(0), atol=1e-4)


def test_fused_kernel_without_camera_clips_plain_estimate():
    chart = sr.load_reflectances("colorchecker24")
    model = sr.Auto().fit(sr.load_camera().capture(chart), chart)
    responses = xr.DataArray(np.random.default_rng(0).random((400, 3)), dims=("patch", "channel"))
    expected = model.network_.predict(responses)
    assert model.regression_ is None and expected.min() < -0.01
    np.testing.assert_allclose(model.predict(responses), expected.clip(0), rtol=1e-4, atol=1e-4)


def test_infeasible_pixel_does_not_affect_next_pixel(fitted):
    camera, model = fitted
    values = np.random.default_rng(0).uniform(-0.05, 0.5, (150, len(camera.channels)))
    responses = xr.DataArray(values, dims=("patch", "channel"))
    batched = model.predict(responses)
    assert 10 < (batched.min("wavelength") < 0).sum() < 150
    np.testing.assert_allclose(batched, [model.predict(pixel) for pixel in responses], atol=1e-6)


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float64, 1e-7), (np.float32, 1e-4)])
@given(seed=SEEDS, channel_count=st.integers(1, 9))
def test_distances_and_weights_match_equations(dtype, rtol, seed, channel_count):
    values = np.random.default_rng(seed).random((60, channel_count), dtype)
    points, anchors = np.split(values, [40])
    expected = cdist(points, anchors, "sqeuclidean")
    distances = compute_squared_distances(points, anchors)
    np.testing.assert_allclose(distances, expected, rtol)
    weights, actual = (0.1 / (0.1 + expected)) ** 3, convert_distances_to_weights(distances, 0.1)
    np.testing.assert_allclose(actual, weights / weights.sum(axis=1, keepdims=True), rtol)
    assert actual.dtype == dtype


@given(SEEDS, st.integers(1, 9))
def test_distant_point_flags_match_exhaustive_search(seed, channel_count):
    points, landmarks = np.split(np.random.default_rng(seed).random((60, channel_count)), [40])
    min_distances = cdist(points, landmarks, "sqeuclidean").min(axis=1)
    flags, squared_radius = np.empty(40, bool), np.median(min_distances)
    flag_distant_points(points, landmarks, squared_radius, flags)
    np.testing.assert_array_equal(flags, min_distances > squared_radius)


@given(SEEDS)
def test_activation_and_its_gradient_match_equations(seed):
    values, bias, deltas = np.random.default_rng(seed).normal(size=(3, 64))
    z, activations, gradient = values + bias, values[None].copy(), deltas.copy()
    apply_activation(activations, bias)
    np.testing.assert_allclose(activations[0], z + np.sqrt(z**2 + 0.25))
    backpropagate_activation(gradient, activations[0])
    np.testing.assert_allclose(gradient, deltas * (1 + z / np.sqrt(z**2 + 0.25)))


@given(SEEDS)
def test_adam_update_matches_equations(seed):
    weights, gradient, mean, rms = np.random.default_rng(seed).normal(size=(4, 64))
    state = np.array([weights, gradient, mean, rms**2], np.float32)
    apply_adam_update(*state, np.float32(0.01))
    mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * rms**2 + 0.01 * gradient**2
    expected = [weights - 0.01 * mean / np.sqrt(square), gradient, mean, square]
    np.testing.assert_allclose(state, expected, atol=1e-5)
