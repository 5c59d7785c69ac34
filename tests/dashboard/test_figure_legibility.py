"""Legibility of figures: text fits in exported figures, and scales and titles suit the data."""

from itertools import combinations

import holoviews as hv
import numpy as np
import pytest
import xarray as xr
from bokeh.models import Text
from matplotlib.text import Text as MatplotlibText

import specrec_core as sr
from specrec_core import experiments
from specrec_dashboard import pages, plots
from specrec_dashboard.plots.matplotlib_export import open_matplotlib_figure
from specrec_dashboard.rendering.figure_template import find_template
from specrec_dashboard.state.lessons import LESSONS
from specrec_dashboard.state.links import apply_query

COLUMN_WIDTH = 350
SETS = ["aces190", "cie99", "colorchecker24", "leaves", "flowers", "soils", "built", "munsell"]


@pytest.fixture(scope="module")
def figures():
    page_types = [
        page_type for page_type in pages.PAGES.values() if page_type is not pages.YourDataPage
    ]
    return {key: figure for page_type in page_types for key, figure in page_type().drawn.items()}


def resize_figure(figure, width):
    return figure.opts(width=width, clone=True, backend="bokeh") if width else figure


def find_text_faults(figure):
    """Return the printed texts that overlap another text or extend beyond the page."""
    with open_matplotlib_figure(figure) as mpl_figure, pytest.MonkeyPatch.context() as patch:
        mpl_figure.draw_without_rendering()
        extents, draw_text = {}, MatplotlibText.draw

        def record_extent(text, renderer):
            draw_text(text, renderer)
            if text.get_visible() and text.get_text():
                extents[text] = text.get_text(), text.get_window_extent().padded(-0.5)

        patch.setattr(MatplotlibText, "draw", record_extent)
        mpl_figure.draw_without_rendering()
        page = mpl_figure.bbox.padded(1)
    assert extents
    pairs = combinations(extents.values(), 2)
    overlapping = [(a, b) for (a, a_box), (b, b_box) in pairs if a_box.overlaps(b_box)]
    outside = [text for text, box in extents.values() if page.count_contains(box.corners()) < 4]
    return overlapping + outside


@pytest.mark.parametrize("width", [None, COLUMN_WIDTH])
def test_printed_text_fits_without_overlap(figures, width):
    faults = {
        key: find_text_faults(resize_figure(item.figure, width)) for key, item in figures.items()
    }
    assert {key: texts for key, texts in faults.items() if texts} == {}


@pytest.mark.parametrize("set_count", [3, 8])
@pytest.mark.parametrize("plot", [plots.plateaus, plots.gains])
def test_set_labels_fit_without_overlap(plot, set_count):
    training, selection, *held_out = map(sr.load_reflectances, SETS[:set_count])
    held_out = xr.concat(held_out, "patch")
    study = experiments.bootstrap_study(sr.Camera.gaussian(7), training, selection, held_out, 5, 4)
    assert study.sizes["dataset"] == set_count
    for width in (360, 900):
        assert find_text_faults(resize_figure(plot(study), width)) == []


def test_layout_is_printed_at_its_width(figures):
    for key in ("maps", "images", "worst", "relit", "filters"):
        with open_matplotlib_figure(resize_figure(figures[key].figure, COLUMN_WIDTH)) as mpl_figure:
            assert mpl_figure.bbox.width == pytest.approx(COLUMN_WIDTH)
            assert len(mpl_figure.axes) == len(figures[key].figure)


def test_wide_panels_are_stacked_in_one_column(figures):
    layout = resize_figure(figures["table"].figure + figures["wavelengths"].figure, COLUMN_WIDTH)
    assert find_text_faults(layout) == []


def test_oversized_table_enlarges_page():
    rows = [(f"A method with a very long name, number {index}", index) for index in range(40)]
    table = hv.Table(rows, "method", "rms").opts(width=150, height=200, backend="bokeh")
    assert find_text_faults(table) == []


@pytest.mark.parametrize("element", [hv.Bars, hv.BoxWhisker])
def test_long_title_wraps_and_tick_labels_rotate(element):
    title = "Held-out error of every method on the leaves, with seven filters at twelve bits"
    figure = element([("pca", 1), ("wiener", 2)], "method", "rms")
    figure.opts(title=title, width=COLUMN_WIDTH, xrotation=45, yrotation=90, backend="bokeh")
    with open_matplotlib_figure(figure) as mpl_figure:
        (axes,) = mpl_figure.axes
        assert " ".join(lines := axes.get_title("left").split("\n")) == title and len(lines) == 2
        assert mpl_figure.get_tightbbox().width <= COLUMN_WIDTH / 100
        assert {label.get_rotation() for label in axes.get_xticklabels()} == {45}
        assert {label.get_rotation() for label in axes.get_yticklabels()} == {90}


@pytest.mark.parametrize(
    ("key", "min_fraction"),
    [("plateaus", 0.9), ("wavelengths", 0.85), ("loop", 0.8), ("survivors", 0.9)],
)
def test_data_fills_most_of_frame(figures, key, min_fraction):
    figure = figures[key].figure
    data = figure.traverse(specs=[hv.Curve, hv.Rectangles])[0]
    assert np.ptp(data.range(0)) / np.ptp(figure.opts["xlim"]) >= min_fraction


@pytest.mark.parametrize("key", ["gains", "gain"])
def test_bar_axis_fills_most_of_frame(figures, key):
    options = figures[key].figure.opts
    assert np.ptp([value for value, _ in options["xticks"]]) / np.ptp(options["ylim"]) >= 0.85


@pytest.mark.parametrize("key", ["plateaus", "wavelengths", "loop", "survivors", "gains", "gain"])
def test_margin_labels_are_not_clipped_to_frame(figures, key):
    plot = hv.render(figures[key].figure)
    labels = [renderer for renderer in plot.renderers if isinstance(renderer.glyph, Text)]
    assert {renderer.level for renderer in labels} == {"annotation"}
    assert plot.min_border_right >= 46
    for renderer in labels:  # Bokeh overprints the lines of a label whose size is in rem
        if any("\n" in text for text in renderer.data_source.data["text"]):
            assert renderer.glyph.text_font_size == "12px"


def test_design_grid_prints_two_significant_digits():
    rms = [[0.00016, 0.000996, 0.00472, 0.00996, 0.0184, 0.5799, 5.726]]
    errors = xr.Dataset({"rms": (("bits", "filters"), rms)}, {"bits": [8], "filters": range(3, 10)})
    texts = plots.design_grid(errors).traverse(specs=[hv.Labels])[0]["text"]
    assert [text for text in texts if text] == [".16", "1.0", "4.7", "10", "18", "580", "6k"]


@pytest.mark.parametrize("name", SETS)
def test_design_grid_scale_suits_set_and_ignores_noise(name):
    page = pages.DesignPage(only=["grid"], training=name)
    limits, template = set(), find_template(page.drawn["grid"].figure, ())[0]
    for noise in page.settings.param.noise.objects:
        page.settings.noise = noise
        errors = page.settings.results[page.plan_stages(page.capture_settings())[0]["grid"].study]
        figure = plots.design_grid(errors)
        low, high = figure.HeatMap.I.opts["clim"]
        limits.add((low, high))
        assert low <= errors["rms"].min() and errors["rms"].quantile(0.75) <= high
        assert find_template(figure, ())[0] is template
    assert len(limits) == 1


@pytest.mark.parametrize(
    ("gamma", "first_line", "marker_count"),
    [
        (1, "● γ = 1", 2),
        (0.01, "● γ = 0.01: LR off scale (ΔE < 0.0001)", 1),
        (0, "● γ = 0: all off scale (ΔE < 0.0001)", 0),
    ],
)
def test_price_of_gamma_names_omitted_markers(gamma, first_line, marker_count):
    dims = "method", "gamma"
    tradeoff = xr.Dataset(
        {
            "delta_e": (dims, [[1e-9, 9.5e-5, 1], [1e-9, 0.01, 2]]),
            "mrae": (dims, [[0.2, 0.15, 0.1], [0.1, 0.15, 0.2]]),
            "best": ("method", [1, 0]),
        },
        {"method": ["LR", "PR6"], "gamma": [0, 0.01, 1]},
    )
    figure = plots.price_of_gamma(tradeoff, gamma)
    assert figure.opts["title"] == f"{first_line}\n☆ best γ: PR6 off scale (ΔE < 0.0001)"
    positions = figure.Scatter.Now.dimension_values(0)
    assert (positions > figure.opts["xlim"][0] / 10).sum() == marker_count
    assert plots.numbers(figure).query("series == 'Best'")["delta_e"].tolist() == [1, 1e-9]
    assert find_text_faults(resize_figure(figure, COLUMN_WIDTH)) == []


def test_exposure_lesson_changes_only_pr6_and_network():
    query, settings = LESSONS["exposure"].values, pages.Settings()
    page_type = pages.PAGES[query.pop("page")]
    apply_query(settings, query)
    page = page_type(settings, only=["images"])

    def compute_maps(**values):
        settings.param.update(**values)
        call = [
            stage["images"]
            for stage in page.plan_stages(page.capture_settings())
            if "images" in stage
        ][-1]
        return settings.results[call.study]["delta_e"].clip(max=3)  # the colour scale's range

    initial = compute_maps()
    assert initial.mean(("y", "x")).min() > 0.2  # no map is black
    maps = xr.concat([compute_maps(exposure=0.25), compute_maps(exposure=4.0)], "exposure")
    change = abs(maps - initial).mean(("y", "x")).max("exposure").to_series()
    assert change[["PR6", "HSCNN-R"]].min() > 0.7
    assert change[["LR", "RPR6", "A+"]].max() < 1e-4
    assert compute_maps(exact=True).mean(("y", "x")).max() < 0.005
