"""How long the dashboard takes to start, to paint in a new tab, and to turn to a page."""

import os
import time
from contextlib import AbstractContextManager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from browser_driver import CHROMIUM_ARGS, PageDriver, find_chromium, serve_app, serve_dashboard
from playwright.sync_api import Browser, sync_playwright
from timing import print_heading, print_row, wait_until_idle

from specrec_dashboard.pages import PAGES
from specrec_dashboard.widgets.figure_markup import list_figures

START_COUNT = 3

_TIME_PAGE_CHANGE_JS = """async (tab, name) => {
    const start = performance.now()
    tab.click()
    const painted = () => {
        const figure = Bokeh.documents.flatMap(doc => doc.roots()).find(root => root.name == name)
        const view = figure && Bokeh.index.find_one(figure)
        return view?.has_finished() && view.el.checkVisibility()
    }
    while (!painted()) await new Promise(requestAnimationFrame)
    await new Promise(requestAnimationFrame)
    await new Promise(done => setTimeout(done))
    return (performance.now() - start) / 1000
}"""


def time_startup(browser: Browser, server: AbstractContextManager, figure: str) -> float:
    """Return the seconds from starting `server` until `figure` is painted."""
    start_time = time.perf_counter()
    with server as process:
        (tab := PageDriver(browser, process.url)).wait_until_painted(figure)
        seconds = time.perf_counter() - start_time
        tab.page.close()
    return seconds


def time_pages(browser: Browser, server: Any) -> None:
    start_time, tab = time.perf_counter(), PageDriver(browser, server.url)
    tab.wait_until_painted("maps")
    print_row(
        "First paint, in a new tab with an empty cache", f"{time.perf_counter() - start_time:.2f} s"
    )
    for verb, pages in (("Opening", list(PAGES.values())[1:]), ("Returning to", PAGES.values())):
        for page in pages:
            wait_until_idle(server.pid)
            link = tab.page.get_by_role("tab", name=page.title)
            key = next(figure.key for figure in list_figures(page.rows) if figure.key != "table")
            print_row(f"{verb} {page.title}", f"{link.evaluate(_TIME_PAGE_CHANGE_JS, key):.2f} s")


def main() -> None:
    print_heading("Opening", "Time")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=CHROMIUM_ARGS)
        with serve_dashboard() as server:
            wait_until_idle(server.pid)
            time_pages(browser, server)
        pairs = [
            (
                time_startup(browser, serve_dashboard(), "plateaus"),
                time_startup(browser, serve_app(Path(__file__).with_name("one_curve.py")), "curve"),
            )
            for _ in range(START_COUNT)
        ]
        actual, baseline = map(median, zip(*pairs, strict=True))
        print_row(
            "From `specrec` to the first figure",
            f"{actual:.1f} s, {actual / baseline:.1f}× the next",
        )
        print_row("A Panel app that draws one curve", f"{baseline:.1f} s")
        with TemporaryDirectory() as empty:
            uncompiled = serve_dashboard(env=os.environ | {"NUMBA_CACHE_DIR": empty})
            print_row(
                "The first start ever", f"{time_startup(browser, uncompiled, 'plateaus'):.1f} s"
            )
