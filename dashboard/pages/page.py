"""The base of all pages: its layout, and the view that each set of settings gives."""

from collections.abc import Callable
from functools import partial
from traceback import format_exception
from typing import Any, ClassVar

import panel as pn
import xarray as xr

from specrec_dashboard.pages.sidebar import Sidebar
from specrec_dashboard.pages.text_formatting import describe_settings, remove_control_sentences
from specrec_dashboard.plots.palette import FOREGROUND_COLOUR
from specrec_dashboard.rendering.display import Display, Points
from specrec_dashboard.rendering.drawing import RenderedFigure, Stage
from specrec_dashboard.rendering.render_loop import RenderLoop
from specrec_dashboard.rendering.view import Outcomes, Plan, View, complete_view, resolve_stages
from specrec_dashboard.server.scheduler import is_fault, log_fault
from specrec_dashboard.server.session import get_session
from specrec_dashboard.state.code_generation import generate_script
from specrec_dashboard.state.settings import Settings, Snapshot
from specrec_dashboard.widgets.controls import CollapsibleSection, list_slider_values
from specrec_dashboard.widgets.figure_exports import NOT_DRAWN_MESSAGE, FigureExports
from specrec_dashboard.widgets.figure_markup import (
    HEADER_MARKUP,
    Figure,
    Row,
    format_rows,
    list_figures,
)
from specrec_dashboard.widgets.jobs import StatusLine, describe_error
from specrec_dashboard.widgets.text import Text


class Page(pn.viewable.Viewer):
    """A subclass names its controls and figures, and gives `plan_stages` and `format_answer`.

    Methods that take a Snapshot `s` must depend on it alone: they are also called from other
    threads, for settings that the controls do not have. Alone in a notebook, a page shows its
    controls above its figures. `only` keeps some of the figures.
    """

    slug: ClassVar[str]
    title: ClassVar[str]
    question: ClassVar[str]
    answered_by: ClassVar[str] = ""  # the figure without which the question is left out
    main_controls: ClassVar[tuple[str, ...]]
    more_controls: ClassVar[tuple[str, ...]] = ()
    also_watches: ClassVar[tuple[str, ...]] = ()
    affects_only: ClassVar[dict[str, tuple[str, ...]]] = {}  # settings that some figures ignore
    method_setting: ClassVar[str] = ""  # the one that `method=` sets
    rows: ClassVar[list[Row]]

    def __init__(
        self, settings: Settings | None = None, only: list[str] | None = None, **values: Any
    ) -> None:
        super().__init__()
        is_active = values.pop("active", True)  # an inactive page renders nothing
        self.settings, self.shares_settings = settings or Settings(), settings is not None
        if self.method_setting and (method := values.pop("method", None)) is not None:
            self.settings.choose_method(self.method_setting, method)
        self.settings.param.update(**values)
        figures = {figure.key: figure for figure in list_figures(self.rows)}
        if unknown := set(only or ()) - set(figures):
            raise ValueError(f"only must name some of {', '.join(figures)}; got {unknown.pop()!r}.")
        self.figures = {key: figures[key] for key in only or figures}
        self.controlled = (*self.main_controls, *self.more_controls)
        positions = {name: list_slider_values(Settings.param[name]) for name in self.controlled}
        self.sliders = {name: values for name, values in positions.items() if values}

        self.session, self.displays = get_session(), list[Display]()
        self._exports = FigureExports(self)
        self._status = StatusLine(lambda: self.loop.cancel_stage(), max_width=420, align="center")
        self._traceback = Text(style="code", visible=False, margin=(4, 12))
        self.sidebar = Sidebar(
            self,
            self.create_extra_controls(),
            CollapsibleSection("Numbers and code", self._exports.create_controls),
        )
        question = Text(self.question, "question", styles={"flex": "1 1 22rem"})
        question.visible = not self.answered_by or self.answered_by in self.figures
        stretch: dict[str, Any] = {"sizing_mode": "stretch_width"}
        heading = pn.Row(
            question, self._status, margin=(6, 12, 0, 12), styles={"flex-wrap": "wrap"}, **stretch
        )
        self.main = pn.Column(heading, self._traceback, *self.build_body(), **stretch)

        self.loop = RenderLoop(self, self.session, self.displays)
        watched = {*self.controlled, *self.also_watches, "hide"}
        self.settings.param.watch(lambda *_: self.loop.request_view(), list(watched))
        if not is_active:
            self.loop.set_active(False)
        elif self.session.is_served:
            self.loop.request_view()
        else:
            self.loop.render_now()

    def plan_stages(self, s: Snapshot) -> list[Stage]:
        """Return what to draw, the quickest first. It must compute nothing.

        A later stage may draw a figure again. An empty first stage says that all of them are slow.
        """
        return [{}]

    def format_answer(self, s: Snapshot, results: dict[str, xr.Dataset]) -> str:
        """Return one sentence, from the Dataset behind each figure that is drawn so far."""
        raise NotImplementedError

    def list_remarks(self, s: Snapshot) -> list[str]:
        """Return sentences for under the answer, on what the figures do not show by themselves."""
        return [
            f"{title} is left out, because it failed: {describe_error(error)}"
            for title, error in self.find_method_errors(s).items()
        ]

    def get_caption(self, s: Snapshot, key: str) -> str:
        return self.figures[key].caption

    def describe_pending(self, s: Snapshot) -> str:
        """Return what to say while the later stages are computed."""
        return "Filling in…"

    def has_effect(self, s: Snapshot, name: str) -> bool:
        """Return whether a setting can change any figure shown. If not, its control is hidden."""
        if name == self.method_setting and len(s.methods[name]) == 1:
            return False
        return any(key in self.figures for key in self.affects_only.get(name, self.figures))

    def convert_dataset(self, figure: RenderedFigure) -> xr.Dataset:
        """Return the Dataset behind `figure`, in the figure's units."""
        return figure.result

    def get_file_stem(self, key: str) -> str:
        """Return the name of a figure's downloads."""
        return f"specrec-{key}"

    def locate_tap(self, result: xr.Dataset, x: float, y: float) -> dict[str, Any]:
        """Return the settings that a tap at (x, y) on the figure of `result` chooses."""
        return {}

    def create_extra_controls(self) -> list[pn.viewable.Viewable]:
        """Return more controls for the sidebar, under the main ones."""
        return []

    def build_body(self) -> list[pn.viewable.Viewable]:
        markup = HEADER_MARKUP + format_rows(self.rows, self.figures)
        return [self.create_display(markup, *self.figures.values(), margin=(0, 12))]

    def create_display(self, markup: str, *figures: Figure, **params: Any) -> Display:
        display = Display(
            self.session,
            [figure.key for figure in figures],
            self.handle_input,
            markup=f'<div class="view">{markup}</div>',
            ink={"default": FOREGROUND_COLOUR},
            tags=[self.name],
            **params,
        )
        self.displays.append(display)
        return display

    @property
    def drawn(self) -> dict[str, RenderedFigure]:
        """The figures that are up to date, by key."""
        return self.loop.displayed.figures

    def __panel__(self) -> pn.viewable.Viewable:
        # A notebook is narrow, so the controls go in a grid above the figures.
        columns = "repeat(auto-fill, minmax(210px, 1fr))"
        self.sidebar.styles = {"display": "grid", "grid-template-columns": columns}
        return pn.Column(self.sidebar, self.main, sizing_mode="stretch_width")

    def set_ink(self, colour: str) -> None:
        """Draw the figures' text and guides in a `colour` that suits the theme."""
        for display in self.displays:
            display.ink = {"default": FOREGROUND_COLOUR, "replacement": colour}

    def close(self) -> None:
        """Stop a page that is being removed from its session."""
        self.loop.set_active(False)
        for display in self.displays:
            self.session.set_pending(display, False)

    def capture_settings(self) -> Snapshot:
        return self.settings.capture_snapshot(code_key=self._exports.code_key)

    def plan_view(self, s: Snapshot) -> Plan:
        try:
            first, *later = (
                {key: drawing for key, drawing in stage.items() if key in self.figures}
                for stage in self.plan_stages(s)
            )
        except Exception as error:
            log_fault(error)
            view = self.add_text(s, View(error=error))
            return lambda _: view
        return partial(self._compose_view, s, [first, *filter(None, later)])

    def prepare_figure(self, key: str) -> Callable[[], RenderedFigure]:
        """Return a function that gives a figure's final form for the current settings."""
        s = self.capture_settings()

        def render_figure() -> RenderedFigure:
            view = complete_view(partial(self.plan_view, s), s.results)
            if view.error and key not in view.figures:
                raise ValueError(describe_error(view.error))
            return view.figures[key]

        return render_figure

    def add_text(self, s: Snapshot, view: View) -> View:
        """Give `view` its answer, remarks, captions and code."""
        if self.answered_by and self.answered_by not in self.figures:
            view.text["answer"] = ""
        elif not self.answered_by or self.answered_by in view.figures:
            results = {key: figure.result for key, figure in view.figures.items()}
            view.text["answer"] = self.format_answer(s, results)
        effective = [name for name in self.controlled if self.has_effect(s, name)]
        visible = [name for name in self.main_controls if name in effective and name not in s.hide]
        changed = [name for name in effective if getattr(s, name) != self.settings.defaults[name]]
        unseen = describe_settings(self.settings, s, [n for n in changed if n not in visible])
        remarks = [f"Also set: {unseen}."] if unseen else []
        view.text["remarks"] = " ".join(remarks + self.list_remarks(s))
        absent = [
            str(Settings.param[name].label) for name in self.main_controls if name not in visible
        ]
        for key in self.figures:
            view.text[f"caption-{key}"] = remove_control_sentences(self.get_caption(s, key), absent)
        is_filling_in = view.next_stage and not view.is_urgent
        view.text["pending"] = self.describe_pending(s) if is_filling_in else ""
        drawing = view.final_stage.get(s.code_key)
        view.text["code"] = (
            generate_script(drawing) if drawing else NOT_DRAWN_MESSAGE if s.code_key else ""
        )
        return view

    def show_status(self, view: View) -> None:
        """Show the view's error beside the control that caused it, or else above the figures."""
        problem = describe_error(view.error) if view.error else ""
        is_beside_control = self.sidebar.show_problem(view, problem)
        if problem and is_beside_control and self.loop.on_screen:
            problem = "Dimmed figures show the last good result."
        self._status.show_status(problem, "problem")
        if not self.session.is_served:  # a notebook has no log for a traceback to go to
            errors: list[Any] = [*self.find_method_errors(self.loop.requested).values()]
            if view.error and (view.error.__cause__ or is_fault(view.error)):
                errors.append(view.error.__cause__ or view.error)
            self._traceback.set_text("".join("".join(format_exception(error)) for error in errors))
            self._traceback.visible = bool(errors)

    def find_method_errors(self, s: Snapshot) -> dict[str, Exception]:
        """Return the exception of each user's method that has failed, by the method's title."""
        return {}

    def show_progress(self, progress: str) -> None:
        self._status.show_progress(progress)

    def handle_input(self, key: str, gesture: str, points: Points) -> None:
        if gesture == "tap" and (figure := self.loop.on_screen.get(key)):
            self.settings.param.update(**self.locate_tap(figure.result, *points[0]))

    def _compose_view(self, s: Snapshot, stages: list[Stage], outcomes: Outcomes) -> View:
        try:
            return self.add_text(s, resolve_stages(stages, outcomes))
        except Exception as error:  # from `format_answer`
            log_fault(error)
            return self.add_text(s, View(error=error))
