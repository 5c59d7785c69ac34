"""Plot functions, which convert the Dataset of an experiment to a HoloViews object."""

import lazy_loader

# It loads HoloViews' Bokeh backend, so that a script can call `.opts` on elements of its own.
from specrec_dashboard.rendering import options  # noqa: F401

# The stub __init__.pyi lists the names. Each is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
