"""Faulty patches and tone curves."""

import hashlib
import json

import numpy as np
import pytest
from synthetic_charts import get_image_corners, render_borderless_chart, write_and_read_8_bit

import specrec_core as sr
from specrec_core import experiments as ex

COLORCHECKER = sr.load_reflectances("colorchecker24")
NIKON_CAMERA = sr.load_camera("nikon_d5100")
RGB_CAMERA = sr.load_camera(illuminant="D65")


@pytest.mark.parametrize("attrs", [{"saturation": 0.7}, {}], ids=["stated", "plateau"])
def test_clipped_patch_is_flagged_and_excluded(example, attrs):
    spectra = example["spectra"]
    image = (
        render_borderless_chart(NIKON_CAMERA.capture(spectra), 4, 6)
        .clip(max=0.7)
        .assign_attrs(attrs)
    )
    chart = ex.chart_from_photograph(image, spectra, get_image_corners(image))
    assert np.flatnonzero(chart.clipped).tolist() == [18]
    model = ex.calibrate(chart, "pseudoinverse")
    check = ex.calibration_check(model)
    assert np.flatnonzero(check.rmse.isnull()).tolist() == [18]
    assert "23 patches" in ex.summarise(check) and "1 clipped" in ex.summarise(check)
    is_usable = np.arange(24) != 18
    operator = np.linalg.lstsq(chart.responses.values[is_usable], spectra.values[is_usable])[0]
    np.testing.assert_allclose(
        model.predict(chart.responses), chart.responses.values @ operator, atol=1e-9
    )


def test_noiseless_white_is_not_clipped(example):
    image = render_borderless_chart(NIKON_CAMERA.capture(example["spectra"]), 4, 6, noise=0)
    chart = ex.chart_from_photograph(image, example["spectra"], get_image_corners(image))
    assert not chart.clipped.any()


def test_faulty_patches_are_classified_and_excluded(rgb_capture):
    image, centres = rgb_capture[0].copy(), rgb_capture[1].astype(int)
    patch_slices = [np.s_[y - 18 : y + 18, x - 18 : x + 18] for x, y in centres]
    image[patch_slices[6]] = RGB_CAMERA.capture(COLORCHECKER[13]).values
    image[patch_slices[9]] += 0.2
    image[patch_slices[16]] = np.nan
    image[*centres[3, ::-1]] = np.nan
    chart = ex.chart_from_photograph(image)
    assert chart.settings.excluded_patches == {
        "orange": "mismatch",
        "purple": "glare",
        "magenta": "masked",
    }
    model = ex.calibrate(chart, "pseudoinverse")
    assert np.flatnonzero(ex.calibration_check(model).rmse.isnull()).tolist() == [6, 9, 16]
    cube = ex.reconstruct_cube(model, image)
    np.testing.assert_array_equal(cube.isnull().any("wavelength"), image.isnull().any("channel"))


def test_linear_jpeg_curve_is_detected_and_applied_to_subject(rgb_capture, tmp_path):
    image = write_and_read_8_bit(rgb_capture[0].values, tmp_path / "chart.jpg", quality=95)
    ex.calibrate(ex.chart_from_photograph(image), "pseudoinverse").save(tmp_path / "model.nc")
    model = sr.load_model(tmp_path / "model.nc")
    assert "are linear, not sRGB" in ex.calibration_check(model).warnings[-1]
    subject = write_and_read_8_bit(
        np.tile(0.4 * RGB_CAMERA.white, (16, 16, 1)), tmp_path / "grey.png"
    )
    cube = ex.reconstruct_cube(model, subject, exposure=1)
    assert cube.mean() == pytest.approx(0.4, abs=0.02)
    provenance = json.loads(cube.provenance)
    digest = hashlib.sha256((tmp_path / "chart.jpg").read_bytes()).hexdigest()
    assert provenance["model"]["inputs"] == [
        {"role": "photograph", "name": "chart.jpg", "sha256": digest}
    ]
    assert provenance["inputs"][0]["name"] == "grey.png" and provenance["settings"]["exposure"] == 1
    assert str(tmp_path).encode() not in (tmp_path / "model.nc").read_bytes()
    assert "average ColorChecker" in cube.method and "average ColorChecker" in cube.limits


def test_table_curve_is_detected_and_applied_to_second_table():
    test_spectra = sr.load_reflectances("cie99")[:8]
    first, second = (
        ex.chart_from_responses(255 * RGB_CAMERA.capture(s) ** (1 / 2.2), s)
        for s in (COLORCHECKER, test_spectra)
    )
    np.testing.assert_allclose(first.responses, 255 * RGB_CAMERA.capture(COLORCHECKER), rtol=1e-4)
    reference_model = sr.Pseudoinverse().fit(RGB_CAMERA.capture(COLORCHECKER), COLORCHECKER)
    expected = reference_model.predict(RGB_CAMERA.capture(test_spectra))
    check = ex.verify(ex.calibrate(first, "pseudoinverse"), second)
    np.testing.assert_allclose(check.estimate, expected, atol=1e-4)
