"""Cubes, intervals, previews and region spectra."""

import numpy as np
import pytest
import xarray as xr

import specrec_core as sr
from specrec_core import experiments as ex

CORNERS = np.array(ex.EXAMPLE_CORNERS, dtype=float)


def test_painting_and_second_chart_are_recovered(example, frames, example_model):
    cube = ex.reconstruct_cube(example_model, example["painting"], **frames)
    assert sr.rmse(cube, example["truth"]).mean() < 0.015
    assert cube.limits.startswith(ex.LIMITS) and "Leave-one-out" in cube.method
    assert not cube.warnings
    second = example["second_chart"], example["second_spectra"], CORNERS
    assert ex.verify(example_model, ex.chart_from_photograph(*second, **frames)).rmse.mean() < 0.02


def test_region_spectra_equal_cube_means(rgb_model, rgb_capture):
    image = rgb_capture[0][:50, :60]
    regions = ex.region_spectra(rgb_model, image, {"box": (10, 20, 30, 25), "dot": (3, 4)})
    cube = rgb_model.predict(image)
    np.testing.assert_allclose(
        regions.estimate, [cube[20:25, 10:30].mean(("y", "x")), cube[4, 3]], atol=1e-5
    )
    with pytest.raises(ValueError, match="outside the 60 × 50"):
        ex.region_spectra(rgb_model, image, [(0, 0, 61, 5)])


@pytest.mark.filterwarnings("ignore:invalid value")  # Dask, for the all-NaN region
def test_region_statistics_skip_masked_pixels(rgb_model, rgb_capture):
    image = rgb_capture[0][:50, :60].copy()
    image[20:22, 10:15] = np.nan
    regions = ex.region_spectra(rgb_model, image, [(10, 20, 30, 25), (10, 20)])
    pixels = rgb_model.predict(image).values[20:25, 10:30]
    assert regions.pixels.values.tolist() == [90, 0]
    np.testing.assert_allclose(regions.estimate[0], np.nanmean(pixels, (0, 1)), atol=1e-5)
    np.testing.assert_allclose(regions.deviation[0], np.nanstd(pixels, (0, 1)), atol=1e-5)
    assert regions.estimate[1].isnull().all()


class FixedWidthMethod(sr.Method):
    """A user's method whose interval is the estimate ± level / 10."""

    def _fit(self, training, validation):
        self.operator_ = np.linalg.pinv(training.responses) @ training.spectra

    def _predict(self, responses):
        return responses @ self.operator_

    def interval(self, responses, level=0.9):
        estimate = self.predict(responses)
        return xr.Dataset({"lower": estimate - level / 10, "upper": estimate + level / 10})


def test_custom_method_with_interval_gives_bounds(example, example_chart, frames):
    model = ex.calibrate(example_chart, FixedWidthMethod())
    image = ex.prepare_photograph(model, example["painting"], **frames)[:40, :60]
    cube = ex.reconstruct_cube(model, image)
    bounds = ex.reconstruct_intervals(model, image, level=0.5)
    regions = ex.region_spectra(model, image, [(10, 20, 30, 25)], level=0.8)
    preview = ex.preview_cube(model, image)
    points = ex.spectra_at(model, preview)
    for result, estimate, half_width in (
        (bounds, cube, 0.05),
        (regions, regions.estimate, 0.08),
        (points, points.estimate, 0.09),
    ):
        np.testing.assert_allclose(result.lower, estimate - half_width, atol=1e-6)
        np.testing.assert_allclose(result.upper, estimate + half_width, atol=1e-6)
    assert "lower bound of a 50% interval" in bounds.lower.method
    assert "unfamiliar" not in preview
    with pytest.raises(ValueError, match=r"`unfamiliar`.*got FixedWidthMethod"):
        ex.unfamiliar_mask(model, image)


def test_method_without_interval_gives_no_bounds(rgb_model, rgb_capture):
    image = rgb_capture[0][:50, :60]
    assert "lower" not in ex.region_spectra(rgb_model, image, [(3, 4)])
    with pytest.raises(ValueError, match=rf"`interval`.*got {rgb_model.label}"):
        ex.reconstruct_intervals(rgb_model, image)
