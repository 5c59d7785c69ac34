"""Background jobs with a status line and a Cancel button, and the text shown for an error."""

from collections.abc import Callable, Mapping
from typing import Any

import panel as pn

from specrec_core._utils.errors import InputError
from specrec_dashboard.server.process import PROCESS
from specrec_dashboard.server.scheduler import Priority, Task, is_fault
from specrec_dashboard.server.session import get_session
from specrec_dashboard.state.error_advice import format_input_error
from specrec_dashboard.widgets.controls import create_button
from specrec_dashboard.widgets.text import Text

# For a file reader's parameter that has no control on the page.
_FILE_ADVICE = {
    **dict.fromkeys(["name", "variable"], "save the one that you need in a file of its own"),
    **dict.fromkeys(
        ["wavelengths", "units", "orientation"],
        "save it as CSV, with wavelengths in nm in the first column",
    ),
    **dict.fromkeys(["transfer", "alpha", "band_axis"], "save it as JPEG"),
    "decimal": "save it with decimal points and no thousands separators",
    "encoding": "save it as UTF-8",
    "lazy": "save it as TIFF",
}


def describe_error(error: Exception, control_advice: Mapping[str, str] | None = None) -> str:
    """Return the message that a page shows for `error`. It never contains advice for Python.

    `control_advice` maps a parameter of an InputError to an instruction that names its control.
    The details of an internal fault go only to the log.
    """
    if is_fault(error):
        return f"Something went wrong ({type(error).__name__}). The log has the details."
    if not isinstance(error, InputError):
        return str(error)
    file_advice = _FILE_ADVICE if hasattr(error, "file") else {}  # set by `wrap_read_errors`
    return format_input_error(error, file_advice | dict(control_advice or {}))


class StatusLine(pn.Row):
    """Shows a status or, during work, its progress and a button that calls `on_cancel`."""

    def __init__(self, on_cancel: Callable[[], None], **params: Any) -> None:
        self._message = Text(style="caption", align="center")
        super().__init__(self._message, **{"sizing_mode": "stretch_width", "margin": 0} | params)
        self.on_cancel = on_cancel
        self._cancel_button: pn.viewable.Viewable | None = None
        self._status, self._progress = ("", "caption"), ""

    def show_status(self, text: str, style: str = "caption") -> None:
        self._status = text, style
        self.show_progress(self._progress)

    def show_error(self, error: Exception) -> None:
        self.show_status(describe_error(error), "problem")

    def show_progress(self, progress: str) -> None:
        self._progress = progress
        self._message.set_text(*((progress, "caption") if progress else self._status))
        if progress and self._cancel_button is None:  # created lazily: most lines never need it
            size = {"sizing_mode": "fixed", "width": 90, "height": 30}
            self._cancel_button = create_button("Cancel", lambda: self.on_cancel(), **size)
            self.append(self._cancel_button)
        if self._cancel_button is not None:
            self._cancel_button.visible = bool(progress)


class Job(StatusLine):
    """A status line that runs one background task at a time."""

    def __init__(self, **params: Any) -> None:
        super().__init__(self.cancel, **params)
        self._session = get_session()
        self._task: Task | None = None

    @property
    def is_running(self) -> bool:
        return self._task is not None

    def start[Result](
        self,
        work: Callable[[], Result],
        on_result: Callable[[Result], Any],
        on_error: Callable[[Exception], None] | None = None,
        priority: Priority = Priority.URGENT,
    ) -> None:
        """Run `work` in a thread, and then call `on_result(result)` or `on_error(exception)`."""
        handle_error = on_error or self.show_error

        def on_done(task: Task) -> None:
            self._task = None
            self.show_progress("")
            self.show_status("")
            if task.error:
                return handle_error(task.error)
            try:
                on_result(task.result)
            except ValueError as error:
                handle_error(error)

        def on_progress(task: Task) -> None:
            self.show_progress(task.progress)

        has_capacity = priority is not Priority.LONG or PROCESS.scheduler.can_start_long_task()
        if self.is_running or not has_capacity:
            return handle_error(ValueError("Other work is still running. Try again when it ends."))
        self.show_status("")
        task = self._session.submit(work, priority, on_done, on_progress)
        self._task = task if self._session.has_task(task) else None

    def stop(self) -> None:
        """Cancel the running task without showing a message."""
        if self._task:
            self._session.cancel(self._task)
            self._task = None
            self.show_progress("")

    def cancel(self) -> None:
        self.stop()
        self.show_status("Cancelled.")
