"""A figure as a call, and the result of rendering it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import xarray as xr

from specrec_dashboard.rendering.elements import use_live_elements
from specrec_dashboard.rendering.frame import Frame
from specrec_dashboard.server.calls import Call
from specrec_dashboard.server.result_cache import ResultCache

type Stage = dict[str, Drawing]  # by figure key


class Drawing(Call):
    """`plot(study, **options)`: a figure, and the experiment behind it."""

    def __init__(self, plot: Callable, study: Call, **options: Any) -> None:
        super().__init__(plot, study, **options)
        self.plot, self.study = plot, study

    def render(self, results: ResultCache) -> RenderedFigure:
        """Compute, plot and encode the figure, unless `results` holds it."""

        def compute() -> RenderedFigure:
            study, options = results[self.study], results.resolve_kwargs(self)
            with use_live_elements():
                figure = self.plot(study, **options)
                return RenderedFigure(self, study, figure, Frame(figure, self.givens))

        return results.get_or_compute(self, compute)


@dataclass(frozen=True, eq=False)
class RenderedFigure:
    call: Drawing
    result: xr.Dataset
    figure: Any
    frame: Frame

    @property
    def nbytes(self) -> int:
        return getattr(self.result, "nbytes", 0) + self.frame.nbytes


def has_cached_inputs(stage: Stage, results: ResultCache) -> bool:
    """Return whether rendering `stage` needs no experiment to run."""
    return all(call in results for drawing in stage.values() for call in drawing.inputs)
