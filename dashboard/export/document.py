"""The HTML file of a lesson."""

import json
import re
import time
from contextvars import copy_context
from html import escape
from importlib.resources import files
from math import inf
from pathlib import Path
from string import Template
from typing import Any

from bokeh.resources import Resources

from specrec_core._utils.progress import report_progress, watch_progress
from specrec_dashboard.export.assets import AssetArchive, compress
from specrec_dashboard.export.sliders import Slider, count_views, describe_excess_views
from specrec_dashboard.export.views import iterate_views, list_tap_targets
from specrec_dashboard.pages.page import Page
from specrec_dashboard.pages.text_formatting import describe_settings, mentions_controls
from specrec_dashboard.plots.palette import FOREGROUND_COLOUR
from specrec_dashboard.rendering.display import PLAYER_SCRIPT, PLAYER_STYLE, describe_view
from specrec_dashboard.rendering.view import View
from specrec_dashboard.state.settings import Snapshot
from specrec_dashboard.widgets.figure_markup import format_rows
from specrec_dashboard.widgets.jobs import describe_error

MAX_LESSON_BYTES = 80 * 10**6
MAX_TASK_LENGTH = 1000
_KEEP_FEWER = "Keep fewer sliders."


class LessonLimitError(ValueError):
    """A lesson exceeds the limit on its size or on the time to save it."""


def write_lesson(
    path: Path, page: Page, sliders: list[Slider], task: str = "", timeout_seconds: float = inf
) -> None:
    """Write the view of `page`, with every combination of the `sliders`."""
    if problem := describe_excess_views(sliders):
        raise ValueError(problem)
    if len(task) > MAX_TASK_LENGTH:
        raise ValueError(
            f"The task has {len(task):,} characters, and may have {MAX_TASK_LENGTH:,}."
        )
    archive, total = AssetArchive(), count_views(sliders)
    computed: dict[str, Any] = {}
    taps: dict[str, Any] = {}
    deadline, outer_context = time.monotonic() + timeout_seconds, copy_context()

    def check_timeout(*_: object) -> None:
        """Raise after the deadline, and report the fraction of views that are complete."""
        if time.monotonic() > deadline:
            minutes = f"{timeout_seconds / 60:g} minutes"
            raise LessonLimitError(f"This lesson takes over {minutes} to save. {_KEEP_FEWER}")
        outer_context.run(report_progress, f"Computing {total} views", len(computed) / total)

    with watch_progress(check_timeout):
        for position, s, view in iterate_views(page, sliders):
            if not computed:
                tapped = (key for key, figure in page.figures.items() if figure.input)
                taps = {key: list_tap_targets(page, sliders, view.figures[key]) for key in tapped}
            frames = {key: figure.frame.encode() for key, figure in view.figures.items()}
            for frame in frames.values():
                archive.add_assets(frame.assets)
            if archive.size > MAX_LESSON_BYTES:
                raise LessonLimitError(
                    f"This lesson passes {MAX_LESSON_BYTES / 1e6:g} MB. {_KEEP_FEWER}"
                )
            view.text |= _adapt_text(page, s, view, sliders, taps)
            frame_ids = {key: frame.id for key, frame in frames.items()}
            computed[",".join(map(str, position))] = describe_view(view, frame_ids)
            check_timeout()
    labels = [list(slider.values) for slider in sliders]
    lesson = {"views": computed, "labels": labels, "taps": taps, "ink": FOREGROUND_COLOUR}
    figures = format_rows(page.rows, page.figures)
    # `render_js` would add links to Panel's scripts, which these figures do not need.
    bokeh = Resources("inline", components=["bokeh", "bokeh-widgets"]).js_raw
    parts = {
        "question": escape(page.question),
        "task": escape(task),
        "controls": "".join(map(_format_control, sliders)),
        "figures": figures,
        "data": f"{compress(json.dumps(lesson).encode())}\n{archive.format_lines()}",
        "bokeh": ";".join(bokeh),
        "style": PLAYER_STYLE + _read_resource("lesson.css"),
        "script": PLAYER_SCRIPT + _read_resource("lesson.js"),
    }
    path.write_text(Template(_read_resource("lesson.html")).substitute(parts), "utf-8")


def _read_resource(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _format_control(slider: Slider) -> str:
    name, start = slider.name, slider.start
    common = f'id="{name}" aria-describedby="{name}-help" autocomplete="off"'
    if slider.kind == "select":
        options = (
            f'<option value="{index}"{" selected" * (index == start)}>{escape(label)}</option>'
            for index, label in enumerate(slider.values)
        )
        field = f"<select {common}>{''.join(options)}</select>"
    elif slider.kind == "checkbox" and len(slider.values) == 2:
        field = f'<input type="checkbox" role="switch" {common}{" checked" * start}>'
    else:
        field = f'<b aria-hidden="true"></b><input type="range" {common} '
        field += f'max="{len(slider.values) - 1}" value="{start}">'
    return (
        f'<div class="control"><label for="{name}">{escape(slider.label)}</label>{field}'
        f'<small id="{name}-help">{escape(slider.help)}</small></div>'
    )


def _adapt_text(
    page: Page, s: Snapshot, view: View, sliders: list[Slider], taps: dict
) -> dict[str, str]:
    """Return the text that differs from the live page's, since the file lacks some controls."""
    defaults = page.settings.defaults
    live = {slider.name: slider.label for slider in sliders}
    fixed = [name for name in page.controlled if name not in live and page.has_effect(s, name)]
    named = [
        name for name in fixed if name in page.main_controls or getattr(s, name) != defaults[name]
    ]
    remarks = page.list_remarks(s)
    if named:
        remarks.append(f"Fixed in this file: {describe_settings(page.settings, s, named)}.")
    text = {"remarks": " ".join(remarks)}
    if view.error:
        text["answer"] = describe_error(view.error)
    fixed_labels = [str(page.settings.param[name].label) for name in fixed]
    for key in page.figures:
        text[f"caption-{key}"] = " ".join(
            sentence
            for sentence in re.split(r"(?<=\.) ", view.text[f"caption-{key}"])
            if (
                mentions_controls(sentence, live.values())
                or not mentions_controls(sentence, fixed_labels)
            )
            and (taps.get(key) or not sentence.startswith("Tap "))
        )
    return text
