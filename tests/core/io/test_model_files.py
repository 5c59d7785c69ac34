"""Tests of model files. Fixtures in saved_models are prefixed by format; never regenerate them."""

import json
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr

import specrec_core as sr
from specrec_core.serialization import model_file

FIXTURE_DIRECTORY = Path(__file__).with_name("saved_models")
PREDICTIONS = json.loads((FIXTURE_DIRECTORY / "predictions.json").read_text())
RESPONSES = xr.DataArray([[0.2, 0.3, 0.4], [0.9, 0.1, 0.9]], dims=("patch", "channel"))


@pytest.mark.parametrize("name", PREDICTIONS)
def test_older_format_gives_recorded_predictions(name):
    image = xr.DataArray(np.linspace(0.1, 0.5, 12).reshape(2, 2, 3), dims=("y", "x", "channel"))
    estimate = sr.load_model(FIXTURE_DIRECTORY / name).predict(image)
    np.testing.assert_allclose(estimate[1, 0], PREDICTIONS[name], atol=1e-5)


def test_format_1_auto_gives_recorded_interval_draws_and_flags():
    model = sr.load_model(FIXTURE_DIRECTORY / "1-auto.nc")
    expected = [
        [90.899852, 0.383195, 0.069747, 129.266445],
        [145.428716, 0.32889, 0.075799, 148.095774],
    ]
    actual = model.interval(RESPONSES)["upper"][0], model.sample(RESPONSES, 1)[0, 0]
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-5)
    assert model.unfamiliar(RESPONSES).values.tolist() == [False, True] and model.noise_ is None


@pytest.mark.parametrize(
    ("materials", "upper", "draw"),
    [
        (
            "unseen",
            [0.627282, 0.403386, 0.335413, 1.050993],
            [0.423435, 0.316392, 0.341994, 0.194219],
        ),
        (
            "training",
            [0.542261, 0.383217, 0.336191, 0.929699],
            [0.340469, 0.325447, 0.30014, 0.59784],
        ),
    ],
)
def test_format_2_auto_gives_recorded_interval_draws_and_flags(materials, upper, draw):
    model = sr.load_model(FIXTURE_DIRECTORY / "2-auto.nc")
    bounds = model.interval(RESPONSES, materials=materials)
    np.testing.assert_allclose(bounds["upper"][0, ::10], upper, atol=1e-5)
    draws = model.sample(RESPONSES, 1, materials=materials)
    np.testing.assert_allclose(draws[0, 0, ::10], draw, atol=1e-5)
    assert model.unfamiliar(RESPONSES).values.tolist() == [False, True]


@dataclass(eq=False)
class CustomAuto(sr.Auto):
    pass


def test_format_2_subclass_is_migrated_like_its_base_class(tmp_path, monkeypatch):
    file = model_file.read_model_file(FIXTURE_DIRECTORY / "2-auto.nc")
    description = json.loads(file.description) | {"class": "CustomAuto", "module": __name__}
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", 2)
        model_file.write_model_file(tmp_path / "model.nc", description, file.arrays, False)
    model = sr.load_model(tmp_path / "model.nc")
    assert type(model) is CustomAuto
    expected = sr.load_model(FIXTURE_DIRECTORY / "2-auto.nc").interval(RESPONSES)
    xr.testing.assert_identical(model.interval(RESPONSES), expected)


class Perceptron(sr.Method):
    """A user's class with the name, and an old attribute name, of a built-in class."""

    def _fit(self, training, validation):
        self.unit_ = 2.0


def test_format_2_custom_class_with_built_in_name_is_not_migrated(tmp_path, monkeypatch):
    chart = sr.load_reflectances("colorchecker24")
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", 2)
        Perceptron().fit(sr.load_camera().capture(chart), chart).save(tmp_path / "model.nc")
    assert sr.load_model(tmp_path / "model.nc").unit_ == 2.0


@pytest.fixture
def format_1_path(tmp_path):
    return (FIXTURE_DIRECTORY / "1-polynomial.nc").copy(tmp_path / "model.nc")


def test_newer_format_error_suggests_upgrade(format_1_path):
    with h5py.File(format_1_path, "a") as file:
        file.attrs["specrec_format"] = 99
    with pytest.raises(ValueError, match=r"format 99.*Upgrade"):
        sr.load_model(format_1_path)


def test_unknown_class_is_reported_and_not_imported(format_1_path):
    with h5py.File(format_1_path, "a") as file:
        file.attrs["model"] = json.dumps(
            {"class": "Popen", "module": "subprocess", "settings": {}, "learned": {}}
        )
    with pytest.raises(ValueError, match=r"class Popen, from the module subprocess.*Import"):
        sr.load_model(format_1_path)


@pytest.mark.parametrize("size", [0, 4000])
def test_truncated_file_is_rejected(format_1_path, size):
    format_1_path.write_bytes(format_1_path.read_bytes()[:size])
    with pytest.raises(ValueError, match=r"model\.nc is not a valid specrec model"):
        sr.load_model(format_1_path)


@pytest.mark.parametrize("name", ["operator_", "problem_.singular", "problem_.directions"])
def test_format_1_with_inconsistent_values_is_rejected(format_1_path, name):
    with h5py.File(format_1_path, "a") as file:
        file[f"model.{name}"][0] *= 1.001
    with pytest.raises(ValueError, match="damaged"):
        sr.load_model(format_1_path)


def test_file_that_hangs_hdf5_is_rejected_after_timeout(format_1_path):
    content = bytearray(format_1_path.read_bytes())
    offset = content.index(b"GCOL") + 16  # the global heap's objects, each after a 16-byte header
    while content[offset]:
        last_offset, size = offset, int.from_bytes(content[offset + 8 : offset + 16], "little")
        offset += 16 + size + -size % 8
    content[last_offset + 8] ^= 64
    format_1_path.write_bytes(content)
    with pytest.raises(ValueError, match="damaged") as error:
        sr.load_model(format_1_path)
    assert b"Timeout" in error.value.__cause__.stderr


def test_external_link_is_rejected(format_1_path):
    link = h5py.ExternalLink(FIXTURE_DIRECTORY / "1-polynomial.nc", "model.operator_")
    with h5py.File(format_1_path, "a") as file:
        del file["model.operator_"]
        file["model.operator_"] = link
    with pytest.raises(ValueError, match="not a valid specrec model"):
        sr.load_model(format_1_path)


@pytest.mark.parametrize(
    ("signature", "message"), [(b"\x89HDF\r\n\x1a\n", "12.0 GB"), (b"II*", "another")]
)
def test_oversized_file_is_rejected_without_reading(tmp_path, signature, message):
    with (tmp_path / "cube.nc").open("wb") as stream:
        stream.write(signature)
        stream.truncate(12 * 10**9)  # sparse, so it uses no disk space
    with pytest.raises(ValueError, match=message):
        sr.load_model(tmp_path / "cube.nc")


@pytest.fixture
def saved_model(tmp_path):
    chart = sr.load_reflectances("cie99")
    model = sr.Polynomial(2, gamma=1e-4).fit(sr.load_camera().capture(chart), chart)
    model.save(tmp_path / "model.nc")
    return model, tmp_path / "model.nc"


def test_model_file_is_netcdf_with_version_attributes(saved_model):
    model, path = saved_model
    file = xr.load_dataset(path)
    assert (file.specrec_format, file.specrec_version) == (3, version("specrec"))
    np.testing.assert_array_equal(file["model.operator_"], model.operator_)


def test_checksum_detects_flipped_bit(saved_model):
    _, path = saved_model
    content, rng = path.read_bytes(), np.random.default_rng(0)
    for offset in (0, len(content) - 1, len(content) - 70, *rng.integers(len(content), size=200)):
        damaged = bytearray(content)
        damaged[offset] ^= 1 << rng.integers(8)
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"model\.nc is not a valid specrec model"):
            sr.load_model(path)
