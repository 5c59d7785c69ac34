"""Plot data, figure composition, export and the cube explorer."""

import subprocess
import sys
import time
from io import BytesIO
from xml.etree import ElementTree

import dask.array
import holoviews as hv
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path
from PIL import Image
from scipy.optimize import isotonic_regression

import specrec_core as sr
from specrec_core import experiments
from specrec_dashboard import pages, plots
from specrec_dashboard.plots.axis_limits import compute_log_axis
from specrec_dashboard.plots.image_elements import create_focus_marker, locate_pixel
from specrec_dashboard.plots.labels import separate_positions
from specrec_dashboard.plots.matplotlib_export import export_figure
from specrec_dashboard.plots.palette import assign_colours, get_colour


@pytest.fixture(scope="module")
def figures():
    """The figure and the result of each plot on the teaching pages, by figure key."""
    page_types = [
        page_type for page_type in pages.PAGES.values() if page_type is not pages.YourDataPage
    ]
    return {key: figure for page_type in page_types for key, figure in page_type().drawn.items()}


@pytest.fixture(scope="module")
def garden():
    return sr.load_scene("garden", (40, 60))


def test_figure_data_equals_study_values(figures):
    study, curves = figures["plateaus"].result, figures["plateaus"].figure.NdOverlay.I
    np.testing.assert_array_equal(
        curves["leaves"]["rms"], study.mse.sel(dataset="leaves")[0] ** 0.5
    )
    for key in ("maps", "images", "relit"):
        images = figures[key].figure.traverse(specs=[lambda part: type(part) is hv.Image])
        values = [image.dimension_values("delta_e", flat=False) for image in images]
        np.testing.assert_array_equal(values, figures[key].result.delta_e)
    cell = figures["grid"].figure.HeatMap.I.dframe().query("filters == 5 and bits == 8")
    assert cell.rms.item() == figures["grid"].result.rms.sel(filters=5, bits=8)
    table = plots.numbers(figures["table"].figure)
    np.testing.assert_allclose(table.rmse, figures["table"].result.rmse.mean("patch"))


def test_axis_limits_contain_all_values(figures):
    for key in ("plateaus", "estimates", "gains", "loop", "tradeoff", "wavelengths", "metamers"):
        low, high = figures[key].figure.opts["ylim"]
        for element in figures[key].figure.traverse(specs=[hv.element.Chart]):
            assert low <= element.range(1)[0] <= element.range(1)[1] <= high, key


def test_figure_supports_select_opts_and_overlay(figures):
    leaves = figures["plateaus"].figure.select(dataset="leaves").select(round=(0, 5))
    numbers = plots.numbers(leaves)
    assert set(numbers.dataset.dropna()) == {"leaves"} and numbers["round"].max() == 4
    combined = (leaves * hv.HLine(0.012)).opts(width=500)
    assert hv.render(combined).y_scale.__class__.__name__ == "LogScale"
    assert (
        len(hv.render(combined + figures["gains"].figure.select(dataset=["cie99"])).children) == 2
    )


def test_restyling_does_not_affect_later_figures():
    camera = sr.load_camera()
    plots.spectra(camera.weights).opts(hv.opts.Curve(color="black"))
    colours = [curve.opts["color"] for curve in plots.spectra(camera.weights).NdOverlay.I]
    assert [np.argmax(list(bytes.fromhex(colour[1:]))) for colour in colours] == [0, 1, 2]


def test_spectra_draws_duplicate_labels():
    duplicated = sr.load_reflectances("cie99")[[0, 0, 1]]
    assert len(plots.numbers(plots.spectra(duplicated))) == 3 * 31


def test_custom_method_colours_are_stable_and_distinct():
    assert assign_colours(["custom", "pca"]) == [get_colour("custom"), get_colour("PCA")]
    assert len(set(assign_colours("abcdefgh"))) == 8


def test_export_draws_every_figure_and_its_labels(figures):
    for key, rendered in figures.items():
        pixels = np.array(
            Image.open(BytesIO(export_figure(rendered.figure, "png", dpi=40))).convert("L")
        )
        assert (pixels < 200).mean() > 0.01, key
    svg = export_figure(figures["plateaus"].figure, "svg").decode()
    assert "leaves" in svg and "held out" in svg


def test_save_keeps_restyling_and_rejects_overwrite(tmp_path):
    figure = plots.spectra(sr.load_reflectances("cie99")[:2]).opts(hv.opts.Curve(color="#123456"))
    svg = ElementTree.parse(plots.save(figure, tmp_path / "figure.svg"))
    assert sum("#123456" in part.get("style", "") for part in svg.iter()) == 2
    assert plots.save(figure, tmp_path / "figure.PDF").read_bytes().startswith(b"%PDF")
    with pytest.raises(FileExistsError):
        plots.save(figure, tmp_path / "figure.svg")
    with pytest.raises(ValueError, match=r"\.svg, \.pdf or \.png"):
        plots.save(figure, tmp_path / "figure.jpg")
    assert len(list(tmp_path.iterdir())) == 2


def test_method_plots_accept_compare_result():
    chart = sr.load_reflectances("cie99")
    result = sr.compare(["pca", "polynomial"], sr.Camera.gaussian(5).capture(chart), chart)
    means = plots.comparison(result).Scatter.Mean.dframe().set_index("method").rmse
    assert means.to_dict() == pytest.approx(result.rmse.mean("patch").to_series().to_dict())
    by_band = ((result.estimate - chart) ** 2).mean("patch").sel({"method": "pca"}) ** 0.5
    curve = plots.error_by_wavelength(result).NdOverlay.I["pca"]
    np.testing.assert_allclose(curve["spectral_rms"], by_band)
    for figure in (
        plots.worst_patches(result, "pca"),
        plots.method_table(result),
        plots.error_histograms(result),
    ):
        assert len(plots.numbers(figure))


def test_outline_selects_pixels_with_centre_inside(garden):
    outline = np.random.default_rng(0).uniform(-5, 50, (7, 2))
    centres = np.stack(np.meshgrid(np.arange(60), np.arange(40)), axis=-1).reshape(-1, 2)
    inside = garden.values.reshape(-1, 31)[Path(outline).contains_points(centres)]
    region = experiments.outlined_spectra(garden.chunk(y=16), [outline]).isel(region=0)
    assert region.pixels == len(inside) > 100
    np.testing.assert_allclose(
        [region["mean"], region["std"]], [inside.mean(0), inside.std(0)], 1e-4
    )


def test_explorer_selection_keeps_cube_coordinates(garden):
    cube = garden.assign_coords(x=100 - 0.5 * np.arange(60)).transpose("wavelength", "x", "y")
    explorer = plots.explore(1.1 * cube, truth=cube)
    explorer.param.update(
        points=[(10, 20)], outlines=[[(0.5, 0.5), (4.5, 0.5), (4.5, 2.5), (0.5, 2.5)]]
    )
    assert explorer.spectra.x.item() == 95
    np.testing.assert_allclose(explorer.spectra[0], 1.1 * garden[20, 10])
    np.testing.assert_allclose(explorer.regions.truth[0], garden[1:3, 1:5].mean(("y", "x")), 1e-5)
    errors = plots.numbers(explorer.figure()).query("x == 10 and y == 20").rmse.dropna()
    assert errors.item() == pytest.approx(float(sr.rmse(1.1 * garden, garden)[20, 10]), rel=1e-4)


def test_explorer_opens_lazy_cube_without_full_read():
    blocks_read = []

    def read_block(block_id):
        blocks_read.append(block_id)
        time.sleep(0.01)
        return np.broadcast_to(np.float32(block_id[1] / 10), (1000, 1000, 3))

    values = dask.array.map_blocks(
        read_block, chunks=((1000,) * 100, (1000,) * 10, (3,)), meta=np.zeros((0, 0, 0), "f")
    )
    cube = xr.DataArray(values, {"wavelength": [900, 1000, 1100]}, ("y", "x", "wavelength"))
    explorer = plots.explore(cube)
    explorer.points = [(7500, 99_000)]
    assert explorer.spectra.values.tolist() == [pytest.approx([0.7] * 3)]
    assert 0 < len(blocks_read) < 500


def test_log_axis_contains_data_and_ignores_small_changes():
    limits = {
        compute_log_axis("y", "error", [low, 2.3 * low])["ylim"] for low in (0.0055, 0.008, 0.01)
    }
    assert limits == {(0.005, 0.025)}


@pytest.mark.parametrize("shape", [(200, 300), (300, 100), (50, 400)])
def test_locate_pixel_inverts_focus_marker(shape):
    image = xr.DataArray(np.zeros(shape), dims=("y", "x"))
    ((x, y),) = create_focus_marker(image, (0.8, 0.3)).array()
    assert locate_pixel(image, x, y) == pytest.approx({"down": 800, "across": 300}, abs=1)
    assert locate_pixel(image, x, -1) == {}


@pytest.mark.parametrize("element", [hv.Bars, hv.BoxWhisker, hv.Violin])
def test_save_draws_grouped_elements(element, tmp_path):
    rows = [
        (dataset, method, len(dataset + method))
        for dataset in ("soils", "leaves")
        for method in ("pca", "custom")
    ]
    rows += (
        []
        if element is hv.Bars
        else [(dataset, method, value + 1) for dataset, method, value in rows]
    )
    plots.save(element(rows, ["dataset", "method"], "rms"), tmp_path / "figure.svg")
    text = (tmp_path / "figure.svg").read_text()
    assert all(name in text for name in ("soils", "leaves", "pca", "custom"))


@given(st.lists(st.floats(-5, 5), min_size=1, max_size=9), st.floats(0, 1))
def test_separate_positions_matches_scipy_isotonic_regression(positions, gap):
    order, steps = np.argsort(positions), gap * np.arange(len(positions))
    expected = isotonic_regression(np.array(positions)[order] - steps).x + steps
    np.testing.assert_allclose(separate_positions(positions, gap)[order], expected, atol=1e-12)


def test_first_figure_imports_no_toolkits_or_other_plots():
    code = """import sys
from specrec_core.experiments import bootstrap_study, example_patches
from specrec_dashboard.plots import plateaus
print(*sys.modules)"""
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    toolkits = {f"specrec_core.{name}" for name in ("methods.auto", "io", "calibration")}
    # HoloViews' Bokeh backend imports Matplotlib's colour maps, but none of its drawing code.
    assert modules & {"numba", "matplotlib.figure", *toolkits} == set()
    public_modules = {getattr(plots, name).__module__ for name in plots.__all__}
    assert modules & public_modules == {plots.plateaus.__module__}
