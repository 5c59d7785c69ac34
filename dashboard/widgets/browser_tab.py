"""Component for the browser tab's state: its secret, URL, history and connection."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import panel as pn
import param

from specrec_dashboard.rendering.display import read_resources
from specrec_dashboard.server.session import get_session

_HEARTBEAT_INTERVAL_MS = 2000

CONNECTION_NOTICE_CSS = """
.connection-lost {
  margin-top: 20vh; padding: 1rem 1.5rem; border: 0; border-radius: 6px; outline: 0;
  font-size: 1.1rem; color: #fff; background: #b3261e;
}
.connection-lost::backdrop { background: #0007 }
"""


class BrowserTab(pn.custom.JSComponent):
    """Calls `on_open(message)` once the tab has loaded, and `on_navigate` on Back or Forward.

    A message has the `link` and its `private` choices. The first also has the tab's `secret`, and
    whether it `had_uploads`. When the heartbeat stops, the tab shows a notice and then reloads.
    """

    address = param.Dict({}, doc="The `link`, its `private` choices, and the `navigation_count`.")
    processed_inputs = param.Integer(doc="The number of inputs whose work has all been sent.")
    has_uploads = param.Boolean()
    heartbeat = param.Integer()

    _esm = read_resources("busy.js") + Path(__file__).with_suffix(".js").read_text("utf-8")

    def __init__(
        self, on_open: Callable[[dict], None], on_navigate: Callable[[dict], None]
    ) -> None:
        super().__init__(margin=0, height=0)
        self._on_open, self._on_navigate, self._session = on_open, on_navigate, get_session()
        self._navigation_count = 0
        self.on_msg(lambda event: self._receive_message(event.data))
        if document := pn.state.curdoc:
            # Bokeh's own reconnection stops after 30 seconds, and its session expires.
            document.config.update(
                reconnect_session=False, notify_connection_status=False, notifications=None
            )

    def set_address(self, link: str, private: dict[str, Any]) -> None:
        self.address = {
            "link": link,
            "private": private,
            "navigation_count": self._navigation_count,
        }

    def _receive_message(self, message: dict[str, Any]) -> None:
        if "input_count" in message:
            self._session.call_when_idle(lambda: self._acknowledge_inputs(message["input_count"]))
        elif "secret" not in message:
            if message["navigation_count"] > self._navigation_count:
                self._navigation_count = message["navigation_count"]
                self._on_navigate(message)
        elif pn.state.curdoc and not self.heartbeat:
            self.heartbeat = 1
            pn.state.curdoc.add_periodic_callback(self._send_heartbeat, _HEARTBEAT_INTERVAL_MS)
            self._on_open(message)

    def _acknowledge_inputs(self, input_count: int) -> None:
        has_uploads = bool(self._session.storage.upload_directories)
        self.param.update(processed_inputs=input_count, has_uploads=has_uploads)

    def _send_heartbeat(self) -> None:
        self.heartbeat += 1
