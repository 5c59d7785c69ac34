"""Base class of the page's steps: heading, status line, controls, figures, warnings and notes."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, ClassVar

import panel as pn

from specrec_dashboard.pages.your_data.controls import OptionsSection
from specrec_dashboard.pages.your_data.file_input import FileInputControl, UploadedFile
from specrec_dashboard.pages.your_data.reader_overrides import get_override_advice
from specrec_dashboard.rendering.drawing import Stage
from specrec_dashboard.widgets.figure_markup import Figure
from specrec_dashboard.widgets.jobs import StatusLine, describe_error
from specrec_dashboard.widgets.text import Text

_MULTILINE = {"white-space": "pre-line"}
_CELL = {"flex": "1 1 28rem", "min-width": "0"}
_STICKY = {"position": "sticky", "top": "0", "z-index": "5"}
_HEADING = {"flex-wrap": "wrap", "border-top": "1px solid #8884", "padding-top": "6px"}
# The delay prevents flicker during short computations.
_FADED = {"opacity": "0.35", "transition": "opacity 0s 0.3s"}
# Bokeh keeps a style on an element when its key is removed, so each one is reset explicitly.
_NORMAL = {"opacity": "1", "transition": "none", "position": "static"}


class MissingInputError(ValueError):
    """A step cannot run yet. The message is shown as a status, not as an error."""


class Step:
    """A subclass implements `create_controls`, `plan_stages` and `show_results`."""

    name: ClassVar[str]
    title: ClassVar[str]
    figures: ClassVar[list[Figure]] = []
    control_advice: ClassVar[dict[str, str]] = get_override_advice("photo")  # see describe_error

    def __init__(self, options: OptionsSection | None = None) -> None:
        self.is_done, self.error_message, self.options = False, "", options
        self.progress_line = StatusLine(lambda: None, max_width=420, align="center")
        self.warnings: list[str] = []
        self._figure_cells: dict[str, Any] = {}
        self._warnings = Text(style="note", styles=_MULTILINE, margin=(2, 0))
        self._notes = Text(style="caption", styles=_MULTILINE, margin=(2, 12, 8, 12))
        self._status = Text(style="status", margin=(2, 12))

    @property
    def upload(self) -> UploadedFile | None:
        """The step's main input file."""
        return None

    @property
    def file_stem(self) -> str:
        return self.upload.stem if self.upload else "synthetic_example"

    def create_controls(self) -> list[pn.viewable.Viewable]:
        """Return the components between the status line and the figures."""
        raise NotImplementedError

    def plan_stages(self) -> Iterator[Stage]:
        """Yield the drawings for the current inputs, in order. It must compute nothing."""
        raise NotImplementedError

    def show_results(self, figures: dict[str, Any]) -> None:
        """Pass a summary of the rendered `figures` of all stages to `show_status`."""
        raise NotImplementedError

    def update_controls(self) -> None:
        """Show only the controls that have an effect on the current inputs."""
        if self.options is not None:
            self.options.update_summary()

    def plan_fallback_stage(self) -> Stage:
        """Return the drawings that remain possible after an error."""
        return {}

    def get_error_controls(self) -> dict[str, Any]:
        """Return the control for each `CaptureError.culprit` and `InputError.parameters` entry."""
        return {}

    def list_file_inputs(self) -> list[FileInputControl]:
        return []

    def create_figure_controls(self, key: str) -> list[pn.viewable.Viewable]:
        """Return the controls below the figure `key`."""
        return []

    def create_layout(self, displays: dict[str, Any]) -> pn.Column:
        """Return the whole step. `displays` has the Display of each of its figures."""
        cells = self._figure_cells
        for key, display in displays.items():
            children = display, *self.create_figure_controls(key)
            cells[key] = pn.Column(
                *children, sizing_mode="stretch_width", margin=(4, 12), styles=_CELL
            )
        if displays:  # In the last cell, warnings do not shift the photograph during a drag.
            [*cells.values()][-1].insert(0, self._warnings)
        heading = pn.Row(
            Text(self.title, "step"),
            self.progress_line,
            sizing_mode="stretch_width",
            margin=(6, 12, 0, 12),
            styles=_HEADING,
        )
        row = pn.Row(*cells.values(), sizing_mode="stretch_width", styles={"flex-wrap": "wrap"})
        rows = heading, self._status, *self.create_controls(), row, self._notes
        return pn.Column(*rows, sizing_mode="stretch_width", css_classes=[f"step-{self.name}"])

    def mark_outdated(self) -> None:
        """Fade the status and notes until the step is recomputed."""
        if not self.is_done:
            self._status.set_text("")
        self.is_done, self.error_message = False, ""
        self._status.styles, self._notes.styles = _FADED, _MULTILINE | _FADED

    def reveal_figures(self, keys: Collection[str]) -> None:
        for key in self._figure_cells.keys() & keys:
            self._figure_cells[key].visible = True

    def set_visible_figures(self, keys: Collection[str]) -> None:
        """Show only the figures `keys`. After an error, the last valid ones also stay, dimmed."""
        # A single full-width figure would push the next step out of the viewport.
        max_width = "40rem" if len(keys) == 1 and not self.error_message else "none"
        for key, cell in self._figure_cells.items():
            is_visible = key in keys or (cell.visible and bool(self.error_message))
            cell.param.update(visible=is_visible, styles=_CELL | {"max-width": max_width})

    def show_status(
        self, status: str, warnings: Sequence[str] = (), notes: Sequence[str] = ()
    ) -> None:
        """Mark the step as done, and show its `status`, `warnings` and `notes`."""
        self.is_done, self.error_message = True, ""
        self._status.styles, self._notes.styles = _NORMAL, _MULTILINE | _NORMAL
        self._status.set_text(status)
        self.warnings = [warning for warning in warnings if warning]
        self._warnings.set_text("\n".join(self.warnings))
        self._notes.set_text("\n".join(note.rstrip(".") + "." for note in notes if note))
        self._update_force_control(is_mismatch=False)

    def show_error(self, error: Exception) -> None:
        """Show why the step cannot finish, and reveal the controls that can resolve `error`."""
        is_waiting = isinstance(error, MissingInputError)
        self.show_status(str(error) if is_waiting else "")
        self.is_done = False
        if is_waiting:
            return
        culprit, controls = getattr(error, "culprit", ""), self.get_error_controls()
        message, control = describe_error(error, self.control_advice), controls.get(culprit)
        upload = control.upload if isinstance(control, FileInputControl) else self.upload
        stems = [item.upload.stem for item in self.list_file_inputs() if item.upload]
        if upload and not any(stem in message for stem in stems):
            message = f"{upload.name}: {message}"
        self.error_message = message
        self._status.styles = _NORMAL | _STICKY
        self._status.set_text(message, "alarm")
        self._update_force_control(is_mismatch=culprit == "mismatch")
        if self.options is not None:
            parameters = getattr(error, "parameters", ())
            self.options.reveal_controls(control, *map(controls.get, parameters))

    def _update_force_control(self, is_mismatch: bool) -> None:
        if force := self.get_error_controls().get("mismatch"):
            force.visible = is_mismatch or force.value
