import pytest
from browser_driver import CHROMIUM_ARGS, PageDriver, find_chromium, serve_dashboard


@pytest.fixture(scope="package")
def browser():
    if not (chromium := find_chromium()):
        pytest.skip("no Chromium on the PATH, and SPECREC_CHROMIUM is not set")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_ARGS)


@pytest.fixture(scope="package")
def server(browser, tmp_path_factory):
    path = tmp_path_factory.mktemp("server") / "log"
    with path.open("w") as log, serve_dashboard(log=log) as process:
        yield process
    assert "Traceback" not in path.read_text(), path.read_text()


@pytest.fixture
def open_dashboard(browser, server):
    """Open the dashboard at a query. A script error or an external request fails the test."""
    tabs = []

    def open_tab(query="", url=None):
        tabs.append(PageDriver(browser, f"{url or server.url}/{query}"))
        return tabs[-1]

    yield open_tab
    for tab in tabs:
        tab.page.close()
    assert [(tab.errors, tab.external_requests) for tab in tabs] == [([], [])] * len(tabs)
