"""The contract of every method in the registry."""

import math
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

import specrec_core as sr
from specrec_core._utils import blockwise
from specrec_core.methods.registry import BUILT_IN_METHODS

CAMERA = sr.load_camera(illuminant="D65")
CHART, UNSEEN = sr.load_reflectances("cie99"), sr.load_scene("marbles", (20, 28))
RESPONSES, IMAGE = CAMERA.capture(CHART), CAMERA.capture(UNSEEN).astype(float)


@pytest.fixture(scope="module", params=BUILT_IN_METHODS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def model(name):
    if sr.METHODS[name].takes == "images":
        return sr.pretrained_network(CAMERA)
    return sr.make_method(name, 3, CAMERA).fit(RESPONSES, CHART)


def test_model_beats_mean_spectrum_on_unseen_materials(model):
    estimate = model.predict(IMAGE)
    assert estimate.quantity == "reflectance"
    assert sr.rmse(estimate, UNSEEN).mean() < 0.3 * sr.rmse(CHART.mean("patch"), UNSEEN).mean()


@given(order=st.permutations(["scene", "y", "x", "channel"]))
def test_prediction_ignores_dimension_order(model, order):
    estimate = model.predict(IMAGE.expand_dims(scene=["a", "b"]).transpose(*order))
    assert estimate.dims == tuple("wavelength" if dim == "channel" else dim for dim in order)
    transposed = estimate.sel(scene="b").transpose("y", "x", "wavelength")
    np.testing.assert_allclose(transposed, model.predict(IMAGE), atol=1e-5)


def test_channels_are_matched_by_name(model):
    xr.testing.assert_allclose(model.predict(IMAGE.sel(channel=list("BGR"))), model.predict(IMAGE))
    with pytest.raises(ValueError, match="2 channels"):
        model.predict(IMAGE.isel(channel=[0, 1]))
    with pytest.raises(ValueError, match="channels X, Y, Z"):
        model.predict(IMAGE.assign_coords(channel=list("XYZ")))


def test_dask_input_stays_lazy(model):
    lazy = model.predict(IMAGE.chunk(y=12, channel=1))
    assert lazy.chunks
    np.testing.assert_allclose(lazy, model.predict(IMAGE), atol=1e-5)


def test_integrate_matches_weighted_prediction(model):
    expected = CAMERA.capture(model.predict(IMAGE))
    np.testing.assert_allclose(model.integrate(IMAGE, CAMERA.weights), expected, atol=1e-5)


def test_integrate_does_not_allocate_cube(model, monkeypatch):
    def measure_peak_bytes(scene_count):
        scenes = IMAGE.expand_dims(scene=scene_count).copy()
        tracemalloc.start()
        try:
            model.integrate(scenes, CAMERA.weights)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    # With one thread and at least one full block, the working memory is the same for both sizes.
    monkeypatch.setattr(blockwise, "get_thread_count", lambda: 1)
    scene_count = math.ceil(blockwise.BLOCK_ROWS / IMAGE[..., 0].size)
    model.integrate(IMAGE, CAMERA.weights)  # load any compiled kernel before measuring
    growth = measure_peak_bytes(2 * scene_count) - measure_peak_bytes(scene_count)
    float32_cube_bytes = 4 * scene_count * UNSEEN.size
    assert 0 < growth < 0.5 * float32_cube_bytes


def test_only_nan_pixels_give_nan(model):
    image = IMAGE.copy()
    image[0, :3] = [[0, 0, 0], [-0.01, 0.2, 0], [-0.1, -0.1, -0.1]]
    assert np.isfinite(model.predict(image)).all()
    image[1, 1, 1] = np.nan
    missing = model.predict(image).isnull()
    assert missing[1, 1].all() and missing.sum() == missing.sizes["wavelength"]


def test_saved_model_predicts_identically(model, tmp_path):
    model.save(tmp_path / "model.nc")
    loaded = sr.load_model(tmp_path / "model.nc")
    assert repr(loaded) == repr(model)
    xr.testing.assert_identical(loaded.predict(IMAGE), model.predict(IMAGE))
    with pytest.raises(FileExistsError):
        model.save(tmp_path / "model.nc")


@pytest.mark.parametrize(
    ("responses", "spectra", "message"),
    [
        (RESPONSES[:0], CHART[:0], "training set is empty"),
        (RESPONSES, CHART[1:], "Only in the responses: cie 1"),
        (RESPONSES.where(RESPONSES < 0.5, np.inf), CHART, "training responses contain infinite"),
        (RESPONSES, CHART.where(CHART.wavelength > 400), "spectra contain NaN in all 99 samples"),
        (RESPONSES, CHART.drop_vars("wavelength"), "'wavelength' coordinate"),
        (CHART, RESPONSES, "need a 'channel' dimension"),
    ],
)
def test_invalid_training_data_raises(name, responses, spectra, message):
    with pytest.raises(ValueError, match=message):
        sr.make_method(name, 3, CAMERA).fit(responses, spectra)


PER_SAMPLE_METHODS = [
    name for name in BUILT_IN_METHODS if sr.METHODS[name].takes == "means" and name != "auto"
]


@pytest.mark.parametrize("name", PER_SAMPLE_METHODS)
def test_fit_is_invariant_to_response_scale(name):
    camera = CAMERA.replace(bits=12, noise=0.005)
    responses = camera.capture(CHART)

    def compute_error(scale):
        model = sr.make_method(name, 3, camera).fit(scale * responses, CHART)
        return sr.rmse(model.predict((scale * IMAGE).astype(np.float32)), UNSEEN).mean()

    np.testing.assert_allclose(
        [compute_error(scale) for scale in (65535, 1e-3, 0.37)], compute_error(1), rtol=0.01
    )


@pytest.mark.parametrize("name", PER_SAMPLE_METHODS)
def test_fit_ignores_dimension_order_and_drops_nan(name):
    scenes = sr.training_scenes(1, shape=(9, 12))[0]
    responses = CAMERA.capture(scenes)

    def fit_and_predict(responses, spectra):
        return sr.make_method(name, 3, CAMERA).fit(responses, spectra).predict(IMAGE)

    expected = fit_and_predict(responses[:8], scenes[:8])
    xr.testing.assert_equal(
        fit_and_predict(responses[:8].T, scenes[:8].transpose("x", ...)), expected
    )
    masked_responses, masked_spectra = responses.copy(), scenes.copy()
    masked_responses[8, :6, 0] = masked_spectra[8, 6:, 5] = np.nan
    xr.testing.assert_equal(fit_and_predict(masked_responses, masked_spectra), expected)


def test_scikit_learn_clone_is_unfitted(model):
    cloned = clone(model)
    assert repr(cloned) == repr(model)
    assert not cloned.is_fitted


def test_unfitted_model_raises(name):
    with pytest.raises(ValueError, match="not fitted"):
        sr.make_method(name, 3, CAMERA).predict(IMAGE)


def test_fit_matches_patches_by_name_and_checks_validation_wavelengths():
    expected = sr.Pseudoinverse().fit(RESPONSES, CHART).operator_
    np.testing.assert_allclose(sr.Pseudoinverse().fit(RESPONSES, CHART[::-1].T).operator_, expected)
    with pytest.raises(ValueError, match="wavelengths of the validation spectra"):
        sr.Polynomial(2).fit(RESPONSES, CHART, validation=(RESPONSES, CHART[:, 1:]))


def test_registry_and_linear_methods_import_no_heavy_modules():
    script = """
import sys
import specrec_core.methods.registry
heavy = {"numba", "scipy", "onnxruntime", "specrec_core.methods.auto"} & set(sys.modules)
assert not heavy, heavy

import specrec_core as sr
chart, camera = sr.load_reflectances("aces190"), sr.Camera.gaussian(7, bits=12)
responses = camera.capture(chart)
for model in sr.Pseudoinverse("auto"), sr.PCA(gamma="auto"), sr.Wiener(camera), sr.Bootstrap():
    model.fit(responses, chart).predict(responses)
    model.score(responses, chart)
    assert "numba" not in sys.modules, model
"""
    subprocess.run([sys.executable, "-c", script], check=True)
