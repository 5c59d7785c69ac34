"""A user's files through the command line and the Your data page, at two sizes."""

import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from browser_driver import CHROMIUM_ARGS, PageDriver, find_chromium, serve_dashboard
from features import create_command
from inputs import (
    compute_example_scale,
    create_mixed_spectra,
    enlarge_image,
    save_cxf,
    save_multipage_tiff,
)
from playwright.sync_api import Page, sync_playwright
from repaint import TIME_MOVE_JS
from timing import measure_call, print_heading, print_row, wait_until_idle

import specrec_core as sr
from specrec_core import experiments


def write_tables(scale: int, directory: Path) -> dict[str, Path]:
    spectra = create_mixed_spectra(2_000 * scale)
    sr.write_spectra(spectra, directory / "s.csv")
    return {"CSV": directory / "s.csv", "CxF3": save_cxf(spectra, directory / "s.cxf")}


def time_commands(scale: int, directory: Path) -> Iterator[tuple[str, float]]:
    for name, table in write_tables(scale, directory).items():
        fit = "fit", table, "--camera", "nikon_d5100", "--method", "pseudoinverse"
        work = create_command(*fit, "-o", directory / "model.nc", "--overwrite")
        yield f"`specrec fit --camera`, {name}", measure_call(work, budget_seconds=0).seconds


def time_band_slider(page: Page, pid: int) -> float:
    page.get_by_role("button", name="One band").click()
    slider, times = page.locator(".setting-band input[type=range]"), []
    for band in (450, 600, 650):
        wait_until_idle(pid)
        times.append(slider.evaluate(TIME_MOVE_JS, [["image"], band]) / 1000)
    return median(times)


def time_page(scale: int, directory: Path) -> Iterator[tuple[str, float]]:
    chart = enlarge_image(experiments.load_example("chart"), compute_example_scale(scale / 2))
    uploads = [
        (f"Uploading spectra, {name}", "chart-spectra", table, f"{table.name}: {2_000 * scale}")
        for name, table in write_tables(scale, directory).items()
    ]
    photograph = save_multipage_tiff(chart, directory / "mine.tif")
    shown = "mine.tif, the chart's own photograph"
    uploads.append(("From a chart's upload to its cube", "chart-photo", photograph, shown))
    with sync_playwright() as playwright, serve_dashboard() as server:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=CHROMIUM_ARGS)
        for name, input_name, file, text in uploads:
            page = PageDriver(browser, f"{server.url}/?page=your-data").page
            page.get_by_text("Verification on 24 patches").first.wait_for()
            wait_until_idle(server.pid)
            start = time.perf_counter()
            page.locator(f".{input_name} input[type=file]").set_input_files(file)
            page.get_by_text(text).first.wait_for()
            yield name, time.perf_counter() - start
            if input_name == "chart-photo":
                yield "Moving the cube's band slider", time_band_slider(page, server.pid)
            page.close()


def main() -> None:
    print_heading("Work", "Usual size", "Ten times")
    for timings in (time_commands, time_page):
        with TemporaryDirectory() as small, TemporaryDirectory() as large:
            small_times, large_times = dict(timings(1, Path(small))), dict(timings(10, Path(large)))
        for name in small_times:
            print_row(name, f"{small_times[name]:.2f} s", f"{large_times[name]:.2f} s")
