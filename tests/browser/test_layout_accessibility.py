"""Responsive layout, keyboard access and screen-reader support."""

from pprint import pformat

import pytest
from axe_playwright_python.sync_playwright import Axe
from browser_driver import GET_SUBPLOTS_JS

from specrec_dashboard.pages import PAGES

# Preloading would fetch the same stylesheets again for every shadow root.
_AXE = {"resultTypes": ["violations"], "preload": False}


def is_in_viewport(locator, width, height):
    box = locator.bounding_box()
    fits_width = box["x"] >= 0 and box["x"] + box["width"] <= width + 1
    return fits_width and box["y"] >= 0 and box["y"] + box["height"] <= height + 1


def test_layout_fits_every_screen(open_dashboard):
    tab, heights = open_dashboard(), {}
    tab.wait_until_idle()
    errors, spectra = (tab.page.get_by_role("figure", name=n) for n in ("by round", "Three held"))
    for size in (390, 844), (768, 1024), (1024, 768), (1366, 768), (1920, 1080):
        tab.page.set_viewport_size({"width": size[0], "height": size[1]})
        required = [*tab.page.get_by_role("tab").all(), errors]
        required += [tab.find_control(name) for name in ("filters", "bits", "iterations", "gamma")]
        tab.wait_until(lambda: all(is_in_viewport(locator, *size) for locator in required))  # noqa: B023
        first, second = errors.bounding_box(), spectra.bounding_box()
        assert (second["y"] > first["y"] + first["height"]) == (size[0] <= 1024)
        assert first["width"] > 340
        heights[size[0]] = tab.page.get_by_role("heading", level=1).bounding_box()["height"]
    assert heights[1920] > 1.25 * heights[1366]


@pytest.mark.parametrize("slug", ["methods", "light", "design"])
def test_figures_fill_tall_window(open_dashboard, slug):
    tab = open_dashboard(f"?page={slug}")
    tab.page.set_viewport_size({"width": 1366, "height": 1500})
    tab.wait_until_idle()
    lowest = "plots => Math.max(...plots.map(plot => plot.getBoundingClientRect().bottom))"
    tab.wait_until(lambda: 1400 < tab.page.locator(".bk-Figure").evaluate_all(lowest) <= 1500)


def test_header_never_covers_task(open_dashboard):
    tab = open_dashboard("?lesson=filters")
    tab.wait_until_idle()
    header, task = tab.page.locator("header"), tab.page.locator(".note:visible")

    def is_task_below_header():
        return task.bounding_box()["y"] >= header.bounding_box()["height"]

    for size in (320, 640), (360, 740), (600, 400), (800, 1280), (834, 1194), (834, 600):
        tab.page.set_viewport_size({"width": size[0], "height": size[1]})
        tab.page.wait_for_timeout(200)
        assert is_task_below_header(), size


def test_swipe_on_picture_scrolls_page(open_dashboard):
    tab = open_dashboard("?page=light")
    tab.page.set_viewport_size({"width": 390, "height": 700})
    tab.wait_until_idle()
    session = tab.page.context.new_cdp_session(tab.page)
    session.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
    x, y = tab.locate_point("relit", 0.5, 0.5)
    picture = tab.page.locator("[data-figure=relit]")
    top = picture.bounding_box()["y"]
    for step, kind in enumerate(["touchStart", *["touchMove"] * 8, "touchEnd"]):
        points = [] if kind == "touchEnd" else [{"x": x, "y": y - 15 * step}]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    tab.wait_until(lambda: picture.bounding_box()["y"] < top - 50)
    tab.wait_until_idle()
    assert "down" not in tab.get_query()


def test_keyboard_taps_pixel(open_dashboard):
    tab = open_dashboard("?lesson=metamers")
    tab.wait_until_idle()
    picture = tab.page.get_by_role("application", name="The scene under a new lamp")
    for key in ("Shift+ArrowLeft", "Shift+ArrowLeft", "Shift+ArrowDown", "Enter"):
        picture.press(key)
    tab.wait_until_idle()
    pixel = [int(tab.get_query()[name]) for name in ("across", "down")]
    assert pixel == pytest.approx([300, 600], abs=10)


def test_controls_support_keyboard_and_aria(open_dashboard):
    tab = open_dashboard()
    tab.press_slider_keys("iterations", "ArrowRight")
    slider = tab.page.get_by_role("slider", name="Iterations")
    tab.wait_until(lambda: slider.get_attribute("aria-valuetext") == "200")
    fold = tab.page.get_by_role("button", name="More settings")
    fold.press("Enter")
    tab.find_control("metric").get_by_role("combobox").press("Enter")
    tab.page.get_by_role("option", name="MSE").wait_for()
    tab.page.keyboard.press("ArrowDown")
    tab.page.keyboard.press("Enter")
    tab.wait_until(lambda: tab.get_query().get("metric") == "MSE")
    assert fold.get_attribute("aria-expanded") == "true"


@pytest.mark.parametrize(
    ("theme", "ink", "slugs"),
    [("light", "#3c4149", PAGES), ("dark", "#d0d4da", ["bootstrap", "methods"])],
    ids=["light", "dark"],
)
def test_pages_pass_axe(open_dashboard, theme, ink, slugs):
    tab, violations = open_dashboard(f"?theme={theme}"), {}
    for fold in ("More settings", "Lessons and links"):
        tab.click_button(fold)
    for page in map(PAGES.get, slugs):
        tab.page.get_by_role("tab", name=page.title).press("Enter")
        tab.page.get_by_role("heading", name=page.question).wait_for()
        tab.wait_until_idle()
        assert tab.page.get_by_role("figure", name=".").count()
        assert not tab.page.locator(".problem:visible").count()
        for violation in Axe().run(tab.page, options=_AXE).response["violations"]:
            if violation["impact"] in ("serious", "critical"):
                violations[page.slug, violation["id"]] = [
                    (node["html"], node["failureSummary"]) for node in violation["nodes"]
                ]
    assert not violations, pformat(violations)
    names = f"({GET_SUBPLOTS_JS})('plateaus')[0].renderers.at(-1).glyph.text_color.value"
    assert tab.page.evaluate(names) == ink
