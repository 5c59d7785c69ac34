"""A page's controls: their visibility, and which one shows an error."""

from typing import Any

import panel as pn
import param

from specrec_dashboard.rendering.render_loop import RenderCancelledError
from specrec_dashboard.rendering.view import View
from specrec_dashboard.state.settings import SettingError, Snapshot
from specrec_dashboard.widgets.controls import (
    CollapsibleSection,
    Control,
    bind_visibility,
    create_setting_control,
)


class Sidebar(pn.Column):
    """The main controls of `page`, its `extra` controls, its folded controls and `last`."""

    def __init__(self, page: Any, extra: list[Any], last: Any) -> None:
        self._page, self._settings = page, page.settings
        self.setting_controls: dict[str, Control] = {}
        self._last_changed = self._problem = self._error_setting = ""
        self.more = CollapsibleSection(
            "More settings", lambda: list(map(self._create_control, page.more_controls))
        )
        bind_visibility(self._settings, "more", self.more)
        folds = [self.more, last] if page.more_controls else [last]
        main = map(self._create_control, page.main_controls)
        super().__init__(*main, *extra, *folds, sizing_mode="stretch_width")
        watched = {*page.controlled, *page.also_watches, "hide"}
        self._settings.param.watch(self._handle_settings_change, list(watched))

    def show_problem(self, view: View, problem: str) -> bool:
        """Show `problem` beside the control that caused it. Return whether that can be seen."""
        if isinstance(view.error, SettingError):
            self._error_setting = view.error.setting
        elif isinstance(view.error, RenderCancelledError):
            self._error_setting = ""
        elif problem and problem != self._problem:
            # Only the change that broke a good view is certain to be the cause.
            self._error_setting = "" if self._problem else self._last_changed
        if problem or not view.next_stage:  # else a failing slow stage is attributed to each change
            self._problem = problem
        for name, control in self.setting_controls.items():
            control.show_error(problem if name == self._error_setting else "")
        error_control = self.setting_controls.get(self._error_setting)
        is_unfolded = self._error_setting in self._page.main_controls or self.more.is_expanded
        return error_control is not None and error_control.visible and is_unfolded

    def _create_control(self, name: str) -> Control:
        control = self.setting_controls[name] = create_setting_control(self._settings, name)
        control.show_error(self._problem if name == self._error_setting else "")
        self._update_control(self._settings.capture_snapshot(), name)
        return control

    def _handle_settings_change(self, *events: param.parameterized.Event) -> None:
        self._last_changed, snapshot = events[-1].name, self._settings.capture_snapshot()
        for name in self.setting_controls:
            self._update_control(snapshot, name)

    def _update_control(self, snapshot: Snapshot, name: str) -> None:
        page, control = self._page, self.setting_controls[name]
        control.visible = name not in snapshot.hide and page.has_effect(snapshot, name)
        if name in page.sliders:  # display.js finds the page's sliders by these tags
            is_in_view = control.visible and name in page.main_controls
            control.widget.tags = [page.name, name, "in view" if is_in_view else "out of view"]
