"""equations.py, against the papers' own figures and against other libraries."""

import numpy as np
import oracle
import pandas as pd
import pytest
from oracle import colour
from sklearn.decomposition import TruncatedSVD
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import PolynomialFeatures

import specrec_core as sr
from specrec_core import equations

SPECTRA, QUERY_SPECTRA = (sr.load_reflectances(name).values for name in ("cie99", "colorchecker24"))
CAMERA = sr.load_camera().weights.values
RESPONSES, QUERY = equations.capture(SPECTRA, CAMERA), equations.capture(QUERY_SPECTRA, CAMERA)


@pytest.mark.parametrize("gamma", [0, 1e-3, 10])
def test_pseudoinverse_matches_ridge_regression(gamma):
    ridge = Ridge(gamma, fit_intercept=False, solver="svd").fit(RESPONSES, SPECTRA)
    np.testing.assert_allclose(equations.pseudoinverse(RESPONSES, SPECTRA, gamma), ridge.coef_.T)


def test_underdetermined_pseudoinverse_has_minimum_norm():
    expected = np.linalg.lstsq(RESPONSES[[0, 0, 1]], SPECTRA[[0, 0, 1]])[0]
    operator = equations.pseudoinverse(RESPONSES[[0, 0, 1]], SPECTRA[[0, 0, 1]])
    np.testing.assert_allclose(operator, expected, atol=1e-9)


def test_pca_regresses_on_uncentred_components():
    basis = TruncatedSVD(4, algorithm="arpack", random_state=0).fit(SPECTRA)
    scores = LinearRegression(fit_intercept=False).fit(RESPONSES, basis.transform(SPECTRA))
    expected = basis.inverse_transform(scores.predict(QUERY))
    np.testing.assert_allclose(QUERY @ equations.pca(RESPONSES, SPECTRA, 4), expected, atol=1e-9)


def test_bootstrap_round_keeps_best_resample_of_previous_winner():
    draws = []
    winners = equations.best_resamples(lambda rows: draws.append(rows) or rows.sum(), 30, 8, 3, 0)
    for round_index in range(3):
        drawn = draws[8 * round_index : 8 * round_index + 8]
        assert winners[round_index + 1].sum() == min(rows.sum() for rows in drawn)
        assert set(np.concatenate(drawn)) <= set(winners[round_index])


def test_seven_filter_bootstrap_matches_reference_errors(real_data):
    expected = {"colorchecker_dc": 6.964e-5, "kremer": 1.616e-5, "munsell": 1.231e-4}
    filters, sets = sr.Camera.gaussian(7).weights.values, {}
    for name in expected:
        spectra = pd.read_csv(real_data / f"spectra/{name}.csv").to_numpy()[:, -31:].astype(float)
        sets[name] = equations.quantise(equations.capture(spectra, filters), 12), spectra
    winners = equations.bootstrap(*sets["colorchecker_dc"], *sets["kremer"])

    def compute_error(name, round_index):
        responses, spectra = sets[name]
        return equations.mse(responses @ winners[round_index][0], spectra).mean()

    assert {name: compute_error(name, 0) for name in sets} == pytest.approx(expected, rel=5e-4)
    gain = equations.improvement(compute_error("kremer", 0), compute_error("kremer", 5))
    assert gain == pytest.approx(37, abs=8)


def test_polynomial_terms_match_lin_table_1():
    for root, counts in ((False, [9, 19, 34, 55, 83]), (True, [6, 13, 22, 40, 55])):
        assert [len(equations.polynomial_exponents(3, d, root)) for d in range(2, 7)] == counts
    expected = PolynomialFeatures(4, include_bias=False).fit_transform(QUERY)
    np.testing.assert_allclose(equations.polynomial_features(QUERY, 4), expected)
    roots = colour.characterisation.polynomial_expansion_Finlayson2015(QUERY, 4, True)
    actual = equations.root_polynomial_features(QUERY, 4)
    np.testing.assert_allclose(np.sort(actual), np.sort(roots))


def test_a_plus_matches_ridge_fit_at_nearest_anchor():
    anchors = equations.unit_length(RESPONSES[::10])
    neighbours = (
        NearestNeighbors(n_neighbors=20, metric="cosine").fit(RESPONSES).kneighbors(anchors)[1]
    )
    nearest = NearestNeighbors(n_neighbors=1, metric="cosine").fit(anchors).kneighbors(QUERY)[1]
    expected = [
        Ridge(0.01, fit_intercept=False).fit(RESPONSES[rows], SPECTRA[rows]).predict([query])[0]
        for query, rows in zip(QUERY, neighbours[nearest[:, 0]], strict=True)
    ]
    actual = equations.a_plus(QUERY, RESPONSES, SPECTRA, anchors, 20, 0.01)
    np.testing.assert_allclose(actual, expected, atol=1e-10)


def test_matrix_r_is_fundamental_plus_metameric_black():
    observer, estimates = oracle.compute_e308_weights("D65"), SPECTRA[:24]
    cohen = observer @ np.linalg.inv(observer.T @ observer) @ observer.T
    expected = QUERY_SPECTRA @ cohen + estimates @ (np.eye(31) - cohen)
    np.testing.assert_allclose(
        equations.matrix_r(estimates, QUERY_SPECTRA @ observer, observer), expected, atol=1e-12
    )


def test_wiener_matches_ridge_fit_with_noise_as_penalty():
    operator = equations.wiener(CAMERA, SPECTRA.T @ SPECTRA / 99, 1e-3)
    ridge = Ridge(99 * 1e-3, fit_intercept=False).fit(RESPONSES, SPECTRA)
    np.testing.assert_allclose(operator, ridge.coef_.T, atol=1e-10)


def test_gaussian_process_matches_scikit_learn():
    process = GaussianProcessRegressor(RBF(0.3), alpha=1e-3, optimizer=None).fit(RESPONSES, SPECTRA)
    coefficients = equations.gaussian_process(RESPONSES, SPECTRA, 0.3, 1e-3)
    actual = equations.gaussian_kernel(QUERY, RESPONSES, 0.3) @ coefficients
    np.testing.assert_allclose(actual, process.predict(QUERY), atol=1e-9)


def test_cielab_and_delta_e76_match_colour_science():
    xyz = np.geomspace(1e-4, 1.2, 60).reshape(3, 20).T
    lab = equations.cielab(xyz)
    np.testing.assert_allclose(lab, colour.XYZ_to_Lab(xyz, [1 / 3, 1 / 3]), atol=1e-9)
    expected = colour.delta_E(lab, lab[::-1], "CIE 1976")
    np.testing.assert_allclose(equations.delta_e76(lab, lab[::-1]), expected)
