"""Drag Bootstrap's sliders beside busy processes, and count the drags that end on another value.

`DRAG_COUNT` and `BUSY_PROCESS_COUNT` in the environment replace the defaults.
"""

import os
import random
import re

from browser_driver import (
    CHROMIUM_ARGS,
    PageDriver,
    find_chromium,
    run_busy_processes,
    serve_dashboard,
)
from playwright.sync_api import sync_playwright
from timing import print_heading, print_row
from tqdm import tqdm

DRAG_COUNT = int(os.environ.get("DRAG_COUNT", 1000))
BUSY_PROCESS_COUNT = int(os.environ.get("BUSY_PROCESS_COUNT", 4))
DEFAULTS = {"filters": "7", "bits": "12"}


def has_followed_sliders(tab: PageDriver, titles: dict[tuple, str]) -> bool:
    """Compare the sliders with the link, the answer, and the maps at an earlier visit to them."""
    values = {name: tab.find_control(name).locator("input").input_value() for name in DEFAULTS}
    link = DEFAULTS | {name: value for name, value in tab.get_query().items() if name in DEFAULTS}
    maps = tab.page.evaluate(
        """Bokeh.documents.flatMap(doc => doc.roots()).filter(root => root.name == "maps")
            .flatMap(root => [...root.references()]).map(model => model.title?.text).join()"""
    )
    return (
        link == values
        and re.search(r"(\d+) filters", tab.get_answer())[1] == values["filters"]
        and titles.setdefault(tuple(values.values()), maps) == maps
        and not tab.page.locator(".outdated").count()
    )


def main() -> None:
    generator, titles, lost_count = random.Random(0), {}, 0
    with sync_playwright() as playwright, serve_dashboard() as server:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=CHROMIUM_ARGS)
        tab = PageDriver(browser, server.url)
        tab.wait_until_idle()
        with run_busy_processes(BUSY_PROCESS_COUNT):
            for _ in tqdm(range(DRAG_COUNT), disable=None, leave=False):
                fractions = [generator.random() for _ in range(generator.randint(1, 2))]
                tab.drag(generator.choice(list(DEFAULTS)), *fractions)
                tab.wait_until_idle()
                lost_count += not has_followed_sliders(tab, titles)
    print_heading("Drags", "Busy processes", "Ended on another value", "Script errors")
    print_row(DRAG_COUNT, BUSY_PROCESS_COUNT, lost_count, len(tab.errors))
