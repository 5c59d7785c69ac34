"""The Your data page, which runs its four steps in order and composes their figures."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import panel as pn
import xarray as xr

from specrec_dashboard.pages.catalogue import PAGE_TITLES
from specrec_dashboard.pages.page import Page
from specrec_dashboard.pages.your_data.calibration_step import CalibrationStep
from specrec_dashboard.pages.your_data.download_step import DownloadStep
from specrec_dashboard.pages.your_data.reconstruction_step import ReconstructionStep
from specrec_dashboard.pages.your_data.step import MissingInputError, Step
from specrec_dashboard.pages.your_data.verification_step import VerificationStep
from specrec_dashboard.rendering.display import Points
from specrec_dashboard.rendering.drawing import RenderedFigure, Stage, has_cached_inputs
from specrec_dashboard.rendering.render_loop import RenderCancelledError
from specrec_dashboard.rendering.view import Outcomes, Plan, View
from specrec_dashboard.server.calls import Given
from specrec_dashboard.server.scheduler import log_fault
from specrec_dashboard.server.tab_storage import KEEP_MINUTES
from specrec_dashboard.state.settings import Settings, Snapshot
from specrec_dashboard.widgets.controls import Control, create_button
from specrec_dashboard.widgets.figure_exports import NOT_DRAWN_MESSAGE
from specrec_dashboard.widgets.figure_markup import HEADER_MARKUP, format_figure

_PRIVACY_NOTICE = (
    "No other visitor sees your files. They last through a reload, and are deleted "
    f"{KEEP_MINUTES:g} minutes after you leave."
)


class YourDataPage(Page):
    """Calibrate on a chart, reconstruct a spectral cube, verify it and download the results.

    It shows a synthetic example until a file is uploaded.

    Parameters
    ----------
    settings : shared with other pages, or by default its own
    only : the figures to keep, of "chart", "check", "image", "spectra", "second", "verification"
    **values : settings to start with, such as `method="pca"`

    Examples
    --------
    >>> from specrec_dashboard import pages
    >>> page = pages.YourDataPage(method="pca")
    >>> page.drawn["check"].result.attrs["scheme"]
    'Leave-one-out check'
    """

    slug = "your-data"
    title = PAGE_TITLES[slug]
    question = "What are the spectra in my photograph?"
    main_controls, method_setting = (), "method"
    also_watches = ("method", "view", "band", "points", "hide")
    rows: ClassVar = [
        [*step.figures] for step in (CalibrationStep, ReconstructionStep, VerificationStep)
    ]

    def __init__(
        self, settings: Settings | None = None, only: list[str] | None = None, **values: Any
    ) -> None:
        settings = settings or Settings()
        self._is_built = False  # After a reload, the steps' constructors restore their files.
        self.calibrate = CalibrationStep(settings, self._on_input_change, self._is_example)
        self.reconstruct = ReconstructionStep(self.calibrate, self._on_input_change)
        self.verify = VerificationStep(self.calibrate, self._on_input_change)
        self.download = DownloadStep(self.calibrate, self.reconstruct, self.verify)
        self._steps = self.calibrate, self.reconstruct, self.verify, self.download
        self._remove_button = create_button(
            "Remove my files", self._remove_all_files, disabled=True, max_width=240
        )
        self._uploads: set[Given] = set()
        self._pending_step: Step = self.calibrate
        for step in self._steps:
            step.update_controls()
        super().__init__(settings, only, **values)
        self._is_built = True

    def format_answer(self, s: Snapshot, results: dict[str, xr.Dataset]) -> str:
        """Return the name of the calibration's input file, and its RMS error."""
        if self._is_example():
            return "This example is synthetic. Upload a chart photograph to use your own."
        if not (self.calibrate.is_done and self.calibrate.upload):
            return "There is no calibration yet."
        answer = f"Calibrated by {self.calibrate.upload.name}."
        for step, chart_name in ((self.verify, "second chart's"), (self.calibrate, "chart's")):
            if step.is_done and step.check is not None:
                error = step.check["rmse"].mean()
                answer += f" The {chart_name} spectra have an RMS error of {error:.3f}."
                break
        failed_steps = [step.title for step in self._steps if step.error_message]
        return answer + "".join(f" “{title}” has a problem." for title in failed_steps)

    def get_file_stem(self, key: str) -> str:
        """Return the stem of the file that the figure `key` shows, followed by `key`."""
        step = next(step for step in self._steps if key in [item.key for item in step.figures])
        return f"{step.file_stem}_{key}"

    def build_body(self) -> list[pn.viewable.Viewable]:
        rows: list[Any] = [self.create_display(HEADER_MARKUP, margin=(0, 12))]
        for step in self._steps:
            figures = [figure for figure in step.figures if figure.key in self.figures]
            displays = {
                item.key: self.create_display(format_figure(item), item) for item in figures
            }
            if "image" in displays:
                self.reconstruct.cube_controls.link_drag_tool(displays["image"])
            step.progress_line.on_cancel = lambda: self.loop.cancel_stage()
            rows.append(step.create_layout(displays))
        return [*rows, Control(self._remove_button, _PRIVACY_NOTICE, "start-again")]

    def plan_view(self, s: Snapshot) -> Plan:
        """Return a plan that reads widgets, and so must run on the session's thread."""
        for step in self._steps:
            step.update_controls()
        previous_uploads, self._uploads = self._uploads, self._collect_uploads()
        self._remove_button.disabled = not self._uploads
        for upload in previous_uploads - self._uploads:
            s.results.discard_dependents(upload)
        return partial(self._compose_steps, s)

    def prepare_figure(self, key: str) -> Callable[[], RenderedFigure]:
        if not (drawing := self.loop.displayed.final_stage.get(key)):
            raise ValueError(NOT_DRAWN_MESSAGE)
        return partial(drawing.render, self.settings.results)

    def show_status(self, view: View) -> None:
        """Do nothing: each step shows its own status."""

    def show_progress(self, progress: str) -> None:
        for step in self._steps:
            step.progress_line.show_progress(progress if step is self._pending_step else "")

    def handle_input(self, key: str, gesture: str, points: Points) -> None:
        cube_controls = self.reconstruct.cube_controls
        if key in ("chart", "second") and gesture in ("tap", "drag"):
            inputs = (self.calibrate if key == "chart" else self.verify).chart
            inputs.move_corner(self.loop.on_screen[key].call, points[0], points[-1])
        elif key == "image" and gesture == "tap":
            cube_controls.add_point(*points[0])
        elif key == "image" and gesture == "outline":
            cube_controls.add_region(points)

    def _compose_steps(self, s: Snapshot, outcomes: Outcomes) -> View:
        view = View()
        for step in self._steps:
            if not (stage := self._compose_step(step, outcomes, view)):
                continue
            if not view.next_stage:
                view.next_stage, self._pending_step = stage, step
            affected = self._steps if step is self.calibrate else (step, self.download)
            if not has_cached_inputs(stage, s.results):
                for affected_step in affected:
                    affected_step.mark_outdated()
            if step is self.calibrate:
                break
        return self.add_text(s, view)

    def _compose_step(self, step: Step, outcomes: Outcomes, view: View) -> Stage:
        """Add the step's figures to `view`. Return its next stage, or {} when it has finished."""
        figures: dict[str, RenderedFigure] = {}
        try:
            stages, error = list(step.plan_stages()), None
        except Exception as failure:
            log_fault(failure)
            stages, error = [], failure
        view.final_stage |= {key: drawing for stage in stages for key, drawing in stage.items()}
        for stage in stages:
            if error := outcomes.find_error(stage):
                break
            if (rendered := outcomes.find_figures(stage)) is None:
                step.reveal_figures(figures)
                return stage
            figures |= rendered
            view.figures |= rendered
        if isinstance(error, RenderCancelledError):
            error = MissingInputError(str(error))
        has_failed = error and not isinstance(error, MissingInputError)
        if has_failed and (fallback := step.plan_fallback_stage()).keys() - figures.keys():
            view.final_stage |= fallback
            rendered = outcomes.find_figures(fallback)
            if rendered is None and not outcomes.find_error(fallback):
                return fallback
            figures |= rendered or {}
            view.figures |= figures
        if error:
            step.show_error(error)
        else:
            step.show_results(figures)
        step.set_visible_figures(figures)
        return {}

    def _on_input_change(self) -> None:
        if self._is_built:
            self.loop.request_view()

    def _is_example(self) -> bool:
        return self.calibrate.source == "photo" and not self._collect_uploads()

    def _collect_uploads(self) -> set[Given]:
        file_inputs = (item for step in self._steps for item in step.list_file_inputs())
        return {item.upload for item in file_inputs if item.upload}

    def _remove_all_files(self) -> None:
        for step in self._steps:
            for file_input in step.list_file_inputs():
                file_input.remove_file()
        self.calibrate.chart.source.reset()
