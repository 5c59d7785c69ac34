"""Chart detection and patch sampling."""

import itertools

import numpy as np
import pytest
import xarray as xr
from PIL import Image
from synthetic_charts import (
    get_image_corners,
    render_borderless_chart,
    render_chart,
    render_clutter,
)

import specrec_core as sr
from specrec_core import experiments as ex
from specrec_core.calibration.chart_geometry import UNIT_SQUARE, project_cell_points

CORNERS = np.array(ex.EXAMPLE_CORNERS, dtype=float)
COLORCHECKER = sr.load_reflectances("colorchecker24")
NIKON_CAMERA = sr.load_camera("nikon_d5100")
RGB_CAMERA = sr.load_camera(illuminant="D65")
SEVEN_BAND_CAMERA = sr.Camera.gaussian(7, illuminant="A")


def test_cell_points_match_pinhole_projection():
    def project(u, v):
        depth = 1 + 0.08 * u + 0.03 * v
        return np.stack([(50 + 70 * u + 9 * v) / depth, (40 - 4 * u + 60 * v) / depth], -1)

    outlines = project_cell_points(
        project(np.array([0, 6, 6, 0]), np.array([0, 0, 4, 4])), 4, 6, UNIT_SQUARE
    )
    expected = project(
        3 + np.array([0.25, 0.75, 0.75, 0.25]), 2 + np.array([0.25, 0.25, 0.75, 0.75])
    )
    np.testing.assert_allclose(outlines[2, 3], expected)


@pytest.mark.parametrize(
    ("quarter_turns", "mirrored"), list(itertools.product(range(4), (False, True)))
)
@pytest.mark.parametrize("by_column", [False, True])
def test_layout_is_inferred_for_any_rotation_mirror_and_order(quarter_turns, mirrored, by_column):
    spectra = sr.load_reflectances("cie99")[:35]
    responses = NIKON_CAMERA.capture(spectra)
    upright = render_borderless_chart(responses, 5, 7).values
    values = np.rot90(upright[:, ::-1] if mirrored else upright, quarter_turns)
    image = xr.DataArray(values, dims=("y", "x", "channel"))
    order = np.arange(35).reshape(5, 7).T.ravel() if by_column else np.arange(35)
    corners = np.random.default_rng(quarter_turns).permutation(get_image_corners(image))
    chart = ex.chart_from_photograph(image, spectra[order], corners, 5, 7)
    np.testing.assert_allclose(chart.responses, responses[order], atol=0.002)
    assert not chart.warning


def test_layout_names_first_patch_and_direction(example):
    image = render_borderless_chart(NIKON_CAMERA.capture(example["spectra"]), 4, 6)
    rotated = image.copy(data=image.values[::-1, ::-1])
    layout = ex.chart_from_photograph(rotated, example["spectra"], get_image_corners(image)).layout
    assert "'dark skin' is at the bottom right" in layout and "by rows" in layout


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"corners": CORNERS[:3]}, "four corners"),
        ({"corners": CORNERS * 2}, "outside the 480 × 320"),
        ({"corners": [(0, 0), (100, 0), (0, 100), (20, 20)]}, "rectangle"),
        ({"corners": CORNERS / 40}, "at least 4 pixels wide"),
        ({"rows": 3, "columns": 6}, "18 patches, but there are 24 spectra, from 'dark skin' to"),
        ({"rows": -4, "columns": -6}, "6 patches or more"),
    ],
)
def test_invalid_geometry_raises(example, overrides, message):
    with pytest.raises(ValueError, match=message):
        ex.chart_from_photograph(
            example["chart"], example["spectra"], **{"corners": CORNERS} | overrides
        )


@pytest.mark.parametrize(
    ("shape", "camera", "view"),
    [
        ((4, 6), RGB_CAMERA, {"rotation": 200, "tilt": 45, "falloff": 0.3}),
        ((4, 6), RGB_CAMERA, {"size": (1600, 1200), "span": 0.1, "rotation": 95}),
        ((10, 14), SEVEN_BAND_CAMERA, {"rotation": 30, "tilt": 20, "span": 0.85, "noise": 0.02}),
        ((5, 7), RGB_CAMERA, {"fill": 1, "frame_level": 0.9, "aspect": 1.5}),
        ((3, 5), SEVEN_BAND_CAMERA, {"is_round": True, "rotation": 45}),
    ],
)
def test_chart_is_detected_in_lazy_image(shape, camera, view):
    spectra = COLORCHECKER if shape == (4, 6) else sr.load_reflectances("aces190")[: np.prod(shape)]
    image, centres = render_chart(camera.capture(spectra), *shape, **view)
    chart = ex.chart_from_photograph(image.chunk(y=100), spectra)
    pitch = np.linalg.norm(centres[1] - centres[0])
    np.testing.assert_allclose(chart.outline.mean("corner"), centres, atol=0.15 * pitch)
    assert not chart.warning and not any(chart.fault.values) and chart.conditions.tone_curve is None


def test_image_without_chart_raises():
    pixels = render_clutter((640, 480), 3, np.random.default_rng(0))
    with pytest.raises(ex.CaptureError, match="No chart of 24 patches"):
        ex.chart_from_photograph(xr.DataArray(pixels, dims=("y", "x", "channel")))


@pytest.mark.parametrize(
    "name",
    [
        *(f"charts/phone_{n}.jpg" for n in range(1, 7)),
        "formats/colorchart.dng",
        "chart_7band/image.mat",
    ],
)
def test_real_photograph_calibrates_with_defaults(real_data, name):
    chart = ex.chart_from_photograph(sr.read_image(real_data / name))
    check = ex.calibration_check(ex.calibrate(chart, "pseudoinverse"))
    assert check.rmse.count() >= 23 and check.delta_e.mean() < (10 if "7band" in name else 5.5)


def test_seven_band_outlines_match_patch_labels(real_data):
    directory = real_data / "chart_7band"
    image = sr.read_image(directory / "image.mat")
    spectra = ex.select_patches(
        sr.read_spectra(directory / "measured_spectra.csv"), "dark skin..black"
    )
    chart = ex.chart_from_photograph(image, spectra, [(32, 32), (380, 31), (358, 243), (52, 238)])
    labels = np.asarray(Image.open(directory / "patch_labels.png"))
    x, y = chart.outline.mean("corner").values.astype(int).T
    assert labels[y, x].tolist() == list(range(1, 25)) and not chart.warning
    assert ex.calibration_check(ex.calibrate(chart, "pseudoinverse")).rmse.mean() < 0.08


def test_select_patches_parses_range(example):
    spectra = example["spectra"]
    xr.testing.assert_identical(ex.select_patches(spectra, "Light .. 4"), spectra[1:4])
    for text, message in {
        "blu..24": "could be",
        "x..3": "none of",
        "5..2": "swap",
        "3": "FIRST",
    }.items():
        with pytest.raises(ValueError, match=message):
            ex.select_patches(spectra, text)


def test_table_is_matched_by_name_then_by_order(example):
    spectra = example["spectra"]
    responses = NIKON_CAMERA.capture(spectra)
    chart = ex.chart_from_responses(responses[:3:-1], spectra)
    np.testing.assert_allclose(chart.spectra, spectra[:3:-1])
    numbered = responses.assign_coords(patch=np.arange(1, 25).astype(str))
    assert not ex.chart_from_responses(numbered, spectra).warning
    assert "do not match" in ex.chart_from_responses(numbered, spectra[::-1]).warning
    with pytest.raises(ValueError, match="No spectrum is named dark skin"):
        ex.chart_from_responses(responses, spectra[1:])
