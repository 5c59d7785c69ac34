"""Saved lessons, as far as they can be checked without a browser."""

import json
import re
import zlib
from base64 import b64decode

import numpy as np
import pytest
from typer.testing import CliRunner

import specrec_core as sr
from specrec_dashboard.cli.main import app
from specrec_dashboard.export import document
from specrec_dashboard.export.button import LessonExportControl
from specrec_dashboard.export.document import write_lesson
from specrec_dashboard.export.sliders import (
    LESSON_SLIDERS,
    describe_excess_views,
    get_default_selection,
    select_sliders,
)
from specrec_dashboard.export.views import clone_page
from specrec_dashboard.pages import PAGES, BootstrapPage, Settings
from specrec_dashboard.server.calls import Given
from specrec_dashboard.shell import Dashboard
from specrec_dashboard.state.lessons import LESSONS
from specrec_dashboard.state.links import apply_query

QUICK = {"iterations": 2, "rounds": 2}
LINK = "http://localhost:5006/?page=bootstrap&iterations=2&rounds=2&theme=dark"


@pytest.fixture
def page():
    return BootstrapPage(**QUICK, active=False)


def read_lesson(path):
    """Return the file's text without its scripts, and its data."""
    text = path.read_text("utf-8")
    lesson, *assets = re.search(r'type="text/plain">([^<]+)', text)[1].splitlines()
    decoded = [zlib.decompress(b64decode(line.split()[1])) for line in assets if line[0] == "t"]
    lesson = json.loads(zlib.decompress(b64decode(lesson)))
    return text.partition("<script")[0], lesson | {"assets": b"".join(decoded).decode()}


def run_export(*arguments):
    return CliRunner().invoke(app, ["export", *map(str, arguments)], catch_exceptions=False).output


@pytest.mark.parametrize("name", LESSONS)
def test_builtin_lesson_fits_view_limit(name):
    query, settings = dict(LESSONS[name].values), Settings()
    kind = PAGES[query.pop("page")]
    apply_query(settings, query)
    page = kind(settings, active=False)
    sliders = select_sliders(page, get_default_selection(page, name))
    assert not describe_excess_views(sliders)
    assert LESSON_SLIDERS[name].keys() == {
        slider.name for slider in sliders if len(slider.values) > 1
    }


def test_saved_link_has_answer_for_each_view(tmp_path):
    path = tmp_path / "lesson.html"
    output = run_export(
        LINK, "-o", path, "--keep", "filters=3", "--keep", "bits=4", "--task", "<i>$a"
    )
    assert "4 views" in output
    text, lesson = read_lesson(path)
    assert lesson["labels"] == [["3", "7"], ["4", "12"]]
    for position, filters, bits in ("0,0", 3, 4), ("0,1", 3, 12), ("1,0", 7, 4):
        live = BootstrapPage(filters=filters, bits=bits, **QUICK)
        assert lesson["views"][position]["text"]["answer"] == live.loop.displayed.text["answer"]
    assert "&lt;i&gt;$a" in text
    shown = " ".join(lesson["views"]["0,0"]["text"].values())
    assert "Fixed in this file: Iterations 2; γ 0; Rounds 2." in shown
    assert "Drag Iterations" not in shown and "Drag Filters" in shown
    with pytest.raises(FileExistsError):
        run_export(LINK, "-o", path, "--keep", "bits=4")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([LINK], r"combinations.*--keep NAME.*filters \(14 values\)"),
        (["gama"], "Unknown lesson 'gama'.*gamma"),
        (["?bits=99&page=none"], "unknown key or an invalid value"),
        (["?page=your-data"], "cannot be a lesson"),
        ([LINK, "--keep", "lamp"], "no slider 'lamp', only filters"),
        ([LINK, "--keep", "bits=3"], "bits has no value '3', only 4, 5"),
        ([LINK, "--keep", "bits", "--task", "a" * 1001], "1,001 characters"),
    ],
)
def test_rejected_export_names_cause_and_leaves_no_file(arguments, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        run_export(*arguments, "-o", tmp_path / "lesson.html")
    assert not list(tmp_path.iterdir())


def test_export_stops_at_time_and_size_limits(page, tmp_path, monkeypatch):
    sliders = select_sliders(page, {"bits": []})
    with pytest.raises(document.LessonLimitError, match="Keep fewer sliders"):
        write_lesson(tmp_path / "slow.html", page, sliders, timeout_seconds=0)
    monkeypatch.setattr(document, "MAX_LESSON_BYTES", 10**5)
    with pytest.raises(ValueError, match=r"passes 0\.1 MB"):
        write_lesson(tmp_path / "large.html", page, sliders)
    assert not list(tmp_path.iterdir())


def test_file_states_fixed_settings(tmp_path):
    page = BootstrapPage(**QUICK, held_out=["leaves", "soils"], metric="MSE", active=False)
    write_lesson(tmp_path / "lesson.html", page, [])
    remarks = read_lesson(tmp_path / "lesson.html")[1]["views"][""]["text"]["remarks"]
    assert "Held-out sets leaves, soils; Error MSE" in remarks


def test_slider_question_resets_with_view(monkeypatch):
    saved = []
    monkeypatch.setattr(
        LessonExportControl, "_start_export", lambda _, *arguments: saved.append(arguments)
    )
    dashboard = Dashboard()
    dashboard._create_lesson_controls()
    control = dashboard._lesson_export
    control._task.value = "An earlier task"
    control._handle_click()
    control._slider_checkboxes.value = []
    control._handle_click()
    assert not saved and "at least one" in control._slider_choice._message.object
    dashboard.open_link({"lesson": "selection"})
    control._handle_click()
    ((_, sliders, task, _),) = saved
    assert [slider.name for slider in sliders] == ["iterations", "filters"]
    assert task == LESSONS["selection"].task


def test_progress_is_monotonic_and_page_is_unchanged(page, tmp_path):
    fractions, sliders = [], select_sliders(page, {"bits": ["5", "6"]})
    clone = clone_page(page)
    with sr.watch_progress(lambda _, fraction: fractions.append(fraction)):
        write_lesson(tmp_path / "lesson.html", clone, sliders)
    assert fractions == sorted(fractions) and fractions[-1] == 1
    assert page.settings.bits == 12


def test_only_visible_uploads_are_saved_and_escaped(page, tmp_path):
    settings, chart = page.settings, sr.load_reflectances("aces190")
    settings.add_upload("spectra", "secret", Given(chart, ""))
    settings.training = settings.add_upload(
        "spectra", "<b>mine", Given(chart * np.float32(0.9), "")
    )
    sliders = select_sliders(page, {"training": []})
    assert not any("secret" in label for label in sliders[0].values)
    write_lesson(
        tmp_path / "lesson.html", clone_page(page), [sliders[0].select_values(["aces190"])]
    )
    text, lesson = read_lesson(tmp_path / "lesson.html")
    assert "&lt;b&gt;mine (yours)" in text and "<b>mine" not in text
    assert "secret" not in text + json.dumps(lesson)

    # The next visitor's figures have the same templates.
    other = BootstrapPage(**QUICK)
    write_lesson(tmp_path / "other.html", clone_page(other), [])
    assert "mine" not in json.dumps(read_lesson(tmp_path / "other.html"))
