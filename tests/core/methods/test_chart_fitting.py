"""Fold assignment and the selection of a chart's means or pixels."""

import numpy as np
import pytest

import specrec_core as sr
from specrec_core.methods.chart_fitting import fit_chart
from specrec_core.methods.folds import assign_folds

CHART = sr.load_reflectances("colorchecker24")
CAMERA = sr.Camera.gaussian(5, noise=0.05)
PIXELS = CAMERA.capture(CHART.expand_dims(pixel=4))
RESPONSES = {"pixels": PIXELS, "mean": PIXELS.mean("pixel"), "median": PIXELS.median("pixel")}


def test_assign_folds_is_reproducible_and_keeps_groups_together():
    groups = np.array([30, 10, 10, 50, 20, 40, 30])
    expected = np.random.default_rng(7).permutation(5)[[2, 0, 0, 4, 1, 3, 2]] % 3
    np.testing.assert_array_equal(assign_folds(groups, 3, seed=7), expected)


@pytest.mark.parametrize(
    ("method", "options", "expected_input"),
    [
        ("pseudoinverse", {}, "mean"),
        ("pseudoinverse", {"means": RESPONSES["median"]}, "median"),
        ("pseudoinverse", {"prefer_pixels": True}, "pixels"),
        ("non-averaged", {}, "pixels"),
        (sr.Pseudoinverse(), {}, "mean"),
        (sr.Pseudoinverse(), {"takes": "pixels"}, "pixels"),
    ],
)
def test_fit_chart_selects_training_input(method, options, expected_input):
    expected = sr.Pseudoinverse().fit(RESPONSES[expected_input], CHART)
    actual = fit_chart(method, CHART, pixels=PIXELS, **options)
    np.testing.assert_array_equal(actual.operator_, expected.operator_)


def test_fit_chart_passes_noise_and_means_to_noise_aware_method():
    class NoiseAware(sr.Pseudoinverse):
        def _with_pixel_noise(self, noise):
            self.pixel_noise = noise
            return self

    noise = object()
    model = fit_chart(NoiseAware(), CHART, pixels=PIXELS, noise=noise, prefer_pixels=True)
    assert model.pixel_noise is noise
    expected = sr.Pseudoinverse().fit(RESPONSES["mean"], CHART)
    np.testing.assert_array_equal(model.operator_, expected.operator_)


@pytest.mark.parametrize(("method", "missing"), [("non-averaged", "pixels"), ("hscnn", "images")])
def test_fit_chart_raises_without_required_input(method, missing):
    with pytest.raises(ValueError, match=f"learns from {missing}"):
        fit_chart(method, CHART, means=RESPONSES["mean"])
