"""Wiener, Matrix R, the Gaussian process and Bounded, against independent reference values."""

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import specrec_core as sr
from specrec_core.methods.gaussian_process import NOISE_GRID

CAMERA = sr.load_camera(illuminant="D65")
CHART, UNSEEN = sr.load_reflectances("cie99"), sr.load_reflectances("flowers")
RESPONSES, UNSEEN_RESPONSES = CAMERA.capture(CHART), CAMERA.capture(UNSEEN)


def test_wiener_matches_least_squares_on_noisy_pixels():
    camera = sr.Camera.gaussian(7, noise=0.03)
    pixels = camera.capture(CHART.expand_dims(pixel=2000))
    empirical = np.linalg.lstsq(pixels.values.reshape(-1, 7), np.tile(CHART.values, (2000, 1)))[0]
    clean = camera.replace(noise=0).capture(CHART)
    np.testing.assert_allclose(sr.Wiener(camera).fit(clean, CHART).operator_, empirical, atol=0.015)
    noiseless = sr.Wiener(camera, noise=0).fit(clean, CHART).operator_
    np.testing.assert_allclose(noiseless, np.linalg.lstsq(clean.values, CHART.values)[0], atol=1e-8)
    assert abs(noiseless - empirical).max() > 0.1


def test_wiener_warns_on_mismatched_camera():
    with pytest.warns(UserWarning, match="differs from the training responses"):
        sr.Wiener(CAMERA.replace(illuminant="A")).fit(RESPONSES, CHART)


def test_matrix_r_matches_cohen_decomposition():
    def expand_terms(responses):
        r, g, b = responses.values.T
        return np.column_stack([r, g, b, (r * g) ** 0.5, (r * b) ** 0.5, (g * b) ** 0.5])

    observer = sr.to_xyz(CHART[:31].copy(data=np.eye(31)), "A").values
    xyz = (
        expand_terms(UNSEEN_RESPONSES)
        @ np.linalg.lstsq(expand_terms(RESPONSES), CHART.values @ observer)[0]
    )
    baseline = UNSEEN_RESPONSES.values @ np.linalg.lstsq(RESPONSES.values, CHART.values)[0]
    to_fundamental = observer @ np.linalg.inv(observer.T @ observer)
    expected = to_fundamental @ xyz.T + (np.eye(31) - to_fundamental @ observer.T) @ baseline.T
    actual = sr.MatrixR("A", gamma=0).fit(RESPONSES, CHART).predict(UNSEEN_RESPONSES)
    np.testing.assert_allclose(actual, expected.T, atol=1e-9)


def test_gaussian_process_matches_scikit_learn():
    x, y, query = RESPONSES.values[::4], CHART.values[::4], UNSEEN_RESPONSES.values
    operator, spread = np.linalg.lstsq(x, y)[0], np.sqrt(x.var(axis=0).sum())
    residuals = y - x @ operator

    def make_reference(noise):
        return GaussianProcessRegressor(RBF(2 * spread), alpha=noise, optimizer=None)

    def compute_loo_error(noise):
        estimate = cross_val_predict(make_reference(noise), x, residuals, cv=LeaveOneOut())
        return np.linalg.norm(estimate - residuals, axis=1).mean()

    model = sr.GaussianProcess(length=2).fit(x, y)
    assert model.noise_ == min(NOISE_GRID, key=compute_loo_error)
    expected = query @ operator + make_reference(model.noise_).fit(x, residuals).predict(query)
    np.testing.assert_allclose(model.predict(query), expected, atol=1e-7)


@pytest.mark.parametrize("spatial", [False, True])
def test_bounded_clips_before_integration(spatial, tmp_path):
    baseline = sr.pretrained_network(CAMERA) if spatial else sr.PCA().fit(RESPONSES, CHART)
    image = 3 * CAMERA.capture(sr.load_scene(shape=(12, 12))) - 0.1
    sr.Bounded.around(baseline).save(tmp_path / "model.nc")
    model, clipped = sr.load_model(tmp_path / "model.nc"), baseline.predict(image).clip(0, 1)
    assert (clipped.min(), clipped.max()) == (0, 1)
    np.testing.assert_allclose(model.predict(image.chunk(y=6)), clipped, atol=1e-5)
    integrated = model.integrate(image, CAMERA.weights)
    np.testing.assert_allclose(integrated, CAMERA.capture(clipped), atol=1e-5)


def test_bounded_radiance_has_no_upper_bound():
    radiance = (50 * CHART).assign_attrs(quantity="radiance")
    estimate = (
        sr.Bounded(sr.Pseudoinverse()).fit(RESPONSES, radiance).predict(UNSEEN_RESPONSES - 0.1)
    )
    assert estimate.min() == 0 and estimate.max() > 10
