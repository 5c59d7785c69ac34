"""Responsive layout of the dashboard: a header of tabs, a sidebar and the main area."""

import panel as pn
import panel_material_ui as pmui
import param

from specrec_dashboard.widgets.browser_tab import CONNECTION_NOTICE_CSS

_PORTRAIT_QUERY = "@media (max-width: 899px) and (orientation: portrait)"
_PHONE_QUERY = "@media (max-width: 799px)"

_THEME = {
    "palette": {"primary": {"main": "#24527a"}},
    "typography": {"button": {"textTransform": "none"}},
}
_DARK_THEME = _THEME | {"palette": {"primary": {"main": "#6fb1e4"}}}
_FAVICON = (
    "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E%3Cpath "
    "d='M1 13C5 13 5 3 8 3s3 10 7 10' fill='none' stroke='%23d55e00' "
    "stroke-width='2.5'/%3E%3C/svg%3E"
)
# Sizes are in rem, so that everything grows with a wide window.
_DOCUMENT_CSS = """
html:root { font-size: clamp(100%, 1.1vw, 175%) }
html body { font-size: 1rem; --view-height: calc(100dvh - 7.5rem) }
#loader:not(.error) { display: none !important }
"""
CONTROLS_STYLE = f"""{_PORTRAIT_QUERY} {{ :host {{
  display: grid !important; grid-template-columns: repeat(auto-fill, minmax(11rem, 1fr));
  align-items: end; --help: none;
}} }}"""

_LAYOUT_STYLES = {
    "height": "100dvh",
    # The header is in the normal flow, so that it pushes the page down when its tabs wrap.
    "display": "grid",
    "gridTemplate": '"header header" auto "nav main" minmax(0, 1fr) / auto minmax(0, 1fr)',
    "& > header": {"gridArea": "header", "position": "static", "boxShadow": "none"},
    "& > nav": {"gridArea": "nav", "minHeight": 0},
    "& > main": {"gridArea": "main", "width": "100%"},
    "& main .MuiToolbar-root, & nav .MuiToolbar-root": {"display": "none"},  # the header's spacers
    "& .MuiDrawer-root, & .MuiDrawer-root .sidebar": {"height": "100%", "position": "static"},
    "& .MuiAppBar-root": {"background": "#1b3a57", "color": "#fff"},
    "& .MuiToolbar-root": {"minHeight": "3.75rem", _PHONE_QUERY: {"padding": "0 4px"}},
    "& .MuiLinearProgress-root, & .MuiToolbar-root > h5": {"display": "none"},  # both are empty
    "& .MuiToolbar-root > div": {"minWidth": 0},
    "& .title": {"fontSize": "1.6rem", "marginRight": "1rem", _PHONE_QUERY: {"display": "none"}},
    "& nav, & .MuiDrawer-root .sidebar": {"width": "16.5rem"},
    # On a phone or tablet in portrait orientation, the sidebar is fixed below the figures.
    _PORTRAIT_QUERY: {
        "gridTemplate": '"header" auto "main" minmax(0, 1fr) "nav" auto / minmax(0, 1fr)',
        "& nav": {"width": "100%"},
        "& .MuiDrawer-root": {"height": "min(25dvh, 11.5rem)", "borderTop": "2px solid #8888"},
        "& .MuiDrawer-root .sidebar": {"width": "100%", "height": "100%"},
    },
}
_TAB_STYLES = {
    "minHeight": 0,
    "& .MuiTabs-list": {"flexWrap": "wrap"},
    "& .MuiTabs-indicator": {"display": "none"},
    "& .MuiTab-root": {
        "color": "#ffffffc0",
        "fontSize": "0.94rem",
        "minWidth": 0,
        "minHeight": "1.8rem",
        "padding": "0.7rem min(1rem, 1vw)",
        "borderBottom": "3px solid transparent",
        _PHONE_QUERY: {"fontSize": "0.82rem", "padding": "0.2rem 0.3rem", "letterSpacing": 0},
    },
    "& .MuiTab-root.Mui-selected": {"color": "#fff !important", "borderColor": "#f0b030"},
    "& .MuiTab-root.Mui-focusVisible": {"outline": "2px solid #fff", "outlineOffset": "-2px"},
}


class _AlwaysFalse(param.Boolean):
    def __set__(self, *_: object) -> None:  # type: ignore[override]
        pass


class PageWithoutBusyFlag(pmui.Page):
    # Panel's busy flag is shared by all sessions. Synchronising it would send every session two
    # messages for each input in any session.
    busy = _AlwaysFalse()


def create_tab_menu(titles: list[str]) -> pmui.TabMenu:
    """Return tabs that wrap when the header is too narrow for them."""
    items = [{"label": title} for title in titles]
    return pmui.TabMenu(
        items=items, active=0, margin=0, sizing_mode="stretch_width", sx=_TAB_STYLES
    )


def create_app_layout(
    tabs: pmui.TabMenu, sidebar: pn.viewable.Viewable, main: pn.viewable.Viewable, dark: bool
) -> pmui.Page:
    return PageWithoutBusyFlag(
        title="specrec",
        header=[tabs],
        sidebar=[sidebar],
        main=[main],
        sidebar_variant="permanent",
        sidebar_resizable=False,
        busy_indicator=None,
        dark_theme=dark,
        theme_config={"light": _THEME, "dark": _DARK_THEME},
        favicon=_FAVICON,
        raw_css=[_DOCUMENT_CSS, CONNECTION_NOTICE_CSS],
        sx=_LAYOUT_STYLES,
    )
