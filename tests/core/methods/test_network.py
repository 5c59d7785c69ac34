"""Tests of ONNX inference, with the pretrained HSCNN-R and with custom networks."""

import pickle

import numpy as np
import onnx
import pytest
import xarray as xr
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from scipy.ndimage import correlate

import specrec_core as sr
from specrec_core.methods.networks import tiled_inference as tiling
from specrec_core.methods.networks.hscnn import PRETRAINED_PATH

CAMERA = sr.load_camera(illuminant="D65")


@pytest.fixture(scope="module")
def pretrained():
    return sr.pretrained_network(CAMERA)


@pytest.fixture(scope="module")
def image():
    return CAMERA.capture(sr.load_scene("marbles", (45, 70)))


def write_custom_network(path, bands=31, size=("H", "W"), pooled=False, **save_options):
    """Write one 5×5 convolution and return its weights. `pooled` subtracts the image mean first."""
    kernel = np.random.default_rng(0).normal(size=(bands, 3, 5, 5)).astype(np.float32)
    nodes = [
        helper.make_node("GlobalAveragePool", ["rgb"], ["mean"]),
        helper.make_node("Sub", ["rgb", "mean"], ["centred"]),
        helper.make_node("Conv", ["centred" if pooled else "rgb", "w"], ["cube"], pads=[2] * 4),
    ]
    rgb, cube = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, planes, *size])
        for name, planes in (("rgb", 3), ("cube", bands))
    )
    graph = helper.make_graph(
        nodes, "custom", [rgb], [cube], [numpy_helper.from_array(kernel, "w")]
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=opsets), path, **save_options)
    return kernel


def correlate_bands(values, kernel):
    planes = np.moveaxis(values, -1, 0)
    return np.dstack([correlate(planes, band, mode="constant")[1] for band in kernel])


@pytest.mark.parametrize("name", ["garden", "marbles"])
def test_pretrained_network_outperforms_linear_regression_on_unseen_scenes(pretrained, name):
    training, scene = sr.training_scenes(16), sr.load_scene(name, (128, 192))
    linear = sr.Pseudoinverse("auto").fit(CAMERA.capture(training), training)
    responses = CAMERA.capture(scene)
    network_error, linear_error = (
        sr.mrae(model.predict(responses), scene).mean() for model in (pretrained, linear)
    )
    assert network_error < linear_error
    assert PRETRAINED_PATH.stat().st_size < 2e6
    assert (pretrained.label, pretrained.quantity_) == ("HSCNN-R", "reflectance")


def test_tiled_output_equals_untiled_output(pretrained, image, monkeypatch):
    batch = image.transpose("channel", "y", "x").values[None]
    expected = ReferenceEvaluator(str(PRETRAINED_PATH)).run(None, {"responses": batch})[0][0]
    monkeypatch.setattr(tiling, "TILE_SIZE", 16)
    np.testing.assert_allclose(pretrained.predict(image), np.moveaxis(expected, 0, -1), atol=1e-5)


@pytest.mark.parametrize("chunks", [{"y": 20, "x": 33}, {"y": 4, "channel": 1, "scene": 1}])
@pytest.mark.parametrize("height", [45, 6])
def test_predict_is_lazy_and_picklable_for_any_axes_and_chunks(pretrained, image, chunks, height):
    image = image[:height]
    stack = xr.concat([image, image / 2], "scene").assign_coords(scene=["bright", "dim"])
    stack = stack.transpose("x", "channel", "scene", "y").chunk(chunks)
    lazy = pickle.loads(pickle.dumps(pretrained.predict(stack)))
    assert lazy.dims == ("x", "wavelength", "scene", "y")
    assert lazy.chunksizes["y"] == stack.chunksizes["y"]
    dim = lazy.sel(scene="dim", drop=True).transpose("y", "x", ...).compute()
    xr.testing.assert_allclose(dim, pretrained.predict(image / 2), atol=1e-5)


def test_network_supports_integrate_and_colour_exact(pretrained, image):
    integrated = pretrained.integrate(image, CAMERA.weights)
    xr.testing.assert_allclose(integrated, CAMERA.capture(pretrained.predict(image)), atol=1e-5)
    exact = sr.ColourExact.around(pretrained, CAMERA)
    assert sr.colour_fidelity(exact, image, CAMERA).max() < 1e-3
    assert sr.colour_fidelity(pretrained, image, CAMERA).mean() > 0.05


@pytest.mark.parametrize(
    "other",
    [sr.load_camera(), sr.load_camera("canon_5d_mark_ii", illuminant="D65"), sr.Camera.gaussian(7)],
)
def test_pretrained_network_rejects_other_camera(other):
    with pytest.raises(ValueError, match=r"another camera.*Train one"):
        sr.pretrained_network(other)


def test_saved_or_wrapped_network_rejects_other_camera(pretrained, image, tmp_path):
    pretrained.save(tmp_path / "model.nc")
    pretrained.export(tmp_path / "model.onnx")
    saved, other = sr.load_model(tmp_path / "model.nc"), sr.load_camera(illuminant="A")
    for model in (saved, sr.load_network(tmp_path / "model.onnx", CAMERA)):
        xr.testing.assert_identical(model.predict(image), pretrained.predict(image))
    for model in (saved, sr.ColourExact.around(saved, CAMERA)):
        with pytest.raises(ValueError, match="another camera"):
            sr.colour_fidelity(model, image, other)
    with pytest.raises(ValueError, match="another camera"):
        sr.load_network(tmp_path / "model.onnx", other)


def test_predict_rejects_patches(pretrained):
    with pytest.raises(ValueError, match="needs images"):
        pretrained.predict(CAMERA.capture(sr.load_reflectances("cie99")))


@pytest.mark.parametrize("lazy", [False, True])
def test_masked_pixels_give_nan_with_little_effect_on_neighbours(pretrained, image, lazy):
    is_valid = (image.x > 35) & ((image.x != 50) | (image.y != 20))
    masked = image.where(is_valid)
    estimate = pretrained.predict(masked.chunk(x=20) if lazy else masked).compute()
    assert (estimate.notnull() == is_valid).all()
    assert abs(estimate - pretrained.predict(image)).max() < 0.05


@pytest.mark.parametrize("pooled", [False, True])
def test_custom_network_gives_untiled_output(image, tmp_path, monkeypatch, pooled):
    kernel = write_custom_network(
        tmp_path / "custom.onnx", pooled=pooled, save_as_external_data=True
    )
    custom = sr.load_network(tmp_path / "custom.onnx", CAMERA)
    monkeypatch.setattr(tiling, "TILE_SIZE", 16)
    expected = correlate_bands(image.values - pooled * image.values.mean(axis=(0, 1)), kernel)
    assert (custom.label, custom.margin_ is None) == ("custom", pooled)
    for responses in (image, image.chunk(x=33)):
        np.testing.assert_allclose(custom.predict(responses), expected, atol=1e-4)


def test_load_network_rejects_invalid_files(tmp_path):
    write_custom_network(tmp_path / "bands.onnx", bands=16)
    write_custom_network(tmp_path / "fixed.onnx", size=(64, 64))
    (tmp_path / "text.onnx").write_text("not a network")
    for name, message in {
        "bands": "wavelengths",
        "fixed": "dynamic",
        "text": "not a valid",
    }.items():
        with pytest.raises(ValueError, match=message):
            sr.load_network(tmp_path / f"{name}.onnx", CAMERA)


def test_saved_network_cannot_read_external_weights(image, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_custom_network("custom.onnx", save_as_external_data=True, location="weights.bin")
    custom = sr.load_network("custom.onnx", CAMERA)
    custom.onnx_ = np.fromfile("custom.onnx", np.uint8)
    custom.save("model.nc")
    with pytest.raises(ValueError, match="cannot run"):
        sr.load_model("model.nc").predict(image)
