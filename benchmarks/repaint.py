"""The time from a slider's move to the repaint in Chromium, beside DynamicMap's.

A step moves one position after a pause. A jump goes to a value that neither side has computed.
`PAGES="bootstrap light"` chooses the pages.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from browser_driver import CHROMIUM_ARGS, PageDriver, find_chromium, serve_app, serve_dashboard
from playwright.sync_api import Browser, Locator, sync_playwright
from timing import print_heading, print_row, wait_until_idle

from specrec_dashboard.cli.export import export
from specrec_dashboard.pages import PAGES

TIME_MOVE_JS = """async (input, [keys, position]) => {
    const findFigure = key => Bokeh.documents.flatMap(doc => [...doc.all_models]).findLast(
        model => model.name == key || model.tags?.includes(key))
    const watch = key => {
        const figure = findFigure(key), models = [...figure.references()]
        const sources = models.filter(model => ["ColumnDataSource", "Range1d"].includes(model.type))
        const plots = models.filter(model => model instanceof Bokeh.Models.Plot)
        const views = plots.map(plot => Bokeh.index.find_one(plot))
        const read = () => sources.map(model => model.data ?? model.start), before = read()
        return () => !figure.document  // it has been replaced
            || (read().some((value, index) => value !== before[index])
                && views.every(view => view.has_finished()))
    }
    const checks = keys.map(watch), start = performance.now()
    Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(input, position)
    input.dispatchEvent(new Event("input", {bubbles: true}))
    while (!checks.every(isDrawn => isDrawn())) {
        if (performance.now() - start > 20000) throw Error(`${keys} did not all repaint`)
        await new Promise(resolve => setTimeout(resolve, 2))
    }
    await new Promise(requestAnimationFrame)
    await new Promise(resolve => setTimeout(resolve))
    return performance.now() - start
}"""


@dataclass(frozen=True)
class Plan:
    """A slider's positions, and the figures of the first stage that every move changes."""

    figure_keys: list[str]
    steps: list[int]
    jumps: list[int]


PLANS = {
    "bootstrap": {
        "filters": Plan(["plateaus", "estimates", "maps"], [8, 9, 10, 9, 8], [14, 3, 16]),
        "bits": Plan(["plateaus", "estimates", "maps"], [11, 10, 9, 10, 11], [4, 16, 14]),
        "iterations": Plan(["plateaus", "estimates", "maps"], [5, 4, 5, 6, 7], [0, 2, 9]),
        "gamma": Plan(["plateaus", "estimates", "maps"], [1, 2, 3, 4, 5], [15, 10, 13]),
    },
    "fidelity": {"ridge": Plan(["images", "loop"], [11, 10, 9], [16])},
    "methods": {"filters": Plan(["histograms", "wavelengths"], [8, 9, 8], [14])},
    "light": {"bits": Plan(["relit", "metamers"], [11, 10, 11], [4])},
    "design": {"noise": Plan(["grid"], [1, 2, 1], [6])},
}


def time_moves(slider: Locator, keys: list[str], positions: list[int], pid: int) -> float:
    """Return the median time in milliseconds. The process `pid` is idle before each move."""
    samples = []
    for position in positions:
        wait_until_idle(pid)
        samples.append(slider.evaluate(TIME_MOVE_JS, [keys, position]))
    return median(samples)


def time_slider(browser: Browser, server: Any, query: str, name: str, plan: Plan) -> list[float]:
    """Return the times of a jump and of a step, each from the default view in a new tab."""
    times = []
    for positions in ([[jump] for jump in plan.jumps], [plan.steps]):
        samples = []
        for sequence in positions:
            tab = PageDriver(browser, server.url + query)
            tab.wait_until_painted(plan.figure_keys[0])
            slider = tab.find_control(name).locator("input[type=range]")
            samples.append(time_moves(slider, plan.figure_keys, sequence, server.pid))
            tab.page.close()
        times.append(median(samples))
    return times


def time_saved_lesson(browser: Browser) -> float:
    plan = PLANS["bootstrap"]["filters"]
    with TemporaryDirectory() as directory:
        export("filters", path := Path(directory, "lesson.html"))
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.goto(path.as_uri())
        page.wait_for_function("document.documentElement.dataset.busy == 'false'")
        return time_moves(page.locator("#filters"), plan.figure_keys, [1, 2, 3, 4, 5], os.getpid())


def main() -> None:
    app = Path(__file__).with_name("dynamic_map_app.py")
    with (
        sync_playwright() as playwright,
        serve_dashboard() as server,
        serve_app(app, "--log-level", "error") as baseline,
    ):
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=CHROMIUM_ARGS)
        print_heading(
            "Page", "Slider", "Step", "DynamicMap", "Ratio", "Jump", "DynamicMap", "Ratio"
        )
        for slug in os.environ.get("PAGES", "").split() or PLANS:
            for name, plan in PLANS[slug].items():
                query = (
                    f"/{app.stem}?page={slug}&slider={name}&figures={','.join(plan.figure_keys)}"
                )
                actual = time_slider(browser, server, f"/?page={slug}", name, plan)
                expected = time_slider(browser, baseline, query, name, plan)
                cells = [
                    (f"{fast:.0f} ms", f"{slow:.0f} ms", f"{slow / fast:.1f}×")
                    for fast, slow in zip(actual, expected, strict=True)
                ]
                print_row(PAGES[slug].title, name, *cells[1], *cells[0])
        print_row("The saved lesson `filters`", "filters", f"{time_saved_lesson(browser):.0f} ms")
