"""Errors and warnings for inconsistent capture conditions."""

import pickle

import numpy as np
import pytest
import xarray as xr
from synthetic_charts import get_image_corners, render_borderless_chart, render_chart

import specrec_core as sr
from specrec_core import experiments as ex
from specrec_core._utils.errors import InputError

CORNERS = np.array(ex.EXAMPLE_CORNERS, dtype=float)
COLORCHECKER = sr.load_reflectances("colorchecker24")
NIKON_CAMERA = sr.load_camera("nikon_d5100")
RGB_CAMERA = sr.load_camera(illuminant="D65")
SEVEN_BAND_CAMERA = sr.Camera.gaussian(7, illuminant="A")


@pytest.mark.parametrize(
    ("shift", "spectra_name", "message"),
    [(0, "second_spectra", "do not match"), (22, "spectra", "cross the borders")],
)
def test_mismatch_raises_or_is_recorded_in_cube(example, shift, spectra_name, message):
    chart = ex.chart_from_photograph(example["chart"], example[spectra_name], CORNERS + shift)
    with pytest.raises(ValueError, match=message):
        ex.calibrate(chart, "pseudoinverse")
    model = ex.calibrate(chart, "pseudoinverse", force=True)
    assert message in ex.reconstruct_cube(model, example["painting"]).limits


def test_changed_capture_conditions_are_detected(example):
    spectra = example["spectra"]
    image = render_borderless_chart(NIKON_CAMERA.capture(spectra), 4, 6).assign_attrs(
        exposure=[1.0], transfer=["linear"], transfer_source=["raw"]
    )
    model = ex.calibrate(ex.chart_from_photograph(image, spectra, get_image_corners(image)), "pca")
    overexposed = image.copy(data=4 * image.values).assign_attrs(exposure=[4.0])
    with pytest.raises(ValueError, match="4 times the chart's exposure"):
        ex.reconstruct_cube(model, overexposed)
    np.testing.assert_allclose(
        ex.reconstruct_cube(model, overexposed, exposure=4), model.predict(image)
    )
    for subject, message in (
        (overexposed.drop_attrs(), "brighter than white"),
        (image.copy(data=image.values / 100), "darker than black"),
        (image.assign_attrs(transfer=["srgb"], transfer_source=["assumed"]), "Develop both"),
        (image.assign_attrs(saturation=0.5), "clipped"),
    ):
        (warning,) = ex.reconstruct_cube(model, subject).warnings
        assert message in warning
    with pytest.raises(ValueError, match="7 channels and the model has 3"):
        ex.reconstruct_cube(model, example["painting"])
    reordered = ex.reconstruct_cube(model, image.isel(channel=[2, 0, 1]))
    np.testing.assert_allclose(reordered, model.predict(image))


def test_simulated_model_warns_without_exposure(example):
    model = ex.calibrate(ex.chart_from_camera(NIKON_CAMERA, example["spectra"]), "pca")
    image = render_borderless_chart(NIKON_CAMERA.capture(example["spectra"]), 4, 6) / 2
    assert "simulated" in ex.reconstruct_cube(model, image).warnings[0]
    assert not ex.reconstruct_cube(model, image, exposure=0.5).warnings
    with pytest.raises(ValueError, match="flat field"):
        ex.reconstruct_cube(model, image, flat=xr.ones_like(image))


def test_wrong_channel_order_raises():
    image, _ = render_chart(SEVEN_BAND_CAMERA.capture(COLORCHECKER), 4, 6)
    files = [f"chart_{nm}.tif" for nm in range(420, 700, 40)]
    model = ex.calibrate(ex.chart_from_photograph(image.assign_attrs(paths=files)), "pca")
    subject = SEVEN_BAND_CAMERA.capture(sr.load_scene("garden", (48, 64))).drop_vars("channel")
    assert not ex.reconstruct_cube(model, subject).warnings
    with pytest.raises(ex.CaptureError, match=r"another order.*7, 6, 5, 4, 3, 2, 1"):
        ex.reconstruct_cube(model, subject[..., ::-1])
    misnamed = subject.assign_attrs(paths=[name.replace("chart", "oil") for name in files[::-1]])
    assert "By their names" in ex.reconstruct_cube(model, misnamed, force=True).warnings[0]


def test_capture_error_keeps_fields_when_pickled():
    with pytest.raises(InputError) as raised:
        ex.camera_from_curves(RGB_CAMERA.sensitivities, [450, 500, 550])
    error = pickle.loads(pickle.dumps(raised.value))
    assert isinstance(error, ex.CaptureError) and str(error) == str(raised.value)
    assert error.culprit == "camera" and "cut" in error.parameters
    assert "cut=True" in error.advice and "cut=True" not in error.problem
