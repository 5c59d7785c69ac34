"""Tests of `Auto` on built-in data. Its documented accuracy is tested in test_auto_targets.py."""

from dataclasses import replace

import numpy as np
import pytest
import xarray as xr

import specrec_core as sr

CAMERA, SEVEN_BAND = (sr.load_camera(illuminant="D65"), sr.Camera.gaussian(filters=7, bits=12))
CHART = sr.load_reflectances("colorchecker24")
UNSEEN = sr.load_reflectances("flowers", "built")[::7]  # in neither the chart nor the prior


def fit_and_score(method, camera, training=CHART, unseen=UNSEEN, gain=1):
    model = method.fit(gain * camera.capture(training), training)
    return float(sr.mse(model.predict(gain * camera.capture(unseen, seed=1)), unseen).mean())


def make_responses(values):
    return xr.DataArray(np.array(values, dtype=float), dims=("patch", "channel"))


@pytest.fixture(scope="module")
def model():
    return sr.Auto(CAMERA).fit(CAMERA.capture(CHART), CHART)


def test_predict_gives_exact_colour_and_nonnegative_feasible_spectra(model):
    rng = np.random.default_rng(0)
    weights = CAMERA.weights.values
    spikes = (rng.random((200, 31)) < 0.1) * rng.random((200, 31))
    feasible = np.vstack([spikes @ weights, weights, [[0, 0, 0]]])
    values = np.vstack([feasible, rng.uniform(-0.2, 2, (200, 3))])
    estimate = model.predict(make_responses(values)).values
    np.testing.assert_allclose(estimate @ weights, values, atol=1e-5)
    assert estimate[: len(feasible)].min() >= 0
    assert np.abs(estimate).max() < 100  # no spike in a weakly observed band


def test_sample_returns_distinct_seeded_metamers(model):
    responses = CAMERA.capture(UNSEEN)
    draws = model.sample(responses, draws=6, seed=1)
    assert draws.dims == ("draw", "patch", "wavelength") and draws.min() >= 0
    assert abs(CAMERA.capture(draws) - responses).max() < 1e-6
    assert draws.std("draw").mean("wavelength").min() > 1e-3
    xr.testing.assert_identical(draws, model.sample(responses, draws=6, seed=1))
    assert not draws.equals(model.sample(responses, draws=6, seed=2))


@pytest.mark.parametrize("materials", ["unseen", "training"])
@pytest.mark.parametrize("camera", [CAMERA, replace(SEVEN_BAND, noise=0.02)], ids=["rgb", "noisy"])
def test_sample_spread_matches_interval(camera, materials):
    model, responses = (
        sr.Auto(camera).fit(camera.capture(CHART), CHART),
        camera.capture(UNSEEN[:20]),
    )
    draws = model.sample(responses, draws=100, materials=materials)
    bounds = model.interval(responses, materials=materials)
    inside = (bounds["lower"] <= draws) & (draws <= bounds["upper"])
    assert float(inside.mean()) == pytest.approx(0.9, abs=0.04)
    span = draws.quantile(0.95, "draw") - draws.quantile(0.05, "draw")
    assert float((span / (bounds["upper"] - bounds["lower"])).median()) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("camera", [CAMERA, replace(SEVEN_BAND, noise=0.01)], ids=["rgb", "noisy"])
def test_interval_covers_training_materials(camera):
    spectra = sr.load_reflectances("flowers")
    order = np.random.default_rng(0).permutation(len(spectra))
    training, unseen = spectra[order[:150]], spectra[order[150:]]
    fitted = sr.Auto(camera).fit(camera.capture(training), training)
    for level, tolerance in ((0.9, 0.05), (0.5, 0.08)):
        bounds = fitted.interval(camera.capture(unseen, seed=1), level, materials="training")
        inside = (bounds["lower"] <= unseen) & (unseen <= bounds["upper"])
        assert float(inside.mean()) == pytest.approx(level, abs=tolerance)
        assert bounds["lower"].min() >= 0


def test_unfamiliar_flags_distant_responses():
    soils = sr.load_reflectances("soils")
    fitted = sr.Auto(CAMERA).fit(CAMERA.capture(soils[::2][:100]), soils[::2][:100])
    assert fitted.unfamiliar(CAMERA.capture(soils[1::2][:100])).mean() < 0.05
    assert fitted.unfamiliar(CAMERA.capture(CHART.sel(patch=["blue", "green", "magenta"]))).all()
    assert fitted.unfamiliar(make_responses([[5, 5, 5], [-0.3, 0.2, 0.2]])).all()


@pytest.mark.parametrize("camera", [CAMERA, SEVEN_BAND, replace(CAMERA, noise=0.01)])
@pytest.mark.parametrize("patch_indices", [range(18, 24), [18, 23], [12, 14, *range(18, 24)]])
def test_unfamiliar_flags_colours_after_fit_on_greys(camera, patch_indices):
    training = CHART[list(patch_indices)]
    fitted = sr.Auto(camera).fit(replace(camera, noise=0).capture(training), training)
    flags = fitted.unfamiliar(camera.capture(CHART.expand_dims(pixel=40))).mean("pixel").values
    assert flags[list(patch_indices)].max() < 0.1
    assert (flags[:18] > 0.9).sum() >= (
        14 if 12 in patch_indices else 18
    )  # some lie near blue or red


def test_unfamiliar_flags_only_other_hues_after_fit_on_tints():
    fractions = xr.DataArray(np.linspace(0.2, 1, 9), dims="patch")
    tints = (fractions * CHART.sel(patch="orange", drop=True)).drop_vars("dataset", errors="ignore")
    fitted = sr.Auto(CAMERA).fit(CAMERA.capture(tints[::2]), tints[::2])
    assert not fitted.unfamiliar(CAMERA.capture(tints)).any()
    assert fitted.unfamiliar(CAMERA.capture(CHART.sel(patch=["red", "yellow", "green"]))).all()


def test_nan_pixel_gives_nan_without_affecting_other_pixels(model):
    unmasked = CAMERA.capture(UNSEEN[:5])
    masked = unmasked.copy()
    masked[2, 1] = np.nan
    for query in (
        model.predict,
        lambda x: model.interval(x)["lower"],
        lambda x: model.sample(x, 2),
    ):
        assert query(masked).isel(patch=2).isnull().all()
        xr.testing.assert_allclose(
            query(masked).drop_isel(patch=2), query(unmasked).drop_isel(patch=2)
        )
    assert model.unfamiliar(9 + masked).values.tolist() == [True, True, False, True, True]


@pytest.mark.parametrize("gain", [1e-5, 65_535])
@pytest.mark.parametrize(
    "declared", [replace(SEVEN_BAND, noise=0.02), None], ids=["camera", "none"]
)
def test_interval_is_invariant_to_scale_and_axis_order(declared, gain):
    camera = replace(SEVEN_BAND, noise=0.02)
    pixels, unseen = camera.capture(CHART.expand_dims(pixel=3)), camera.capture(UNSEEN)
    reference = sr.Auto(declared).fit(pixels, CHART).interval(unseen)
    transformed = sr.Auto(declared).fit(gain * pixels.T, CHART.T).interval(gain * unseen.T)
    assert abs(transformed - reference).to_dataarray().mean() < 2e-3


def test_unaware_of_excludes_scored_sets_from_prior():
    scored = sr.load_reflectances("cie99")
    unlabelled = sr.resample(scored, np.arange(420, 681, 5)).drop_vars(["dataset", "patch"])
    for spectra in (scored[:3], unlabelled):
        assert set(sr.Auto().unaware_of(spectra).prior["dataset"].values) == {"aces190"}
    assert sr.Auto().unaware_of(sr.load_reflectances("soils")).prior is True
    unaware = sr.Auto(CAMERA).unaware_of(sr.load_reflectances("aces190", "cie99"))
    assert (
        fit_and_score(unaware, CAMERA)
        == fit_and_score(sr.Auto(CAMERA, prior=False), CAMERA)
        > fit_and_score(sr.Auto(CAMERA), CAMERA)
    )
    assert "aces190" not in unaware.approach_


def test_custom_prior_lowers_error_and_is_saved(tmp_path):
    soils = sr.load_reflectances("soils")
    custom = sr.Auto(CAMERA, prior=soils[::2])
    assert fit_and_score(custom, CAMERA, unseen=soils[1::2]) < 0.7 * fit_and_score(
        sr.Auto(CAMERA), CAMERA, unseen=soils[1::2]
    )
    custom.save(tmp_path / "auto.nc")
    assert sr.load_model(tmp_path / "auto.nc").prior.equals(custom.prior)


def test_lazy_result_is_unaffected_by_refit():
    fitted, responses = sr.Auto().fit(CAMERA.capture(CHART), CHART), CAMERA.capture(UNSEEN)
    lazy, expected = fitted.interval(responses.chunk()), fitted.interval(responses)
    fitted.fit(CAMERA.capture(CHART), CHART / 2)
    xr.testing.assert_allclose(lazy.compute(), expected)


def test_unfamiliar_is_independent_of_preceding_pixels(model):
    responses = make_responses(np.random.default_rng(0).uniform(0, 0.8, (60, 3)))
    separately = [bool(model.unfamiliar(response)) for response in responses]
    assert 5 < sum(separately) < 55 and model.unfamiliar(responses).values.tolist() == separately


def test_uncertainty_of_loaded_model_is_lazy_and_keeps_axes(model, tmp_path):
    image = CAMERA.capture(sr.load_scene("marbles", (12, 16))).transpose("y", "channel", "x")
    model.save(tmp_path / "auto.nc")
    loaded = sr.load_model(tmp_path / "auto.nc")
    assert loaded.approach_ == model.approach_
    for query, dims in (
        (lambda m, x: m.interval(x)["upper"], ("y", "wavelength", "x")),
        (lambda m, x: m.sample(x, 2), ("draw", "y", "wavelength", "x")),
        (lambda m, x: m.unfamiliar(x), ("y", "x")),
    ):
        lazy = query(loaded, image.chunk(y=5))
        assert lazy.chunks and lazy.dims == dims
        xr.testing.assert_allclose(lazy.compute(), query(model, image), atol=1e-6)


@pytest.mark.parametrize("camera", [CAMERA, SEVEN_BAND], ids=["rgb", "seven"])
@pytest.mark.parametrize(
    ("actual", "declared", "gain", "expected_clause"),
    [
        ({}, {}, 1, "colour is exact."),
        ({}, {}, 0.5, "colour is exact."),
        ({}, {}, 16_383, "colour is exact."),
        ({"bits": 6}, {"bits": 6}, 1, "the camera's sensitivities"),
        ({"noise": 0.03}, {"noise": 0.03}, 1, "within the noise"),
        ({"noise": 0.03}, {}, 1, "the camera's sensitivities"),
        ({"illuminant": "FL11"}, {}, 1, "the camera misses the training responses"),
        ({}, None, 1, "no camera was given"),
    ],
)
def test_fit_on_24_patches_outperforms_pseudoinverse(
    camera, actual, declared, gain, expected_clause
):
    auto = sr.Auto(None if declared is None else replace(camera, **declared))
    actual = replace(camera, **actual)
    assert fit_and_score(auto, actual, gain=gain) < fit_and_score(
        sr.Pseudoinverse(), actual, gain=gain
    )
    assert expected_clause in auto.approach_


def test_fit_on_similar_materials_blends_regression():
    soils, auto = sr.load_reflectances("soils"), sr.Auto(SEVEN_BAND)
    halves = soils[::2][:150], soils[1::2][:150]
    assert fit_and_score(auto, SEVEN_BAND, *halves) < fit_and_score(
        sr.Pseudoinverse(), SEVEN_BAND, *halves
    )
    assert "regression" in auto.approach_


@pytest.mark.parametrize(("filters", "noise"), [(1, 0), (2, 0), (16, 0), (16, 0.01), (40, 0)])
def test_fit_supports_any_channel_count(filters, noise):
    camera = sr.Camera.gaussian(filters, bits=12, noise=noise, widths=60)
    halves = UNSEEN[::2], UNSEEN[1::2]
    assert fit_and_score(sr.Auto(camera), camera, *halves) < fit_and_score(
        sr.Pseudoinverse(), camera, *halves
    )


@pytest.mark.parametrize(
    ("grid", "has_prior"),
    [
        (np.arange(400, 701, 1), True),
        (np.arange(380, 731, 10), True),
        (np.array([420, 450, 500, 520, 600, 690]), True),
        (np.arange(900, 1701, 20), False),
    ],
    ids=["fine", "wide", "uneven", "infrared"],
)
def test_fit_supports_any_wavelength_grid(grid, has_prior):
    def stretch_to_grid(spectra):
        ends = min(grid[0], 400) if has_prior else grid[0], max(grid[-1], 700)
        return sr.resample(spectra.assign_coords(wavelength=np.linspace(*ends, 31)), grid)

    centres, width = np.quantile(grid, [0.15, 0.5, 0.85]), np.ptp(grid) / 3
    camera = sr.Camera.gaussian(centres=centres, widths=width, wavelengths=grid)
    auto, sets = sr.Auto(camera), (stretch_to_grid(CHART), stretch_to_grid(UNSEEN))
    assert fit_and_score(auto, camera, *sets) < 1.1 * fit_and_score(
        sr.Pseudoinverse(), camera, *sets
    )
    assert ("aces190" in auto.approach_) == has_prior


def test_fit_on_radiance_ignores_reflectance_prior():
    illuminant = 5_000 * sr.resample(sr.load_illuminant("FL2"))
    camera = sr.Camera.gaussian(filters=7)
    sets = [(spectra * illuminant).assign_attrs(quantity="radiance") for spectra in (CHART, UNSEEN)]
    auto = sr.Auto(camera)
    assert fit_and_score(auto, camera, *sets) < fit_and_score(sr.Pseudoinverse(), camera, *sets)
    assert "aces190" not in auto.approach_


@pytest.mark.parametrize("count", [2, 3, 6])
@pytest.mark.parametrize("camera", [CAMERA, None], ids=["camera", "none"])
def test_fit_supports_few_patches(count, camera):
    patches = CHART[-count:] if count == 2 else CHART[12 : 12 + count]
    fitted = sr.Auto(camera).fit(CAMERA.capture(patches), patches)
    bounds = fitted.interval(CAMERA.capture(UNSEEN))
    assert (bounds["upper"] > bounds["lower"]).all()
    assert sr.rmse(fitted.predict(CAMERA.capture(patches)), patches).mean() < 0.1


def test_dead_channel_does_not_increase_error():
    channel_mask = xr.DataArray([0, 1, 1, 1, 1, 1, 1], dims="channel")
    six_band_camera = replace(
        SEVEN_BAND, sensitivities=SEVEN_BAND.sensitivities.isel(channel=slice(1, None))
    )
    assert fit_and_score(sr.Auto(), SEVEN_BAND, gain=channel_mask) == pytest.approx(
        fit_and_score(sr.Auto(), six_band_camera), rel=0.2
    )


def test_patch_pixels_count_as_one_sample():
    noisy = replace(SEVEN_BAND, noise=0.01)
    fitted = sr.Auto().fit(noisy.capture(CHART.expand_dims(pixel=300)), CHART)
    assert "24 samples" in fitted.approach_
    estimate = fitted.predict(noisy.capture(UNSEEN, seed=1))
    assert sr.mse(estimate, UNSEEN).mean() < fit_and_score(sr.Pseudoinverse(), noisy)


def test_fit_on_single_image_trains_on_pixels():
    scene = sr.load_scene("marbles", (96, 128))
    image = CAMERA.capture(scene)
    seen, unseen = {"y": slice(0, None, 2)}, {"y": slice(1, None, 2)}
    auto, baseline = (
        m.fit(image[seen], scene[seen]) for m in (sr.Auto(CAMERA), sr.Pseudoinverse())
    )
    errors = [sr.mrae(m.predict(image[unseen]), scene[unseen]).mean() for m in (auto, baseline)]
    assert "pixels" in auto.approach_ and errors[0] < 0.7 * errors[1]


def test_seed_determines_fit(model):
    responses = CAMERA.capture(CHART)
    same_seed, other = (
        sr.Auto(CAMERA, seed).fit(responses, CHART).predict(responses) for seed in (0, 1)
    )
    assert same_seed.equals(model.predict(responses)) and not same_seed.equals(other)


def test_invalid_arguments_raise_descriptive_errors(model):
    responses = CAMERA.capture(CHART)
    with pytest.raises(ValueError, match=r"level must lie between 0 and 1.*got 90"):
        model.interval(responses, level=90)
    with pytest.raises(ValueError, match="'unseen' or 'training'"):
        model.interval(responses, materials="paint")
    with pytest.raises(ValueError, match="draws must be an integer >= 1; got 0"):
        model.sample(responses, draws=0)
    with pytest.raises(TypeError, match="must be a PixelNoise"):
        sr.Auto(noise=0.02).fit(responses, CHART)
    with pytest.raises(ValueError, match="at least two samples"):
        sr.Auto().fit(responses[:1], CHART[:1])
    for name in ("interval", "sample", "unfamiliar"):
        with pytest.raises(ValueError, match="not fitted"):
            getattr(sr.Auto(), name)(responses)
