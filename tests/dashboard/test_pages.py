import itertools
import re
from io import BytesIO

import holoviews as hv
import numpy as np
import pandas as pd
import param
import pytest
import xarray as xr
from PIL import Image

import specrec_core as sr
from specrec_dashboard import pages, plots
from specrec_dashboard.pages.fidelity import _read_photograph
from specrec_dashboard.plots.style import ANNOTATION_GROUP
from specrec_dashboard.rendering.drawing import Drawing
from specrec_dashboard.rendering.view import Outcomes
from specrec_dashboard.server.calls import Call, Given
from specrec_dashboard.server.process import PROCESS
from specrec_dashboard.server.result_cache import ResultCache
from specrec_dashboard.state.code_generation import generate_script
from specrec_dashboard.state.settings import SettingError

TEACHING_PAGES = [page for page in pages.PAGES.values() if page is not pages.YourDataPage]


def run_script(code):
    *setup, last = code.replace("(\n    ", "(").replace(",\n)", ")").splitlines()
    scope = {}
    exec("\n".join(setup).replace("\nstart_notebook()", ""), scope)  # there is no notebook here
    return eval(last, scope), scope[re.search(r"\((\w+)", last)[1]]


@pytest.mark.parametrize("kind", TEACHING_PAGES)
def test_generated_code_rebuilds_each_figure(kind):
    page = kind(filters=5, bits=9, gamma=1e-3, lamp="A", exposure=2.0, anchors=4)
    for key in page.figures:
        figure, result = run_script(generate_script(page.drawn[key].call))
        xr.testing.assert_allclose(result, page.drawn[key].result)
        pd.testing.assert_frame_equal(plots.numbers(figure), plots.numbers(page.drawn[key].figure))


def get_answer_and_remarks(page):
    return [page.loop.displayed.text[name] for name in ("answer", "remarks")]


def create_file(page, key, suffix):
    return page._exports.create_file(page.prepare_figure(key)(), suffix)


def download_figure(page, key, suffix):
    file = BytesIO(create_file(page, key, suffix))
    return pd.read_csv(file) if suffix == "csv" else xr.load_dataset(file)


def render_with(page, **values):
    page.loop.set_active(False)
    page.settings.param.update(**values)
    page.loop.render_now()
    return page


@pytest.mark.parametrize("kind", TEACHING_PAGES)
def test_csv_download_matches_each_figure(kind):
    page = kind(filters=5, bits=8, iterations=200, gamma=1e-5, image="rocket", anchors=4)
    for key, drawn in page.drawn.items():
        table, compared = download_figure(page, key, "csv"), 0
        for element in drawn.figure.traverse(specs=[hv.Element]):
            if (
                element.group == ANNOTATION_GROUP
                or isinstance(element, hv.RGB)
                or not element.vdims
            ):
                continue
            name = next(
                item.name for item in element.vdims if item.name in table.select_dtypes("number")
            )
            on_screen = element.dimension_values(name).astype(float)
            in_file = np.sort(table[name].dropna().values)
            nearest = in_file[np.searchsorted(in_file, on_screen - 1e-6 * abs(on_screen))]
            np.testing.assert_allclose(nearest, on_screen, rtol=1e-5, err_msg=key)
            compared += len(on_screen)
        assert compared, key


@pytest.mark.parametrize("metric", ["RMS", "MSE"])
def test_bootstrap_downloads_use_displayed_metric(metric):
    page = pages.BootstrapPage(filters=5, bits=8, iterations=200, gamma=1e-5, metric=metric)
    (bars,) = page.drawn["gains"].figure.traverse(specs=[hv.Bars])
    np.testing.assert_allclose(download_figure(page, "gains", "nc").gain[0], bars["gain"])
    curve = page.drawn["plateaus"].figure.traverse(specs=[hv.Curve])[1]
    in_file = download_figure(page, "plateaus", "nc")[metric.lower()].sel(seed=0, dataset="cie99")
    np.testing.assert_allclose(in_file, curve[metric.lower()])


def test_print_downloads_have_format_signatures():
    page = pages.DesignPage(only=["gain"])
    starts = [create_file(page, "gain", suffix)[:5] for suffix in ("svg", "pdf", "png")]
    assert starts == [b"<?xml", b"%PDF-", b"\x89PNG\r"]


def test_bootstrap_figures_label_each_value_with_its_own_set_and_stage():
    page = pages.BootstrapPage(held_out=["leaves", "soils"], rounds=3)
    camera, chart = sr.Camera.gaussian(7, 12), sr.load_reflectances("aces190")
    model = sr.Pseudoinverse().fit(camera.capture(chart), chart)
    table = download_figure(page, "plateaus", "csv").query("series.isna() and round == 0")
    for name in ("aces190", "cie99", "leaves", "soils"):
        spectra = sr.load_reflectances(name)
        expected = sr.mse(model.predict(camera.capture(spectra)), spectra).mean() ** 0.5
        assert table.set_index("dataset").rms[name] == pytest.approx(float(expected), rel=1e-5)
    examples = page.drawn["estimates"].result.spectra
    expected = model.predict(camera.capture(examples.sel(stage="true", drop=True)))
    np.testing.assert_allclose(examples.sel(stage="before"), expected, atol=1e-9)


def test_download_omits_server_paths():
    settings = pages.Settings()
    scene = sr.load_scene("garden", (8, 8)).assign_attrs(paths="/srv/secret")
    image = settings.add_upload("image", "mine", Given(scene, "..."))
    page = pages.FidelityPage(settings, only=["loop"], image=image, anchors=4)
    assert b"/srv/secret" not in create_file(page, "loop", "nc")


def get_other_value(settings, name):
    parameter, current = settings.param[name], getattr(settings, name)
    if isinstance(parameter, param.ListSelector):
        return current[:1]
    if isinstance(parameter, param.Selector):
        return next(
            (item for item in parameter.objects if item not in (current, "designed")), current
        )
    if isinstance(parameter, param.String):
        return {"white": "0.9 1 0.8", "matrix": "1 0 0 0 1 0 0 0 1"}[name]
    return not current if isinstance(current, bool) else current + 1


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        *((kind, {}) for kind in TEACHING_PAGES),
        (pages.BootstrapPage, {"camera": "nikon_d5100", "only": ["plateaus"]}),
        (pages.BootstrapPage, {"method": sr.Polynomial(2), "rounds": 1}),
        (pages.MethodsPage, {"camera": "nikon_d5100", "only": ["table"]}),
        (pages.FidelityPage, {"only": ["tradeoff"]}),
        (pages.LightPage, {"light_camera": "gaussian", "only": ["relit"]}),
        (pages.DesignPage, {"only": ["grid"]}),
    ],
)
def test_control_is_visible_only_if_it_has_effect(kind, values):
    page = kind(**values)
    page.loop.set_active(False)
    page.sidebar.more.toggle()

    def get_final_stage():
        return page.plan_view(page.capture_settings())(Outcomes(page.settings.results)).final_stage

    before, has_effect = get_final_stage(), {}
    for name in (*page.main_controls, *page.more_controls):
        with page.settings.param.update(**{name: get_other_value(page.settings, name)}):
            has_effect[name] = get_final_stage() != before
    assert {
        name: control.visible for name, control in page.sidebar.setting_controls.items()
    } == has_effect


def test_remarks_name_collapsed_and_hidden_settings():
    page = pages.BootstrapPage(
        only=["plateaus"], noise=0.01, bits=6, hide=["bits"], scene="marbles"
    )
    assert get_answer_and_remarks(page)[1] == "Also set: Bit depth 6; Noise 1.0%."
    page = pages.BootstrapPage(rounds=2, held_out=["leaves"], metric="MSE", examples=3)
    assert (
        get_answer_and_remarks(page)[1]
        == "Also set: Rounds 2; Held-out sets leaves; Error MSE; Examples 3."
    )


def test_answer_is_empty_without_its_figure():
    page = pages.BootstrapPage(only=["estimates"], filters=3)
    assert (list(page.drawn), get_answer_and_remarks(page)[0]) == (["estimates"], "")


@pytest.mark.parametrize(
    ("kind", "values", "sentence"),
    [
        (pages.BootstrapPage, {}, "Partly: .* it helps leaves but harms colorchecker24"),
        (pages.BootstrapPage, {"filters": 16, "bits": 4}, "No: with 16 filters and aces190"),
        (pages.BootstrapPage, {"held_out": ["leaves"]}, "Yes: .* it helps leaves"),
        (pages.MethodsPage, {}, "with 7 filters, .* is [1-9]\\d*% below"),
        (pages.FidelityPage, {}, "Not by itself: with the nikon_d5100, .* coffee"),
        (pages.FidelityPage, {"exact": True}, "Here, yes"),
        (pages.LightPage, {}, "To relight: under HP1"),
        (pages.DesignPage, {"training": "leaves"}, "For leaves, .* 0.005"),
    ],
)
def test_answers_are_short_and_match_result(kind, values, sentence):
    answer = get_answer_and_remarks(kind(only=[kind.answered_by], **values))[0]
    assert re.search(sentence, answer)
    assert len(answer.split()) <= 25


def test_tie_with_pseudoinverse_is_not_reported_as_gain():
    page = pages.MethodsPage(only=["table"])
    study = page.drawn["table"].result
    tied = study.assign(rmse=xr.ones_like(study.rmse) - 0.001 * (study.method == "pca"))
    assert "nothing beats it" in page.format_answer(page.capture_settings(), {"table": tied})


def test_light_page_marks_default_as_example():
    page = pages.LightPage()
    assert page.drawn["swatches"].result.delta_e.max() > 8
    assert "chosen example" in get_answer_and_remarks(page)[1]
    assert get_answer_and_remarks(render_with(page, down=100))[1] == "Also set: Pixel, down 100."


@pytest.mark.parametrize(
    ("kind", "values", "is_preview"),
    [
        (pages.LightPage, {"bits": 5}, lambda code: "bits=5" in code and "bits=12" in code),
        (pages.FidelityPage, {"anchors": 16, "neighbours": 512}, lambda code: "step=4" in code),
    ],
)
def test_slow_fit_replaces_its_preview(kind, values, is_preview):
    PROCESS.results.clear()
    page = kind(only=[key := kind.answered_by], anchors=4)
    page.loop.set_active(False)
    page.settings.param.update(**values)
    assert is_preview(generate_script(page.plan_stages(page.capture_settings())[0][key]))
    assert not is_preview(generate_script(render_with(page).drawn[key].call))


class Flat:
    def __init__(self, level=0.25):
        self.level = level

    def fit(self, responses, spectra):
        self.bands = spectra.shape[1]

    def predict(self, responses):
        return np.full((len(responses), self.bands), self.level)


@pytest.fixture
def registry():
    yield
    sr.METHODS.pop("mine", None)


@pytest.mark.parametrize(
    ("kind", "key", "estimates"),
    [
        (pages.BootstrapPage, "estimates", lambda result: result.spectra.sel(stage="after")),
        (pages.FidelityPage, "loop", lambda result: result.estimate[-1]),
        (
            pages.MethodsPage,
            "worst",
            lambda result: result.estimate[result.title.isin(["Mine", "Flat (yours)"]).values],
        ),
    ],
)
def test_custom_method_follows_reregistration(kind, key, estimates, registry):
    def get_level(page):
        return np.unique(estimates(page.drawn[key].result)).item()

    small = {"only": [key], "iterations": 2, "rounds": 2, "anchors": 4, "held_out": ["leaves"]}
    assert get_level(kind(method=Flat(0.125), **small)) == 0.125
    sr.register_method("mine", Flat, title="Mine", quick=True)
    page = kind(method="mine", **small)
    assert get_level(page) == 0.25
    assert "'mine'" in generate_script(page.drawn[key].call)
    sr.register_method("mine", lambda: Flat(0.5), title="Mine", quick=True)
    assert get_level(kind(method="mine", **small)) == get_level(render_with(page)) == 0.5


class FailsToFit(Flat):
    def fit(self, responses, spectra):
        raise KeyError("no such weight")


class FailsToPredict(Flat):
    def predict(self, responses):
        raise ValueError("no such weight")


@pytest.mark.parametrize("factory", [FailsToFit, FailsToPredict])
@pytest.mark.parametrize(
    ("kind", "key"), [(pages.MethodsPage, "table"), (pages.FidelityPage, "images")]
)
def test_failing_method_is_named_and_omitted(kind, key, factory):
    small = {"only": [key], "anchors": 4, "held_out": ["leaves"]}
    expected = kind(**small).drawn[key].result.method.values.tolist()
    sr.register_method("mine", factory, title="Mine", quick=True)
    page = kind(**small)
    assert page.drawn[key].result.method.values.tolist() == expected
    assert "Mine is left out, because it failed" in get_answer_and_remarks(page)[1]
    assert not get_answer_and_remarks(page)[0].startswith("So far")
    assert "no such weight" in page._traceback.object and "Traceback" in page._traceback.object


def test_failing_resampled_method_is_named_beside_control():
    sr.register_method("mine", FailsToFit, title="Mine")
    page = pages.BootstrapPage(only=["plateaus"], rounds=1)
    page.settings.resampled = "mine"
    assert "Resampling Mine" in page.sidebar.setting_controls["resampled"]._message.object
    assert "no such weight" in page._traceback.object
    assert not page.drawn


def test_download_uses_current_settings_before_redraw():
    page = pages.DesignPage(only=["grid"])
    page.loop.set_active(False)
    page.settings.noise = 0.02
    expected = pages.DesignPage(only=["grid"], noise=0.02).drawn["grid"].result
    xr.testing.assert_allclose(download_figure(page, "grid", "nc").rms, expected.rms)


def test_failing_slow_stage_is_attributed_to_first_change():
    def raise_error(**_):
        raise ValueError("This method is broken.")

    page = pages.DesignPage(only=["grid", "gain"])
    stages = page.plan_stages
    page.plan_stages = lambda s: [
        stages(s)[0],
        {"gain": Drawing(plots.design_gains, Call(raise_error))},
    ]
    page.settings.noise = 0.01
    page.settings.bits = 8
    settings_with_error = [
        name
        for name, item in page.sidebar.setting_controls.items()
        if "broken" in item._message.object
    ]
    assert settings_with_error == ["noise"]
    assert "at 8 bits" in get_answer_and_remarks(page)[0]


def test_unregistered_method_name_is_rejected():
    for setting in ("method", "resampled", "compared"):
        with pytest.raises(ValueError, match="os:getcwd"):
            pages.Settings(**{setting: "os:getcwd"})
    with pytest.raises(ValueError, match="register_method"):
        pages.FidelityPage(method="os:getcwd")


@pytest.fixture
def grey_photograph(tmp_path):
    ramp = np.linspace(20, 240, 48).astype(np.uint8)
    Image.fromarray(np.tile(ramp, (32, 1))).save(tmp_path / "grey.jpg")
    settings = pages.Settings(anchors=4)
    settings.image = settings.add_upload("image", *_read_photograph([tmp_path / "grey.jpg"]))
    return pages.FidelityPage(settings, only=["images"])


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("white", "255 255 255", "Divide 8-bit values by 255"),
        ("white", "1 nan 1", "must lie from"),
        ("white", "0,9 1 1", "3 numbers"),
        ("matrix", "1 0 0 1 0 0 0 0 1", "singular"),
        ("matrix", "255 0 0 0 255 0 0 0 255", "out of scale"),
    ],
)
def test_invalid_colour_settings_are_rejected_and_reset_with_image(
    grey_photograph, name, text, problem
):
    page = grey_photograph
    assert 0 < page.drawn["images"].result["mean"].max() < 5
    with pytest.raises(SettingError, match=problem) as error:
        render_with(page, **{name: text})
    assert error.value.setting == name
    assert getattr(render_with(page, image="coffee").settings, name) == ""
    plain = page.drawn["images"].call
    assert render_with(page, **{name: text}).drawn["images"].call == plain


def iterate_extremes(settings, names):
    def get_extremes(parameter):
        values = getattr(parameter, "bounds", None) or list(parameter.objects)
        return values[0], values[-1]

    for values in itertools.product(*(get_extremes(settings.param[name]) for name in names)):
        yield dict(zip(names, values, strict=True))


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        (pages.BootstrapPage, ["filters", "bits", "iterations", "gamma"]),
        (pages.FidelityPage, ["ridge", "exposure", "zoom"]),
        (pages.MethodsPage, ["filters", "bits", "noise"]),
        (pages.DesignPage, ["filters", "bits", "noise"]),
        (pages.LightPage, ["bits", "down", "across"]),
    ],
)
def test_slider_extremes_give_finite_figures(kind, names, monkeypatch):
    monkeypatch.setattr(pages.bootstrap, "SEED_COUNT", 2)
    page = kind()
    page.loop.set_active(False)
    for values in iterate_extremes(page.settings, names):
        page.settings.param.update(**values)
        page.loop.render_now()
        for key, drawn in page.drawn.items():
            for element in drawn.figure.traverse(
                specs=[hv.element.Chart, hv.Labels, hv.Rectangles]
            ):
                numbers = element.dframe().select_dtypes("number")
                assert np.isfinite(numbers).all(axis=None), (key, values)


def test_set_in_several_roles_is_split():
    page = pages.BootstrapPage(only=["plateaus"], training="leaves", selection="leaves")
    sets = page.settings.results.resolve_kwargs(page.drawn["plateaus"].call.study)
    leaves = [
        sets[role].patch.values[sets[role].dataset == "leaves"]
        for role in ("training", "selection", "held_out")
    ]
    assert sorted(np.concatenate(leaves)) == sorted(sr.load_reflectances("leaves").patch.values)
    assert min(map(len, leaves)) > 120
    assert "leaves plays three roles" in get_answer_and_remarks(page)[1]


def test_design_usage_note_follows_settings():
    def get_note():
        return page._apply_control._message.object

    page = pages.DesignPage(pages.Settings(training="leaves", filters=4))
    page._apply_design()
    assert "This design is in use on: Bootstrap, Methods, Light" in get_note()
    assert render_with(page, filters=5).settings.camera == "designed"
    assert "An earlier design" in get_note()
    assert (
        "4 designed filters"
        in get_answer_and_remarks(pages.BootstrapPage(page.settings, only=["plateaus"]))[0]
    )
    page.settings.param.update(camera="gaussian", light_camera="gaussian")
    assert "in use" not in get_note()


def test_standalone_design_page_shows_camera_code():
    page = pages.DesignPage(only=["filters"], filters=4)
    camera = eval(re.sub("<.*?>", "", page._camera_code.object))
    np.testing.assert_allclose(camera.weights, page.drawn["filters"].result.curves[-1])
    assert page._apply_control not in page.sidebar


def test_removed_upload_resets_settings():
    settings = pages.Settings()
    name = settings.add_upload("spectra", "mine", Given(sr.load_reflectances("soils"), "..."))
    settings.param.update(training=name, held_out=[name, "leaves"])
    settings.remove_upload("spectra", "mine")
    assert (settings.training, settings.held_out) == ("aces190", ["leaves"])
    assert name not in settings.param.training.objects


def test_network_is_omitted_for_other_camera():
    page = pages.FidelityPage(rgb_camera="canon_5d_mark_ii", only=["images"], anchors=4)
    assert page.drawn["images"].result.method.values.tolist() == ["LR", "PR6", "RPR6", "A+"]
    assert "not trained" in generate_script(page.drawn["images"].call)


def test_trained_network_survives_cache_clear(monkeypatch):
    trainings = []

    def train(work):
        trainings.append(work)
        return sr.Pseudoinverse().fit(camera.capture(scenes), scenes)

    camera, scenes = sr.load_camera("canon_5d_mark_ii", illuminant="D65"), sr.training_scenes(1)
    monkeypatch.setattr(pages.fidelity, "run_in_child_process", train)
    monkeypatch.setattr(pages.fidelity, "has_pytorch", lambda: True)
    page = pages.FidelityPage(rgb_camera="canon_5d_mark_ii", only=["images"], anchors=4)
    page._start_training()
    PROCESS.results.clear()
    page.loop.render_now()
    assert page.drawn["images"].result.sizes["method"] == 5
    assert len(trainings) == 1
    assert "sr.HSCNNR(" in generate_script(page.drawn["images"].call)


def test_uploads_are_private_to_their_settings():
    mine, other = pages.Settings(), pages.Settings()
    spectra = Given(sr.load_reflectances("soils")[:40], "sr.read_spectra('mine.csv')")
    name = mine.add_upload("spectra", "<b>mine</b>", spectra)
    assert name not in other.param.training.objects
    assert name not in pages.Settings().param.held_out.objects
    page = pages.BootstrapPage(mine, held_out=[name, "leaves"])
    study = page.drawn["plateaus"]
    assert name in study.result.dataset
    assert study.call.study not in PROCESS.results
    assert "sr.read_spectra('mine.csv')" in generate_script(study.call)


def test_result_cache_computes_once_and_evicts():
    calls = []

    def allocate_megabyte(number):
        calls.append(number)
        return np.zeros(2**17)

    results = ResultCache(megabytes=4)
    for number in [0, 0, 1, 2, 3, 4, 4, 0]:
        results[Call(allocate_megabyte, number)]
    assert calls == [0, 1, 2, 3, 4, 0]
