"""“Save this lesson” on a page."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import panel as pn
import panel_material_ui as pmui

from specrec_dashboard.export.document import MAX_TASK_LENGTH, LessonLimitError, write_lesson
from specrec_dashboard.export.sliders import (
    Slider,
    describe_excess_views,
    get_default_selection,
    list_visible_sliders,
    select_sliders,
)
from specrec_dashboard.export.views import clone_page
from specrec_dashboard.pages.page import Page
from specrec_dashboard.server.scheduler import Priority
from specrec_dashboard.server.session import get_session
from specrec_dashboard.state.lessons import LESSONS
from specrec_dashboard.widgets.controls import WIDGET_PARAMS, Control, create_button
from specrec_dashboard.widgets.file_downloader import FileDownloader
from specrec_dashboard.widgets.jobs import Job

TIMEOUT_SECONDS = 600


class LessonExportControl(pn.Column):
    """`get_current_view()` returns the visible page, and its built-in lesson's name or ""."""

    def __init__(self, get_current_view: Callable[[], tuple[Page, str]]) -> None:
        self._get_current_view, self._job = get_current_view, Job()
        self._job.margin = (0, 14)
        self._downloader = FileDownloader(self._job.show_status)
        self._task = pmui.TextInput(
            label="Your own task", max_length=MAX_TASK_LENGTH, **WIDGET_PARAMS
        )
        self._slider_checkboxes = pmui.CheckBoxGroup(
            label="Sliders to keep", inline=False, margin=0
        )
        self._slider_choice = Control(
            self._slider_checkboxes, "Every combination is computed in advance.", "kept"
        )
        self._slider_choice.visible = False
        save = create_button("Save this lesson", self._handle_click, variant="contained")
        super().__init__(
            Control(self._task, "Optional. It stands above the figures of the saved lesson."),
            self._slider_choice,
            Control(save, "One file that opens offline. It holds any upload that this view uses."),
            self._job,
            self._downloader,
            sizing_mode="stretch_width",
        )

    def reset(self) -> None:
        """Clear the task and the question, which belong to the view that the visitor has left."""
        self._task.value, self._slider_choice.visible = "", False
        self._job.show_status("")

    def _handle_click(self) -> None:
        if self._job.is_running:
            return
        page, lesson = self._get_current_view()
        if list(self._slider_checkboxes.values) != list_visible_sliders(
            page
        ):  # a control has appeared or gone
            self._slider_choice.visible = False
        ticked: dict[str, list[str]] = {name: [] for name in self._slider_checkboxes.value or ()}
        if self._slider_choice.visible and not ticked:
            return self._slider_choice.show_error("Tick at least one slider, and save again.")
        try:
            sliders = select_sliders(
                page, ticked if self._slider_choice.visible else get_default_selection(page, lesson)
            )
        except ValueError as error:
            return self._job.show_status(str(error), "problem")
        if problem := describe_excess_views(sliders):
            return self._ask_for_sliders(page, f"{problem} Tick those to keep, and save again.")
        self._slider_choice.visible = False
        task = self._task.value.strip() or (LESSONS[lesson].task if lesson else "")
        self._start_export(page, sliders, task, f"specrec-{lesson or page.slug}.html")

    def _start_export(self, page: Page, sliders: list[Slider], task: str, name: str) -> None:
        clone, directory = clone_page(page), get_session().storage.create_directory()

        path = Path(directory.name, name)
        write = partial(write_lesson, path, clone, sliders, task, TIMEOUT_SECONDS)

        def handle_error(error: Exception) -> None:
            if isinstance(error, LessonLimitError):
                self._ask_for_sliders(page, str(error))
            else:
                self._job.show_error(error)

        self._job.start(
            write, lambda _: self._downloader.send(path, directory), handle_error, Priority.LONG
        )

    def _ask_for_sliders(self, page: Page, problem: str) -> None:
        if not self._slider_choice.visible:
            offered = select_sliders(page, {name: [] for name in list_visible_sliders(page)})
            options = {
                f"{slider.label} ({len(slider.values)} values)": slider.name for slider in offered
            }
            self._slider_checkboxes.param.update(
                options=options, value=[slider.name for slider in offered[:1]]
            )
            self._slider_choice.visible = True
        self._job.show_status("")
        self._slider_choice.show_error(problem)
