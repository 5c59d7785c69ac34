"""A saved lesson, opened from a file, beside the live page."""

import json
import re

from browser_driver import TIMEOUT_MS, PageDriver

from specrec_dashboard.cli.export import export


class OfflinePageDriver(PageDriver):
    """A file, in a browser with no network."""

    def __init__(self, browser, path):
        self.page = browser.new_page(offline=True)
        self.page.set_default_timeout(TIMEOUT_MS)
        self.errors, self.requests = [], []
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.goto(path.as_uri())
        self.wait_until(lambda: "JavaScript" not in self.get_answer())

    def close(self):
        self.page.close()
        fetched = [url for url in self.requests if not url.startswith(("data:", "blob:"))]
        assert (self.errors, len(fetched)) == ([], 1)


def assert_same_view(saved, live):
    """Compare the figures and the answer, ignoring the theme's foreground colour."""
    states = []
    for tab in (saved, live):
        tab.wait_until_idle()
        figures = json.dumps(tab.capture_state()["figures"])
        states.append(json.loads(re.sub("#(555b64|b0b5bd|3c4149)", "ink", figures)))
    assert states[0] == states[1] and states[0]
    assert saved.get_answer() == live.get_answer()


def test_saved_lesson_matches_live_page(open_dashboard, browser, tmp_path):
    live = open_dashboard("?iterations=2&rounds=3&hide=bits")
    live.wait_until_idle()
    live.click_button("Lessons and links")
    live.page.get_by_label("Your own task").fill("Is <b>more</b> better?")
    live.click_button("Save this lesson")
    live.page.get_by_text("2,380 combinations").wait_for()
    assert live.page.get_by_role("checkbox", name="Filters (14 values)").is_checked()
    with live.page.expect_download() as download:
        live.click_button("Save this lesson")
    download.value.save_as(path := tmp_path / download.value.suggested_filename)

    saved = OfflinePageDriver(browser, path)
    assert saved.page.locator(".task").inner_text() == "Is <b>more</b> better?"
    assert_same_view(saved, live)
    opening, slider = saved.get_answer(), saved.page.get_by_role("slider", name="Filters")
    saved.page.get_by_role("button", name="Dark").press("Enter")
    for key in ("ArrowLeft", "ArrowLeft"):
        slider.press(key)
        live.press_slider_keys("filters", key)
        live.wait_until_idle()
    assert_same_view(saved, live)
    assert slider.get_attribute("aria-valuetext") == "5" and saved.get_answer() != opening
    saved.page.set_viewport_size({"width": 390, "height": 800})
    saved.wait_until(lambda: saved.page.evaluate("document.documentElement.scrollWidth") == 390)
    saved.close()


def test_export_shows_progress_and_cancels(open_dashboard):
    live = open_dashboard("?lesson=filters&iterations=500")
    live.wait_until_idle()
    live.click_button("Lessons and links")
    live.click_button("Save this lesson")
    progress = live.page.get_by_text("Computing 28 views")
    progress.wait_for()
    live.click_button("Cancel")
    live.page.get_by_text("Cancelled.").wait_for()
    assert not progress.count()


def test_tap_selects_nearest_saved_pixel(open_dashboard, browser, tmp_path):
    path = tmp_path / "light.html"
    export("?page=light&down=200&across=125", path, keep=["down=800", "across=875"])
    saved = OfflinePageDriver(browser, path)
    saved.tap("relit", 0.7, 0.9)
    sliders = saved.page.get_by_role("slider").all()
    saved.wait_until(
        lambda: [slider.get_attribute("aria-valuetext") for slider in sliders] == ["800", "875"]
    )
    assert_same_view(saved, open_dashboard("?page=light&down=800&across=875"))
    saved.close()
