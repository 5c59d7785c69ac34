"""Camera responses, sensor noise and quantisation."""

import numpy as np
import oracle
import pytest
import xarray as xr
from oracle import colour
from scipy.stats import kstest

import specrec_core as sr
from specrec_core import equations
from specrec_core._utils.blockwise import MIN_IMAGE_SAMPLES

WHITE = xr.DataArray(np.ones(31), {"wavelength": sr.VISIBLE})


def test_gaussian_filters_have_given_centres_and_widths():
    grid = np.arange(400, 1001)
    curves = sr.Camera.gaussian(3, wavelengths=grid).weights
    assert curves.idxmax("wavelength").values.tolist() == [500, 700, 900]
    middle = curves.sel(channel=1)
    assert float(middle.sel(wavelength=800) / middle.max()) == pytest.approx(0.5)
    with pytest.raises(ValueError, match=r"centres must lie within .*400–700 nm.*got 500–850 nm"):
        sr.Camera.gaussian(centres=[500, 850])


def test_capture_matches_equations():
    camera, chart = sr.load_camera(illuminant="A", bits=10), sr.load_reflectances("cie99")
    expected = equations.quantise(equations.capture(chart.values, camera.weights.values), 10)
    np.testing.assert_allclose(camera.capture(chart.T).T, expected)


@pytest.mark.parametrize("illuminant", ["FL2", "FL11", "HP1"])
def test_narrowband_illuminant_weights_match_astm_e308(illuminant):
    chart = sr.load_reflectances("cie99")
    weights = oracle.compute_e308_weights(
        illuminant, colour.MSDS_CAMERA_SENSITIVITIES["Nikon 5100 (NPL)"]
    )
    expected = chart.values @ weights / weights.sum(axis=0).max()
    # The residual comes from sampling the camera every 10 nm; the oracle samples every 5 nm.
    np.testing.assert_allclose(
        sr.load_camera(illuminant=illuminant).capture(chart), expected, atol=6e-3
    )
    smooth = sr.Camera.gaussian(3, wavelengths=range(380, 781)).sensitivities
    weights = oracle.compute_e308_weights(
        illuminant, colour.MultiSpectralDistributions(smooth.to_pandas())
    )
    camera = sr.Camera(smooth.sel(wavelength=range(380, 781, 10)), illuminant)
    responses = camera.capture(chart.reindex(wavelength=camera.wavelengths, method="nearest"))
    expected = chart.values @ weights / weights.sum(axis=0).max()
    np.testing.assert_allclose(responses, expected, atol=1e-4)


def test_resample_rejects_sensitivity_outside_grid_unless_cut():
    camera = sr.Camera.gaussian(6, wavelengths=range(400, 1001, 5))
    for resample in (camera.resample, lambda: sr.resample(camera.sensitivities)):
        with pytest.raises(ValueError, match=r"100% of .* channel 5 lies outside") as caught:
            resample()
        assert caught.value.parameters == ("wavelengths", "cut")
        assert "cut=True" in caught.value.advice and "cut=" not in caught.value.problem
    filtered = sr.resample(camera.sensitivities, cut=True)
    assert sr.Camera(filtered).weights.shape == (31, 6)


def test_white_response_is_one_in_strongest_channel():
    assert float(sr.load_camera(illuminant="A").capture(WHITE).max()) == pytest.approx(1)
    np.testing.assert_allclose(sr.Camera.gaussian(9).capture(WHITE), 1)


def test_bits_clip_and_round():
    greys = WHITE * xr.DataArray([-0.2, 0.26, 0.31, 1.4], dims="patch")
    levels = sr.Camera.gaussian(3, bits=4).capture(greys).isel(channel=0) * 15
    np.testing.assert_allclose(levels, [0, 4, 5, 15])


@pytest.mark.parametrize("lazy", [False, True])
def test_noise_has_given_variance_and_depends_on_seed(lazy):
    camera = sr.Camera.gaussian(3, noise=0.02, read_noise=0.01)
    grey = (0.25 * WHITE).expand_dims(pixel=20_000)
    grey = grey.chunk(pixel=5_000) if lazy else grey
    responses = camera.capture(grey, seed=1)
    assert bool(responses.chunks) == lazy
    assert float(responses.var()) == pytest.approx(0.02**2 * 0.25 + 0.01**2, rel=0.03)
    xr.testing.assert_allclose(responses, camera.capture(grey.transpose(), seed=1).transpose())
    assert not responses.equals(camera.capture(grey, seed=2))


def test_noise_ignores_chunks_and_is_independent_for_other_data():
    exact, camera = sr.Camera.gaussian(5), sr.Camera.gaussian(5, read_noise=0.01)
    leaves, soils = sr.load_reflectances("leaves"), sr.load_reflectances("soils")
    xr.testing.assert_allclose(camera.capture(leaves.T.chunk(patch=7)).T, camera.capture(leaves))
    noises = [
        (camera.capture(spectra) - exact.capture(spectra)).values[:500].ravel() / 0.01
        for spectra in (leaves, soils, leaves * 1.001, leaves * 0)
    ]
    shifted = [np.roll(noises[-1], shift) for shift in (1, 5)]
    assert np.abs(np.triu(np.corrcoef(noises + shifted), 1)).max() < 0.07
    assert kstest(np.concatenate(noises), "norm").pvalue > 0.01


@pytest.mark.parametrize("patch_count", [3, MIN_IMAGE_SAMPLES])
def test_noise_for_seed_is_stable_across_releases(patch_count):
    responses = sr.as_responses(np.full((patch_count, 2), 0.25))
    noisy = sr.Camera.gaussian(2, read_noise=1).record(responses, seed=7)
    expected = [[0.536381, 0.052186], [-0.230322, 2.191378], [-0.084517, 1.40197]]
    np.testing.assert_allclose(noisy[:3], expected, atol=1e-5)


def test_capture_integrates_over_uneven_grid():
    def capture_ramp(grid):
        flat = xr.DataArray(np.ones((len(grid), 1)), {"wavelength": grid, "channel": [0]})
        return sr.Camera(flat).capture(xr.DataArray(grid / 1e3, {"wavelength": grid})).item()

    assert capture_ramp(np.r_[400:500:1, 500:701:5]) == pytest.approx(0.55, abs=2e-3)


def test_camera_rejects_invalid_input():
    with pytest.raises(ValueError, match=r"410–700 nm.*400–700 nm.*resample"):
        sr.Camera.gaussian().capture(WHITE[1:])
    with pytest.raises(ValueError, match="already includes an illuminant"):
        sr.load_camera(illuminant="D65").capture(WHITE.assign_attrs(quantity="radiance"))
    with pytest.raises(ValueError, match=r"bits must be .*; got 0"):
        sr.Camera.gaussian(bits=0)
    for name in ("noise", "read_noise"):
        with pytest.raises(ValueError, match=f"^{name} must be >= 0; got -0.1"):
            sr.Camera.gaussian(**{name: -0.1})


def test_product_with_illuminant_is_radiance_until_relabelled():
    chart, camera = sr.load_reflectances("colorchecker24"), sr.load_camera(illuminant="D65")
    illuminant, transmittance = sr.load_illuminant("A", sr.VISIBLE), chart.isel(patch=5, drop=True)
    user_illuminant = illuminant.drop_attrs().assign_attrs(quantity="radiance")
    for radiance in (
        illuminant * transmittance * chart,
        chart * illuminant * transmittance,
        chart * transmittance * illuminant,
        chart * user_illuminant,
    ):
        with pytest.raises(ValueError, match="already includes an illuminant"):
            camera.capture(radiance)
    reflectance = chart * illuminant * transmittance / illuminant
    expected = camera.capture(chart * transmittance)
    np.testing.assert_allclose(
        camera.capture(reflectance.assign_attrs(quantity="reflectance")), expected
    )
    relabelled = sr.as_spectra(chart * illuminant / illuminant, quantity="reflectance")
    np.testing.assert_allclose(camera.capture(relabelled * transmittance), expected)
