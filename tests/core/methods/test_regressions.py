from fractions import Fraction
from itertools import product

import measured
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import cKDTree
from sklearn.decomposition import TruncatedSVD
from sklearn.linear_model import Ridge
from sklearn.preprocessing import PolynomialFeatures

import specrec_core as sr

CAMERA = sr.load_camera(illuminant="D65")
SCENES, UNSEEN = sr.training_scenes(6), sr.load_reflectances("flowers")
RESPONSES, UNSEEN_RESPONSES = CAMERA.capture(SCENES).astype(float), CAMERA.capture(UNSEEN)
X, Y = RESPONSES.values.reshape(-1, 3), SCENES.values.reshape(-1, 31).astype(float)
METHOD_CLASSES = {
    "LR": sr.Pseudoinverse,
    "PR6": sr.Polynomial,
    "RPR6": sr.RootPolynomial,
    "A+": sr.APlus,
}


@pytest.fixture(scope="module")
def models():
    return {
        name: method_class(gamma=1e-6).fit(RESPONSES, SCENES)
        for name, method_class in METHOD_CLASSES.items()
    }


def expand_root_terms(responses, degree):
    powers = {
        tuple(Fraction(count, sum(counts)) for count in counts)
        for counts in product(range(degree + 1), repeat=responses.shape[1])
        if 0 < sum(counts) <= degree
    }
    return np.prod(responses[:, None] ** np.array(sorted(powers), float), axis=2)


@pytest.mark.parametrize(
    ("name", "expand"),
    [
        ("LR", lambda rows: rows),
        ("PR6", PolynomialFeatures(6, include_bias=False).fit_transform),
        ("RPR6", lambda rows: expand_root_terms(rows, 6)),
    ],
)
@pytest.mark.parametrize("gamma", [1e-8, 1.0])
def test_regression_matches_scikit_learn(models, name, expand, gamma):
    ridge = Ridge(gamma, fit_intercept=False, solver="svd").fit(expand(X), Y)
    actual = models[name].with_gamma(gamma).predict(UNSEEN_RESPONSES)
    np.testing.assert_allclose(actual, ridge.predict(expand(UNSEEN_RESPONSES.values)), atol=1e-6)
    assert models[name].gamma_ == 1e-6


@pytest.mark.parametrize("name", ["PR6", "RPR6"])
@pytest.mark.parametrize("gamma", [0, 1e-9, 1e-6, 1e-5, 1e-3])
def test_float32_cube_matches_float64(models, name, gamma):
    model = models[name].with_gamma(gamma)
    for photograph in ("coffee", "rocket"):
        image = sr.load_photograph(photograph, CAMERA)[::2]
        cube = model.predict(image)
        assert cube.dtype == np.float32
        np.testing.assert_allclose(cube, model.predict(image.astype(float)), atol=1e-4, rtol=1e-6)


@pytest.mark.parametrize("name", ["PR6", "RPR6"])
def test_float32_error_scales_with_radiance(name):
    model = METHOD_CLASSES[name](gamma=1e-10).fit(RESPONSES, SCENES * 1e-4)
    image = sr.load_photograph("coffee", CAMERA)[::4]
    np.testing.assert_allclose(
        model.predict(image), model.predict(image.astype(float)), atol=1e-8, rtol=1e-6
    )


@pytest.mark.parametrize("name", ["PR6", "RPR6"])
@pytest.mark.parametrize("gamma", [0, 1e-10, 1e-6, 0.1])
def test_float32_fidelity_map_matches_float64(models, name, gamma):
    model, image = models[name].with_gamma(gamma), sr.load_photograph("rocket", CAMERA)[::2]
    single, double = (
        sr.colour_fidelity(model, item, CAMERA) for item in (image, image.astype(float))
    )
    np.testing.assert_allclose(single, double, atol=0.005)


@given(
    channel_count=st.integers(1, 7),
    degree=st.integers(1, 3),
    band_count=st.sampled_from([1, 2, 3, 26, 31, 32, 33, 61, 96]),
    pixels=st.sampled_from([0, 1, 95, 97, 288, 289, 700]),
)
def test_polynomial_matches_scikit_learn_for_all_shapes(channel_count, degree, band_count, pixels):
    rng = np.random.default_rng(0)
    x, y, query = (
        rng.random((200, channel_count)),
        rng.random((200, band_count)),
        rng.random((700, channel_count)),
    )
    expand = PolynomialFeatures(degree, include_bias=False).fit_transform
    expected = Ridge(1e-3, fit_intercept=False).fit(expand(x), y).predict(expand(query))
    spectra = xr.DataArray(
        y, {"wavelength": 400.0 + np.arange(band_count)}, ("patch", "wavelength")
    )
    model = sr.Polynomial(degree, 1e-3).fit(xr.DataArray(x, dims=("patch", "channel")), spectra)
    for dtype, tolerance in ((np.float64, 1e-9), (np.float32, 1e-4)):
        actual = model.predict(
            xr.DataArray(query[:pixels].astype(dtype), dims=("patch", "channel"))
        )
        np.testing.assert_allclose(
            actual, expected.reshape(700, band_count)[:pixels], atol=tolerance
        )


def test_term_counts_match_reference():
    assert [len(sr.Polynomial(d).features(3).exponents) for d in range(2, 7)] == [9, 19, 34, 55, 83]
    assert (
        len(sr.RootPolynomial(3).features(7).exponents)
        == expand_root_terms(np.ones((1, 7)), 3).size
    )
    with pytest.raises(ValueError, match="74,612 polynomial terms"):
        sr.Polynomial(6).features(16)


@pytest.mark.parametrize("name", METHOD_CLASSES)
@given(seed=st.integers(0, 999))
def test_colour_is_exact_without_gamma(models, name, seed):
    rng = np.random.default_rng(seed)
    responses = UNSEEN_RESPONSES[rng.choice(len(UNSEEN), 50)] * rng.uniform(0.2, 1)
    assert sr.colour_fidelity(models[name].with_gamma(0), responses, CAMERA).max() < 0.01


@pytest.mark.parametrize("name", ["LR", "RPR6", "A+"])
@given(exposure=st.floats(0.01, 100))
def test_prediction_is_exposure_invariant(models, name, exposure):
    scaled = models[name].predict(exposure * UNSEEN_RESPONSES) / exposure
    np.testing.assert_allclose(scaled, models[name].predict(UNSEEN_RESPONSES), atol=1e-8)


def test_polynomials_are_not_exposure_invariant(models):
    halved = models["PR6"].predict(UNSEEN_RESPONSES / 2) * 2
    assert abs(halved - models["PR6"].predict(UNSEEN_RESPONSES)).max() > 0.01


def test_aplus_matches_local_ridge():
    model = sr.APlus(anchors=64, neighbours=300, gamma=1e-4).fit(RESPONSES, SCENES)
    pixels = np.random.default_rng(0).normal(0.3, 0.3, (300, 3))  # some far outside the anchors

    def normalise(rows):
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    nearest = cKDTree(model.anchors_).query(normalise(pixels))[1]
    expected = [
        Ridge(1e-4, fit_intercept=False).fit(X[rows], Y[rows]).predict([pixel])[0]
        for pixel, rows in zip(
            pixels, cKDTree(normalise(X)).query(model.anchors_[nearest], 300)[1], strict=True
        )
    ]
    actual = model.predict(xr.DataArray(pixels, dims=("pixel", "channel")))
    np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize("anchors", [1, 16])
def test_aplus_with_all_neighbours_equals_lr(models, anchors):
    single = sr.APlus(anchors=anchors, neighbours=len(X), gamma=1e-6).fit(RESPONSES, SCENES)
    xr.testing.assert_allclose(
        single.predict(UNSEEN_RESPONSES), models["LR"].predict(UNSEEN_RESPONSES)
    )


def test_pca_matches_burns_operator():
    chart = sr.load_reflectances("aces190")
    basis = TruncatedSVD(3, algorithm="arpack").fit(chart.values).components_
    operator = np.linalg.pinv(CAMERA.capture(chart).values) @ chart.values @ basis.T @ basis
    actual = sr.PCA().fit(CAMERA.capture(chart), chart).predict(UNSEEN_RESPONSES)
    np.testing.assert_allclose(actual, UNSEEN_RESPONSES.values @ operator, atol=1e-9)


def test_non_averaged_operator_repeats_each_spectrum():
    chart = sr.load_reflectances("cie99")
    pixels = CAMERA.replace(noise=0.05).capture(chart.expand_dims(pixel=9))
    expected = np.linalg.pinv(pixels.values.reshape(-1, 3)) @ np.tile(chart.values, (9, 1))
    np.testing.assert_allclose(sr.Pseudoinverse().fit(pixels, chart).operator_, expected)


def test_reference_errors_without_bootstrap(real_data):
    expected = {"colorchecker_dc": 6.964e-5, "kremer": 1.616e-5, "artists": 3.649e-4}
    expected |= {"restoration": 1.507e-4, "munsell": 1.231e-4, "leaves": 1.844e-4}
    camera, chart = (
        sr.Camera.gaussian(7, bits=12),
        measured.load_spectra(real_data, "colorchecker_dc"),
    )
    model = sr.Pseudoinverse().fit(camera.capture(chart), chart)
    truth = measured.load_spectra(real_data, *expected)
    errors = sr.mse(model.predict(camera.capture(truth)), truth).groupby("dataset").mean()
    assert {name: float(f"{errors.sel(dataset=name):.4g}") for name in expected} == expected


@pytest.mark.parametrize(
    ("name", "gamma", "best_error", "error_at_gamma_1"),
    [("LR", 10, 0.191, 0.200), ("PR6", 1e-10, 0.129, 0.187), ("RPR6", 1e-8, 0.155, 0.167)],
)
def test_reference_errors_on_cave(real_data, name, gamma, best_error, error_at_gamma_1):
    camera = measured.load_sony_camera(real_data)
    train, truth = (
        measured.load_cave_radiance(real_data, part) for part in ("train", "validation")
    )
    responses = camera.capture(truth)
    model = METHOD_CLASSES[name](gamma="auto").fit(
        camera.capture(train), train, validation=(responses, truth)
    )
    assert model.gamma_ == gamma
    assert model.predict(responses).quantity == "radiance"
    errors = [
        sr.mrae(item.predict(responses), truth).mean() for item in (model, model.with_gamma(1))
    ]
    np.testing.assert_allclose(errors, [best_error, error_at_gamma_1], atol=6e-4)
