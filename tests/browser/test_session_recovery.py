"""State after rapid input, history navigation, reloads and dropped connections."""

import os
import zipfile

import pytest
from browser_driver import serve_dashboard
from tcp_proxy import TcpProxy

import specrec_core as sr


@pytest.fixture
def illuminant_path(tmp_path):
    sr.load_illuminant("A").to_series().to_csv(tmp_path / "studio.csv")
    return tmp_path / "studio.csv"


def upload_file(tab, file):
    tab.page.locator("input[type=file]:visible").set_input_files(file)


def test_rapid_moves_end_on_last_value(open_dashboard):
    expected = open_dashboard("?filters=4&bits=6&iterations=20&gamma=10")
    expected.wait_until_idle()
    tab = open_dashboard()
    tab.wait_until_idle()
    tab.press_slider_keys("filters", "End", *["ArrowLeft"] * 12)
    tab.press_slider_keys("bits", "Home", "End", "Home", "ArrowRight", "ArrowRight")
    tab.press_slider_keys("iterations", "End", *["ArrowLeft"] * 5)
    tab.press_slider_keys("gamma", *["ArrowRight"] * 4, "End", "ArrowLeft", "ArrowLeft")
    tab.wait_until(
        lambda: (
            tab.get_query() == expected.get_query() and tab.get_answer() == expected.get_answer()
        )
    )
    tab.wait_until_idle()
    assert (tab.get_query(), tab.get_answer()) == (expected.get_query(), expected.get_answer())


def test_history_restores_view_with_one_entry_per_drag(open_dashboard):
    tab = open_dashboard()
    tab.wait_until(lambda: tab.get_query() == {"page": "bootstrap"})
    first, entries = tab.get_answer(), tab.page.evaluate("history.length")
    slider = tab.find_control("filters").get_by_role("slider")
    rail = tab.find_control("filters").locator(".MuiSlider-rail").bounding_box()
    tab.find_control("filters").locator(".MuiSlider-thumb").hover()
    tab.page.mouse.down()
    for filters in (10, 13, 16):
        tab.page.mouse.move(rail["x"] + rail["width"] * (filters - 3) / 13, rail["y"])
        tab.wait_until(lambda: tab.get_query().get("filters") == str(filters))  # noqa: B023
    tab.page.mouse.up()
    tab.page.get_by_role("tab", name="Camera design").click()
    tab.wait_until(lambda: tab.get_query()["page"] == "design")
    assert tab.page.evaluate("history.length") == entries + 2

    tab.page.evaluate("history.go(-2)")
    tab.wait_until(lambda: tab.get_answer() == first and slider.input_value() == "7")
    tab.page.go_forward()
    tab.wait_until(lambda: tab.get_answer() != first and slider.input_value() == "16")
    assert tab.page.evaluate("history.length") == entries + 2


def test_uploads_survive_disconnection_and_expire(open_dashboard, illuminant_path, tmp_path):
    (temporary := tmp_path / "server").mkdir()
    environment = os.environ | {"TMPDIR": str(temporary), "SPECREC_KEEP_MINUTES": "0.02"}
    with TcpProxy() as proxy:
        options = "--num-procs", "2", "--origin", proxy.host
        with serve_dashboard(*options, env=environment) as server:
            proxy.target = server.url
            tab = open_dashboard("?page=light&seed=3", f"http://{proxy.host}")
            (empty := tmp_path / "empty.csv").touch()
            upload_file(tab, empty)
            tab.page.get_by_text("empty.csv is empty").wait_for()
            upload_file(tab, illuminant_path)
            tab.wait_until(lambda: "studio (yours)" in tab.get_answer())
            tab.wait_until(lambda: tab.page.evaluate("history.state?.private.lamp"))
            assert [path.name for path in temporary.rglob("*.csv")] == ["studio.csv"]

            other_tab = open_dashboard("?" + tab.page.url.split("?")[1], server.url)
            other_tab.wait_until(lambda: other_tab.page.evaluate("sessionStorage.specrecSecret"))
            other_tab.wait_until_idle()
            assert "studio" not in other_tab.get_answer() + tab.page.url

            proxy.drop_packets()
            tab.page.get_by_role("alertdialog").wait_for()
            with tab.page.expect_navigation():
                proxy.reset_connections()
            tab.wait_until(lambda: "studio (yours)" in tab.get_answer())
            assert tab.get_query() == {"page": "light", "seed": "3"}
            assert not tab.page.get_by_role("alertdialog").count()

            tab.page.close()
            other_tab.wait_until(lambda: not list(temporary.rglob("*.csv")))
            other_tab.page.close()


def test_download_falls_back_to_websocket_chunks(open_dashboard):
    tab = open_dashboard("?page=your-data")
    tab.page.route("**/specrec-parcels/*", lambda route: route.fulfill(status=404))
    tab.page.get_by_text("Verification on 24 patches").first.wait_for()
    with tab.page.expect_download() as started:
        tab.page.locator(".get-cube").get_by_role("button", name="Cube").click()
    assert started.value.url.startswith("blob:")
    with zipfile.ZipFile(started.value.path()) as archive:
        assert archive.testzip() is None
        assert max(entry.file_size for entry in archive.infolist()) == 480 * 320 * 31 * 4
