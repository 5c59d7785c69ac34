import os
import shutil
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest
from browser_driver import GET_SUBPLOTS_JS, PageDriver, find_free_port, run_server

import specrec_core as sr
from specrec_core import experiments
from specrec_dashboard.pages import Settings

(LESSON,) = (Path(__file__).parents[2] / "notebooks").glob("1-*.ipynb")


def compute_expected_estimates(filters):
    camera, chart = sr.Camera.gaussian(filters, bits=12), sr.load_reflectances("aces190")
    examples = experiments.example_patches(sr.load_reflectances(*Settings().held_out))
    return sr.Pseudoinverse().fit(camera.capture(chart), chart).predict(camera.capture(examples))


EXPLORER_CODE = """
import dask.array, xarray as xr
import specrec_core as sr
from specrec_dashboard import plots
from specrec_dashboard.notebook import start_notebook
start_notebook()
# Synthetic: 100 megapixels, whose reflectance rises from 0 at the left to 1 at the right.
ramp = dask.array.arange(10_000, chunks=1000) / 10_000
values = dask.array.broadcast_to(ramp[:, None], (10_000, 10_000, 31), (1000, 1000, 31))
explorer = plots.explore(xr.DataArray(values, {"wavelength": sr.VISIBLE}, ("y", "x", "wavelength")))
explorer
"""


@pytest.fixture(scope="module")
def lab(browser, tmp_path_factory):
    directory, port = tmp_path_factory.mktemp("lab"), find_free_port()
    shutil.copy(LESSON, directory)
    exploring = nbformat.read(LESSON, as_version=4)
    exploring.cells = [nbformat.v4.new_code_cell(EXPLORER_CODE)]
    nbformat.write(exploring, directory / "exploring.ipynb")
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"]
    command += [f"--port={port}", "--IdentityProvider.token=lesson", "--expose-app-in-browser"]
    command += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    private = {
        f"JUPYTER_{kind}_DIR": str(directory / kind) for kind in ("CONFIG", "RUNTIME", "DATA")
    }
    with run_server(command, port, cwd=directory, env=os.environ | private) as server:
        server.directory = directory
        yield server


@pytest.fixture
def run_notebook(browser, lab):
    """Open and run a notebook. A script error or an external request fails the test."""
    tabs = []

    def open_and_run(name):
        tabs.append(tab := PageDriver(browser, f"{lab.url}/lab/tree/{name}?token=lesson&reset"))
        tab.page.get_by_text("| Idle").wait_for()
        tab.page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        return tab

    yield open_and_run
    for tab in tabs:
        tab.page.close()
        assert (tab.errors, tab.external_requests) == ([], [])


def test_slider_redraws_in_jupyterlab_and_notebook_stays_small(run_notebook, lab):
    tab = run_notebook(LESSON.name)

    def shows_estimates(filters):
        drawn = tab.read_column("estimates", "Curve", "reflectance")[3:6]
        return len(drawn) and np.allclose(drawn, compute_expected_estimates(filters))

    tab.wait_until(lambda: shows_estimates(3))
    tab.press_slider_keys("filters", "ArrowRight", "ArrowRight")
    tab.wait_until(lambda: shows_estimates(5))
    bare_figure = tab.page.locator(".jp-OutputArea .bk-Figure").first
    tab.page.evaluate("jupyterapp.shell.currentWidget.content.scrollToItem(2)")
    tab.wait_until(lambda: bare_figure.bounding_box()["height"] > 150)
    tab.page.evaluate("jupyterapp.shell.currentWidget.context.save()")
    assert LESSON.stat().st_size < (lab.directory / LESSON.name).stat().st_size < 3e6


def test_explorer_handles_taps_boxes_and_zoom_on_lazy_cube(run_notebook):
    tab = run_notebook("exploring.ipynb")
    tab.page.get_by_text("Tap for a spectrum").wait_for()

    def read_first_values():
        return [curve[0] for curve in tab.read_column("cube-spectra", "Curve", "reflectance")]

    tab.tap("cube", 0.5, 0.5)
    tab.wait_until(lambda: read_first_values() == pytest.approx([0.5], abs=0.01))
    tab.page.mouse.move(*tab.locate_point("cube", 0.5, 0.5, panel=1))
    tab.page.keyboard.down("Control")
    for _ in range(3):
        tab.page.mouse.wheel(0, -500)
    tab.page.keyboard.up("Control")
    band = f"({GET_SUBPLOTS_JS})('cube')[1].renderers[0].data_source.data"
    tab.wait_until(lambda: tab.page.evaluate(f"{band}.dw[0] / {band}.image[0].shape[1]") < 8)
    tab.click_button("Draw a box")
    tab.wait_until(
        lambda: (
            tab.page.evaluate(f"({GET_SUBPLOTS_JS})('cube')[0].toolbar.active_drag.type")
            != "PanTool"
        )
    )
    tab.page.mouse.move(*tab.locate_point("cube", 0.45, 0.45))
    tab.page.mouse.down()
    tab.page.mouse.move(*tab.locate_point("cube", 0.55, 0.55), steps=4)
    tab.page.mouse.up()
    tab.wait_until(lambda: read_first_values() == pytest.approx([0.5, 0.5], abs=0.01))
