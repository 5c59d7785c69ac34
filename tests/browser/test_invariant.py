"""When input stops, a page is the one that its link opens, however the inputs were timed.

`SPECREC_SEQUENCES=0:100` runs other seeds.
"""

import os
import random

import pytest
from browser_driver import run_busy_processes
from playwright.sync_api import Error as PlaywrightError

from specrec_dashboard.pages import PAGES
from specrec_dashboard.state.lessons import LESSONS

SEEDS = range(*map(int, os.environ.get("SPECREC_SEQUENCES", "0:3").split(":")))
ACTION_COUNT = 12
TAPPED_FIGURES = {"fidelity": "images", "light": "relit", "design": "grid", "your-data": "image"}


class RandomVisitor:
    """Each action waits only until its own control exists, and never for the figures."""

    def __init__(self, tab, seed):
        self.tab, self.random, self.log = tab, random.Random(seed), []

    def perform_action(self):
        weights = {self.drag_slider: 5, self.tap_figure: 2, self.change_tab: 3}
        weights |= {self.open_lesson: 1, self.go_back: 2, self.reload_page: 0.5}
        (action,) = self.random.choices(list(weights), list(weights.values()))
        try:
            self.log.append((action.__name__, action()))
        except PlaywrightError as error:
            if "because of a navigation" not in error.message:
                raise
            # Back may load the page anew, and so does a tab whose server has stalled.
            self.log.append((action.__name__, "interrupted by a navigation"))
            self.tab.page.get_by_role("tab").first.wait_for()
        self.tab.page.wait_for_timeout(self.random.choice([0, 0, 30, 150, 600]))

    def drag_slider(self):
        fractions = [self.random.random() for _ in range(self.random.randint(1, 3))]
        rails = self.tab.page.locator(".MuiSlider-rail:visible")
        boxes = rails.evaluate_all("rails => rails.map(rail => rail.getBoundingClientRect())")
        index, mouse = self.random.random(), self.tab.page.mouse
        if boxes := [box for box in boxes if box["y"] < 768]:
            box = boxes[int(index * len(boxes))]
            for step, fraction in enumerate(fractions):
                mouse.move(box["x"] + fraction * box["width"], box["y"] + 1, steps=3)
                if step == 0:
                    mouse.down()
            mouse.up()
        return index, fractions

    def tap_figure(self):
        across, down = self.random.uniform(0.02, 0.18), self.random.uniform(0.2, 0.45)
        selector = ", ".join(f"[data-figure={key}]:visible" for key in TAPPED_FIGURES.values())
        script = "hosts => hosts.map(h => (h.scrollIntoView(false), h.getBoundingClientRect()))"
        for box in self.tab.page.locator(selector).evaluate_all(script):
            x, y = box["x"] + across * box["width"], box["y"] + down * box["height"]
            self.tab.page.mouse.click(x, y)
        return across, down

    def change_tab(self):
        title = self.random.choice(list(PAGES.values())).title
        self.tab.page.get_by_role("tab", name=title).click()
        return title

    def open_lesson(self):
        title = self.random.choice(list(LESSONS.values())).title
        fold = self.tab.page.get_by_role("button", name="Lessons and links")
        if fold.get_attribute("aria-expanded") == "false":
            fold.press("Enter")
        self.tab.page.get_by_role("button", name=title).press("Enter")
        return title

    def go_back(self):
        return self.tab.page.evaluate(
            "navigation.canGoBack && navigation.back().committed.then(() => true, () => false)"
        )

    def reload_page(self):
        self.tab.page.reload()
        self.tab.page.get_by_role("tab").first.wait_for()


def download_numbers(tab):
    tab.click_button("Numbers and code")
    with tab.page.expect_download() as download:
        tab.click_button("CSV")
    return download.value.path().read_bytes()


@pytest.mark.parametrize("seed", SEEDS)
def test_page_equals_its_link_after_random_input(open_dashboard, seed):
    visitor = RandomVisitor(tab := open_dashboard(), seed)
    tab.page.get_by_role("slider").first.wait_for()
    with run_busy_processes(2):
        for _ in range(ACTION_COUNT):
            visitor.perform_action()
        tab.wait_until_idle()
    actual = tab.capture_state()
    fresh = open_dashboard("?" + tab.page.url.partition("?")[2])
    fresh.wait_until_idle()
    expected = fresh.capture_state()
    for part in expected:
        assert actual[part] == expected[part], (part, visitor.log)
    assert {figure["opacity"] for figure in actual["figures"].values()} == {1}
    assert download_numbers(tab) == download_numbers(fresh)


def test_figures_are_dimmed_exactly_while_they_are_outdated(open_dashboard):
    def list_dimmed():
        figures = tab.capture_state()["figures"]
        return {key for key, figure in figures.items() if figure["opacity"] < 1}

    tab = open_dashboard("?held_out=leaves")
    tab.wait_until_idle()
    tab.press_slider_keys("filters", "End")
    tab.wait_until_idle()
    assert not list_dimmed()
    tab.click_button("More settings")
    tab.choose_option("camera", "designed")  # there is no design yet, so no figure can be drawn
    tab.find_control("camera").get_by_role("alert").wait_for()
    tab.wait_until(lambda: len(list_dimmed()) == 5)
    tab.choose_option("camera", "gaussian")
    tab.wait_until_idle()
    assert not list_dimmed() and not tab.page.get_by_role("alert").count()


def test_prefetched_step_needs_no_server(open_dashboard):
    messages, is_connected = [], [True]

    def relay_messages(socket):
        def forward(message):
            if is_connected:
                messages.append(message)
                socket.send(message)

        socket.connect_to_server().on_message(forward)

    def is_prefetched(filters):
        texts = (text.replace("\\", "") for text in messages if isinstance(text, str))
        parts = '"kind": "prefetch"', f'"filters": {filters},', '"is_pending": false'
        return any(all(part in text for part in parts) for text in texts)

    tab = open_dashboard()
    tab.page.route_web_socket("**/ws*", relay_messages)
    tab.page.add_init_script("HTMLDialogElement.prototype.showModal = () => {}")
    tab.page.reload()
    tab.wait_until(lambda: is_prefetched(8))
    tab.page.wait_for_timeout(500)  # its payload follows in a message of its own
    is_connected.clear()
    tab.press_slider_keys("filters", "ArrowRight")
    tab.wait_until(lambda: "8 filters" in tab.get_answer())
    assert tab.capture_state()["figures"]["maps"]["opacity"] == 1
    tab.press_slider_keys("filters", "End")
    tab.wait_until(lambda: tab.capture_state()["figures"]["maps"]["opacity"] < 1)
    assert tab.page.evaluate("document.documentElement.dataset.busy") == "true"


def test_rapid_taps_are_all_kept(open_dashboard):
    tab = open_dashboard("?page=your-data")
    tab.wait_until_idle()
    points = [tab.locate_point("image", across, 0.5) for across in (0.2, 0.35, 0.5, 0.65, 0.8)]
    with run_busy_processes(2):
        for point, pause in zip(points, (1000, 1000, 350, 0, 0), strict=True):
            tab.page.mouse.click(*point)
            tab.page.wait_for_timeout(pause)
        tab.wait_until_idle()
    assert len(tab.get_query()["points"].split()) == 5
    assert len(tab.read_column("spectra", "Curve", "reflectance")) == 5


def test_reload_after_download_keeps_task(open_dashboard):
    tab = open_dashboard("?lesson=filters")
    tab.wait_until_idle()
    download_numbers(tab)
    tab.wait_until_idle()
    tab.page.reload()
    tab.wait_until_idle()
    assert tab.page.locator(".note:visible").all_inner_texts() == [LESSONS["filters"].task]


def test_two_sliders_of_one_setting_converge_after_crossing_changes(open_dashboard):
    tab = open_dashboard()
    tab.wait_until_idle()
    tab.page.get_by_role("tab", name="Camera design").click()
    tab.wait_until_idle()
    sliders = """[...Bokeh.documents[0].all_models].filter(model => model.tags?.[1] == "bits")"""
    tab.page.evaluate(f"""async () => {{
        for (let value = 4; value < 12; value++) {{
            {sliders}[value % 2].data.value = value
            await new Promise(resolve => setTimeout(resolve, 2))
        }}
    }}""")
    tab.wait_until_idle()
    values = tab.page.evaluate(f"{sliders}.map(slider => slider.data.value)")
    assert values == [int(tab.get_query()["bits"])] * 2
