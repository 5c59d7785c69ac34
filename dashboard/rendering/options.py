"""HoloViews' options, set quickly and safely from any thread."""

from copy import copy
from functools import cache
from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh

from specrec_dashboard.server.process import PROCESS

# With the import above, this lets `.opts` and `hv.opts.Curve` work without `hv.extension`.
hv.Store.set_current_backend(hv.Store.current_backend)


def apply_options[Figure: hv.core.Dimensioned](figure: Figure, **options: Any) -> Figure:
    """`figure.opts(**options)`. Objects with equal options share them, by HoloViews' `id`."""
    kind: Any = type(figure)
    key = kind, figure.id, repr(options)
    holders = PROCESS.option_holders
    with PROCESS.holoviews_lock:
        if key not in holders:
            holders[key] = _create_holder(figure, options)
        # The setter of `id` adds a weak reference to a list that HoloViews prunes without a lock,
        # also during garbage collection. A strong reference keeps the options alive instead.
        vars(figure).update(_id=holders[key].id, option_holder=holders[key])
    return figure


def _create_holder(figure: Any, options: dict[str, Any]) -> Any:
    """Return an empty object with the options of `figure`, updated with `options`."""
    kind: Any = type(figure)
    base = getattr(figure, "option_holder", None)
    if base is None or base.id != figure.id:
        base = copy(_create_empty(kind))
        base.id = figure.id
    holder = copy(_create_empty(kind))
    holder.id = figure.id
    holder.base = base  # keeps the id in the cache key from being reused
    return holder.opts(**options, backend="bokeh")


@cache
def _create_empty(kind: Any) -> Any:
    return kind([])
