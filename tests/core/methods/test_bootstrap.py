import measured
import numpy as np
import pytest
from sklearn.preprocessing import PolynomialFeatures

import specrec_core as sr
from specrec_core import equations
from specrec_core._kernels import bootstrap_scoring
from specrec_core.methods import bootstrap_search

SELECTION = sr.load_reflectances("cie99")


def capture_pair(camera, spectra):
    return camera.capture(spectra), spectra


@pytest.fixture
def used_paths(monkeypatch):
    """The set of search implementations that have been called."""
    paths = set()

    def spy_on(module, name, path):
        original = getattr(module, name)

        def record_call(*arguments):
            paths.add(path)
            return original(*arguments)

        monkeypatch.setattr(module, name, record_call)

    spy_on(bootstrap_search, "score_resamples", "numpy")
    spy_on(bootstrap_scoring, "score_resamples", "compiled")
    spy_on(equations, "best_resamples", "sequential")
    return paths


@pytest.mark.parametrize(("iterations", "expected"), [(100, "numpy"), (200, "compiled")])
def test_implementation_depends_only_on_problem_size(used_paths, iterations, expected):
    """100 iterations of 20 rounds is the dashboard's first figure, which must not need numba."""
    camera = sr.Camera.gaussian(7, 12)
    training = capture_pair(camera, sr.load_reflectances("aces190"))
    for _ in range(2):
        sr.Bootstrap(iterations=iterations, rounds=20).fit(
            *training, selection=capture_pair(camera, SELECTION)
        )
        assert used_paths == {expected}


@pytest.mark.parametrize(("path", "max_numpy_size"), [("numpy", np.inf), ("compiled", 0)])
@pytest.mark.parametrize(
    ("chart", "filters", "bits", "gamma", "loses_rank"),
    [
        ("aces190", 7, 12, 0, False),
        ("aces190", 7, 12, 1e-3, False),
        ("colorchecker24", 16, 12, 0, True),
        ("colorchecker24", 16, 4, 0, True),
        ("colorchecker24", 16, 8, 1e-9, True),
        ("soils", 16, 4, 0, False),
    ],
)
def test_bootstrap_matches_reference_loop(
    chart, filters, bits, gamma, loses_rank, path, max_numpy_size, used_paths, monkeypatch
):
    monkeypatch.setattr(bootstrap_search, "MAX_NUMPY_SEARCH_SIZE", max_numpy_size)
    camera = sr.Camera.gaussian(filters, bits)
    training, selection = (
        capture_pair(camera, spectra) for spectra in (sr.load_reflectances(chart), SELECTION)
    )
    model = sr.Bootstrap(sr.Pseudoinverse(gamma), 30, 15, seed=3).fit(
        *training, selection=selection
    )
    assert used_paths == {path}
    tables = [array.values for array in (*training, *selection)]
    for round_index, (operator, rows) in enumerate(equations.bootstrap(*tables, 30, 15, 3, gamma)):
        counts = np.bincount(rows, minlength=len(tables[0]))
        np.testing.assert_array_equal(model.history_.counts[round_index], counts)
        np.testing.assert_allclose(model.at_round(round_index).operator_, operator, atol=1e-7)
    assert (np.linalg.matrix_rank(tables[0][rows]) < filters) == loses_rank


def test_polynomial_uses_batched_search(used_paths):
    camera = sr.load_camera(bits=12)
    training, selection = (
        capture_pair(camera, spectra) for spectra in (sr.load_reflectances("aces190"), SELECTION)
    )
    model = sr.Bootstrap(sr.Polynomial(3, 1e-6), 20, 4).fit(*training, selection=selection)
    assert used_paths == {"numpy"}
    expand = PolynomialFeatures(3, include_bias=False).fit_transform
    tables = (
        expand(training[0].values),
        training[1].values,
        expand(selection[0].values),
        SELECTION.values,
    )
    operator, _ = equations.bootstrap(*tables, 20, 4, 0, 1e-6)[-1]
    np.testing.assert_allclose(model.predict(selection[0]), tables[2] @ operator, atol=1e-8)


def test_sequential_search_matches_batched_search(used_paths):
    camera = sr.Camera.gaussian(5, 10)
    training, selection = (
        capture_pair(camera, spectra) for spectra in (sr.load_reflectances("aces190"), SELECTION)
    )
    sequential = sr.Bootstrap(sr.PCA(components=31), 10, 3).fit(*training, selection=selection)
    assert used_paths == {"sequential"}
    used_paths.clear()
    batched = sr.Bootstrap(sr.Pseudoinverse(), 10, 3).fit(*training, selection=selection)
    assert used_paths == {"numpy"}
    np.testing.assert_array_equal(batched.history_.counts, sequential.history_.counts)
    np.testing.assert_allclose(batched.history_.mse, sequential.history_.mse)


def test_held_out_sets_are_scored_without_affecting_winners():
    camera, unseen = sr.Camera.gaussian(7, 12), sr.load_reflectances("leaves", "soils")
    training, selection = (
        capture_pair(camera, spectra) for spectra in (sr.load_reflectances("aces190"), SELECTION)
    )
    model = sr.Bootstrap().fit(
        *training, selection=selection, held_out=capture_pair(camera, unseen)
    )
    history = model.history_
    assert history.role.values.tolist() == ["training", "selection", "held out", "held out"]
    expected = (
        sr.mse(model.at_round(2).predict(camera.capture(unseen)), unseen).groupby("dataset").mean()
    )
    np.testing.assert_allclose(history.mse.sel(round=2, dataset=expected.dataset), expected)
    assert history.counts.equals(sr.Bootstrap().fit(*training, selection=selection).history_.counts)
    assert history.survivors[0] == 190 > history.survivors[-1]


def test_winners_are_invariant_to_scale_and_masked_patches():
    chart = sr.load_reflectances("aces190")
    responses, model = sr.load_camera().capture(chart), sr.Bootstrap(sr.Polynomial(3), 10, 3)
    baseline = model.fit(responses[1:], chart[1:]).history_
    masked = model.fit(65535 * responses.where(responses.patch != chart.patch[0]), chart).history_
    assert masked.counts[:, 1:].equals(baseline.counts) and not masked.counts[:, 0].any()
    np.testing.assert_allclose(masked.mse, baseline.mse, rtol=0.01)


@pytest.mark.parametrize("size", [1, 254, 3 * 2**29])
def test_compiled_draws_match_numpy(size):
    words = np.random.default_rng(5).bit_generator.random_raw(500).view(np.uint32)
    actual = bootstrap_scoring.bound_random_words(words, size)
    np.testing.assert_array_equal(
        actual, np.random.default_rng(5).integers(size, size=len(actual), dtype=np.int32)
    )


def test_gains_match_reference(real_data):
    camera = sr.Camera.gaussian(7, 12)
    training, selection, held_out = (
        capture_pair(camera, measured.load_spectra(real_data, *names))
        for names in (
            ["colorchecker_dc"],
            ["kremer"],
            ["artists", "restoration", "munsell", "leaves"],
        )
    )
    runs = [
        sr.Bootstrap(seed=seed).fit(*training, selection=selection, held_out=held_out).history_.mse
        for seed in range(40)
    ]
    gains = np.mean([sr.improvement(run[0], run[-1]) for run in runs], axis=0)
    np.testing.assert_allclose(gains, [-34, 37, 17, -7, 15, 0], atol=7)
