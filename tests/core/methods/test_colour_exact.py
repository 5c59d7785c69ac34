import measured
import numpy as np
import pytest

import specrec_core as sr

CAMERA = sr.load_camera(illuminant="D65")
CHART, UNSEEN = sr.load_reflectances("aces190"), sr.load_reflectances("flowers")


def test_colour_exact_matches_reference_projection():
    baseline = sr.Polynomial(3, gamma=1)
    exact = sr.ColourExact(baseline, CAMERA).fit(CAMERA.capture(CHART), CHART)
    assert not hasattr(baseline, "operator_")
    responses, s = CAMERA.capture(UNSEEN), CAMERA.weights.values
    r = baseline.fit(CAMERA.capture(CHART), CHART).predict(responses).values.T
    expected = r + s @ np.linalg.solve(s.T @ s, responses.values.T - s.T @ r)
    np.testing.assert_allclose(exact.predict(responses), expected.T, atol=1e-10)


def test_colour_exact_is_invariant_to_channel_gains():
    def fit_and_predict(gains):
        model = sr.ColourExact(sr.Pseudoinverse(), CAMERA).fit(gains * CAMERA.capture(CHART), CHART)
        return model.predict(gains * CAMERA.capture(UNSEEN))

    np.testing.assert_allclose(
        fit_and_predict(np.array([0.5, 0.4, 0.7])), fit_and_predict(1), atol=1e-9
    )


@pytest.mark.parametrize(("noise", "scale"), [(0, 1), (0.03, 1), (0.03, 1e-3)])
def test_inconsistent_camera_disables_correction(noise, scale):
    responses = scale * CAMERA.replace(illuminant="A").capture(CHART)
    with pytest.warns(UserWarning, match="differs from the training responses"):
        model = sr.ColourExact(sr.Pseudoinverse(), CAMERA.replace(noise=noise)).fit(
            responses, CHART
        )
    assert not model.exact_
    baseline = sr.Pseudoinverse().fit(responses, CHART)
    np.testing.assert_allclose(model.predict(responses), baseline.predict(responses))


@pytest.mark.parametrize("settings", [{"bits": 6}, {"noise": 0.02}])
def test_noisy_responses_keep_correction_enabled(settings):
    responses = CAMERA.replace(**settings).capture(CHART)
    assert sr.ColourExact(sr.Pseudoinverse(), CAMERA).fit(responses, CHART).exact_


def test_colour_exact_wraps_network():
    network, image = sr.pretrained_network(CAMERA), sr.load_photograph("chelsea", CAMERA)[:60]
    assert sr.colour_fidelity(network, image, CAMERA).mean() > 0.1
    assert sr.colour_fidelity(sr.ColourExact.around(network, CAMERA), image, CAMERA).max() < 0.01


def test_colour_exact_preserves_colour_of_real_photographs(real_data):
    camera = measured.load_sony_camera(real_data)
    scenes = measured.load_cave_radiance(real_data, "train").thin(y=4, x=4)
    model = sr.ColourExact(sr.Polynomial(6, gamma=1), camera).fit(camera.capture(scenes), scenes)
    for path in (real_data / "intel_tau").glob("*.png"):
        image = sr.read_image(path)
        assert sr.colour_fidelity(model.method_, image, camera).quantile(0.99) > 0.1
        assert sr.colour_fidelity(model, image, camera).quantile(0.99) < 0.01
