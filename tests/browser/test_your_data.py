import re
import zipfile

import numpy as np
import pytest
from browser_driver import GET_SUBPLOTS_JS

import specrec_core as sr
from specrec_core import experiments as ex


@pytest.fixture
def tab(open_dashboard):
    tab = open_dashboard("?page=your-data")
    wait_for_text(tab, "verify", "Verification on 24 patches")
    assert "This example is synthetic" in tab.get_answer()
    return tab


def find_option(tab, name):
    return tab.page.locator("li").filter(has_text=name)


def choose_option(tab, control, name):
    tab.page.locator(f".{control}").get_by_role("combobox").click()
    find_option(tab, name).click()


def upload_files(tab, input_name, *files):
    tab.page.locator(f".{input_name} input[type=file]").set_input_files(files)


def find_input(tab, control):
    return tab.page.locator(f".{control} input").first


def enter_text(tab, control, text):
    find_input(tab, control).fill(text)
    find_input(tab, control).press("Enter")


def wait_for_text(tab, step, text):
    tab.page.locator(f".step-{step}").get_by_text(text).filter(visible=True).first.wait_for()


def download_file(tab, label, directory):
    with tab.page.expect_download() as started:
        tab.page.locator(f".get-{label.lower()}").get_by_role("button", name=label).click()
    started.value.save_as(path := directory / started.value.suggested_filename)
    wait_for_text(tab, "download", f"Downloaded {path.name}")
    return path


def drag_corner(tab, corner, target):
    """Drag a handle to a pixel of the photograph."""
    tab.locate_point("chart", 0, 0)
    start = [tab.read_column("chart", "Corners", axis)[0][corner] for axis in "xy"]
    ends = tab.page.evaluate(
        f"""points => {{
            const view = Bokeh.index.find_one(({GET_SUBPLOTS_JS})("chart")[0])
            const box = view.el.getBoundingClientRect(), {{x_scale, y_scale}} = view.frame
            return points.map(([x, y]) => [box.x + x_scale.compute(x), box.y + y_scale.compute(y)])
        }}""",
        [start, target],
    )
    tab.page.mouse.move(*ends[0])
    tab.page.mouse.down()
    tab.page.mouse.move(*ends[1], steps=5)
    tab.page.mouse.up()


def test_seven_band_chart_gives_cube_master_and_report(tab, real_data, tmp_path):
    directory = real_data / "chart_7band"
    upload_files(tab, "chart-spectra", directory / "measured_spectra.csv")
    wait_for_text(tab, "calibrate", "Upload the chart's photograph")
    choose_option(tab, "chart-first", "dark skin")
    choose_option(tab, "chart-last", "black 2 (1.5 D)")
    upload_files(tab, "chart-photo", photograph := directory / "image.mat")
    wait_for_text(tab, "reconstruct", f"{photograph.name}, the chart's own photograph")
    with zipfile.ZipFile(download_file(tab, "Cube", tmp_path)) as archive:
        archive.extractall(tmp_path)
    cube = sr.read_cube(tmp_path / f"{photograph.stem}_cube.hdr", lazy=True)
    master = sr.read_image(download_file(tab, "Master", tmp_path), lazy=True)
    assert master.shape == (*cube.shape[:2], 3) and ex.LIMITS[:40] in cube.limits
    assert photograph.name in download_file(tab, "Report", tmp_path).read_text(encoding="utf-8")
    measured = sr.resample(sr.read_spectra(directory / "measured_spectra.csv"))
    assert sr.rmse(cube[160:180, 170:190].mean(("y", "x")), measured.sel(patch="red")) < 0.06


def test_dragged_corner_survives_reload(tab, real_data, tmp_path):
    photograph = real_data / "charts/phone_3.jpg"
    upload_files(tab, "chart-photo", photograph)
    wait_for_text(tab, "reconstruct", "phone_3.jpg, the chart's own photograph")
    assert "average ColorChecker" in download_file(tab, "Report", tmp_path).read_text(
        encoding="utf-8"
    )
    x, y = (tab.read_column("chart", "Corners", axis)[0][0] for axis in "xy")
    drag_corner(tab, 0, (x + 36, y + 36))
    wait_for_text(tab, "calibrate", "Its corners are")
    message = tab.page.get_by_text("Its corners are").inner_text().splitlines()[0]
    assert np.array(re.findall(r"\d+", message)[:2], float) == pytest.approx(
        (x + 36, y + 36), abs=9
    )
    tab.page.reload()
    wait_for_text(tab, "calibrate", message)
    tab.click_button("Find the chart again")
    wait_for_text(tab, "calibrate", "The chart was found at")


def test_saved_model_reconstructs_new_photograph(tab, tmp_path):
    ex.write_example(tmp_path)
    model = download_file(tab, "Model", tmp_path)
    tab.page.locator(".chart-source").get_by_text("Model", exact=True).click()
    upload_files(tab, "model", model)
    upload_files(tab, "subject-photo", tmp_path / "chart.tif")
    wait_for_text(tab, "reconstruct", "dark frame")  # The error expands its controls.
    for frame in ("dark", "flat"):
        upload_files(tab, f"subject-{frame}", tmp_path / f"{frame}.tif")
    enter_text(tab, "subject-exposure", "2")
    wait_for_text(tab, "reconstruct", "chart.tif: 480 × 320 pixels in 31 bands")
    (tmp_path / "empty.tif").touch()
    upload_files(tab, "subject-photo", tmp_path / "empty.tif")
    wait_for_text(tab, "reconstruct", "empty.tif is empty")
    upload_files(tab, "subject-photo", tmp_path / "painting.tif")
    wait_for_text(tab, "reconstruct", "painting.tif: 480 × 320 pixels in 31 bands")
    assert find_input(tab, "subject-exposure").input_value() == ""

    tab.tap("image", 0.5, 0.5)
    tab.wait_until(lambda: find_input(tab, "points").input_value())
    tab.wait_until_idle()
    x, y = map(int, find_input(tab, "points").input_value().split(","))
    estimate, lower, upper = sr.read_spectra(download_file(tab, "Spectra", tmp_path))
    assert f"x {x}, y {y}" in estimate.patch.item() and (lower < upper).all()
    assert np.abs(estimate.values - ex.load_example("truth")[y, x].values).max() < 0.05


def test_override_resolves_rejected_file_which_stays_private(tab, open_dashboard, tmp_path):
    path = tmp_path / "<b>mine.csv"
    (2.5 * sr.load_reflectances("colorchecker24") + 1).clip(max=2.9).to_pandas().to_csv(path)
    upload_files(tab, "chart-spectra", path)
    wait_for_text(tab, "calibrate", "set Scale to “percent”")
    assert "This example is synthetic" in tab.get_answer()
    enter_text(tab, "chart-spectra-scale", "percent")
    wait_for_text(tab, "calibrate", "Upload the chart's photograph")
    tab.page.get_by_role("tab", name="Methods").click()
    for driver, count in ((tab, 1), (open_dashboard("?page=methods"), 0)):
        driver.wait_until_idle()
        if not driver.find_control("training").count():
            driver.click_button("More settings")
        driver.find_control("training").get_by_role("combobox").click()
        find_option(driver, "cie99").wait_for()
        assert find_option(driver, "mine (yours)").count() == count
