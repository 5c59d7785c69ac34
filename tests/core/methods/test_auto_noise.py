"""Tests of `PixelNoise`, `Auto(noise=...)` and `denoise`, on synthetic images."""

import numpy as np
import pytest
import xarray as xr

import specrec_core as sr

CHART, UNSEEN = (
    sr.load_reflectances("colorchecker24"),
    sr.load_reflectances("flowers", "built")[::7],
)
CLEAN_CAMERA = sr.load_camera(illuminant="D65")
NOISY_CAMERA = CLEAN_CAMERA.replace(noise=0.03, read_noise=0.01)
PIXELS = NOISY_CAMERA.capture(CHART.expand_dims(pixel=900))
SCENE = CLEAN_CAMERA.capture(sr.load_scene("marbles", (60, 80)))


def test_measure_ignores_uneven_illumination_outliers_and_nan():
    illumination = xr.DataArray(np.linspace(0.9, 1.1, 900), dims="pixel")
    pixels = NOISY_CAMERA.record(CLEAN_CAMERA.capture(CHART) * illumination)
    pixels[{"pixel": slice(0, None, 90)}] = 1
    pixels[{"pixel": 5}] = pixels[{"patch": 3}] = np.nan
    noise = sr.PixelNoise.measure(pixels)
    np.testing.assert_allclose(noise.shot, 0.03, rtol=0.07)
    np.testing.assert_allclose(noise.read, 0.01, rtol=0.07)
    np.testing.assert_allclose(noise.correlation, np.eye(3), atol=0.05)


def test_measure_recovers_channel_correlation():
    normals = np.random.default_rng(0).normal(size=(900, 24, 4))
    pixels = CLEAN_CAMERA.capture(CHART.expand_dims(pixel=900)) + 0.01 * (
        normals[..., :3] + normals[..., 3:]
    )
    noise = sr.PixelNoise.measure(pixels)
    np.testing.assert_allclose(noise.correlation, (1 + np.eye(3)) / 2, atol=0.03)
    np.testing.assert_allclose(noise.variance(np.full(3, 0.3)), 2e-4, rtol=0.06)


def test_measure_gives_zero_for_clean_pixels_and_rejects_small_patches():
    noise = sr.PixelNoise.measure(CLEAN_CAMERA.capture(CHART).expand_dims(pixel=8))
    assert not noise.shot.any() and not noise.read.any()
    xr.testing.assert_equal(sr.denoise(SCENE, noise), SCENE)
    with pytest.raises(ValueError, match=r"at least 8 consecutive pixels.*has 7"):
        sr.PixelNoise.measure(PIXELS.isel(pixel=slice(7)))


@pytest.mark.parametrize(
    "model",
    [
        sr.Auto(NOISY_CAMERA),
        sr.Auto(sr.Camera.gaussian(3, noise=0.03, read_noise=0.01)),
        sr.Auto(noise=sr.PixelNoise.measure(PIXELS)),
    ],
    ids=["camera", "wrong camera", "measured"],
)
def test_fit_on_means_with_noise_model_predicts_single_pixels(model, tmp_path):
    means, unseen = PIXELS.mean("pixel"), NOISY_CAMERA.capture(UNSEEN)
    model.fit(means, CHART).save(tmp_path / "auto.nc")
    model, baseline = sr.load_model(tmp_path / "auto.nc"), sr.Auto().fit(means, CHART)
    errors = [sr.rmse(method.predict(unseen), UNSEEN).mean() for method in (model, baseline)]
    assert errors[0] < 0.95 * errors[1] and baseline.noise_ is None
    np.testing.assert_allclose(model.noise_.shot[1], 0.03, rtol=0.1)
    bounds = model.interval(unseen)
    assert 0.8 < ((bounds["lower"] <= UNSEEN) & (bounds["upper"] >= UNSEEN)).mean() < 0.97


@pytest.mark.parametrize(("noise", "max_error_ratio"), [(0.001, 1), (0.02, 0.85), (0.04, 0.75)])
def test_denoise_lowers_error_without_bias(noise, max_error_ratio):
    camera = CLEAN_CAMERA.replace(noise=noise)
    noisy = camera.record(SCENE)
    smooth = sr.denoise(noisy, camera)
    assert abs(smooth - SCENE).mean() < max_error_ratio * abs(noisy - SCENE).mean()
    assert abs((smooth - noisy).mean()) < 1e-4


def test_denoise_preserves_chromatic_edge():
    left = xr.DataArray(np.arange(40) < 20, dims="x").expand_dims(y=200)
    colours = [xr.DataArray(rgb, dims="channel") for rgb in ([0.6, 0.3, 0.1], [0.1, 0.3, 0.6])]
    edge = xr.where(left, *colours)
    assert abs((sr.denoise(NOISY_CAMERA.record(edge), NOISY_CAMERA) - edge).mean("y")).max() < 0.02


def test_denoise_is_invariant_to_axis_order_chunks_and_scale():
    noisy, noise = (
        NOISY_CAMERA.record(SCENE).astype(float),
        sr.PixelNoise.of(NOISY_CAMERA).scaled(np.arange(1, 4)),
    )
    noisy[10, 20, 1] = np.nan
    expected = sr.denoise(noisy, noise)
    assert expected.isnull().sum() == 1 and expected[10, 20, 0] == noisy[10, 20, 0]
    reordered = noisy.expand_dims(scene=2).isel(channel=[2, 0, 1]).T
    lazy = sr.denoise(1000 * reordered.chunk(y=17, x=35, channel=1), noise.scaled(1000))
    assert lazy.chunks and lazy.dims == reordered.dims and lazy.channel.equals(reordered.channel)
    actual = lazy.isel(scene=1).sel(channel=expected.channel).T / 1000
    xr.testing.assert_allclose(actual, expected)
    assert sr.denoise(noisy[:1, :2], noise).shape == (1, 2, 3)


def test_noise_with_other_channel_count_is_rejected():
    other_camera = sr.Camera.gaussian(7, noise=0.01)
    with pytest.raises(ValueError, match="same camera"):
        sr.denoise(SCENE, other_camera)
    with pytest.raises(ValueError, match="same camera"):
        sr.Auto(noise=sr.PixelNoise.of(other_camera)).fit(CLEAN_CAMERA.capture(CHART), CHART)
