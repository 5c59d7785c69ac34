"""The view of every combination of some sliders, and where taps move those sliders."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import holoviews as hv
import numpy as np

from specrec_dashboard.export.sliders import Slider
from specrec_dashboard.pages.page import Page
from specrec_dashboard.rendering.drawing import RenderedFigure
from specrec_dashboard.rendering.view import View, complete_view
from specrec_dashboard.state.settings import Snapshot

type Position = tuple[int, ...]  # the index of each slider's value
type TapTargets = dict[str, list[tuple[float, dict[int, int]]]]

_TAP_SAMPLE_COUNT = 80  # along each axis


def clone_page(page: Page) -> Page:
    """Return an inactive copy of `page`, which a thread can read while the visitor goes on."""
    return type(page)(page.settings.clone(), active=False)


def iterate_views(page: Page, sliders: list[Slider]) -> Iterator[tuple[Position, Snapshot, View]]:
    """Yield the final view at each position, starting with the page's own."""
    start = tuple(slider.start for slider in sliders)
    positions = product(*(range(len(slider.values)) for slider in sliders))
    for position in sorted(positions, key=lambda position: position != start):
        settings = page.settings.clone()
        for slider, index in zip(sliders, position, strict=True):
            if index != slider.start:
                setattr(settings, slider.name, list(slider.values.values())[index])
        snapshot = settings.capture_snapshot(code_key="")
        view = complete_view(partial(page.plan_view, snapshot), settings.results)
        if view.error and position == start:
            raise view.error
        yield position, snapshot, view


def list_tap_targets(page: Page, sliders: list[Slider], figure: RenderedFigure) -> TapTargets:
    """For points along each axis, return the indices to which a tap there moves the sliders."""
    element = figure.figure.traverse(lambda item: item, [hv.Element])[0]
    limits = element.range(0), element.range(1)
    xs, ys = (np.linspace(low, high, _TAP_SAMPLE_COUNT + 2)[1:-1] for low, high in limits)
    targets: TapTargets = {}
    for axis, coordinates, points in (
        ("x", xs, [(x, ys.mean()) for x in xs]),
        ("y", ys, [(xs.mean(), y) for y in ys]),
    ):
        taps = [page.locate_tap(figure.result, *point) for point in points]
        moved = {
            index: slider
            for index, slider in enumerate(sliders)
            if taps[0].get(slider.name) != taps[-1].get(slider.name)
        }
        if moved:
            targets[axis] = [
                (coordinate, {i: item.find_nearest(tap[item.name]) for i, item in moved.items()})
                for coordinate, tap in zip(coordinates.tolist(), taps, strict=True)
            ]
    return targets
