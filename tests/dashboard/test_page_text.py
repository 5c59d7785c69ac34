"""The pages' answers, captions and upload errors, compared with the results that they describe."""

import re
from html import unescape
from io import BytesIO

import numpy as np
import pytest
import xarray as xr
from PIL import Image

import specrec_core as sr
from specrec_core import experiments
from specrec_dashboard import pages
from specrec_dashboard.pages.text_formatting import mentions_controls
from specrec_dashboard.state.sources import create_chart_camera_call
from specrec_dashboard.widgets.uploads import UploadControl

TEACHING_PAGES = [page for page in pages.PAGES.values() if page is not pages.YourDataPage]


def get_text(page, name):
    return page.loop.displayed.text[name]


@pytest.mark.parametrize("noise", [0.0, 0.05])
@pytest.mark.parametrize("training", sr.list_reflectances())
def test_design_answer_gives_smallest_camera_within_tolerance(training, noise):
    page = pages.DesignPage(only=["grid"], training=training, noise=noise)
    answer, rms = get_text(page, "answer"), page.drawn["grid"].result.rms
    filters, bits, error, chosen_error, *chosen = map(float, re.findall(r" (\d+\.?\d*)", answer))
    threshold = 1.25 * rms.min()
    assert rms.sel(filters=filters, bits=bits) <= threshold
    assert (rms.sel(filters=rms.filters < filters) > threshold).all()
    assert (rms.sel(filters=filters, bits=rms.bits < bits) > threshold).all()
    assert error == pytest.approx(rms.sel(filters=filters, bits=bits).item(), rel=0.05)
    assert chosen_error == pytest.approx(rms.sel(filters=7, bits=12).item(), rel=0.05)
    assert chosen == [7, 12]
    assert "within 25%" in get_text(page, "remarks")
    assert len(answer.split()) <= 25


def test_design_answer_names_sufficient_chosen_camera_once():
    page = pages.DesignPage(only=["grid"], training="soils", filters=13, bits=13)
    expected = r"For soils, 13 filters at 13 bits are enough: the RMS error is 0\.000\d\d\."
    assert re.fullmatch(expected, get_text(page, "answer"))


@pytest.mark.parametrize("page_class", TEACHING_PAGES)
def test_captions_ask_only_for_main_controls(page_class):
    """Only a sentence that names a main control by its label is removed when that is hidden."""
    page = page_class(active=False)
    labels = [page.settings.param[name].label for name in page.main_controls]
    for values in ({}, {"bits": 4, "gamma": 1000.0, "exact": True, "light_camera": "gaussian"}):
        page.settings.param.update(**values)
        for key in page.figures:
            for sentence in page.get_caption(page.capture_settings(), key).split(". "):
                if re.search(r"(?i)\b(drag|change|choose)\b", sentence):
                    assert mentions_controls(sentence, labels), sentence


@pytest.mark.parametrize("values", [{}, {"iterations": 1}, {"bits": 4}, {"gamma": 1000.0}])
def test_bootstrap_caption_matches_training_error(values):
    page = pages.BootstrapPage(only=["plateaus"], **values)
    errors = page.drawn["plateaus"].result.mse.sel(dataset="aces190")
    never_gains = bool((errors >= errors.sel(round=0)).all())
    assert ("only loses" in get_text(page, "caption-plateaus")) == never_gains


@pytest.mark.parametrize(
    ("gamma", "control", "extreme", "baseline"),
    [
        (0.0, "Bit depth", {"bits": 4}, {"bits": 12}),
        (0.1, "Bit depth", {"bits": 4}, {"bits": 12}),
        (1000.0, "γ", {"gamma": 1000.0}, {"gamma": 0.0}),
    ],
)
def test_bootstrap_caption_names_setting_that_outweighs_gain(gamma, control, extreme, baseline):
    page, baseline_page = (
        pages.BootstrapPage(only=["maps"], **{"gamma": gamma} | values)
        for values in (extreme, baseline)
    )
    before, after = page.drawn["maps"].result.delta_e.mean(("y", "x"))
    baseline_error = baseline_page.drawn["maps"].result.delta_e[0].mean()
    assert before - baseline_error > before - after
    assert f"Drag {control}:" in get_text(page, "caption-maps")


@pytest.mark.parametrize(
    ("values", "phrase", "methods_with_error"),
    [
        ({"ridge": 0.0}, "but not the network's", ["HSCNN-R"]),
        ({"ridge": 0.0, "rgb_camera": "canon_5d_mark_ii"}, "vanish, for any camera", []),
        ({"ridge": 1000.0, "exact": True}, "removes every method's error", []),
    ],
)
def test_fidelity_caption_matches_errors(values, phrase, methods_with_error):
    page = pages.FidelityPage(only=["images"], anchors=4, **values)
    errors = page.drawn["images"].result["mean"]
    assert errors.method[errors >= 0.005].values.tolist() == methods_with_error
    assert phrase in get_text(page, "caption-images")


@pytest.mark.parametrize("bits", [4, 5, 6, 12])
def test_light_caption_names_dominant_error(bits):
    daylight, sodium = (
        pages.LightPage(only=["relit"], lamp=illuminant, bits=bits) for illuminant in ("D65", "HP1")
    )
    daylight_error, sodium_error = (
        page.drawn["relit"].result.delta_e.sel(way="white balance").mean()
        for page in (daylight, sodium)
    )
    is_quantisation_dominant = bool(daylight_error > sodium_error / 2)
    assert ("rounding spoils" in get_text(sodium, "caption-relit")) == is_quantisation_dominant
    assert "nothing is relit" in get_text(daylight, "remarks")
    assert not get_text(daylight, "answer").startswith("To relight")


def test_light_answer_stays_short_when_spectra_lose():
    design = "450w60_530w50_610w70"
    page = pages.LightPage(active=False, light_camera="designed", design=design)
    result = xr.Dataset({"delta_e": (("way", "y", "x"), [[[3.0]], [[2.0]]])})
    answer = page.format_answer(page.capture_settings(), {"relit": result})
    assert answer.startswith("No real gain")
    assert len(answer.split()) <= 25


@pytest.mark.parametrize(
    ("values", "min_distance"),
    [({}, 15), ({"camera": "designed", "design": "405w40_550w90_695w40"}, 40)],
)
def test_methods_error_peaks_far_from_filter_centres(values, min_distance):
    page = pages.MethodsPage(only=["wavelengths"], **values)
    s = page.capture_settings()
    centres = s.results[create_chart_camera_call(s)].weights.idxmax("wavelength")
    peaks = page.drawn["wavelengths"].result.spectral_rms.idxmax("wavelength")
    assert abs(peaks - centres).min() >= min_distance
    assert "far from any filter's centre" in get_text(page, "caption-wavelengths")


class FailingMethod:
    def fit(self, responses, spectra):
        raise ValueError("fit failed")

    def predict(self, responses):
        raise NotImplementedError


def test_methods_caption_names_fallback_for_failed_method():
    sr.register_method("mine", FailingMethod, title="Mine", quick=True)
    page = pages.MethodsPage(only=["worst"], method="mine", held_out=["colorchecker24"])
    assert page.drawn["worst"].call.kwargs["method"] == "pseudoinverse"
    assert "that the pseudo-inverse misses" in get_text(page, "caption-worst")


def upload_file(page, name, content):
    """Upload `content` with the page's file button, and return the message beside that."""
    (upload,) = page.sidebar.select(UploadControl)
    upload._receive_message({"files": [{"name": name, "size": len(content)}]})
    upload._receive_message({"chunk": content})
    return unescape(re.sub("<.*?>", "", upload._message.object))


def encode_png(width, height, value):
    file = BytesIO()
    Image.new("RGB", (width, height), (value,) * 3).save(file, "png")
    return file.getvalue()


@pytest.mark.parametrize(
    ("width", "height", "value", "cause"),
    [
        (30, 20, 0, "a.png is all black"),
        (1, 1, 99, "1 × 1 pixels is too narrow to show: each side needs at least 2"),
        (40, 1, 99, "40 × 1 pixels is too narrow"),
        (4, 2000, 99, "each side needs at least 5"),
    ],
)
def test_unusable_photograph_is_rejected_and_last_result_stays(width, height, value, cause):
    page = pages.FidelityPage(only=["images"], anchors=4)
    assert cause in upload_file(page, "a.png", encode_png(width, height, value))
    assert "of coffee by" in get_text(page, "answer")


@pytest.mark.parametrize(("width", "height", "value"), [(2, 2, 99), (5, 2000, 99), (30, 20, 255)])
def test_small_or_white_photograph_is_drawn(width, height, value):
    page = pages.FidelityPage(only=["images", "loop"], anchors=4)
    upload_file(page, "a.png", encode_png(width, height, value))
    assert "of a (yours) by" in get_text(page, "answer")
    assert np.isfinite(page.drawn["images"].result.delta_e).all()


def test_preview_rejects_single_row():
    camera, chart = sr.load_camera(), sr.load_reflectances("colorchecker24")
    model = sr.Pseudoinverse().fit(camera.capture(chart), chart)
    with pytest.raises(ValueError, match="40 × 1 pixels is too narrow"):
        experiments.preview_cube(model, sr.as_responses(np.full((1, 40, 3), 0.5)))


def encode_table(header, wavelengths, values):
    return "\n".join([header, *(f"{nm},{values}" for nm in wavelengths)]).encode()


@pytest.mark.parametrize(
    ("content", "ending"),
    [
        (encode_table("nm,a,b", range(400, 701, 10), "1,2"), "in a file of its own"),
        (encode_table("nm,power", range(450, 651, 10), "5"), "and 6 more nm."),
        (encode_table("a,b", [0.5] * 31, "0.25"), "wavelengths in nm in the first column"),
    ],
    ids=["several spectra", "narrow range", "no wavelengths"],
)
def test_illuminant_upload_error_needs_no_python(content, ending):
    page = pages.LightPage(active=False)
    message = upload_file(page, "lamp.csv", content)
    assert message.endswith(ending)
    assert "=" not in message
    assert page.settings.lamp == "HP1"
