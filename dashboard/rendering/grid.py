"""Bokeh figures of fixed sizes, rearranged to fill the width of any screen in their proportions."""

from typing import Any

from bokeh.models import Axis, Grid, HoverTool
from bokeh.models.annotations.legends import ColorBar
from bokeh.models.ui.panes import Pane
from bokeh.models.widgets.markups import Div

_TITLE_PX, _BAR_PX = 25, 74  # pixels for the title above an image, and for a colour bar beside it
_WRAP_WIDTH_PX = 450  # the width in pixels under which a row of figures wraps
_ROOT_STYLE = """:host { display: flex; flex-direction: column; width: auto; height: auto;
    container-type: inline-size }"""


def arrange_figures(figures: list[Any], columns: int) -> tuple[Pane, Div]:
    """Arrange figures in rows of `columns`, or one alone if that is 0, under an empty heading."""
    heading = Div(render_as_text=True, visible=False, margin=0, disable_math=True)
    heading.styles = {"font-size": "0.75rem"}
    bar = any(_has_colour_bar(figure) for figure in figures)
    css = f"""
        :host {{ display: grid; flex: 1; width: 100%; box-sizing: border-box;
            padding-right: {_BAR_PX * bar}px;
            grid-template-columns: repeat({columns or 1}, minmax(0, 1fr)); gap: 0 6px }}
        @media (width >= 1600px) {{ :host {{ --small-text: 13px; --large-text: 14px }} }}
        @media (width >= 1850px) {{ :host {{ --small-text: 15px; --large-text: 16px }} }}"""
    if columns > 2 and len(figures) == 2 * columns and bar:  # each image stays beside its map
        css += f"""@container (width < {140 * columns}px) {{ :host {{ grid-auto-flow: column;
            grid-template: repeat({columns}, auto) / repeat(2, minmax(0, 1fr)) }} }}"""
    elif columns > 2:
        narrow, fewer = (140 * columns, 2) if bar else (_WRAP_WIDTH_PX, -(-columns // 2))
        css += f"""@container (width < {narrow}px) {{
            :host {{ grid-template-columns: repeat({fewer}, minmax(0, 1fr)) }} }}"""
    for figure in figures:
        _make_responsive(figure, columns)
        _remove_invisible_models(figure)
    # A plain element passes no request for a layout on, so no other figure is laid out again.
    cells: list[Any] = [Pane(elements=[model], styles=_get_cell_style(model)) for model in figures]
    grid = Pane(elements=cells, stylesheets=[css])
    return Pane(elements=[heading, grid], stylesheets=[_ROOT_STYLE]), heading


def _get_cell_style(figure: Any) -> dict[str, Any]:
    scrolls = {"overflow": "auto hidden"} if "min-width" in figure.styles else {}
    return {"display": "grid", "height": "auto", "container-type": "inline-size"} | scrolls


def _has_colour_bar(figure: Any) -> bool:
    return any(isinstance(model, ColorBar) for model in figure.right)


def _make_responsive(figure: Any, columns: int) -> None:
    if figure.frame_width:  # an image, whose pixels stay square
        top, right = _TITLE_PX * bool(figure.title.text), _BAR_PX * _has_colour_bar(figure)
        size = {"width": f"calc(100cqw + {right}px)", "max-width": "none"}
        size["height"] = f"calc({100 * figure.frame_height / figure.frame_width:.2f}cqw + {top}px)"
        figure.update(
            min_border_top=top, min_border_right=right, min_border_left=0, min_border_bottom=0
        )
    else:  # it fills its cell, and on a phone keeps most of its height, which its text needs
        floor = 0.75 * figure.height if columns < 3 else 0
        proportional = f"max({floor:.0f}px, {100 * figure.height / figure.width:.2f}cqw)"
        on_screen = f"max({0.8 * figure.height:.0f}px, {figure.height / 9:.0f}vh)"
        size = {"height": "auto", "align-self": "stretch", "contain": "size"}
        size |= {"min-height": f"min({proportional}, {on_screen})"}
    figure.update(frame_width=None, frame_height=None, width=None, height=None, margin=0)
    figure.update(sizing_mode="stretch_width", styles=dict(figure.styles) | size, frame_align=False)


def _remove_invisible_models(figure: Any) -> None:
    """Each model costs time to make, to send and to lay out."""
    bar = figure.toolbar
    used = bar.active_drag, bar.active_scroll
    bar.tools = [tool for tool in bar.tools if isinstance(tool, HoverTool) or tool in used]
    figure.toolbar_location = None
    for renderer in figure.renderers:
        renderer.update(
            selection_glyph=None, nonselection_glyph=None, muted_glyph=None, hover_glyph=None
        )
    for side in ("left", "below", "center"):
        parts = getattr(figure, side)
        parts[:] = [model for model in parts if model.visible or not isinstance(model, Axis | Grid)]
    if not figure.title.text:
        figure.title = None
