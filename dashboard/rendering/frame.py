"""A figure as the bytes that `player.js` applies: changes to a template, or an HTML table."""

import json
import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import holoviews as hv
import numpy as np

from specrec_dashboard.rendering.figure_template import find_template
from specrec_dashboard.rendering.raster import Assets, Limits, Raster, add_asset
from specrec_dashboard.rendering.table import format_table
from specrec_dashboard.server.calls import Given

type Viewport = tuple[Limits, Limits]


@dataclass(frozen=True)
class EncodedFrame:
    """`assets[id]` is lines of JSON: a header, and then the changes of one model on each line."""

    id: str
    assets: Assets  # with every asset that the frame refers to


class Frame:
    """`givens` are the uploads that `figure` was computed from."""

    def __init__(self, figure: Any, givens: Collection[Given] = ()) -> None:
        self._assets: Assets = {}
        self._lines: list[str] = []
        self._rasters: dict[str, tuple[Raster, Viewport]] = {}
        if isinstance(figure, hv.Table):
            self._header = {"table": format_table(figure)}
        else:
            template, changes = find_template(figure, givens)
            self._header, self._assets = {"template": template.id}, dict(template.assets)
            for model_id, properties in changes.items():
                if "raster" in properties:
                    self._rasters[model_id] = properties["raster"]
                else:
                    self._lines.append(_encode_line(model_id, properties))
        self._default = self._encode_viewport(None)
        self.nbytes = sum(map(len, self._default.assets.values()))

    def encode(self, viewport: Viewport | None = None) -> EncodedFrame:
        """Images are cropped to `viewport`, or else to the figure's own limits."""
        return self._encode_viewport(viewport) if viewport and self._rasters else self._default

    def _encode_viewport(self, viewport: Viewport | None) -> EncodedFrame:
        assets = dict(self._assets)
        images = [
            json.dumps({"model": model_id, "image": raster.encode(*viewport or limits, assets)})
            for model_id, (raster, limits) in self._rasters.items()
        ]
        header = json.dumps(self._header | {"assets": list(assets)})
        text = "\n".join([header, *self._lines, *images])
        return EncodedFrame(add_asset(assets, "t", text.encode()), assets)


def _encode_line(model_id: str, properties: dict[str, Any]) -> str:
    values = {name: _serialise(value) for name, value in properties.items()}
    return json.dumps({"model": model_id, "set": values}, separators=(",", ":"))


def _serialise(value: Any) -> Any:
    """Return `value` in Bokeh's wire format. Bokeh's own Serializer is several times slower."""
    if hasattr(value, "dtype"):  # an array or a scalar of NumPy or pandas
        value = np.asarray(value)
        is_json = value.dtype.kind in "biuUT" or (
            value.dtype.kind == "f" and np.isfinite(value).all()
        )
        return value.tolist() if is_json else _serialise(value.tolist())
    if isinstance(value, dict):
        entries = [[_serialise(key), _serialise(item)] for key, item in value.items()]
        return {"type": "map", "entries": entries}
    if isinstance(value, list | tuple):
        return [_serialise(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "number", "value": "nan" if math.isnan(value) else f"{value:+}"}
    return value
