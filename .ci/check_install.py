"""Check an installed `specrec`: it has the lessons and the network, and serves live pages."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from browser_driver import CHROMIUM_ARGS, PageDriver, find_chromium, find_free_port, run_server
from playwright.sync_api import sync_playwright

specrec, port = sys.argv[1], find_free_port()
with TemporaryDirectory() as directory, sync_playwright() as playwright:
    subprocess.run([specrec, "notebooks", "lessons"], cwd=directory, check=True)
    assert len(list(Path(directory, "lessons").glob("*.ipynb"))) == 7
    network = "import specrec_core as sr; sr.pretrained_network(sr.load_camera(illuminant='D65'))"
    subprocess.run([Path(specrec).with_name("python"), "-c", network], cwd=directory, check=True)
    with run_server(
        [specrec, "serve", "--no-browser", "--port", str(port)], port, cwd=directory
    ) as server:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=CHROMIUM_ARGS)
        tab = PageDriver(browser, server.url)
        tab.wait_until_painted("plateaus")
        for slider in ("filters", "bits", "iterations", "gamma"):
            before = tab.read_column("plateaus", "Curve", "rms")
            tab.press_slider_keys(slider, "End" if slider == "gamma" else "ArrowLeft")
            tab.wait_until(lambda: tab.read_column("plateaus", "Curve", "rms") != before)  # noqa: B023
        assert (tab.errors, tab.external_requests) == ([], [])
        print("The installed dashboard answers:", tab.get_answer())
