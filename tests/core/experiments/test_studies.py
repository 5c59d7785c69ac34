"""The experiments of the teaching pages, compared with the same steps through the core API."""

import numpy as np
import pytest
import xarray as xr
from PIL import Image

import specrec_core as sr
from specrec_core import experiments
from specrec_data import DATA_DIRECTORY

CHART, SELECTION = sr.load_reflectances("aces190"), sr.load_reflectances("cie99")
HELD_OUT, SCENE = sr.load_reflectances("leaves", "soils"), sr.load_scene("garden", (40, 60))
RGB_CAMERA = sr.load_camera(illuminant="D65")


def fit_pseudoinverse(camera, chart=CHART):
    return sr.Pseudoinverse().fit(camera.capture(chart), chart)


def test_bootstrap_study_matches_bootstrap_method():
    camera = sr.Camera.gaussian(5, 10)
    study = experiments.bootstrap_study(camera, CHART, SELECTION, HELD_OUT, 20, 8, seeds=(4, 5))
    pooled = fit_pseudoinverse(camera, sr.load_reflectances("aces190", "cie99")).predict(
        camera.capture(HELD_OUT)
    )
    control = sr.mse(pooled, HELD_OUT).groupby("dataset").mean()
    np.testing.assert_allclose(study.pooled.sel(dataset=control.dataset), control)

    errors, stop = study.mse.sel(seed=4, dataset="cie99").values, int(study.stop[0])
    assert errors[stop] <= errors[0] - 0.9 * (errors[0] - errors.min()) < errors[:stop].min()
    selection_pair = camera.capture(SELECTION), SELECTION
    model = sr.Bootstrap(iterations=20, rounds=stop, seed=4).fit(
        camera.capture(CHART), CHART, selection=selection_pair
    )
    maps = experiments.bootstrap_maps(study, camera, experiments.scene_colours(SCENE))
    expected = sr.colour_accuracy(model.predict(camera.capture(SCENE)), SCENE)
    np.testing.assert_allclose(maps.delta_e.sel(stage="after"), expected, atol=1e-3)
    curves = experiments.bootstrap_spectra(study, camera, HELD_OUT[:2]).spectra.sel(stage="after")
    np.testing.assert_allclose(curves, model.predict(camera.capture(HELD_OUT[:2])))


def test_fidelity_study_and_loop_match_colour_fidelity():
    models = [fit_pseudoinverse(RGB_CAMERA), sr.pretrained_network(RGB_CAMERA)]
    photograph = experiments.raw_photograph(SCENE, RGB_CAMERA)
    inputs = models, photograph, RGB_CAMERA, experiments.fit_rendering(photograph)
    study = experiments.fidelity_study(*inputs, gamma=1, exposure=2)
    expected = sr.colour_fidelity(models[0].with_gamma(1), RGB_CAMERA.capture(SCENE), RGB_CAMERA)
    np.testing.assert_allclose(study.delta_e[0], expected, atol=1e-3)
    loop = experiments.fidelity_loop(*inputs, down=0.5, across=0.75, gamma=1, exposure=2)
    np.testing.assert_allclose(loop.delta_e, study.delta_e[:, 20, 45], atol=1e-3)
    np.testing.assert_array_equal(loop.truth, SCENE[20, 45])
    assert experiments.fidelity_study(*inputs, gamma=1, exact=True).p99.max() < 0.01


def test_raw_photograph_maps_encoded_image_to_camera_space():
    image = sr.read_image(DATA_DIRECTORY / "photographs/coffee.png")
    responses = experiments.raw_photograph(image, RGB_CAMERA).responses
    np.testing.assert_allclose(responses, sr.load_photograph("coffee", RGB_CAMERA), atol=1e-5)


def test_method_study_uses_same_noise_for_all_methods():
    camera = sr.Camera.gaussian(7, 12, noise=0.03)
    study = experiments.method_study(camera, CHART, HELD_OUT)
    errors = study.rmse.mean("patch").to_series()
    assert errors["non-averaged"] < errors["pseudoinverse"]
    model = experiments.fit_on_chart("pca", camera, CHART)
    expected = sr.rmse(model.predict(camera.capture(HELD_OUT, seed=1)), HELD_OUT)
    np.testing.assert_allclose(study.rmse.loc["pca"], expected)
    assert study.method[study.lower.notnull().all(["patch", "wavelength"])].item() == "auto"


def test_relighting_study_matches_colour_accuracy():
    model = fit_pseudoinverse(RGB_CAMERA)
    study = experiments.relighting_study(experiments.reconstruct(model, RGB_CAMERA, SCENE), "FL11")
    expected = sr.colour_accuracy(model.predict(RGB_CAMERA.capture(SCENE)), SCENE, "FL11")
    np.testing.assert_allclose(study.delta_e.sel(way="reconstruction"), expected, atol=1e-3)
    np.testing.assert_allclose(study.picture / 255, sr.to_srgb(SCENE, "FL11"), atol=0.004)
    same_illuminant = experiments.relighting_study(
        experiments.reconstruct(model, RGB_CAMERA, SCENE), "D65"
    )
    assert same_illuminant.delta_e[1].mean() < study.delta_e[1].mean()


def test_metamers_match_in_response_and_differ_under_new_illuminant():
    model = experiments.fit_on_chart("auto", RGB_CAMERA, CHART)
    study = experiments.metamer_study(model, RGB_CAMERA, SCENE, "HP1", down=0.33, across=0.29)
    assert abs(RGB_CAMERA.capture(study.metamers) - RGB_CAMERA.capture(study.truth)).max() < 1e-4
    assert study.delta_e.max() > 1


def test_design_map_matches_direct_fit():
    errors = experiments.design_map(CHART, HELD_OUT, filters=[4, 9], bits=[5, 12]).rms
    camera = sr.Camera.gaussian(9, 5)
    expected = (
        sr.mse(fit_pseudoinverse(camera).predict(camera.capture(HELD_OUT)), HELD_OUT).mean() ** 0.5
    )
    assert float(errors.sel(filters=9, bits=5)) == pytest.approx(float(expected))


def test_optimised_filters_improve_on_similar_held_out_set():
    flowers = sr.load_reflectances("flowers")
    design = experiments.optimise_filters(flowers[:330], flowers[330:], filters=4)
    best = design.sel(design="optimised")
    camera = sr.Camera.gaussian(bits=12, centres=best.centre, widths=best.width)
    estimate = fit_pseudoinverse(camera, flowers[:330]).predict(camera.capture(flowers[330:]))
    assert float(best.rms[-1]) == pytest.approx(
        float(sr.mse(estimate, flowers[330:]).mean()) ** 0.5
    )
    assert design.gain[-1] > 5
    other = experiments.optimise_filters(flowers[:330], HELD_OUT, filters=4)
    xr.testing.assert_equal(other.centre, design.centre)


def test_gamma_tradeoff_matches_refit():
    camera, scenes = sr.load_camera(illuminant="D65"), sr.training_scenes(2, shape=(24, 24))
    responses = camera.capture(scenes)
    sweep = experiments.gamma_tradeoff([sr.Polynomial(2).fit(responses, scenes)], camera, scenes)
    refitted = sr.Polynomial(2, gamma=10.0).fit(responses, scenes)
    at_ten = sweep.sel({"method": "PR2", "gamma": 10.0})
    colour = sr.colour_fidelity(refitted, responses, camera).mean()
    spectral = sr.mrae(refitted.predict(responses), scenes).mean()
    np.testing.assert_allclose([at_ten["delta_e"], at_ten["mrae"]], [colour, spectral], rtol=1e-4)


class LeastSquares:
    """A user-written pseudo-inverse, with which each study must give its default result."""

    def fit(self, responses, spectra):
        self.matrix = np.linalg.lstsq(responses, spectra)[0]

    def predict(self, responses):
        return responses @ self.matrix


def test_studies_accept_custom_method():
    custom, camera = sr.Regressor(LeastSquares()), sr.Camera.gaussian(5, bits=10)
    chart, selection, leaves = map(sr.load_reflectances, ("aces190", "cie99", "leaves"))
    scene = experiments.scene_colours(sr.load_scene("garden")[::8, ::8])

    def run_studies(method):
        study = experiments.bootstrap_study(camera, chart, selection, leaves, 10, 3, method=method)
        yield study.mse
        yield study.pooled
        yield experiments.bootstrap_spectra(study, camera, leaves[:3], method).spectra
        yield experiments.bootstrap_maps(study, camera, scene, method).delta_e
        yield experiments.design_map(chart, leaves, 0.01, [3, 5], [6, 12], method).rms
        yield experiments.optimise_filters(chart, leaves, 3, method=method).rms
        yield experiments.method_study(
            camera, chart, leaves, {"linear": method or "pseudoinverse"}
        ).rmse

    for expected, actual in zip(run_studies(None), run_studies(custom), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-4 * float(expected.max()))


class PseudoinverseWithInterval(sr.Pseudoinverse):
    def interval(self, responses, level=0.9):
        estimate = self.predict(responses)
        return xr.Dataset({"upper": estimate + level, "lower": estimate - level / 2})


def test_method_study_includes_intervals_of_custom_method():
    methods = {"custom": PseudoinverseWithInterval(), "plain": sr.Pseudoinverse()}
    study = experiments.method_study(RGB_CAMERA, CHART, HELD_OUT[:5], methods)
    np.testing.assert_allclose(study.lower.loc["custom"], study.estimate.loc["custom"] - 0.45)
    np.testing.assert_allclose(study.upper.loc["custom"], study.estimate.loc["custom"] + 0.9)
    assert study.lower.loc["plain"].isnull().all() and study.upper.loc["plain"].isnull().all()


def test_method_study_excludes_held_out_spectra_from_prior():
    camera, chart = sr.Camera.gaussian(3), sr.load_reflectances("colorchecker24")
    scored = sr.load_reflectances("cie99")
    with_prior = experiments.fit_on_chart("auto", camera, chart).predict(camera.capture(scored))
    without_prior = experiments.method_study(camera, chart, scored, ["auto"]).rmse.mean()
    assert without_prior > sr.rmse(with_prior, scored).mean()


@pytest.mark.parametrize("colour", [128, (200, 40, 90)])
def test_raw_photograph_preserves_colour_of_developed_image(colour, tmp_path):
    Image.new("L" if colour == 128 else "RGB", (4, 4), colour).save(tmp_path / "photo.png")
    photograph = experiments.raw_photograph(sr.read_image(tmp_path / "photo.png"), sr.load_camera())
    expected = ((np.broadcast_to(colour, 3) / 255 + 0.055) / 1.055) ** 2.4
    actual = photograph.responses.values[0, 0] @ photograph.to_srgb.values
    np.testing.assert_allclose(actual, expected, atol=1e-4)
