import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browser_driver import GET_SUBPLOTS_JS, serve_app, serve_dashboard
from PIL import Image

import specrec_core as sr
from specrec_dashboard.pages import PAGES

CURVES, SPECTRA_AFTER = ("plateaus", "Curve", "rms"), ("estimates", "Curve", "reflectance")


def compute_selection_errors(filters=7, bits=12, iterations=100, gamma=0.0):
    camera = sr.Camera.gaussian(filters, bits)
    chart, selection = sr.load_reflectances("aces190"), sr.load_reflectances("cie99")
    model = sr.Bootstrap(sr.Pseudoinverse(gamma), iterations, rounds=20)
    model.fit(camera.capture(chart), chart, selection=(camera.capture(selection), selection))
    return np.sqrt(model.history_.mse.sel(dataset="cie99").values)


def wait_for_selection_errors(tab, **settings):
    expected = compute_selection_errors(**settings)
    tab.wait_until(lambda: tab.read_column(*CURVES))
    tab.wait_until(lambda: np.allclose(tab.read_column(*CURVES)[1], expected, rtol=1e-9, atol=0))


def test_sliders_redraw_figures_with_library_results(open_dashboard):
    tab, settings = open_dashboard(), {}
    wait_for_selection_errors(tab)
    for name, keys, value in [
        ("filters", ["ArrowLeft"] * 2, 5),
        ("bits", ["Home"], 4),
        ("iterations", ["ArrowRight"], 200),
        ("gamma", ["End", "ArrowLeft", "ArrowLeft"], 10.0),
    ]:
        before = tab.read_column(*SPECTRA_AFTER), tab.read_column("maps", "After", "image")
        tab.press_slider_keys(name, *keys)
        settings[name] = value
        wait_for_selection_errors(tab, **settings)
        assert tab.read_column(*SPECTRA_AFTER) != before[0]
        assert tab.read_column("maps", "After", "image") != before[1]
    tab.wait_until(lambda: tab.get_query().get("gamma") == "10")
    wait_for_selection_errors(open_dashboard("?" + tab.page.url.split("?")[1]), **settings)
    wait_for_selection_errors(open_dashboard())


def test_plateau_labels_match_their_curves(open_dashboard):
    tab = open_dashboard()
    tab.wait_until_idle()
    camera, sets = sr.Camera.gaussian(7, 12), ("aces190", "cie99", "leaves", "colorchecker24")
    chart = sr.load_reflectances("aces190")
    model = sr.Pseudoinverse().fit(camera.capture(chart), chart)
    texts = tab.read_column("plateaus", "Labels", "text")[0]
    heights = tab.read_column("plateaus", "Labels", "y")[0]
    names = [column[0] for column in tab.read_column("plateaus", "Curve", "dataset")]
    curves = dict(zip(names, tab.read_column(*CURVES), strict=True))
    for name in sets:
        spectra = sr.load_reflectances(name)
        expected = sr.mse(model.predict(camera.capture(spectra)), spectra).mean() ** 0.5
        assert curves[name][0] == pytest.approx(float(expected))
    labels_by_height = [texts[index].split("\n")[0] for index in np.argsort(heights)]
    assert labels_by_height == sorted(curves, key=lambda name: curves[name][-1])


def test_figures_update_during_drag(open_dashboard):
    tab = open_dashboard()
    wait_for_selection_errors(tab)
    rail = tab.find_control("filters").locator(".MuiSlider-rail").bounding_box()
    tab.find_control("filters").locator(".MuiSlider-thumb").hover()
    tab.page.mouse.down()
    tab.page.mouse.move(rail["x"] + rail["width"], rail["y"], steps=12)
    wait_for_selection_errors(tab, filters=16)


def test_set_in_two_roles_is_split(open_dashboard):
    tab = open_dashboard("?filters=5&bits=8")
    tab.wait_until_idle()
    tab.click_button("More settings")
    tab.choose_option("training", "leaves")
    tab.wait_until(lambda: "leaves\ntraining" in tab.read_column("plateaus", "Labels", "text")[0])
    assert "leaves\nheld out" in tab.read_column("plateaus", "Labels", "text")[0]
    tab.page.get_by_text("leaves plays two roles").wait_for()
    assert "5 filters" in tab.get_answer()
    assert not tab.page.get_by_role("alert").count()


def test_measured_camera_hides_filters_slider(open_dashboard):
    tab = open_dashboard("?camera=nikon_d5100&filters=16")
    assert "nikon_d5100" in tab.get_answer()
    assert not tab.page.get_by_text(re.compile("Filters: ")).filter(visible=True).count()
    tab.click_button("Back to Gaussian filters")
    wait_for_selection_errors(tab, filters=16)
    tab.find_control("filters").wait_for()
    tab.page.get_by_text("Drag Filters").wait_for()


def test_photograph_error_stays_under_its_control(open_dashboard, tmp_path):
    Image.linear_gradient("L").resize((60, 40)).save(tmp_path / "grey.jpg")
    tab = open_dashboard("?page=fidelity")
    tab.wait_until_idle()
    tab.page.locator("input[type=file]").set_input_files(tmp_path / "grey.jpg")
    tab.wait_until(lambda: "grey (yours)" in tab.get_answer())
    tab.click_button("More settings")
    tab.find_control("white").locator("input").fill("255 255 255")
    tab.find_control("white").locator("input").press("Enter")
    tab.find_control("white").get_by_role("alert").wait_for()
    tab.press_slider_keys("ridge", "ArrowLeft")
    tab.wait_until_idle()
    assert "Divide 8-bit values" in tab.find_control("white").get_by_role("alert").inner_text()
    assert not tab.find_control("ridge").get_by_role("alert").count()
    tab.choose_option("image", "coffee")
    tab.wait_until(
        lambda: "coffee" in tab.get_answer() and not tab.page.get_by_role("alert").count()
    )
    assert not tab.find_control("white").count()


def test_invalid_link_uses_defaults_and_is_escaped(open_dashboard):
    tab = open_dashboard("?page=nowhere&filters=900&bits=6&<img src=x onerror=f()>=1")
    wait_for_selection_errors(tab, bits=6)
    assert "page, <img src, filters" in tab.page.locator(".note:visible").inner_text()


def test_lesson_link_keeps_controls_hidden(open_dashboard):
    tab = open_dashboard()
    tab.click_button("Lessons and links")
    tab.click_button("How many filters?")
    wait_for_selection_errors(tab, filters=3)
    tab.wait_until(lambda: "hide" in tab.get_query())
    other_tab = open_dashboard("?" + tab.page.url.split("?")[1])
    wait_for_selection_errors(other_tab, filters=3)
    assert "Add filters one at a time" in other_tab.page.locator(".note:visible").inner_text()
    assert (other_tab.find_control("bits").count(), other_tab.find_control("gamma").count()) == (
        1,
        0,
    )


def test_downloads_and_code_match_figure(open_dashboard):
    tab = open_dashboard("?filters=4")
    tab.wait_until_idle()
    tab.click_button("Numbers and code")
    with tab.page.expect_download() as download:
        tab.click_button("CSV")
    table = pd.read_csv(download.value.path()).query("dataset == 'cie99' and series.isna()")
    np.testing.assert_allclose(table.rms, compute_selection_errors(filters=4), rtol=1e-5)
    with tab.page.expect_download() as download:
        tab.click_button("PDF")
    assert download.value.suggested_filename == "specrec-plateaus.pdf"
    assert download.value.path().read_bytes().startswith(b"%PDF")
    tab.page.get_by_label("Show the code").click()
    tab.page.locator(".code", has_text="Camera.gaussian(filters=4").wait_for()


def test_fidelity_page_follows_gamma_taps_and_exact_colour(open_dashboard):
    tab = open_dashboard("?page=fidelity")

    def read_mean_errors():
        titles = tab.page.evaluate(f"({GET_SUBPLOTS_JS})('images').map(panel => panel.title.text)")
        return [text.split()[1] for text in titles if text.startswith("mean")]

    tab.wait_until(lambda: len(read_mean_errors()) == 5)
    assert read_mean_errors()[3] != "0.00"
    tab.press_slider_keys("ridge", "Home")
    tab.wait_until(lambda: read_mean_errors()[:4] == ["0.00"] * 4)
    assert float(read_mean_errors()[4]) > 0.1
    tab.find_control("exact").locator("input").click()
    tab.wait_until(lambda: read_mean_errors() == ["0.00"] * 5)
    before = tab.read_column("loop", "Curve", "reflectance")
    tab.tap("images", 0.25, 0.7, panel=6)
    tab.wait_until(lambda: tab.read_column("loop", "Curve", "reflectance") != before)
    tab.choose_option("image", "garden")
    tab.wait_until(lambda: ["true"] * 31 in tab.read_column("loop", "Curve", "method"))


def test_maps_show_hover_values_and_share_zoom(open_dashboard):
    tab = open_dashboard()
    tab.wait_until_idle()
    tab.page.mouse.move(*tab.locate_point("maps", 0.5, 0.5, panel=1))
    assert re.search(r"ΔE2000:\s+\d\.\d\d", tab.page.locator(".bk-tooltip-content").inner_text())
    widths = f"({GET_SUBPLOTS_JS})('maps').map(panel => panel.x_range.end - panel.x_range.start)"
    tab.page.keyboard.down("Control")
    tab.page.mouse.wheel(0, -400)
    tab.wait_until(lambda: max(tab.page.evaluate(widths)) < 250)
    tab.page.keyboard.up("Control")
    zoomed = tab.page.evaluate(widths)
    tab.press_slider_keys("filters", "ArrowLeft")
    wait_for_selection_errors(tab, filters=6)
    assert tab.page.evaluate(widths) == zoomed
    tab.page.mouse.dblclick(*tab.locate_point("maps", 0.5, 0.5))
    tab.wait_until(lambda: tab.page.evaluate(widths) == [288] * 3)


def test_methods_table_keeps_sort_order(open_dashboard):
    def read_errors():
        return list(map(float, tab.page.locator("tbody td:first-of-type").all_inner_texts()))

    tab = open_dashboard("?page=methods")
    tab.wait_until_idle()
    unsorted = read_errors()
    tab.page.get_by_role("button", name="RMS").press("Enter")
    assert read_errors() == sorted(unsorted) != unsorted
    tab.press_slider_keys("filters", "ArrowLeft")
    tab.wait_until_idle()
    assert read_errors() == sorted(read_errors()) != sorted(unsorted)


def test_design_applies_to_other_pages(open_dashboard):
    tab = open_dashboard("?page=design&filters=4")
    tab.choose_option("training", "leaves")
    tab.wait_until(lambda: "For leaves" in tab.get_answer())
    tab.wait_until_idle()
    designed = tab.read_column("gain", "Bars", "rms")[1][0]
    tab.click_button("Use this design")
    tab.page.get_by_text("This design is in use").wait_for()
    tab.press_slider_keys("filters", "ArrowRight")
    tab.page.get_by_text("An earlier design is in use").wait_for()
    tab.page.get_by_role("tab", name="Bootstrap").click()
    tab.page.get_by_text("4 designed filters").wait_for()
    assert tab.read_column(*CURVES)[0][0] == pytest.approx(designed)


def test_served_method_appears_on_three_pages(open_dashboard, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import numpy as np\n"
        "class Linear:\n"
        "    def fit(self, X, Y): self.operator = np.linalg.pinv(X) @ Y\n"
        "    def predict(self, X): return X @ self.operator\n"
    )
    with serve_dashboard("--method", "mine:Linear", cwd=tmp_path) as server:
        tab = open_dashboard("?iterations=5", server.url)
        tab.wait_until_idle()
        tab.choose_option("resampled", "mine:Linear")
        tab.wait_until(lambda: not tab.find_control("gamma").count())
        tab.press_slider_keys("filters", "Home")
        expected = compute_selection_errors(filters=3, iterations=5)[
            0
        ]  # it is the pseudo-inverse again
        tab.wait_until(lambda: tab.read_column(*CURVES)[1][0] == pytest.approx(expected))
        tab.page.get_by_role("tab", name="Colour fidelity").click()
        tab.wait_until(lambda: ["mine:Linear"] * 31 in tab.read_column("loop", "Curve", "method"))
        tab.page.get_by_role("tab", name="Methods").click()
        tab.page.get_by_role("rowheader", name="mine:Linear").wait_for()
        tab.page.close()


def test_uploaded_illuminant_is_private_to_session(open_dashboard, tmp_path):
    tab, other = open_dashboard("?page=light"), open_dashboard("?page=light&lamp=A")
    sr.load_illuminant("A").to_series().to_csv(tmp_path / "studio.csv")
    tab.wait_until_idle()
    tab.page.locator("input[type=file]").set_input_files(tmp_path / "studio.csv")
    tab.wait_until(lambda: "under studio (yours)" in tab.get_answer())
    assert tab.get_answer().split(",")[1:] == other.get_answer().split(",")[1:]
    other.find_control("lamp").get_by_role("combobox").click()
    other.find_options().get_by_text("FL11").wait_for()
    assert "studio (yours)" not in other.find_options().all_inner_texts()


def test_hidden_page_loses_focus_and_is_not_redrawn(open_dashboard):
    tab = open_dashboard()
    tab.wait_until(lambda: len(tab.read_column("survivors", "Rectangles", "left")))
    tab.wait_until_idle()
    tab.page.evaluate(f"""() => {{
        const [figure] = ({GET_SUBPLOTS_JS})("plateaus")
        window.redraws = 0
        for (const layer of figure.renderers) layer.data_source.change.connect(() => redraws++)
    }}""")
    slider = tab.find_control("iterations").locator("input").element_handle()
    for page, can_focus in ((PAGES["design"], False), (PAGES["bootstrap"], True)):
        tab.page.get_by_role("tab", name=page.title).click()
        tab.page.get_by_role("heading", name=page.question).wait_for()
        tab.wait_until_idle()
        assert slider.evaluate("input => (input.focus(), input.matches(':focus'))") is can_focus
    assert tab.page.evaluate("redraws") == 0


def test_panel_serve_runs_app(open_dashboard):
    with serve_app(Path(__file__).parents[2] / "dashboard/app.py") as server:
        tab = open_dashboard("app", server.url)
        tab.press_slider_keys("filters", "Home")
        wait_for_selection_errors(tab, filters=3)


def test_default_address_is_loopback(server):
    import psutil

    listening = [c for c in psutil.Process(server.pid).net_connections() if c.status == "LISTEN"]
    assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}


def test_password_is_required(open_dashboard):
    with serve_dashboard("--password", "prism") as server:
        rejected_tab, other_tab = (
            open_dashboard("", server.url),
            open_dashboard("?filters=4", server.url),
        )
        for tab, password in ((rejected_tab, "wrong"), (other_tab, "prism")):
            tab.page.get_by_label("Password").fill(password)
            tab.click_button("Open the dashboard")
        rejected_tab.page.get_by_text("That is not the password").wait_for()
        wait_for_selection_errors(other_tab, filters=4)
