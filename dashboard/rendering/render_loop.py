"""The render loop: the one owner of a page's requested settings and of its displayed view."""

import copy
import threading
import time
from collections.abc import Callable
from functools import partial, wraps
from types import SimpleNamespace
from typing import Any, Protocol

from specrec_dashboard.rendering.display import Display
from specrec_dashboard.rendering.drawing import Drawing, RenderedFigure, Stage
from specrec_dashboard.rendering.view import (
    Outcome,
    Outcomes,
    Plan,
    View,
    complete_view,
    render_drawings,
)
from specrec_dashboard.server.process import PROCESS
from specrec_dashboard.server.scheduler import Priority, Task
from specrec_dashboard.server.session import Session

_BACKGROUND_DELAY_SECONDS = 0.2  # during a drag, only the first stage is rendered
_OUTDATED_TIMEOUT_SECONDS = 1.0  # for a first stage whose settings have changed
_REPAINT_SECONDS = 0.12  # for which prefetching leaves the processor to the browser


class RenderCancelledError(ValueError):
    """The outcome of a drawing that the visitor cancelled."""


class ViewSource(Protocol):
    """The page's side of the loop."""

    sliders: dict[str, dict[int, Any]]  # for each slider setting, its value at each position

    def capture_settings(self) -> Any:
        """Return the settings as a SimpleNamespace, with their ResultCache as `results`."""

    def plan_view(self, settings: Any) -> Plan: ...

    def show_status(self, view: View) -> None: ...

    def show_progress(self, progress: str) -> None: ...


def _synchronised[Function: Callable](method: Function) -> Function:
    """JupyterLab runs a widget's callbacks and a notebook's cells on different threads."""

    @wraps(method)
    def call_with_lock(loop: RenderLoop, *args: Any) -> Any:
        with loop.lock:
            return method(loop, *args)

    return call_with_lock  # type: ignore[return-value]


class RenderLoop:
    """After each event, shows the plan's view for `requested` and starts the stage that it lacks.

    The view is derived anew each time, so it does not depend on the order of the events.
    """

    def __init__(self, source: ViewSource, session: Session, displays: list[Display]) -> None:
        self.lock = threading.RLock()
        self.requested: Any = SimpleNamespace()
        self.displayed = View()
        self.on_screen: dict[str, RenderedFigure] = {}  # also the outdated ones, which are dimmed
        self._source, self._session, self._displays = source, session, displays
        self._is_active, self._is_request_scheduled = True, False
        self._plan: Plan = lambda _: View()
        self._outcomes: dict[Drawing, Outcome] = {}
        self._context = 0  # counts the requests that are not just a move of the sliders
        self._task: Task | None = None
        self._task_stage: Stage = {}
        self._prefetch_task: Task | None = None
        for display in displays:
            display.on_prefetch = partial(self._prefetch_view, display)

    @_synchronised
    def request_view(self) -> None:
        """Render the current settings, once the callback that is changing them has ended."""
        if self._is_active and not self._is_request_scheduled:
            self._is_request_scheduled = True
            self._session.call_soon(self._start_request)

    @_synchronised
    def render_now(self) -> None:
        """Render the final view on this thread, and raise its error if it has one."""
        self._cancel_task()
        self._capture_request()
        create_plan = partial(self._source.plan_view, self.requested)
        self._show_view(complete_view(create_plan, self.requested.results))
        if self.displayed.error:
            raise self.displayed.error

    @_synchronised
    def set_active(self, is_active: bool) -> None:
        """An inactive loop renders nothing."""
        self._is_active = is_active
        for display in self._displays:
            display.active = is_active
        if not is_active:
            self._cancel_task()
            self._cancel_prefetch()

    @_synchronised
    def cancel_stage(self) -> None:
        """Stop rendering until the next request."""
        if self._task:
            self._cancel_task()
            error = RenderCancelledError("Cancelled. Change a setting to go on.")
            for drawing in self.displayed.next_stage.values():
                if drawing not in self.requested.results:
                    self._outcomes.setdefault(drawing, error)
            self._update_view()

    @_synchronised
    def _start_request(self) -> None:
        self._is_request_scheduled = False
        if self._is_active:
            PROCESS.scheduler.postpone_tasks(Priority.PREFETCH, _REPAINT_SECONDS)
            self._capture_request()
            self._plan = self._source.plan_view(self.requested)
            self._update_view()

    def _capture_request(self) -> None:
        previous, self.requested = vars(self.requested), self._source.capture_settings()
        changed = {name for name, new in vars(self.requested).items() if previous.get(name) != new}
        if not changed or changed - self._source.sliders.keys():
            self._context += 1
            self._cancel_prefetch()
        self._outcomes = {
            drawing: outcome
            for drawing, outcome in self._outcomes.items()
            if not isinstance(outcome, RenderCancelledError)
        }

    def _update_view(self, outdated: dict[str, RenderedFigure] | None = None) -> None:
        outcomes = Outcomes(self.requested.results, self._outcomes)
        view = self._plan(outcomes)
        self._outcomes = outcomes.used
        if self._task_stage != view.next_stage and not self._can_finish_outdated_task(view):
            self._cancel_task()
        self._show_view(view, outdated)
        if view.next_stage and not self._task:
            self._task_stage = view.next_stage
            self._task = self._session.submit(
                partial(render_drawings, view.next_stage.values(), self.requested.results),
                Priority.URGENT if view.is_urgent else Priority.BACKGROUND,
                self._finish_stage,
                self._report_progress,
                delay=0 if view.is_urgent else _BACKGROUND_DELAY_SECONDS,
            )

    def _can_finish_outdated_task(self, view: View) -> bool:
        """Figures follow a drag only if the first stage that is running is allowed to finish."""
        task = self._task
        if not (task and task.start_time and view.next_stage and view.is_urgent):
            return False
        seconds = time.monotonic() - task.start_time
        return task.priority is Priority.URGENT and seconds < _OUTDATED_TIMEOUT_SECONDS

    def _show_view(self, view: View, outdated: dict[str, RenderedFigure] | None = None) -> None:
        self.displayed = view
        self.on_screen |= (outdated or {}) | view.figures
        positions = {
            name: next(index for index in values if values[index] == getattr(self.requested, name))
            for name, values in self._source.sliders.items()
        }
        for display in self._displays:
            display.show_view(view, self._context, positions, outdated or {})
        self._source.show_status(view)

    @_synchronised
    def _finish_stage(self, task: Task) -> None:
        stage, outcomes = self._task_stage, task.result
        self._task, self._task_stage = None, {}
        self._source.show_progress("")
        self._outcomes |= outcomes
        rendered = {key: outcomes.get(drawing) for key, drawing in stage.items()}
        figures = {key: item for key, item in rendered.items() if isinstance(item, RenderedFigure)}
        if len(figures) < len(stage):  # a new plan may leave out what has failed
            self._plan = self._source.plan_view(self.requested)
        self._update_view(figures if len(figures) == len(stage) else None)

    @_synchronised
    def _report_progress(self, task: Task) -> None:
        if self._task_stage != self.displayed.next_stage:
            self._update_view()
        else:
            self._source.show_progress(task.progress)

    def _cancel_task(self) -> None:
        if self._task:
            self._session.cancel(self._task)
            self._source.show_progress("")
        self._task, self._task_stage = None, {}

    @_synchronised
    def _prefetch_view(self, display: Display, positions: dict[str, int]) -> None:
        """Render one more stage of the view at other slider `positions`, and send that view."""
        sliders, results, context = self._source.sliders, self.requested.results, self._context
        if not self._is_active or any(positions.get(key) not in sliders[key] for key in sliders):
            return
        values = {name: sliders[name][positions[name]] for name in sliders}
        settings = copy.replace(self.requested, **values)

        def render_next_stage() -> View:
            plan = self._source.plan_view(settings)
            stage = plan(Outcomes(results)).next_stage
            return plan(Outcomes(results, render_drawings(stage.values(), results)))

        def send_view(task: Task) -> None:
            display.send_prefetched_view(task.result or View(error=task.error), context, positions)

        self._cancel_prefetch()
        self._prefetch_task = self._session.submit(render_next_stage, Priority.PREFETCH, send_view)

    def _cancel_prefetch(self) -> None:
        if self._prefetch_task:
            self._session.cancel(self._prefetch_task)
        self._prefetch_task = None
