"""A view: what a page shows for one set of settings, given the figures that are rendered so far."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import accumulate
from operator import or_

from specrec_core._utils.progress import track_progress
from specrec_dashboard.rendering.drawing import Drawing, RenderedFigure, Stage, has_cached_inputs
from specrec_dashboard.server.result_cache import ResultCache
from specrec_dashboard.server.scheduler import log_fault

type Outcome = RenderedFigure | Exception
type Plan = Callable[[Outcomes], View]  # it renders nothing, so it is quick


@dataclass
class View:
    """A figure or text that it lacks is outdated, and is dimmed."""

    figures: dict[str, RenderedFigure] = field(default_factory=dict)
    text: dict[str, str] = field(default_factory=dict)  # by the name of its element
    final_stage: Stage = field(default_factory=dict)  # what `figures` converges to
    next_stage: Stage = field(default_factory=dict)  # empty once there is nothing more to render
    is_urgent: bool = True  # whether nothing is shown for these settings until `next_stage` is
    error: Exception | None = None


class Outcomes:
    """The figure or the exception of each drawing that has been attempted."""

    def __init__(self, results: ResultCache, known: dict[Drawing, Outcome] | None = None) -> None:
        self.results, self.known = results, known or {}
        self.used: dict[Drawing, Outcome] = {}

    def find_figures(self, stage: Stage) -> dict[str, RenderedFigure] | None:
        """Return the figures of `stage` if all of them are rendered."""
        outcomes = {key: self._find_outcome(drawing) for key, drawing in stage.items()}
        figures = {key: item for key, item in outcomes.items() if isinstance(item, RenderedFigure)}
        return figures if len(figures) == len(stage) else None

    def find_error(self, stage: Stage) -> Exception | None:
        outcomes = map(self._find_outcome, stage.values())
        return next((outcome for outcome in outcomes if isinstance(outcome, Exception)), None)

    def _find_outcome(self, drawing: Drawing) -> Outcome | None:
        if outcome := self.known.get(drawing) or self.results.get(drawing):
            self.used[drawing] = outcome
        return outcome


def render_drawings(drawings: Iterable[Drawing], results: ResultCache) -> dict[Drawing, Outcome]:
    """Render each drawing in turn, up to the first that raises."""
    outcomes: dict[Drawing, Outcome] = {}
    for drawing in track_progress("Drawing", list(drawings)):
        try:
            outcomes[drawing] = drawing.render(results)
        except Exception as error:
            log_fault(error)
            return outcomes | {drawing: error}
    return outcomes


def resolve_stages(stages: list[Stage], outcomes: Outcomes) -> View:
    """Return the view of the last stage that is rendered. Each stage adds to the one before."""
    merged = list(accumulate(stages, or_))
    view, pending = View(final_stage=merged[-1]), merged
    for index, stage in enumerate(merged):
        if (figures := outcomes.find_figures(stage)) is not None:
            view.figures, view.is_urgent, pending = figures, False, merged[index + 1 :]
    if not pending:
        return view
    for key in view.final_stage.keys() - view.figures.keys():
        view.figures |= outcomes.find_figures({key: view.final_stage[key]}) or {}
    if error := outcomes.find_error(pending[0]):
        view.error = error
        return view
    # A later stage whose experiments are cached is rendered at once, in place of an earlier one.
    view.next_stage = pending[0]
    for stage in pending[1:]:
        added = dict(stage.items() - view.next_stage.items())
        if not has_cached_inputs(added, outcomes.results) or outcomes.find_error(stage):
            break
        view.next_stage = stage
    return view


def complete_view(create_plan: Callable[[], Plan], results: ResultCache) -> View:
    """Render a final view on this thread, without the stages that lead up to it."""
    outcomes, plan = Outcomes(results), create_plan()
    while (view := plan(outcomes)).next_stage:
        has_failed = outcomes.find_error(view.final_stage)
        stage = view.next_stage if has_failed else view.next_stage | view.final_stage
        outcomes.known |= render_drawings(stage.values(), results)
        if outcomes.find_error(stage):  # a new plan may leave out what has failed
            plan = create_plan()
    return view
