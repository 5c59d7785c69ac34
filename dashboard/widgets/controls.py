"""Widgets with a help or error line, and their two-way binding to Settings."""

from collections.abc import Callable
from typing import Any

import panel as pn
import panel_material_ui as pmui
import param

from specrec_dashboard.rendering.panel_hooks import disable_debounce
from specrec_dashboard.state.settings import Settings, SliderSelector
from specrec_dashboard.widgets.text import Text

WIDGET_PARAMS: dict[str, Any] = {"sizing_mode": "stretch_width", "margin": 0, "size": "small"}
# A CSS transition on the handle would keep the browser repainting while the figures are computed.
SLIDER_PARAMS: dict[str, Any] = {"tooltips": False, "sx": {"& span": {"transition": "none"}}}


class Control(pn.Column):
    """`widget` above a line of help, status or error text. `name` is its CSS class."""

    def __init__(self, widget: Any, help: str, name: str = "control") -> None:
        self.widget, self._help, self._message = widget, help, Text(help, margin=(2, 0, 0, 0))
        super().__init__(
            widget, self._message, sizing_mode="stretch_width", margin=(8, 14), css_classes=[name]
        )

    def show_status(self, text: str) -> None:
        self._message.set_text(text, "caption")

    def show_error(self, message: str) -> None:
        """Show `message` as an error. An empty `message` restores the help."""
        self._message.set_text(message or self._help, "problem" if message else "help")


def create_setting_control(settings: Settings, name: str) -> Control:
    """Return a control that is bound to the setting `name`."""
    parameter = settings.param[name]
    widget = _create_widget(parameter)
    control = Control(widget, str(parameter.doc), f"setting-{name}")

    bind_setting(settings, name, widget)
    if isinstance(widget, pmui.Select | pmui.MultiChoice):
        settings.param.watch(
            lambda _: setattr(widget, "options", parameter.get_range()), name, "objects"
        )
    return control


def bind_setting(settings: Settings, name: str, widget: Any) -> None:
    """Synchronise `widget` with the setting `name`. A value that it rejects is reverted."""

    def update_widget(*_: Any) -> None:
        widget.value = getattr(settings, name)

    def update_setting(event: param.parameterized.Event) -> None:
        try:
            setattr(settings, name, event.new)
        except ValueError:
            update_widget()

    update_widget()
    disable_debounce(widget)
    widget.param.watch(update_setting, "value")
    settings.param.watch(update_widget, name)


def bind_visibility(settings: Settings, name: str, view: pn.viewable.Viewable) -> None:
    """Hide `view` while `name` is in `settings.hide`."""

    def update_visibility(*_: Any) -> None:
        view.visible = name not in settings.hide

    update_visibility()
    settings.param.watch(update_visibility, "hide")


def create_button(label: str, on_click: Callable[[], Any], **params: Any) -> pmui.Button:
    return pmui.Button(
        label=label,
        on_click=lambda _: on_click(),
        **WIDGET_PARAMS | {"variant": "outlined"} | params,
    )


class CollapsibleSection(pn.Column):
    """A section whose contents `build()` creates when it is first expanded."""

    def __init__(self, title: str, build: Callable[[], list[pn.viewable.Viewable]]) -> None:
        self._build, self._body = build, pn.Column(sizing_mode="stretch_width", visible=False)
        self._toggle_button = create_button(
            f"▸ {title}",
            self.toggle,
            variant="text",
            aria_expanded=False,
            margin=(2, 6),
            sx={"justifyContent": "flex-start"},
        )
        full_width = {"grid-column": "1 / -1", "--help": "block"}  # for a parent with a grid layout
        super().__init__(
            self._toggle_button, self._body, sizing_mode="stretch_width", styles=full_width
        )

    def toggle(self) -> None:
        if not self._body.objects:
            self._body.objects = self._build()
        self._body.visible = not self._body.visible
        label = ("▾" if self.is_expanded else "▸") + self._toggle_button.label[1:]
        self._toggle_button.param.update(label=label, aria_expanded=self.is_expanded)

    @property
    def is_expanded(self) -> bool:
        return self._body.visible


class SmallMultiChoice(pmui.MultiChoice):
    # The inherited `size` is a row count, but the JavaScript component expects a size name.
    size = param.String("small")  # type: ignore[assignment]


def list_slider_values(parameter: Any) -> dict[int, Any]:
    """Return the value at each position that a slider has in the browser, or {} for no slider."""
    if isinstance(parameter, SliderSelector):
        return dict(enumerate(parameter.objects))
    if isinstance(parameter, param.Integer):
        bounds: Any = parameter.bounds
        return {value: value for value in range(bounds[0], bounds[1] + 1)}
    return {}


def _create_widget(parameter: Any) -> pn.widgets.WidgetBase:
    params = WIDGET_PARAMS | {"label": parameter.label}
    if isinstance(parameter, SliderSelector):
        return pmui.DiscreteSlider(options=parameter.get_range(), **SLIDER_PARAMS, **params)
    if isinstance(parameter, param.Integer):
        start, end = parameter.bounds or (0, 1)
        return pmui.IntSlider(start=start, end=end, **SLIDER_PARAMS, **params)
    if isinstance(parameter, param.ListSelector):
        return SmallMultiChoice(options=parameter.get_range(), **params)
    if isinstance(parameter, param.Selector):
        return pmui.Select(options=parameter.get_range(), **params)
    if isinstance(parameter, param.Boolean):
        return pmui.Switch(**params)
    return pmui.TextInput(**params)
