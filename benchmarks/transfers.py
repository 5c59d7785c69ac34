"""Upload and download times of a large file in Chromium, beside plain HTTP.

The page holds only an upload button and a FileDownloader, so that no reading or computing is timed.
"""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL
from tempfile import TemporaryDirectory
from urllib.request import urlopen

import panel as pn
from browser_driver import CHROMIUM_ARGS, PageDriver, find_chromium, find_free_port, run_server
from playwright.sync_api import Locator, sync_playwright
from timing import print_heading, print_row

from specrec_dashboard.runtime.parcels import ROUTES
from specrec_dashboard.widgets.controls import create_button
from specrec_dashboard.widgets.file_downloader import FileDownloader
from specrec_dashboard.widgets.text import Text
from specrec_dashboard.widgets.uploads import UploadControl


def create_page(cube: Path) -> pn.Column:
    line = Text()
    downloader = FileDownloader(line.set_text)
    upload = UploadControl(
        "Upload", "", lambda paths: paths[0].name, lambda name: line.set_text(f"Got {name}")
    )
    send = create_button("Download", lambda: downloader.send(cube, TemporaryDirectory()))
    return pn.Column(upload, send, downloader, line)


def write_random_file(path: Path, megabytes: int) -> Path:
    with path.open("wb") as file:
        file.writelines([os.urandom(10**6)] * megabytes)
    return path


@contextmanager
def poll_server(url: str) -> Iterator[list[float]]:
    """Request a small file ten times a second, and yield the list of latencies."""
    waits, done = [0.0], threading.Event()

    def send_requests() -> None:
        while not done.wait(0.1):
            start = time.perf_counter()
            urlopen(f"{url}/favicon.ico").close()
            waits.append(time.perf_counter() - start)

    (thread := threading.Thread(target=send_requests)).start()
    try:
        yield waits
    finally:
        done.set()
        thread.join()


def download_file(link: Locator) -> None:
    with link.page.expect_download() as started:
        link.click()
    assert started.value.path().stat().st_size == 620 * 10**6
    started.value.delete()


@contextmanager
def time_transfer(name: str, url: str) -> Iterator[None]:
    with poll_server(url) as waits:
        start = time.perf_counter()
        yield
        seconds = time.perf_counter() - start
    print_row(name, f"{seconds:.1f} s", f"{1e3 * max(waits):.0f} ms")


def main() -> None:
    print_heading("Transfer", "Time", "Longest wait of another visitor")
    with sync_playwright() as playwright, TemporaryDirectory() as directory:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=CHROMIUM_ARGS)
        cube, port = write_random_file(Path(directory, "cube.bin"), 620), find_free_port()
        tests = {"PYTHONPATH": str(Path(__file__).parents[1] / "tests")}
        command = [sys.executable, __file__, str(port), cube]
        with run_server(command, port, env=os.environ | tests) as server:
            tab = PageDriver(browser, server.url)
            with time_transfer("Download of 620 MB", server.url):
                download_file(tab.page.get_by_role("button", name="Download"))
            for megabytes in (40, 400):
                photograph = write_random_file(Path(directory, f"{megabytes}.tif"), megabytes)
                with time_transfer(f"Upload of {megabytes} MB", server.url):
                    tab.page.locator("input[type=file]").set_input_files(photograph)
                    tab.page.get_by_text(f"Got {photograph.name}").wait_for()
        Path(directory, "favicon.ico").touch()
        port = find_free_port()
        plain = [sys.executable, "-m", "http.server", str(port), "-b", "127.0.0.1", "-d", directory]
        with run_server(plain, port, DEVNULL) as server:
            link = PageDriver(browser, server.url).page.get_by_role("link", name=cube.name)
            with time_transfer("The same download from `python -m http.server`", server.url):
                download_file(link)


if __name__ == "__main__":
    port = sys.argv[1]
    pn.serve(
        lambda: create_page(Path(sys.argv[2])),
        port=int(port),
        address="127.0.0.1",
        websocket_origin=f"127.0.0.1:{port}",
        extra_patterns=ROUTES,
        show=False,
        verbose=False,
    )
