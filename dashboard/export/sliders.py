"""Selection of the controls that stay live in a saved lesson, and of their values."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

import param

from specrec_dashboard.pages.page import Page
from specrec_dashboard.state.settings import SliderSelector

MAX_VIEWS = 200

type SliderSelection = dict[
    str, list[str]
]  # the values of each control, as typed; none stands for all

# The controls that each built-in lesson's task needs.
LESSON_SLIDERS: dict[str, SliderSelection] = {
    "filters": {"filters": [], "bits": ["6", "12"]},
    "selection": {"iterations": [], "filters": ["3", "5", "7"]},
    "gamma": {"ridge": []},
    "exposure": {"exposure": [], "exact": []},
    "metamers": {"lamp": [], "down": [], "across": []},
}
_TAP_COORDINATES = {"down": (200, 500, 800), "across": (125, 375, 625, 875)}  # where a tap can land


@dataclass(frozen=True)
class Slider:
    """A control with its values by their labels. `start` is the index of the initial value."""

    name: str
    label: str
    help: str
    values: dict[str, Any]
    start: int
    kind: str  # "range", "select" or "checkbox"

    def select_values(self, texts: list[str]) -> Slider:
        """Return a copy with only the initial value and the values that `texts` name."""
        start_label = list(self.values)[self.start]
        selection = {start_label, *map(self._find_label, texts)}
        values = {label: value for label, value in self.values.items() if label in selection}
        return replace(self, values=values, start=list(values).index(start_label))

    def find_nearest(self, target: float) -> int:
        """Return the index of the value that is nearest to `target`."""
        distances = [abs(value - target) for value in self.values.values()]
        return distances.index(min(distances))

    def _find_label(self, text: str) -> str:
        for label, value in self.values.items():
            if text.lower() in (label.lower(), str(value).lower()) or _parse_number(text) == value:
                return label
        raise ValueError(f"{self.name} has no value {text!r}, only {', '.join(self.values)}.")


def create_slider(page: Page, name: str) -> Slider | None:
    """Return the control of setting `name`, or None if it has no effect or no list of values."""
    if not page.has_effect(page.capture_settings(), name):
        return None
    parameter, current, kind = page.settings.param[name], getattr(page.settings, name), "range"
    values: dict[str, Any]
    if name in _TAP_COORDINATES:
        nearest = min(_TAP_COORDINATES[name], key=lambda coordinate: abs(coordinate - current))
        values = {
            str(value): value for value in sorted({*_TAP_COORDINATES[name]} - {nearest} | {current})
        }
    elif isinstance(parameter, param.Boolean):
        values, kind = {"off": False, "on": True}, "checkbox"
    elif isinstance(parameter, param.Integer):
        bounds: Any = parameter.bounds
        values = {str(value): value for value in range(bounds[0], bounds[1] + 1)}
    elif isinstance(parameter, param.Selector) and not isinstance(parameter, param.ListSelector):
        values = dict(parameter.get_range())
        kind = "range" if isinstance(parameter, SliderSelector) else "select"
        # A file is for others, so an upload goes into it only if the view shows it already.
        uploads = {
            title
            for uploads_by_title in page.settings.uploads.values()
            for title in uploads_by_title
        } - {current}
        values = {label: value for label, value in values.items() if value not in uploads}
    else:
        return None
    start = list(values.values()).index(current)
    return Slider(name, parameter.label or name, parameter.doc or "", values, start, kind)


def list_visible_sliders(page: Page) -> list[str]:
    """Return the settings that can be changed without expanding a section."""
    taps = any(figure.input for figure in page.figures.values())
    coordinate_names = [name for name in _TAP_COORDINATES if taps and name in page.more_controls]
    shown = [name for name in page.main_controls if name not in page.settings.hide]
    return [name for name in (*shown, *coordinate_names) if create_slider(page, name)]


def check_has_sliders(page: type[Page]) -> None:
    if not page.main_controls:
        raise ValueError(f"The page “{page.title}” has no sliders, so it cannot be a lesson.")


def select_sliders(page: Page, selection: SliderSelection) -> list[Slider]:
    """Return the sliders in `selection`, which may be any of the page's."""
    check_has_sliders(type(page))
    candidates = (create_slider(page, name) for name in (*page.main_controls, *page.more_controls))
    offered = {slider.name: slider for slider in candidates if slider}
    if unknown := selection.keys() - offered.keys():
        raise ValueError(f"This page has no slider {unknown.pop()!r}, only {', '.join(offered)}.")
    return [
        offered[name].select_values(texts) if texts else offered[name]
        for name, texts in selection.items()
    ]


def get_default_selection(page: Page, lesson: str) -> SliderSelection:
    """Return the sliders that the built-in `lesson` needs, or else all the visible ones."""
    shown = list_visible_sliders(page)
    required = LESSON_SLIDERS.get(lesson, {name: [] for name in shown})
    return {name: values for name, values in required.items() if name in shown}


def count_views(sliders: list[Slider]) -> int:
    return prod(len(slider.values) for slider in sliders)


def describe_excess_views(sliders: list[Slider]) -> str:
    """Return an error message if `sliders` have over MAX_VIEWS combinations, or else ""."""
    if (views := count_views(sliders)) <= MAX_VIEWS:
        return ""
    return f"These sliders have {views:,} combinations, and a file holds {MAX_VIEWS}."


def _parse_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
