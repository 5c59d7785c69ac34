"""Controls whose values persist across a reload, and layouts for them."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import panel as pn

from specrec_dashboard.server.session import get_session
from specrec_dashboard.widgets.controls import CollapsibleSection, Control
from specrec_dashboard.widgets.text import Text

type ChangeCallback = Callable[[], None]

_GRID_STYLES = {"display": "grid", "grid-template-columns": "repeat(auto-fill, minmax(15rem, 1fr))"}


class SupportsSummary(Protocol):
    visible: bool

    @property
    def summary(self) -> str:
        """The control's label and value, or "" if it has its default value."""


class PersistentControl(Control):
    """A control whose value is kept in the tab's storage. `name` must be unique on the page."""

    def __init__(self, widget: Any, help: str, name: str, on_change: ChangeCallback) -> None:
        super().__init__(widget, help, name)
        self._default = widget.value
        get_session().storage.persist_widget(f"your data: {name}", widget)
        widget.param.watch(lambda _: on_change(), "value")

    @property
    def value(self) -> Any:
        return self.widget.value

    @property
    def summary(self) -> str:
        if self.value == self._default:
            return ""
        if options := getattr(self.widget, "options", None):
            label = next(label for label in options if options[label] == self.value)
            return f"{self.widget.label}: {label}"
        return self.widget.label + ("" if self.value is True else f": {self.value}")

    def reset(self) -> None:
        self.widget.value = self._default


class OptionsSection(pn.Column):
    """Collapsible controls. While it is collapsed, a summary lists the non-default values."""

    def __init__(self, title: str, controls: Sequence[Any]) -> None:
        self._controls: Sequence[SupportsSummary] = controls
        self._section = CollapsibleSection(title, lambda: [create_grid(*controls)])
        self._summary = Text(style="caption", margin=(0, 14))
        super().__init__(self._section, self._summary, sizing_mode="stretch_width")
        self._section.objects[-1].param.watch(lambda _: self.update_summary(), "visible")

    def update_summary(self) -> None:
        summaries = filter(None, (item.summary for item in self._controls if item.visible))
        self._summary.set_text("" if self._section.is_expanded else " · ".join(summaries))

    def reveal_controls(self, *controls: Any) -> None:
        """Expand the section if it contains any of `controls`."""
        if not self._section.is_expanded and any(item in self._controls for item in controls):
            self._section.toggle()


def create_grid(*controls: pn.viewable.Viewable) -> pn.Column:
    """Return a responsive grid. A control is sent to the browser when it first becomes visible."""
    grid = pn.Column(sizing_mode="stretch_width", styles=_GRID_STYLES)

    def update_children(*_: object) -> None:
        children = [control for control in controls if control.visible or control in grid]
        if children != grid.objects:
            grid.objects = children

    update_children()
    for control in controls:
        control.param.watch(update_children, "visible")
    return grid


def create_row(*widgets: pn.viewable.Viewable, name: str = "row", **params: Any) -> pn.Row:
    styles = {"gap": "8px", "align-items": "center"}
    return pn.Row(
        *widgets, sizing_mode="stretch_width", styles=styles, css_classes=[name], **params
    )
