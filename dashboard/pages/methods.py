"""The Methods page."""

from typing import Any, ClassVar

import numpy as np
import xarray as xr

import specrec_core as sr
from specrec_core import experiments
from specrec_core.methods.registry import BUILT_IN_METHODS
from specrec_dashboard import plots
from specrec_dashboard.pages.catalogue import PAGE_TITLES
from specrec_dashboard.pages.page import Page
from specrec_dashboard.pages.text_formatting import describe_camera, describe_sets, describe_splits
from specrec_dashboard.rendering.drawing import Drawing, Stage
from specrec_dashboard.server.calls import Call
from specrec_dashboard.state import sources
from specrec_dashboard.state.settings import GAUSSIAN, PSEUDOINVERSE, SettingError, Snapshot
from specrec_dashboard.widgets.camera_notice import create_camera_notice
from specrec_dashboard.widgets.figure_markup import Figure


class MethodsPage(Page):
    """Every method, yours too, on the same spectra and the same noise.

    Parameters
    ----------
    settings : shared with other pages. By default, the page has its own
    only : the figures to show, of "table", "histograms", "wavelengths" and "worst"
    method : the one to look into. A name in `sr.METHODS`, a `Method`, or anything with
        `fit(X, Y)` and `predict(X)`
    values : settings, such as `filters`, `bits`, `noise`, `held_out` and `hide`

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_dashboard.pages import MethodsPage
    >>> MethodsPage(only=["worst"], method=sr.Polynomial(3), filters=3).settings.method
    'PR3 (yours)'
    """

    slug = "methods"
    title = PAGE_TITLES[slug]
    question, answered_by = "Which method should I use?", "table"
    main_controls = ("filters", "bits", "noise", "method")
    more_controls = ("training", "held_out", "camera")
    also_watches, method_setting = ("design",), "method"
    affects_only: ClassVar = {"method": ("wavelengths", "worst")}
    rows: ClassVar = [
        [
            Figure(
                "table",
                "Mean error on held-out patches",
                "Drag Noise: more of it raises the errors. Here the bootstrap selects on a fifth "
                "of the chart. HSCNN-R needs images: see Colour fidelity.",
            ),
            Figure(
                "histograms",
                "How the errors spread",
                "One histogram for each method. Drag Filters: more of them lower the errors, but "
                "some patches stay harder than the rest.",
            ),
        ],
        [
            Figure(
                "wavelengths",
                "Error by wavelength",
                "RMS over the held-out patches. It tends to peak far from any filter's centre. "
                "The bold curve is {method}.",
            ),
            Figure(
                "worst",
                "The worst patches",
                "The three that {method} misses most, and a typical one. Of the built-in methods, "
                "only Auto says how unsure it is.",
            ),
        ],
    ]

    def plan_stages(self, s: Snapshot) -> list[Stage]:
        usable = {
            names: call
            for names, call in _create_studies(s).items()
            if names[0] in BUILT_IN_METHODS or not s.results.get_error(call)
        }
        groups, studies = list(usable), tuple(usable.values())

        def create_stage(count: int) -> Stage:
            joined = Call(experiments.join_methods, studies=studies[:count])
            is_included = any(s.method in group for group in groups[:count])
            method = s.method if is_included else PSEUDOINVERSE
            return {
                "table": Drawing(plots.method_table, joined),
                "histograms": Drawing(plots.error_histograms, joined),
                "wavelengths": Drawing(plots.error_by_wavelength, joined, method=method),
                "worst": Drawing(plots.worst_patches, joined, method=method),
            }

        first_count = sources.count_cached(s, studies, min_count=1)
        return [create_stage(count) for count in range(first_count, len(studies) + 1)]

    def format_answer(self, s: Snapshot, results: dict[str, xr.Dataset]) -> str:
        study = results["table"]
        errors = study["rmse"].values.mean(axis=1)
        best, baseline = np.nanargmin(errors), errors[study["method"].values == PSEUDOINVERSE][0]
        method_count = len(s.methods["method"]) - len(self.find_method_errors(s))
        lead = "Here" if len(errors) == method_count else "So far"
        camera, sets = describe_camera(s), describe_sets(s.held_out)
        if (gain := round(float(sr.improvement(baseline, errors[best])))) < 1:
            return f"{lead}, the pseudo-inverse: with {camera}, nothing beats it by 1% on {sets}."
        return (
            f"{lead}, {study['title'].values[best]}: with {camera}, its error on {sets} is "
            f"{gain}% below the pseudo-inverse's."
        )

    def list_remarks(self, s: Snapshot) -> list[str]:
        return super().list_remarks(s) + describe_splits(s.training, *s.held_out)

    def get_caption(self, s: Snapshot, key: str) -> str:
        has_failed = sources.get_method_title(s.method) in self.find_method_errors(s)
        method = "the pseudo-inverse" if has_failed else "the chosen method"
        return self.figures[key].caption.format(method=method)

    def find_method_errors(self, s: Snapshot) -> dict[str, Exception]:
        try:
            studies = _create_studies(s)
        except SettingError:
            return {}
        return {
            sources.get_method_title(name): error
            for (name, *_), call in studies.items()
            if name not in BUILT_IN_METHODS and (error := s.results.get_error(call))
        }

    def describe_pending(self, s: Snapshot) -> str:
        return "Fitting the slower methods…"

    def has_effect(self, s: Snapshot, name: str) -> bool:
        return (name != "filters" or s.camera == GAUSSIAN) and super().has_effect(s, name)

    def create_extra_controls(self) -> list[Any]:
        return [create_camera_notice(self.settings)]


def _create_studies(s: Snapshot) -> dict[tuple[str, ...], Call]:
    """Return a study for each group of methods, the quickest first.

    Each of a user's methods is a group of its own, so that it can fail alone.
    """
    training, held_out = sources.create_spectra_calls(
        s, [s.training], sources.get_held_out_names(s)
    )
    data = {
        "camera": sources.create_chart_camera_call(s),
        "training": training,
        "held_out": held_out,
    }

    def create_study(names: tuple[str, ...]) -> Call:
        methods = tuple(sources.resolve_method(s, name) for name in names)
        call = Call(experiments.method_study, **data, methods=methods)
        if names[0] in sr.METHODS:
            return call
        return Call(experiments.rename_method, study=call, name=names[0])

    groups: list[tuple[str, ...]] = []
    for is_quick in (True, False):
        names = [
            name
            for name in s.methods["method"]
            if (name in sr.METHODS and sr.METHODS[name].quick) == is_quick
        ]
        groups.append(tuple(name for name in names if name in BUILT_IN_METHODS))
        groups += [(name,) for name in names if name not in BUILT_IN_METHODS]
    return {names: create_study(names) for names in groups}
