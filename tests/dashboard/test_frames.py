import gc
import json
import weakref

import holoviews as hv
import numpy as np
import pytest
from bokeh.models import GlyphRenderer
from bokeh.palettes import Magma256
from matplotlib.colors import to_rgba_array

import specrec_core as sr
from specrec_core import experiments
from specrec_dashboard import pages, plots
from specrec_dashboard.rendering.frame import Frame
from specrec_dashboard.rendering.options import apply_options
from specrec_dashboard.rendering.raster import Raster
from specrec_dashboard.server.calls import Given
from specrec_dashboard.server.process import PROCESS


def decode_frame(frame, viewport=None):
    """Return a frame's template id, its changes by model id, and its assets."""
    encoded = frame.encode(viewport)
    header, *lines = map(json.loads, encoded.assets[encoded.id].splitlines())
    return header["template"], {line["model"]: line for line in lines}, encoded.assets


def list_columns(frame):
    """Return the data of each layer that a frame draws, except images, in a fixed order."""
    changes = (line.get("set", {}) for line in decode_frame(frame)[1].values())
    return sort_columns(dict(change["data"]["entries"]) for change in changes if "data" in change)


def sort_columns(sources):
    def normalise(name, column):
        if name in ("xs", "ys"):  # HoloViews may reverse a polygon's outline
            return [np.unique(row).astype(float).tolist() for row in column]
        return np.array(column).tolist()

    return sorted(str({key: normalise(key, data[key]) for key in sorted(data)}) for data in sources)


@pytest.mark.parametrize("kind", [pages.BootstrapPage, pages.DesignPage])
def test_frame_matches_holoviews_output(kind):
    kind()  # its templates have spare layers for the figures below
    for key, figure in kind(filters=5, bits=8).drawn.items():
        renderers = hv.render(figure.figure).select({"type": GlyphRenderer})
        sources = [renderer.data_source.data for renderer in renderers]
        expected = sort_columns(data for data in sources if "image" not in data)
        assert list_columns(figure.frame) == expected, key


def test_template_is_redrawn_only_for_new_layers():
    def create_frame(slopes):
        lines = {slope: hv.Curve(slope * np.arange(3.0)).opts(color="red") for slope in slopes}
        return Frame(hv.NdOverlay(lines, "slope").opts(show_legend=False, batched=False))

    template, frame = decode_frame(create_frame([1, 2]))[0], create_frame([5])
    assert decode_frame(frame)[0] == template
    (columns,) = list_columns(frame)
    assert "[0.0, 5.0, 10.0]" in columns
    assert decode_frame(create_frame([1, 2, 3]))[0] != template


def test_legend_names_only_visible_layers():
    first, second = (hv.Curve([1, 2], label=name) for name in "ab")
    template = decode_frame(Frame(first * second))[0]
    same_template, changes, _ = decode_frame(Frame(hv.Overlay([first])))
    visibility = [line["set"] for line in changes.values() if line["set"].keys() == {"visible"}]
    assert same_template == template
    assert [change["visible"] for change in visibility] == [False, True, False]  # b, then the items


def test_quick_methods_reuse_final_template():
    page = pages.MethodsPage(only=["histograms"])
    final = page.drawn["histograms"]
    page.loop.set_active(False)
    page.settings.bits = 7
    quick = page.plan_stages(page.capture_settings())[0]["histograms"].render(page.settings.results)
    assert decode_frame(quick.frame)[0] == decode_frame(final.frame)[0]
    assert len(list_columns(quick.frame)) == len(quick.figure) < len(final.figure)


def test_figure_is_independent_of_previous_settings():
    page = pages.BootstrapPage(only=["plateaus"], rounds=2, filters=3)
    page.settings.filters = 4
    after_move = page.drawn["plateaus"].frame.encode().id
    page.settings.results.clear()
    PROCESS.results.clear()
    fresh = pages.BootstrapPage(only=["plateaus"], rounds=2, filters=4)
    assert fresh.drawn["plateaus"] is not page.drawn["plateaus"]
    assert fresh.drawn["plateaus"].frame.encode().id == after_move


def test_map_is_encoded_with_exact_values():
    values = np.array([[0, 0.5, 1.25], [2, 9, np.nan]], np.float32)
    image = hv.Image((np.arange(3), np.arange(2), values)).opts(cmap="magma", clim=(0, 2))
    template, changes, assets = decode_frame(Frame(image))
    (ids,) = (line["image"]["assets"] for line in changes.values() if "image" in line)
    np.testing.assert_array_equal(np.frombuffer(assets[ids["values"]], "<f4"), values.ravel())
    palette = np.frombuffer(assets[ids["palette"]], np.uint8).reshape(256, 4)
    *colours, missing = palette[np.frombuffer(assets[ids["indices"]], np.uint8)]
    expected = 255 * to_rgba_array([Magma256[index] for index in (0, 64, 160, 255, 255)])
    np.testing.assert_allclose(colours, expected, atol=2)
    assert missing[3] == 0
    assert b'"ImageRGBA"' in assets[template] and b'"Image"' not in assets[template]


def test_image_resolution_follows_viewport():
    values = np.arange(1200 * 1800.0).reshape(1200, 1800)
    raster = Raster(hv.Image((np.arange(1800), np.arange(1200), values)), 300, bytes(1024))
    assert raster.encode((0, 1800), (1200, 0), {})["shape"] == (240, 360)
    close = raster.encode((900, 1050), (700, 600), assets := {})
    sent = np.frombuffer(assets[close["assets"]["values"]], "<f4").reshape(close["shape"])
    row, column = (round(close["box"][axis] + 0.5) for axis in "yx")
    np.testing.assert_array_equal(sent[:9, :9], values[row:, column:][:9, :9])
    assert row <= 600 and column <= 900 and close["box"]["dw"] < 300


def test_template_draws_after_failed_session(monkeypatch):
    # When a callback raises, Bokeh keeps that session's document current, even once it is gone.
    monkeypatch.setattr("bokeh.io.doc._PATCHED_CURDOCS", [lambda: None])
    assert list_columns(Frame(hv.Scatter([3, 4], "unseen")))


def create_named_figures(word):
    """Figures in which every name that a visitor can choose holds this word."""
    chart = sr.load_reflectances("aces190")
    own = chart[:30].assign_coords(
        patch=[f"{word}{n}" for n in range(30)], dataset=("patch", [word] * 30)
    )
    camera = sr.Camera.gaussian(5)
    study = experiments.bootstrap_study(
        camera,
        chart[30:100],
        chart[100:].assign_coords(dataset=("patch", ["b"] * 90)),
        own,
        2,
        2,
        seeds=(0, 1),
    )
    methods = experiments.method_study(
        camera, chart, own, {word: sr.Pseudoinverse(), "pca": sr.PCA()}
    )
    yield from (plots.plateaus(study), plots.gains(study), plots.spectra(own[:3]))
    yield plots.estimated_spectra(experiments.bootstrap_spectra(study, camera, own[:3]))
    yield from (plots.method_table(methods), plots.error_histograms(methods))
    yield from (plots.error_by_wavelength(methods), plots.worst_patches(methods, word))
    yield hv.Curve([1, 2], label=word).opts(title=word) + hv.Scatter([(word, 1), ("b", 2)])
    yield hv.Points([(0, 0, word), (1, 1, "b")], vdims="kind").opts(color="kind")


def test_upload_names_do_not_leak_between_sessions():
    def encode(figure):
        return b"".join(Frame(figure, [Given(None, "")]).encode().assets.values())

    for first, second in zip(
        create_named_figures("Secret"), create_named_figures("Public"), strict=True
    ):
        assert b"Secret" in encode(first)
        assert b"Secret" not in encode(second)


def test_template_with_upload_names_is_private():
    upload, curves = Given(None, ""), [hv.Curve([1, 2], "age", label=n) for n in ("a", "Secret")]
    template = decode_frame(Frame(hv.Overlay(curves), [upload]))[0]
    assert decode_frame(Frame(hv.Overlay(curves[:1]), [upload]))[0] == template
    assert b"Secret" not in b"".join(Frame(hv.Overlay(curves[:1])).encode().assets.values())


def test_table_escapes_names():
    (table,) = (item for item in create_named_figures("<i>") if isinstance(item, hv.Table))
    (content,) = Frame(table).encode().assets.values()
    assert b"&lt;i&gt;" in content and b"<i>" not in content


def test_shared_options_register_no_weak_references():
    """HoloViews' callback for such a reference races with the garbage collector."""
    base = apply_options(hv.Curve([1, 2]), color="red")
    figures = [
        apply_options(apply_options(hv.Curve([1, 2]), color="red"), title=str(index))
        for index in range(50)
    ]
    assert [weakref.getweakrefcount(figure) for figure in figures] == [0] * 50
    assert len(hv.Store._weakrefs[base.id]) == 1


def test_options_outlive_their_cache_entry():
    figure = apply_options(apply_options(hv.Curve([1, 2]), color="blue"), line_width=7)
    plain = apply_options(hv.Curve([1, 2]).opts(color="green", backend="bokeh"), line_width=7)
    PROCESS.option_holders.clear()
    gc.collect()
    apply_options(hv.Curve([1, 2]), color="black")
    assert figure.opts.get(defaults=False).kwargs == {"color": "blue", "line_width": 7}
    assert plain.opts.get(defaults=False).kwargs == {"color": "green", "line_width": 7}
