"""What each entry point imports. The layers themselves are import-linter's contracts."""

import json
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
TOOLKITS = "_kernels", "methods.auto", "methods.networks", "serialization", "calibration", "io"
CAPTURE_FIT_PREDICT_SCORE = """
import specrec_core as sr
chart, camera = sr.load_reflectances("aces190"), sr.load_camera(illuminant="D65", noise=0.01)
responses = camera.capture(chart)
model = sr.Pseudoinverse(gamma="auto").fit(responses, chart)
estimate = model.predict(responses)
model.score(responses, chart), sr.rmse(estimate, chart), sr.colour_accuracy(estimate, chart)
"""
RENDER_FIRST_FIGURE = """
from specrec_dashboard import pages, serving
page = pages.BootstrapPage(active=False)
page.plan_stages(page.capture_settings())[0]["plateaus"].render(page.settings.results)
"""


def list_imported_modules(script):
    script += "\nimport json, sys; print(json.dumps(list(sys.modules)))"
    return set(json.loads(subprocess.check_output([sys.executable, "-c", script])))


def test_core_imports_no_toolkit_and_no_numba():
    modules = list_imported_modules(CAPTURE_FIT_PREDICT_SCORE)
    assert "specrec_core.camera" in modules
    assert not modules & {"numba", *(f"specrec_core.{name}" for name in TOOLKITS)}


def test_first_figure_imports_no_other_page_and_no_numba():
    modules = list_imported_modules(RENDER_FIRST_FIGURE)
    assert "specrec_dashboard.pages.bootstrap" in modules
    pages = "fidelity", "methods", "light", "design", "your_data"
    assert not modules & {f"specrec_dashboard.pages.{name}" for name in pages}
    assert not modules & {"numba", "specrec_core.methods.auto", "specrec_core.calibration"}


def test_shell_defines_the_components_of_every_page():
    script = """
import panel as pn, param
from specrec_dashboard import pages, shell
before = set(param.descendents(pn.custom.ReactiveESM))
pages.PAGES
assert set(param.descendents(pn.custom.ReactiveESM)) == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_plots_namespace_loads_bokeh_backend():
    assert "holoviews.plotting.bokeh" in list_imported_modules("import specrec_dashboard.plots")


def test_no_widget_is_changed_without_document_lock():
    """Panel loses a browser's change that arrives during an unlocked `hold` or coroutine."""
    pattern = re.compile(r"async def|io\.hold|io\.unlocked")
    paths = (ROOT / "dashboard").rglob("*.py")
    unlocked = [path.name for path in paths if pattern.search(path.read_text("utf-8"))]
    assert unlocked == ["parcels.py"]  # an HTTP handler, which has no widgets
