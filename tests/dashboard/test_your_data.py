"""Tests of the Your data page without a browser, on synthetic files."""

import gc
import json
import re
import shutil
import zipfile
from html import unescape
from pathlib import Path
from tempfile import mkdtemp

import dask.array
import numpy as np
import pandas as pd
import panel as pn
import pytest
import tifffile
import xarray as xr

import specrec_core as sr
from specrec_core import experiments as ex
from specrec_dashboard import pages, plots
from specrec_dashboard.pages.your_data.download_writers import write_cubes
from specrec_dashboard.state.input_parsing import parse_number


@pytest.fixture(scope="module")
def example_directory(tmp_path_factory):
    ex.write_example(directory := tmp_path_factory.mktemp("example"))
    shutil.copy(directory / "painting.tif", directory / "next.tif")
    tifffile.imwrite(
        directory / "small.tif", tifffile.imread(directory / "flat.tif")[:, :100, :100]
    )
    return directory


class PageDriver:
    """Operates a page's controls by their CSS classes, and reads its text."""

    def __init__(self, input_directory, temporary_directory):
        self.page = pages.YourDataPage(only=["chart"], method="pca")
        self._input_directory, self._temporary_directory = input_directory, temporary_directory
        self.page.loop.set_active(False)

    def get_control(self, name):
        (control,) = self._find_controls(name)
        return control

    def is_visible(self, name):
        return any(control.visible for control in self._find_controls(name))

    def _find_controls(self, name):
        for step in (self.page.calibrate, self.page.reconstruct, self.page.verify):
            step.options.reveal_controls(step.options._controls[0])
        return self.page.main.select(lambda item: name in getattr(item, "css_classes", ()))

    def upload_file(self, name, path):
        file_input = self.get_control(f"{name}-slot")
        copy = shutil.copy(self._input_directory / path, mkdtemp(dir=self._temporary_directory))
        file_input._set_directory(file_input._store_files([Path(copy)]))
        self.page.loop.render_now()

    def set_value(self, name, value):
        self.get_control(name).widget.value = value
        self.page.loop.render_now()

    def set_override(self, name, parameter, value):
        self.get_control(f"{name}-slot")._overrides[parameter].widget.value = value
        self.page.loop.render_now()

    def get_text(self, name):
        texts = [pane.object for pane in self.get_control(name).select(pn.pane.HTML)]
        return unescape(re.sub("<.*?>", " ", " ".join(texts)))

    def download_file(self, label):
        button = self.page.download.buttons[label]
        assert not button.widget.disabled
        return button._create_writer()(Path(mkdtemp(dir=self._temporary_directory)))

    def download_cube(self):
        self.set_value("format", ".nc")
        return sr.read_cube(self.download_file("Cube"))


@pytest.fixture
def driver(example_directory, tmp_path):
    return PageDriver(example_directory, tmp_path)


@pytest.fixture
def calibrated(driver):
    driver.upload_file("chart-photo", "chart.tif")
    return driver


def test_exposure_and_override_are_recorded_and_reset_with_file(calibrated):
    calibrated.upload_file("subject-photo", "painting.tif")
    expected = calibrated.download_cube()
    calibrated.set_value("subject-exposure", "1/2")
    calibrated.set_override("subject-photo", "scale", "131070")
    cube = calibrated.download_cube()
    np.testing.assert_allclose(cube, expected, atol=1e-5)  # The exposure cancels the scale.
    record = json.loads(cube.provenance)
    assert record["settings"]["exposure"] == 0.5
    assert "131070" in record["inputs"][0]["overrides"]

    calibrated.set_value("subject-exposure", "4")
    calibrated.upload_file("subject-photo", "next.tif")
    cube = calibrated.download_cube()
    np.testing.assert_array_equal(cube, expected)
    record = json.loads(cube.provenance)
    assert record["settings"]["exposure"] is None and "overrides" not in record["inputs"][0]


def test_frames_and_exposure_require_photograph(calibrated):
    assert not calibrated.is_visible("subject-exposure")
    calibrated.upload_file("subject-flat", "flat.tif")
    assert "Upload the photograph that goes with flat.tif" in calibrated.get_text(
        "step-reconstruct"
    )
    assert calibrated.page.download.buttons["Cube"].widget.disabled
    assert "image" not in calibrated.page.drawn


def test_error_appears_at_its_step_and_names_file(calibrated):
    calibrated.upload_file("second-photo", "flat.tif")
    page = calibrated.page
    assert re.search(r"No chart.*flat\.tif", page.verify.error_message)
    assert page.calibrate.is_done and page.reconstruct.is_done
    assert page.download.buttons["Report"].widget.disabled

    calibrated.upload_file("second-photo", "second_chart.tif")
    calibrated.upload_file("second-spectra", "second_spectra.csv")
    calibrated.upload_file("subject-photo", "painting.tif")
    calibrated.upload_file("subject-flat", "flat.tif")
    assert "flat field" in page.reconstruct.error_message and page.verify.is_done

    calibrated.upload_file("chart-flat", "small.tif")
    assert (
        "small.tif" in page.calibrate.error_message and "corner" not in page.calibrate.error_message
    )
    assert not page.reconstruct.error_message and set(page.drawn) == {"chart"}


def test_downloads_are_named_after_input_and_disclose_average_spectra(calibrated):
    calibrated.upload_file("subject-photo", "painting.tif")
    calibrated.set_value("format", ".nc")
    names = {"Cube": "painting_cube.nc", "Master": "painting_master.tif"}
    names |= {"Spectra": "painting_spectra.csv", "Report": "chart_report.html"}
    for label, name in names.items():
        path = calibrated.download_file(label)
        assert path.name == name and b"average ColorChecker" in path.read_bytes()
        assert b"specrec-" not in path.read_bytes()  # the server's directories
    model = calibrated.download_file("Model")
    assert model.name == "chart_model.nc"
    assert "average ColorChecker" in ex.summarise(ex.calibration_check(sr.load_model(model)))


def test_saved_model_reconstructs_without_chart(calibrated, example_directory, tmp_path):
    calibrated.upload_file("subject-photo", "painting.tif")
    calibrated.set_value("denoise", True)
    second_driver = PageDriver(example_directory, tmp_path)
    second_driver.set_value("chart-source", "model")
    second_driver.upload_file("model", calibrated.download_file("Model"))
    assert "Upload a photograph" in second_driver.get_text("step-reconstruct")
    second_driver.upload_file("subject-photo", "painting.tif")
    assert not np.array_equal(second_driver.download_cube(), calibrated.download_cube())
    second_driver.set_value("denoise", True)
    np.testing.assert_array_equal(second_driver.download_cube(), calibrated.download_cube())
    assert "chart" not in second_driver.page.drawn and not second_driver.is_visible(
        "setting-method"
    )


@pytest.fixture
def responses_path(tmp_path):
    spectra = sr.load_reflectances("colorchecker24")
    sr.load_camera().capture(spectra).to_pandas().to_csv(path := tmp_path / "rgb.csv")
    return path


def test_response_table_calibrates(driver, responses_path):
    driver.set_value("chart-source", "table")
    driver.upload_file("chart-table", responses_path)
    model, spectra = (
        sr.load_model(driver.download_file("Model")),
        sr.load_reflectances("colorchecker24"),
    )
    responses = sr.load_camera().capture(spectra)
    expected = sr.make_method("pca", 3).fit(responses, spectra).predict(responses)
    np.testing.assert_allclose(model.predict(responses), expected, atol=1e-6)
    assert not driver.is_visible("denoise")


def test_camera_beyond_wavelength_range_can_be_cut(driver, responses_path, tmp_path):
    curves = sr.load_camera().sensitivities.to_pandas()
    curves = curves if len(curves) > 3 else curves.T
    infrared = pd.DataFrame(curves.max().max(), range(710, 900, 10), curves.columns)
    pd.concat([curves, infrared]).to_csv(tmp_path / "open.csv", index_label="nm")
    driver.page.settings.method = "wiener"
    driver.set_value("chart-source", "table")
    driver.upload_file("chart-table", responses_path)
    driver.upload_file("camera", tmp_path / "open.csv")
    message = driver.page.calibrate.error_message
    assert "open.csv" in message and "switch on “Cut the curves" in message
    assert "cut=" not in message
    driver.set_value("camera-cut", True)
    assert driver.page.calibrate.is_done


def test_rejected_file_keeps_previous_upload_and_error_names_control(calibrated, tmp_path):
    calibrated.upload_file("chart-spectra", "spectra.csv")
    ambiguous = (2.5 * sr.load_reflectances("colorchecker24") + 1).clip(max=2.9)
    ambiguous.to_pandas().to_csv(tmp_path / "mine.csv")
    calibrated.upload_file("chart-spectra", tmp_path / "mine.csv")
    text = calibrated.get_text("chart-spectra-slot")
    assert "set Scale to “percent”" in text and "Still using spectra.csv" in text
    calibrated.set_override("chart-spectra", "scale", "percent")
    assert "mine.csv: 24 curves" in calibrated.get_text("chart-spectra-slot")


def test_force_control_appears_on_mismatch_and_resets_with_file(calibrated):
    force = calibrated.page.calibrate.chart.photograph.force
    assert not force.visible
    calibrated.upload_file("chart-spectra", "second_spectra.csv")
    assert force.visible and calibrated.page.calibrate.error_message
    calibrated.set_value("chart-force", True)
    assert "do not match" in calibrated.download_cube().limits
    calibrated.upload_file("chart-spectra", "spectra.csv")
    assert not force.visible and not force.value


def test_mask_and_intervals_are_disabled_for_method_without_them(calibrated):
    buttons = calibrated.page.download.buttons
    assert not buttons["Cube"].widget.disabled
    assert buttons["Mask"].widget.disabled and buttons["Intervals"].widget.disabled


class PseudoinverseWithInterval(sr.Pseudoinverse):
    def interval(self, responses, level=0.9):
        estimate = self.predict(responses)
        return xr.Dataset({"lower": estimate - 0.1, "upper": estimate + 0.1})


def test_custom_method_with_interval_enables_only_interval_download(calibrated):
    sr.register_method("with-interval", PseudoinverseWithInterval)
    calibrated.page.settings.choose_method("method", "with-interval")
    calibrated.set_value("format", ".nc")
    with zipfile.ZipFile(calibrated.download_file("Intervals")) as archive:
        assert archive.namelist() == ["chart_interval_lower.nc", "chart_interval_upper.nc"]
    assert calibrated.page.download.buttons["Mask"].widget.disabled


def test_downloads_match_figures(calibrated):
    cube_controls = calibrated.page.reconstruct.cube_controls
    cube_controls.add_point(100, 200)
    cube_controls.add_region(((9.5, 9.5), (29.5, 9.5), (29.5, 19.5), (9.5, 19.5)))
    cube = calibrated.download_cube()
    np.testing.assert_allclose(cube, calibrated.page.drawn["image"].result["cube"], atol=1e-6)
    rows = pd.read_csv(calibrated.download_file("Spectra")).loc[:, "400":"700"]
    region = cube[10:20, 10:30]
    expected = cube[200, 100], region.mean(("y", "x")), region.std(("y", "x"))
    np.testing.assert_allclose(rows, expected, atol=1e-5)


def test_limits_set_verdict_on_page_and_in_report(calibrated):
    for limit, outcome in (("50", "passes"), ("0,01", "fails")):
        calibrated.set_value("limit-mean", limit)
        assert f"check {outcome}" in calibrated.get_text("step-download")
    assert "0.01" in calibrated.download_file("Report").read_text(encoding="utf-8")
    calibrated.set_value("limit-mean", "low")
    assert "Limit on the mean must be a number" in calibrated.get_text("step-download")


def test_replaced_and_removed_files_are_deleted(calibrated):
    first = Path(calibrated.page.calibrate.upload.directory.name)
    calibrated.upload_file("chart-photo", "chart.tif")
    second = Path(calibrated.page.calibrate.upload.directory.name)
    gc.collect()
    assert not first.exists() and second.exists()
    calibrated.page._remove_all_files()
    assert not second.exists()
    calibrated.page.loop.render_now()
    assert "synthetic" in calibrated.page.loop.displayed.text["answer"]


def test_preview_equals_prediction_at_labelled_pixels():
    model = ex.calibrate(ex.chart_from_photograph(ex.load_example("chart")), "pca")
    painting = ex.load_example("painting")
    preview = ex.preview_cube(model, painting, longest=100)
    assert preview.cube.shape == (64, 96, 31)
    tapped = ex.spectra_at(model, preview, [(101, 199)])
    assert tapped.patch.item() == "1 (x 100, y 200)"
    np.testing.assert_allclose(tapped.estimate[0], model.predict(painting[200, 100]), atol=1e-6)
    with pytest.raises(ValueError, match="within the 480 × 320"):
        ex.spectra_at(model, preview, [(481, 0)])


@pytest.mark.parametrize("longest", [480, 100])
@pytest.mark.parametrize("zoom", [False, True])
def test_chart_picture_uses_photograph_coordinates(longest, zoom):
    image = xr.zeros_like(ex.load_example("chart")) + 0.1
    image[100:150, 200:260] = 1
    corners = [(190, 90), (270, 90), (270, 160), (190, 160)]
    preview = ex.preview_photograph(image, longest)
    picture = plots.marked_chart(preview, corners, zoom=zoom).RGB.I.dframe()
    bright = picture[picture.R.max() == picture.R]
    assert (bright.x.mean(), bright.y.mean()) == pytest.approx((230, 125))


@pytest.mark.parametrize("suffix", [".hdr", ".nc", ".tif", ".zarr"])
def test_write_cubes_returns_single_file(tmp_path, suffix):
    cube = sr.load_scene("garden", (16, 16)).astype(np.float32)
    path = write_cubes({"": cube}, tmp_path / f"my.cube{suffix}")
    directory = tmp_path
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            archive.extractall(directory := tmp_path / "unpacked")
    np.testing.assert_array_equal(sr.read_cube(directory / f"my.cube{suffix}"), cube)


def test_write_cubes_rejects_oversized_cube(tmp_path):
    cube = xr.DataArray(dask.array.zeros((10_000, 10_000, 31)), dims=("y", "x", "wavelength"))
    with pytest.raises(ValueError, match=r"12\.4 GB.*specrec reconstruct"):
        write_cubes({"": cube}, tmp_path / "cube.nc")


@pytest.mark.parametrize("text", ["two", "1/0", "1 2"])
def test_parse_number_error_names_parameter_and_value(text):
    with pytest.raises(ValueError, match=f"Exposure must be a number.*{text}"):
        parse_number(text, "Exposure")


def test_manual_quotes_limits_statement():
    manual = (Path(__file__).parents[2] / "docs/calibration.md").read_text(encoding="utf-8")
    assert ex.LIMITS in manual.replace("\n> ", " ")
