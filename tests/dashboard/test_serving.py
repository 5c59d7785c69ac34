import asyncio
import os
import socket
import subprocess
import sys
import threading

import numpy as np
import panel as pn
import pytest
from browser_driver import SPECREC_COMMAND

from specrec_dashboard import serving
from specrec_dashboard.pages import DesignPage
from specrec_dashboard.server.calls import Call
from specrec_dashboard.server.process import PROCESS
from specrec_dashboard.server.result_cache import ResultCache
from specrec_dashboard.shell import Dashboard
from specrec_dashboard.widgets.jobs import Job
from specrec_dashboard.widgets.uploads import MAX_UPLOAD_BYTES, UploadControl


def test_markdown_with_link_renders():
    """With linkify-it-py 3 it raises, and a page that has any Markdown stays blank."""
    model = pn.pane.Markdown("See https://example.org and [this](a.html).").get_root()
    assert model.text.count("href") == 2


def test_session_does_not_tune_host_process():
    script = """
import gc, logging, signal, sys
from bokeh.settings import settings
from threadpoolctl import threadpool_info

def get_process_state():
    yield gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(), sys.getswitchinterval()
    yield signal.getsignal(signal.SIGTERM), logging.getLogger("asyncio").filters[:]
    yield settings.perform_document_validation(), threadpool_info()[0]["num_threads"]

import numpy
before = list(get_process_state())
from specrec_dashboard import serving
assert "dask.array" in sys.modules  # before any thread can import it
from specrec_dashboard.runtime import memory
memory._GLIBC = object()  # any call to the allocator now fails
serving.PAGE_TITLES = {"bootstrap": "Bootstrap"}
serving.create_session_view()
serving.start_warm_up().join()
assert list(get_process_state()) == before
serving.threadpool_limits(1)
assert list(get_process_state()) != before, "this test cannot detect a BLAS limit"
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", script], check=True, env=environment)


def test_tuned_process_limits_every_blas_library():
    script = """
from threadpoolctl import threadpool_info
from specrec_dashboard import serving
assert {library["num_threads"] for library in threadpool_info()} == {2}
serving._tune_process()
import scipy.linalg
assert {library["num_threads"] for library in threadpool_info()} == {1}
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", script], check=True, env=environment)


def test_first_view_is_pinned_with_its_inputs(monkeypatch):
    monkeypatch.setattr(PROCESS, "results", results := ResultCache(megabytes=100))
    results[other := Call(np.zeros, 10)]
    serving._render_first_view("design")
    results.clear()
    page = DesignPage(only=["grid"], active=False)
    drawing = page.plan_stages(page.capture_settings())[0]["grid"]
    assert drawing in results and drawing.study in results
    assert other not in results


def test_busy_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        command = [*SPECREC_COMMAND, "serve", "--no-browser", "--port", str(port)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert f"Port {port} is in use" in result.stderr and "Traceback" not in result.stderr


def test_link_cannot_import_method():
    dashboard = Dashboard({"method": "this:s", "filters": "5"})
    assert "this" not in sys.modules
    assert dashboard.get_link() == "?page=bootstrap&filters=5"


def test_lesson_link_keeps_default_and_leaving_shows_controls():
    dashboard = Dashboard({"lesson": "filters", "page": "bootstrap", "hide": "gamma,more,bits"})
    assert dashboard.settings.filters == 3
    dashboard.settings.filters = 7
    assert "filters=7" in dashboard.get_link()
    dashboard._tabs.active = 4
    assert dashboard.get_link() == "?page=design&hide=bits"


def test_rejected_link_setting_is_reset_alone():
    dashboard = Dashboard()
    dashboard.open_link({"camera": "designed", "bits": "6"})
    assert dashboard.get_link() == "?page=bootstrap&bits=6"
    assert "camera could not be used" in dashboard._note.object


def test_cancel_drops_result_of_blocked_job():
    job, release, results = Job(), threading.Event(), []

    async def start_and_cancel():
        job.start(release.wait, results.append)
        job.cancel()
        assert not job.is_running and "Cancelled." in job[0].object
        release.set()
        await asyncio.sleep(0.1)

    asyncio.run(start_and_cancel())
    assert not results


def test_chunked_upload_arrives_under_safe_names():
    received = {}
    upload = UploadControl(
        "Files", "", lambda paths: {p.name: p.read_bytes() for p in paths}, received.update, True
    )
    upload._receive_message(
        {"files": [{"name": "../a.csv", "size": 5}, {"name": "b.csv", "size": 1}]}
    )
    for chunk in (b"abc", b"de", b"f"):
        upload._receive_message({"chunk": chunk})
    assert received == {"_a.csv": b"abcde", "b.csv": b"f"}


@pytest.mark.parametrize(
    ("sizes", "problem"),
    [
        ([0], "is empty"),
        ([MAX_UPLOAD_BYTES + 1], "1024 MB at most"),
        ([1, 1], "one file"),
        ([2], "changed"),
    ],
)
def test_invalid_upload_is_rejected_with_cause(sizes, problem):
    upload = UploadControl("File", "", pytest.fail, pytest.fail)
    upload._receive_message({"files": [{"name": "a.csv", "size": size} for size in sizes]})
    upload._receive_message({"chunk": b"abc"})
    assert problem in upload[1].object
