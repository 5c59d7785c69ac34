"""Each optimised implementation matches its reference in `equations`."""

from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import specrec_core as sr
from specrec_core import equations
from specrec_core.methods import bootstrap_search, least_squares
from specrec_core.methods.least_squares import LeastSquares
from specrec_core.methods.polynomial_terms import compile_features

SEEDS, GAMMAS = st.integers(0, 999), st.sampled_from([0, 1e-6, 1.0])


def make_random_data(seed, sample_count, channel_count, band_count=5):
    random = np.random.default_rng(seed)
    return random.random((sample_count, channel_count)), random.random((sample_count, band_count))


@given(SEEDS, st.sampled_from([1, 3, 40, 600, least_squares.BLOCK_ROWS + 2]), GAMMAS, st.booleans())
def test_least_squares_matches_pseudoinverse(seed, sample_count, gamma, repeated_channel):
    responses, spectra = make_random_data(seed, sample_count, 4)
    responses[:, 1] = responses[:, 0 if repeated_channel else 1]
    expected = equations.pseudoinverse(responses, spectra, gamma)
    problem = LeastSquares.factorise_in_blocks(np.asarray, responses, spectra)
    np.testing.assert_allclose(problem.solve(gamma), expected, atol=1e-8)
    model = sr.Pseudoinverse(gamma).fit(responses, spectra)
    np.testing.assert_allclose(model.operator_, expected, atol=1e-8)


@given(SEEDS, st.integers(1, 4), st.integers(1, 6), st.booleans())
def test_compiled_features_match_reference(seed, channel_count, degree, root):
    responses = make_random_data(seed, 30, channel_count)[0] - 0.1
    expand = equations.root_polynomial_features if root else equations.polynomial_features
    features = compile_features(channel_count, degree, root)
    np.testing.assert_allclose(features.expand(responses), expand(responses, degree), atol=1e-13)


@given(SEEDS, st.integers(1, 4), st.booleans(), st.sampled_from([1e-6, 1.0]))
def test_polynomial_kernel_matches_reference(seed, degree, root, gamma):
    (responses, spectra), query = (
        make_random_data(seed, 120, 3),
        make_random_data(seed + 1, 500, 3)[0],
    )
    expand = equations.root_polynomial_features if root else equations.polynomial_features
    operator = equations.pseudoinverse(expand(responses, degree), spectra, gamma)
    model = (sr.RootPolynomial if root else sr.Polynomial)(degree, gamma).fit(responses, spectra)
    np.testing.assert_allclose(model.predict(query), expand(query, degree) @ operator, atol=1e-7)


@given(SEEDS, st.integers(2, 5), st.integers(1, 30), st.sampled_from([2, 20, 200]), GAMMAS)
def test_nearest_anchor_kernel_matches_reference(seed, channel_count, anchors, neighbours, gamma):
    responses, spectra = make_random_data(seed, 150, channel_count)
    query = make_random_data(seed + 1, 200, channel_count)[0] - 0.2
    model = sr.APlus(anchors, neighbours, gamma).fit(responses, spectra)
    expected = equations.a_plus(query, responses, spectra, model.anchors_, neighbours, gamma)
    np.testing.assert_allclose(model.predict(query), expected, rtol=1e-6, atol=1e-8)


@given(SEEDS, st.integers(2, 40), st.integers(1, 9), st.integers(1, 12), st.integers(0, 6), GAMMAS)
def test_batched_search_matches_reference(seed, size, channel_count, iterations, rounds, gamma):
    training, selection = (
        make_random_data(seed, size, channel_count),
        make_random_data(seed + 1, 25, channel_count),
    )
    settings = iterations, rounds, seed, gamma
    winners = equations.bootstrap(*training, *selection, *settings)
    expected = [np.bincount(rows, minlength=size) for _, rows in winners]
    for max_numpy_size in (np.inf, -1):  # NumPy, then the compiled kernel
        with patch.object(bootstrap_search, "MAX_NUMPY_SEARCH_SIZE", max_numpy_size):
            problem = LeastSquares.factorise(*selection)
            counts = bootstrap_search.search_resamples(*training, problem, *settings)
        np.testing.assert_array_equal(counts, expected)
