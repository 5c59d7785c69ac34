"""Tests of the accuracy in benchmarks/results/accuracy.md, on data not used to tune `Auto`."""

import measured
import numpy as np
import pytest

import specrec_core as sr

HELD_OUT = ("artists", "restoration", "munsell", "leaves")


def compute_coverage(model, responses, spectra, materials="unseen"):
    bounds = model.interval(responses, materials=materials)
    return float(((bounds["lower"] <= spectra) & (spectra <= bounds["upper"])).mean())


@pytest.fixture(params=["seven filters", "imx135"])
def camera(request, real_data):
    if request.param == "imx135":
        return measured.load_sony_camera(real_data, bits=12)
    return sr.Camera.gaussian(filters=7, bits=12)


def test_fit_on_charts_outperforms_bootstrap(camera, real_data):
    chart, pigments = (
        measured.load_spectra(real_data, name) for name in ("colorchecker_dc", "kremer")
    )
    combined = measured.load_spectra(real_data, "colorchecker_dc", "kremer")
    unseen = measured.load_spectra(real_data, *HELD_OUT)

    def compute_errors(model):
        return (
            sr.mse(model.predict(camera.capture(unseen)), unseen).groupby("dataset").mean().values
        )

    selection = camera.capture(pigments), pigments
    bootstraps = [
        sr.Bootstrap(sr.Pseudoinverse(), iterations=100, rounds=5, seed=seed).fit(
            camera.capture(chart), chart, selection=selection
        )
        for seed in range(20)
    ]
    auto = sr.Auto(camera).fit(camera.capture(combined), combined)
    ratios = compute_errors(auto) / np.mean([compute_errors(model) for model in bootstraps], axis=0)
    # The IMX135 does not reach the target of 0.4, so its limit only detects regressions.
    assert np.exp(np.log(ratios).mean()) < (0.4 if len(camera.channels) == 7 else 0.47)


def test_interval_covers_held_out_paints(camera, real_data):
    combined = measured.load_spectra(real_data, "colorchecker_dc", "kremer")
    is_held_out = np.random.default_rng(1).random(len(combined)) < 0.4
    model = sr.Auto(camera).fit(camera.capture(combined[~is_held_out]), combined[~is_held_out])
    assert (
        0.85
        < compute_coverage(
            model, camera.capture(combined[is_held_out]), combined[is_held_out], "training"
        )
        < 0.95
    )


@pytest.mark.parametrize("noise", [0, 0.02])
@pytest.mark.parametrize("name", ["colorchecker24", "colorchecker_sg"])
def test_interval_covers_unseen_materials_without_worse_score(camera, downloaded, name, noise):
    chart, noisy = sr.load_reflectances(name), camera.replace(noise=noise)
    model = sr.Auto(noisy).fit(camera.capture(chart), chart)
    unseen = sr.load_reflectances("artists", "restoration", "munsell", "flowers", "built")
    scores = {}
    for materials in ("training", "unseen"):
        bounds = model.interval(noisy.capture(unseen), materials=materials)
        excess = (bounds["lower"] - unseen).clip(0) + (unseen - bounds["upper"]).clip(0)
        scores[materials] = (bounds["upper"] - bounds["lower"] + 20 * excess).mean()
    covered = (excess == 0).groupby("dataset").mean(...)
    assert covered.min() >= 0.8 and 0.87 <= covered.mean() <= 0.96
    assert scores["unseen"] < 1.02 * scores["training"]


def test_denoise_lowers_error_on_real_scenes(camera, downloaded):
    chart, scenes = sr.load_reflectances("colorchecker24"), sr.load_cave("validation")[:2]
    noise = sr.PixelNoise.of(noisy := camera.replace(noise=0.03))
    image, means = noisy.capture(scenes), camera.capture(chart)
    baseline = sr.Auto(camera).fit(means, chart).predict(image)
    denoised = (
        sr.Auto(camera, noise=noise.averaged(6)).fit(means, chart).predict(sr.denoise(image, noise))
    )
    assert sr.rmse(denoised, scenes).mean() < 0.7 * sr.rmse(baseline, scenes).mean()


def test_fit_on_real_chart_without_camera_outperforms_pseudoinverse(downloaded):
    pixels, spectra = sr.load_chart_7band()
    responses = pixels.mean("pixel")

    def compute_held_out_error(method, is_held_out):
        model = method.fit(responses[~is_held_out], spectra[~is_held_out])
        return sr.mse(model.predict(responses[is_held_out]), spectra[is_held_out]).item()

    auto, baseline = (
        np.array(
            [compute_held_out_error(method, is_held_out) for is_held_out in np.eye(24, dtype=bool)]
        )
        for method in (sr.Auto(), sr.Pseudoinverse())
    )
    assert auto.mean() < baseline.mean() and np.sqrt(auto).mean() < np.sqrt(baseline).mean()


def test_fit_on_images_outperforms_regressions_with_exact_colour(downloaded):
    camera = measured.load_sony_camera(downloaded)
    training, unseen = (
        measured.load_cave_radiance(downloaded, split) for split in ("train", "validation")
    )
    model, responses = (
        sr.Auto(camera).fit(camera.capture(training), training),
        camera.capture(unseen),
    )
    min_regression_mrae = 0.129  # PR6 at its optimal γ
    for exposure, max_ratio in ((1, 0.75), (0.5, 0.9), (2, 0.9)):
        estimate = model.predict(exposure * responses)
        assert sr.mrae(estimate, exposure * unseen).mean() < max_ratio * min_regression_mrae
        assert estimate.min() >= 0
    assert 0.85 < compute_coverage(model, responses, unseen) < 0.95
    for photograph in sr.load_intel_tau().values():
        assert sr.colour_fidelity(model, photograph, camera).max() < 0.01
