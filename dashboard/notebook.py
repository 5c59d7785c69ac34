"""Notebook initialisation for the plots and the pages."""

import warnings
from typing import Any

import holoviews as hv
import panel as pn
import panel_material_ui  # noqa: F401  # its components must exist before the extension loads
from panel.io.resources import jupyter_endpoint_available


def start_notebook() -> None:
    """Load the scripts that figures and pages need, from this machine and not from the web.

    JupyterLab serves them itself, so a saved notebook holds only its figures. Elsewhere, as in
    VS Code or nbconvert, they go into the notebook, which adds about 9 MB.
    """
    warnings.filterwarnings("ignore", "IProgress not found")  # about a bar that we never show
    inline = not jupyter_endpoint_available()
    pn.extension(inline=inline)
    hv.extension("bokeh", inline=inline, logo=False)
    if inline:
        pn.config.design = None  # Material's would put its 2 MB of script around every figure
        hv.Store.set_display_hook("html+js", hv.core.dimension.LabelledData, _display_with_panel)


def _display_with_panel(figure: Any) -> Any:
    """HoloViews' own display would leave Panel's stylesheets on the web."""
    from IPython import get_ipython

    return get_ipython().display_formatter.format(pn.panel(figure))
