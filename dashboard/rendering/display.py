"""The component that sends views to `display.js`, and receives the input on their figures."""

import json
from collections.abc import Callable
from importlib.resources import files
from typing import Any, ClassVar

import numpy as np
import panel as pn
import param

from specrec_dashboard.rendering.drawing import RenderedFigure
from specrec_dashboard.rendering.frame import Viewport
from specrec_dashboard.rendering.raster import Assets
from specrec_dashboard.rendering.view import View
from specrec_dashboard.server.session import Session

type Points = tuple[tuple[float, float], ...]

DRAG_TOOLS = {"Pan": "pan", "Draw a box": "box", "Draw freehand": "lasso"}

_MAX_BROWSER_BYTES = 40 * 2**20  # of assets; the least recently used are evicted
_MAX_POINTS = 200


def read_resources(*names: str) -> str:
    """Return the concatenated text of scripts or stylesheets of this package."""
    return "\n".join(files(__package__).joinpath(name).read_text("utf-8") for name in names)


PLAYER_SCRIPT = read_resources("busy.js", "interaction.js", "figure.js", "player.js")
PLAYER_STYLE = read_resources("player.css")


def describe_view(view: View, frame_ids: dict[str, str]) -> dict[str, Any]:
    """Return `view` as `Player.show` takes it."""
    return {"figures": frame_ids, "text": view.text, "is_pending": bool(view.next_stage)}


class Display(pn.custom.JSComponent):
    """Shows the figures with the given `keys`, and a view's text, in the elements of `markup`.

    `on_input(key, gesture, points)` gets each "tap", "drag", "outline" or "zoom" in data units.
    The figures are not part of the session's document, so the server makes no models for them.
    """

    markup = param.String(doc="HTML whose elements have `data-figure` or `data-text`.")
    ink = param.Dict({}, doc="The `default` colour of guides, and its `replacement` in a theme.")
    drag_tool = param.String("pan")
    active = param.Boolean(True)
    initial_message = param.Dict({}, doc="What a notebook shows without its kernel.")

    _esm = PLAYER_SCRIPT + read_resources("display.js")
    _stylesheets: ClassVar = [PLAYER_STYLE]

    def __init__(
        self,
        session: Session,
        keys: list[str],
        on_input: Callable[[str, str, Points], None],
        **params: Any,
    ) -> None:
        super().__init__(**{"sizing_mode": "stretch_width", "margin": 0} | params)
        self.on_prefetch: Callable[[dict[str, int]], None] = lambda _: None
        self._session, self._keys, self._on_input = session, keys, on_input
        self._latest: tuple[View, int, dict[str, int]] | None = None
        self._viewports: dict[str, Viewport] = {}
        self._browser_assets: dict[str, int] | None = None  # sizes; None until the browser asks
        self._sequence_number = 0
        self.on_msg(lambda event: self._receive_message(json.loads(event.data)))

    def show_view(
        self,
        view: View,
        context: int,
        positions: dict[str, int],
        outdated: dict[str, RenderedFigure],
    ) -> None:
        """`view` is that of the sliders' `positions`. `outdated` figures are shown dimmed."""
        self._latest = view, context, positions
        if self._browser_assets is not None:
            self._send_message(self._create_message("view", view, context, positions, outdated))
        elif self._session.is_served:
            self._session.set_pending(self, True)
        else:
            self.initial_message = self._create_message("view", view, context, positions, {})

    def send_prefetched_view(self, view: View, context: int, positions: dict[str, int]) -> None:
        self._send_message(self._create_message("prefetch", view, context, positions, {}))

    def _send_message(self, message: dict[str, Any]) -> None:
        self._send_msg(message)  # Panel's documented call, despite its underscore

    def _create_message(
        self,
        kind: str,
        view: View,
        context: int,
        positions: dict[str, int],
        outdated: dict[str, RenderedFigure],
    ) -> dict[str, Any]:
        figures = outdated | view.figures
        frames = {
            key: figures[key].frame.encode(self._viewports.get(key))
            for key in self._keys
            if key in figures
        }
        required = {key: data for frame in frames.values() for key, data in frame.assets.items()}
        missing, evicted = self._update_browser_assets(required)
        self._sequence_number += 1
        header = {
            "kind": kind,
            "sequence_number": self._sequence_number,
            "context": json.dumps([context, self._viewports]),
            "positions": positions,
            "view": describe_view(view, {key: frame.id for key, frame in frames.items()}),
            "outdated": list(frames.keys() - view.figures.keys()),
            "has_error": view.error is not None,
            "sizes": {asset_id: len(data) for asset_id, data in missing.items()},
            "evicted": evicted,
        }
        return {"header": json.dumps(header), "payload": b"".join(missing.values())}

    def _update_browser_assets(self, required: Assets) -> tuple[Assets, list[str]]:
        """Return the assets that the browser lacks, and the ids of those that it is to delete."""
        if (sizes := self._browser_assets) is None:
            return required, []
        missing = {key: data for key, data in required.items() if sizes.pop(key, None) is None}
        excess = sum(sizes.values()) + sum(map(len, required.values())) - _MAX_BROWSER_BYTES
        evicted = []
        while excess > 0 and sizes:
            evicted.append(next(iter(sizes)))
            excess -= sizes.pop(evicted[-1])
        sizes |= {asset_id: len(data) for asset_id, data in required.items()}
        return missing, evicted

    def _receive_message(self, message: dict[str, Any]) -> None:
        if message["kind"] == "prefetch":
            return self.on_prefetch(message["positions"])
        if message["kind"] == "reset":  # the browser lists the assets that it has
            self._browser_assets = {str(key): int(size) for key, size in message["sizes"].items()}
            self._viewports = {}
            self._show_latest_view()
            return self._session.set_pending(self, False)
        key, gesture = message["figure"], message["kind"]
        coordinates = np.array(message["points"], float).reshape(-1, 2)
        if key not in self._keys or not np.isfinite(coordinates).all():
            return
        step = len(coordinates) // _MAX_POINTS + 1
        points = tuple((x, y) for x, y in coordinates[::step].tolist())
        if gesture == "zoom":  # two opposite corners, or none at the figure's own limits
            self._viewports.pop(key, None)
            if points:
                (x0, y0), (x1, y1) = points
                self._viewports[key] = (x0, x1), (y0, y1)
            self._show_latest_view()
        self._on_input(key, gesture, points)

    def _show_latest_view(self) -> None:
        if self._latest:
            self.show_view(*self._latest, {})
