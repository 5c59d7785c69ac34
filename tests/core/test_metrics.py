"""Error metrics, against scikit-learn, scikit-image, SciPy and colour-science."""

import numpy as np
import oracle
import pytest
import xarray as xr
from oracle import colour
from scipy.spatial.distance import cosine
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from sklearn import metrics

import specrec_core as sr

CHART = sr.load_reflectances("colorchecker24")
ESTIMATE = CHART + np.random.default_rng(0).normal(0, 0.02, CHART.shape)
CUBE = sr.as_spectra(np.resize(CHART.values, (14, 17, 31)), sr.VISIBLE)
NOISY = CUBE + np.random.default_rng(1).normal(0, 0.05, CUBE.shape)


@pytest.mark.parametrize(
    ("metric", "reference"),
    [
        (sr.mse, metrics.mean_squared_error),
        (sr.rmse, metrics.root_mean_squared_error),
        (sr.mae, metrics.mean_absolute_error),
        (sr.mrae, metrics.mean_absolute_percentage_error),
        (sr.gfc, lambda a, b: 1 - cosine(a, b)),
        (sr.spectral_angle, lambda a, b: np.degrees(np.arccos(1 - cosine(a, b)))),
        (sr.psnr, lambda a, b: peak_signal_noise_ratio(a, b, data_range=1)),
    ],
)
def test_spectral_metrics_match_reference(metric, reference):
    expected = list(map(reference, CHART.values, ESTIMATE.values, strict=True))
    np.testing.assert_allclose(metric(ESTIMATE, CHART[::-1].transpose()), expected)


def test_black_has_finite_mrae_and_nan_angle():
    assert float(sr.mrae(0 * CHART + 0.01, 0 * CHART).max()) == pytest.approx(10)
    assert sr.spectral_angle(CHART, 0 * CHART).isnull().all()
    assert sr.spectral_angle(CHART, 3 * CHART).max() < 1e-5


@pytest.mark.parametrize("peak", [1, 255])
@pytest.mark.parametrize("arrange", [lambda cube: cube, lambda cube: cube.T.chunk(y=5)])
def test_image_metrics_match_scikit_image(peak, arrange):
    pair = (peak * CUBE).values, (peak * NOISY).values
    options = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": -1}
    for metric, expected in (
        (sr.psnr, peak_signal_noise_ratio(*pair, data_range=peak)),
        (sr.ssim, structural_similarity(*pair, data_range=peak, **options)),
    ):
        scenes = arrange(peak * NOISY.expand_dims(scene=2))
        np.testing.assert_allclose(metric(scenes, peak * CUBE, peak), [expected] * 2)


@pytest.mark.parametrize("metric", [sr.psnr, sr.ssim])
def test_image_metrics_ignore_nan_pixels(metric):
    masked = metric(NOISY.where(NOISY.x > 1), CUBE)
    assert float(masked) == pytest.approx(float(metric(NOISY[:, 2:], CUBE[:, 2:])))


@pytest.mark.parametrize("formula", [76, 94, 2000])
def test_colour_accuracy_matches_colour_science(formula):
    labs = (oracle.compute_lab(spectra, "FL2", 10) for spectra in (CHART, ESTIMATE))
    expected = colour.delta_E(*labs, {76: "CIE 1976", 94: "CIE 1994", 2000: "CIE 2000"}[formula])
    actual = sr.colour_accuracy(ESTIMATE, CHART, "FL2", formula, observer=10)
    np.testing.assert_allclose(actual, expected, atol=0.005)


def test_metamerism_index_matches_colour_science():
    white = oracle.compute_xyz(np.ones(31), "A")
    # colour-science measures from the white of D65, so the colours are scaled to that.
    scale = colour.xy_to_XYZ([0.3127, 0.329]) / white
    tested = (scale * oracle.compute_xyz(spectra, "A") for spectra in (ESTIMATE, CHART))
    matched = (oracle.compute_xyz(spectra, "D65") for spectra in (ESTIMATE, CHART))
    expected = colour.difference.XYZ_to_metamerism_index(*tested, *matched, method="CIE 1976")
    np.testing.assert_allclose(sr.metamerism_index(ESTIMATE, CHART), expected, atol=0.005)
    assert sr.metamerism_index(0.9 * CHART, CHART).max() < 1e-9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sr.rmse(CHART, CHART[1:]), "Only in the estimates: dark skin"),
        (lambda: sr.rmse(CHART, CHART[:, 1:]), "resample"),
        (lambda: sr.rmse(sr.relight(CHART), CHART), "same quantity; got radiance and reflectance"),
        (lambda: sr.rmse(CHART * np.inf, CHART), "infinite"),
        (lambda: sr.ssim(CHART, CHART), "at least 11 × 11"),
        (lambda: sr.colour_accuracy(CHART, CHART, observer=5), "2 or 10"),
        (lambda: sr.colour_accuracy(CHART, CHART, formula=99), "76, 94 or 2000"),
    ],
)
def test_metrics_reject_invalid_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("lazy", [False, True])
def test_nan_pixel_propagates_without_affecting_others(lazy):
    camera = sr.load_camera(illuminant="D65", noise=0.01, bits=12)
    model = sr.RootPolynomial(2, gamma=0.1).fit(camera.capture(CHART), CHART)
    is_valid = (CUBE.y != 3) | (CUBE.x != 4)
    masked = CUBE.where(is_valid).chunk(y=5) if lazy else CUBE.where(is_valid)
    for function in (
        camera.capture,
        sr.to_lab,
        sr.to_srgb,
        lambda cube: sr.resample(cube, [450, 550]),
        lambda cube: model.predict(camera.capture(cube)),
        lambda cube: sr.colour_fidelity(model, camera.capture(cube), camera),
        lambda cube: sr.mrae(NOISY, cube),
        lambda cube: sr.colour_accuracy(cube, NOISY),
    ):
        xr.testing.assert_allclose(function(masked).compute(), function(CUBE).where(is_valid))
    errors = sr.rmse(masked, NOISY)
    expected = np.percentile(errors.values[is_valid.values], 99)
    assert float(sr.fidelity_statistics(errors).p99) == pytest.approx(expected)


def test_lab_ignores_nan_in_infrared_band():
    wide = CHART.reindex(wavelength=[*sr.VISIBLE, 900])
    xr.testing.assert_allclose(sr.to_lab(wide), sr.to_lab(CHART))


def test_colour_fidelity_rejects_singular_matrix():
    camera = sr.load_camera()
    model = sr.PCA().fit(responses := camera.capture(CHART), CHART)
    with pytest.raises(ValueError, match="singular"):
        sr.colour_fidelity(model, responses, camera, matrix=np.ones((3, 3)) / 3)
