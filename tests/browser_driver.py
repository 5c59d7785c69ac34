"""Server and Chromium helpers for the browser tests and the benchmarks."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

SPECREC_COMMAND = [sys.executable, "-m", "specrec_dashboard.cli"]
CHROMIUM_ARGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
]
CHROMIUM_ARGS += ["--disable-component-update", "--disable-sync"]
_POLL_MS = 50  # ms; asking at every frame would take the processor from the server
TIMEOUT_MS = 240_000  # a first run compiles the kernels, and the machine may be busy


def find_chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    return os.environ.get("SPECREC_CHROMIUM") or next(filter(None, map(shutil.which, names)), None)


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def run_server(command, port, log=None, **options):
    """Run a server until the block ends. Yields its process, which has its address as `url`."""
    process = subprocess.Popen(command, stdout=log, stderr=log, **options)
    try:
        for _ in range(1200):
            assert process.poll() is None, "the server stopped"
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        process.url = f"http://127.0.0.1:{port}"
        yield process
    finally:
        process.terminate()
        process.wait(30)


def serve_app(path, *arguments):
    """Run `panel serve` on the app at `path`."""
    port = find_free_port()
    command = [sys.executable, "-m", "panel", "serve", path, "--address", "127.0.0.1"]
    command += ["--port", str(port), "--allow-websocket-origin", f"127.0.0.1:{port}"]
    return run_server([*command, *arguments], port)


def serve_dashboard(*arguments, **options):
    port = find_free_port()
    return run_server(
        [*SPECREC_COMMAND, "serve", "--no-browser", "--port", str(port), *arguments],
        port,
        **options,
    )


@contextmanager
def run_busy_processes(process_count):
    """Keep `process_count` processes busy until the block ends."""
    command = [sys.executable, "-c", "while True: pass"]
    processes = [subprocess.Popen(command) for _ in range(process_count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


class PageDriver:
    """One browser tab. It records script errors, and requests that leave the machine."""

    def __init__(self, browser, url, size=(1366, 768)):
        self.page = browser.new_page(viewport={"width": size[0], "height": size[1]})
        self.page.set_default_timeout(TIMEOUT_MS)
        self.errors, self.external_requests = [], []
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.route(lambda url: not url.startswith("http://127.0.0.1"), self._block_request)
        self.page.goto(url)

    def _block_request(self, route):
        self.external_requests.append(route.request.url)
        route.abort()

    def read_column(self, figure, layer, name):
        """Return column `name` of each visible layer whose label or type is `layer`."""
        self.page.wait_for_function(_GET_FIGURE_JS, arg=figure, polling=_POLL_MS)
        return self.page.evaluate(
            f"""([figure, layer, name]) => ({GET_SUBPLOTS_JS})(figure)
                .flatMap(panel => panel.renderers)
                .filter(drawn => drawn.visible && drawn.name == layer)
                .map(drawn => drawn.data_source.data[name]).filter(column => column)
                .map(column => Array.from(
                    column, row => typeof row == "object" ? Array.from(row) : row))""",
            [figure, layer, name],
        )

    def wait_until_painted(self, figure):
        view = (
            f"name => {{ const f = ({_GET_FIGURE_JS})(name); return f && Bokeh.index.find_one(f) }}"
        )
        finished = f"name => ({view})(name)?.has_finished()"
        self.page.wait_for_function(finished, arg=figure, polling=_POLL_MS)

    def find_control(self, name):
        return self.page.locator(f".setting-{name}:visible")

    def press_slider_keys(self, name, *keys):
        """Move a slider with the keyboard."""
        handle = self.find_control(name).locator("input")
        for key in keys:
            handle.press(key)

    def choose_option(self, name, option):
        self.find_control(name).get_by_role("combobox").click()
        self.find_options().get_by_text(option, exact=True).click()

    def find_options(self):
        return self.page.locator(".MuiMenuItem-root:visible")

    def click_button(self, label):
        self.page.get_by_role("button", name=label).filter(visible=True).click()

    def tap(self, figure, x_fraction, y_fraction, panel=0):
        """Tap one of a figure's panels at these fractions of its width and height."""
        self.page.mouse.click(*self.locate_point(figure, x_fraction, y_fraction, panel))

    def locate_point(self, figure, x_fraction, y_fraction, panel=0):
        """Scroll a panel into view, and return the window coordinates of these fractions of it."""
        self.wait_until_painted(figure)
        box = self.page.evaluate(
            f"""([name, panel]) => {{
                const element = Bokeh.index.find_one(({GET_SUBPLOTS_JS})(name)[panel]).el
                element.scrollIntoView({{block: "nearest"}})
                return element.getBoundingClientRect().toJSON()
            }}""",
            [figure, panel],
        )
        return box["x"] + x_fraction * box["width"], box["y"] + y_fraction * box["height"]

    def drag(self, name, *fractions):
        """Drag a slider's handle through these fractions of its rail, and release it."""
        rail, thumb = (
            self.find_control(name).locator(f".MuiSlider-{part}").bounding_box()
            for part in ("rail", "thumb")
        )
        self.page.mouse.move(thumb["x"] + thumb["width"] / 2, rail["y"])
        self.page.mouse.down()
        for fraction in fractions:
            self.page.mouse.move(rail["x"] + fraction * rail["width"], rail["y"], steps=3)
        self.page.mouse.up()

    def capture_state(self):
        """Return all that the page shows: text, controls, computed styles and the figures' data."""
        return self.page.evaluate(_CAPTURE_STATE_JS) | {"link": self.get_query()}

    def get_query(self):
        """Return the query parameters in the address bar."""
        return dict(parse_qsl(urlsplit(self.page.url).query))

    def get_answer(self):
        self.page.locator(".answer:visible", has_text=re.compile(".")).wait_for()
        return self.page.locator(".answer:visible").inner_text()

    def wait_until(self, check):
        """Wait until `check()` is true."""
        deadline = time.monotonic() + TIMEOUT_MS / 1000
        while not check():
            assert time.monotonic() < deadline, "the condition did not become true"
            self.page.wait_for_timeout(200)

    def wait_until_idle(self):
        """Wait until every input has been processed and its result painted."""
        is_idle = "document.documentElement.dataset.busy == 'false'"
        self.page.wait_for_function(is_idle, polling=_POLL_MS)


_CAPTURE_STATE_JS = Path(__file__).with_name("capture_state.js").read_text("utf-8")
_GET_FIGURE_JS = """name => window.Bokeh?.documents.flatMap(doc => [...doc.all_models]).findLast(
    model => model.name == name || model.tags?.includes(name))"""
GET_SUBPLOTS_JS = f"""name => [...({_GET_FIGURE_JS})(name)?.references() ?? []].filter(
    model => ["Plot", "Figure"].includes(model.type))"""
