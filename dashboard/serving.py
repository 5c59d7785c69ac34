"""The server's entry points: a view for each session, the warm-up, and process tuning."""

import gc
import logging
import os
import secrets
import signal
import sys
import threading
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

# If two threads import Dask at once, as xarray would make them, the imports can deadlock.
import dask.array  # noqa: F401
import panel as pn
from bokeh.settings import settings
from threadpoolctl import threadpool_limits
from tornado.websocket import WebSocketClosedError

import specrec_core as sr
from specrec_core._utils.progress import track_progress, watch_progress
from specrec_dashboard.pages.catalogue import PAGE_TITLES, import_page_class
from specrec_dashboard.runtime.memory import release_memory_soon, tune_memory
from specrec_dashboard.runtime.parcels import ROUTES
from specrec_dashboard.server.process import PROCESS
from specrec_dashboard.server.scheduler import Priority
from specrec_dashboard.shell import Dashboard

# Tasks of these priorities are postponed for so many seconds after a session is created.
_OPENING_SECONDS = {Priority.BACKGROUND: 0.5, Priority.PREFETCH: 3.0}
_WARM_UP_DELAY_SECONDS = 0.5  # a visitor who is waiting for the server arrives within this time


def create_session_view() -> pn.viewable.Viewable:
    """Return a new dashboard for the session's query. The host process is not tuned."""
    start_warm_up()
    for priority, seconds in _OPENING_SECONDS.items():
        PROCESS.scheduler.postpone_tasks(priority, seconds)
    arguments = pn.state.session_args or {}
    query = {key: values[-1].decode(errors="replace") for key, values in arguments.items()}
    return Dashboard(query).__panel__()


def start_warm_up() -> threading.Thread:
    """Once for each process: render each page's first view in the background."""
    if not PROCESS.warm_up_thread:
        PROCESS.is_warm = False
        PROCESS.warm_up_thread = threading.Thread(target=_render_first_views, daemon=True)
        PROCESS.warm_up_thread.start()
    return PROCESS.warm_up_thread


def _render_first_views() -> None:
    time.sleep(_WARM_UP_DELAY_SECONDS)
    PROCESS.scheduler.wait_for_priority_tasks(Priority.PREFETCH)
    first_slug, *other_slugs = PAGE_TITLES
    _render_first_view(first_slug)
    PROCESS.is_warm = True
    with watch_progress(lambda *_: PROCESS.scheduler.wait_for_priority_tasks(Priority.PREFETCH)):
        _load_bootstrap_kernel()
        for slug in track_progress("Warming up", other_slugs):
            _render_first_view(slug)


def _load_bootstrap_kernel() -> None:
    """The first view's search is small enough for NumPy, but that of a step from it is not."""
    chart = sr.load_reflectances("aces190")
    sr.Bootstrap(iterations=1000).fit(sr.Camera.gaussian().capture(chart), chart)


def _render_first_view(slug: str) -> None:
    with suppress(Exception):  # it is logged, and a visitor who opens the page sees it
        page = import_page_class(slug)()  # outside a session, a page renders at once
        for figure in page.drawn.values():
            PROCESS.results.pin_result(figure.call)


def serve(
    port: int, address: str, show: bool, origins: list[str], password: str | None, processes: int
) -> None:
    """Tune this process, and run a server in it until it is interrupted."""
    _tune_process()
    login: dict[str, Any] = {
        "basic_auth": {"visitor": password},  # Panel would take a bare string for a file name
        "cookie_secret": secrets.token_urlsafe(32),
        "login_template": str(Path(__file__).with_name("login.html")),  # Panel's loads remote fonts
    }
    local_origins = [
        f"{host}:{port}" for host in dict.fromkeys(["localhost", "127.0.0.1", address])
    ]
    server: Any = pn.serve(
        create_session_view,
        port=port,
        address=address,
        show=show,
        start=False,
        websocket_origin=[*local_origins, *origins],
        websocket_nodelay=True,
        title="specrec",
        extra_patterns=ROUTES,
        num_procs=processes,
        **(login if password else {}),
    )
    # The rest runs in each forked process. A thread would not have survived the fork.
    start_warm_up()
    pn.state.on_session_destroyed(lambda _: release_memory_soon())
    loop = server.io_loop.asyncio_loop
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: loop.call_soon_threadsafe(loop.stop))
    server.start()
    server.io_loop.start()
    PROCESS.tabs.clear()
    sys.stdout.flush()
    os._exit(0)  # a plain exit would wait for every visitor's work to end


def _tune_process() -> None:
    import scipy.linalg  # noqa: F401  # it brings a BLAS of its own, which the limit must see

    # Visitors and blocks of pixels already fill the cores, and BLAS threads would only contend.
    threadpool_limits(1)
    sys.setswitchinterval(0.001)  # at each message, the event loop waits so long for a busy thread
    tune_memory()
    gc.freeze()  # the modules stay, and scanning them would stall every visitor now and then
    gc.enable()
    settings.perform_document_validation.set_value(False)  # a tenth of the time to open a tab
    # BokehJS serialises a model in full in its first message, though the server created it.
    warnings.filterwarnings("ignore", "reference already known")
    logging.getLogger("asyncio").addFilter(_should_log)


def _should_log(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], WebSocketClosedError))
