"""Dark frames, flat fields, primaries, alignment and denoising."""

import cv2
import numpy as np
import pytest
import xarray as xr
from PIL import Image
from scipy import ndimage
from synthetic_charts import write_and_read_8_bit

import specrec_core as sr
from specrec_core import experiments as ex
from specrec_core.io.raster.primaries import convert_primaries

COLORCHECKER = sr.load_reflectances("colorchecker24")
RGB_CAMERA = sr.load_camera(illuminant="D65")


def test_frames_remove_illumination_and_black_level(example, example_chart):
    camera = sr.Camera.gaussian(7, illuminant="D50")
    expected = camera.capture(example["spectra"]) / (0.95 * camera.white)
    np.testing.assert_allclose(example_chart.responses, expected, atol=0.003)
    assert not example_chart.warning and not example_chart.clipped.any()


@pytest.mark.parametrize(
    ("frame", "make_invalid", "message"),
    [
        ("flat", lambda example: example["flat"][:100], "480 × 100 pixels"),
        ("flat", lambda example: example["dark"], "black in channel"),
        (
            "flat",
            lambda example: example["flat"].copy(data=(2 * example["flat"].values).clip(0, 1)),
            "clipped",
        ),
        ("dark", lambda example: example["flat"], "lens capped"),
    ],
)
def test_invalid_frame_raises(example, frames, frame, make_invalid, message):
    with pytest.raises(ValueError, match=message):
        ex.correct(example["painting"], **frames | {frame: make_invalid(example)})


def test_flat_field_matches_exif_rotated_image(tmp_path):
    illumination = np.tile(np.linspace(0.5, 0.9, 40)[:, None, None], (1, 60, 3))
    exif = Image.Exif()
    exif[0x0112] = 3
    write_and_read_8_bit(illumination / 2, tmp_path / "grey.jpg", exif=exif, quality=98)
    write_and_read_8_bit(illumination, tmp_path / "flat.jpg", quality=98)
    grey, flat = (sr.read_image(tmp_path / f"{n}.jpg", transfer="linear") for n in ("grey", "flat"))
    np.testing.assert_allclose(ex.correct(grey, flat=flat), 0.5, atol=0.015)


def test_subject_is_converted_to_chart_primaries(rgb_capture):
    srgb = [0.4361, 0.3851, 0.1431, 0.2225, 0.7169, 0.0606, 0.0139, 0.0971, 0.7141]
    adobe = [0.6097, 0.2053, 0.1492, 0.3111, 0.6257, 0.0632, 0.0195, 0.0609, 0.7446]
    image = rgb_capture[0].assign_attrs(primaries=srgb)
    model = ex.calibrate(ex.chart_from_photograph(image), "pseudoinverse")
    cube = ex.reconstruct_cube(model, convert_primaries(image, adobe)[::9, ::9])
    np.testing.assert_allclose(cube, model.predict(image[::9, ::9]), atol=1e-4)


@pytest.mark.parametrize("zoom", [1, 3])
def test_alignment_recovers_shift_scale_and_rotation(zoom):
    image = ex.load_example("painting")[..., 2:5]
    image = xr.DataArray(cv2.resize(image.values, None, fx=zoom, fy=zoom), dims=image.dims)
    np.testing.assert_array_equal(ex.align_channels(image), image)
    misaligned = image.copy()
    misaligned[..., 0] = ndimage.shift(image[..., 0], (-1.25, 2.5), mode="nearest")
    centre = (np.array(image.shape[1::-1]) - 1) / 2
    warp = cv2.getRotationMatrix2D(centre.tolist(), -0.5, 1.01)
    misaligned[..., 2] = cv2.warpAffine(
        image.values[..., 2].copy(), warp, image.shape[1::-1], borderMode=1
    )
    aligned = ex.align_channels(misaligned)
    np.testing.assert_allclose(
        [aligned.shift_x, aligned.shift_y], [[2.5, 0, 0], [-1.25, 0, 0]], atol=0.15
    )
    np.testing.assert_allclose(aligned.scale, [1, 1, 1.01], atol=5e-4)
    np.testing.assert_allclose(aligned.rotation, [0, 0, 0.5], atol=0.03)
    assert abs(aligned - image).mean() < 0.4 * abs(misaligned - image).mean()
    lazy = ex.align_channels(misaligned.chunk(y=90))
    assert lazy.chunks
    np.testing.assert_allclose(lazy, aligned, atol=2e-3)


def test_stacked_files_are_aligned_by_default(tmp_path):
    image = ex.load_example("chart")
    for band in range(7):
        plane = np.roll(image.values[..., band], 3 * (band - 3), axis=1)
        cv2.imwrite(tmp_path / f"{band}.png", np.rint(65535 * plane).astype(np.uint16))
    stack = sr.read_image(tmp_path, lazy=True)
    chart = ex.chart_from_photograph(stack)
    np.testing.assert_allclose(chart.settings.alignment.shift_x, range(-9, 10, 3), atol=0.1)
    np.testing.assert_allclose(
        chart.responses, ex.chart_from_photograph(image).responses, atol=2e-3
    )
    assert abs(ex.prepare_photograph(ex.calibrate(chart, "pca"), stack) - image).mean() < 1e-3


def test_noise_is_measured_and_reduced_by_denoising(rgb_model):
    np.testing.assert_allclose(ex.pixel_noise(rgb_model).shot, 0.005, rtol=0.15)
    grey = RGB_CAMERA.replace(noise=0.005).capture(COLORCHECKER[20].expand_dims(y=40, x=40))
    noisy, denoised = (
        ex.reconstruct_cube(rgb_model, grey, denoise=denoise).std(("y", "x"))
        for denoise in (False, True)
    )
    assert denoised.mean() < 0.6 * noisy.mean()
