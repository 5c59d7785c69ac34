"""Tests of HSCNN-R training. Those marked `pytorch` need the `train` extra."""

import sys

import numpy as np
import onnx
import pytest
import xarray as xr

import specrec_core as sr

CAMERA = sr.Camera.gaussian(filters=4)
SMALL_SETTINGS = {"blocks": 1, "filters": 32, "epochs": 3, "steps": 25, "crop": 8}


def make_images(count, seed):
    scenes = sr.training_scenes(count, seed, shape=(24, 24))
    return CAMERA.capture(scenes), scenes


@pytest.fixture(scope="module")
def trained():
    return sr.HSCNNR(**SMALL_SETTINGS).fit(*make_images(6, 0), validation=make_images(2, 1))


@pytest.mark.pytorch
def test_onnx_error_matches_best_pytorch_epoch(trained):
    responses, scenes = make_images(2, 1)
    errors = trained.history_.mrae.sel(role="validation").values
    error = sr.mrae(trained.predict(responses), scenes).mean()
    np.testing.assert_allclose(error, errors.min(), rtol=1e-4)
    assert errors[-1] < 0.85 * errors[0]


@pytest.mark.pytorch
def test_seed_determines_network_regardless_of_axis_order(trained):
    responses, scenes = make_images(6, 0)
    shuffled = responses.transpose("channel", "x", "scene", "y"), scenes
    same, other = (
        sr.HSCNNR(**SMALL_SETTINGS, seed=s).fit(*shuffled, validation=make_images(2, 1))
        for s in (0, 1)
    )
    xr.testing.assert_allclose(same.predict(responses), trained.predict(responses), atol=1e-3)
    assert abs(other.predict(responses) - trained.predict(responses)).max() > 0.01


@pytest.mark.pytorch
def test_published_size_has_published_parameter_count(tmp_path):
    scene, camera = sr.load_scene(shape=(8, 8)), sr.load_camera()
    model = sr.HSCNNR(blocks=16, filters=64, epochs=1, steps=1, batch=1)
    model.fit(camera.capture(scene), scene).export(tmp_path / "full.onnx")
    onnx.checker.check_model(tmp_path / "full.onnx", full_check=True)
    graph = onnx.load(tmp_path / "full.onnx").graph
    assert sum(np.prod(weights.dims) for weights in graph.initializer) == 1_238_303
    block = ["Conv", "Relu", "Conv", "Add", "Relu"]
    layers = ["Conv", *block * 16, "Conv", "Add", "Relu", "Conv"]
    assert [node.op_type for node in graph.node] == layers
    assert model.margin_ == layers.count("Conv")


@pytest.mark.pytorch
def test_saved_network_predicts_without_pytorch(trained, tmp_path, monkeypatch):
    trained.save(tmp_path / "model.nc")
    monkeypatch.setitem(sys.modules, "torch", None)
    responses, scenes = make_images(1, 2)
    loaded = sr.load_model(tmp_path / "model.nc")
    xr.testing.assert_identical(loaded.predict(responses), trained.predict(responses))
    with pytest.raises(ValueError, match=r"needs PyTorch.*train"):
        loaded.fit(responses, scenes)


@pytest.mark.pytorch
def test_training_reports_progress_and_can_be_cancelled():

    def cancel(task, fraction):
        if task == "Training HSCNN-R" and fraction > 0.1:
            raise InterruptedError

    model, (responses, scenes) = sr.HSCNNR(**SMALL_SETTINGS), make_images(2, 0)
    with pytest.raises(InterruptedError), sr.watch_progress(cancel):
        model.fit(responses, scenes)
    with pytest.raises(ValueError, match="not fitted"):
        model.predict(responses)


@pytest.mark.pytorch
def test_colour_exact_trains_wrapped_network():
    responses, scenes = make_images(2, 0)
    model = sr.ColourExact(sr.HSCNNR(**SMALL_SETTINGS), CAMERA).fit(responses, scenes)
    xr.testing.assert_allclose(CAMERA.capture(model.predict(responses)), responses, atol=1e-5)


@pytest.mark.pytorch
def test_masked_pixels_and_raw_counts_give_same_accuracy(trained):
    (responses, scenes), (validation_responses, truth) = make_images(6, 0), make_images(2, 1)
    masked = (65535 * responses).where(responses.x > 1), scenes.where(scenes.y > 1)
    model = sr.HSCNNR(**SMALL_SETTINGS).fit(
        *masked, validation=(65535 * validation_responses, truth.where(truth.x != 5))
    )
    error = sr.mrae(model.predict(65535 * validation_responses), truth).mean()
    np.testing.assert_allclose(error, trained.history_.mrae[-1, 1], rtol=0.15)


def test_fit_rejects_patches_and_invalid_settings():
    chart = sr.load_reflectances("cie99")
    with pytest.raises(ValueError, match="needs images"):
        sr.HSCNNR().fit(CAMERA.capture(chart), chart)
    with pytest.raises(ValueError, match=r"epochs must be.*got 0"):
        sr.HSCNNR(epochs=0).fit(*make_images(2, 0))
