"""Fast construction of HoloViews elements for a live figure, by copying a prototype.

Copies of one element are one target to HoloViews' links, so a plot that a user calls makes none.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import holoviews as hv
import numpy as np
from holoviews.core.data import disable_pipeline

from specrec_core._utils.progress import watch_progress
from specrec_dashboard.server.process import PROCESS

# The constructors of these derive nothing from the values.
_SIMPLE_ELEMENTS = hv.Curve, hv.Area, hv.Scatter, hv.Points, hv.Labels, hv.Rectangles, hv.Segments
_is_live = ContextVar("is live", default=False)


@contextmanager
def use_live_elements() -> Iterator[None]:
    """Within it, one thread at a time uses HoloViews, which keeps no record of the calls."""
    no_checkpoints = watch_progress(lambda *_: None)  # a paused task must not hold the lock
    with PROCESS.holoviews_lock, disable_pipeline(), _is_live.set(True), no_checkpoints:
        yield


def create_element(kind: Any, data: Any, **params: Any) -> Any:
    """`kind(data, **params)`, where any `kdims` and `vdims` are lists of Dimensions."""
    dimensions = [*params.get("kdims", kind.kdims), *params.get("vdims", kind.vdims)]
    if not _is_live.get() or (columns := _convert_to_columns(kind, data, dimensions)) is None:
        return kind(data, **params)
    dimension_keys = [(dimension.name, dimension.label, dimension.unit) for dimension in dimensions]
    axes = [np.asarray(axis, float).tobytes() for axis in data[:2] if issubclass(kind, hv.Image)]
    key = kind, params.get("group"), params.get("label"), *dimension_keys, *axes
    prototypes = PROCESS.element_prototypes
    if key not in prototypes:
        prototypes[key] = kind(data, **params)
        prototypes[key].data = None
    instance = object.__new__(kind)  # `copy` would make a new record of how the element was made
    vars(instance).update(vars(prototypes[key]), data=columns)
    return instance


def _convert_to_columns(kind: Any, data: Any, dimensions: list[hv.Dimension]) -> Any:
    """Return `data` as the element would store it, or None if HoloViews must convert it."""
    if issubclass(kind, hv.Contours):
        return data if data and isinstance(data[0], dict) else None
    is_plain = kind in (*_SIMPLE_ELEMENTS, hv.Image, hv.RGB) and isinstance(data, tuple)
    if not is_plain or len(data) != len(dimensions):
        return None
    return {
        dimension.name: np.asarray(values)
        for dimension, values in zip(dimensions, data, strict=True)
    }
